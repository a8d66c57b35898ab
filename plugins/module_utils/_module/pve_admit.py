# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""`quota_admit` on Proxmox: from the module's options to its result.

Ansible compiles a module anew on every run, so an admission and a release each import only what they need.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ansible.module_utils.basic import AnsibleModule

from .._core.errors import BadRequestError
from .._core.verdict import Verdict
from .._policy import accounts
from .._pve.admission.release import WorkOutcome, release
from .._pve.api.client import Client
from .._pve.api.connection import identity
from .._service.decisions import admit_and_log, who_pays
from .audit_log import AuditLog
from .pve_connection import connect, open_audit_log

if TYPE_CHECKING:
    from .._pve.admission.question import Decision
    from .._pve.pricing.request import Request

LISTS = {"request": "requests", "task": "tasks"}


def run(module: AnsibleModule) -> dict[str, Any]:
    audit = open_audit_log(module)
    return _release(module, audit) if module.params["state"] == "released" else _admit(module, audit)


def _admit(module: AnsibleModule, audit: AuditLog) -> dict[str, Any]:
    options, account = module.params, _account(module.params)
    client, holding = connect(options), options["state"] == "held" and not module.check_mode
    facts = {**who_pays(account, options["user"]), "state": options["state"], "operation": _operation(options)}
    result: dict[str, Any] = {}

    def admit() -> Verdict:
        decision, resolved = _decide(client, options, holding=holding)
        listed, vmids = any(options[name] is not None for name in LISTS.values()), list(decision.vmids)
        guests = {"vmid": None, "vmids": vmids} if listed else {"vmid": next(iter(vmids), None)}
        facts.update(guests)
        result.update(guests, digests={str(vmid): digest for vmid, digest in decision.digests.items()})
        result.update({"resolved": resolved} if resolved else {})  # the action plugin takes it out of the result
        result["changed"] = options["state"] == "held" and decision.verdict.admitted and decision.needs_hold
        return decision.verdict

    verdict = admit_and_log(audit, facts, admit, partial(release, client, account))
    return {**verdict.document(), **result, "msg": verdict.message or f"{account}: admitted"}


def _decide(client: Client, options: Mapping[str, Any], *, holding: bool) -> tuple[Decision, list[dict[str, Any]]]:
    """The decision and, for each gated task, the guests and warnings that the action plugin needs to run it."""
    from .._pve.admission.admit import admit
    from .._pve.admission.question import Purpose, Question

    question = Question(
        str(_account(options)),
        [_request(given) for given in _items(options, "request")],
        options["resources"],
        actor=options["user"],
        hold_seconds=options["hold_seconds"] if holding else None,
        policy_file=options["policy_file"],
    )
    if not (tasks := _items(options, "task")):
        return admit(client, question), []

    from .._pve.gated.intent import Intent
    from .._pve.gated.tasks import admit_tasks

    question = replace(question, purpose=Purpose.TASK, caller=identity(options))
    decision, resolved = admit_tasks(client, question, [Intent.parse(task) for task in tasks])
    documents = [{name: value for name, value in vars(task).items() if name != "requests"} for task in resolved]
    return replace(decision, vmids=[task.vmid for task in resolved]), documents


def _release(module: AnsibleModule, audit: AuditLog) -> dict[str, Any]:
    options = module.params
    if not options["hold"]:  # as after a request with no growth
        return {**Verdict().document(), "changed": False}
    outcome = WorkOutcome(options["outcome"])
    done = release(connect(options), _account(options), options["hold"], outcome, dry_run=module.check_mode)
    who = who_pays(done.account, options["user"])
    audit.record("release", **who, hold=options["hold"], kept=done.kept, stray=done.outside_pool)
    if done.kept:
        module.warn(done.kept)
    result = {
        **Verdict(hold=options["hold"] if done.kept else None, pool=done.pool).document(),
        "changed": done.changed,
    }
    return {**result, "failed": True, "msg": done.outside_pool} if done.outside_pool else result


def _account(options: Mapping[str, Any]) -> str | None:
    return accounts.of_project(options["project"]) if options["project"] else options["user"]


def _items(options: Mapping[str, Any], name: str) -> list[Mapping[str, Any]]:
    """The requests or tasks as a list, whether the option for one is given or that for several."""
    return [options[name]] if options[name] is not None else options[LISTS[name]] or []


def _operation(options: Mapping[str, Any]) -> str:
    if options["request"]:
        return str(options["request"]["operation"])
    return next(name for name in ("requests", "task", "tasks", "resources") if options[name] is not None)


def _request(given: Mapping[str, Any]) -> Request:
    from .._pve.pricing.request import Request

    if given["name"] is not None:
        raise BadRequestError("request.name is for platform: podman. On Proxmox a guest's name goes in request.params")
    return Request(given["operation"], given["type"], given["node"], given["vmid"], given["params"] or {})
