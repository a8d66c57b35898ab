"""Plant each fault in a clean cluster and see it reported; where provisioning fixes it, see that too."""

import re

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.audit.findings import SEVERITIES
from tests.support.lab import ALICE, BOB, GIB, creation, guest
from tests.support.reference import ROOT
from tests.system.zfs_host import new_host

CAROL = "carol@ldap"
BASE = {"cores": 8, "memory-mib": 8192, "instances": 4}
USERS = {
    ALICE: {**BASE, "disk-gib": {"tank": 100}, "allowed-bridges": ["vmbr0", "lab1"], "media-storages": ["local"]},
    BOB: {**BASE, "private-disk-gib": 50, "templates": [900]},
    CAROL: {**BASE, "access": "gated"},
}
POLICY = {"users": USERS, "admins": ["root@pam", "boss@pve"], "private-storage": {"parent": "tank/uq"}}
DISK = "tank:vm-100-disk-0,size=8G"
GUESTS = [
    guest(100, cores=2, scsi0=DISK, efidisk0="tank:vm-100-disk-1,size=528K", net0="virtio,bridge=vmbr0"),
    guest(300, "uq-carol"),
    guest(900, None, template=1),
    guest(901, "infrastructure", scsi0="tank:vm-901-disk-0,size=8G"),
]


def provision(pve, policy=POLICY):
    result = pve.module("pve_user_quota", policy=policy)
    assert not result["failed"], result["msg"]


def findings(pve, **arguments):
    result = pve.module("quota_info", **arguments)
    assert not result["failed"], result["msg"]
    return result["findings"]


def alarms(pve, **arguments):
    return [finding for finding in findings(pve, **arguments) if finding["severity"] != "info"]


def assert_only(found, code, user, *words):
    assert [(finding["code"], finding["user"]) for finding in found] == [(code, user)], found
    assert [word for word in words if word not in found[0]["message"]] == [], found[0]["message"]


def with_keys(user, keys):
    return {**POLICY, "users": {**USERS, user: {**USERS[user], **keys}}}


def grant(pve, path, role, **who):
    pve.cluster.call("PUT", "/access/acl", path=path, roles=role, **who)


@pytest.fixture
def lab(start_pve):
    def start(*guests, policy=POLICY, task_seconds=0, volumes=None, **state):
        pve = start_pve(
            {
                "storages": {"tank": {"type": "zfspool"}, "nas": {"type": "nfs", "content": "backup"}},
                "datasets": {"tank": 10240, "tank/uq/uq-bob": 50},
                "guests": [*GUESTS, *guests],
                "volumes": {"tank:vm-100-disk-1": 2**20, **(volumes or {})},
                "vnets": {"lab1": "campus"},
                "groups": {"class": [ALICE]},
                "acl": [{"path": "/", "user": "boss@pve", "role": "Administrator"}],
                **state,
            },
            task_seconds=task_seconds,
        )
        provision(pve, policy)
        return pve

    return start


@pytest.mark.parametrize("manage_guests", [True, False])
def test_a_clean_cluster_has_nothing_above_info_for_root_or_a_pipeline(lab, tmp_path, manage_guests):
    administrators = {"root@pam": {**BASE}, "boss@pve": {**BASE}}
    pve = lab(policy={**POLICY, "users": {**USERS, **administrators}})
    secret = tmp_path / "secret"
    made = pve.module("pve_pipeline_account", user="ci@pve", secret_file=str(secret), manage_guests=manage_guests)
    token = {"api_user": "ci@pve", "api_token_id": made["token"].partition("!")[2]}
    writes = len(pve.writes)

    found = findings(pve)
    assert [(f["code"], f["severity"], f["user"]) for f in found] == [
        ("shared_storage", "info", ALICE),
        ("unlimited_user", "info", "boss@pve"),
        ("unlimited_user", "info", "root@pam"),
    ]
    assert findings(pve, **token, api_token_secret=secret.read_text().strip()) == found
    assert len(pve.writes) == writes


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ({"cores": 1}, "over_quota", "uses 2 cores, over the limit of 1"),
        ({"per-guest": {"cores": 1}}, "over_quota", "in one guest, over the limit of 1 (guest 100)"),
        ({"nodes": {"node1": {"instances": 0}}}, "over_quota", "on node node1"),
        ({"allowed-nodes": ["node2"]}, "outside_pin", "node node1 is not allowed"),
        ({"allowed-storages": ["nas"]}, "outside_pin", "storage tank is not allowed"),
        ({"allowed-bridges": ["vmbr1"]}, "outside_pin", "bridge vmbr0 is not allowed"),
        ({"vmid-range": [1000, 1999]}, "outside_pin", "VMID 100 is outside"),
        ({"expires": "2001-01-31"}, "expired_record", "after 2001-01-31, and pool uq-alice still has guests: 100"),
        ({"net-rate": 100}, "unbounded_guest", "net0 has no rate"),
    ],
)
def test_a_record_that_the_guests_do_not_fit(lab, keys, code, words):
    pve = lab(policy=with_keys(ALICE, keys))
    assert_only(alarms(pve), code, ALICE, words)
    provision(pve)
    assert alarms(pve) == []


