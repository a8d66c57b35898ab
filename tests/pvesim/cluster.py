"""The cluster: its state, its clock, and the way from a request to a reply."""

import random
import threading
import time
import uuid
from contextlib import contextmanager
from typing import NamedTuple

from . import api  # noqa: F401 - fills the table of endpoints
from .errors import LOCK_TIMEOUT, NO_QUORUM, ApiError, EarlyError, forbidden, invalid
from .formats import GIB, split_token
from .guest import is_disk
from .options import later_volume_wins
from .params import NULL
from .routing import TREE, Call
from .state import load
from .storage import Storages
from .tasks import Tasks
from .usercfg import MAX_READABLE_BYTES, UserConfig

ADMIN = "root@pam!demo"
# How often pvestatd publishes the figures that /cluster/resources and pool listings show.
PUBLISH_SECONDS = 10


class Reply(NamedTuple):
    status: int
    reason: str
    data: object = None
    errors: dict | None = None


class Cluster:
    def __init__(self, state=None, *, token_secret="demo-secret", task_seconds=0.0, clock=time.time):
        self.token_secret = token_secret
        self.task_seconds = task_seconds
        self.quorate = True
        self.lock_stuck = False
        self.config = UserConfig()
        self.storages = Storages()
        self.tasks = Tasks(self)
        self.nodes, self.guests, self.realms, self.vnets, self.tickets = {}, {}, {}, {}, {}
        self.bridges = []
        self.options = {}  # datacenter.cfg
        self.uploads = {}  # temporary file -> bytes
        self.published = {}
        self.published_storages = set()
        self.random = random.Random(0)
        self._clock = clock
        self._skew = 0
        self.mutex = threading.RLock()
        self.now = self.booted = self._published_at = clock()
        load(self, state or {})
        self._publish()

    def handle(self, method, path, params=None, identity=ADMIN):
        """Answer one request. The identity is a token, a user (as if by ticket), or None."""
        with self.mutex:
            self._catch_up()
            try:
                return Reply(200, "OK", self._dispatch(method, path, params or {}, identity))
            except ApiError as error:
                return Reply(error.status, error.reason, None, error.errors)
            finally:
                self._unpublished |= method != "GET"

    def passes_checks(self, method, path, params, identity):
        """Whether a request would get as far as its handler."""
        with self.mutex:
            try:
                return bool(self._checked(method, path, params, identity))
            except ApiError:
                return False

    def call(self, method, path, /, identity=ADMIN, **params):
        reply = self.handle(method, path, params, identity)
        if reply.status != 200:
            raise ApiError(reply.reason, reply.status, reply.errors)
        return reply.data

    def set_online(self, node, online):
        self.nodes[node].online = online

    def advance(self, seconds):
        with self.mutex:
            self._skew += seconds
            self._catch_up()

    def finish_tasks(self):
        with self.mutex:
            self._catch_up()
            while self.tasks.next_due() is not None:
                self.tasks.step(self.now)
                self._unpublished = True

    def fail_next_task(self, message):
        self.tasks.failures.append(message)

    def set_dataset_quota(self, dataset, gib):
        """Create the dataset if need be. None means no quota."""
        with self.mutex:
            self.storages.set_quota(dataset, None if gib is None else int(gib * GIB))

    def new_uuid(self):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def new_mac(self):
        return "BC:24:11:" + self.random.randbytes(3).hex(":").upper()

    def may_log_in(self, identity):
        userid, name = split_token(identity)
        user = self.config.users.get(userid)
        holders = [user, user.tokens.get(name)] if user and name else [user]
        return all(holder and not 0 < holder.expire < self.now for holder in holders) and bool(user.enable)

    @contextmanager
    def writing(self, file, failure):
        """Hold the cluster-wide lock on a file."""
        try:
            if not self.quorate or self.lock_stuck:
                raise ApiError(f"cfs-lock 'file-{file}' error: {LOCK_TIMEOUT if self.quorate else NO_QUORUM}")
            with self.config.transaction():
                yield
        except ApiError as error:
            if error.status != 500 or isinstance(error, EarlyError):
                raise
            raise ApiError(f"{failure}: {error.reason}") from None

    def _catch_up(self):
        self.now = now = self._clock() + self._skew
        while (due := self.tasks.next_due()) is not None and due <= now:
            self._publish_until(due)
            self.tasks.step(now)
            self._unpublished = True
        self._publish_until(now)

    def _publish_until(self, when):
        if when - self._published_at >= PUBLISH_SECONDS:
            self._published_at = when - (when - self._published_at) % PUBLISH_SECONDS
            if self._unpublished:
                self._publish()
            for vmid, figures in self.published.items():
                if vmid in self.guests and figures["uptime"]:
                    figures["uptime"] = max(1, int(self._published_at - self.guests[vmid].started) + 1)

    def _publish(self):
        self._unpublished = False
        self.published_storages = set(self.storages)
        self.published = {
            vmid: guest.figures(self.nodes[guest.node].cpus, self.now) for vmid, guest in self.guests.items()
        }

    def _checked(self, method, path, params, identity):
        if self.config.size > MAX_READABLE_BYTES:
            raise ApiError(
                "RPCEnvironment init request failed: Unable to load access control list: No buffer space available"
            )
        route, in_path = TREE.find(method, path)
        if not (route and route.public) and not (identity and self.may_log_in(identity)):
            raise ApiError("Authentication failed!" if identity else "No ticket", 401)
        if route is None:
            raise ApiError(f"Method '{method} {path}' not implemented", 501)
        given = _merge(params, in_path)
        call = Call(self, identity, route.kind)
        call.as_sent = params
        if route.check and not call.passes(route.check, given):
            raise self._refusal(route, given)
        if in_path.get("node") == "localhost":  # whichever node answers (PVE::HTTPServer::rest_handler)
            given["node"] = next(name for name, node in self.nodes.items() if node.online)
        elif "node" in in_path:
            self._reach(in_path["node"])
        if self.release < (9, 0) and route.kind == "qemu":
            given |= {name: later_volume_wins(str(value)) for name, value in given.items() if is_disk(name)}
        call.params, errors = route.signature.check(given)
        if errors:
            raise invalid(errors)
        return route, call

    def _dispatch(self, method, path, params, identity):
        route, call = self._checked(method, path, params, identity)
        if route.writes:
            with self.writing(*route.writes):
                return route.handler(call)
        if method != "GET" and route.kind and not self.quorate:
            raise _read_only(route, call)
        return route.handler(call)

    def _refusal(self, route, given):
        if route.check[0] != "or" and "userid" in given and given["userid"] not in self.config.users:
            return ApiError(f"no such user ('{given['userid']}')")
        return forbidden()

    def _reach(self, node):
        if node not in self.nodes:
            raise ApiError(
                f"hostname lookup '{node}' failed - failed to get address info for: {node}: Name or service not known"
            )
        if not self.nodes[node].online:
            raise ApiError("No route to host", 595)


def _merge(params, in_path):
    given = {name: value for name, value in params.items() if value is not None and value is not NULL}
    for name, value in in_path.items():
        if str(given.setdefault(name, value)) != value:
            raise invalid({name: "duplicate parameter (already defined in URI) with conflicting values!"})
    return given


def _read_only(route, call):
    if not route.template.endswith("/config"):
        return ApiError("cluster not ready - no quorum?")
    folder = "lxc" if call.kind == "lxc" else "qemu-server"
    file = f"/etc/pve/nodes/{call['node']}/{folder}/{call['vmid']}.conf.tmp.107"
    return ApiError(f"unable to open file '{file}' - Permission denied")
