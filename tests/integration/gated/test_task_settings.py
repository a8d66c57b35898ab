"""A task's settings that add to no total, and that a limit or a pin binds all the same."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.capacity import HostSettings
from ansible_collections.userquota.core.plugins.module_utils._pve.store import host_settings
from ansible_collections.userquota.core.plugins.plugin_utils.proxmox import tasks
from tests.support.lab import ALICE, ROOMY, check, denied_on, guest, state_with

STATE = state_with(
    {ALICE: {**ROOMY, "running": {"memory-mib": 2048}, "allowed-bridges": ["vmbr0/20-21"]}},
    nodes={"node1": {"cpus": 4}},
    pools={host_settings.pool_of("node1"): host_settings.line_of(HostSettings())},
    guests=[
        guest(100, memory=4096, net0="virtio=BC:24:11:00:00:01,bridge=vmbr0"),
        guest(101, status="running", cores=8, vcpus=2),
        guest(102, kind="lxc", cores=1, memory=4096),
    ],
)
UPDATE = {"node": "node1", "update": True}
NEW = {"node": "node1", "vmid": 200, "cores": 1, "memory": 4096}
NIC = {"vmid": 100, "interface": "net1", "bridge": "vmbr0"}
AT_BOOT, OFF_VLAN = ["memory onboot"], ["allowed-bridges total"]


@pytest.mark.parametrize(
    ("module", "arguments", "denied"),
    [
        ("proxmox_kvm", {**NEW, "onboot": True}, AT_BOOT),
        ("proxmox_kvm", {**NEW, "onboot": False}, []),
        ("proxmox_kvm", {**UPDATE, "vmid": 100, "onboot": "yes"}, AT_BOOT),
        ("proxmox", {**NEW, "ostemplate": "local:vztmpl/a.tar", "disk": "tank:1", "onboot": True}, AT_BOOT),
        ("proxmox", {**UPDATE, "vmid": 102, "onboot": True}, AT_BOOT),
        ("proxmox_kvm", {**UPDATE, "vmid": 101, "vcpus": 4}, []),
        ("proxmox_kvm", {**UPDATE, "vmid": 101, "vcpus": 5}, ["cores capacity:node1"]),
        ("proxmox_nic", {**NIC, "vmid": 101, "tag": 20, "trunks": [20, 21]}, []),
        ("proxmox_nic", {**NIC, "tag": 20, "trunks": [21, 30]}, OFF_VLAN),
        ("proxmox_nic", {**NIC, "tag": 30}, OFF_VLAN),  # although the guest is on the untagged network already
    ],
)
def test_they_are_judged_as_in_a_request(start_pve, module, arguments, denied):
    admission = tasks.translate(f"community.proxmox.{module}", arguments).admission
    assert denied_on(check(start_pve(STATE), **admission)) == denied


@pytest.mark.parametrize(
    ("free", "denied"),
    [({}, []), ({"description": "x", "timeout": 60, "cpulimit": 2}, []), ({"boot": "order=sata5"}, ["cores total"])],
)
def test_a_free_setting_that_can_fail_makes_an_update_pay_for_stopping_halfway(start_pve, free, denied):
    pve = start_pve(state_with({ALICE: {**ROOMY, "cores": 4}}, guests=[guest(100, cores=4)]))
    arguments = {**UPDATE, "vmid": 100, "cores": 1, "sockets": 4, **free}
    assert denied_on(check(pve, **tasks.translate("community.proxmox.proxmox_kvm", arguments).admission)) == denied
