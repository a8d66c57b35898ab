# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From the options of a `quota_admit` with `task` or `tasks` to the module calls that it comes to. No I/O."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ansible.module_utils.common.validation import check_type_int

from ..module_utils._core.errors import QuotaError
from ..module_utils._service.gated_run import HOLD_SECONDS, LONGEST_HOLD, AdmittedTask, GatedRun
from . import podman
from .proxmox import connection, tasks
from .translated import TranslatedTask
from .wrapped import PLATFORMS, TaskReader, WrappedTask

ADMIT = "userquota.core.quota_admit"

_SUBJECTS = ("task", "tasks", "request", "requests", "resources", "hold")
_PER_FURTHER_TASK = 300  # seconds that the hold of a list lasts longer by default


class ModuleCall(NamedTuple):
    module: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Gate:
    options: Mapping[str, Any]  # of the module `quota_admit`, for both the admission and the release
    is_list: bool
    wrapped: Sequence[WrappedTask]
    translated: Sequence[TranslatedTask]
    # What each wrapped module gets beside its own arguments.
    arguments: Mapping[str, Any] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Mapping[str, Any], reader: TaskReader, environment: Mapping[str, Any], *, local: bool) -> Gate:
        """Read and translate the tasks. `environment` is what the controller knows of that of their modules."""
        _check_options(given)
        is_list = "tasks" in given
        options = {name: value for name, value in given.items() if name not in _SUBJECTS}
        wrapped: list[WrappedTask] = []
        translated: list[TranslatedTask] = []
        for number, written in enumerate(given["tasks"] if is_list else [given["task"]], 1):
            try:
                platform = wrapped[0].platform if wrapped else given.get("platform")
                wrapped.append(reader.read(written, platform, number - 1 if is_list else None))
                translated.append(_translate(wrapped[-1], options))
            except QuotaError as error:
                raise QuotaError(f"Task {number} of `tasks`: {error}" if is_list else str(error)) from error
        needed = max(HOLD_SECONDS + _PER_FURTHER_TASK * (len(wrapped) - 1), reader.task.async_val or 0)
        if options.get("hold_seconds") is None and needed > HOLD_SECONDS:
            options["hold_seconds"] = min(needed, LONGEST_HOLD)
        if wrapped and wrapped[0].platform == "podman":
            options["platform"] = "podman"
            return cls(options, is_list, wrapped, translated)

        defaults = reader.defaults(ADMIT)
        explicit = {name: value for name, value in options.items() if defaults.get(name) != value}
        shared = connection.shared_options(
            [[explicit, *(task.given for task in wrapped)], [options], [task.defaults for task in wrapped]],
            environment,
            local=local,
        )
        arguments, variables = connection.for_module(shared, environment)
        return cls(options | shared, is_list, wrapped, translated, arguments, variables)

    @property
    def question(self) -> dict[str, Any]:
        """The arguments of the admission."""
        asked = [task.admission["task"] for task in self.translated]
        return {**self.options, **({"tasks": asked} if self.is_list else {"task": asked[0]})}

    def plan(self, admission: Mapping[str, Any], check_mode: bool, elapsed: float) -> tuple[GatedRun, list[ModuleCall]]:
        """What to run after an admission that took `elapsed` seconds: nothing, if that was all or it did not admit."""
        verdict = dict(admission)
        resolved = verdict.pop("resolved", None) or [{}] * len(self.wrapped)
        can_run = not check_mode or all(task.supports_check_mode for task in self.translated)
        steps, calls = [], []
        if verdict.get("admitted") and not verdict.get("failed") and can_run and self.options.get("state") != "checked":
            for index, (task, own) in enumerate(zip(self.translated, resolved, strict=True)):
                wrapped, found = self.wrapped[index], {**verdict, **own}
                later = [vmid for other in resolved[index + 1 :] for vmid in (other.get("vmid"), other.get("source"))]
                step = AdmittedTask(
                    wrapped.label,
                    found.get("vmid"),
                    task.corrections(found),
                    task.known_result(found),
                    own.get("warnings", ()),
                    must_change=bool(own.get("creates") and own["vmid"] in later),
                )
                steps.append(step)
                calls.append(ModuleCall(wrapped.module, {**task.arguments(found), **self.arguments}))
        elif warnings := [warning for own in resolved for warning in own.get("warnings", ())]:
            verdict["warnings"] = [*verdict.get("warnings", ()), *warnings]
        seconds_left = check_type_int(self.options.get("hold_seconds") or HOLD_SECONDS) - elapsed if steps else 0
        return GatedRun(admission=verdict, steps=steps, is_list=self.is_list, hold_seconds=seconds_left), calls

    def release(self, hold: str, outcome: str) -> ModuleCall:
        # Podman acts before its module returns, or not at all.
        unknown = outcome == "unknown" and self.options.get("platform") != "podman"
        more = {"outcome": outcome} if unknown else {}
        return ModuleCall(ADMIT, {**self.options, "state": "released", "hold": hold, **more})


def _check_options(options: Mapping[str, Any]) -> None:
    subject, *others = (name for name in _SUBJECTS if options.get(name) is not None)
    if others:
        raise QuotaError(f"`{subject}` cannot be given together with `{others[0]}`: leave one of them out")
    if not options.get("user") and not options.get("project"):
        raise QuotaError("A gated task needs `user` or `project`: whose quota it is charged to")
    if options.get("state") == "released":
        raise QuotaError("A gated task releases its own hold: leave out `state: released`")
    if options.get("platform") not in (None, *PLATFORMS):
        raise QuotaError(f"platform must be {' or '.join(PLATFORMS)}, not {options['platform']!r}")
    if subject == "tasks" and not isinstance(options["tasks"], list | tuple):
        raise QuotaError("`tasks` takes a list: start each task with a dash")


def _translate(task: WrappedTask, options: Mapping[str, Any]) -> TranslatedTask:
    if task.platform == "podman":
        return podman.translate(task.arguments, str(options.get("user") or ""))
    return tasks.translate(task.module, task.arguments)
