# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a gated task between its admission and the release of its hold. Without `task`, only runs the module."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.splitter import parse_kv
from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import QuotaError
from ..plugin_utils import podman
from ..plugin_utils.gated import GatedTask
from ..plugin_utils.proxmox import connection, tasks

Result = dict[str, Any]

_ADMIT = "userquota.core.quota_admit"
_MODULES = {"proxmox": list(tasks.TRANSLATORS), "podman": [podman.MODULE]}
_NOTICES = ("warnings", "deprecations")


class ActionModule(ActionBase):  # type: ignore[misc]
    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self._variables = task_vars
        options = dict(self._task.args)
        task = options.pop("task", None)
        if task is None:
            return self._run(_ADMIT, options, wrap_async=self._task.async_val and not self._connection.has_native_async)
        try:
            return self._gate(task, options)
        except QuotaError as error:
            return {"failed": True, "changed": False, "msg": str(error)}

    def _gate(self, task: object, options: dict[str, Any]) -> Result:
        self._check_options(options)
        platform = options.get("platform") or "proxmox"
        module, arguments = _unpack(task, platform)
        if platform == "podman":
            gated = podman.translate(arguments, str(options["user"]))
            forwarded: dict[str, Any] = {}
            environment: dict[str, str] = {}
        else:
            shared = connection.agreed(options, arguments)
            gated = tasks.translate(module, arguments)
            options |= shared
            forwarded, environment = connection.for_task(shared, self._environment())
        self._require(module)

        admission = self._run(_ADMIT, {**options, **gated.admission})
        if not self._goes_ahead(gated, options, admission):
            return admission
        result = self._run_with(environment, module, gated.arguments(admission) | forwarded)
        release = {}
        if admission["hold"]:
            outcome = {"outcome": "unknown"} if platform == "proxmox" and tasks.left_open(result) else {}
            release = self._run(_ADMIT, {**options, "state": "released", "hold": admission["hold"], **outcome})
        return _combined(admission, result, release)

    def _check_options(self, options: Mapping[str, Any]) -> None:
        if self._task.async_val:
            raise QuotaError(
                "A gated task cannot be async, as nothing would release its hold. "
                "Hold with `request`, run the task async, and then release"
            )
        if not options.get("user"):
            raise QuotaError("A gated task needs `user`: whose quota it is charged to")
        if others := [name for name in ("request", "resources", "hold") if options.get(name) is not None]:
            raise QuotaError(f"`task` cannot be given together with `{others[0]}`: leave one of them out")
        if options.get("state") == "released":
            raise QuotaError("A gated task releases its own hold: leave out `state: released`")

    def _require(self, module: str) -> None:
        if not self._shared_loader_obj.module_loader.has_plugin(module):
            collection = module.rpartition(".")[0]
            raise QuotaError(f"{module} is not installed: run `ansible-galaxy collection install {collection}`")

    def _goes_ahead(self, gated: GatedTask, options: Mapping[str, Any], admission: Result) -> bool:
        only_decide = options.get("state") == "checked" or (self._task.check_mode and not gated.supports_check_mode)
        return bool(admission.get("admitted") and not admission.get("failed") and not only_decide)

    def _environment(self) -> dict[str, Any]:
        """What the controller can know of the modules' environment."""
        declared: dict[str, Any] = {}
        self._compute_environment_string(declared)
        return (dict(os.environ) if self._connection.transport == "local" else {}) | declared

    def _run_with(self, environment: Mapping[str, str], module: str, arguments: Mapping[str, Any]) -> Result:
        # A module expands `~` in a path that it reads, and requests does not.
        added = {name: self._remote_expand_user(value) for name, value in environment.items()}
        declared = self._task.environment
        self._task.environment = [*(declared or []), added]
        try:
            return self._run(module, arguments)
        except AnsibleError as error:
            # Such as a connection lost while the module ran. `module_stderr` marks a result that is not the module's.
            return {"failed": True, "msg": f"{module} could not be run: {error}", "module_stderr": ""}
        finally:
            self._task.environment = declared

    def _run(self, module: str, arguments: Mapping[str, Any], wrap_async: bool = False) -> Result:
        return dict(self._execute_module(module, dict(arguments), task_vars=self._variables, wrap_async=wrap_async))


def _unpack(task: object, platform: str) -> tuple[str, Mapping[str, Any]]:
    if platform not in _MODULES:
        raise QuotaError(f"platform must be {' or '.join(_MODULES)}, not {platform!r}")
    if not isinstance(task, Mapping) or len(task) != 1:
        raise QuotaError(
            "`task` takes one module with its arguments beneath it. "
            "Keywords such as name, register and loop go on the task that calls quota_admit"
        )
    ((module, arguments),) = task.items()
    if module not in _MODULES[platform]:
        raise QuotaError(
            f"The gate cannot price {module} with `platform: {platform}`. It takes {', '.join(_MODULES[platform])}, "
            "by full name. For anything else, hold with `request` or `resources`, run it, and then release"
        )
    arguments = parse_kv(arguments) if isinstance(arguments, str) else arguments
    if not isinstance(arguments, Mapping):
        raise QuotaError(f"`task` has no arguments beneath {module}: check its indentation")
    return module, arguments


def _combined(admission: Result, result: Result, release: Result) -> Result:
    """The module's own keys win over the verdict's, so that the task reads as it would without the gate."""
    verdict = {name: value for name, value in admission.items() if name not in ("msg", "invocation")}
    # Ansible hides an `invocation` below -vvv only at the top of a result.
    own = {name: value for name, value in result.items() if name != "invocation"}
    combined = {**verdict, "hold": release.get("hold", admission["hold"]), "changed": False, **result, "result": own}
    for kind in _NOTICES:
        if notices := [notice for part in (admission, result, release) for notice in part.get(kind) or ()]:
            combined[kind] = notices
    if release.get("failed"):
        outcome = f"The task failed: {result.get('msg')}" if result.get("failed") else "The task ran"
        combined |= {"failed": True, "msg": f"{outcome}. The release of its hold failed: {release.get('msg')}"}
    return combined
