"""`quota_admit` as its user meets it: results, refusals, and failing closed."""

import contextlib
import json
import socket

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core import dimensions
from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._core.meters import WHOLE, Dimension
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.admit import admit
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Question
from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import ApiError, Client
from ansible_collections.userquota.core.plugins.module_utils._pve.pricing.request import Request
from tests.pvesim import Fault
from tests.support.harness import SECRET, client_for
from tests.support.lab import (
    ALICE,
    BOB,
    ROOMY,
    check,
    creation,
    decide,
    denied_on,
    guest,
    holds_in,
    operation,
    state_with,
)

RECORD = {"cores": 16, "memory-mib": 4096, "instances": 2, "disk-gib": {"tank": 20}}
WEB = guest(100, cores=14, memory=2048, scsi0="tank:vm-100-disk-0,size=8G")
ACCOUNTING = ["VM.Audit", "Pool.Audit", "Datastore.Audit", "VM.Config.Disk"]


@pytest.fixture
def lab(start_pve):
    def start(guests=(WEB,), policy=None, **state):
        return start_pve(state_with({ALICE: RECORD, BOB: ROOMY}, policy, guests=list(guests), **state))

    return start


def error_of(result):
    assert result["failed"]
    assert "admitted" not in result
    assert SECRET not in json.dumps(result)
    return result["msg"]


def test_a_denial_fails_the_task_and_gives_every_violation(lab):
    result = lab().module("quota_admit", user=ALICE, resources={"cores": 4, "disk-gib": {"tank": "12.5"}})
    assert (result["failed"], result["changed"], result["hold"], result["pool"]) == (True, False, None, "uq-alice")
    assert result["violations"][0] == {
        "dimension": "cores",
        "scope": "total",
        "limit": 16,
        "used": 14,
        "held": 0,
        "requested": 4,
        "message": "alice@ldap: 4 more cores do not fit: 14 of 16 are in use",
    }
    assert "12.5 more GiB on storage tank do not fit: 8 of 20" in result["msg"]


def test_a_user_without_a_record_is_denied_unless_an_admin(lab):
    pve = lab(policy={"admins": ["root@pam", ALICE]})
    assert denied_on(check(pve, "carol@ldap", resources={})) == ["record total"]
    assert "Did you mean alice@ldap?" in check(pve, "Alice", resources={"cores": 1})["msg"]
    assert denied_on(check(pve, "root@pam", request=creation(cores=999))) == []
    assert denied_on(check(pve, ALICE, request=creation(cores=999))) == ["cores total"]


@pytest.mark.parametrize(
    "request_",
    [creation(100, cores=14, memory=2048, scsi0="tank:8", pool="uq-alice"), operation("update", cores=2)],
    ids=["re-run", "shrink"],
)
def test_no_growth_passes_over_quota_without_reading_other_guests_or_writing(lab, request_):
    pve = lab([WEB, guest(101, cores=32, node="node2")], nodes={"node1": {}, "node2": {"online": False}})
    result = pve.module("quota_admit", user=ALICE, request=request_)
    assert (result["admitted"], result["changed"], result["hold"], pve.writes) == (True, False, None, [])


def test_create_grows_a_filled_slot_by_the_difference_and_update_adds_a_whole_disk(lab):
    pve = lab()
    assert check(pve, request=creation(100, scsi0="tank:12"))["growth"]["disk_gib"] == {"tank": 4}
    assert check(pve, request=operation("update", scsi0="tank:12"))["growth"]["disk_gib"] == {"tank": 12}


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_disk_that_is_deleted_by_force_does_not_pay_for_a_new_one(lab, snapshot):
    pve = lab()
    if snapshot:
        pve.cluster.call("POST", "/nodes/node1/qemu/100/snapshot", snapname="kept")
        pve.cluster.finish_tasks()
    swap = operation("update", delete="scsi0", force=1, scsi1="tank:10")
    assert check(pve, request=swap)["growth"]["disk_gib"] == {"tank": 10}


def test_force_does_not_make_a_create_replace_a_container(lab):
    pve = lab([guest(100, kind="lxc", cores=1, mp0="tank:subvol-100-disk-0,mp=/a,size=8G")])
    assert check(pve, request=creation(100, kind="lxc", force=1, rootfs="tank:6"))["growth"]["disk_gib"] == {"tank": 6}


