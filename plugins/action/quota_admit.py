# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Admit `task` or `tasks`, run their modules, and release the hold. Without either, only run the module."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import QuotaError
from ..module_utils._service.gated_run import NOTICES, GatedRun, Result
from ..plugin_utils.gate import ADMIT, Gate, ModuleCall
from ..plugin_utils.wrapped import TaskReader

_JOB = "userquota.core.quota_admit_job"


class ActionModule(ActionBase):  # type: ignore[misc]
    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self._variables = task_vars or {}
        self._async = bool(self._task.async_val and not self._connection.has_native_async)
        options = {name: value for name, value in self._task.args.items() if _is_given(name, value)}
        if "task" not in options and "tasks" not in options:
            return self._execute(ADMIT, options, wrap_async=self._async)
        reader = TaskReader(self._task, self._templar, self._variables)
        try:
            gate = Gate.of(options, reader, self._known_environment(), local=self._connection.transport == "local")
        except QuotaError as error:
            return {"failed": True, "changed": False, "msg": str(error)}

        began = time.monotonic()
        admission = self._execute(ADMIT, gate.question)
        run, calls = gate.plan(admission, self._task.check_mode, time.monotonic() - began)
        # Ansible polls an async task that has not failed, so that needs a job even if it has nothing to run.
        if self._async and not admission.get("failed"):
            return self._start_job(gate, run, calls)
        if self._async:
            self.cleanup(force=True)  # Ansible leaves that to the job
        return run.execute(
            lambda index: self._execute_wrapped(gate, calls[index]),
            lambda outcome: self._execute(*gate.release(admission["hold"], outcome)),
        )

    def _execute(self, module: str, arguments: Mapping[str, Any], wrap_async: bool = False) -> Result:
        return dict(self._execute_module(module, dict(arguments), task_vars=self._variables, wrap_async=wrap_async))

    def _execute_wrapped(self, gate: Gate, call: ModuleCall) -> Result:
        try:
            with self._environment(gate.environment):
                return self._execute(*call)
        except AnsibleError as error:
            # Such as a connection lost while the module ran. `module_stderr` marks a result that is not the module's.
            return {"failed": True, "msg": f"{call.module} could not be run: {error}", "module_stderr": ""}

    def _start_job(self, gate: Gate, run: GatedRun, calls: Sequence[ModuleCall]) -> Result:
        """The modules and the release go to the host together, as no controller may be there when they end."""
        hold = run.admission.get("hold")
        verdict = {name: value for name, value in run.admission.items() if _is_plain_data(name)}
        outcomes = ("known", "unknown") if hold else ()
        with self._environment(gate.environment):
            job = {
                "run": {**vars(run), "admission": verdict, "steps": [asdict(step) for step in run.steps]},
                "modules": [self._upload(call, f"task_{index}") for index, call in enumerate(calls)],
                "releases": {name: self._upload(gate.release(str(hold), name), f"release_{name}") for name in outcomes},
            }
            return {**run.admission, **self._execute(_JOB, job, wrap_async=True)}

    def _upload(self, call: ModuleCall, name: str) -> str:
        """Pack a module with its arguments into the job's temporary folder, which Ansible removes after the job."""
        shell, arguments = self._connection._shell, dict(call.arguments)
        folder = shell.tmpdir or self._make_tmp_path()
        self._update_module_args(call.module, arguments, self._variables)
        built = self._configure_module(call.module, arguments, self._variables)
        packed = built[0].b_module_data if hasattr(built[0], "b_module_data") else built[2]  # before ansible-core 2.19
        path = str(shell.join_path(folder, f"AnsiballZ_{name}.py"))
        self._transfer_data(path, packed)
        self._fixup_perms2([folder, path])
        return path

    def _known_environment(self) -> dict[str, Any]:
        """What the controller can know of the modules' environment."""
        declared: dict[str, Any] = {}
        self._compute_environment_string(declared)
        return (dict(os.environ) if self._connection.transport == "local" else {}) | declared

    @contextmanager
    def _environment(self, paths_and_numbers: Mapping[str, str]) -> Iterator[None]:
        # A module expands `~` in a path that it reads, and requests does not.
        added = {name: self._remote_expand_user(value) for name, value in paths_and_numbers.items()}
        declared = self._task.environment
        self._task.environment = [*(declared or []), added]
        try:
            yield
        finally:
            self._task.environment = declared


def _is_given(name: str, value: object) -> bool:
    return value is not None or name not in ("task", "tasks")


def _is_plain_data(key: str) -> bool:
    """Whether a key of a module's result can be passed on to another module, unlike those that Ansible adds."""
    return not key.startswith(("_", "ansible_")) and key not in (*NOTICES, "invocation", "exception")
