"""A lecturer finds a student, and gives and ends a boost: in a real Chromium, on a phone, with the keyboard alone."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.gateway.campus import ALICE, BOB, OWN_TOKEN, PASSWORD, QUOTA, VISITOR, provisioned
from tests.pvesim import Server
from tests.support.harness import Pve
from tests.support.lab import guest
from tests.system.test_my_quota_page import BROKEN_WORDS, PHONE, REASON

STAFF = {"managers": [VISITOR], "manager-boosts": {"cores": 4, "memory-mib": "2G", "disk-gib": {"tank": 10}}}


@pytest.fixture
def gateway(tmp_path, start_gateway):
    policy = {"name": "physics-101", "defaults": STAFF, "projects": {"lab": {**QUOTA, "members": [BOB]}}}
    guests = [guest(100, cores=2, name="notebook", status="running"), guest(200, "uq-lab", cores=8, name="solver")]
    cluster = provisioned(tmp_path, policy=policy, guests=guests)
    with Server(cluster) as server:
        yield start_gateway(Pve(cluster, server, tmp_path), env=OWN_TOKEN)


@pytest.fixture
def page(browser, gateway):
    ticket = gateway.anonymous().data("POST", "/access/ticket", username=VISITOR, password=PASSWORD)["ticket"]
    with browser.new_context(ignore_https_errors=True, viewport=PHONE) as context:
        context.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        context.add_cookies([{"name": "PVEAuthCookie", "value": quote(ticket), "url": gateway.url}])
        page = context.new_page()
        page.goto(f"{gateway.url}/userquota/")
        yield page


def tab_to(page, target):
    page.wait_for_load_state()
    for _ in range(30):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"the keyboard does not reach {target}")


def press(page, role, name):
    tab_to(page, page.get_by_role(role, name=name))
    page.keyboard.press("Enter")


def type_in(page, label, text):
    tab_to(page, page.get_by_label(label, exact=False).and_(page.locator("input")))
    page.keyboard.type(text)


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.evaluate(BROKEN_WORDS) == []


def test_the_list_is_searched_and_filtered(page):
    press(page, "link", "Accounts you manage")
    shown = page.locator(".accounts a:visible")
    expect(shown).to_have_text(["lab", ALICE, BOB])
    assert_fits(page)

    tab_to(page, page.get_by_role("radio", name="All"))
    for names in (["lab"], [ALICE], [BOB], ["lab", ALICE, BOB]):  # blocked, running, no guest, all
        page.keyboard.press("ArrowRight")
        expect(shown).to_have_text(names)
    type_in(page, "Search", "BOB solv")
    expect(shown).to_have_text(["lab"])
    expect(page.get_by_role("status")).to_have_text("1 of 3 accounts")

    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("lab")


def test_a_boost_is_given_refused_and_ended(page, gateway):
    page.goto(f"{gateway.url}/userquota/staff/project lab")
    for label, text in {"CPU cores": "3", "Memory": "1.5", "Disk on tank": "10", "Reason": REASON}.items():
        type_in(page, label, text)
    page.keyboard.press("Enter")

    boost = page.locator(".boost")
    expect(boost).to_contain_text(f"Given by {VISITOR}: {REASON}")
    expect(boost).to_contain_text("3 cores and 1.5 GiB of memory and 10 GiB on storage tank")
    expect(page.locator("#give small")).to_contain_text(["1 of 4 left", "0.5 of 2 left", "0 of 10 left"])
    expect(page.locator(".badge")).to_have_text("Room left")
    assert page.locator("img").count() == 0
    assert_fits(page)

    type_in(page, "Reason", "and no amount")
    page.keyboard.press("Enter")
    expect(page.locator("#give output")).to_contain_text("adds nothing")

    press(page, "button", "End")
    expect(page.locator(".badge")).to_have_text("Full")
    assert [line["verdict"] for line in gateway.audit if line["event"] == "boost"] == ["given", "ended"]
