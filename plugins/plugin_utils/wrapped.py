# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Read a task beneath `task` or `tasks` as Ansible would read it bare: its module, arguments and `module_defaults`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ansible.executor import module_common, task_executor
from ansible.parsing.splitter import parse_kv
from ansible.plugins.loader import module_loader

from ..module_utils._core.errors import QuotaError
from . import podman
from .proxmox.tasks import TRANSLATORS

PLATFORMS = {"proxmox": list(TRANSLATORS), "podman": [podman.MODULE]}

_OMITTED = object()
_SINCE_2_19 = hasattr(module_common, "_apply_action_arg_defaults")  # of ansible-core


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
    variables: Mapping[str, Any]

    def read(self, written: object, platform: str | None, index: int | None) -> WrappedTask:
        """`index` is the task's place in `tasks`, and None for `task`. Without a platform, a module of any is taken."""
        names = [key for key in written if key not in ("name", "args")] if isinstance(written, Mapping) else []
        if not isinstance(written, Mapping) or len(names) != 1:
            raise QuotaError(
                "A gated task takes one module with its arguments beneath it. "
                "Keywords such as register, when and loop go on the task that calls quota_admit"
            )
        module = self._resolve(str(names[0]), platform)
        raw = self._before_templating(index)
        parts = [self._arguments(written[k], raw.get(k)) for k in ("args", names[0]) if written.get(k) is not None]
        merged = {name: value for part in parts if isinstance(part, Mapping) for name, value in part.items()}
        defaults = self.defaults(module, overridden=merged)
        if not (parts or defaults) or not all(isinstance(part, Mapping) for part in parts):
            raise QuotaError(f"The task has no arguments beneath {names[0]}: check its indentation")
        given = {name: value for name, value in merged.items() if value is not _OMITTED}
        return WrappedTask(module, str(written.get("name") or names[0]), given, defaults)

    def defaults(self, module: str, overridden: Collection[str] = ()) -> dict[str, Any]:
        """Ansible applies `module_defaults` only to a task's own module. This is how its `service` action gets more."""
        task, templar, own = self.task, self.templar, dict.fromkeys(overridden)
        if not task.module_defaults:
            return {}
        if _SINCE_2_19:
            found = module_common._apply_action_arg_defaults(module, task, own, templar)
        else:
            groups = task._parent._play._action_groups
            found = module_common.get_action_args_with_defaults(module, own, task.module_defaults, templar, groups)
        return {name: value for name, value in self._without_omit(found).items() if name not in own}

    def _before_templating(self, index: int | None) -> Mapping[str, Any]:
        """The task as the playbook spells it. Empty if it comes from a variable."""
        keywords = getattr(self.task, "_ds", None)
        if not isinstance(keywords, Mapping):
            return {}
        places = (keywords.get(name) for name in ("args", "action", "local_action", self.task.action))
        options = {name: value for place in places if isinstance(place, Mapping) for name, value in place.items()}
        raw, listed = options.get("task"), options.get("tasks")
        # A list is shorter after templating if `omit` took a whole task out.
        if index is not None and isinstance(listed, list) and len(listed) == len(self.task.args["tasks"]):
            raw = listed[index]
        return raw if isinstance(raw, Mapping) else {}

    def _arguments(self, templated: object, raw: object) -> object:
        """Ansible splits `key=value` text before it templates it, and an `omit` overrides `module_defaults`."""
        if isinstance(templated, str):
            pairs: dict[str, str] = parse_kv(raw) if isinstance(raw, str) else {}
            if not pairs or "_raw_params" in pairs or not all(name.isidentifier() for name in pairs):
                return parse_kv(templated)  # the text is the value of one expression
            raw, templated = pairs, self._without_omit(self.templar.template(pairs))
        if isinstance(templated, Mapping) and isinstance(raw, Mapping):
            return {**dict.fromkeys(raw, _OMITTED), **templated}
        return templated

    def _without_omit(self, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        if _SINCE_2_19:  # templating has done this
            return arguments
        return dict(task_executor.remove_omit(arguments, self.variables.get("omit")))

    def _resolve(self, name: str, platform: str | None) -> str:
        """Ansible follows redirects and the `collections` keyword. What is priced and run is what it arrives at."""
        supported = PLATFORMS[platform] if platform else [module for each in PLATFORMS.values() for module in each]
        found = module_loader.find_plugin_with_context(name, collection_list=self.task.collections)
        if found.resolved and found.resolved_fqcn in supported:
            return str(found.resolved_fqcn)
        namesake = next((module for module in supported if module.split(".")[-1] == name.split(".")[-1]), None)
        if namesake and found.resolved:
            raise QuotaError(
                f"{name} is {found.plugin_resolved_path} here, which the gate cannot price. Use {namesake}"
            )
        if namesake and module_loader.has_plugin(namesake):
            raise QuotaError(f"Ansible finds no module {name}. Use its full name, {namesake}")
        if namesake:
            collection = namesake.rpartition(".")[0]
            raise QuotaError(f"{namesake} is not installed: run `ansible-galaxy collection install {collection}`")
        raise QuotaError(
            f"The gate cannot price {name}{f' with `platform: {platform}`' if platform else ''}. It takes "
            f"{', '.join(supported)}. For anything else, hold with `request` or `resources`, run it, and then release"
        )
