"""Transfers racing with each other, with creates, and with growth of the guest that moves."""

import random

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError, RefusedError
from ansible_collections.userquota.core.plugins.module_utils._pve.admission import admission, rivals
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.admit import admit
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Purpose, Question
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.release import release
from ansible_collections.userquota.core.plugins.module_utils._pve.pricing.request import Request
from tests.integration.admission.test_interleavings import (
    FAULTS,
    GROUP_LIMIT,
    OWN_LIMIT,
    PROJECT,
    STATE,
    History,
    Mishap,
)
from tests.pvesim import Cluster
from tests.support.lab import ALICE, BOB, guest

POOLS = {ALICE: "uq-alice", BOB: "uq-bob", PROJECT: "uq-vision"}
GUESTS = [guest(500, "uq-alice", cores=2), guest(501, "uq-bob", cores=2), guest(502, "uq-vision", cores=1)]
WISHES = [
    *((account, "transfer", vmid) for account in POOLS for vmid in (500, 501, 502)),
    *((account, "update", vmid) for account, vmid in zip(POOLS, (500, 501, 502), strict=True) for _twice in range(2)),
    *((account, "create", None) for account in POOLS),
]


class Transfers(History):
    def __init__(self, seed, mishap):
        super().__init__(seed, mishap)
        self.cluster = Cluster({**STATE, "guests": GUESTS}, task_seconds=1, clock=lambda: self.now)
        self.faults, self.moves = [], 0

    def pipeline(self, number, account, operation, vmid):
        client, vmid, pool = self.client(number), vmid or 100 + number, POOLS[account]
        params, call = {
            "transfer": ({}, ("PUT", "/pools", {"poolid": pool, "vms": vmid, "allow-move": 1})),
            "update": ({"cores": 3}, ("PUT", f"/nodes/node1/qemu/{vmid}/config", {"cores": 3})),
            "create": ({"cores": 2}, ("POST", "/nodes/node1/qemu", {"vmid": vmid, "cores": 2, "pool": pool})),
        }[operation]
        request = Request(operation, node="node1", vmid=vmid, params=params)
        try:
            question = Question(account, [request], purpose=Purpose.TASK, hold_seconds=900)
            verdict = admit(client, question, rng=self.rng).verdict
            if verdict.hold:
                self.pause()
                self.moves += self.cluster.handle(*call).status == 200 and operation == "transfer"
                self.check()
                release(client, account, verdict.hold)
        except RefusedError:
            pass  # the guest has gone to another account
        except QuotaError as error:
            self.faults.append(error)

    def check(self):
        """A guest that is still being created counts for nobody, and so is checked again at the end."""
        cores = dict.fromkeys(POOLS.values(), 0)
        for vmid, pool in self.cluster.config.pool_of.items():
            cores[pool] += int(self.cluster.guests[vmid].config["cores"])
        if max(cores.values()) > OWN_LIMIT or cores["uq-alice"] + cores["uq-bob"] > GROUP_LIMIT:
            self.faults.append(cores)


def play(seed, mishap):
    history = Transfers(seed, mishap).play(random.Random(-seed).choices(WISHES, k=3))
    history.cluster.finish_tasks()
    history.check()
    assert history.cluster.config.pool_of.keys() >= {500, 501, 502}, seed
    return history


def test_transfers_that_race_overshoot_nothing():
    histories = {seed: play(seed, Mishap("")) for seed in range(150)}
    assert {seed: history.faults for seed, history in histories.items() if history.faults} == {}
    assert sum(history.moves for history in histories.values()) > 50


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_overshoots_nothing(kind):
    for seed in range(1000, 1020):
        step = random.Random(seed).randint(1, 25)
        assert play(seed, Mishap(kind, step)).faults == [], seed


def test_growing_a_guest_while_it_moves_does_overshoot(monkeypatch):
    for module in (admission, rivals):
        monkeypatch.setattr(module, "conflicts", lambda _case, _holds: ())
    assert any(play(seed, Mishap("")).faults for seed in range(1000))
