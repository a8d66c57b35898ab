# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A fault that an audit found, on either platform."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Final, NamedTuple, TypeAlias

SEVERITIES: Final = ("error", "warning", "info")
_MOST_NAMED = 10
_MOST_REPEATS = 3


class Repeat(NamedTuple):
    """How to word a finding if it recurs in many places, as when one role is granted on many pools."""

    about: str  # what they have in common
    place: str  # this one's
    before: str  # the words before the list of places
    after: str


class Finding(NamedTuple):
    """One fault. Its code, account and `about` identify it from one run to the next; its message may change."""

    code: str
    severity: str
    user: str | None  # the account that it concerns, if it is one
    message: str
    about: str = ""  # the guest, volume, limit or the like, where one code can have several findings
    cause: str = ""  # the message in words that hold for every account which has the same cause
    merged: tuple[str, ...] = ()  # the accounts whose findings this one stands for
    accepted: str | None = None  # why, and until when
    repeat: Repeat | None = None

    @property
    def accounts(self) -> tuple[str, ...]:
        return (self.user,) if self.user else self.merged


# From what the checks found to what is reported.
Review: TypeAlias = Callable[[list[Finding]], list[Finding]]


def summarised(findings: Iterable[Finding]) -> list[Finding]:
    return in_order(one_per_cause(_one_for_many_places(findings)))


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Sort findings, the most severe first, and drop copies."""
    return sorted(set(findings), key=lambda f: (SEVERITIES.index(f.severity), f.code, f.user or "", f.message))


def _one_for_many_places(findings: Iterable[Finding]) -> Iterator[Finding]:
    alike = defaultdict(list)
    for each in findings:
        if each.repeat:
            alike[each.code, each.accepted, each.repeat._replace(place="")].append(each)
        else:
            yield each
    for (_code, _accepted, repeat), group in alike.items():
        places = sorted({each.repeat.place for each in group if each.repeat})
        if len(places) <= _MOST_REPEATS:
            yield from group
            continue
        accounts = sorted({account for each in group for account in each.accounts})
        message = f"{f'{some(accounts)}: ' if accounts else ''}{repeat.before} {some(places)} {repeat.after}"
        user, merged = (accounts[0], ()) if len(accounts) == 1 else (None, tuple(accounts))
        yield group[0]._replace(user=user, merged=merged, message=message, about=repeat.about, cause="", repeat=None)


def one_per_cause(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Merge the findings that have one cause. Mere information stays with each account until there are many."""
    alike = defaultdict(list)
    for each in findings:
        if each.cause:
            alike[each.code, each.severity, each.about, each.cause, each.accepted].append(each)
        else:
            yield each
    for group in alike.values():
        first, accounts = group[0], sorted({account for each in group for account in each.accounts})
        if len(accounts) > (_MOST_NAMED if first.severity == "info" else 1):
            yield first._replace(user=None, message=f"{some(accounts)}: {first.cause}", merged=tuple(accounts))
        else:
            yield from group


def some(names: Collection[object], most: int = _MOST_NAMED) -> str:
    """List the first few names, so that a message stays one line on a large cluster."""
    more = len(names) - most
    return ", ".join(map(str, list(names)[:most])) + (f" and {more} more" if more > 0 else "")


def same_for(others: Collection[object]) -> str:
    """The end of a message that stands for these others too."""
    return f" (the same for {len(others)} more)" if others else ""
