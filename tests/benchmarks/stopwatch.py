"""Ways to time a task under Ansible, a module as a process, and bare requests."""

import contextlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from tests.pvesim import Cluster, Server
from tests.support.harness import SECRET, Pve

HERE = Path(__file__).parent
# A child's own figure, since that of wait4 is never below its parent's.
WITH_PEAK = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    requests: list
    output: str


@contextlib.contextmanager
def simulated(state=None, records=None):
    """With the flat model of Proxmox's latencies, which the provisioning of `records` is spared."""
    cluster = Cluster(state, token_secret=SECRET)
    with tempfile.TemporaryDirectory() as folder:
        if records:
            with Server(cluster) as server:
                result = Pve(cluster, server, Path(folder)).module("pve_user_quota", policy={"users": records})
                assert not result["failed"], result["msg"]
        with Server(cluster, latency="flat") as server:
            yield Pve(cluster, server, Path(folder))


def median_seconds(junit_folder):
    """Of the tasks of each name, as Ansible's junit callback timed them."""
    (report,) = Path(junit_folder).glob("*.xml")
    seconds = defaultdict(list)
    for case in ElementTree.parse(report).iter("testcase"):
        seconds[case.get("name").partition(": ")[2].split()[0]].append(float(case.get("time")))
    report.unlink()
    return {name: statistics.median(times) for name, times in seconds.items()}


def tasks(pve, listed):
    environment = {
        "ANSIBLE_CALLBACKS_ENABLED": "junit",
        "ANSIBLE_PIPELINING": "0",  # as Ansible has it by default
        "ANSIBLE_LIBRARY": str(HERE / "library"),
        "JUNIT_OUTPUT_DIR": str(pve.folder),
        "PROXMOX_VALIDATE_CERTS": "true",
    }
    done = pve.playbook(listed, env=environment)
    assert done.returncode == 0, done.stdout
    return median_seconds(pve.folder)


def _process(pve, name, arguments):
    file, before = pve.folder / "arguments.json", len(pve.server.requests)
    file.write_text(json.dumps(arguments))
    started = time.monotonic()
    done = subprocess.run([sys.executable, "-c", WITH_PEAK, name, file], capture_output=True, text=True)
    seconds = time.monotonic() - started
    assert done.returncode == 0, done.stdout + done.stderr
    peak = int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1]) * 1024 / 1e6
    return Run(seconds, peak, list(pve.server.requests)[before:], done.stdout)


def module(pve, name, **arguments):
    path = f"ansible_collections.userquota.core.plugins.modules.{name}"
    return _process(pve, path, {"ANSIBLE_MODULE_ARGS": {**pve.connection, **arguments}})


def replay(pve, requests, connections):
    sent = [(request.method, request.path, request.params) for request in requests]
    return _process(pve, "tests.benchmarks.replay", [pve.connection, sent, connections])
