"""The caller's own page, its JSON, and the button."""

import pytest

from tests.gateway.campus import ALICE, BOB, PASSWORD, QUOTA
from tests.pvesim import Fault
from tests.support.lab import guest

PROJECTS = {"lab": {**QUOTA, "members": [ALICE]}, "secret": {**QUOTA, "members": [BOB]}}
GUESTS = [
    guest(100, cores=2, name="web", status="running"),
    guest(101, cores=5, name="old"),
    guest(200, "uq-bob", name="bobs"),
]


@pytest.fixture
def lab(campus):
    campus.open(policy={"projects": PROJECTS})
    for each in GUESTS:
        start = int(each["status"] == "running")
        campus.cluster.call(
            "POST", "/nodes/node1/qemu", vmid=each["vmid"], pool=each["pool"], start=start, **each["config"]
        )
    campus.cluster.advance(20)
    return campus


def test_me_is_the_callers_part_of_quota_info(lab):
    whole = lab.pve.module("quota_info")
    assert lab.alice.get("/userquota/api/me").json() == {
        "users": {ALICE: whole["users"][ALICE]},
        "projects": {"lab": whole["projects"]["lab"]},
    }
    assert whole["users"][ALICE]["usage"]["cores"] == 7


def test_someone_with_no_account_or_no_sight_of_their_pool_learns_nothing(lab):
    secret = lab.cluster.call("POST", f"/access/users/{ALICE}/token/blind", privsep=1)["value"]
    for session in (lab.visitor, lab.gateway.token(f"{ALICE}!blind", secret)):
        assert session.get("/userquota/api/me").json() == {"users": {}, "projects": {}}
        assert "You have no quota" in session.get("/userquota/").text


def test_a_wrong_credential_gets_no_figures(lab):
    for session in (lab.gateway.anonymous(), lab.gateway.token(f"{ALICE}!cli", "wrong")):
        assert session.get("/userquota/api/me").status_code == 401
        page = session.get("/userquota/")
        assert (page.status_code, "Log in to Proxmox first" in page.text, "uq-alice" in page.text) == (401, True, False)


def test_the_page_says_what_is_left_and_what_would_free_room(lab):
    page = lab.gateway.login(ALICE, PASSWORD).get("/userquota/").text
    assert "<b>7</b> of 8" in page
    assert "CPU cores: shrink or delete old 101 (5 cores, stopped) or web 100 (2 cores)." in page
    assert "Project lab" in page
    assert [word for word in ("bobs", "secret") if word in page] == []


@pytest.mark.parametrize(
    ("last_day", "badge", "notice", "status"),
    [("2020-01-01", "Expired", "expired after 2020-01-01", 403), ("2999-01-01", "Room left", "until 2999-01-01", 200)],
)
def test_the_page_of_an_account_that_expires_agrees_with_what_it_is_admitted(campus, last_day, badge, notice, status):
    alice = campus.open({"expires": last_day}, guests=[guest(100)]).alice

    page, start = alice.get("/userquota/").text, alice.api("POST", "/nodes/node1/qemu/100/status/start")

    assert (f">{badge}<" in page, notice in page, start.status_code) == (True, True, status)
    assert ("or be started" in start.reason) == (status == 403)


def test_usage_that_cannot_be_read_is_shown_as_unknown_and_not_as_zero(lab):
    lab.pve.server.faults.append(Fault("595", path="/pending", times=None))
    page = lab.alice.get("/userquota/").text
    assert "<b>?</b> of 8" in page
    assert "Usage cannot be read right now" in page


def test_the_start_page_gets_the_button_unless_it_is_a_console_or_turned_off(lab, start_gateway):
    script = '<script src="/userquota/button.js" defer></script></head>'
    assert script in lab.gateway.anonymous().get("/").text
    assert script not in lab.gateway.anonymous().get("/?console=kvm&vmid=100").text
    plain = start_gateway(lab.pve, "--no-button").anonymous().get("/").text
    assert "</head>" in plain
    assert "userquota" not in plain
