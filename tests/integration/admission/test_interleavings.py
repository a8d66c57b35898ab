"""The real admission and release code, against the simulator, with every request a point to switch, crash or lose.

Each pipeline is a greenlet that yields before each request. A seeded scheduler picks who goes next, moves time, and
ends Proxmox's tasks, so a seed names one exact history.
"""

import random
from dataclasses import dataclass

import pytest
from greenlet import greenlet

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.admit import admit
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Question
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.release import release
from ansible_collections.userquota.core.plugins.module_utils._pve.api import consistency
from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import ApiError, Client
from ansible_collections.userquota.core.plugins.module_utils._pve.pricing.request import Request
from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import ALICE, BOB, ROOMY, decide, holds_in, state_with

OWN_LIMIT, GROUP_LIMIT = 4, 6
PROJECT = "project vision"
STATE = state_with(
    {user: {**ROOMY, "cores": OWN_LIMIT} for user in (ALICE, BOB)},
    {
        "groups": {"lab": {"members": [ALICE, BOB], "cores": GROUP_LIMIT}},
        "projects": {"vision": {**ROOMY, "members": [ALICE, BOB], "cores": OWN_LIMIT}},
    },
)
MOST_STEPS = 20_000
FAULTS = ["crash", "crash-applied", "lost", "lost-applied", "stall"]


@dataclass
class Mishap:
    kind: str | None = None
    step: int = -1  # counted over the requests of the first pipeline


class History:
    def __init__(self, seed, mishap):
        self.rng, self.mishap, self.now = random.Random(seed), mishap, 1_800_000_000.0
        self.cluster = Cluster(STATE, task_seconds=1, clock=lambda: self.now)
        self.scheduler = greenlet.getcurrent()
        self.created = []  # (account, cores)
        self.outcomes = {}
        self.steps_of_first = 0
        self.awake_at = {}

    def pause(self, seconds=0.0):
        self.scheduler.switch(seconds)

    def client(self, number):
        def transport(method, path, params):
            self.pause()
            self.steps_of_first += number == 0
            kind = self.mishap.kind if number == 0 and self.steps_of_first == self.mishap.step else ""
            if kind == "stall":
                self.pause(70)
            applied = kind not in ("crash", "lost")
            reply = self.cluster.handle(method, path, dict(params)) if applied else None
            if kind.startswith("crash"):
                self.pause(None)  # never resumed, so that no `finally` runs
            if kind.startswith("lost"):
                raise ApiError(method, path, 596, "Broken pipe")
            if reply.status != 200:
                raise ApiError(method, path, reply.status, reply.reason)
            return reply.data

        return Client(transport, sleep=self.pause, connections=1)

    def pipeline(self, number, account, sizes):
        """It creates one guest of each size, under one hold."""
        client = self.client(number)
        guests = dict(enumerate(sizes, start=100 + 10 * number))
        items = [Request(node="node1", vmid=vmid, params={"cores": cores}) for vmid, cores in guests.items()]
        try:
            verdict = admit(client, Question(account, items, hold_seconds=900), rng=self.rng).verdict
            if verdict.admitted:
                for vmid, cores in guests.items():
                    self.pause()
                    self.cluster.call("POST", "/nodes/node1/qemu", vmid=vmid, cores=cores, pool=verdict.pool)
                    self.created.append((account, cores))
                self.pause(self.rng.choice([0, 1, 1]))  # some release without waiting for the task
                release(client, account, verdict.hold)
            self.outcomes[number] = verdict.admitted
        except QuotaError as error:
            self.outcomes[number] = error

    def play(self, wishes):
        """Runs of one pipeline vary from one request to dozens, so that both tight and lopsided orders come up."""
        pipelines = {greenlet(lambda n=n, wish=wish: self.pipeline(n, *wish)): 0.0 for n, wish in enumerate(wishes)}
        self.crashed = []
        running = None
        for _step in range(MOST_STEPS):
            if not pipelines:
                return self
            self.now = max(self.now, min(pipelines.values()))
            awake = [pipeline for pipeline, wakes in pipelines.items() if wakes <= self.now]
            if running not in awake or self.rng.random() < 0.25:
                running = self.rng.choice(awake)
                self.now += self.rng.choice([0, 0, 0.01, 1.1])
            seconds = running.switch()
            pipelines[running] = self.now + (seconds or 0)
            if seconds is None:
                self.crashed.append(running)
                del pipelines[running]
        raise AssertionError("stalled")

    def cores(self, *users):
        return sum(cores for user, cores in self.created if user in users)

    @property
    def overshot(self):
        return max(map(self.cores, (ALICE, BOB, PROJECT))) > OWN_LIMIT or self.cores(ALICE, BOB) > GROUP_LIMIT


def play(seed, mishap):
    rng = random.Random(-seed)
    accounts = [ALICE, ALICE, BOB] if seed % 4 else [PROJECT, PROJECT, ALICE]
    wishes = [(rng.choice(accounts), rng.choice([[2], [3], [4], [1, 1], [2, 1]])) for _pipeline in range(3)]
    return History(seed, mishap).play(wishes), wishes


def assert_sound(history, wishes, seed):
    assert not history.overshot, seed
    assert all(isinstance(outcome, bool) for outcome in history.outcomes.values()), (seed, history.outcomes)
    assert len(history.outcomes) >= len(wishes) - history.mishap.kind.startswith("crash"), seed
    # Whatever was left behind, exactly the rest of the room can be had once it has expired.
    history.now += 1000
    room = min(OWN_LIMIT - history.cores(ALICE), GROUP_LIMIT - history.cores(ALICE, BOB))
    client = client_for(history.cluster)
    assert not decide(client, node="node1", vmid=200, params={"cores": room + 1}).admitted, seed
    assert not room or decide(client, node="node1", vmid=200, params={"cores": room}).admitted, seed
    assert not room or len(holds_in(history.cluster)) == 1, seed  # that admission has swept all others


def test_without_faults_nobody_overshoots_and_nobody_is_denied_room_that_is_free():
    for seed in range(500):
        history, wishes = play(seed, Mishap(""))
        for number, (account, sizes) in enumerate(wishes):
            in_group = account == PROJECT or history.cores(ALICE, BOB) + sum(sizes) <= GROUP_LIMIT
            fits = history.cores(account) + sum(sizes) <= OWN_LIMIT and in_group
            assert history.outcomes[number] or not fits, seed
        assert_sound(history, wishes, seed)


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_at_every_step_causes_no_overshoot_and_no_stall(kind):
    histories = 0
    for seed in range(1000, 2000):
        for step in range(1, play(seed, Mishap(""))[0].steps_of_first + 1):
            assert_sound(*play(seed, Mishap(kind, step)), (seed, step))
            histories += 1
        if histories >= 500:
            return
    raise AssertionError("too few histories")


def test_reading_usage_before_the_holds_does_overshoot(monkeypatch):
    def usage_first(client, _poolid):
        resources = consistency.read_resources(client)
        return consistency.Listings(consistency.read_comments(client), resources)

    monkeypatch.setattr(consistency, "read_after", usage_first)
    assert any(play(seed, Mishap(""))[0].overshot for seed in range(3000))
