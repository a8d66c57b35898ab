# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plan the user entries. None is ever deleted, and only one that provisioning created is ever disabled."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from ..._policy.accounts import project_of
from ..._policy.courses import person_of
from ..access.grants import users_named_in
from ..access.snapshot import Snapshot
from ..store.published import Published
from .desired import DesiredState
from .facts import Facts


def named_users(desired: DesiredState) -> set[str]:
    return users_named_in(desired.policy.records.values())


def with_users(state: Snapshot, facts: Facts, desired: DesiredState, warnings: list[str]) -> Snapshot:
    """Create the missing entries, enable those that offboarding disabled, and give an address to those with none."""
    named = named_users(desired)
    missing = named.difference(state.users, facts.spellings)
    warnings += _misspelled(facts, desired, sorted(named.intersection(facts.spellings)))
    if not desired.create_users:
        warnings.extend(
            f"{user} does not exist in Proxmox, and gets no grants. "
            "Provision again once the user is there, or set create_users"
            for user in sorted(missing)
        )
        missing = set()
    enabled = missing | named.intersection(state.created_users)
    users = state.users | missing
    entries = {facts.spellings.get(user, user): email for user, email in desired.policy.emails.items() if user in named}
    emails = {user: email for user, email in entries.items() if user and user in users and user not in state.emails}
    return replace(
        state,
        users=users,
        created_users={**state.created_users, **dict.fromkeys(enabled, True)},
        emails={**state.emails, **emails},
        free_text=state.free_text + "".join(emails.values()),
    )


def without_users(state: Snapshot, desired: DesiredState, in_use: Collection[str], warnings: list[str]) -> Snapshot:
    """With `disable_users`, disable those who leave, unless they are `in_use` as a member or an admin."""
    if not desired.disable_users:
        return state
    disabled = {}
    gone = {*desired.leaving, *desired.renamed}
    people = filter(None, map(person_of, Published(state.pools).readable(gone)))
    for user in sorted({*people, *(account for account in gone if not project_of(account))}):
        if user in in_use:
            warnings.append(f"{user}: not disabled, being still an admin, or in another account")
        elif user in state.created_users:
            disabled[user] = False
        elif user in state.users:
            warnings.append(f"{user}: not disabled, as the entry lacks provisioning's mark. Use `pveum user modify`")
    return replace(state, created_users={**state.created_users, **disabled})


def _misspelled(facts: Facts, desired: DesiredState, users: Collection[str]) -> Iterator[str]:
    accounts = {*facts.published.accounts, *desired.policy.accounts}.difference(desired.leaving, desired.renamed)
    for user in users:
        entry = facts.spellings[user]
        if entry is None:
            yield f"{user}: gets no grants, as several users differ from it only in case. Remove all but one of them"
        elif entry in accounts and user in accounts:
            yield f"{user}: gets no grants, as its realm ignores case and {entry} has a record too. Keep only {entry}"
        else:
            yield (
                f"{user}: its realm ignores case, so the grants go to the user {entry}. "
                f"Write {entry} in the policy, since that is the id under which they log in"
            )
