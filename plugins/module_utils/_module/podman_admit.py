# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""`quota_admit` on Podman: from the module's options to its result."""

from __future__ import annotations

from functools import partial
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._core.verdict import Verdict
from .._podman.admission import WorkspaceAdmission, release, require_labels
from .._podman.client import Podman
from .._podman.request import parse_request
from .._podman.store import actor
from .._podman.values import user_name
from .._podman.workspaces import labels_for
from .._service.decisions import admit_and_log
from .audit_log import AuditLog


def run(module: AnsibleModule) -> dict[str, Any]:
    audit = AuditLog(module, actor())
    return _release(module, audit) if module.params["state"] == "released" else _admit(module, audit)


def _admit(module: AnsibleModule, audit: AuditLog) -> dict[str, Any]:
    options = module.params
    user, request = user_name(options["user"]), parse_request(options)
    facts = {"platform": "podman", "user": user, "state": options["state"], "workspace": request.name}

    def admit() -> Verdict:
        admission = WorkspaceAdmission(Podman(options), options["state_path"], user, request, options["hold_seconds"])
        return admission.decide(holding=options["state"] == "held" and not module.check_mode)

    verdict = admit_and_log(audit, facts, admit, partial(release, options["state_path"], user))
    return {
        **verdict.document(),
        "changed": options["state"] == "held" and verdict.admitted and bool(verdict.growth),
        "msg": verdict.message or f"{user}: admitted",
        "labels": labels_for(user, request.size) if request.size and verdict.admitted else {},
    }


def _release(module: AnsibleModule, audit: AuditLog) -> dict[str, Any]:
    options = module.params
    hold = release(options["state_path"], options["user"], options["hold"], dry_run=module.check_mode)
    if hold:
        audit.record("release", platform="podman", user=hold.user, hold=hold.id)
        require_labels(Podman(options), hold)
    return {**Verdict().document(), "changed": hold is not None}
