# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Parse a module's options into the space and the quota that each account should have."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

from .._core.amounts import GIB
from .._core.errors import QuotaError
from .._core.sizes import size_in

LEAST_GIB = Decimal("0.001")  # An empty dataset already takes up to some hundred KiB.
MOST_GIB = 2**29  # With the most headroom, still within 63 bits.
MOST_HEADROOM = 1000
_PROJECT = "project "


@dataclass(frozen=True)
class Cap:
    user: str  # a user's id, or `project NAME`
    name: str
    quota: int | None  # In bytes, with headroom. None is unlimited.
    limit: int | None  # The same without headroom.
    formerly: str | None = None  # an earlier id, whose space this account takes over
    keep_used: bool = False  # a quota below what is used is no failure


def parse_targets(options: Mapping[str, Any], full_name: Callable[[object], str]) -> list[Cap]:
    """Report all bad input at once. `full_name` is the backend's."""
    headroom = options["headroom_percent"] or 0
    if not 0 <= headroom <= MOST_HEADROOM:
        raise QuotaError(f"headroom_percent is {headroom:g}. Give a number from 0 to {MOST_HEADROOM}.")

    targets: dict[str, Cap] = {}
    problems = []
    gib_by_user = _gib_by_user(options)
    for user, gib in gib_by_user.items():
        try:
            default = _default_name(user)
            name = full_name(options["names"].get(user, default))
            quota, limit = (_bytes(gib, each) if options["state"] == "present" else None for each in (headroom, 0))
            formerly = options["formerly"].get(user)
            if formerly is not None and (not isinstance(formerly, str) or formerly in gib_by_user):
                raise QuotaError("`formerly` must be a user id that this task does not name otherwise.")
        except QuotaError as error:
            problems.append(f"{user}: {error}")
            continue
        if name in targets:
            problems.append(f"{targets[name].user} and {user} would share {name}. Give one another name in `names`.")
        targets.setdefault(name, Cap(user, name, quota, limit, formerly, user in options["keep_used"]))
    if problems:
        raise QuotaError("\n".join(problems))
    return list(targets.values())


def _gib_by_user(options: Mapping[str, Any]) -> dict[str, object]:
    users = options["users"]
    if options["user"] is not None:
        return {options["user"]: options["quota_gib"]}
    if isinstance(users, dict):
        return users
    if options["state"] != "present" and isinstance(users, list) and all(isinstance(user, str) for user in users):
        return dict.fromkeys(users)
    raise QuotaError(
        "`users` must map each user to GiB, as in {alice@ldap: 200}. With state: absent, a list of user ids will do."
    )


def _default_name(user: str) -> str:
    account = user.removeprefix(_PROJECT)
    login = account.rsplit("@", 1)[0]
    if not login or " " in account or not account.isprintable():
        raise QuotaError(f"{user!r} is not a user id. Give one such as alice@ldap or alice, or `{_PROJECT}NAME`.")
    return f"uq-{login}"


def _bytes(gib: object, headroom: float) -> int | None:
    if gib == "unlimited":
        return None
    fix = f"Give a plain number of GiB from {LEAST_GIB} to {MOST_GIB}, a size such as 2T, or `unlimited`."
    if gib is None:
        raise QuotaError(f"the quota is missing. {fix}")
    try:
        number = size_in(GIB, gib) or Decimal(str(gib))
        in_range = LEAST_GIB <= number <= MOST_GIB  # NaN raises here.
    except InvalidOperation:
        raise QuotaError(f"the quota {gib!r} is not a number. {fix}") from None
    if not in_range:
        raise QuotaError(f"a quota of {gib} GiB cannot be set. {fix}")
    return round(number * GIB * (100 + Decimal(str(headroom))) / 100)
