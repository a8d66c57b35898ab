"""A simulated cluster with leases, whose clock the test turns."""

from datetime import UTC, datetime

from ansible_collections.userquota.core.plugins.module_utils._pve.accounting.leases import lease_of
from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster as Observation
from ansible_collections.userquota.core.plugins.module_utils._pve.lifecycle import renewal
from ansible_collections.userquota.core.plugins.modules import pve_reclaim
from tests.pvesim import Cluster
from tests.support.lab import ALICE, BOB, guest
from tests.support.provisioning import QUOTA, Site

HOUR, DAY = 3600, 86400
NOON = int(datetime(2027, 6, 1, 12, tzinfo=UTC).timestamp())
POLICY = {"name": "physics", "defaults": QUOTA | {"lease": 72}, "users": {ALICE: {}, BOB: {}}}


class Killed(BaseException):
    pass


def running(vmid, pool="uq-alice", **more):
    return guest(vmid, pool, **{"status": "running", **more})


class Leases(Site):
    def __init__(self, guests=None, policy=POLICY, state=(), **options):
        guests = [running(100)] if guests is None else list(guests)
        state = {"nodes": {"node1": {}, "node2": {}}, "guests": guests, **dict(state)}
        super().__init__(cluster=Cluster(state, clock=lambda: NOON, **options))
        self.provision(policy=policy)
        self.options = {}

    def reclaim(self, after=0, before_call=None, **arguments):
        self.cluster.advance(after)
        client = self.client(before_call=before_call)
        client.sleep = self.cluster.advance
        return self.run(pve_reclaim, client=client, **self.options | arguments)

    def acts(self, after=0, **arguments):
        """The guests that a run warns, and those that it shuts down."""
        result = self.reclaim(after, **arguments)
        assert not result["failed"], result["msg"]
        return result["warned"], result["ended"]

    def renew(self, vmid=100, before_call=None):
        return renewal.renew(Observation(self.client(before_call=before_call)), vmid)

    def lease(self, vmid=100, account=ALICE):
        return lease_of(Observation(self.client()), self.published.record(account), vmid)

    def power(self, action, vmid=100):
        self.cluster.call("POST", f"/nodes/{self.cluster.guests[vmid].node}/qemu/{vmid}/status/{action}")
        self.cluster.finish_tasks()

    @property
    def up(self):
        return sorted(vmid for vmid, each in self.cluster.guests.items() if each.running)

    @property
    def stored(self):
        return {pool.rpartition("/")[2]: line for pool, line in self.pools.items() if pool.startswith("uq/leases/")}


def kill_at(number):
    """For `before_call`: that request, and each after it, never leaves the process."""
    sent = []

    def before_call(*request):
        sent.append(request)
        if len(sent) > number:
            raise Killed

    return before_call