def test_an_expired_record_without_guests_is_fine(lab):
    assert alarms(lab(policy=with_keys(BOB, {"expires": "2001-01-31"}))) == []


def test_a_group_over_its_budget(lab):
    pve = lab(policy={**POLICY, "groups": {"lab": {"members": [ALICE, CAROL], "cores": 2}}})
    assert_only(alarms(pve), "over_quota", None, "group lab: uses 3 cores, over the limit of 2")


@pytest.mark.parametrize(
    ("guests", "state", "code", "user", "words"),
    [
        (
            [guest(101, scsi0="tank:vm-101-disk-0,size=1M")],
            {"volumes": {"tank:vm-101-disk-0": 2 * GIB}},
            "size_mismatch",
            ALICE,
            ["says size=1M", "has 2 GiB", "qm rescan --vmid 101"],
        ),
        ([], {"volumes": {"tank:vm-100-disk-7": GIB}}, "orphan_volume", ALICE, ["qm rescan --vmid 100"]),
        ([], {"volumes": {"tank:vm-555-disk-0": GIB}}, "orphan_volume", None, ["pvesm free tank:vm-555-disk-0"]),
        ([guest(101, lock="create")], {}, "stale_lock", ALICE, ["qm unlock 101"]),
        ([guest(101, None, kind="lxc", lock="backup")], {}, "stale_lock", None, ["pct unlock 101"]),
        ([guest(101, None)], {}, "guest_without_pool", None, ["Guest 101", "--vms 101"]),
        ([guest(101, "uq-dave")], {}, "pool_without_record", None, ["uq-dave", "(101)"]),
        ([guest(101, "uq-alice/inner")], {}, "sub_pool", ALICE, ["uq-alice/inner (101)"]),
        ([], {"users": {"alice@pve": {}}}, "duplicate_name", ALICE, ["alice@pve"]),
        ([], {"pools": {"old": "userquota/1 {"}}, "damaged_record", None, ["Pool old"]),
        ([], {"pools": {"uq/holds/h1": f"userquota/1 {ALICE} {{"}}, "damaged_hold", ALICE, ["uq/holds/h1"]),
    ],
)
def test_what_went_round_admission(lab, guests, state, code, user, words):
    assert_only(alarms(lab(*guests, **state)), code, user, *words)


def test_a_container_without_a_bound_matters_where_cores_are_limited(lab):
    pve = lab(guest(101, kind="lxc"), policy=with_keys(ALICE, {"cores": 100}))
    assert_only(alarms(pve), "unbounded_guest", ALICE, "guest 101", "set cores")
    provision(pve, with_keys(ALICE, {"cores": "unlimited"}))
    assert alarms(pve) == []


def test_a_volume_on_a_private_storage_is_its_users_whoever_it_is_named_for(lab):
    pve = lab()
    pve.cluster.call("POST", "/nodes/node1/storage/uq-bob/content", vmid=777, filename="vm-777-disk-0", size="1G")
    assert_only(alarms(pve, users=[BOB]), "orphan_volume", BOB, "uq-bob:vm-777-disk-0 of 1 GiB")


