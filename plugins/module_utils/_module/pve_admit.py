# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""`quota_admit` on Proxmox: from the module's options to its result.

Ansible compiles a module anew on every run, so an admission and a release each import only what they need.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from ansible.module_utils.basic import AnsibleModule

from .._core.errors import QuotaError
from .._core.verdict import Verdict
from .._pve.api.connection import connect, identity
from .audit_log import AuditLog

if TYPE_CHECKING:
    from .._pve.admission.case import Requests


def run(module: AnsibleModule) -> dict[str, Any]:
    audit = AuditLog(module, identity(module.params))
    return _release(module, audit) if module.params["state"] == "released" else _admit(module, audit)


def _admit(module: AnsibleModule, audit: AuditLog) -> dict[str, Any]:
    from .._pve.admission.case import Question
    from .._pve.admission.protocol import Admission

    options = module.params
    holding = options["state"] == "held" and not module.check_mode
    question = Question(
        options["user"], _subject(options), options["hold_seconds"] if holding else None, options["policy_file"]
    )
    client = connect(options)
    facts = {"user": question.user, "state": options["state"], "operation": _operation(options)}
    try:
        decision = Admission(client, question).decide()
    except QuotaError as error:
        audit.record("decision", **facts, verdict="error", message=str(error))
        raise
    verdict = decision.verdict
    document = {**verdict.document(), "vmid": decision.vmid}
    audit.record("decision", **facts, verdict="admitted" if verdict.admitted else "denied", **document)
    would_hold = options["state"] == "held" and verdict.admitted and decision.needs_hold
    return {**document, "changed": would_hold, "msg": verdict.message or f"{question.user}: admitted"}


def _release(module: AnsibleModule, audit: AuditLog) -> dict[str, Any]:
    from .._pve.admission.release import release

    options = module.params
    if not options["hold"]:  # as after a request with no growth
        return {**Verdict().document(), "changed": False}
    known = options["outcome"] == "known"
    done = release(connect(options), options["user"], options["hold"], outcome_known=known, dry_run=module.check_mode)
    audit.record("release", user=done.user, hold=options["hold"], kept=done.kept, stray=done.stray)
    if done.kept:
        module.warn(done.kept)
    result = {
        **Verdict(hold=options["hold"] if done.kept else None, pool=done.pool).document(),
        "changed": done.changed,
    }
    return {**result, "failed": True, "msg": done.stray} if done.stray else result


def _operation(options: Mapping[str, Any]) -> str:
    return str(options["request"]["operation"]) if options["request"] else "task" if options["task"] else "resources"


def _subject(options: Mapping[str, Any]) -> Requests | Mapping[str, Any]:
    from .._pve.pricing.request import Request

    if options["task"] is not None:
        from .._pve.gated.intent import resolve

        return partial(resolve, options["task"])
    if options["request"] is None:
        return dict(options["resources"])
    given = options["request"]
    if given["name"] is not None:
        raise QuotaError("request.name is for platform: podman. On Proxmox a guest's name goes in request.params")
    request = Request(given["operation"], given["type"], given["node"], given["vmid"], given["params"] or {})
    return lambda _case: [request]
