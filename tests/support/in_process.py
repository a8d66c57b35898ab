"""The action plugin and the real community.proxmox in this process, for tests with too many tasks for a playbook."""

import contextlib
import functools
import importlib
import os
import sys
from types import ModuleType, SimpleNamespace
from unittest import mock

from ansible_collections.userquota.core.plugins.action.quota_admit import ActionModule
from ansible_collections.userquota.core.plugins.plugin_utils import wrapped
from ansible_collections.userquota.core.plugins.plugin_utils.proxmox.tasks import TRANSLATORS
from tests.support.community_proxmox import collection
from tests.support.harness import run_module

PACKAGE = "ansible_collections.community.proxmox"
ADMIT = "userquota.core.quota_admit"


def full_name(name):
    """What Ansible's redirects come to. test_task.py holds the real Ansible to that."""
    return f"community.proxmox.{name.rpartition('.')[2]}"


def action_for(options, run, *, resolve, transport="local", environment=(), check_mode=False):
    """`resolve` gives the full name of a module, or None. `run(module, arguments, environment)` runs one."""
    keywords = {"async_val": 0, "check_mode": check_mode, "collections": [], "module_defaults": []}
    task = SimpleNamespace(args=options, environment=[dict(environment)], **keywords)
    templar = SimpleNamespace(template=lambda value: value)
    action = ActionModule(task, mock.Mock(transport=transport), None, None, templar)

    def find(name, **_more):
        return SimpleNamespace(resolved=bool(resolve(name)), resolved_fqcn=resolve(name), plugin_resolved_path=name)

    def execute_module(module, arguments, **_more):
        variables = {}
        action._compute_environment_string(variables)
        return run(module, arguments, variables)

    loader = SimpleNamespace(has_plugin=resolve, find_plugin_with_context=find)
    action.run = mock.patch.object(wrapped, "module_loader", loader)(action.run)
    action._execute_module = execute_module
    return action


@functools.cache
def _modules(version):
    """Both versions have the same package name, so each is imported and then taken out of sys.modules again."""
    package = ModuleType(PACKAGE)
    package.__path__ = [str(collection(version))]
    sys.modules[PACKAGE] = package
    try:
        for name in TRANSLATORS:
            module = importlib.import_module(f"{PACKAGE}.plugins.modules.{name.rpartition('.')[2]}")
            if hasattr(module, "time"):  # they sleep a second after each task of Proxmox
                module.time = SimpleNamespace(sleep=lambda _seconds: None, time=module.time.time)
        return {name: module for name, module in sys.modules.items() if name.startswith(PACKAGE)}
    finally:
        for name in [name for name in sys.modules if name.startswith(PACKAGE)]:
            del sys.modules[name]


@contextlib.contextmanager
def _installed(version):
    modules = _modules(version)
    sys.modules.update(modules)
    try:
        yield
    finally:
        for name in modules:
            del sys.modules[name]


def execute(version, module, arguments, environment, check_mode=False):
    package = PACKAGE if module != ADMIT else "ansible_collections.userquota.core"
    with _installed(version), mock.patch.dict(os.environ, environment):
        return run_module(module.rpartition(".")[2], arguments, check_mode=check_mode, package=package)


def bare(pve, task, version="2.x", environment=()):
    """The result of a task of community.proxmox with no gate."""
    ((module, arguments),) = task.items()
    inherited = {**pve.environment, "PROXMOX_VALIDATE_CERTS": "true", **dict(environment)}
    return execute(version, module, arguments, inherited)


def gated(pve, version="2.x", environment=(), check_mode=False, **options):
    """The result of quota_admit, through its action plugin."""
    action = action_for(
        {"user": "alice@ldap", **options},
        functools.partial(execute, version, check_mode=check_mode),
        resolve=full_name,
        environment={**pve.environment, **dict(environment)},
        check_mode=check_mode,
    )
    return {"failed": False, **action.run(task_vars={})}