def test_work_under_way_and_hibernation_are_no_faults(lab):
    pve = lab(guest(102, lock="suspended"), task_seconds=600)
    pve.cluster.call("POST", "/nodes/node1/qemu", vmid=101, pool="uq-alice", scsi0="tank:1")
    pve.cluster.call("POST", "/nodes/node1/qemu/901/clone", newid=103, pool="uq-alice", full=1)
    assert alarms(pve) == []


@pytest.mark.parametrize("claim", ["subject", "email", None])
def test_an_oidc_realm_with_unfit_user_names(lab, claim):
    realm = {"type": "openid", "client-id": "pve", "issuer-url": "https://example.org"}
    pve = lab(realms={"sso": {**realm, **({"username-claim": claim} if claim else {})}})
    assert_only(alarms(pve), "oidc_username_claim", None, "Realm sso", claim or "subject")


@pytest.mark.parametrize(
    ("method", "path", "params", "code", "user", "words"),
    [
        *(
            ("PUT", "/access/acl", {"path": path, "roles": role, "users": user, "delete": 1}, "missing_acl", user, role)
            for user, path, role in [
                (ALICE, "/pool/uq-alice", "UQ-VMUser"),
                (ALICE, "/storage/tank", "UQ-Storage"),
                (ALICE, "/sdn/zones/campus/lab1", "UQ-Net"),
                (BOB, "/vms/900", "UQ-Template"),
                (CAROL, "/pool/uq-carol", "UQ-Gated"),
            ]
        ),
        *(
            ("PUT", "/access/acl", {"path": path, "roles": role, "users": user}, code, user, words)
            for user, path, role, code, words in [
                (ALICE, "/pool/uq-alice", "UQ-VMUser", "missing_acl", "must not propagate"),
                (ALICE, "/pool/uq-bob", "UQ-VMUser", "allocate_outside_pool", "provision"),
                (BOB, "/storage/tank", "UQ-Storage", "storage_outside_record", "storage tank"),
                (CAROL, "/pool/uq-carol", "UQ-VMUser", "gated_can_grow", "provision"),
            ]
        ),
        ("DELETE", f"/access/users/{ALICE}", {}, "missing_acl", ALICE, "no user of Proxmox"),
        ("PUT", "/access/roles/UQ-Net", {"privs": "SDN.Audit"}, "edited_role", None, "gained SDN.Audit and has lost"),
        ("PUT", "/pools", {"poolid": "uq-alice", "comment": ""}, "damaged_record", None, "uq-alice"),
        ("PUT", "/pools", {"poolid": "uq-bob", "comment": f"userquota/1 {BOB} {{"}, "damaged_record", BOB, "uq-bob"),
        ("PUT", "/pools", {"poolid": "uq", "comment": "userquota/1 cluster {"}, "damaged_record", None, "Pool uq"),
    ],
)
def test_what_the_next_provisioning_fixes(lab, method, path, params, code, user, words):
    pve = lab()
    pve.cluster.call(method, path, **params)
    assert_only(alarms(pve), code, user, words)
    provision(pve)
    assert alarms(pve) == []


