"""A policy proposed for a cluster that is already in use."""

import csv

import pytest
import yaml

from ansible_collections.userquota.core.plugins.filter.usage_csv import usage_csv
from tests.support.lab import ALICE, BOB, GIB, ROOMY, guest, state_with


def disk(vmid, size, storage="tank"):
    return f"{storage}:vm-{vmid}-disk-0,size={size}"


def on_pool(pool, role="PVEVMAdmin", **who):
    return {"path": f"/pool/{pool}", "role": role, **who}


def proposed(pve, **arguments):
    result = pve.module("pve_policy_proposal_info", **arguments)
    assert not result["failed"], result["msg"]
    assert pve.writes == []
    return result


def assert_nobody_is_over_quota_under(pve, proposal):
    file = pve.folder / "proposal.yaml"
    file.write_text(proposal["content"])
    assert yaml.safe_load(proposal["content"]) == proposal["policy"]
    applied = pve.module("pve_user_quota", policy_file=str(file))
    assert not applied["failed"], applied["msg"]
    result = pve.module("quota_info")
    assert set(result["users"]) == set(proposal["policy"]["users"])
    assert set(result["projects"]) == set(proposal["policy"].get("projects", ()))
    accounts = {**result["users"], **result["projects"], **result["groups"]}
    assert {name: account["over_quota"] for name, account in accounts.items()} == dict.fromkeys(accounts, False)


@pytest.fixture
def grown_wild(start_pve):
    """Every way in which a real cluster departs from one user, one pool."""
    nics = {"net0": "virtio,bridge=vmbr0", "net1": "virtio,bridge=vmbr0"}
    outgrown = {"cores": 1, "instances": 9, "cpu-types": ["host"], "net-rate": 10, "per-guest": {"cores": 1}}
    return start_pve(
        state_with(
            {ALICE: {**outgrown, "backups": 0, "running": {"instances": 0}}, BOB: ROOMY},
            {"groups": {"lab": {"members": [ALICE, BOB], "cores": 2}}, "admins": ["ops@pve"]},
            nodes={"node1": {"cpus": 16}, "node2": {}},
            storages={"tank": {"total_gib": 500}, "ceph": {"type": "rbd"}},
            guests=[
                guest(100, cores=4, status="running", scsi0=disk(100, "3G"), **nics),
                guest(101, "uq-bob"),
                guest(102, "second"),
                guest(110, "dev", cores=4, memory=4096, scsi0=disk(110, "1363149K"), pending={"cores": 8}),
                guest(111, "dev", "node2", hostpci0="01:00.0", hostpci1="mapping=gpu", scsi0=disk(111, "8G", "ceph")),
                guest(112, "scratch"),
                guest(120, "web", kind="lxc", rootfs="tank:subvol-120-disk-0,size=0T"),
                guest(130, "shared"),
                guest(140, "kiosk"),
                guest(150, "frank"),
                guest(160, "infrastructure"),
                guest(170, "ceph", scsi0=disk(170, "1G", "ceph")),
                guest(180, None),
            ],
            volumes={
                "tank:vm-110-disk-9": GIB,
                "local:backup/vzdump-qemu-100-2026_01_01-00_00_00.vma.zst": GIB,
            },
            pools={"dev": "Development", "empty": ""},
            groups={"webmasters": ["dave@pve"], "team": ["erin@pve", "frank@pve"], "staff": ["boss@pve"]},
            acl=[
                {"path": "/", "group": "staff", "role": "Administrator"},
                on_pool("second", user=BOB),
                on_pool("dev", user="carol@pve"),
                on_pool("dev", "PVEVMUser", user="erin@pve"),
                on_pool("scratch", user="carol@pve"),
                on_pool("web", group="webmasters"),
                on_pool("shared", group="team"),
                on_pool("frank", group="team"),
                on_pool("kiosk", "PVEVMUser", user="gina@example.org@oidc"),
                on_pool("infrastructure", group="staff"),
                on_pool("ceph", user="hal@pve"),
                on_pool("empty", user="ida@pve"),
            ],
        )
    )


