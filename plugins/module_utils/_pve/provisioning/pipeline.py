# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The account and token that pipelines use."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ..._core.errors import QuotaError
from ..._host.audit_log import AuditWriter
from ..._host.signals import StopSignals
from ..._policy import names
from ..._policy.accounts import ROOT
from ..._policy.model import HOLDS_POOL, POLICY_POOL
from ..access.permissions import Access
from ..access.roles import ADMIT, BACKUPS, DEPLOY, HOLDS, PIPELINE_ROLES, SUPPLY
from ..access.snapshot import TOKEN, USER, Grant, Snapshot, read_snapshot
from ..access.spellings import read_realms
from ..api.client import ApiError, Client
from ..api.cluster import Cluster
from ..api.formats import token_user
from ..store.leases import LEASES_POOL
from ..store.retired import RETIRED_POOL
from .apply import Outcome, apply, checked_steps, require_log_room, write
from .changes import Changes, changes_of
from .plan import Plan, with_own_pools
from .refusals import unknown_realms
from .steps import Step

Warn: TypeAlias = Callable[[str], object]

_TOKEN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9._-]+")
# In the secret file from before a token is made until its secret is there. If it stays, nobody ever saw that secret.
_AWAITED = "userquota/1 awaiting the secret"

# A deeper ACL replaces inherited roles, so UQ-Admit is repeated on each.
_ADMIT_ONLY = {"/": [ADMIT], f"/pool/{HOLDS_POOL}": [ADMIT, HOLDS]}
_DELETES = {**_ADMIT_ONLY, f"/pool/{RETIRED_POOL}": [ADMIT, HOLDS]}
_WITH_BACKUPS = {**_DELETES, "/": [ADMIT, BACKUPS], f"/pool/{LEASES_POOL}": [ADMIT, HOLDS]}  # as a gateway needs
_WITH_GUESTS = {**_DELETES, "/": [ADMIT, SUPPLY], "/pool": [ADMIT, DEPLOY], f"/pool/{POLICY_POOL}": [ADMIT]}


@dataclass(frozen=True)
class PipelineAccount:
    user: str
    token_name: str
    manage_guests: bool = True
    read_backups: bool = False

    def __post_init__(self) -> None:
        if not names.USER.matches(self.user) or "!" in self.user or self.user == ROOT:
            raise QuotaError(f"{self.user!r} cannot be a pipeline account; give it an id of its own, such as ci@pve")
        if not _TOKEN_NAME.fullmatch(self.token_name):
            raise QuotaError(f"{self.token_name!r} is no token name: a letter, then letters, digits or ._-")

    @property
    def token(self) -> str:
        return f"{self.user}!{self.token_name}"

    @property
    def roles(self) -> dict[str, list[str]]:
        return _WITH_GUESTS if self.manage_guests else _WITH_BACKUPS if self.read_backups else _ADMIT_ONLY


class PipelineRun(NamedTuple):
    client: Client
    steps: list[Step]
    changes: Changes
    secret_file: Path | None  # only if a token is created


def prepare(
    cluster: Cluster,
    account: PipelineAccount,
    secret_file: Path | None,
    warn: Warn,
    *,
    regenerate: bool,
    will_write: bool,
) -> PipelineRun:
    """Make every check, and write nothing. Without a `secret_file`, the token is removed."""
    snapshot = read_snapshot(cluster)
    if secret_file is None:
        plan, stored = plan_removal(snapshot, account), ""
    else:
        if account.user not in snapshot.users:
            for problem in unknown_realms([account.user], read_realms(cluster)):
                raise QuotaError(problem)
        stored = _read(secret_file)
        plan = plan_account(snapshot, account, renew=regenerate or stored == _AWAITED)
    steps = checked_steps(cluster, plan, will_write=will_write)
    creates_token = any(map(_creates_token, steps))
    if secret_file and not creates_token and not stored:
        warn(
            f"The token {account.token} exists, but {secret_file} has no secret, and Proxmox shows one only once. "
            "If it is lost, set regenerate, and give the new one to every pipeline"
        )
    changes = changes_of(snapshot, plan[-1], steps)
    return PipelineRun(cluster.client, steps, changes, secret_file if creates_token else None)


