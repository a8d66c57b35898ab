"""A student's way from Proxmox's start page to their quota, in a real Chromium."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.gateway.campus import ALICE, CREATE, OWN_TOKEN, PASSWORD, QUOTA, provisioned
from tests.gateway.test_backups import ARCHIVE, DISK, NAS
from tests.pvesim import Server
from tests.support.harness import Pve
from tests.support.lab import guest
from tests.support.leases import HOUR

REASON = '<img src=x onerror="alert(1)"> thesis'
PHONE = {"width": 320, "height": 740}
# The interface for phones replaces all of the body, and a dialog's mask lies at 19000 or above.
COVER = """document.body.innerHTML = '<div style="position: fixed; inset: 0; z-index: 29000"></div>'"""
BROKEN_WORDS = """() => {
  const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/\\w+/g)) {
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


@pytest.fixture
def gateway(tmp_path, start_gateway):
    boost = {"until": "2099-01-01", "memory-mib": 1024, "reason": REASON}
    cluster = provisioned(tmp_path, {"boosts": [boost]}, policy={"projects": {"lab": {**QUOTA, "members": [ALICE]}}})
    name = "bioinformatics-workstation-with-a-name-that-must-not-widen-it"
    cluster.call(
        "POST", "/nodes/node1/qemu", vmid=100, pool="uq-alice", name=name, cores=5, memory=8192, scsi0="tank:32"
    )
    with Server(cluster) as server:
        yield start_gateway(Pve(cluster, server, tmp_path), env=OWN_TOKEN)


def lightness(page, selector, of):
    colour = page.eval_on_selector(selector, f"element => getComputedStyle(element).{of}")
    return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))) / 3


def alices_page(context, gateway):
    ticket = gateway.anonymous().data("POST", "/access/ticket", username=ALICE, password=PASSWORD)["ticket"]
    context.add_cookies([{"name": "PVEAuthCookie", "value": quote(ticket), "url": gateway.url}])
    page = context.new_page()
    page.goto(f"{gateway.url}/userquota/")
    return page


def test_a_denied_student_finds_the_reason_behind_the_button(browser, gateway, tmp_path):
    with browser.new_context(ignore_https_errors=True, viewport=PHONE) as context:
        context.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        proxmox = context.new_page()
        proxmox.goto(gateway.url)
        proxmox.fill("[name=username]", ALICE)
        proxmox.fill("[name=password]", PASSWORD)
        for button, outcome in (("Log in", "Logged in"), ("Create VM", "Created VM"), ("Create VM", "does not fit")):
            proxmox.get_by_role("button", name=button).click()
            expect(proxmox.get_by_role("status")).to_contain_text(outcome)
        button = proxmox.get_by_role("link", name="My quota")
        expect(button).to_have_text("My quota · Nearly full")
        proxmox.evaluate(COVER)
        with context.expect_page() as opened:
            button.click()
        page = opened.value
        page.wait_for_load_state()

        assert page.locator("h2").all_text_contents() == ["Your own guests", "Project lab"]
        assert page.locator(".badge").all_text_contents() == ["Nearly full", "Room left"]
        assert page.get_by_role("progressbar", name="CPU cores").first.get_attribute("value") == "0.875"
        assert REASON in page.locator(".notice").text_content()
        assert page.locator("img, script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert page.evaluate(BROKEN_WORDS) == []
        for scheme, sign in (("light", 1), ("dark", -1)):
            page.emulate_media(color_scheme=scheme)
            assert sign * (lightness(page, "body", "backgroundColor") - lightness(page, "h2", "color")) > 150
            page.screenshot(path=tmp_path / f"{scheme}.png", full_page=True)


def test_a_deleted_guests_backup_is_restored_from_the_page(browser, start_gateway, tmp_path):
    state = {"storages": NAS, "guests": [guest(100, scsi0=DISK)], "volumes": {ARCHIVE: 2**20}}
    cluster = provisioned(tmp_path, {"backups": 1, "backup-storages": ["nas"]}, **state)
    with Server(cluster) as server, browser.new_context(ignore_https_errors=True) as context:
        gateway = start_gateway(Pve(cluster, server, tmp_path), env=OWN_TOKEN)
        gateway.token(f"{ALICE}!cli").data("DELETE", "/nodes/node1/qemu/100")
        page = alices_page(context, gateway)

        page.get_by_role("button", name="Restore").click()

        expect(page.locator("table")).to_contain_text("100 · stopped", timeout=60_000)


def test_a_lease_is_renewed_from_the_page_after_a_failure_was_shown(browser, start_gateway, tmp_path):
    cluster = provisioned(tmp_path, {"lease": {"hours": 72}})
    cluster.call("POST", CREATE, vmid=100, pool="uq-alice", start=1)
    cluster.finish_tasks()
    cluster.advance(60 * HOUR)
    grant = {"path": "/pool/uq/leases", "roles": "UQ-Holds", "users": "gateway@pve"}
    cluster.call("PUT", "/access/acl", **grant, delete=1)
    with Server(cluster) as server, browser.new_context(ignore_https_errors=True) as context:
        page = alices_page(context, start_gateway(Pve(cluster, server, tmp_path), env=OWN_TOKEN))
        button = page.get_by_role("button", name="Renew")

        button.click()
        expect(page.locator(".lease output")).to_contain_text("the playbook that made this token", timeout=60_000)
        assert page.locator(".notice.expiring").count() == 1
        cluster.call("PUT", "/access/acl", **grant)
        button.click()

        expect(page.locator(".lease")).to_contain_text(re.compile("shut down in 7[12] hours"), timeout=60_000)
