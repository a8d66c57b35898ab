"""A provisioned cluster, simulated in a process of its own, and the ways to reach it."""

import contextlib
import multiprocessing
import os
import re
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from ansible_collections.userquota.core.plugins.module_utils._core.capacity import HostSettings
from ansible_collections.userquota.core.plugins.module_utils._pve.store import host_settings
from tests.benchmarks import proxies
from tests.gateway.campus import OWN_TOKEN, PASSWORD
from tests.pvesim import Cluster, Server
from tests.pvesim.latency import MODELS
from tests.pvesim.routing import TREE
from tests.support.gateway import GatewayProcess
from tests.support.harness import SECRET, Pve
from tests.support.lab import guest, holds_in
from tests.support.provisioning import Site

TEMPLATE, READER, TASK_SECONDS = 100, "reader@pve", 1
READ = f"/nodes/node1/qemu/{TEMPLATE}/config"
HARDWARE = {"cores": 1, "memory": 1024, "net0": "virtio,bridge=vmbr0"}
ROUTES = ("direct", "nginx", "gateway", "two-gateways")


def students(size):
    return [f"s{number}@pve" for number in range(size)]


def record(guests, **more):
    """Room for that many clones of the template."""
    room = {"cores": guests, "memory-mib": 1024 * guests, "instances": guests, "disk-gib": {"tank": 8 * guests}}
    return {**room, "access": "self-service", "templates": [TEMPLATE], "allowed-bridges": ["vmbr0"], **more}


def vm(vmid, pool, node="node1", status="stopped"):
    return guest(vmid, pool, node, status=status, scsi0=f"tank:vm-{vmid}-disk-0,size=8G", **HARDWARE)


def provisioned(users, policy, guests=(), *, capacity=False):
    """Three nodes, the template, and the gateway's token with no more rights than the manual gives it."""
    template = guest(TEMPLATE, None, template=1, scsi0=f"tank:base-{TEMPLATE}-disk-0,size=8G", **HARDWARE)
    nodes = {f"node{number}": {"cpus": 2048, "memory_mib": 2**21} for number in (1, 2, 3)}
    state = {
        "nodes": nodes,
        "storages": {"tank": {"total_gib": 2**16}},
        "users": {user: {"password": PASSWORD} for user in (*users, READER)},
        "acl": [{"path": f"/vms/{TEMPLATE}", "user": READER, "role": "PVEAuditor"}],
        "guests": [template, *({**each, "pool": None} for each in guests)],
    }
    cluster = Cluster(state, token_secret=SECRET, task_seconds=TASK_SECONDS)
    site = Site(cluster=cluster)
    site.provision(policy=policy)
    for each in guests:
        if each["pool"]:
            cluster.config.join_pool(each["vmid"], each["pool"])
    with TemporaryDirectory() as folder:
        assert not site.account(user="gateway@pve", secret_file=f"{folder}/secret", manage_guests=False)["failed"]
    tokens = cluster.config.users["gateway@pve"].tokens
    tokens["pipeline"] = replace(tokens["pipeline"], secret=SECRET)
    if capacity:
        if "uq/nodes" not in cluster.config.pools:
            cluster.call("POST", "/pools", poolid="uq/nodes")
        for node in nodes:
            comment = host_settings.line_of(HostSettings())
            cluster.call("POST", "/pools", poolid=host_settings.pool_of(node), comment=comment)
    return cluster


def login(cluster, user):
    """The headers of the web interface."""
    granted = cluster.call("POST", "/access/ticket", None, username=user, password=PASSWORD)
    return {
        "Cookie": f"PVEAuthCookie={quote(granted['ticket'])}",
        "CSRFPreventionToken": granted["CSRFPreventionToken"],
    }


class Campus:
    """A copy of the cluster, reached by one of `ROUTES`. `doors` are what its users connect to."""

    def __init__(self, cluster, route, latency):
        self._cluster, self._route, self._latency = cluster, route, latency

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._pipe, theirs = multiprocessing.Pipe()
            simulator = multiprocessing.get_context("fork").Process(target=self._simulate, args=[theirs], daemon=True)
            simulator.start()
            stack.callback(simulator.join)
            stack.callback(self._pipe.send, None)
            self.simulator, server = simulator, self._pipe.recv()
            count = {"gateway": 1, "two-gateways": 2}.get(self._route, 0)
            pve = Pve(None, server, None)
            self.gateways = [stack.enter_context(GatewayProcess(pve, env=OWN_TOKEN)) for _ in range(count)]
            nginx = self._route == "nginx" and stack.enter_context(proxies.nginx(server))
            self.doors = self.gateways or [nginx or server]
            self._ask(_take_requests)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _simulate(self, pipe):
        with Server(self._cluster, latency=self._latency) as server:
            pipe.send(proxies.Listener(server.port, server.ca_path))
            while question := pipe.recv():
                pipe.send(question(server))

    def _ask(self, question):
        self._pipe.send(question)
        return self._pipe.recv()

    def take_requests(self):
        """The method and route of each request since the last time, and whether it wrote user.cfg."""
        return self._ask(_take_requests)

    def holds_left(self, seconds=30):
        deadline = time.monotonic() + seconds
        while (holds := self._ask(_holds)) and time.monotonic() < deadline:
            time.sleep(0.1)
        return len(holds)

    def running(self):
        return self._ask(_running)


def _take_requests(server):
    requests, server.requests = server.requests, []
    return [_summary(request) for request in requests if request.identity != READER]


def _summary(request):
    route, _ = TREE.find(request.method, request.path)
    wrote = request.status == 200 and "user_cfg" in (route.writes or ())
    return f"{request.method} {route.template if route else request.path}", wrote


def _holds(server):
    return holds_in(server.cluster)


def _running(server):
    server.cluster.advance(0)
    return sum(each.running for each in server.cluster.guests.values())


def add_options(parser):
    parser.add_argument("--latency", nargs="+", choices=MODELS, default=MODELS, dest="models")
    parser.add_argument("--detail", action="store_true", help="also print the requests by route")


def by_route(requests):
    return "\n".join(f"    {count:6} {name}" for name, count in Counter(name for name, _ in requests).most_common())


def megabytes(pid, key="VmHWM"):
    """A process's resident memory: at its peak, or now with `VmRSS`."""
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