def carry_out(run: PipelineRun, audit: AuditWriter, warn: Warn) -> Outcome:
    require_log_room(audit, run.changes)
    if run.secret_file:
        if _read(run.secret_file) not in ("", _AWAITED):
            warn(f"{run.secret_file} held an earlier secret, which is now in {_set_aside(run.secret_file)}")
        _store(run.secret_file, _AWAITED)
    with StopSignals() as signals:
        return apply(run.steps, partial(_send, run.client, run.secret_file), run.changes, audit, signals)


def plan_account(snapshot: Snapshot, account: PipelineAccount, *, renew: bool) -> Plan:
    """Plan the account. Its token has separate privileges, so nothing else that its user is given reaches it."""
    wanted = {
        Grant(path, who, role, kind): True
        for who, kind in ((account.user, USER), (account.token, TOKEN))
        for path, roles in account.roles.items()
        for role in roles
    }
    holders = {account.user, account.token}
    acl = {
        grant: flag
        for grant, flag in snapshot.acl.items()
        if grant in wanted or grant.who not in holders or grant.role not in PIPELINE_ROLES
    }
    cleared = replace(snapshot, acl=acl)
    _refuse_to_reduce(cleared, account)
    if renew:
        cleared = _without_token(cleared, account)
    given = replace(
        with_own_pools(cleared),
        users=cleared.users | {account.user},
        tokens={**cleared.tokens, account.token: True},
        roles={**cleared.roles, **PIPELINE_ROLES},
        acl={**cleared.acl, **wanted},
    )
    return snapshot, cleared, given


def plan_removal(snapshot: Snapshot, account: PipelineAccount) -> Plan:
    state = _without_token(snapshot, account)
    if account.user not in map(token_user, state.tokens):  # others would lose their privileges
        acl = {g: flag for g, flag in state.acl.items() if g.who != account.user or g.role not in PIPELINE_ROLES}
        state = replace(state, acl=acl)
    return snapshot, state


def _without_token(state: Snapshot, account: PipelineAccount) -> Snapshot:
    return replace(
        state,
        tokens={token: separate for token, separate in state.tokens.items() if token != account.token},
        acl={grant: flag for grant, flag in state.acl.items() if grant.who != account.token},
    )


def _refuse_to_reduce(state: Snapshot, account: PipelineAccount) -> None:
    others = {grant: flag for grant, flag in state.acl.items() if grant.role not in PIPELINE_ROLES}
    access = Access(replace(state, acl=others, roles={**state.roles, **PIPELINE_ROLES}))
    for path, roles in account.roles.items():
        new = any(Grant(path, account.user, role) not in state.acl for role in roles)
        if new and (lost := access.lost(account.user, path, roles, propagate=True)):
            raise QuotaError(
                f"{account.user} would lose {min(lost)} on {path}, as a grant there replaces the inherited "
                f"{', '.join(sorted(access.roles(account.user, path)))}. Give pipelines an account of their own"
            )


def _creates_token(step: Step) -> bool:
    return step.method == "POST" and "privsep" in step.params


def _send(client: Client, secret_file: Path | None, step: Step) -> None:
    if not (secret_file and _creates_token(step)):
        write(client, step)
        return
    reply = client.write(step.method, step.path, step.params)
    if not isinstance(reply, dict) or not reply.get("value"):
        raise ApiError(step.method, step.path, None, "the reply holds no secret")
    _store(secret_file, f"{reply['value']}\n")


def _read(secret_file: Path) -> str:
    try:
        return secret_file.read_text(errors="replace").strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise QuotaError(f"Cannot read the secret_file {secret_file}: {error.strerror}") from error


def _set_aside(secret_file: Path) -> Path:
    """Rename the file, since the old secret may be that of the same account on another cluster."""
    try:
        return secret_file.rename(f"{secret_file}.{time.time_ns()}~")
    except OSError as error:
        raise QuotaError(f"Cannot set the old secret_file {secret_file} aside: {error.strerror}") from error


def _store(secret_file: Path, text: str) -> None:
    try:
        secret_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(secret_file, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            os.fchmod(file.fileno(), 0o600)
            file.write(text)
    except OSError as error:
        raise QuotaError(f"Cannot write the secret_file {secret_file}: {error.strerror}") from error
