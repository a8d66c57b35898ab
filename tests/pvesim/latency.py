"""The delays measured on Proxmox VE 9.2, for benchmarks. docs/simulator.md describes the two models."""

import queue
import re
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager

from .errors import LOCK_TIMEOUT
from .formats import split_token
from .permissions import checked_paths, privileges
from .usercfg import ROOT

CONNECT = 0.0056
READ = 0.0008
QEMU_IMG = 0.045  # for each image in a listing
PROXY_PATIENCE = 30
WRITE = 0.012
LOCK_PATIENCE = 10
REFUSED_LOGIN = 3

PARALLEL_READS = 8
# A write took 400 ms with 2,000 users, whose user.cfg had 328,857 bytes.
WRITE_PER_BYTE = (0.4 - WRITE) / 328_857

WORKERS = 3  # of pveproxy, and of pvedaemon
# From 4 accounts to 300 with 1,500 pooled guests, a token's request took 28 ms more for a config, 174 ms more for all
# its permissions and 83 ms more for a pool's write. With 2,000 empty pools a config took 35 ms and a write 400 ms.
ROLES_PER_POOL = 17e-6
ROLES_PER_GUEST = 6e-6
ROLES_PER_PATH = 40e-6
PARSE_PER_ENTRY = 12e-6
WRITE_PER_ENTRY = 11e-6
ZFS_LIST = 0.17  # the fastest recorded listing of a ZFS storage
# The reads that are `protected`, which pveproxy hands to pvedaemon as it does every write.
_DAEMON_READS = re.compile(
    r"/cluster/status|/access/users"
    r"|/nodes/\{node\}/(qemu|lxc|storage.*|vzdump/.*|tasks/.*|.*/(status/current|snapshot|agent/.*))"
)


class LockTimeoutError(Exception):
    """The cluster-wide lock did not come in time."""


class ProxyTimeoutError(Exception):
    """pveproxy gave up on the reply."""


def _inspect(reply):
    images = getattr(reply.data, "inspected", 0)
    if images:
        time.sleep(min(images * QEMU_IMG, PROXY_PATIENCE))
    if images * QEMU_IMG > PROXY_PATIENCE:
        raise ProxyTimeoutError


class Flat:
    """A read takes the same time on any cluster, and every write queues at one lock."""

    def __init__(self):
        self._readers = threading.Semaphore(PARALLEL_READS)
        self._lock = threading.Lock()

    def answer(self, cluster, route, request):
        if route is None or route.method == "GET" or route.public:
            with self._readers:
                time.sleep(READ)
            reply = cluster.handle(*request)
            if getattr(reply.data, "inspected", 0):
                with self._readers:
                    _inspect(reply)
            return reply
        if not self._lock.acquire(timeout=LOCK_PATIENCE):
            raise LockTimeoutError
        try:
            time.sleep(WRITE + WRITE_PER_BYTE * (cluster.config.size if "user_cfg" in (route.writes or ()) else 0))
            return cluster.handle(*request)
        finally:
            self._lock.release()


