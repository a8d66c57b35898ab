"""The real community.proxmox behind the gate: what is priced is what the module then does."""

from string import Template

import pytest
import yaml

from ansible_collections.userquota.core.plugins.plugin_utils.proxmox import tasks
from tests.support.community_proxmox import COLLECTIONS
from tests.support.in_process import gated

GIB = 2**30
IMAGE = "local:vztmpl/debian.tar.zst"
WHOLE_VM = {"cores": 2, "memory_mib": 1024, "instances": 1}
WHOLE_CT = {"cores": 1, "memory_mib": 512, "instances": 1}

# Each case has a user of its own, with the guests of `guests_of`: name -> (module, arguments, growth).
CASES = {
    "create": (
        "proxmox_kvm",
        "{node: node1, name: new-$vm, cores: '2', sockets: 2, vcpus: 1, memory: 2048, scsi: 'scsi0=tank:4'}",
        {"cores": 4, "memory_mib": 2048, "instances": 1, "disk_gib.tank": 4},
    ),
    "create-with-firmware": (
        "proxmox_kvm",
        "{node: node1, vmid: $new, bios: ovmf, tpmstate0: {storage: tank}, ide: {ide2: 'tank:cloudinit'},"
        " efidisk0: {storage: tank, format: raw, efitype: 4m, pre_enrolled_keys: no}}",
        {**WHOLE_CT, "disk_gib.tank": 9 / 1024},
    ),
    "exists-by-name": ("proxmox_kvm", "{node: node1, name: vm-$vm, cores: 64}", {}),
    "update": (
        "proxmox_kvm",
        "{node: node1, name: vm-$vm, update: 'yes', cores: 3, hostpci: {}, virtio: {}, efidisk0: {storage: tank}}",
        {"cores": 1},
    ),
    "update-unsafe": (
        "proxmox_kvm",
        "{node: node1, vmid: $vm, update: yes, update_unsafe: yes, scsi: {scsi0: 'tank:3'}}",
        {"disk_gib.tank": 3},
    ),
    "delete-setting": ("proxmox_kvm", "{node: node1, vmid: $tiny, delete: memory}", {"memory_mib": 256}),
    "clone": (
        "proxmox_kvm",
        "{node: node1, clone: vm-$vm, name: copy-$vm, cores: 64, storage: fast}",
        {**WHOLE_VM, "disk_gib.fast": 8},
    ),
    "clone-linked": (
        "proxmox_kvm",
        "{node: node1, clone: any, vmid: 900, newid: $new, full: no}",
        {**WHOLE_VM, "disk_gib.tank": 5},
    ),
    "clone-again": ("proxmox_kvm", "{node: node1, clone: golden, name: copy-$vm, newid: $vm}", {}),
    "restore": (
        "proxmox_kvm",
        "{node: node1, vmid: $new, archive: '$archive', storage: fast, memory: 4096}",
        {**WHOLE_VM, "memory_mib": 4096, "disk_gib.fast": 8},
    ),
    "ct-create": (
        "proxmox",
        "{node: node1, hostname: new-$ct, ostemplate: '$image', cores: 2, cpus: 8, disk: 'tank:3',"
        " mount_volumes: [{id: mp0, storage: fast, size: 2, mountpoint: /data}]}",
        {**WHOLE_CT, "cores": 2, "disk_gib.tank": 3, "disk_gib.fast": 2},
    ),
    "ct-update": (
        "proxmox",
        "{node: node1, hostname: ct-$ct, cpus: 3, delete: [cores], disk: 'tank:50', mounts: {mp0: 'tank:2,mp=/data'}}",
        {"cores": 2, "disk_gib.tank": 2},
    ),
    "ct-no-update": ("proxmox", "{node: node1, hostname: ct-$ct, cores: 64, update: no}", {}),
    "ct-clone": (
        "proxmox",
        "{node: node1, hostname: copy-$ct, clone: $ct, storage: fast, cores: 64}",
        {**WHOLE_CT, "disk_gib.fast": 4},
    ),
    "ct-clone-linked": (
        "proxmox",
        "{node: node1, vmid: $new, hostname: copy-$ct, clone: 901, storage: fast}",
        {**WHOLE_CT, "disk_gib.tank": 2},
    ),
    "disk-add": ("proxmox_disk", "{name: vm-$vm, disk: scsi1, storage: tank, size: 2}", {"disk_gib.tank": 2}),
    "disk-filled": ("proxmox_disk", "{vmid: $vm, disk: scsi0, storage: tank, size: 99, ssd: yes}", {}),
    "disk-forced": (
        "proxmox_disk",
        "{vmid: $vm, disk: scsi0, storage: tank, size: 2, create: forced}",
        {"disk_gib.tank": 2},
    ),
    "disk-import": (
        "proxmox_disk",
        "{vmid: $tiny, disk: scsi0, storage: fast, import_from: 'tank:vm-$vm-disk-0'}",
        {"disk_gib.fast": 8},
    ),
    "disk-resize": ("proxmox_disk", "{vmid: $vm, disk: scsi0, state: resized, size: 11G}", {"disk_gib.tank": 3}),
    "disk-move": ("proxmox_disk", "{vmid: $vm, disk: scsi0, state: moved, target_storage: fast}", {"disk_gib.fast": 8}),
    "disk-stays": ("proxmox_disk", "{vmid: $vm, disk: scsi0, state: moved, target_storage: tank}", {}),
    "disk-hand-over": ("proxmox_disk", "{vmid: $vm, disk: scsi0, state: moved, target_vmid: $tiny}", {}),
    "nic": ("proxmox_nic", "{vmid: $vm, interface: net0, bridge: vmbr0, rate: 12.5}", {"net_rate": 12.5}),
    "rollback": ("proxmox_snap", "{vmid: $tiny, state: rollback, snapname: large}", {"cores": 5}),
    "snapshot": ("proxmox_snap", "{hostname: ct-$ct}", {}),
}
# These grow something other than the totals: name -> (module, arguments, a limit that they break).
OTHER_CASES = {
    "start": ("proxmox_kvm", "{name: vm-$vm, state: started}", {"running": {"cores": 1}}),
    "ct-start": ("proxmox", "{hostname: ct-$ct, state: started}", {"running": {"instances": 0}}),
    "migrate": ("proxmox_kvm", "{vmid: $tiny, node: node2, migrate: yes}", {"nodes": {"node2": {"cores": 0}}}),
    "backup": ("proxmox_backup", "{mode: include, vmids: [$vm, $ct], storage: local}", {"backups": {"total": 2}}),
}
ALL = CASES | OTHER_CASES
ROOMY = {
    "cores": 16,
    "memory-mib": 16384,
    "instances": 8,
    "disk-gib": {"tank": 30, "fast": 30},
    "net-rate": 100,
    "backups": {"total": 3},
}
FULL = {"cores": 4, "memory-mib": 1792, "instances": 3, "disk-gib": {"tank": 12, "fast": 0}, "net-rate": 1}