def test_check_mode_decides_and_holds_nothing(lab):
    pve = lab()
    result = pve.module("quota_admit", user=ALICE, request=creation(cores=2), check_mode=True)
    assert (result["admitted"], result["hold"], pve.writes) == (True, None, [])


def test_a_policy_file_is_judged_instead_of_the_records(start_pve, tmp_path):
    path = tmp_path / "quotas.yaml"
    path.write_text("users:\n  alice@ldap: {cores: 15}\n")
    pve = start_pve({"guests": [WEB]})
    assert denied_on(check(pve, resources={"cores": 2}, policy_file=str(path))) == ["cores total"]
    assert check(pve, resources={"cores": 1}, policy_file=str(path), state="held")["hold"]


def test_plain_resources_meet_node_and_per_guest_limits(start_pve):
    pve = start_pve(state_with({ALICE: {**ROOMY, "nodes": {"node1": {"cores": 2}}, "per-guest": {"cores": 4}}}))
    assert denied_on(check(pve, resources={"cores": 3, "node": "node1"})) == ["cores node:node1"]
    assert denied_on(check(pve, resources={"cores": 5, "instances": 1})) == ["cores per-guest"]
    assert denied_on(check(pve, resources={"cores": 8, "instances": 2})) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"request": creation(pool="uq-bob")}, "must use uq-alice"),
        ({"request": creation(300)}, "guest 300 exists in pool uq-bob"),
        ({"request": operation("update", 301, cores=1)}, "guest 301 exists in no pool"),
        ({"request": operation("update", 999, cores=1)}, "no such guest"),
        ({"request": creation(node="node9")}, "no node node9"),
        ({"request": creation(node=None)}, "needs `node`"),
        ({"request": creation(100, kind="lxc")}, "is of type qemu"),
        ({"request": creation(memory_mib=8192)}, "Did you mean memory?"),
        ({"request": creation(scsi={"scsi0": "tank:8"})}, "not a mapping"),
        ({"request": creation(args="-m 99G")}, "An admin can set it outside the gate"),
        ({"request": creation(cores=-2)}, "cores must be a whole number"),
        ({"request": creation(cores=0)}, "cores must be a whole number"),
        ({"request": creation(memory="8G")}, "memory must be a whole number"),
        ({"request": creation(scsi0="tank:32G")}, "write 32, not 32G"),
        ({"request": creation(scsi0="tank:0,import-from=/tmp/a.qcow2")}, "Put it on a storage"),
        ({"resources": {"memory": 1}}, "Did you mean memory_mib?"),
        ({"resources": {"memory_mib": 9999, "memory-mib": 1}}, "gives memory_mib twice"),
        ({"resources": {"cores": -1}}, "resources.cores must be a number that is not negative"),
        ({"resources": {"cores": True}}, "resources.cores must be a number"),
        ({"resources": {"disk_gib": 5}}, "such as {tank: 32}"),
        ({"resources": {"cores": 1}, "hold_seconds": 0}, "hold_seconds must be"),
        ({}, "needs one of"),
        ({"state": "released", "hold": "../uq-alice"}, "is not a hold"),
    ],
)
def test_what_cannot_be_priced_is_an_error_even_without_fail_on_denial(lab, arguments, cause):
    pve = lab([WEB, guest(300, pool="uq-bob"), guest(301, pool=None)])
    assert cause in error_of(check(pve, **{"state": "held", **arguments}))
    assert pve.writes == []


def test_an_offline_node_stops_only_the_users_who_have_something_on_it(lab):
    pve = lab([guest(100, node="node2")], nodes={"node1": {}, "node2": {"online": False}})
    assert "node2 is offline" in error_of(check(pve, resources={"cores": 1}))
    assert check(pve, BOB, request=creation(scsi0="tank:1"), state="held")["hold"]


