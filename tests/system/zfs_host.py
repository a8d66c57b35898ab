"""A host with a pool named `tank`, for tests of zfs_user_dataset. $REAL_ZFS, set only in the guest, makes it real."""

import contextlib
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.testing import patch_module_args

from ansible_collections.userquota.core.plugins.modules import zfs_user_dataset
from tests.support.reference import ROOT

MIB, GIB = 2**20, 2**30
PARENT = "tank/users"
ALICE, BOB = f"{PARENT}/uq-alice", f"{PARENT}/uq-bob"
MARK = "userquota.core:owner"


class Host:
    """Its `zfs` is a script in `folder` that logs each call, then runs `command`."""

    def __init__(self, folder, command):
        self._folder, self._command = folder, command
        self._log = folder / "calls"
        self.replace_zfs(f'exec {shlex.join(command)} "$@"')

    def replace_zfs(self, script):
        wrapper = self._folder / "zfs"
        wrapper.write_text(f'#!/bin/sh\necho "$1" >>{shlex.quote(str(self._log))}\n{script}\n')
        wrapper.chmod(0o755)

    def intercept(self, pattern, script):
        """Run `script` first, on calls whose arguments match the shell pattern. In it, `real` is ZFS."""
        self.replace_zfs(
            f'real() {{ {shlex.join(self._command)} "$@"; }}\ncase "$*" in {pattern}) {script};; esac\nreal "$@"'
        )

    def module(self, check=False, **options):
        """Run the module in this process. Its result gains `warnings`, and `calls`: the zfs commands that it ran."""
        self._log.write_text("")
        with (
            patch_module_args({"parent": PARENT, "_ansible_check_mode": check, **options}),
            mock.patch.dict(os.environ, PATH=f"{self._folder}:{os.environ['PATH']}"),
            mock.patch.object(AnsibleModule, "warn") as warn,
            contextlib.redirect_stdout(io.StringIO()) as output,
            pytest.raises(SystemExit),
        ):
            zfs_user_dataset.main()
        warnings = [call.args[0] for call in warn.call_args_list]
        calls = self._log.read_text().split()
        return {"failed": False, **json.loads(output.getvalue()), "warnings": warnings, "calls": calls}

    def zfs(self, *arguments, check=True):
        command = [*self._command, *map(str, arguments)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        assert not (check and done.returncode), done.stderr
        return done

    def get(self, name, key):
        return self.zfs("get", "-Hp", "-o", "value", key, name).stdout.strip()

    def names(self):
        return set(self.zfs("list", "-H", "-o", "name", "-t", "all", "-r", "tank").stdout.split()) - {"tank"}

    def folder(self, name):
        return Path(self.get(name, "mountpoint"))


@contextlib.contextmanager
def real_pool(layout="", disks=1, prefix=()):
    """Inside the guest, or from the host with the guest's `prefix`."""

    def run(script):
        subprocess.run([*prefix, "sh", "-ec", script], stdin=subprocess.DEVNULL, check=True)

    files = " ".join(f"/var/tmp/disk{number}" for number in range(disks))
    run(f"truncate -s 1T {files}; zpool create -o ashift=12 tank {layout} {files}")
    try:
        yield
    finally:
        run(f"zpool destroy -f tank; rm {files}")


def real_host(folder):
    return Host(folder, [shutil.which("zfs")])


@contextlib.contextmanager
def new_host(folder):
    if os.environ.get("REAL_ZFS"):
        with real_pool():
            yield real_host(folder)
    else:
        with mock.patch.dict(os.environ, FAKE_ZFS_STATE=str(folder / "state.json")):
            yield Host(folder, [sys.executable, "-IS", str(ROOT / "tests/fakes/zfs")])
