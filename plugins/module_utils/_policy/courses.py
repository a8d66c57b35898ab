# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""`separate-accounts`, which makes each user of a policy a project of one member, and the policy's `budget`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from . import accounts, names
from .keys import FORMERLY, MEMBERS
from .model import Record
from .places import Place, shown
from .records import Layer

SEPARATE = "separate-accounts"
BUDGET = "budget"


def separate_account(policy: str | None, user: str) -> str:
    return accounts.of_project(f"{policy}.{names.login(user)}")


def person_of(record: Record) -> str | None:
    """The user whose separate account this is. None for any other record."""
    user, *others = record.members or [""]
    return user if user and not others and record.account == separate_account(record.policy, user) else None


def check_name(parts: Mapping[str, Any], top: Place) -> None:
    """Check that the policy's name can go into those of its separate accounts, and be that of its budget."""
    name = parts.get("name")
    for key in filter(parts.get, (SEPARATE, BUDGET)):
        if name is None:
            (top / key).report("needs the policy to have a `name`, such as physics-101")
        elif not names.PROJECT.matches(name):
            (top / key).report(
                f"cannot go with the `name` {shown(name)}: use {names.PROJECT.rule}, "
                f"up to {names.PROJECT.longest} characters"
            )
        else:
            continue
        top.raise_problems()
    if parts.get(BUDGET) and name in parts.get("groups", {}):
        (top / BUDGET).report(f"is the group {name}, which `groups` has too; rename that one")


def separate_accounts(policy: str, users: Iterable[str], projects: Collection[str], at: Place) -> dict[str, str]:
    """Name each user's separate account, and report a name that is not legal or is taken."""
    owners = {accounts.of_project(name): f"projects.{name}" for name in projects}
    found = {}
    for user in users:
        account = separate_account(policy, user)
        name = accounts.project_of(account) or ""
        if not names.PROJECT.matches(name):
            (at / user).report(
                f"would get the account {shown(name)}, but such a name has only {names.PROJECT.rule}, up to "
                f"{names.PROJECT.longest} characters; shorten the policy's `name`, or give this user an entry under "
                "`projects` instead"
            )
        elif (owner := owners.setdefault(account, user)) != user:
            (at / user).report(
                f"would get the account {name}, as does {owner}; give one of them an entry under `projects` instead"
            )
        else:
            found[user] = account
    return found


def as_project(policy: str, user: str, layers: Iterable[Layer]) -> list[Layer]:
    """A user's layers as those of their separate account. That keeps its name if only the realm changes."""
    converted = [dict(layer) for layer in layers]
    for layer in converted:
        if (old := layer.pop(FORMERLY, None)) and names.login(old) != names.login(user):
            layer[FORMERLY] = separate_account(policy, old)
    return [*converted, {MEMBERS: [user]}]