@pytest.mark.parametrize(
    ("fault", "carries_on"),
    [("dataset does not exist", True), ("could not activate storage", True), ("timeout", False)],
)
def test_a_private_storage_that_a_node_lacks_stops_only_what_is_on_that_node(start_pve, fault, carries_on):
    def on_node2(method, path, _params):
        if path.startswith("/nodes/node2/storage/uq-alice"):
            raise ApiError(method, path, 500, f"zfs error: {fault}")

    record = {**ROOMY, "disk-gib": {"uq-alice": 10}}
    pve = start_pve(state_with({ALICE: record}, nodes={"node1": {}, "node2": {}}, storages={"uq-alice": {}}))
    client = client_for(pve.cluster, before_call=on_node2)
    with pytest.raises(QuotaError, match=fault):
        decide(client, node="node2", vmid=200)
    with contextlib.nullcontext() if carries_on else pytest.raises(QuotaError, match=fault):
        assert decide(client, node="node1", vmid=200, params={"scsi0": "uq-alice:1"}).hold
        assert admit(client, Question(ALICE, resources={"disk_gib": {"uq-alice": 1}})).verdict.admitted


def with_account(lab, privileges, acl=()):
    pve = lab(
        users={"ci@pve": {"tokens": {"demo": {"privsep": 0}}}},
        roles={"Reader": privileges, "Writer": ["Datastore.AllocateSpace"]},
        acl=[{"path": "/", "user": "ci@pve", "role": "Reader"}, *({"user": "ci@pve", **entry} for entry in acl)],
    )
    return lambda **arguments: check(pve, api_user="ci@pve", resources={"cores": 3}, **arguments)


@pytest.mark.parametrize("lacking", ACCOUNTING)
def test_a_missing_privilege_is_named(lab, lacking):
    assert lacking in error_of(with_account(lab, [name for name in ACCOUNTING if name != lacking])())


def test_checking_needs_only_the_accounting_privileges(lab):
    assert denied_on(with_account(lab, ACCOUNTING)()) == ["cores total"]


@pytest.mark.parametrize("path", ["/vms/100", "/storage/tank", "/pool/uq-alice"])
def test_a_deeper_acl_cannot_make_usage_look_smaller(lab, path):
    assert not with_account(lab, ACCOUNTING, [{"path": path, "role": "NoAccess"}])().get("admitted")


def test_a_storage_that_is_listed_but_hides_its_disks_is_an_error(lab):
    result = with_account(lab, ACCOUNTING, [{"path": "/storage/tank", "role": "Writer"}])()
    assert "Datastore.Audit on /storage/tank" in error_of(result)


@pytest.mark.parametrize(("kind", "cause"), [("html", "not JSON"), ("timeout", "timed out"), ("drop", "connection")])
def test_a_reply_that_is_not_proxmoxs_fails_closed(lab, kind, cause):
    pve = lab()
    pve.server.faults.append(Fault(kind, path="pending$", times=None))
    assert cause in error_of(check(pve, resources={"cores": 1}, api_timeout=1))


@pytest.mark.parametrize("junk", ["text", {"/": 1}, [{}], []], ids=repr)
def test_a_malformed_reply_to_any_read_is_an_error_or_changes_no_verdict(lab, junk):
    cluster, paths = lab().cluster, []
    question = Question(ALICE, [Request(node="node1", vmid=100, params={"cores": 3})], any_vmids=frozenset([100]))
    sound = client_for(cluster, before_call=lambda _method, path, _params: paths.append(path))
    assert not admit(sound, question).verdict.admitted
    for spoilt in set(paths):

        def transport(method, path, params, spoilt=spoilt):
            return junk if path == spoilt else cluster.call(method, path, **params)

        with contextlib.suppress(QuotaError):
            assert not admit(Client(transport, lambda _seconds: None, 1), question).verdict.admitted


def test_a_connection_that_cannot_be_made_says_why(lab, monkeypatch, tmp_path):
    pve, asked = lab(), {"resources": {"cores": 1}}
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "connection to 127.0.0.1 failed" in error_of(check(pve, api_port=unused.getsockname()[1], **asked))
    assert "certificate" in error_of(check(pve, ca_path=None, **asked))
    assert "ca_path" in error_of(check(pve, ca_path=str(tmp_path / "absent.pem"), **asked))
    assert "authentication failed" in error_of(check(pve, api_token_secret="wrong", **asked))
    assert "PROXMOX_TOKEN_SECRET" in error_of(check(pve, api_token_secret=None, **asked))
    assert "line break" in error_of(check(pve, api_token_secret=f"{SECRET}\nx", **asked))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(lab().server.ca_path))
    assert check(pve, validate_certs=False, ca_path=None, **asked)["admitted"]


