"""A provisioned cluster with a gateway in front, whose token has no more rights than the manual gives it."""

import threading
from dataclasses import replace

from tests.pvesim import Cluster, Server
from tests.support.gateway import GatewayProcess
from tests.support.harness import SECRET, Pve
from tests.support.provisioning import Site

ALICE, BOB, BOSS, VISITOR = "alice@pve", "bob@pve", "boss@pve", "visitor@pve"
PASSWORD = "correct horse"
OWN_TOKEN = {"PROXMOX_USER": "gateway@pve", "PROXMOX_TOKEN_ID": "pipeline"}
PIPELINE = "ci@pve!pipeline"
QUOTA = {"cores": 8, "memory-mib": 16384, "instances": 40, "disk-gib": {"tank": 100}, "access": "self-service"}
CREATE = "/nodes/node1/qemu"


def provisioned(folder, alice=None, *, policy=None, task_seconds=0, **state):
    """Each person has a password and the token `!cli`. Alice and Bob have a quota, and the boss is an admin."""
    person = {"password": PASSWORD, "tokens": {"cli": {"privsep": 0}}}
    state = {
        "nodes": {"node1": {}, "node2": {}},
        "users": dict.fromkeys((ALICE, BOB, BOSS, VISITOR), person),
        **state,
        "acl": [{"path": "/", "user": BOSS, "role": "Administrator"}, *state.get("acl", ())],
    }
    site = Site(cluster=Cluster(state, token_secret=SECRET, task_seconds=task_seconds))
    site.provision(
        policy={"users": {ALICE: {**QUOTA, **(alice or {})}, BOB: QUOTA}, "admins": [BOSS], **(policy or {})}
    )
    for user, rights in {"gateway@pve": {"manage_guests": False, "read_backups": True}, "ci@pve": {}}.items():
        (folder / "secret").unlink(missing_ok=True)
        assert not site.account(user=user, secret_file=str(folder / "secret"), **rights)["failed"]
        tokens = site.cluster.config.users[user].tokens
        tokens["pipeline"] = replace(tokens["pipeline"], secret=SECRET)
    return site.cluster


class Campus:
    def __init__(self, stack, folder):
        server = stack.enter_context(Server(Cluster()))
        self.pve = Pve(server.cluster, server, folder)
        self.gateway = stack.enter_context(GatewayProcess(self.pve, env=OWN_TOKEN))
        self.alice, self.bob, self.boss, self.visitor = (
            self.gateway.token(f"{user}!cli") for user in (ALICE, BOB, BOSS, VISITOR)
        )

    def open(self, alice=None, **options):
        self.cluster = self.pve.cluster = self.pve.server.cluster = provisioned(self.pve.folder, alice, **options)
        self.forget()
        return self

    def forget(self):
        self.pve.server.requests.clear()
        (self.gateway.folder / "audit.log").write_text("")

    def config(self, vmid):
        guest = self.cluster.guests[vmid]
        return self.cluster.call("GET", f"/nodes/{guest.node}/{guest.kind}/{vmid}/config")

    @property
    def applied(self):
        """The writes that Proxmox took, holds included."""
        return [f"{request.method} {request.path}" for request in self.pve.writes if request.status == 200]


class Stall:
    """Keeps the requests that match inside the simulator, until it is left."""

    def __init__(self, cluster, matches):
        self.reached, self._over = threading.Event(), threading.Event()
        handle = cluster.handle

        def stalling(method, path, params, identity):
            if matches(method, path, params, identity):
                self.reached.set()
                self._over.wait()
            return handle(method, path, params, identity)

        cluster.handle = stalling

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._over.set()
