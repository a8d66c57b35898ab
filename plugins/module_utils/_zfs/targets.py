# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Parse: the module's options -> the dataset and the quota that each user should have."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

from .errors import DatasetError

GIB = 2**30
LEAST_GIB = Decimal("0.001")  # An empty dataset already takes up to some hundred KiB.
MOST_GIB = 2**29  # With the most headroom, still within ZFS's 64 bits.
MOST_HEADROOM = 1000
LONGEST_NAME = 255

# Stricter than ZFS, which also takes spaces: these names end up in Proxmox's storage configuration.
NAME = re.compile(r"(?!\.+$)[A-Za-z0-9._-]+")
PARENT = re.compile(r"[A-Za-z][A-Za-z0-9._:-]*(/(?!\.+(/|$))[A-Za-z0-9._:-]+)*")


@dataclass(frozen=True)
class Target:
    user: str
    name: str
    quota: int | None  # In bytes. None is unlimited.


def parse_targets(options: Mapping[str, Any]) -> list[Target]:
    """Refuse all bad input at once, before ZFS is touched."""
    parent, headroom = options["parent"], options["headroom_percent"] or 0
    if not PARENT.fullmatch(parent):
        raise DatasetError(
            f"parent {parent!r} is not a legal dataset name. Give one such as tank/users: it starts with a letter, "
            "has only A-Za-z0-9._:- between its slashes, and does not end in a slash."
        )
    if not 0 <= headroom <= MOST_HEADROOM:
        raise DatasetError(f"headroom_percent is {headroom:g}. Give a number from 0 to {MOST_HEADROOM}.")

    targets: dict[str, Target] = {}
    problems = []
    for user, gib in _gib_by_user(options).items():
        try:
            name = _dataset_name(parent, user, options["names"])
            quota = _quota(gib, headroom) if options["state"] == "present" else None
        except DatasetError as error:
            problems.append(f"{user}: {error}")
            continue
        if name in targets:
            problems.append(f"{targets[name].user} and {user} would share {name}. Give one another name in `names`.")
        targets.setdefault(name, Target(user, name, quota))
    if problems:
        raise DatasetError("\n".join(problems))
    return list(targets.values())


def _gib_by_user(options: Mapping[str, Any]) -> dict[str, object]:
    users = options["users"]
    if options["user"] is not None:
        return {options["user"]: options["quota_gib"]}
    if isinstance(users, dict):
        return users
    if options["state"] == "absent" and isinstance(users, list) and all(isinstance(user, str) for user in users):
        return dict.fromkeys(users)
    raise DatasetError(
        "`users` must map each user to GiB, as in {alice@ldap: 200}. With state: absent, a list of user ids will do."
    )


def _dataset_name(parent: str, user: str, names: Mapping[str, object]) -> str:
    login = user.rsplit("@", 1)[0]
    if not login or " " in user or not user.isprintable():
        raise DatasetError(f"{user!r} is not a user id. Give one such as alice@ldap or alice, without spaces.")
    name = names.get(user, f"uq-{login}")
    if not isinstance(name, str) or not NAME.fullmatch(name):
        raise DatasetError(f"{name!r} is not a legal dataset name. Give this user one of A-Za-z0-9._- in `names`.")
    full_name = f"{parent}/{name}"
    if len(full_name) > LONGEST_NAME:
        raise DatasetError(
            f"the dataset's name would have {len(full_name)} characters, and ZFS takes {LONGEST_NAME}. "
            "Give this user a shorter one in `names`."
        )
    return full_name


def _quota(gib: object, headroom: float) -> int | None:
    if gib == "unlimited":
        return None
    fix = f"Give a plain number of GiB from {LEAST_GIB} to {MOST_GIB}, or `unlimited`."
    if gib is None:
        raise DatasetError(f"the quota is missing. {fix}")
    try:
        number = Decimal(str(gib))
        in_range = LEAST_GIB <= number <= MOST_GIB  # NaN raises here.
    except InvalidOperation:
        raise DatasetError(f"the quota {gib!r} is not a number. {fix}") from None
    if not in_range:
        raise DatasetError(f"a quota of {gib} GiB cannot be set. {fix}")
    return round(number * GIB * (100 + Decimal(str(headroom))) / 100)