def test_a_password_works_in_place_of_a_token(lab):
    login = {"api_token_id": None, "api_token_secret": None, "state": "held", "resources": {"cores": 1}}
    assert check(lab(), api_password=SECRET, **login)["hold"]
    assert "authentication failed" in error_of(check(lab(), api_password="wrong", **login))


@pytest.mark.parametrize(
    ("line", "why"), [('userquota/1 alice@ldap {"cores":1', "damaged"), ("userquota/4 alice@ldap {}", "newer")]
)
def test_a_record_that_cannot_be_read_denies_that_user_alone(lab, line, why):
    policy = {"admins": [ALICE], "groups": {"lab": {"members": [ALICE, BOB], "cores": 15}}}
    pve = lab(policy=policy, pools={"uq-alice": line})
    result = check(pve, resources={"cores": 1})
    assert denied_on(result) == ["record total"]
    assert why in result["msg"]
    assert denied_on(check(pve, BOB, resources={"cores": 1})) == []
    assert denied_on(check(pve, BOB, resources={"cores": 2})) == ["cores group:lab"]


def test_each_decision_is_recorded(lab, tmp_path):
    pve, log = lab(), tmp_path / "audit.jsonl"
    hold = check(pve, request=creation(cores=2), state="held", audit_log=str(log))["hold"]
    check(pve, request=creation(201, cores=1), audit_log=str(log))
    check(pve, request=creation(node="node9"), audit_log=str(log))
    check(pve, state="released", hold=hold, audit_log=str(log))
    admitted, denied, error, released = map(json.loads, log.read_text().splitlines())
    assert (admitted["actor"], admitted["user"], admitted["growth"]["cores"]) == ("root@pam!demo", ALICE, 2)
    assert [entry["verdict"] for entry in (admitted, denied, error)] == ["admitted", "denied", "error"]
    assert (denied["violations"][0]["held"], released["hold"]) == (2, hold)


def test_nothing_is_held_if_it_cannot_be_recorded(lab, tmp_path):
    pve = lab()
    assert "audit_log" in error_of(check(pve, request=creation(), state="held", audit_log=str(tmp_path / "a" / "b")))
    assert holds_in(pve.cluster) == []


def test_the_cost_of_a_check_does_not_depend_on_other_users(start_pve):
    mine = [guest(100 + n, scsi0=f"tank:vm-{100 + n}-disk-0,size=1G") for n in range(20)]
    others = {f"user{n}@ldap": {"disk-gib": {f"uq-user{n}": 1}} for n in range(50)}
    theirs = [guest(1000 + n, f"uq-user{n}", scsi0=f"uq-user{n}:vm-{1000 + n}-disk-0,size=1G") for n in range(50)]
    pve = start_pve(state_with({ALICE: ROOMY, **others}, guests=mine + theirs))
    assert check(pve, request=creation(scsi0="tank:1"))["usage"]["instances"] == 20
    assert len(pve.server.requests) <= 8 + 20 + 1


def test_a_new_dimension_is_one_entry_in_one_table(start_pve, monkeypatch):
    nics = Dimension("nics", "nics", ("NIC", "NICs"), lambda footprint: {WHOLE: len(footprint.nics)})
    dimensions.DIMENSIONS.append(nics)
    monkeypatch.setitem(dimensions.BY_NAME, "nics", nics)  # which is made from the table on import
    try:
        pve = start_pve({"guests": [guest(100, net0="virtio,bridge=vmbr0")]})
        assert pve.module("pve_user_quota", user=ALICE, quota={**ROOMY, "nics": 2})["changed"]
        assert check(pve, request=creation(net0="virtio,bridge=vmbr0"), state="held")["hold"]
        assert denied_on(check(pve, request=operation("update", net1="virtio,bridge=vmbr0"))) == ["nics total"]
        shown = pve.module("quota_info")["users"][ALICE]
        assert (shown["limits"]["nics"], shown["usage"]["nics"]) == (2, 1)
    finally:
        dimensions.DIMENSIONS.remove(nics)
