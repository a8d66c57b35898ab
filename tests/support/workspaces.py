"""A workspace host for tests, over a real or a stand-in Podman. Admission runs in this process, from any thread."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import yaml

from ansible_collections.userquota.core.plugins.module_utils._module import podman_admit
from ansible_collections.userquota.core.plugins.module_utils._podman.client import Podman
from ansible_collections.userquota.core.plugins.module_utils._podman.info import read_host
from ansible_collections.userquota.core.plugins.plugin_utils.podman import translate
from tests.support.harness import run_module
from tests.support.pages import code_blocks

MIB = 1024**2


class WorkspaceHost:
    def __init__(self, state_path, socket, executable):
        self.state_path = state_path
        self.executable = str(executable)
        self.options = {"state_path": str(state_path), "podman_socket": str(socket), "api_timeout": 60}

    def settings(self, **settings):
        return self._succeed("cows_host_settings", settings)

    def users(self, **users):
        return self._succeed("cows_user_quota", {"users": users})

    def _succeed(self, name, arguments):
        result = run_module(name, {"state_path": str(self.state_path), **arguments})
        assert not result["failed"], result["msg"]
        return result

    def admit(self, user, *, check_mode=False, **options):
        defaults = dict.fromkeys(["hold", "resources", "request", "task", "audit_log"])
        params = {**defaults, **self.options, "state": "held", "hold_seconds": 900, "user": user, **options}
        return podman_admit.run(SimpleNamespace(params=params, check_mode=check_mode, log=lambda _line: None))

    def ask(self, user, cpus=1, memory_mib=64, state="checked", **options):
        return self.admit(user, resources={"cpus": cpus, "memory_mib": memory_mib}, state=state, **options)

    def create(self, user, name, cpus=1, memory_mib=64, **options):
        request = {"operation": "create", "name": name, "params": {"cpus": cpus, "memory_mib": memory_mib}}
        return self.admit(user, request=request, **options)

    def start(self, user, name, **options):
        return self.admit(user, request={"operation": "start", "name": name}, **options)

    def task(self, user, **arguments):
        return self.admit(user, **translate({"executable": self.executable, **arguments}, user).admission)

    def release(self, user, hold, **options):
        return self.admit(user, state="released", hold=hold, **options)

    def info(self, users=None):
        return read_host(Podman(self.options), self.options["state_path"], users)


def broken(verdict):
    """The dimensions that a verdict's violations name. Those of the host's capacity start with `host`."""
    return [
        f"host {each['dimension']}" if each["scope"].startswith("capacity:") else each["dimension"]
        for each in verdict["violations"]
    ]


def codes(report):
    return sorted((finding["code"], finding["severity"], finding["user"]) for finding in report["findings"])


def at_once(count, work):
    barrier = Barrier(count)

    def together(index):
        barrier.wait()
        return work(index)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(together, range(count)))


def manual(page="workspaces.md"):
    """The YAML examples of a page."""
    return [yaml.safe_load(block) for block in code_blocks(f"docs/{page}", "yaml")]
