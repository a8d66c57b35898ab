"""The audit with projects, dates, shared causes and accepted findings; and what reports say of an account."""

import csv
import json
from datetime import UTC, datetime, timedelta

import pytest

from ansible_collections.userquota.core.plugins.filter.finding_lines import finding_lines
from ansible_collections.userquota.core.plugins.filter.usage_csv import usage_csv
from ansible_collections.userquota.core.plugins.filter.usage_metrics import usage_metrics
from ansible_collections.userquota.core.plugins.filter.usage_page import usage_page
from ansible_collections.userquota.core.plugins.filter.usage_table import usage_table
from tests.support.lab import ALICE, BOB, GIB, check, creation, guest

CAROL, DAVE, VISION = "carol@ldap", "dave@ldap", "project vision"
BASE = {"cores": 8, "memory-mib": 8192, "instances": 4, "disk-gib": {"tank": 100}}
PROJECT = {**BASE, "disk-gib": {"fast": 50}, "members": [ALICE, DAVE], "member-groups": ["lab"]}
DISK = "tank:vm-100-disk-0,size=8G"
BACKUP = "local:backup/vzdump-qemu-{}-2026_01_01-00_00_00.vma.zst"


def policy(users=None, project=None, **more):
    return {
        "name": "staff",
        "tiers": {"small": BASE, "large": {**BASE, "cores": 16}},
        "users": {ALICE: {"tier": "large"}, BOB: {"tier": "small"}, **(users or {})},
        "projects": {"vision": {**PROJECT, **(project or {})}},
        **more,
    }


def provision(pve, document):
    result = pve.module("pve_user_quota", policy=document)
    assert not result["failed"], result["msg"]


@pytest.fixture
def lab(start_pve):
    def start(document=None, *guests, **state):
        guests = [guest(100, cores=2, scsi0=DISK), guest(400, "uq-vision", cores=6, name="trainer"), *guests]
        base = {
            "nodes": {"node1": {}, "node2": {}},
            "storages": {"tank": {}, "fast": {}},
            "groups": {"lab": [BOB, CAROL]},
        }
        pve = start_pve({**base, "guests": guests, **state})
        provision(pve, document or policy())
        return pve

    return start


def info(pve, **arguments):
    result = pve.module("quota_info", **arguments)
    assert not result["failed"], result["msg"]
    return result


def alarms(pve, **arguments):
    return [finding for finding in info(pve, **arguments)["findings"] if finding["severity"] != "info"]


def assert_one(found, code, accounts, *words):
    assert [(finding["code"], finding["accounts"]) for finding in found] == [(code, accounts)], found
    assert [word for word in words if word not in found[0]["message"]] == [], found[0]["message"]


def grant(pve, path, role, **who):
    pve.cluster.call("PUT", "/access/acl", path=path, roles=role, **who)


def in_days(pve, days):
    return str(datetime.fromtimestamp(pve.cluster.now, UTC).date() + timedelta(days))


def test_a_project_is_an_account_in_every_output(lab, tmp_path):
    pve = lab()
    result = info(pve)
    vision = result["projects"]["vision"]
    assert vision.keys() == result["users"][ALICE].keys()
    assert (vision["usage"]["cores"], result["users"][ALICE]["usage"]["cores"]) == (6, 2)
    assert {finding["code"] for finding in result["findings"]} == {"shared_storage"}
    assert "vision 6/8" in " ".join(usage_table(result).partition("PROJECT")[2].split())
    assert f"{ALICE}, {DAVE}, group lab" in usage_page(result).partition('id="projects"')[2]
    assert '"project","vision","uq-vision","cores","total","",6,8,"ok"' in usage_csv(result)
    assert f'"{VISION}","400","trainer"' in usage_csv(result, "guests")
    assert 'userquota_project_used{source="proxmox",project="vision",dimension="cores",scope="total"} 6' in (
        usage_metrics(result)
    )

    (file := tmp_path / "quotas.yaml").write_text(json.dumps(policy(project={"cores": 4})))
    assert_one(alarms(pve, policy_file=str(file)), "over_quota", [VISION], "uses 6 cores, over the limit of 4")


