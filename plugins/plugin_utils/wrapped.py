# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Read a task beneath `task` or `tasks` as Ansible would read it bare: its module, arguments and `module_defaults`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ansible.executor import module_common, task_executor
from ansible.parsing.splitter import parse_kv

from ..module_utils._core.errors import QuotaError
from . import podman
from .proxmox.tasks import TRANSLATORS

PLATFORMS = {"proxmox": list(TRANSLATORS), "podman": [podman.MODULE]}


@dataclass(frozen=True)
class WrappedTask:
    module: str  # by its full name, after redirects
    label: str
    given: Mapping[str, Any]
    defaults: Mapping[str, Any]

    @property
    def arguments(self) -> dict[str, Any]:
        return {**self.defaults, **self.given}

    @property
    def platform(self) -> str:
        return next(platform for platform, modules in PLATFORMS.items() if self.module in modules)


@dataclass(frozen=True)
class TaskReader:
    """The fields are Ansible's own objects, for the task that calls `quota_admit`."""

    task: Any
    templar: Any
    module_loader: Any
    variables: Mapping[str, Any]

    def read(self, written: object, platform: str | None) -> WrappedTask:
        """Without a platform, a module of any is taken."""
        names = [key for key in written if key not in ("name", "args")] if isinstance(written, Mapping) else []
        if not isinstance(written, Mapping) or len(names) != 1:
            raise QuotaError(
                "A gated task takes one module with its arguments beneath it. "
                "Keywords such as register, when and loop go on the task that calls quota_admit"
            )
        module = self._resolve(str(names[0]), platform)
        parts = [written[key] for key in ("args", names[0]) if written.get(key) is not None]
        parts = [parse_kv(part) if isinstance(part, str) else part for part in parts]
        defaults = self.defaults(module)
        if not (parts or defaults) or not all(isinstance(part, Mapping) for part in parts):
            raise QuotaError(f"The task has no arguments beneath {names[0]}: check its indentation")
        given = {name: value for part in parts for name, value in part.items()}
        return WrappedTask(module, str(written.get("name") or names[0]), given, defaults)

    def defaults(self, module: str) -> dict[str, Any]:
        """Ansible applies `module_defaults` only to a task's own module. This is how its `service` action gets more."""
        task, templar = self.task, self.templar
        if not task.module_defaults:
            return {}
        if hasattr(module_common, "_apply_action_arg_defaults"):  # from ansible-core 2.19 on
            return dict(module_common._apply_action_arg_defaults(module, task, {}, templar))
        groups = task._parent._play._action_groups
        found = module_common.get_action_args_with_defaults(module, {}, task.module_defaults, templar, groups)
        return dict(task_executor.remove_omit(found, self.variables.get("omit")))

    def _resolve(self, name: str, platform: str | None) -> str:
        """Ansible follows redirects and the `collections` keyword. What is priced and run is what it arrives at."""
        supported = PLATFORMS[platform] if platform else [module for each in PLATFORMS.values() for module in each]
        found = self.module_loader.find_plugin_with_context(name, collection_list=self.task.collections)
        if found.resolved and found.resolved_fqcn in supported:
            return str(found.resolved_fqcn)
        namesake = next((module for module in supported if module.split(".")[-1] == name.split(".")[-1]), None)
        if namesake and found.resolved:
            raise QuotaError(
                f"{name} is {found.plugin_resolved_path} here, which the gate cannot price. Use {namesake}"
            )
        if namesake and self.module_loader.has_plugin(namesake):
            raise QuotaError(f"Ansible finds no module {name}. Use its full name, {namesake}")
        if namesake:
            collection = namesake.rpartition(".")[0]
            raise QuotaError(f"{namesake} is not installed: run `ansible-galaxy collection install {collection}`")
        raise QuotaError(
            f"The gate cannot price {name}{f' with `platform: {platform}`' if platform else ''}. It takes "
            f"{', '.join(supported)}. For anything else, hold with `request` or `resources`, run it, and then release"
        )
