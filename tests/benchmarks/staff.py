"""The staff's page of a course with 300 accounts, 600 guests and 30 boosts, against its own requests sent bare."""

import multiprocessing
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from proxmoxer import ProxmoxAPI

from ansible_collections.userquota.core.plugins.module_utils._pve.store.boosts import StoredBoost
from tests.benchmarks import campus
from tests.gateway.campus import OWN_TOKEN, PASSWORD
from tests.pvesim import Server
from tests.support.gateway import GatewayProcess
from tests.support.harness import SECRET, Pve

ACCOUNTS, BOOSTS, ROUNDS, MANAGER = 300, 30, 9, "lecturer@pve"


def course():
    students = campus.students(ACCOUNTS)
    policy = {
        "name": "physics",
        "separate-accounts": True,
        "budget": {"memory-mib": "1T"},
        "defaults": campus.record(4, **{"managers": [MANAGER], "manager-boosts": {"cores": 4}}),
        "users": {user: {} for user in students},
    }
    guests = [
        campus.vm(1000 + each, f"uq-physics.s{each // 2}", f"node{each % 3 + 1}", ("running", "stopped")[each % 2])
        for each in range(2 * ACCOUNTS)
    ]
    cluster = campus.provisioned([*students, MANAGER], policy, guests, capacity=True)
    keys = {"cores": 2, "until": str(datetime.fromtimestamp(cluster.now + 86400, UTC).date())}
    for boost in (StoredBoost(MANAGER, f"b{each}", f"project physics.s{each}", keys) for each in range(BOOSTS)):
        cluster.call("POST", "/pools", poolid=boost.poolid, comment=boost.line)
    return cluster


def replay(port, ca_path, requests):
    """In a process apart from the simulator's, as the gateway is. Starting that is not timed."""
    token = {"user": "gateway@pve", "token_name": "pipeline", "token_value": SECRET}
    api, started = ProxmoxAPI("127.0.0.1", port=port, verify_ssl=ca_path, timeout=60, **token), time.monotonic()
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda each: api(each[0].lstrip("/")).get(**each[1]), requests))
    return time.monotonic() - started


def run():
    ours, bare = [], []
    with (
        multiprocessing.get_context("spawn").Pool(1) as apart,
        Server(course(), latency="flat") as server,
        GatewayProcess(Pve(None, server, None), env=OWN_TOKEN) as gateway,
    ):
        manager = gateway.login(MANAGER, PASSWORD)
        for _round in range(ROUNDS):
            server.requests.clear()
            started = time.monotonic()
            page = manager.get("/userquota/staff").text
            ours.append(time.monotonic() - started)
            assert (page.count("<li "), page.count("Boosted")) == (ACCOUNTS, BOOSTS)
            requests = [(request.path, request.params) for request in server.requests]
            bare.append(apart.apply(replay, (server.port, str(server.ca_path), requests)))
    ours, bare = statistics.median(ours), statistics.median(bare)
    figures = f"{len(requests)} requests, {ours:.2f} s; bare {bare:.2f} s; {ours / bare:.2f} times"
    yield f"The staff's page, {ACCOUNTS} accounts: {figures}"
