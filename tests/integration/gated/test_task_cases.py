"""A task that works bare, fits the quota and stays in its pool works gated: with the same result, at its true price."""

import json
import warnings

import pytest
from urllib3.exceptions import InsecureRequestWarning

from tests.pvesim import Cluster
from tests.support.community_proxmox import COLLECTIONS
from tests.support.harness import SECRET
from tests.support.in_process import bare, gated
from tests.support.lab import ALICE, guest, holds_in, state_with, usage_of
from tests.support.reference import reference

AMPLE = {
    "cores": 64,
    "memory-mib": 2**20,
    "instances": 64,
    "disk-gib": dict.fromkeys(("tank", "fast", "nas", "thin"), 1024),
    "pci": {"gpu": 1},
    "backups": 9,
}
IMAGE = "local:vztmpl/base-os.tar.zst"
AS_ROOT = {"api_user": "root@pam", "api_password": SECRET}
VM = guest(200, name="app", cores=2, scsi0="tank:vm-200-disk-0,size=10G")
CT = guest(300, kind="lxc", hostname="box", cores=1, rootfs="tank:subvol-300-disk-0,size=8G")
NEW, NEW_CT = {"node": "node1", "name": "web"}, {"node": "node1", "hostname": "db", "ostemplate": IMAGE, "cores": 1}
SMALLEST = {"cores": 1, "memory_mib": 512, "instances": 1}


def case(name, module, arguments, disk_gib=None, root=False, **growth):
    expect = {"cores": 0, "memory_mib": 0, "instances": 0, "disk_gib": disk_gib or {}, **growth}
    state = {"guests": [VM, CT], "volumes": {IMAGE: 2**20}}
    return {"id": name, "task": {module: arguments}, "state": state, "expect": expect, "needs_root_password": root}


OWN_CASES = [
    case(
        "root-in-mounts",
        "proxmox",
        {**NEW_CT, "disk": "fast:1", "mounts": {"rootfs": "tank:8"}},
        {"tank": 8},
        **SMALLEST,
    ),
    case(
        "size-in-netif",
        "proxmox",
        {**NEW_CT, "disk": "tank:1", "netif": {"memory": 900}},
        {"tank": 1},
        **SMALLEST | {"memory_mib": 900},
    ),
    case(
        "later-slot-wins",
        "proxmox_kvm",
        {**NEW, "ide": {"sata0": "tank:1"}, "virtio": {"sata0": "tank:9"}},
        {"tank": 9},
        **SMALLEST,
    ),
    case("firmware-in-scsi", "proxmox_kvm", {**NEW, "scsi": {"tpmstate0": "tank:1"}}, {"tank": 4 / 1024}, **SMALLEST),
    case(
        "disk-in-a-safe-update",
        "proxmox_kvm",
        {"node": "node1", "vmid": 200, "update": True, "usb": {"scsi1": "tank:3"}},
        {"tank": 3},
    ),
    case(
        "harmless-args",
        "proxmox_kvm",
        {**NEW, "args": "-fw_cfg name=opt/a,string='b c' -no-reboot"},
        root=True,
        **SMALLEST,
    ),
    case("unused-pool", "proxmox_kvm", {"vmid": 200, "state": "started", "pool": "from-the-defaults"}),
    case("unused-clone", "proxmox_kvm", {"vmid": 200, "state": "started", "clone": "from-the-defaults"}),
    case("empty-clone", "proxmox_kvm", {"node": "node1", "vmid": 200, "clone": ""}),
    case("empty-archive", "proxmox_kvm", {**NEW, "archive": ""}, **SMALLEST),
    case("hibernate-stopped", "proxmox_kvm", {"vmid": 200, "state": "hibernated"}),
    case("gone-by-name", "proxmox_kvm", {"name": "gone", "state": "absent"}),
    case("gone-by-vmid", "proxmox_kvm", {"vmid": 999, "state": "absent"}),
    case("ct-gone-by-name", "proxmox", {"hostname": "gone", "state": "absent"}),
    case("ct-gone-by-both", "proxmox", {"hostname": "gone", "vmid": 999, "state": "absent"}),
    case("size-of-a-filled-slot", "proxmox_disk", {"name": "app", "disk": "scsi0", "storage": "tank", "size": "50G"}),
    case(
        "fleecing",
        "proxmox_backup",
        {"mode": "include", "vmids": [200], "storage": "local", "fleecing": "enabled=1,storage=tank"},
    ),
    case(
        "whole-token-id",
        "proxmox_nic",
        {"vmid": 200, "interface": "net0", "api_token_id": "root@pam!demo", "api_user": "x@pve"},
    )
    | {"since": "2.x"},
]