def places(case):
    first = 1000 * (1 + list(ALL).index(case))
    archive = f"local:backup/vzdump-qemu-{first}-2026_01_01-00_00_00.vma.zst"
    return {"vm": first, "ct": first + 1, "tiny": first + 2, "new": first + 3, "archive": archive, "image": IMAGE}


def guests_of(case):
    vm, ct, tiny, *_rest = places(case).values()
    guests = [
        {"vmid": vm, "config": {"name": f"vm-{vm}", "cores": 2, "memory": 1024, "scsi0": disk(f"vm-{vm}", 8)}},
        {"vmid": ct, "type": "lxc", "config": {"hostname": f"ct-{ct}", "cores": 1, "rootfs": disk(f"subvol-{ct}", 4)}},
        {"vmid": tiny, "config": {"memory": 256}, "snapshots": {"large": {"cores": 6, "memory": 256}}},
    ]
    return [{**guest, "pool": f"uq-{case}"} for guest in guests]


def disk(name, gib):
    return f"tank:{name}-disk-0,size={gib}G"


STATE = {
    "nodes": {"node1": {}, "node2": {}},
    "storages": {"tank": {}, "fast": {}},
    "guests": [
        {
            "vmid": 900,
            "config": {"name": "golden", "template": 1, "cores": 2, "memory": 1024, "scsi0": disk("base-900", 5)},
        },
        {"vmid": 901, "type": "lxc", "config": {"template": 1, "cores": 1, "rootfs": disk("basevol-901", 2)}},
        *(guest for case in ALL for guest in guests_of(case)),
    ],
    "volumes": {IMAGE: GIB, **{places(case)["archive"]: GIB for case in ALL}},
}