@pytest.mark.parametrize(
    ("path", "role", "who", "code", "accounts", "words"),
    [
        ("/pool/uq-alice", "PVEVMAdmin", {"users": DAVE}, "allocate_outside_pool", [DAVE], "--users dave@ldap`;"),
        ("/vms", "PVEVMAdmin", {"groups": "lab"}, "allocate_outside_pool", [BOB, CAROL], "from the whole group lab"),
        ("/storage/tank", "PVEDatastoreUser", {"users": CAROL}, "storage_outside_record", [CAROL], "storage tank"),
        ("/pool/uq-vision", "PVEAuditor", {"users": CAROL}, "shadowed_acl", [VISION], f"{CAROL} has the role PVEAud"),
        ("/storage/fast", "UQ-Storage", {"groups": "lab", "delete": 1}, "missing_acl", [VISION], "for group lab"),
        ("/pool/uq-vision", "UQ-VMUser", {"users": DAVE, "delete": 1}, "missing_acl", [VISION], f"for user {DAVE}"),
    ],
)
def test_the_grants_of_members(lab, path, role, who, code, accounts, words):
    pve = lab()
    grant(pve, path, role, **who)
    assert_one(alarms(pve), code, accounts, words)


def test_a_damaged_project_does_not_turn_its_members_grants_into_faults(lab):
    pve = lab()
    pve.cluster.call("PUT", "/pools", poolid="uq-vision", comment="userquota/2 vision@uq-project {")
    assert_one(alarms(pve), "damaged_record", [VISION])


def test_one_cause_is_one_finding(lab):
    people = [f"s{number:02}@ldap" for number in range(12)]
    guests = [guest(500 + number, f"uq-s{number:02}", "node2") for number in range(12)]
    pve = lab(policy({user: {**BASE, "templates": [900]} for user in people}), *guests, guest(900, None, template=1))
    pve.cluster.set_online("node2", False)
    unknown, skipped = alarms(pve)
    assert_one([unknown], "usage_unknown", people, "and 2 more: usage cannot be read: Node node2 is offline")
    assert (unknown["user"], skipped["code"]) == (None, "check_skipped")
    pve.cluster.set_online("node2", True)

    pve.cluster.call("DELETE", "/nodes/node1/qemu/900")
    assert_one(alarms(pve), "missing_acl", people, "template 900 does not exist")
    pve.cluster.call("POST", "/nodes/node1/qemu", vmid=900, template=1)
    assert_one(alarms(pve), "missing_acl", people, "as after template 900 was rebuilt")

    for acl in pve.cluster.call("GET", "/access/acl"):
        if acl["ugid"] in people:
            grant(pve, acl["path"], acl["roleid"], users=acl["ugid"], delete=1)
    assert_one(alarms(pve), "missing_acl", people, "as after a realm sync")


def test_a_disk_that_a_migration_left_behind_but_not_a_replica(lab):
    replicated = {**guest(101, scsi0="tank:vm-101-disk-0,size=1G"), "replicas": ["node2"]}
    pve = lab(None, replicated)
    assert alarms(pve) == []
    pve.cluster.call("POST", "/nodes/node2/storage/tank/content", vmid=100, filename="vm-100-disk-0", size="8G")
    assert_one(
        alarms(pve), "orphan_volume", [ALICE], "is on node node1", "`pvesm free tank:vm-100-disk-0` on node node2"
    )


def test_backups_that_outlive_their_guest(lab):
    pve = lab(policy({ALICE: {**BASE, "backups": 2}}), volumes={BACKUP.format(100): GIB, BACKUP.format(400): GIB})
    assert alarms(pve) == []
    pve.cluster.call("DELETE", "/nodes/node1/qemu/100")
    assert_one(alarms(pve), "orphan_backup", [], "Storage local has backups of guests that no longer exist: 100.")


