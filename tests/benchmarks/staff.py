"""The staff's page of a course with 300 accounts and 600 guests, against its own requests sent bare."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from proxmoxer import ProxmoxAPI

from tests.benchmarks import campus
from tests.gateway.campus import OWN_TOKEN, PASSWORD
from tests.pvesim import Server
from tests.support.gateway import GatewayProcess
from tests.support.harness import SECRET, Pve

ACCOUNTS, ROUNDS, MANAGER = 300, 5, "lecturer@pve"


def course():
    students = campus.students(ACCOUNTS)
    staff = {"managers": [MANAGER], "manager-boosts": {"cores": 4}}
    policy = {"name": "physics", "defaults": campus.record(4, **staff), "users": {user: {} for user in students}}
    guests = [
        campus.vm(1000 + number, f"uq-s{number // 2}", f"node{number % 3 + 1}", ("running", "stopped")[number % 2])
        for number in range(2 * ACCOUNTS)
    ]
    return campus.provisioned([*students, MANAGER], policy, guests)


def seconds(work):
    started = time.monotonic()
    work()
    return time.monotonic() - started


def run():
    with Server(course(), latency="flat") as server, GatewayProcess(Pve(None, server, None), env=OWN_TOKEN) as gateway:
        manager = gateway.login(MANAGER, PASSWORD)
        token = {"user": "gateway@pve", "token_name": "pipeline", "token_value": SECRET}
        api = ProxmoxAPI("127.0.0.1", port=server.port, verify_ssl=str(server.ca_path), timeout=60, **token)
        ours, bare, requests = [], [], []

        def page():
            server.requests.clear()
            assert manager.get("/userquota/staff").text.count("Running") > ACCOUNTS
            requests[:] = server.requests

        def replay():
            with ThreadPoolExecutor(8) as threads:
                list(threads.map(lambda each: api(each.path.lstrip("/")).get(**each.params), requests))

        for _round in range(ROUNDS):
            ours.append(seconds(page))
            bare.append(seconds(replay))
    ours, bare = statistics.median(ours), statistics.median(bare)
    figures = f"{len(requests)} requests, {ours:.2f} s; bare {bare:.2f} s; {ours / bare:.2f} times"
    yield f"The staff's page, {ACCOUNTS} accounts: {figures}"
