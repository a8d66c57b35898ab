import time
from datetime import date, datetime

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.amounts import GIB, MIB, UNLIMITED
from ansible_collections.userquota.core.plugins.module_utils._core.devices import pci_device
from ansible_collections.userquota.core.plugins.module_utils._core.dimensions import (
    BACKUPS,
    CORES,
    CPU_TYPES,
    DISK,
    INSTANCES,
    MEMORY,
    NET_RATE,
    PCI,
    SWAP,
)
from ansible_collections.userquota.core.plugins.module_utils._core.meters import WHOLE, Meter
from ansible_collections.userquota.core.plugins.module_utils._core.scopes import PER_GUEST, RUNNING, on_node
from ansible_collections.userquota.core.plugins.module_utils._policy.model import Pins, PolicyError, PrivateStorage
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy, parse_record

ALICE = "alice@ldap"
N1, N2 = on_node("n1"), on_node("n2")
PRIVATE = {"private-storage": {"parent": "tank/users"}}
GPU_ON_N1 = {"nodes": {"n1": {"pci": {"gpu": 1}}}}


def problems(document, group_members=None):
    with pytest.raises(PolicyError) as caught:
        parse_policy(document, group_members)
    return list(caught.value.problems)


@pytest.mark.parametrize(
    ("spec", "meter", "limit"),
    [
        ({}, Meter(CORES), 0),
        ({}, Meter(MEMORY), 0),
        ({}, Meter(INSTANCES), 0),
        ({}, Meter(DISK, "tank"), 0),
        ({}, Meter(PCI, "gpu"), 0),
        ({}, Meter(BACKUPS), 0),
        ({}, Meter(SWAP), UNLIMITED),
        ({}, Meter(NET_RATE), UNLIMITED),
        ({}, Meter(CPU_TYPES, "host"), UNLIMITED),
        ({}, Meter(CORES, scope=RUNNING), UNLIMITED),
        ({}, Meter(DISK, "tank", N1), UNLIMITED),
        ({"cores": " 4 "}, Meter(CORES), 4000),
        ({"cores": "4.0"}, Meter(CORES), 4000),
        ({"cores": "Unlimited"}, Meter(CORES), UNLIMITED),
        ({"memory_mib": 512}, Meter(MEMORY), 512 * MIB),
        ({"net-rate": 0.29}, Meter(NET_RATE), 290_000),
        ({"disk-gib": {"tank": "1.5"}}, Meter(DISK, "tank"), 3 * GIB // 2),
        ({"disk-gib": {"tank": 1}}, Meter(DISK, "other"), 0),
        ({"disk-gib": {"my_store": 1}}, Meter(DISK, "my_store"), GIB),
        ({"disk-gib": "unlimited"}, Meter(DISK, "other"), UNLIMITED),
        ({"cpu-types": ["host"]}, Meter(CPU_TYPES, "host"), UNLIMITED),
        ({"cpu-types": ["host"]}, Meter(CPU_TYPES, "kvm64"), 0),
        ({"cpu-types": []}, Meter(CPU_TYPES, "kvm64"), 0),
        ({"cpu-types": {"host": 2}}, Meter(CPU_TYPES, "host"), 2),
        ({"cpu-types": {"host": 2}}, Meter(CPU_TYPES, "kvm64"), 0),
        ({"nodes": {"n1": {"cores": 2}}}, Meter(CORES, scope=N1), 2000),
        ({"nodes": {"n1": {"cores": 2}}}, Meter(CORES, scope=N2), UNLIMITED),
        ({"nodes": {"n1": {"cores": 2}}}, Meter(MEMORY, scope=N1), UNLIMITED),
        ({"nodes": {"n1": {"disk-gib": {"tank": 2}}}}, Meter(DISK, "other", N1), UNLIMITED),
        ({"nodes": {"n1": {"cpu-types": {"host": 2}}}}, Meter(CPU_TYPES, "kvm64", N1), 0),
        ({"nodes": {"n1": {"cpu-types": ["host"]}}}, Meter(CPU_TYPES, "kvm64", N2), UNLIMITED),
        ({"running": {"instances": 1}}, Meter(INSTANCES, scope=RUNNING), 1),
        ({"per_guest": {"disk_gib": 8}}, Meter(DISK, WHOLE, PER_GUEST), 8 * GIB),
        ({"per-guest": {"disk-gib": 8}}, Meter(DISK, "tank", PER_GUEST), UNLIMITED),
        ({"per-guest": {"disk-gib": {"tank": 8}}}, Meter(DISK, "tank", PER_GUEST), 8 * GIB),
        ({"per-guest": {"disk-gib": {"tank": 8}}}, Meter(DISK, WHOLE, PER_GUEST), UNLIMITED),
        ({"backups": 3}, Meter(BACKUPS), 3),
        ({"backups": 3}, Meter(BACKUPS, scope=PER_GUEST), UNLIMITED),
        ({"backups": {"per_guest": 2}}, Meter(BACKUPS), UNLIMITED),
        ({"backups": {"per_guest": 2}}, Meter(BACKUPS, scope=PER_GUEST), 2),
        ({"backups": {}}, Meter(BACKUPS), 0),
        ({"pci": {"0A:00.0": 1}}, Meter(PCI, "0000:0a:00.0"), 1),
        (GPU_ON_N1, Meter(PCI, "gpu"), UNLIMITED),
        (GPU_ON_N1, Meter(PCI, "gpu", N1), 1),
        (GPU_ON_N1, Meter(PCI, "gpu", N2), 0),
        (GPU_ON_N1, Meter(PCI, "nic"), 0),
        ({**GPU_ON_N1, "pci": {"gpu": 3}}, Meter(PCI, "gpu", N2), UNLIMITED),
        ({**GPU_ON_N1, "pci": {"nic": 3}}, Meter(PCI, "gpu", N2), 0),
        ({**GPU_ON_N1, "pci": 0}, Meter(PCI, "gpu"), 0),
    ],
)
def test_limit(spec, meter, limit):
    assert parse_record(ALICE, spec).limits.of(meter) == limit


def test_everything_but_limits():
    record = parse_record(
        ALICE,
        {
            "allowed-nodes": ["n2", "n1", "n2"],
            "allowed_storages": "tank",
            "allowed-bridges": [],
            "vmid-range": ["1000", 1099],
            "media-storages": "local; iso",
            "templates": 9000,
            "expires": date(2027, 6, 30),
            "access": "gated",
        },
    )
    assert record.pool == "uq-alice"
    assert record.pins == Pins(("n1", "n2"), ("tank",), (), range(1000, 1100))
    assert (record.document["media-storages"], record.templates) == (["iso", "local"], (9000,))
    assert (record.expires, record.gated) == (date(2027, 6, 30), True)


@pytest.mark.parametrize("day", ["2027-06-30", "2027/6/30", "2027-06-30 00:00:00", datetime(2027, 6, 30)])
def test_spellings_of_a_day(day):
    assert parse_record(ALICE, {"expires": day}).document == {"expires": "2027-06-30"}


@pytest.mark.parametrize(
    ("text", "device"),
    [("01:00.0", "0000:01:00.0"), ("0000:AF:00", "0000:af:00"), ("10000:01:00.0", "10000:01:00.0"), ("GPU", "GPU")],
)
def test_pci_device(text, device):
    assert pci_device(text) == device


@pytest.mark.parametrize(
    ("spec", "place", "words"),
    [
        ({"core": 1}, "core", "did you mean `cores`"),
        ({"memory": 1}, "memory", "did you mean `memory-mib`"),
        ({"nodes": {"n1": {"coers": 1}}}, "nodes.n1.coers", "did you mean `cores`"),
        ({"running": {"disk-gib": 1}}, "running.disk-gib", "choose from cores, memory-mib, instances"),
        ({"memory-mib": 1, "memory_mib": 2}, "memory_mib", "given twice"),
        ({"pci": {"01:00.0": 1, "0000:01:00.0": 2}}, "pci.0000:01:00.0", "given twice"),
        ({"cores": True}, "cores", "not true"),
        ({"cores": "yes"}, "cores", "not 'yes'"),
        ({"cores": None}, "cores", "an empty value"),
        ({"cores": -1}, "cores", "negative"),
        ({"cores": 1.5}, "cores", "whole number"),
        ({"cores": float("nan")}, "cores", "whole number"),
        ({"cores": float("inf")}, "cores", "from 0 to 1000000000"),
        ({"cores": 10**5000}, "cores", "huge number"),
        ({"cores": "010"}, "cores", "octal"),
        ({"cores": "1:30"}, "cores", "digits alone"),
        ({"cores": "8G"}, "cores", "no unit"),
        ({"memory-mib": "32.000"}, "memory-mib", "thousands"),
        ({"memory-mib": "32,768"}, "memory-mib", "thousands"),
        ({"disk-gib": 50}, "disk-gib", "for each storage id"),
        ({"disk-gib": {"a/b": 1}}, "disk-gib.a/b", "not a storage id"),
        ({"cpu-types": 2}, "cpu-types", "for each name"),
        ({"pci": ["gpu"]}, "pci", "for each PCI device"),
        ({"pci": {60.0: 1}}, "pci.60.0", "put it in quotes"),
        ({"allowed-nodes": [False]}, "allowed-nodes", "put it in quotes"),
        ({"allowed-nodes": None}, "allowed-nodes", "must be a list"),
        ({"allowed-bridges": [".."]}, "allowed-bridges", "not a bridge"),
        ({"vmid-range": [200, 100]}, "vmid-range", "after its end"),
        ({"vmid-range": [1, 200]}, "vmid-range", "from 100 to"),
        ({"vmid-range": 100}, "vmid-range", "two VMIDs"),
        ({"expires": "01/02/2027"}, "expires", "YYYY-MM-DD"),
        ({"expires": "2027-02-30"}, "expires", "no day of the calendar"),
        ({"access": "gate"}, "access", "did you mean `gated`"),
        ({"pool": "uq"}, "pool", "reserved"),
        ({"pool": "uq/holds"}, "pool", "reserved"),
        ({"pool": "a,b"}, "pool", "not a pool name"),
        ({"tier": "studnet"}, "tier", "did you mean `student`"),
        ({"private-disk-gib": 0}, "private-disk-gib", "cannot have size 0"),
        ({"private-disk-gib": 1, "pool": "alice-"}, "private-disk-gib", "no legal storage id"),
        ({"private-disk-gib": 1, "disk-gib": {"uq-alice": 2}}, "private-disk-gib", "given twice"),
        ({"private-disk-gib": 1, "disk-gib": "unlimited"}, "private-disk-gib", "cannot go with"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_names_its_place(spec, place, words):
    [problem] = problems({"tiers": {"student": {}}, "users": {ALICE: spec}, **PRIVATE})
    assert problem.startswith(f"users.{ALICE}.{place}: ")
    assert words in problem


@pytest.mark.parametrize(
    ("document", "start"),
    [
        ([], "top level: a policy is a mapping"),
        ({"version": 1, "future": 1}, "version: this release reads version 0, not 1"),
        ({"version": False}, "version: this release reads version 0"),
        ({"user": {}}, "user: unknown key; did you mean `users`?"),
        ({"users": {"alice": {}}}, "users.alice: 'alice' is not a user id"),
        ({"users": {"a,b@pve": {"pool": "ab"}}}, "users.a,b@pve: 'a,b@pve' is not a user id"),
        ({"users": {"a@pve!token": {}}}, "users.a@pve!token: 'a@pve!token' is not a user id"),
        ({"users": {"o'neil@pve": {}}}, "users.o'neil@pve: the name o'neil has characters outside"),
        ({"users": {"a@pve": {}, "a@pve ": {}}}, "users.a@pve : is given twice"),
        ({"users": ["a@pve", "a@ldap"]}, "users.a@pve.pool: uq-a is also the pool of a@ldap, the same name in another"),
        ({"users": {"a@pve": {}, "b@pve": {"pool": "uq-a"}}}, "users.b@pve.pool: uq-a is also the pool of a@pve"),
        (
            {"users": {"a@pve": {"vmid-range": "100-200"}, "b@pve": {"vmid-range": [200, 300]}}},
            "users.b@pve.vmid-range: overlaps the range of a@pve from 200 to 200",
        ),
        (
            {"users": {"a@pve": {"disk-gib": {"uq-a": 1}}, "b@pve": {"disk-gib": {"uq-a": 1}}}},
            "users.b@pve: uq-a is the private storage of a@pve",
        ),
        ({"defaults": {"pool": "x"}}, "defaults.pool: cannot be given here"),
        ({"tiers": {"a": {"tier": "b"}, "b": {}}}, "tiers.a.tier: cannot be given here"),
        ({"defaults": {"cores": -1}, "users": ["a@pve", "b@pve"]}, "defaults.cores: must be"),
        ({"defaults": {"private-disk-gib": 1}, "users": ["a@pve", "b@pve"]}, "defaults.private-disk-gib: needs"),
        ({"private-storage": {"sparse": True}}, "private-storage: has no `parent`"),
        ({"private-storage": {"parent": "tank/../x"}}, "private-storage.parent: 'tank/../x' is not a ZFS dataset"),
        ({"groups": {"lab": {"cores": 1}}}, "groups.lab: has no `members`"),
        ({"groups": {"lab": {"members": ["a@pve"]}}}, "groups.lab.members: a@pve has no record"),
        ({"proxmox-groups": {"class": {}}}, "proxmox-groups: the members of a Proxmox group are known only"),
    ],
)
def test_a_bad_policy_names_its_place(document, start):
    [problem] = problems(document)
    assert problem.startswith(start)


def test_every_problem_is_reported_at_once():
    found = problems({"admin": [], "users": {"a@pve": {"cores": -1, "tier": "x", "ram": 1}, "a@ldap": {}}})
    places = {"admin", "users.a@pve.cores", "users.a@pve.tier", "users.a@pve.ram", "users.a@pve.pool"}
    assert {problem.partition(": ")[0] for problem in found} == places


@pytest.mark.parametrize("empty", [None, "", [], {}])
def test_empty_top_level_keys_are_absent(empty):
    keys = ("defaults", "tiers", "users", "admins", "groups", "proxmox_groups", "private_storage")
    assert parse_policy(dict.fromkeys(keys, empty)) == parse_policy({})


def test_an_explicit_pool_admits_any_name_and_a_second_realm():
    users = {"a@example.com@oidc": {"pool": "x"}, "b@pve": {"pool": "staff/b"}, "b@ldap": None}
    assert [record.pool for record in parse_policy({"users": users}).records.values()] == ["x", "uq-b", "staff/b"]


def test_mappings_merge_and_everything_else_is_replaced():
    policy = parse_policy(
        {
            "defaults": {"tier": "small", "cores": 1, "instances": 1, "per-guest": {"cores": 1}, "backups": 5},
            "tiers": {
                "small": {"cores": 2},
                "big": {
                    "cores": 8,
                    "disk-gib": {"tank": 9, "fast": 9},
                    "allowed-bridges": ["a", "b"],
                    "templates": 900,
                },
            },
            "users": {
                ALICE: {
                    "tier": "big",
                    "per_guest": {"memory_mib": 64},
                    "backups": {"per-guest": 1},
                    "disk-gib": {"fast": 0},
                    "allowed-bridges": ["c"],
                },
                "bob@ldap": None,
            },
        }
    )
    assert policy.record(ALICE).document == {
        "cores": 8,
        "instances": 1,
        "per-guest": {"cores": 1, "memory-mib": 64},
        "backups": {"total": 5, "per-guest": 1},
        "disk-gib": {"tank": 9, "fast": 0},
        "allowed-bridges": ["c"],
        "templates": [900],
    }
    assert policy.record(ALICE).storages == ("tank",)
    assert policy.record("bob@ldap").document["cores"] == 2
    assert policy.record("carol@ldap") is None


def test_unlimited_lifts_what_a_tier_set():
    bound = {"allowed-nodes": ["n1"], "vmid-range": [100, 200], "expires": "2027-01-01", "running": {"cores": 1}}
    own = {**dict.fromkeys(bound, "unlimited"), "expires": "never", "nodes": {"n1": "unlimited"}}
    policy = parse_policy({"defaults": {**bound, **GPU_ON_N1}, "users": {ALICE: own}})
    assert policy.record(ALICE) == parse_record(ALICE, {})


def test_private_disk_is_folded_into_disk_gib():
    policy = parse_policy(
        {
            "private_storage": {"parent": "tank/users", "nodes": "n1", "headroom_percent": "2.5", "sparse": "no"},
            "defaults": {"private-disk-gib": 10},
            "users": {ALICE: {"disk-gib": {"tank": 1}}, "bob@ldap": {"disk-gib": {"uq-bob": 20}}},
        }
    )
    assert policy.private_storage == PrivateStorage("tank/users", ("n1",), 2.5, False)
    assert policy.record(ALICE).document == {"disk-gib": {"tank": 1, "uq-alice": 10}}
    assert policy.record(ALICE).private_storage == "uq-alice"
    assert policy.record("bob@ldap").document == {"disk-gib": {"uq-bob": 20}}


def test_a_private_disk_can_take_the_place_of_all_inherited_storages():
    users = {ALICE: {"disk-gib": 0, "private-disk-gib": 5}}
    policy = parse_policy({**PRIVATE, "defaults": {"disk-gib": {"tank": 1}}, "users": users})
    assert policy.record(ALICE).document == {"disk-gib": {"uq-alice": 5}}


def test_a_lone_record_has_a_private_storage_but_no_tier():
    assert parse_record(ALICE, {"private-disk-gib": 1}).private_storage == "uq-alice"
    with pytest.raises(PolicyError, match=r"users\.alice@ldap\.tier: .* give a whole policy"):
        parse_record(ALICE, {"tier": "student"})


def test_a_group_limits_only_what_it_names():
    budget = {"members": [ALICE], "cores": 4, "disk-gib": {"tank": 1}, "cpu-types": {"host": 1}, **GPU_ON_N1}
    [group] = parse_policy({"defaults": {"instances": 1}, "users": [ALICE], "groups": {"lab": budget}}).groups
    assert (group.name, group.members) == ("lab", (ALICE,))
    assert group.limits.listed == {
        Meter(CORES): 4000,
        Meter(DISK, "tank"): GIB,
        Meter(CPU_TYPES, "host"): 1,
        Meter(PCI, "gpu", N1): 1,
    }


def test_a_flaw_that_users_share_is_one_warning():
    defaults = {"cores": 4, "nodes": {"n1": {"cores": 8}, "n2": {"cores": 4}}}
    users = {"a@pve": {}, "b@pve": {}, "c@pve": {"disk-gib": {"tank": 1, "uq-c": 1}, "allowed-storages": ["fast"]}}
    assert parse_policy({"defaults": defaults, "users": users}).warnings == (
        "users.a@pve.nodes.n1.cores: 8 is above the total of 4, which holds too; raise the total (the same for 2 more)",
        "users.c@pve.allowed-storages: leaves out tank, so the room that `disk-gib` gives there cannot be used",
    )


TIERS = {"tiers": {"student": {"cores": 2}, "tutor": {"cores": 8}}}
MEMBERS = {"class": ["a@ldap", "b@ldap"], "tutors": ["b@ldap"], "empty": []}.get


def test_members_of_a_proxmox_group_get_its_record_unless_they_are_listed():
    groups = {"class": "student", "tutors": {"tier": "tutor"}, "empty": "tutor"}
    policy = parse_policy({**TIERS, "proxmox-groups": groups, "users": {"b@ldap": {"instances": 1}}}, MEMBERS)
    assert {user: r.document for user, r in policy.records.items()} == {
        "a@ldap": {"cores": 2},
        "b@ldap": {"instances": 1},
    }


def test_two_proxmox_groups_may_agree():
    groups = {"class": "student", "tutors": {"tier": "student"}}
    assert list(parse_policy({**TIERS, "proxmox-groups": groups}, MEMBERS).users) == ["a@ldap", "b@ldap"]


@pytest.mark.parametrize(
    ("groups", "start"),
    [
        ({"class": "student", "tutors": "tutor"}, "proxmox-groups.tutors: b@ldap is also in class"),
        ({"clas": "student"}, "proxmox-groups.clas: the cluster has no such group"),
        ({"class": "pupil"}, "proxmox-groups.class.tier: there is no tier 'pupil'"),
        ({"class": {"vmid-range": [100, 200]}}, "proxmox-groups.class.vmid-range: cannot be given here"),
    ],
)
def test_bad_proxmox_groups(groups, start):
    [problem] = problems({**TIERS, "proxmox-groups": groups}, MEMBERS)
    assert problem.startswith(start)


def test_the_most_users_and_one_more():
    users = [f"u{number}@pve" for number in range(5000)]
    assert len(parse_policy({"users": users}).users) == 5000
    assert problems({"users": [*users, ALICE]}) == ["users: has 5001 entries, and the most is 5000"]
    assert "there are 5002" in problems({"users": users, "proxmox-groups": {"class": {}}}, MEMBERS)[0]


def test_a_huge_tier_is_refused_before_it_is_merged():
    nodes = {f"n{number}": {"cores": 1} for number in range(5000)}
    start = time.process_time()
    [problem] = problems({"defaults": {"nodes": nodes}, "users": [f"u{number}@pve" for number in range(5000)]})
    assert problem.startswith("defaults: takes ")
    assert time.process_time() - start < 5


def test_a_flood_of_problems_is_cut_short():
    found = problems({"users": {f"u{number}@pve": {"cores": -1} for number in range(2000)}})
    assert found[1000:] == ["stopped after 1000 problems"]
