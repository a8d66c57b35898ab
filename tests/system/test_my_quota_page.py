"""A student's way from Proxmox's start page to their quota, in a real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.gateway.campus import ALICE, OWN_TOKEN, PASSWORD, QUOTA, provisioned
from tests.pvesim import Server
from tests.support.harness import Pve

REASON = '<img src=x onerror="alert(1)"> thesis'
PHONE = {"width": 360, "height": 740}


@pytest.fixture
def gateway(tmp_path, start_gateway):
    boost = {"until": "2099-01-01", "memory-mib": 1024, "reason": REASON}
    cluster = provisioned(tmp_path, {"boosts": [boost]}, policy={"projects": {"lab": {**QUOTA, "members": [ALICE]}}})
    name = "a-guest-with-a-very-long-name-that-must-not-widen-the-page"
    cluster.call(
        "POST", "/nodes/node1/qemu", vmid=100, pool="uq-alice", name=name, cores=5, memory=8192, scsi0="tank:32"
    )
    with Server(cluster) as server:
        yield start_gateway(Pve(cluster, server, tmp_path), env=OWN_TOKEN)


def lightness(page, selector, of):
    colour = page.eval_on_selector(selector, f"element => getComputedStyle(element).{of}")
    return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))) / 3


def test_a_denied_student_finds_the_reason_behind_the_button(browser, gateway, tmp_path):
    with browser.new_context(ignore_https_errors=True, viewport=PHONE) as context:
        context.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        proxmox = context.new_page()
        proxmox.goto(gateway.url)
        proxmox.fill("[name=username]", ALICE)
        proxmox.fill("[name=password]", PASSWORD)
        for button, outcome in (("Log in", "Logged in"), ("Create VM", "Created VM"), ("Create VM", "do not fit")):
            proxmox.get_by_role("button", name=button).click()
            expect(proxmox.get_by_role("status")).to_contain_text(outcome)
        with context.expect_page() as opened:
            proxmox.get_by_role("link", name="My quota").click()
        page = opened.value
        page.wait_for_load_state()

        assert page.locator("h2").all_text_contents() == ["Your own guests", "Project lab"]
        assert page.locator(".badge").all_text_contents() == ["Nearly full", "Room left"]
        assert page.get_by_role("progressbar", name="CPU cores").first.get_attribute("value") == "0.875"
        assert REASON in page.locator(".notice").text_content()
        assert page.locator("img, script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        for scheme, sign in (("light", 1), ("dark", -1)):
            page.emulate_media(color_scheme=scheme)
            assert sign * (lightness(page, "body", "backgroundColor") - lightness(page, "h2", "color")) > 150
            page.screenshot(path=tmp_path / f"{scheme}.png", full_page=True)
