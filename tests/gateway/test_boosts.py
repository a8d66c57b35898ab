"""Managers and admins give and end boosts through the portal, and admission counts them."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.store.boosts import PREFIX, StoredBoost, parent_of
from tests.gateway.campus import ALICE, BOB, BOSS, CREATE, PASSWORD, VISITOR, Stall
from tests.pvesim import Fault
from tests.support.lab import creation

BOOSTS = "/userquota/api/boosts"
CAP = {"cores": 4, "memory-mib": "2G", "disk-gib": {"tank": 10}, "days": 14}
STAFF = {"managers": [BOB], "manager-groups": ["staff"], "manager-boosts": CAP}


@pytest.fixture
def course(campus):
    """Alice has 8 cores. Bob manages her account by name, and the visitor through a group."""
    return campus.open(STAFF, groups={"staff": [VISITOR]})


def day(course, ahead):
    return str(datetime.fromtimestamp(course.cluster.now, UTC).date() + timedelta(ahead))


def give(course, session, ahead=3, **keys):
    return session.post(BOOSTS, json={"user": ALICE, "until": day(course, ahead), **keys})


def stored(course):
    return [pool for pool in course.cluster.config.pools if pool.startswith(PREFIX) and pool.count("/") == 2]


def cores(course):
    return course.alice.get("/userquota/api/me").json()["users"][ALICE]["limits"]["cores"]


def test_a_boost_binds_the_gateway_and_pipelines_until_it_is_ended(course):
    def admitted(count):
        asked = creation(cores=count)
        return not course.pve.module("quota_admit", check_mode=True, user=ALICE, request=asked)["failed"]

    assert not admitted(9)
    boost = give(course, course.visitor, cores=3, reason="thesis").json()["id"]

    assert [(write.identity, write.params["poolid"]) for write in course.pve.writes] == [
        (f"{VISITOR}!cli", f"uq/by-visitor__pve/{boost}")
    ]
    assert (admitted(11), admitted(12)) == (True, False)
    assert course.alice.api("POST", CREATE, vmid=100, cores=12).json()["verdict"] == "denied"
    course.alice.data("POST", CREATE, vmid=100, cores=11)

    assert course.visitor.delete(f"{BOOSTS}/{boost}").status_code == 200
    assert (cores(course), stored(course)) == (8, [])


def test_the_report_the_users_page_and_the_log_say_who_gave_it_and_why(course):
    reason = '<b>thesis</b> userquota/3 boost {"cores":99}'
    boost = give(course, course.bob, cores=2, reason=reason).json()["id"]

    assert course.pve.module("quota_info")["users"][ALICE]["boosts"] == [
        {"from": None, "until": day(course, 3), "active": True, "adds": {"cores": 2}}
        | {"reason": reason, "given_by": BOB, "id": boost}
    ]
    page = course.alice.get("/userquota/").text
    assert (f"given by {BOB}" in page, "&lt;b&gt;thesis" in page, "<b>thesis" in page) == (True, True, False)

    give(course, course.visitor, cores=3)
    course.boss.delete(f"{BOOSTS}/{boost}")
    lines = [line for line in course.gateway.audit if line["event"] == "boost"]
    assert [(line["verdict"], line["actor"], line["given_by"], line["user"]) for line in lines] == [
        ("given", f"{BOB}!cli", BOB, ALICE),
        ("refused", f"{VISITOR}!cli", VISITOR, ALICE),
        ("ended", f"{BOSS}!cli", BOB, ALICE),
    ]
    assert lines[0]["boost"] == {"cores": 2, "reason": reason, "until": day(course, 3)}


def test_all_managers_share_the_cap_on_each_day_and_an_admin_has_none(course):
    assert give(course, course.boss, 400, cores=100).ok
    assert give(course, course.bob, 3, cores=3).ok
    assert "asked for 2 cores, and can add 1 core" in give(course, course.visitor, cores=2).reason
    assert give(course, course.visitor, 14, cores=4, **{"from": day(course, 4)}).ok
    assert "can add 0 cores" in give(course, course.bob, 4, cores=1).reason
    assert cores(course) == 111


def test_two_managers_at_once_do_not_pass_the_cap_and_one_succeeds(course):
    def by(user):
        return Stall(course.cluster, lambda method, _path, _params, who: (method, who) == ("POST", f"{user}!cli"))

    with ThreadPoolExecutor() as threads:
        with by(BOB) as first, by(VISITOR) as second:
            replies = [threads.submit(give, course, each, cores=3) for each in (course.bob, course.visitor)]
            assert first.reached.wait(60)
            assert second.reached.wait(60)
        assert sorted(reply.result().status_code for reply in replies) == [200, 400]
    assert (cores(course), len(stored(course))) == (11, 1)


def test_a_boost_that_cannot_be_checked_again_or_logged_is_taken_back(course):
    course.pve.server.faults.append(Fault("595", path="/cluster/resources", times=None))
    assert give(course, course.bob, cores=1).status_code == 500
    course.pve.server.faults.clear()
    log = course.gateway.folder / "audit.log"
    log.unlink()
    log.mkdir()
    try:
        assert "Cannot write the audit_log" in give(course, course.bob, cores=1).reason
    finally:
        log.rmdir()
    assert stored(course) == []


@pytest.mark.parametrize(
    ("keys", "status", "words"),
    [
        ({"cores": 1, "ahead": 15}, 400, "can last 14 days"),
        ({"cores": 1, "ahead": -1}, 400, "has passed"),
        ({"instances": 1}, 400, "may add 0 guests"),
        ({"memory_mib": "2.5G"}, 400, "asked for 2.5 GiB of memory, and can add 2 GiB"),
        ({"disk-gib": {"local": 1}}, 400, "Disk on local has no limit to raise, or is not granted"),
        ({"disk-gib": {"tank": 0}}, 400, "adds nothing"),
        ({"cores": 0}, 400, "adds nothing"),
        ({"cores": -1}, 400, "negative"),
        ({"core": 1}, 400, "did you mean `cores`"),
        ({"cores": 1, "reason": "x" * 201}, 400, "up to 200 characters"),
        ({"cores": 1, "reason": "two\nlines"}, 400, "one line of text"),
        ({"cores": 1, "until": "soon"}, 400, "YYYY-MM-DD"),
        ({"cores": 1, "project": "lab"}, 400, "either `user` or `project`"),
        ({"cores": 1, "user": ["a"]}, 400, "is not a user id"),
        ({"cores": 1, "user": BOB}, 403, "not among the accounts that you manage"),
        ({"cores": 1, "user": "nobody@pve"}, 403, "not among the accounts that you manage"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(course, keys, status, words):
    reply = give(course, course.visitor, **keys)
    assert (reply.status_code, words in reply.json()["message"], course.applied) == (status, True, []), reply.text


@pytest.mark.parametrize("body", [b"", b"[]", b"user=alice@pve", b"\xff", b"[" * 10**5])
def test_a_body_that_is_no_json_object_is_refused(course, body):
    assert course.bob.post(BOOSTS, data=body).status_code == 400


def test_only_an_admin_boosts_an_account_of_their_own(campus):
    lab = {**STAFF, "cores": 2, "members": [BOB, BOSS], "manager-groups": [], "managers": [BOB, VISITOR]}
    campus.open(policy={"projects": {"lab": lab}})
    asked = {"project": "lab", "until": day(campus, 1), "cores": 1}

    assert "You are a member of this account" in campus.bob.post(BOOSTS, json=asked).reason
    assert [each.post(BOOSTS, json=asked).status_code for each in (campus.visitor, campus.boss)] == [200, 200]


def test_root_needs_no_provisioning_to_give_a_boost(course):
    assert give(course, course.gateway.token("root@pam!demo"), cores=50).ok
    assert cores(course) == 58


def test_leaving_the_group_ends_it_all_at_once_and_joining_needs_a_run_for_boosts(course):
    assert give(course, course.visitor, cores=2).ok
    course.cluster.call("PUT", f"/access/users/{VISITOR}", groups="")
    assert (cores(course), give(course, course.visitor, cores=1).status_code) == (8, 403)

    course.cluster.call("POST", "/access/users", userid="new@pve", password=PASSWORD, groups="staff")
    assert "after the next provisioning run" in give(course, course.gateway.login("new@pve", PASSWORD), cores=1).reason


def test_only_its_author_or_an_admin_ends_a_boost(course):
    boost = give(course, course.bob, cores=2).json()["id"]
    assert [each.delete(f"{BOOSTS}/{boost}").status_code for each in (course.visitor, course.alice)] == [404, 404]
    assert cores(course) == 10


def test_a_write_needs_a_login_and_with_a_ticket_the_csrf_token(course):
    bob = course.gateway.login(BOB, PASSWORD)
    boost = give(course, bob, cores=1).json()["id"]
    del bob.headers["CSRFPreventionToken"]
    for session in (bob, course.gateway.anonymous()):
        assert (give(course, session, cores=1).status_code, session.delete(f"{BOOSTS}/{boost}").status_code) == (
            401,
            401,
        )
    assert (bob.get(f"{BOOSTS}/{boost}").status_code, cores(course)) == (404, 9)


def test_one_persons_boosts_take_a_bounded_part_of_user_cfg_and_ended_ones_make_room(course):
    for number in range(51):
        old = StoredBoost(BOB, f"b{number}", BOB, {"until": day(course, 1), "cores": 1, "reason": "é" * 200})
        course.cluster.call("POST", "/pools", poolid=old.poolid, comment=old.line)

    assert "Your 51 boosts fill the 64 KiB" in give(course, course.bob, cores=1).reason
    course.cluster.advance(2 * 86400)
    assert give(course, course.bob, cores=1).ok
    assert len(stored(course)) == 1


MINE = parent_of(BOB)


@pytest.mark.parametrize(
    ("method", "path", "params"),
    [
        ("POST", "/pools", {"poolid": f"{MINE}/raw", "comment": "x"}),
        ("PUT", "/pools", {"poolid": MINE, "comment": "x" * 10**4}),
        ("PUT", "/pools", {"poolid": MINE, "vms": "100"}),
        ("DELETE", "/pools", {"poolid": MINE}),
        ("PUT", "/access/acl", {"path": f"//pool/uq//{MINE[3:]}/x", "roles": "UQ-Boosts", "tokens": f"{BOB}!cli"}),
        ("PUT", "/access/acl", {"path": f"/pool/{MINE}", "roles": "UQ-Boosts", "users": BOB, "delete": 1}),
    ],
)
def test_raw_writes_there_are_refused_but_not_an_admins(course, method, path, params):
    reply = course.bob.api(method, path, **params)
    assert (reply.status_code, "Give or end one at" in reply.reason, course.applied) == (403, True, [])
    assert "Give or end one at" not in course.boss.api(method, path, **params).reason