def lock_pauses():
    """How long a writer sleeps each time that it finds the lock taken, until it gives up (PVE::Cluster::cfs_lock)."""
    slept = 0
    while slept + (tenths := LOCK_PATIENCE - slept // 10) < 10 * LOCK_PATIENCE:
        yield tenths / 10
        slept += tenths


class _Worker:
    """A process of a daemon. It serves one request at a time, and parses user.cfg again after each change."""

    def __init__(self):
        self._parsed = None

    def parsing(self, config):
        stale, self._parsed = self._parsed != config.version, config.version
        return PARSE_PER_ENTRY * config.entries if stale else 0


class _Daemon:
    def __init__(self):
        self._idle = queue.Queue()
        for _ in range(WORKERS):
            self._idle.put(_Worker())

    @contextmanager
    def worker(self):
        worker = self._idle.get()
        try:
            yield worker
        finally:
            self._idle.put(worker)


class Loaded:
    """Requests slow down as pools fill, and only those that write a cluster-wide file take its lock."""

    def __init__(self):
        self._proxy, self._daemon = _Daemon(), _Daemon()
        self._free_at = defaultdict(float)  # when each file's lock is given back

    def answer(self, cluster, route, request):
        config, identity = cluster.config, request[-1]
        cluster.tasks.user_cfg_pauses = self._task_pauses
        with ExitStack() as stack:
            worker = stack.enter_context(self._proxy.worker())
            seconds = READ + worker.parsing(config)
            if route and (route.method != "GET" or _DAEMON_READS.fullmatch(route.template)):
                # Both daemons check the caller's rights, and pveproxy is free while the other works.
                with checked_paths() as paths:
                    passes = cluster.passes_checks(*request)
                checking = roles_seconds(cluster, identity, paths)
                time.sleep(seconds + checking)
                stack.close()
                worker = stack.enter_context(self._daemon.worker())
                seconds = worker.parsing(config)
                if passes and route.writes:
                    time.sleep(seconds + checking)
                    return self._write(cluster, route.writes[0], request, worker)
                seconds += WRITE if passes and route.method != "GET" else 0
            with checked_paths() as paths:
                reply = cluster.handle(*request)
            time.sleep(seconds + roles_seconds(cluster, identity, paths) + ZFS_LIST * _lists_zfs(cluster, *request[:2]))
            _inspect(reply)
            return reply

    def _write(self, cluster, file, request, worker):
        config = cluster.config
        for pause in lock_pauses():
            with cluster.mutex:
                cluster.advance(0)  # tasks that were due come first
                if self._free_at[file] <= cluster.now:
                    seconds = WRITE
                    if file == "user_cfg":
                        seconds += worker.parsing(config) + WRITE_PER_ENTRY * config.entries
                    self._free_at[file] = cluster.now + seconds
                    break
            time.sleep(pause)
        else:
            raise LockTimeoutError
        time.sleep(seconds)
        return cluster.handle(*request)

    def _task_pauses(self, cluster, task):
        """A task takes the same lock to put its guest into a pool, or out of it."""
        for pause in lock_pauses():
            if self._free_at["user_cfg"] <= cluster.tasks.now:
                seconds = WRITE + (PARSE_PER_ENTRY + WRITE_PER_ENTRY) * cluster.config.entries
                self._free_at["user_cfg"] = cluster.tasks.now + seconds
                yield seconds
                return
            yield pause
        task.failure = f"cfs-lock 'file-user_cfg' error: {LOCK_TIMEOUT}"


def _lists_zfs(cluster, method, path):
    named = re.fullmatch(r"/nodes/[^/]+/storage/([^/]+)/content", path)
    return bool(method == "GET" and named and named[1] in cluster.storages and cluster.storages[named[1]].is_zfs)


def roles_seconds(cluster, identity, paths):
    """A request's first check works out the caller's roles on every pool, and on the guests of those that grant any.

    A token with privileges of its own does all that for its user too (PVE::RPCEnvironment::permissions).
    """
    userid, name = split_token(identity or "")
    with cluster.mutex:
        config = cluster.config
        if not paths or userid not in config.users:
            return 0
        token = config.users[userid].tokens.get(name)
        holders = {userid, identity if token and token.privsep else userid} - {ROOT}
        guests = sum(_guests_in_reach(config, holder) for holder in holders)
        return (
            len(holders) * (ROLES_PER_POOL * len(config.pools) + ROLES_PER_PATH * len(paths)) + ROLES_PER_GUEST * guests
        )


def _guests_in_reach(config, holder):
    pools = config.pools.items()
    return sum(len(pool.vms) for name, pool in pools if pool.vms and privileges(config, holder, f"/pool/{name}"))


MODELS = {"loaded": Loaded, "flat": Flat}
