"""Who sees which accounts on the staff's page and in its JSON. tests/system has the page in a browser."""

import re

import pytest

from tests.gateway.campus import ALICE, BOB, QUOTA, VISITOR
from tests.pvesim import Fault
from tests.support.lab import guest

MANAGED, PAGE = "/userquota/api/managed", "/userquota/staff"


@pytest.fixture
def course(campus):
    projects = {"lab": {**QUOTA, "members": [BOB], "manager-groups": ["staff"]}, "secret": {**QUOTA, "members": [BOB]}}
    guests = [guest(100, name="web", cores=2), guest(200, "uq-bob", name="bobs"), guest(300, "uq-lab", cores=7)]
    return campus.open(
        {"managers": [VISITOR]}, policy={"projects": projects}, guests=guests, groups={"staff": [VISITOR]}
    )


def test_a_manager_gets_their_part_of_quota_info_and_an_admin_all_of_it(course):
    whole = course.pve.module("quota_info")
    assert course.visitor.get(MANAGED).json() == {
        "users": {ALICE: whole["users"][ALICE]},
        "projects": {"lab": whole["projects"]["lab"]},
    }
    assert course.boss.get(MANAGED).json() == {kind: whole[kind] for kind in ("users", "projects")}


def test_the_page_lists_the_fullest_first_and_no_other_account(course):
    page = course.visitor.get(PAGE).text
    assert re.findall(f'href="{PAGE}/(.*?)"', page) == ["project%20lab", "alice%40pve"]
    assert "<dd>9 of 16</dd>" in page
    assert [word for word in ("bobs", "secret") if word in page] == []
    assert "lets its managers give no boosts" in course.visitor.get(f"{PAGE}/project%20lab").text
    assert [course.visitor.get(f"{PAGE}/{name}").status_code for name in (BOB, "project%20secret", "x")] == [403] * 3
    assert course.applied == []


def test_a_member_a_token_without_rights_and_who_left_the_group_see_nothing(course):
    secret = course.cluster.call("POST", f"/access/users/{VISITOR}/token/blind", privsep=1)["value"]
    for session in (course.alice, course.gateway.token(f"{VISITOR}!blind", secret)):
        assert session.get(MANAGED).json() == {"users": {}, "projects": {}}
        assert "You manage no account" in session.get(PAGE).text
        assert session.get(f"{PAGE}/{ALICE}").status_code == 403
    course.cluster.call("PUT", f"/access/users/{VISITOR}", groups="")
    assert course.visitor.get(MANAGED).json()["projects"] == {}
    assert [course.gateway.anonymous().get(path).status_code for path in (MANAGED, PAGE)] == [401, 401]


def test_only_staff_have_the_link_on_their_own_page(course):
    sessions = (course.visitor, course.boss, course.alice)
    assert [f'href="{PAGE}"' in each.get("/userquota/").text for each in sessions] == [True, True, False]


def test_unknown_usage_and_a_damaged_record_are_shown_as_such(course):
    course.cluster.call("PUT", "/pools", poolid="uq-bob", comment=f"userquota/3 {BOB} {{")
    course.pve.server.faults.append(Fault("595", path="/100/pending", times=None))

    page = course.boss.get(PAGE).text

    assert (page.count("Not known"), page.count(">No guest<"), "totals leave out" in page) == (2, 1, True)
    assert "is damaged" in course.boss.get(f"{PAGE}/{BOB}").text
