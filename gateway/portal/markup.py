# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The page as HTML. It is built as a tree, so that users' text stays text, and needs no script."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import Any
from xml.etree.ElementTree import Element, tostring

from ...plugins.plugin_utils.report.model import Guest, Meter, Owner, read_report
from ...plugins.plugin_utils.report.text import figure, visible
from . import words

_BADGES = {"ok": "Room left", "near": "Nearly full", "over": "Over quota", "unknown": "Not known"}


def page(user: str, info: Mapping[str, Any], today: date) -> str:
    accounts = read_report({**info, "findings": []}).accounts
    nothing = (
        "You have no quota of your own, and are in no project. If you need to create guests, ask an administrator."
    )
    return _document(visible(user), *([_account(account, today) for account in accounts] or [_card(nothing)]))


def logged_out() -> str:
    return _document("", _card("Log in to Proxmox first, and then open this page again."))


def failure(cause: str) -> str:
    return _document("", _card(f"Your quota cannot be read right now. {visible(cause)}"))


def _tag(tag: str, text: str = "", /, *children: Element, **attributes: str) -> Element:
    """`class_` stands for `class`, and `aria_label` for `aria-label`."""
    element = Element(tag, {name.strip("_").replace("_", "-"): value for name, value in attributes.items()})
    element.text = text
    element.extend(children)
    return element


def _document(user: str, *sections: Element) -> str:
    head = _tag(
        "head",
        "",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", "Your quota"),
        _tag("link", rel="icon", href="data:,"),
        _tag("link", rel="stylesheet", href="/userquota/page.css"),
    )
    heading = _tag("div", "", _tag("h1", "Your quota"), _tag("p", user, class_="faint"))
    body = _tag(
        "body", "", _tag("header", "", heading, _tag("a", "Open Proxmox", href="/")), _tag("main", "", *sections)
    )
    return "<!DOCTYPE html>\n" + tostring(_tag("html", "", head, body, lang="en"), encoding="unicode", method="html")


def _card(text: str) -> Element:
    return _tag("section", "", _tag("p", text))


def _account(account: Owner, today: date) -> Element:
    name = f"Project {account.name}" if account.kind == "project" else "Your own guests"
    heading = _tag("div", "", _tag("h2", name), _tag("p", f"Pool {account.pool}", class_="faint"))
    full = account.state == "near" and account.pressure == 1
    expired = words.has_expired(account, today)
    badge = _tag("span", "Expired" if expired else "Full" if full else _BADGES[account.state], class_="badge")
    section = _tag("section", "", _tag("header", "", heading, badge), class_="over" if expired else account.state)
    section.extend([_tag("p", notice, class_="notice") for notice in words.notices(account, today)])
    # A limit of 0 on what nobody uses would only be in the way.
    meters = [_meter(meter) for meter in account.meters if meter.used or meter.limit]
    section.append(_tag("ul", "", *meters, class_="meters"))
    if advice := [_tag("li", line) for line in words.advice(account)]:
        section.extend([_tag("h3", "What would free room"), _tag("ul", "", *advice, class_="advice")])
    if account.guests:
        note = _tag(
            "p", "A stopped guest counts as much as a running one, except where a limit says running.", class_="faint"
        )
        section.extend([_tag("h3", "Guests"), _guests(account.guests), note])
    elif account.known:
        section.append(_tag("p", "No guests yet.", class_="faint"))
    return section


def _meter(meter: Meter) -> Element:
    title, (figure_in_use, rest) = words.title(meter), words.share(meter)
    used = _tag("b", figure_in_use)
    used.tail = f" {rest}"
    bar = _tag("progress", value=f"{min(meter.ratio or 0, 1):.3f}", aria_label=title)
    parts = (
        _tag("span", title, class_="title"),
        _tag("span", "", used),
        bar,
        _tag("span", words.left(meter), class_="left"),
    )
    return _tag("li", "", *parts, class_=meter.state)


def _guests(guests: list[Guest]) -> Element:
    def row(guest: Guest) -> Element:
        where = _tag("small", f"{guest.id} · {guest.status} · {guest.node}", class_="faint")
        figures = figure(guest.cores), words.amount(guest.memory_mib, "MiB"), words.amount(guest.disk_gib, "GiB")
        return _tag("tr", "", _tag("td", guest.name or "(no name)", where), *(_tag("td", text) for text in figures))

    heads = _tag("tr", "", *(_tag("th", text) for text in ("Guest", "Cores", "Memory", "Disk")))
    return _tag("table", "", _tag("thead", "", heads), _tag("tbody", "", *map(row, guests)))