def cluster_for(case):
    state = {"nodes": {"node1": {}, "node2": {}}, **case["state"]}
    state["storages"] = {"tank": {}, "fast": {}, **state.get("storages", {})}
    quota = {**AMPLE, "disk-gib": {name: 1024 for name in AMPLE["disk-gib"] if name in state["storages"]}}
    return Cluster(state_with({ALICE: quota}, **state), token_secret=SECRET)


def figures(usage):
    disks = {storage: gib for storage, gib in usage["disk_gib"].items() if gib}
    return {name: usage[name] for name in ("cores", "memory_mib", "instances")} | {"disk_gib": disks}


def rise(before, after):
    disks = {name: max(gib - before["disk_gib"].get(name, 0), 0) for name, gib in after["disk_gib"].items()}
    return figures({name: max(after[name] - before[name], 0) for name in SMALLEST} | {"disk_gib": disks})


def configs(cluster):
    """Less what differs from one run to the next."""
    found = {}
    for row in cluster.call("GET", "/cluster/resources", type="vm"):
        config = cluster.call("GET", f"/nodes/{row['node']}/{row['id']}/config")
        varying = ("digest", "meta", "cipassword", "snaptime")
        found[row["vmid"]] = row["node"], {key: value for key, value in config.items() if key not in varying}
    return found


def differences(pve, version, case):
    ((module, arguments),) = case["task"].items()
    if arguments.get("unprivileged") is False:  # the one thing that the gate keeps for admins
        pve.server.cluster = cluster_for(case)
        assert "only an admin may make a privileged" in gated(pve, version, task=case["task"])["msg"]
        arguments = arguments | {"unprivileged": True}
    if case["id"] == "snap-with-ram":  # the sample leaves out saved RAM: twice the 2 GiB of memory, and 500 MiB
        case = case | {"expect": case["expect"] | {"disk_gib": {"tank": 4 + 500 / 1024}}}
    task = {module: arguments | (AS_ROOT if case.get("needs_root_password") else {})}
    pve.server.cluster = plain = cluster_for(case)
    expected = bare(pve, task, version)
    pve.server.cluster = cluster = cluster_for(case)
    before = usage_of(cluster)
    result = gated(pve, version, task=task)
    if expected["failed"] or result["failed"]:
        return {"bare": expected.get("msg"), "gated": result.get("msg")}
    if "newid" in arguments:
        expected["vmid"] = int(arguments["newid"])  # bare, a re-run returns the source's
    keys = expected.keys() - {"invocation", "warnings", "backups"}
    pairs = {
        "result": ({key: str(result.get(key)) for key in keys}, {key: str(expected[key]) for key in keys}),
        "guests": (configs(cluster), configs(plain)),
        "growth": (figures(result["growth"]), case["expect"]),
        "usage": (rise(before, usage_of(cluster)), case["expect"]),
        "holds": (holds_in(cluster), []),
    }
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


@pytest.mark.parametrize("version", COLLECTIONS)
@pytest.mark.parametrize("source", ["shared", "own"])
def test_each_task_does_gated_what_it_does_bare(start_pve, source, version):
    cases = json.loads(reference("cases/tasks.json").read_text()) if source == "shared" else OWN_CASES
    pve = start_pve()
    with warnings.catch_warnings(action="ignore", category=InsecureRequestWarning):
        found = {case["id"]: differences(pve, version, case) for case in cases if case.get("since", "") <= version}
    assert len(found) >= 15
    assert {name: different for name, different in found.items() if different} == {}