@pytest.mark.parametrize("spare_percent", [0, 25])
def test_applying_the_proposal_leaves_nobody_over_quota(grown_wild, spare_percent):
    proposal = proposed(grown_wild, spare_percent=spare_percent)
    assert_nobody_is_over_quota_under(grown_wild, proposal)
    assert grown_wild.module("pve_policy_proposal_info", spare_percent=spare_percent)["policy"] == proposal["policy"]


def test_what_is_proposed_and_what_is_left_to_decide(grown_wild):
    proposal = proposed(grown_wild)
    policy, users = proposal["policy"], proposal["policy"]["users"]
    assert {user: record["pool"] for user, record in users.items()} == {
        ALICE: "uq-alice",
        BOB: "uq-bob",
        "carol@pve": "dev",
        "dave@pve": "web",
        "frank@pve": "frank",
        "gina@example.org@oidc": "kiosk",
        "ida@pve": "empty",
    }
    assert users["carol@pve"] == {
        "pool": "dev",
        "cores": 12,
        "memory-mib": 5888,
        "instances": 3,
        "disk-gib": {"ceph": 11, "tank": 3},
        "nodes": {"node2": {"pci": {"0000:01:00.0": 1, "gpu": 1}}},
    }
    assert users[BOB] == {"pool": "uq-bob", **ROOMY}
    assert (users[ALICE]["instances"], users[ALICE]["cores"], users[ALICE]["net-rate"]) == (9, 6, "unlimited")
    assert users["gina@example.org@oidc"]["access"] == "gated"
    assert policy["admins"] == ["boss@pve", "ops@pve", "root@pam"]
    assert policy["groups"] == {"lab": {"members": [ALICE, BOB], "cores": 7}}
    expected = [
        "alice@ldap: uses 4 cores, over the limit of 1; the proposal raises it",
        "Pool shared becomes project shared: erin@pve, frank@pve share it",
        "Pool dev goes to carol@pve, who is also charged for its use by erin@pve",
        "Pool scratch becomes project scratch: its user carol@pve has pool dev",
        "Pool second becomes project second: its user bob@ldap has pool uq-bob",
        "Pool infrastructure is left out",
        "hal@pve is left out: storage ceph has their pool's name",
        "Guests in no pool count toward nobody: 180",
        "dave@pve: in guest 120, the container has neither cores nor cpulimit",
        "dave@pve: in guest 120, volume tank:subvol-120-disk-0 has size 0",
        "limits of 0: ida@pve",
        "the audit will report. erin@pve: the role PVEVMAdmin on /pool/frank for group team lets them create guests",
    ]
    assert [words for words in expected if not any(words in note for note in proposal["notes"])] == []


def test_nothing_is_proposed_for_usage_that_cannot_be_read(grown_wild):
    grown_wild.cluster.set_online("node2", False)
    proposal = proposed(grown_wild)
    assert "carol@pve" not in proposal["policy"]["users"]
    assert any(note.startswith("carol@pve is left out: Node node2 is offline") for note in proposal["notes"])


def test_an_empty_cluster(start_pve):
    pve = start_pve()
    assert_nobody_is_over_quota_under(pve, proposed(pve))


def test_spare_room_cannot_be_negative(start_pve):
    assert "from 0 to 1000, not -1" in start_pve().module("pve_policy_proposal_info", spare_percent=-1)["msg"]


def test_the_playbook_never_replaces_another_file_unasked(grown_wild):
    def adopt(*arguments):
        return grown_wild.playbook("userquota.core.adopt", *arguments)

    file = grown_wild.folder / "quotas.yaml"
    first = adopt()
    assert first.returncode == 0, first.stdout
    assert "Pool shared becomes project shared" in first.stdout
    assert file.read_text() == proposed(grown_wild)["content"]
    assert "changed=0" in (again := adopt()).stdout
    assert again.returncode == 0

    file.write_text("mine")
    refused = adopt()
    assert (refused.returncode, file.read_text()) == (2, "mine")
    assert "adopt_overwrite=true" in refused.stdout
    assert adopt("-e", "adopt_overwrite=true adopt_spare_percent=0").returncode == 0
    assert yaml.safe_load(file.read_text())["users"]["carol@pve"]["cores"] == 9
    assert [backup.read_text() for backup in file.parent.glob("quotas.yaml.*")] == ["mine"]
    assert grown_wild.writes == []


