# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Act on accounts whose last day has passed: leave them the right to look, and then stop their guests."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from ..._host.audit_log import AuditLogError, AuditWriter
from ..._policy.model import DamagedRecordError, Policy, Record
from ..access.grants import holder_of, holders_of, is_ours
from ..api.cluster import Cluster
from ..provisioning.apply import Outcome
from ..provisioning.changes import Changes, note
from ..provisioning.desired import DesiredState
from ..provisioning.reconcile import Run, prepare, reconcile
from ..store.published import published_in
from ..store.selection import Selection
from .shutdown import Shutdown, plan_shutdowns, shut_down
from .under_way import wait_for_new_guests

_EVENT = "expiry"


@dataclass(frozen=True)
class Expiry:
    records: Mapping[str, Record]  # of the accounts that are past their last day, whether or not they needed anything
    changes: Changes
    warnings: list[str]
    outcome: Outcome | None = None  # None if nothing was to be written
    unfinished: Collection[str] | None = None  # the accounts whose guests are not all stopped. None if none was tried


def expire(cluster: Cluster, selection: Selection, timeout: int, audit: AuditWriter, *, write: bool) -> Expiry:
    """Lock the accounts that are past their last day, and stop their guests. Without `write`, only plan that."""
    published = published_in(cluster)
    warnings = selection.warnings(published)
    chosen = selection.accounts(published) if selection else published.accounts
    if not (records := expired_records(cluster, chosen, warnings)):
        return Expiry({}, {}, warnings)
    expiry = lock_accounts(cluster, records, timeout, audit, write=write)
    return replace(expiry, warnings=warnings + expiry.warnings)


def lock_accounts(
    cluster: Cluster,
    accounts: Collection[str],
    timeout: int,
    audit: AuditWriter,
    is_spared: Callable[[Cluster, str, int], bool] = lambda _cluster, _account, _vmid: False,
    *,
    write: bool,
) -> Expiry:
    """Take away the access of these accounts and stop their guests, but for those that are extended meanwhile."""

    def locked(now: Cluster) -> DesiredState:
        # Each record keeps its policy's name.
        return DesiredState(Policy(expired_records(now, accounts, [])), take_over=True, create_users=False)

    # Access goes first, or its people could start the guests again.
    if write:
        run, outcome = reconcile(cluster, locked, audit)
    else:
        run, outcome = prepare(cluster, locked(cluster), will_write=False), None
    records = run.desired.policy.records
    warnings = [*run.warnings, *_other_grants(run, records)]
    if outcome and outcome.error:
        return Expiry(records, run.changes, warnings, outcome)

    cluster, errors = wait_for_new_guests(cluster, records.values()) if write else (cluster, [])
    records = expired_records(cluster, records, warnings)
    owners = {vmid: record for record in records.values() for vmid in cluster.members(record.pool)}
    shutdowns = plan_shutdowns(cluster, [vmid for vmid in owners if not is_spared(cluster, owners[vmid].account, vmid)])
    if write:
        shut_down(cluster.client, shutdowns, timeout)
    errors += [f"{owners[vmid].account}, guest {vmid}: {each.error}" for vmid, each in shutdowns.items() if each.error]
    changes = dict(run.changes)
    for vmid, each in shutdowns.items():
        if actions := each.done if write else each.planned:
            note(changes, owners[vmid].account, *actions)
    if not write:
        return Expiry(records, changes, warnings + errors)
    unfinished = {line.partition(", guest ")[0] for line in errors}
    try:
        audit.record_all(_EVENT, [_facts(owners[vmid], each) for vmid, each in shutdowns.items()])
    except AuditLogError as error:
        errors.append(str(error))
    message = "\n".join(["Access is taken away, but not all is done. Fix this, and run again:", *errors])
    return Expiry(records, changes, warnings, Outcome(bool(changes), message if errors else None), unfinished)


def expired_records(cluster: Cluster, accounts: Iterable[str], warnings: list[str]) -> dict[str, Record]:
    """Find the records that are past their last day. Each is given as it will be once it is locked."""
    published, expired = published_in(cluster), {}
    for account in sorted(accounts):
        try:
            record = published.record(account)
        except DamagedRecordError as error:
            warnings.append(f"{account}: left alone, as it is not known whether the record has expired. {error}")
            continue
        if record is None:
            warnings.append(f"{account} has no record; is the name spelled right?")
        elif record.last_day and record.last_day < cluster.today:
            locked_on = record.locked_on if record.locked else None
            expired[account] = replace(record, expired_after=record.last_day, locked_on=locked_on or cluster.today)
    return expired


def _other_grants(run: Run, records: Mapping[str, Record]) -> Iterator[str]:
    """Warn about roles on the pool that are not ours to revoke. Provisioning warns about those on single guests."""
    by_path = {f"/pool/{record.pool}": record for record in records.values()}
    for grant in run.plan[-1].acl:
        record = by_path.get(grant.path)
        theirs = record and holders_of(record, {}).get(holder_of(grant))
        if theirs and theirs.locked and not is_ours(grant) and grant.role != "NoAccess":
            yield f"{grant.who}: keeps the role {grant.role} on {grant.path}. To end that: {grant.removal}"


def _facts(record: Record, shutdown: Shutdown) -> dict[str, object]:
    return {
        "verdict": "interrupted" if shutdown.error else "applied",
        "user": record.account,
        "last_day": str(record.last_day),
        "vmid": shutdown.vmid,
        "actions": shutdown.done,
        "error": shutdown.error,
    }