@pytest.mark.parametrize(
    ("path", "role", "who", "codes"),
    [
        ("/vms", "PVEVMAdmin", {"users": ALICE}, ["allocate_outside_pool"]),
        ("/vms/555", "PVEVMAdmin", {"groups": "class"}, ["allocate_outside_pool"]),
        ("/pool/infrastructure", "PVEVMAdmin", {"groups": "class"}, ["allocate_outside_pool"]),
        ("/pool/uq-alice", "PVEPoolAdmin", {"users": ALICE}, ["edit_pools"]),
        ("/pool", "PVEPoolAdmin", {"groups": "class"}, ["edit_pools"]),
        ("/storage", "PVEDatastoreUser", {"groups": "class"}, ["storage_outside_record"]),
        ("/storage/uq-bob", "PVEDatastoreUser", {"users": ALICE}, ["storage_outside_record"]),
        ("/", "Administrator", {"users": ALICE}, ["allocate_outside_pool", "edit_pools", "storage_outside_record"]),
        ("/vms", "PVEVMAdmin", {"tokens": f"{ALICE}!ci"}, ["wide_token_grant"]),
        ("/vms/901", "Resizer", {"users": ALICE}, ["allocate_outside_pool"]),
        ("/access", "RoleEditor", {"users": ALICE, "propagate": 0}, ["allocate_outside_pool"]),
        ("/access", "PVEUserAdmin", {"groups": "class"}, ["allocate_outside_pool"]),
        ("/access/groups/class", "PVEUserAdmin", {"users": ALICE}, ["allocate_outside_pool"]),
        ("/", "RealmEditor", {"users": ALICE}, ["allocate_outside_pool"]),
        ("/storage", "PVEDatastoreAdmin", {"users": ALICE, "propagate": 0}, ["storage_outside_record"]),
        ("/storage", "PVEDatastoreUser", {"users": ALICE, "propagate": 0}, []),
        ("/nodes", "RoleEditor", {"users": ALICE}, []),
        ("/vms/100", "Resizer", {"users": ALICE}, []),
        ("/vms/901", "PVEVMUser", {"users": ALICE}, []),
        ("/", "PVEAuditor", {"groups": "class"}, []),
        ("/vms", "PVEVMAdmin", {"users": ALICE, "propagate": 0}, []),
        ("/vms/100", "PVEVMAdmin", {"users": ALICE}, []),
        ("/storage/tank", "PVEDatastoreUser", {"groups": "class"}, []),
        # Her own grant on the pool replaces the group's.
        ("/pool/uq-alice", "PVEPoolAdmin", {"groups": "class"}, []),
    ],
)
def test_grants_beyond_a_record(lab, path, role, who, codes):
    roles = {"Resizer": ["VM.Config.Memory"], "RoleEditor": ["Sys.Modify"], "RealmEditor": ["Realm.Allocate"]}
    pve = lab(users={ALICE: {"tokens": {"ci": {}}}}, roles=roles)
    grant(pve, path, role, **who)
    found = alarms(pve)
    assert [(finding["code"], finding["user"]) for finding in found] == [(code, ALICE) for code in codes]
    for finding in found:
        command = re.search(r"`pveum acl delete (\S+) --roles (\S+) --(\w+) '?([^`']+)", finding["message"])
        grant(pve, command[1], command[2], **{command[3]: command[4]}, delete=1)
    assert alarms(pve) == []


def test_a_token_whose_user_has_the_grant_too(lab):
    pve = lab(users={ALICE: {"tokens": {"ci": {}}}})
    grant(pve, "/vms", "PVEVMAdmin", users=ALICE, tokens=f"{ALICE}!ci")
    found = alarms(pve)
    assert [finding["code"] for finding in found] == ["allocate_outside_pool"] * 2
    assert f"for token {ALICE}!ci" in found[0]["message"]


def test_a_gated_user_may_not_write_even_to_the_storages_of_their_record(lab):
    pve = lab(policy=with_keys(CAROL, {"disk-gib": {"tank": 10}}))
    assert alarms(pve) == []
    grant(pve, "/storage/tank", "PVEDatastoreUser", users=CAROL)
    assert_only(alarms(pve), "gated_can_grow", CAROL, "allocate volumes")


@pytest.mark.parametrize("path", ["/pool/infrastructure/disks", "/pool/infrastructure", "/pool"])
def test_a_role_on_a_pool_reaches_its_storages(lab, path):
    pve = lab(pools={"infrastructure/disks": ""})
    grant(pve, path, "PVEDatastoreUser", users=ALICE)
    assert alarms(pve) == []
    pve.cluster.call("PUT", "/pools", poolid="infrastructure/disks", storage="nas")
    assert_only(alarms(pve), "storage_outside_record", ALICE, "storage nas")
    provision(pve, with_keys(ALICE, {"backups": 3}))
    assert alarms(pve) == []


def test_a_grant_that_provisioning_skips(lab):
    pve = lab(acl=[{"path": "/pool", "user": CAROL, "role": "PVEPoolAdmin"}])
    missing = [finding for finding in alarms(pve) if finding["code"] == "missing_acl"]
    assert_only(missing, "missing_acl", CAROL, "would replace the inherited PVEPoolAdmin")


def test_someone_who_can_allocate_without_a_record(lab):
    pve = lab(acl=[{"path": "/vms", "user": "dave@pve", "role": "PVEVMAdmin"}])
    assert_only([f for f in findings(pve) if f["user"] is None], "unlimited_user", None, "dave@pve", "PVEVMAdmin")


