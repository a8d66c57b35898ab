# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The caller's own page, the same as JSON, and the button in Proxmox's interface that leads there."""

from __future__ import annotations

from typing import Final

from aiohttp import web

from ...plugins.module_utils._report.document import by_kind
from ...plugins.module_utils._report.model import ACCOUNT_KINDS
from . import words
from .advice import advise
from .backups import deleted_guests
from .leases import lease_document
from .managed import is_staff
from .standing import STATES, Standing, own_standings
from .visit import PREFIX, Visit, json_reply, page_reply

BUTTON_SECONDS: Final = 600  # how old all that the button shows may be, unless its user has changed something


def with_button(html: bytes) -> bytes:
    return html.replace(b"</head>", f'<script src="{PREFIX}/button.js" defer></script></head>'.encode(), 1)


def page(visit: Visit) -> web.Response:
    standings = own_standings(visit)
    visit.recent.get(visit.caller.identity, 0, lambda: _summary(standings))  # so that the button agrees
    accounts = [(each, advise(visit.cluster, visit.caller, each)) for each in standings]
    more = {"deleted_guests": deleted_guests(visit), "staff": is_staff(visit)}
    return page_reply("my_quota.html.j2", user=visit.caller.user, accounts=accounts, words=words, **more)


def me(visit: Visit) -> web.Response:
    standings = own_standings(visit)
    document = by_kind((each.owner for each in standings), ACCOUNT_KINDS)
    for each in standings:
        account = document[f"{each.owner.kind}s"][each.owner.name]
        if each.rooms:
            account["tighter_limits"] = [room.document for room in each.rooms]
        if leases := [lease_document(run.lease) for run in each.runs.values() if run.lease]:
            account["leases"] = leases
    return json_reply(document)


def state(visit: Visit) -> web.Response:
    def read() -> dict[str, str]:
        return _summary(own_standings(visit, BUTTON_SECONDS))

    return json_reply(visit.recent.get(visit.caller.identity, BUTTON_SECONDS, read))


def _summary(standings: list[Standing]) -> dict[str, str]:
    """Give the button the badge of the account that is worst off, or first the end of a lease, which cannot wait."""
    if ending := [vmid for each in standings for vmid in each.ending]:
        text = f"{len(ending)} guests shut down soon" if ending[1:] else f"Guest {ending[0]} shuts down soon"
        return {"state": "ending", "text": text}
    worst = min(standings, key=lambda each: STATES.index(each.badge.state), default=None)
    if worst is None or worst.badge.state == "ok":
        return {"state": "ok", "text": ""}
    whose = f"{worst.owner.name}: " if worst.owner.kind == "project" else ""
    return {"state": worst.badge.state, "text": whose + worst.badge.text}
