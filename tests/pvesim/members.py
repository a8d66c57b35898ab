"""One node's view of the cluster, which can lag or be cut off, and a balancer in front of several."""

import copy
import itertools

from .cluster import ADMIN
from .tasks import Tasks


class Member:
    """Stands in for the cluster, in a `Server` too. It answers from its own copy while it lags or is cut off."""

    def __init__(self, cluster, name):
        self._cluster, self._name, self._copy = cluster, name, None

    def __getattr__(self, name):
        return getattr(self._cluster, name)

    def lag(self):
        """Apply no more of the others' writes, until `catch_up` or a write through this node."""
        live = self._cluster
        with live.mutex:
            live._catch_up()
            stale = copy.copy(live)
            stale.config, stale.guests, stale.nodes = copy.deepcopy((live.config, live.guests, live.nodes))
        vars(stale).pop("handle", None)  # a test's wrapper, which leads to the live cluster
        stale.tasks, stale._skew, stale._clock = Tasks(stale), 0, lambda: live._clock() + live._skew
        self._copy = stale

    def cut_off(self):
        """Lose quorum: keep serving old reads, list the others as offline, and be offline to them."""
        self.lag()
        self._copy.quorate = False
        for name in self._copy.nodes:
            self._copy.set_online(name, name == self._name)
        self._cluster.set_online(self._name, False)

    def catch_up(self):
        self._copy = None
        self._cluster.set_online(self._name, True)

    def handle(self, method, path, params=None, identity=ADMIN):
        stale = self._copy
        if stale and not stale.quorate:
            return stale.handle(method, path, params, identity)
        for_another_node = path.startswith("/nodes/") and path.split("/")[2] not in (self._name, "localhost")
        if stale and method == "GET" and not for_another_node and "/tasks" not in path:
            return stale.handle(method, path, params, identity)
        reply = self._cluster.handle(method, path, params, identity)
        if stale and method != "GET" and not for_another_node:
            self.lag()  # a write returns once this node has applied it, and so all before it
        return reply


class Balancer:
    """Gives each request to the member that `choose(method, path)` returns, or else to each in turn."""

    def __init__(self, members, choose=None):
        turns = itertools.cycle(members)
        self._first, self._choose = members[0], choose or (lambda _method, _path: next(turns))

    def __getattr__(self, name):
        return getattr(self._first, name)

    def handle(self, method, path, params=None, identity=ADMIN):
        return self._choose(method, path).handle(method, path, params, identity)