def task_of(case):
    module, arguments, _expected = ALL[case]
    return f"community.proxmox.{module}", yaml.safe_load(Template(arguments).substitute(places(case)))


def provisioned(start_pve, limits_of):
    pve = start_pve(STATE)
    users = {
        f"{case}@pve": {**limits_of(case), "vmid-range": [places(case)["vm"], places(case)["vm"] + 99]} for case in ALL
    }
    result = pve.module("pve_user_quota", policy={"version": 0, "users": users})
    assert not result["failed"], result["msg"]
    return pve


def pipeline_account(pve):
    secret = pve.folder / "secret"
    assert not pve.module("pve_pipeline_account", user="ci@pve", secret_file=str(secret))["failed"]
    return {
        "PROXMOX_USER": "ci@pve",
        "PROXMOX_TOKEN_ID": "pipeline",
        "PROXMOX_TOKEN_SECRET": secret.read_text().strip(),
    }


def flat(usage):
    figures = {name: usage.get(name, 0) for name in ("cores", "memory_mib", "instances", "net_rate")}
    figures |= {f"disk_gib.{storage}": gib for storage, gib in usage.get("disk_gib", {}).items()}
    return {name: figure for name, figure in figures.items() if figure}


def usage_of(pve):
    return {
        user.removesuffix("@pve"): flat(facts["usage"]) for user, facts in pve.module("quota_info")["users"].items()
    }


def test_a_user_at_the_limit_is_denied_exactly_the_tasks_that_grow(start_pve):
    pve = provisioned(start_pve, lambda case: {**ROOMY, **OTHER_CASES[case][2]} if case in OTHER_CASES else FULL)
    admitted = {}
    for case in ALL:
        user = f"{case}@pve"
        result = pve.module("quota_admit", user=user, state="checked", **tasks.translate(*task_of(case)).admission)
        admitted[case] = result.get("admitted", result["msg"])
    assert admitted == {case: not expected for case, (_module, _arguments, expected) in ALL.items()}


@pytest.mark.parametrize("version", COLLECTIONS)
def test_the_priced_growth_is_the_change_in_usage(start_pve, version):
    pve = provisioned(start_pve, lambda _case: ROOMY)
    before, token = usage_of(pve), pipeline_account(pve)

    results = {case: gated(pve, version, token, user=f"{case}@pve", task=dict([task_of(case)])) for case in ALL}

    assert {case: result["msg"] for case, result in results.items() if result["failed"]} == {}
    after = usage_of(pve)
    changes = {
        case: {
            name: change
            for name in before[case] | after[case]
            if (change := after[case].get(name, 0) - before[case].get(name, 0))
        }
        for case in CASES
    }
    expected = {case: growth for case, (_module, _arguments, growth) in CASES.items()}
    assert {case: flat(results[case]["growth"]) for case in CASES} == expected
    assert changes == expected
    unchanged = {case for case, result in results.items() if not result["changed"]}
    assert unchanged == {"exists-by-name", "clone-again", "ct-no-update", "disk-stays"}
    assert results["create"]["vmid"] == places("create")["new"]
    assert [pool for pool in pve.cluster.call("GET", "/pools") if pool["poolid"].startswith("uq/holds/")] == []