def test_the_pool_of_an_offboarded_user_is_left_out_with_the_reason(start_pve):
    pve = start_pve()
    pve.module("pve_user_quota", user=ALICE, quota=ROOMY)
    pve.cluster.call("POST", "/nodes/node1/qemu", vmid=100, pool="uq-alice")
    pve.module("pve_user_quota", user=ALICE, state="absent")
    assert "kept for alice@ldap" in " ".join(pve.module("pve_policy_proposal_info")["notes"])


def test_a_cluster_of_mixed_ownership_is_covered_whole_and_then_passes_the_audit(start_pve):
    places = [*["ann", "ann-tests", "lab", "pair", "kiosk", "course", "gone"] * 5, *[None] * 5]
    guests = [guest(vmid, pool, cores=4, scsi0=disk(vmid, "8G")) for vmid, pool in enumerate(places, start=100)]
    guests.append(guest(140, "ann", hostpci0="mapping=gpu"))
    loose = {135: "ann@pve", 136: "ann@pve", 137: "hal@pve", 138: "hal@pve", 139: "ida@pve"}
    acl = [
        *(on_pool(pool, user="ann@pve") for pool in ("ann", "ann-tests", "pair")),
        on_pool("pair", user="ben@pve"),
        on_pool("lab", group="lab"),
        on_pool("kiosk", "PVEVMUser", group="desk"),
        on_pool("course", "PVEVMUser", group="students"),
        on_pool("gone", user="old@pve"),
        *({"path": f"/vms/{vmid}", "user": user, "role": "PVEVMAdmin"} for vmid, user in loose.items()),
        *({"path": f"/storage/{name}", "user": "ann@pve", "role": "PVEDatastoreUser"} for name in ("fast", "local")),
    ]
    groups = {"lab": ["cy@pve", "di@pve"], "desk": ["ed@pve"], "students": ["flo@pve", "gus@pve"]}
    state = {"guests": guests, "acl": acl, "groups": groups, "storages": {"tank": {}, "fast": {}}}
    pve = start_pve({**state, "users": {"old@pve": {"enable": 0}}})

    proposal = proposed(pve)
    people = ("members", "member-groups", "access")
    assert {
        name: {key: record[key] for key in people if key in record}
        for name, record in proposal["policy"]["projects"].items()
    } == {
        "ann-tests": {"members": ["ann@pve"]},
        "course": {"member-groups": ["students"], "access": "gated"},
        "lab": {"member-groups": ["lab"]},
        "pair": {"members": ["ann@pve", "ben@pve"]},
    }
    assert {each["vmid"]: each["user"] for each in proposal["transfers"]} == loose
    notes = "\n".join(proposal["notes"])
    assert "-e pve_transfer_vmids=137,138 -e pve_transfer_user=hal@pve" in notes
    assert "disabled or expired in Proxmox: old@pve." in notes
    assert "the audit will report" not in notes

    assert_nobody_is_over_quota_under(pve, proposal)
    for vmid, user in loose.items():
        pve.cluster.call("PUT", "/pools", poolid=proposal["policy"]["users"][user]["pool"], vms=vmid)
    info = pve.module("quota_info")
    assert [finding["message"] for finding in info["findings"] if finding["severity"] != "info"] == []
    assert sum(len(each["guests"]) for kind in ("users", "projects") for each in info[kind].values()) == 41
    assert {row["state"] for row in csv.DictReader(usage_csv(info, "accounts").splitlines())} == {"ok"}
