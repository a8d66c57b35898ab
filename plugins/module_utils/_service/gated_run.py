# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What follows the admission of gated tasks: run their modules in order, release the hold, and build one result.

The action plugin does this on the controller. With `async`, the module `quota_admit_job` does it on the host.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Result = dict[str, Any]

HOLD_SECONDS = 900
LONGEST_HOLD = 7 * 24 * 3600
NOTICES = ("warnings", "deprecations")
# The modules report errors only as text: their own, or that of proxmoxer and requests. That text also quotes the names
# of guests and arguments, so a single word such as `timeout` proves nothing.
_NO_ANSWER = re.compile(
    r"timed out|(?:Reached|before) timeout|Unable to retrieve API task|ConnectionPool\(|Connection (?:aborted|broken)"
    r"|(?:^|[=:.]) *(?:50[234]|59\d) "
)


@dataclass(frozen=True)
class AdmittedTask:
    """One admitted task, less the arguments of its module."""

    label: str
    vmid: int | None = None
    corrections: Mapping[str, Any] = field(default_factory=dict)  # replace keys of the module's result
    known_result: Mapping[str, Any] | None = None  # the module is not run, as this is what it would return
    warnings: Sequence[str] = ()
    must_change: bool = False  # it was priced as making a guest, and later steps on what it makes


@dataclass(frozen=True, kw_only=True)
class GatedRun:
    admission: Mapping[str, Any]  # the result of the module `quota_admit`
    steps: Sequence[AdmittedTask]
    is_list: bool  # `tasks`, not `task`
    hold_seconds: float  # how much longer the hold lasts

    def execute(self, run_step: Callable[[int], Result], release: Callable[[str], Result]) -> Result:
        """`run_step` takes the index of a step, and `release` the value of the option `outcome`."""
        if not self.steps:
            return {**self.admission, **({"results": []} if self.is_list else {})}
        results = self._run_steps(run_step)
        hold = self.admission.get("hold")
        released = release("unknown" if results and _may_still_act(results[-1]) else "known") if hold else {}

        # The module's own keys win over the verdict's, so that the task reads as it would without the gate.
        verdict = {name: value for name, value in self.admission.items() if name not in ("msg", "invocation")}
        outcome = self._of_list(results) if self.is_list else {**results[0], "result": _nested(results[0])}
        combined = {**verdict, "hold": released.get("hold", hold), "changed": False, **outcome}
        for kind in NOTICES:
            if notices := [notice for part in (self.admission, *results, released) for notice in part.get(kind) or ()]:
                combined[kind] = notices
        if released.get("failed"):
            ran = f"The task failed: {outcome.get('msg')}" if outcome.get("failed") else "The task ran"
            combined |= {"failed": True, "msg": f"{ran}. The release of its hold failed: {released.get('msg')}"}
        return combined

    def _run_steps(self, run_step: Callable[[int], Result]) -> list[Result]:
        expiry = time.monotonic() + self.hold_seconds
        results: list[Result] = []
        for index, step in enumerate(self.steps):
            result: Result
            if results and self.admission.get("hold") and time.monotonic() > expiry:
                result = {"failed": True, "msg": "The hold expired before its turn. Raise hold_seconds and run again"}
            else:
                result = run_step(index) if step.known_result is None else dict(step.known_result)
            if step.must_change and not result.get("changed") and not result.get("failed"):
                result |= {"failed": True, "msg": f"Another run made guest {step.vmid} meanwhile. Run the list again"}
            if step.warnings:
                result["warnings"] = [*step.warnings, *result.get("warnings", ())]
            if result.get("failed"):
                return [*results, result]
            results.append({**result, **step.corrections})
        return results

    def _of_list(self, results: Sequence[Result]) -> Result:
        items = [
            {"changed": False, "failed": False, "vmid": step.vmid, **_nested(result)}
            for step, result in zip(self.steps, results, strict=False)
        ]
        outcome = {"results": items, "changed": any(item["changed"] for item in items)}
        if not items[-1]["failed"]:
            return {**outcome, "msg": "All tasks ran"}
        label = self.steps[len(items) - 1].label
        message = f"Task {len(items)} of {len(self.steps)} ({label}) failed, and nothing was undone"
        return {**outcome, "failed": True, "msg": f"{message}: {items[-1].get('msg')}"}


def _may_still_act(result: Mapping[str, Any]) -> bool:
    """Whether Proxmox may yet carry out what the module asked for, although the module failed."""
    crashed = "module_stderr" in result
    return bool(result.get("failed") and (crashed or _NO_ANSWER.search(str(result.get("msg")))))


def _nested(result: Mapping[str, Any]) -> Result:
    """Ansible hides an `invocation` below -vvv only at the top of a result."""
    return {name: value for name, value in result.items() if name != "invocation"}
