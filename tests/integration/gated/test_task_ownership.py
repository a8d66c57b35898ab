"""A gated task runs with the pipeline's privileges, and must reach no one's guests but its user's."""

import pytest

from ansible_collections.userquota.core.plugins.plugin_utils.proxmox import tasks

KVM, LXC, DISK, NIC, SNAP, BACKUP = tasks.TRANSLATORS
BOBS_BACKUP = "local:backup/vzdump-qemu-300-2026_01_01-00_00_00.vma.zst"
NEW = {"node": "node1", "name": "new"}
IMPORT = {"vmid": 200, "disk": "scsi1", "storage": "tank"}


def guest(vmid, pool, prefix="vm", **config):
    return {"vmid": vmid, "pool": pool, "config": {"scsi0": f"tank:{prefix}-{vmid}-disk-0,size=1G", **config}}


@pytest.fixture
def admit(start_pve):
    guests = [
        guest(200, "uq-alice"),
        guest(300, "uq-bob", name="bobs"),
        guest(301, "uq-bob", "base", template=1),
        guest(302, "uq-bob", "base", template=1),
        {"vmid": 303, "type": "lxc", "pool": "uq-bob", "config": {"cores": 1}},
        guest(400, None),
        guest(900, None, "base", template=1),
    ]
    pve = start_pve({"guests": guests, "volumes": {BOBS_BACKUP: 2**20}})
    quota = {"cores": 8, "memory-mib": 8192, "instances": 8, "disk-gib": {"tank": 100}, "templates": [302]}
    policy = {"version": 0, "admins": ["root@pam"], "users": {"alice@ldap": {**quota, "backups": {"total": 9}}}}
    assert not pve.module("pve_user_quota", policy=policy)["failed"]

    def admit(module, arguments, user="alice@ldap", state="checked"):
        return pve.module("quota_admit", user=user, state=state, **tasks.translate(module, arguments).admission)

    return admit


def test_other_peoples_guests_are_out_of_reach_for_all_but_an_admin(admit):
    for module, arguments in [
        (KVM, {"vmid": 300, "state": "absent"}),
        (KVM, {"vmid": 300, "node": "node1"}),
        (KVM, {"vmid": 400, "state": "stopped"}),
        (KVM, {**NEW, "clone": "bobs"}),
        (KVM, {**NEW, "clone": "any", "vmid": 301}),
        (KVM, {**NEW, "clone": "any", "vmid": 400}),
        (KVM, {**NEW, "archive": BOBS_BACKUP}),
        (KVM, {**NEW, "scsi": {"scsi0": "tank:vm-300-disk-0"}}),
        (KVM, {**NEW, "scsi": {"scsi0": "tank:base-900-disk-0"}}),
        (LXC, {"vmid": 303, "state": "restarted"}),
        (LXC, {"node": "node1", "hostname": "new", "clone": 303}),
        (DISK, {**IMPORT, "import_from": "tank:vm-300-disk-0"}),
        (DISK, {**IMPORT, "iso_image": "tank:vm-300-disk-0", "media": "cdrom"}),
        (DISK, {"vmid": 300, "disk": "scsi0", "state": "moved", "target_vmid": 200, "target_disk": "scsi1"}),
        (DISK, {"vmid": 200, "disk": "scsi0", "state": "moved", "target_vmid": 300, "target_disk": "scsi1"}),
        (NIC, {"vmid": 300, "interface": "net0", "state": "absent"}),
        (SNAP, {"vmid": 303}),
        (BACKUP, {"mode": "pool", "pool": "uq-bob", "storage": "local"}),
        (BACKUP, {"mode": "include", "vmids": [200, 300], "storage": "local"}),
    ]:
        result = admit(module, arguments)
        assert result["failed"], arguments
        assert "outside pool uq-alice" in result["msg"], arguments
        assert admit(module, arguments, "root@pam").get("admitted"), arguments


def test_her_own_guests_and_shared_or_granted_templates_can_be_copied(admit):
    for vmid, prefix in [(200, "vm"), (302, "base"), (900, "base")]:
        assert admit(KVM, {**NEW, "clone": "any", "vmid": vmid}).get("admitted"), vmid
        assert admit(DISK, {**IMPORT, "import_from": f"tank:{prefix}-{vmid}-disk-0"}).get("admitted"), vmid


def test_a_task_that_would_change_a_guest_which_is_not_listed_yet_does_not_run_unpriced(admit):
    disk = {"name": "just-made", "disk": "scsi1", "storage": "tank", "size": 999}
    assert "There is no guest just-made" in admit(DISK, disk, state="held")["msg"]
    assert admit(DISK, disk)["admitted"]  # in a dry run, the task that makes the guest has not run either
    assert admit(KVM, {"name": "gone", "state": "absent"}, state="held")["admitted"]
