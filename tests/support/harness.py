"""Ways to run the product in tests: a module in this process, or a playbook through the real Ansible."""

import contextlib
import importlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock
from urllib.parse import unquote

import yaml
from ansible.module_utils import basic
from ansible.module_utils.common import warnings
from ansible.module_utils.testing import patch_module_args

from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import ApiError, Client
from tests.support.reference import ROOT

BIN = Path(sys.executable).parent
ADMIN = "root@pam!demo"
SECRET = "demo-secret"


def run_module(name, arguments, *, check_mode=False, diff=False, package="ansible_collections.userquota.core"):
    """Return the module's result, with `failed` always set and `warnings` as plain text."""
    module = importlib.import_module(f"{package}.plugins.modules.{name}")
    output, warned = io.StringIO(), []
    with (
        patch_module_args({**arguments, "_ansible_check_mode": check_mode, "_ansible_diff": diff}),
        mock.patch.object(basic.AnsibleModule, "warn", lambda _self, warning, **_more: warned.append(warning)),
        mock.patch.object(warnings, "_global_warnings", {}),
        contextlib.redirect_stdout(output),
        contextlib.suppress(SystemExit),
    ):
        module.main()
    return {"failed": False, "changed": False, **json.loads(output.getvalue()), "warnings": warned}


def client_for(cluster, identity=ADMIN, before_call=None):
    """The product's client wired straight to a simulated cluster, without HTTP, threads or sleeping."""

    def transport(method, path, params):
        if before_call:
            before_call(method, path, params)
        reply = cluster.handle(method, unquote(path), dict(params), identity)
        if reply.status != 200:
            raise ApiError(method, path, reply.status, reply.reason)
        return reply.data

    return Client(transport, sleep=lambda _seconds: None, connections=1)


@dataclass
class Pve:
    """A simulated cluster behind HTTPS, and the options that reach it."""

    cluster: object
    server: object
    folder: Path

    @property
    def connection(self):
        return {
            "api_host": "127.0.0.1",
            "api_port": self.server.port,
            "api_user": "root@pam",
            "api_token_id": "demo",
            "api_token_secret": SECRET,
            "ca_path": str(self.server.ca_path),
        }

    @property
    def environment(self):
        variables = {f"PROXMOX_{name.removeprefix('api_').upper()}": str(v) for name, v in self.connection.items()}
        # community.proxmox 1.4 has no ca_path.
        return {**variables, "REQUESTS_CA_BUNDLE": str(self.server.ca_path)}

    @property
    def writes(self):
        return [request for request in self.server.requests if request.method != "GET"]

    def module(self, name, /, *, check_mode=False, diff=False, **arguments):
        return run_module(name, {**self.connection, **arguments}, check_mode=check_mode, diff=diff)

    def playbook(self, playbook, *arguments, env=None):
        return run_playbook(playbook, *arguments, folder=self.folder, env={**self.environment, **(env or {})})


def ansible_environment(**more):
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(("PROXMOX_", "COWS_"))},
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "ANSIBLE_CONFIG": str(ROOT / "ansible.cfg"),
        "ANSIBLE_COLLECTIONS_PATH": str(ROOT / ".collections"),
        "ANSIBLE_NOCOLOR": "1",
        "ANSIBLE_PIPELINING": "1",
        **more,
    }


def run_playbook(playbook, *arguments, folder, env=None):
    """Run a playbook given by name or path, or a list of tasks on localhost. Output and errors are in `stdout`."""
    if isinstance(playbook, list):
        play = {"hosts": "localhost", "gather_facts": False, "tasks": playbook}
        playbook = folder / "play.yml"
        playbook.write_text(yaml.safe_dump([play], sort_keys=False))
    return subprocess.run(
        [BIN / "ansible-playbook", playbook, *arguments],
        cwd=folder,
        env=ansible_environment(**(env or {})),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