def test_a_bridge_that_does_not_exist(lab):
    pve = lab(policy({BOB: {**BASE, "allowed-bridges": ["vmbr0", "vmrb1", "lab1"]}}), vnets={"lab1": "campus"})
    assert_one(alarms(pve), "missing_bridge", [BOB], "has vmrb1")


def test_guests_left_in_an_adopted_pool(lab):
    pve = lab(policy({BOB: {**BASE, "pool": "robots"}}), guest(200, "robots"))
    assert not pve.module("pve_user_quota", user=BOB, state="absent", take_over=True)["failed"]
    assert_one(alarms(pve), "pool_without_record", [], f"Pool robots was left by {BOB}", "(200)")


def test_a_pool_that_was_never_adopted(lab):
    pve = lab(None, guest(200, "robots"), acl=[{"path": "/pool/robots", "user": "eve@pve", "role": "PVEVMUser"}])
    assert_one(alarms(pve), "pool_without_record", [], "Pool robots is used by eve@pve", "(200)")


def test_an_expiry_and_the_end_of_a_boost_are_announced(lab):
    pve = lab()
    end = in_days(pve, 20)
    boost = {"until": end, "cores": 4, "reason": "thesis"}
    provision(pve, policy({BOB: {**BASE, "expires": end, "boosts": [boost]}}, {"cores": 4, "boosts": [boost]}))
    result = info(pve)
    assert finding_lines(result, "warning") == []
    assert f"info [boost_ending] {VISION}" in "\n".join(finding_lines(result))
    assert result["projects"]["vision"]["boosts"] == [
        {"from": None, "until": end, "active": True, "reason": "thesis", "adds": {"cores": 4}}
    ]
    rows = {line.split()[0]: " ".join(line.split()) for line in usage_table(result).splitlines() if line}
    assert rows["USER"].endswith("TIER POLICY EXPIRES BOOSTS")
    assert rows[ALICE].endswith("large staff - -")
    assert rows[BOB].endswith(f"- staff {end} until {end}")
    accounts = {row["name"]: row for row in csv.DictReader(usage_csv(result, "accounts").splitlines())}
    assert (accounts[BOB]["expires"], accounts[BOB]["boosts"]) == (end, f"cores +4 until {end} (thesis)")
    midnight = datetime.fromisoformat(in_days(pve, 21)).replace(tzinfo=UTC).timestamp()
    assert f'_user_expiry_timestamp_seconds{{source="proxmox",user="{BOB}"}} {midnight:.0f}' in usage_metrics(result)

    pve.cluster.advance(6 * 86400)
    ending, expiring = alarms(pve)
    assert_one([ending], "boost_ending", [VISION], f"ends after {end}", "uses 6 cores, over the limit of 4")
    assert_one([expiring], "expires_soon", [BOB], end)
    pve.cluster.advance(15 * 86400)
    assert_one(alarms(pve), "over_quota", [VISION])
    assert info(pve)["projects"]["vision"]["boosts"] == []


def test_accepted_findings(lab):
    pve = lab(policy({ALICE: {**BASE, "cores": 1}}, {"cores": 1}), guest(900, None), guest(901, None))
    accepted = [
        {"code": "over_quota", "user": ALICE, "reason": "moving <out>", "until": "2999-01-01"},
        {"code": "over_quota", "project": "vision", "reason": "for a week", "until": "2001-01-01"},
        {"code": "guest_without_pool", "about": 900, "reason": "the firewall"},
        {"code": "over_quota", "user": BOB, "reason": "long ago"},
    ]
    result = info(pve, accepted=accepted)
    lapsed, loose, unused = finding_lines(result, "warning")
    assert (VISION in lapsed, lapsed.endswith("(accepted until 2001-01-01)")) == (True, True)
    assert "Guest 901" in loose
    assert f"[unused_acceptance] The accepted finding over_quota of {BOB} matches nothing" in unused
    assert "Accepted: moving &lt;out&gt;, until 2999-01-01" in usage_page(result)
    assert 'userquota_findings{source="proxmox",severity="error"} 1\n' in usage_metrics(result)
    assert finding_lines(info(pve, accepted=accepted, users=[ALICE]), "warning") == []
    assert "Write a date" in pve.module("quota_info", accepted=[{"code": "over_quota", "until": "Friday"}])["msg"]


