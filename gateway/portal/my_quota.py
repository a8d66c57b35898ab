# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The caller's own page, the same as JSON, and the button in Proxmox's interface that leads there."""

from __future__ import annotations

from typing import Final

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._report import units
from ...plugins.module_utils._report.document import by_kind
from ..admission.callers import Caller
from . import words
from .advice import Advice, advise
from .backups import deleted_guests
from .managed import is_staff
from .runs import lease_document
from .standing import STATES, Standing, read_standings
from .visit import PREFIX, Route, Visit, json_reply, page_reply

SHARED_SECONDS: Final = 60  # how old the room in a group or on a node may be on the page
BUTTON_SECONDS: Final = 600  # and all that the button shows, unless its user has changed something


def with_button(html: bytes) -> bytes:
    return html.replace(b"</head>", f'<script src="{PREFIX}/button.js" defer></script></head>'.encode(), 1)


async def page(visit: Visit) -> web.Response:
    def read(cluster: Cluster, caller: Caller) -> web.Response:
        standings = read_standings(cluster, caller, visit.recent, SHARED_SECONDS)
        visit.recent.get(caller.identity, 0, lambda: _summary(standings))  # so that the button agrees
        accounts = [(each, _advice(cluster, caller, each)) for each in standings]
        more = {"deleted_guests": deleted_guests(cluster, caller), "staff": is_staff(cluster, caller, visit.recent)}
        return page_reply("my_quota.html.j2", user=caller.user, accounts=accounts, words=words, **more)

    return await visit.run(read)


async def me(visit: Visit) -> web.Response:
    standings = await visit.run(lambda cluster, caller: read_standings(cluster, caller, visit.recent, SHARED_SECONDS))
    document = by_kind((each.owner for each in standings), ("user", "project"))
    for each in (each for each in standings if each.rooms):
        document[f"{each.owner.kind}s"][each.owner.name]["tighter_limits"] = [
            {"cause": room.cause, "dimension": room.meter.name, "scope": room.scope}
            | {"unit": units.unit_of(room.meter.name), "room": room.figure}
            for room in each.rooms
        ]
    for each in standings:
        if leases := [lease_document(run.lease) for run in each.runs.values() if run.lease]:
            document[f"{each.owner.kind}s"][each.owner.name]["leases"] = leases
    return json_reply(document)


async def state(visit: Visit) -> web.Response:
    def read(cluster: Cluster, caller: Caller) -> dict[str, str]:
        return visit.recent.get(
            caller.identity,
            BUTTON_SECONDS,
            lambda: _summary(read_standings(cluster, caller, visit.recent, BUTTON_SECONDS)),
        )

    return json_reply(await visit.run(read))


def _summary(standings: list[Standing]) -> dict[str, str]:
    """The badge of the account that is worst off. The end of a lease comes before that, as it cannot wait."""
    if ending := [vmid for each in standings for vmid in each.ending]:
        text = f"{len(ending)} guests shut down soon" if ending[1:] else f"Guest {ending[0]} shuts down soon"
        return {"state": "ending", "text": text}
    worst = min(standings, key=lambda each: STATES.index(each.badge.state), default=None)
    if worst is None or worst.badge.state == "ok":
        return {"state": "ok", "text": ""}
    whose = f"{worst.owner.name}: " if worst.owner.kind == "project" else ""
    return {"state": worst.badge.state, "text": whose + worst.badge.text}


def _advice(cluster: Cluster, caller: Caller, standing: Standing) -> list[Advice]:
    try:
        return advise(cluster, caller, standing)
    except QuotaError:  # with the gentle steps unread, the harsh ones would come first
        return []


ROUTES: Final = (
    Route("GET", "", page),
    Route("GET", "/", page),
    Route("GET", "/api/me", me),
    Route("GET", "/api/state", state),
)
