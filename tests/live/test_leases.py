"""A lease of 40 seconds: its warning and Renew in Proxmox's own web interface, and then its end."""

import time

import pytest
from playwright.sync_api import expect

from tests.live.sandbox import succeed
from tests.live.test_web_interface import log_in
from tests.system.conftest import browser  # noqa: F401

SECONDS = 40


def reclaim_until(box, key, vmid):
    for _ in range(SECONDS):
        if vmid in succeed("pve_reclaim", policies=[box.name], shutdown_timeout=5)[key]:
            return
        time.sleep(2)
    raise AssertionError(f"guest {vmid} was never {key}")


@pytest.mark.web_interface
def test_a_guest_is_warned_renewed_warned_again_and_shut_down(browser, new_sandbox, gateway, tmp_path):  # noqa: F811
    box = new_sandbox()
    box.log_in()
    vmid = box.vm()
    box.api.run("POST", f"{box.path(vmid)}/status/start")
    record = {"pool": box.pool, "cores": 4, "memory-mib": 4096, "instances": 2, "lease": SECONDS / 3600}
    succeed("pve_user_quota", policy={"name": box.name, "users": {box.user: record}}, take_over=True)
    reclaim_until(box, "warned", vmid)

    with browser.new_context(ignore_https_errors=True, timezone_id="Europe/Berlin") as context:
        proxmox = log_in(context, gateway, box)
        button = proxmox.locator("#userquota-button")
        expect(button).to_have_text(f"My quota · Guest {vmid} shuts down soon")
        with context.expect_page() as opened:
            button.click()
        page = opened.value
        expect(page.locator(".lease.expiring")).to_contain_text("It will be shut down")
        page.screenshot(path=tmp_path / "warned.png")
        page.get_by_role("button", name=f"Renew guest {vmid}").click()
        expect(page.locator(".lease.expiring")).to_have_count(0)

    assert succeed("pve_reclaim", policies=[box.name])["ended"] == []
    reclaim_until(box, "warned", vmid)
    reclaim_until(box, "ended", vmid)
    assert box.api.get(f"{box.path(vmid)}/status/current")["status"] == "stopped"
    assert not [pool for pool in box.api.pools() if pool.startswith((f"uq/leases/v{vmid}", "uq/leases/run"))]


def test_a_paused_guest_is_shut_down(new_sandbox, tmp_path):
    box = new_sandbox()
    box.log_in()
    vmid = box.vm()
    for action in ("start", "suspend"):
        box.api.run("POST", f"{box.path(vmid)}/status/{action}")
    (tmp_path / "class.csv").write_text(f"user,mail,pool,lease\n{box.user},student@example.org,{box.pool},0.002\n")
    roster = {"file": str(tmp_path / "class.csv"), "email-column": "mail"}
    succeed("pve_user_quota", policy={"name": box.name, "rosters": [roster]}, take_over=True)
    assert box.api.get(f"/access/users/{box.user}")["email"] == "student@example.org"
    reclaim_until(box, "ended", vmid)
    assert box.api.get(f"{box.path(vmid)}/status/current")["status"] == "stopped"
