"""The report's page in a real Chromium."""

import pytest
from playwright.sync_api import expect

from ansible_collections.userquota.core.plugins.filter.usage_page import usage_page
from tests.support.sample_info import AWKWARD, awkward, info, large, meter, small, user


@pytest.fixture
def show(browser, tmp_path):
    """Open a page. Afterwards, check that it raised no error and asked for nothing else."""
    path, errors, requests = tmp_path / "report.html", [], set()

    def open_page(result, **options):
        path.write_text(usage_page(result, "lab"), encoding="utf-8")
        page = browser.new_page(**options)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.add(request.url))
        page.set_default_timeout(120_000)
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert errors == []
    assert requests == {path.as_uri()}


def names(page):
    return page.locator("#users .entry:not([hidden]) .name").all_text_contents()


def test_users_and_findings_are_in_order_even_without_scripts(show):
    page = show(small(), java_script_enabled=False)
    assert names(page) == ["bob@ldap", "carol@ldap", "alice@ldap", "root@pam"]
    assert page.locator("#users .badge").all_text_contents() == ["over · 150%", "unknown", "87%", "ok"]
    assert page.locator("#findings .badge").all_text_contents() == ["error", "warning", "info"]
    assert page.locator("#nodes .badge").all_text_contents() == ["offline", "26%"]
    expect(page.locator("header")).to_contain_text("4 users · at least 3 guests")
    expect(page.locator("#nodes")).to_contain_text("node2 does not answer")
    expect(page.locator("#groups")).to_contain_text("alice@ldap, bob@ldap")
    expect(page.get_by_role("searchbox")).to_be_hidden()


def test_bars_and_figures(show):
    page = show(small())
    bob, carol, alice, root = page.locator("#users .entry").all()
    assert bob.locator(".bar").get_attribute("style") == "--used:100%"
    assert alice.locator(".bar").first.get_attribute("style") == "--used:50%"
    expect(carol.locator(".figures")).to_have_text("unknown / 8")
    expect(carol.locator("summary")).to_contain_text("node2 is offline")
    expect(carol).not_to_contain_text("0 guests")
    expect(root.locator(".figures")).to_have_text(["3 / unlimited", "none granted"])


def test_a_user_opens_to_their_guests(show):
    page = show(small())
    expect(page.get_by_text("The shop")).to_be_hidden()
    page.locator("summary", has_text="alice@ldap").press("Enter")
    expect(page.get_by_text("The shop")).to_be_visible()


def test_search(show):
    page = show(small())
    search = page.get_by_role("searchbox")
    search.fill("BOB")
    assert names(page) == ["bob@ldap"]
    expect(page.locator("#findings .count")).to_have_text("1 of 3")
    search.fill("alice shop")
    expect(page.locator(".hit")).to_contain_text("web")
    expect(page.locator(".hit")).to_be_visible()
    search.fill("bob shop")
    expect(page.get_by_text("Nothing matches.")).to_be_visible()
    search.fill("")
    assert len(names(page)) == 4
    expect(page.locator("[open], .hit")).to_have_count(0)


def test_a_tile_selects_its_accounts_and_the_totals_follow(show):
    result = small()
    result["users"] |= {"dee@ldap": user(meter("cores", 1, 4), expired=True), "eve@ldap": user(meter("cores", 2, 2))}
    page = show(result)
    cores, tile = page.locator('[data-total="cores"] b'), page.get_by_role("button", name="1 expired")
    expect(page.locator("#totals")).to_contain_text("at least cores 20 / unlimited")
    tile.click()
    assert (names(page), cores.text_content(), page.locator("#at-least").is_hidden()) == (["dee@ldap"], "1 / 4", True)
    page.get_by_role("button", name="1 full").click()
    assert (names(page), cores.text_content()) == (["eve@ldap"], "2 / 2")
    page.get_by_role("button", name="1 full").click()
    assert (len(names(page)), cores.text_content()) == (6, "20 / unlimited")


def test_routine_findings_are_folded_away_until_they_are_searched_for(show):
    page = show(small())
    expect(page.get_by_text("tank has no hard cap")).to_be_hidden()
    expect(page.get_by_text("guest 900 is in no pool")).to_be_visible()
    page.get_by_role("searchbox").fill("hard cap")
    expect(page.get_by_text("tank has no hard cap")).to_be_visible()


def test_text_stays_text(show):
    page = show(awkward())
    assert page.title() == "Quotas on lab"
    expect(page.locator("img")).to_have_count(0)
    for place in "#users .name", ".cause", ".message", "#groups .note", "td:nth-child(2)", "td:last-child":
        assert page.locator(place).text_content().startswith(AWKWARD.partition("\x1b")[0] + r"\x1b[2J\u202e")


def test_an_empty_report_says_so(show):
    expect(show(info({})).locator(".empty")).to_have_text(["No findings.", "No user has a quota."])


@pytest.mark.parametrize("result", [small(), awkward("x" * 200)], ids=["small", "long names"])
def test_nothing_overflows_a_phone(show, result):
    page = show(result, viewport={"width": 320, "height": 2400})
    for summary in page.locator("summary").all():
        summary.click()
    assert page.eval_on_selector_all("html, .entry", "all => all.every(e => e.scrollWidth <= e.clientWidth)")


def test_the_colours_follow_the_system(show):
    def brightness(scheme):
        colour = show(small(), color_scheme=scheme).evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").partition(",")[0])

    assert brightness("dark") < 50 < 200 < brightness("light")


def test_a_thousand_users_are_searched_quickly(show):
    page = show(large())
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})  # CPU time, which a busy machine leaves alone
    page.get_by_role("searchbox").press_sequentially("vm-987-3")
    expect(page.locator(".hit")).to_be_visible()
    spent = {metric["name"]: metric["value"] for metric in devtools.send("Performance.getMetrics")["metrics"]}
    assert 0 < spent["TaskDuration"] < 3
    assert names(page) == ["user987@ldap"]
