"""A throw-away Ceph cluster on this machine, and ceph_user_pool run against it in this process."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from unittest import mock

from tests.support.harness import run_module

WITH_CEPH = Path(__file__).with_name("with-ceph")
PROGRAMS = ("ceph", "rbd", "rados")


def is_installed():
    return all(map(shutil.which, (*PROGRAMS, "ceph-mon", "ceph-mgr", "ceph-osd")))


class CephHost:
    """In its `environment`, each of Ceph's programs is a script that logs the call first."""

    def __init__(self, folder, configuration):
        self._log = folder / "calls"
        for program in PROGRAMS:
            script = f'echo "{program} $*" >>{shlex.quote(str(self._log))}\nexec {shutil.which(program)} "$@"'
            (folder / program).write_text(f"#!/bin/sh\n{script}\n")
            (folder / program).chmod(0o755)
        self.environment = {"CEPH_CONF": configuration, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}

    def module(self, check=False, environment=(), **options):
        """The result gains `calls`: the commands that the module ran."""
        self._log.write_text("")
        with mock.patch.dict(os.environ, {**self.environment, **dict(environment)}):
            result = run_module("ceph_user_pool", {"timeout": 120, **options}, check_mode=check, diff=True)
        return {**result, "calls": self._log.read_text().splitlines()}

    def run(self, command, timeout=120):
        environment = {**os.environ, "CEPH_CONF": self.environment["CEPH_CONF"]}
        done = subprocess.run(shlex.split(command), env=environment, capture_output=True, text=True, timeout=timeout)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def read(self, command):
        return json.loads(self.run(f"{command} --format json"))

    def pools(self):
        return {pool["pool_name"]: pool for pool in self.read("ceph osd dump")["pools"]}

    def is_full(self, pool):
        return "full" in self.pools()[pool]["flags_names"].split(",")


def wait_until(condition, seconds=180):
    """Ceph's figures, and what it concludes from them, lag."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(1)


@contextlib.contextmanager
def new_cluster(folder):
    """It runs until its command's standard input closes."""
    command = [WITH_CEPH, "sh", "-c", 'echo "$CEPH_CONF"; cat']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster:
        configuration = next((line.strip() for line in cluster.stdout if line.strip().endswith("/ceph.conf")), None)
        assert configuration, "Ceph did not start"
        try:
            yield CephHost(folder, configuration)
        finally:
            cluster.stdin.close()
