# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A plan in words: for the diff, the task's result and the audit log."""

from __future__ import annotations

import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..._policy.model import POLICY_POOL
from ..access.snapshot import Snapshot
from ..store.published import Published, shown
from .steps import Step

CLUSTER = "cluster"

_WIDTH = 110


@dataclass
class PlannedChange:
    subject: str  # an account, a member, a Proxmox group as `@name`, a token or the cluster
    before: Mapping[str, Any] = field(default_factory=dict)
    after: Mapping[str, Any] = field(default_factory=dict)
    actions: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        return [*dict.fromkeys(self.actions), *_differences(self.before, self.after)]

    def facts(self) -> dict[str, Any]:
        user = None if self.subject == CLUSTER else self.subject
        return {"user": user, "before": self.before, "after": self.after, "actions": self.actions}


Changes: TypeAlias = Mapping[str, PlannedChange]


def note(changes: dict[str, PlannedChange], subject: str, *actions: str) -> None:
    changes.setdefault(subject, PlannedChange(subject)).actions.extend(actions)


def changes_of(before: Snapshot, after: Snapshot, steps: Iterable[Step]) -> Changes:
    old, new = _pools(before), _pools(after)
    changes: dict[str, PlannedChange] = {}
    for step in steps:
        for subject in step.subjects or [CLUSTER]:
            if subject not in changes:
                changes[subject] = PlannedChange(
                    subject, shown(before.pools, old.get(subject)), shown(after.pools, new.get(subject))
                )
            changes[subject].actions.append(step.words)
    holders = Published(before.pools).holders if changes else {}
    for account, change in changes.items():
        if (pool := new.get(account)) and (former := holders.get(pool, account)) != account:
            change.before = shown(before.pools, old.get(former))
            change.actions.append(f"take pool {pool} over from {former}")
    return changes


def render(changes: Changes, notes: Iterable[str] = ()) -> str:
    """Users with the same change share one entry."""
    alike = defaultdict(list)
    for change in changes.values():
        pool = change.after.get("pool") or change.before.get("pool")
        own = re.compile(rf"(?<![\w-]){re.escape(pool)}(?![\w-])") if pool else None
        alike[tuple(own.sub("<pool>", line) if own else line for line in change.lines())].append(change)
    text = []
    for lines, same in alike.items():
        subjects = ", ".join(sorted(change.subject for change in same))
        heading = f"{len(same)} users: {subjects}" if len(same) > 1 else subjects
        text += textwrap.wrap(heading, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        text += [f"    {line}" for line in (lines if len(same) > 1 else same[0].lines())]
    return "".join(f"{line}\n" for line in (*text, *notes))


def _pools(snapshot: Snapshot) -> dict[str, str]:
    return {CLUSTER: POLICY_POOL, **{user: pool for pool, user in Published(snapshot.pools).owners.items()}}


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    old, new = dict(_flat(before)), dict(_flat(after))
    for key in sorted(old.keys() | new.keys()):
        was, becomes = old.get(key), new.get(key)
        if was is None or becomes is None:
            yield f"+ {key}: {_shown(becomes)}" if was is None else f"- {key}: {_shown(was)}"
        elif isinstance(was, list) and isinstance(becomes, list) and key != "vmid-range":
            yield from (f"- {key}: {item}" for item in was if item not in becomes)
            yield from (f"+ {key}: {item}" for item in becomes if item not in was)
        elif was != becomes:
            yield f"~ {key}: {_shown(was)} -> {_shown(becomes)}"


def _flat(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace('"', "")
