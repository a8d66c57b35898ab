# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A user's record on a workspace host: quota and flags. Here a limit of 0 is unlimited."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from .._core.amounts import UNLIMITED, Limit
from .._core.errors import QuotaError
from .._core.meters import Dimension, Limits, Meter
from .._core.verdict import Violation
from .._policy.values import NO_LIMIT, is_word
from .dimensions import DIMENSIONS
from .values import keyed, number, user_name

_LIMITS = {dimension.usage_key: dimension for dimension in DIMENSIONS}
_FLAGS = ("admin", "disabled")
# The spellings that Ansible takes for a boolean option.
_TRUE = {"true", "t", "yes", "y", "on", "1", "1.0"}
_FALSE = {"false", "f", "no", "n", "off", "0", "0.0"}


@dataclass(frozen=True)
class WorkspaceRecord:
    quota: Mapping[str, float] | None = None
    admin: bool = False
    disabled: bool = False

    @property
    def limits(self) -> Limits:
        return Limits({Meter(dimension): self._limit(dimension) for dimension in DIMENSIONS})

    def _limit(self, dimension: Dimension) -> Limit:
        if self.quota is None:
            return UNLIMITED if self.admin else 0
        # Rounded up, or a tiny limit would become none.
        return math.ceil(Fraction(str(self.quota[dimension.usage_key])) * dimension.unit) or UNLIMITED

    def refusal(self, user: str) -> Violation | None:
        """Why this user is denied whatever they ask for, or None."""
        if self.disabled:
            message = f"{user}: is disabled on this host. Enable them with `disabled: false` in cows_user_quota"
            return Violation(dimension="disabled", message=message)
        if self.quota is None and not self.admin:
            message = f"{user}: has no quota on this host. Give them one with cows_user_quota"
            return Violation(dimension="record", message=message)
        return None


def parse_quota(value: object, place: str) -> dict[str, float] | None:
    """Read a quota. One that names no limit is None, so that an empty one never grants everything."""
    given = keyed(value, _LIMITS, place)
    if not given:
        return None
    return {key: _figure(dimension, given.get(key, 0), f"{place}.{key}") for key, dimension in _LIMITS.items()}


def _figure(dimension: Dimension, value: object, place: str) -> float:
    figure = number(
        0 if is_word(value, NO_LIMIT) else value, place, fractional=dimension.fractional, unit=dimension.unit
    )
    return int(figure) if figure.denominator == 1 else float(figure)


def parse_users(users: object) -> dict[str, WorkspaceRecord]:
    """Read each user's record, and report the mistakes of all of them at once."""
    if not isinstance(users, Mapping):
        raise QuotaError("users must map each user's name to their quota, such as `alice: {cpus: 4}`")
    records, problems = {}, []
    for user, entry in users.items():
        try:
            records[user_name(user)] = _parse_entry(entry, f"users.{user}")
        except QuotaError as error:
            problems.append(str(error))
    if problems:
        raise QuotaError("\n".join(problems))
    return records


def _parse_entry(entry: object, place: str) -> WorkspaceRecord:
    given = keyed(entry, [*_LIMITS, "quota", *_FLAGS], place)
    flags = {flag: _flag(given.pop(flag, False), f"{place}.{flag}") for flag in _FLAGS}
    if "quota" not in given:
        return WorkspaceRecord(parse_quota(given, place), **flags)
    if len(given) > 1:
        raise QuotaError(f"{place} has limits both under `quota` and beside it. Put them in one place")
    return WorkspaceRecord(parse_quota({} if given["quota"] is None else given["quota"], f"{place}.quota"), **flags)


def _flag(value: object, place: str) -> bool:
    word = str(value).strip().lower()
    if word not in _TRUE | _FALSE:
        raise QuotaError(f"{place} must be true or false, not {value!r:.80}")
    return word in _TRUE


def zero_limits(entry: Mapping[str, object]) -> list[str]:
    """The limits that a valid quota or record gives as 0. Their author may have meant "none at all"."""
    given = keyed(entry, [*_LIMITS, "quota", *_FLAGS], "quota")
    if isinstance(quota := given.get("quota"), Mapping):
        return zero_limits(quota)
    figures = [(key, each) for key, each in _LIMITS.items() if key in given and not is_word(given[key], NO_LIMIT)]
    return [key for key, dimension in figures if not _figure(dimension, given[key], key)]