@pytest.mark.parametrize(
    ("gib", "published", "by_file"),
    [
        (None, "hard_cap_missing", "hard_cap_missing"),
        (40, "hard_cap_differs", "hard_cap_differs"),
        (50, None, "hard_cap_differs"),
        (55, "hard_cap_differs", None),
        (70, "hard_cap_differs", "hard_cap_differs"),
    ],
)
def test_hard_caps(lab, tmp_path, gib, published, by_file):
    pve = lab()
    file = tmp_path / "quotas.yaml"
    file.write_text(str({**POLICY, "private-storage": {"parent": "tank/uq", "headroom-percent": 10}}))
    pve.cluster.set_dataset_quota("tank/uq/uq-bob", gib)
    pve.cluster.advance(10)
    for code, arguments in ((published, {}), (by_file, {"policy_file": str(file)})):
        assert [finding["code"] for finding in findings(pve, users=[BOB], **arguments)] == ([code] if code else [])


@pytest.mark.parametrize(("quota", "code"), [("none", "hard_cap_missing"), (40 * GIB, "hard_cap_differs")])
def test_provisioning_the_datasets_fixes_a_hard_cap(lab, tmp_path, quota, code):
    pve, dataset = lab(), "tank/uq/uq-bob"
    order = pve.module("pve_user_quota", policy=POLICY, state="checked")["datasets"]
    del order["nodes"]

    def alarms_with(node):
        pve.cluster.set_dataset_quota(dataset, int(node.get(dataset, "quota")) / GIB or None)
        pve.cluster.advance(10)
        return alarms(pve)

    with new_host(tmp_path) as node:
        assert node.module(**order)["changed"]
        node.zfs("set", f"quota={quota}", dataset)
        assert_only(alarms_with(node), code, BOB, "provision")
        assert node.module(**order)["changed"]
        assert alarms_with(node) == []


def test_a_private_storage_without_its_dataset(lab):
    pve = lab()
    pve.cluster.call("DELETE", "/storage/uq-bob")
    pve.cluster.call("POST", "/storage", storage="uq-bob", type="zfspool", pool="tank/gone", content="images,rootdir")
    pve.cluster.advance(10)
    (finding,) = (finding for finding in findings(pve, users=[BOB]) if finding["code"] == "hard_cap_missing")
    assert "its dataset is missing or cannot be reached" in finding["message"]


def test_a_hard_cap_is_judged_by_the_published_headroom(lab):
    pve = lab(policy={**POLICY, "private-storage": {"parent": "tank/uq", "headroom-percent": 10}})
    for gib, codes in ((55, []), (50, ["hard_cap_differs"]), (56, ["hard_cap_differs"])):
        pve.cluster.set_dataset_quota("tank/uq/uq-bob", gib)
        pve.cluster.advance(10)
        assert [finding["code"] for finding in findings(pve, users=[BOB])] == codes


def test_what_holds_for_a_whole_tier_is_said_once(lab):
    tier = {f"s{number}@ldap": {"private-disk-gib": 100, "disk-gib": {"tank": 1}} for number in range(12)}
    pve = lab(policy={**POLICY, "users": {**USERS, **tier}})
    for number in range(12):
        pve.cluster.set_dataset_quota(f"tank/uq/uq-s{number}", 100)
    assert_only(findings(pve), "shared_storage", None, "and 3 more: storage tank")


def test_an_edited_pipeline_role(lab, tmp_path):
    pve = lab()
    account = {"user": "ci@pve", "secret_file": str(tmp_path / "secret")}
    pve.module("pve_pipeline_account", **account)
    pve.cluster.call("PUT", "/access/roles/UQ-Admit", privs="Pool.Allocate", append=1)
    assert_only(alarms(pve), "edited_role", None, "UQ-Admit has gained Pool.Allocate", "pipeline_account")
    pve.module("pve_pipeline_account", **account)
    assert alarms(pve) == []


def test_a_private_storage_that_was_deleted(lab):
    pve = lab()
    pve.cluster.call("DELETE", "/storage/uq-bob")
    assert [(f["code"], f["user"]) for f in alarms(pve)] == [("hard_cap_missing", BOB), ("missing_acl", BOB)]
    provision(pve)
    assert alarms(pve) == []