def test_one_of_those_who_share_a_cause_can_be_accepted_and_unknown_usage_spares_an_entry(lab):
    pve = lab(None, guest(200, "uq-bob", "node2"))
    grant(pve, "/vms", "PVEVMAdmin", groups="lab")
    pve.cluster.set_online("node2", False)
    found = alarms(
        pve, accepted=[{"code": "allocate_outside_pool", "user": CAROL}, {"code": "over_quota", "user": BOB}]
    )
    assert [(each["code"], each["user"], bool(each["accepted"])) for each in found] == [
        ("allocate_outside_pool", BOB, False),
        ("allocate_outside_pool", CAROL, True),
        ("usage_unknown", BOB, False),
        ("check_skipped", None, False),
    ]


def test_selection(lab):
    pve = lab(None)
    provision(pve, {"name": "course", "tiers": {"small": BASE}, "users": {"sam@ldap": {"tier": "small"}}})
    for options, expected in [
        ({"tiers": ["small"]}, [BOB, "sam@ldap"]),
        ({"policies": ["staff"]}, [ALICE, BOB, "vision"]),
        ({"tiers": ["small"], "policies": ["staff"], "projects": ["vision"]}, [BOB, "vision"]),
        ({"tiers": ["smal"]}, []),
    ]:
        result = info(pve, **options)
        assert [*result["users"], *result["projects"]] == expected
    assert result["warnings"] == ["No account has the tier smal. In use: large, small"]


def test_a_group_shows_what_it_limits_and_an_unchecked_node_is_never_over(lab):
    gpus = {"members": [ALICE, BOB], "pci": {"a100": 4}, "running": {"cores": 9}}
    document = policy({BOB: {**BASE, "pci": {"a100": 2}}}, groups={"gpu": gpus})
    running = guest(200, "uq-bob", status="running", cores=2, hostpci0="mapping=a100")
    pve = lab(document, running, guest(201, "uq-bob", status="running", cores=2), nodes={"node1": {"cpus": 2}})
    group, node = ([line.split() for line in table.splitlines()] for table in usage_table(info(pve)).split("\n\n")[2:])
    assert group == [
        ["GROUP", "PCI", "CORES", "STATE", "FULLEST"],
        ["gpu", "1/4", "a100", "4/9", "(running)", "ok", "44%", "cores", "(running)"],
    ]
    assert (node[1][1], node[1][3]) == ("4/2", "unchecked")
    assert pve.module("cows_host_settings", platform="proxmox", node="node1")["changed"]
    assert "OVER" in usage_table(info(pve)).splitlines()[-1]


def test_one_account_by_itself_with_its_denials(lab, tmp_path):
    pve, log = lab(), tmp_path / "audit.log"
    assert "cannot be read" in info(pve, audit_log=str(log))["warnings"][0]
    log.write_text('d": "denied"}\n')
    for user, cores in ((ALICE, 15), (BOB, 9), (ALICE, 1), (ALICE, 16)):
        check(pve, user, request=creation(cores=cores), audit_log=str(log))
    assert [each["user"] for each in info(pve, audit_log=str(log))["denials"]] == [ALICE, BOB, ALICE]

    options = f"quota_report_users={ALICE} quota_report_audit_log=audit.log quota_report_dir=out"
    run = pve.playbook("userquota.core.report", "-e", options)
    assert run.returncode == 0, run.stdout
    shown = " ".join(run.stdout.split())
    wanted = ["tier large policy staff", "disk.tank GiB 8 100 ok", "qemu node1 stopped 2", "16 more cores do not fit"]
    assert [words for words in wanted if words not in shown] == []
    assert BOB not in shown
    endings = {path.name.removeprefix("userquota-proxmox-selection.") for path in (tmp_path / "out").iterdir()}
    assert endings == {"html", "meters.csv", "guests.csv"}
