"""Refusals, the button and the user's page in Proxmox's own web interface, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.system.conftest import browser  # noqa: F401

pytestmark = pytest.mark.web_interface


def log_in(context, gateway, box):
    context.set_default_timeout(120_000)
    expect.set_options(timeout=120_000)
    proxmox = context.new_page()
    proxmox.goto(gateway.url)
    proxmox.fill("[name=username]", box.name)
    proxmox.fill("[name=password]", box.password)
    proxmox.locator("[name=realm]").click()
    proxmox.locator(".x-boundlist-item", has_text="Proxmox VE authentication").click()
    proxmox.get_by_role("button", name="Login").click()
    return proxmox


def test_the_button_shows_a_full_account_and_opens_its_page_from_a_dialog(browser, new_sandbox, gateway):  # noqa: F811
    box = new_sandbox()
    box.log_in(cores=4)
    vmid = box.vm(cores=4)
    with browser.new_context(ignore_https_errors=True) as context:
        proxmox = log_in(context, gateway, box)
        button = proxmox.locator("#userquota-button")
        expect(button).to_have_text("My quota · Full")

        # The notice about a subscription, if there is one, is a dialog too, and lies over the button for a new VM.
        proxmox.get_by_text("Create VM", exact=True).dispatch_event("click")
        expect(proxmox.get_by_text("Create: Virtual Machine")).to_be_visible()
        with context.expect_page() as opened:
            button.click()

        expect(opened.value.locator(".advice li").first).to_contain_text(f"({vmid}) from 4 cores to 2")


def finish_wizard(proxmox, **typed):
    """Create a VM with no medium and no network device."""
    proxmox.locator("#userquota-button").wait_for()
    proxmox.get_by_text("Create VM", exact=True).dispatch_event("click")
    wizard = proxmox.locator(".x-window", has_text="Create: Virtual Machine")
    for tab in ("General", "OS", "System", "Disks", "CPU", "Memory", "Network"):
        expect(wizard.locator(".x-tab-active").first).to_have_text(tab)
        if choice := {"OS": "Do not use any media", "Network": "No network device"}.get(tab):
            wizard.get_by_text(choice).click()
        for name, value in typed.get(tab, {}).items():
            wizard.locator(f"input[name={name}]").fill(value)
        wizard.get_by_role("button", name="Next").click()
    wizard.get_by_role("button", name="Finish").click()


def test_the_wizard_shows_a_denial_with_the_most_that_fits_each_field(browser, new_sandbox, gateway):  # noqa: F811
    box = new_sandbox()
    box.log_in(cores=4, contact="<b>it-help</b>@example.org", **{"memory-mib": 8192})
    box.vm(cores=1, memory=2048)
    with browser.new_context(ignore_https_errors=True) as context:
        proxmox = log_in(context, gateway, box)
        proxmox.add_locator_handler(
            proxmox.get_by_text("No valid subscription"),
            lambda: proxmox.get_by_role("button", name="OK").dispatch_event("click"),
        )

        finish_wizard(proxmox, CPU={"cores": "8"}, Memory={"memory": "8192"})

        dialog = proxmox.locator(".x-message-box")
        expect(dialog).to_contain_text("This does not fit in your quota. CPU cores: 1 of 4 in use, so at most 3 cores")
        expect(dialog).to_contain_text("For help, ask <b>it-help</b>@example.org")
        expect(dialog).to_contain_text("memory: at most 6144")
