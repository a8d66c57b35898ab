"""The button and the user's page in Proxmox's own web interface, in Chromium."""

from playwright.sync_api import expect

from tests.system.conftest import browser  # noqa: F401


def test_the_button_shows_a_full_account_and_opens_its_page_from_a_dialog(browser, new_sandbox, gateway):  # noqa: F811
    box = new_sandbox()
    box.log_in(cores=4)
    vmid = box.vm(cores=4)
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        proxmox = context.new_page()
        proxmox.goto(gateway.url)
        proxmox.fill("[name=username]", box.name)
        proxmox.fill("[name=password]", box.password)
        proxmox.locator("[name=realm]").click()
        proxmox.locator(".x-boundlist-item", has_text="Proxmox VE authentication").click()
        proxmox.get_by_role("button", name="Login").click()
        button = proxmox.locator("#userquota-button")
        expect(button).to_have_text("My quota · Full")

        # The notice about a subscription, if there is one, is a dialog too, and lies over the button for a new VM.
        proxmox.get_by_text("Create VM", exact=True).dispatch_event("click")
        expect(proxmox.get_by_text("Create: Virtual Machine")).to_be_visible()
        with context.expect_page() as opened:
            button.click()

        expect(opened.value.locator(".advice li").first).to_contain_text(f"({vmid}) from 4 cores to 2")