def test_a_hold_that_was_never_released(lab):
    pve = lab()
    hold = pve.module("quota_admit", user=ALICE, request=creation(cores=1))["hold"]
    assert alarms(pve) == []
    pve.cluster.advance(901)
    assert_only(alarms(pve), "stale_hold", ALICE, hold)
    assert pve.module("quota_admit", user=BOB, request=creation(201, cores=1))["admitted"]
    assert alarms(pve) == []


def test_user_cfg_nearing_its_limit(lab):
    pve = lab(pools={f"p{number}": "x" * 8000 for number in range(100)})
    assert alarms(pve) == []
    for number in range(6):
        pve.cluster.call("POST", "/pools", poolid=f"q{number}", comment="x" * 8000)
    assert_only(alarms(pve), "user_cfg_size", None, "81%")


def test_an_offline_node(lab):
    pve = lab(guest(301, "uq-carol", "node2", lock="migrate"), nodes={"node1": {}, "node2": {}})
    pve.cluster.set_online("node2", False)
    unknown, *skipped = alarms(pve)
    assert_only([unknown], "usage_unknown", CAROL, "node2 is offline")
    assert {finding["code"] for finding in skipped} == {"check_skipped"}
    assert all("node2" in finding["message"] for finding in skipped)


def test_an_account_that_cannot_read_acls_says_what_it_did_not_check(lab):
    pve = lab(
        users={"meter@pve": {"tokens": {"demo": {"privsep": 0}}}},
        roles={"Meter": ["VM.Audit", "VM.Config.Disk", "Pool.Audit", "Datastore.Audit"]},
        acl=[{"path": "/", "user": "meter@pve", "role": "Meter"}],
    )
    grant(pve, "/vms", "PVEVMAdmin", users=ALICE)
    result = pve.module("quota_info", api_user="meter@pve")
    assert result["users"][ALICE]["usage"]["cores"] == 2
    found = [finding for finding in result["findings"] if finding["severity"] != "info"]
    assert {finding["code"] for finding in found} == {"check_skipped"}
    said = "\n".join(finding["message"] for finding in found)
    assert re.search("grants beyond a record.*lacks Sys.Audit on /access", said)
    assert re.search("OIDC realms.*lacks Sys.Audit on /access/realm", said)
    assert len(found) == 2, "one finding for each cause"


def test_a_guest_that_an_acl_hides_is_not_taken_for_absent(lab):
    pve = lab(users={"boss@pve": {"tokens": {"demo": {"privsep": 0}}}})
    grant(pve, "/vms/100", "NoAccess", users="boss@pve")
    unknown, skipped, not_orphaned = alarms(pve, api_user="boss@pve")
    assert_only([unknown], "usage_unknown", ALICE, "VM.Audit")
    assert_only([skipped], "check_skipped", None, "/vms/100")
    assert_only([not_orphaned], "check_skipped", None, "the volumes of guest 100", "lacks VM.Audit")


def test_with_users_only_their_findings_are_returned(lab):
    pve = lab(guest(101, None), guest(301, "uq-carol", cores=99), guest(102, lock="clone"))
    assert [(f["code"], f["user"]) for f in findings(pve, users=[ALICE, "root@pam", "nobody@pve"])] == [
        ("no_record", "nobody@pve"),
        ("stale_lock", ALICE),
        ("shared_storage", ALICE),
        ("unlimited_user", "root@pam"),
    ]


def test_the_manual_lists_every_code_with_its_severity_and_a_fix():
    proxmox, _heading, podman = (ROOT / "docs" / "audit.md").read_text().partition("### On Podman")
    row = r"^\| `(\w+)` \| (error|warning|info) \| [^|]+ \| [^|]+ \|$"
    assert dict(re.findall(row, proxmox, re.MULTILINE)) == SEVERITIES
    source = (ROOT / "plugins" / "module_utils" / "_podman" / "findings.py").read_text()
    assert [code for code in re.findall(r'Finding\(\s*"(\w+)"', source) if f"`{code}`" not in podman] == []


def test_ids_that_differ_only_in_case_are_twins(lab):
    assert_only(alarms(lab(users={"Alice@ldap": {}})), "duplicate_name", ALICE, "Alice@ldap")
