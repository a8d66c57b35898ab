"""hand_out to 100 accounts, against the same clone calls sent bare, 8 at a time, each followed until its task ends."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from ansible_collections.userquota.core.plugins.module_utils._pve.api.connection import connect
from tests.benchmarks import campus
from tests.pvesim import Server
from tests.pvesim.latency import MODELS
from tests.support.harness import Pve

ACCOUNTS, AT_ONCE = 100, 8
USERS = campus.students(ACCOUNTS)
POLICY = {
    "name": "course",
    "budget": {"cores": ACCOUNTS},
    "defaults": campus.record(1),
    "users": {user: {} for user in USERS},
}


def timed(model, work):
    cluster = campus.provisioned(USERS, POLICY)
    with Server(cluster, latency=model) as server, TemporaryDirectory() as folder:
        started = time.monotonic()
        work(Pve(cluster, server, Path(folder)))
        seconds = time.monotonic() - started
        assert (
            sum(row.get("pool") is not None for row in cluster.call("GET", "/cluster/resources", type="vm")) == ACCOUNTS
        )
        return seconds, list(server.requests)


def playbook(pve):
    variables = {
        "pve_hand_out_template": campus.TEMPLATE,
        "pve_hand_out_policies": "course",
        "pve_hand_out_name": "lab",
    }
    done = pve.playbook("userquota.core.hand_out", "-e", json.dumps(variables), env={"ANSIBLE_PIPELINING": "0"})
    assert done.returncode == 0, done.stdout


def bare(pve, calls):
    client = connect(pve.connection)

    def clone(call):
        upid = client.write("POST", call.path, call.params)
        while "exitstatus" not in client.row(f"/nodes/node1/tasks/{upid}/status"):
            time.sleep(0.1)

    with ThreadPoolExecutor(AT_ONCE) as threads:
        list(threads.map(clone, calls))


def run():
    for model in MODELS:
        seconds, requests = timed(model, playbook)
        calls = [request for request in requests if request.path.endswith("/clone")]
        bare_seconds, _requests = timed(model, lambda pve, calls=calls: bare(pve, calls))
        writes = sum(request.method != "GET" and request.path.endswith("/pools") for request in requests)
        yield (
            f"The playbook `hand_out` to {ACCOUNTS} accounts, {model}: {seconds:.1f} s, {writes} writes for holds; "
            f"bare {bare_seconds:.1f} s; {seconds / bare_seconds:.2f} times"
        )
