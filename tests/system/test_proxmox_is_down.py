"""What a browser shows while Proxmox is down, in a real Chromium."""

from playwright.sync_api import expect

from tests.pvesim import Cluster, Server
from tests.support.harness import Pve


def test_the_page_gives_way_to_proxmox_by_itself(browser, start_gateway, tmp_path):
    cluster = Cluster()
    with Server(cluster) as server:
        gateway = start_gateway(Pve(cluster, server, tmp_path), env={"PROXMOX_VALIDATE_CERTS": "false"})
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.goto(gateway.url)
        expect(page.get_by_role("heading")).to_have_text("Proxmox does not answer", timeout=120_000)

        with Server(cluster, port=server.port):
            expect(page.get_by_role("button", name="Log in")).to_be_visible(timeout=120_000)
