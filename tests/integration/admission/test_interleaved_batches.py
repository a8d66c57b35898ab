"""Two gateways that admit batches, and a pipeline beside them, with a fault at each request of the first gateway."""

import random

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._pve.admission import batch
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.activity import task_has_ended
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.admission import Admission
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.own_holds import OwnHolds
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Purpose, Question
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.rounds import Round, read_holds
from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster
from ansible_collections.userquota.core.plugins.module_utils._pve.pricing.request import Request
from tests.integration.admission.test_interleavings import FAULTS, GROUP_LIMIT, OWN_LIMIT, PROJECT, History, Mishap
from tests.support.harness import client_for
from tests.support.lab import ALICE, BOB, decide, holds_in

POOLS = {ALICE: "uq-alice", BOB: "uq-bob", PROJECT: "uq-vision"}


class Batches(History):
    """A gateway's calls are (account, cores, whether its task fails). It sends and follows them one by one."""

    def __init__(self, seed, mishap):
        super().__init__(seed, mishap)
        self.denied = []

    def pipeline(self, number, account, wishes):
        if account:
            return super().pipeline(number, account, wishes)
        client = self.client(number)
        own, calls = OwnHolds(client), {}
        for vmid, (payer, cores, fails) in enumerate(wishes, start=100 + 10 * number):
            request = Request(node="node1", vmid=vmid, params={"cores": cores})
            calls[Admission(Question(payer, [request], purpose=Purpose.CALL, hold_seconds=0), self.rng)] = fails
        tasks = {}
        for waits in range(1, 200):
            self.round(own, [each for each in calls if each.outcome is None], calls, tasks)
            for upid in [upid for upid in tasks if task_has_ended(Cluster(client), upid)]:
                own.finish(tasks.pop(upid))
            if own.flush() and not tasks and all(each.outcome for each in calls):
                break
            self.pause(batch.pause(self.rng, waits))
        self.outcomes[number] = not any(isinstance(each.outcome, QuotaError | None) for each in calls)
        return None

    def round(self, own, waiting, calls, tasks):
        if not waiting:
            return
        cluster = Cluster(own.client)
        seen = Round(cluster, read_holds(cluster, own.known()))
        if priced := [each for each in waiting if each.propose(seen)]:
            for left in batch.Batch(own, priced, cluster.anew(), self.rng).run(self.with_stragglers):
                for each in left:
                    self.send(each, calls[each], tasks)

    def with_stragglers(self, read, admissions):
        late = [each for each in admissions if self.rng.random() < 0.2]
        for group in ([each for each in admissions if each not in late], late):
            for admission in group:
                read(admission)
            yield group

    def send(self, admission, fails, tasks):
        (request,), account = admission.question.items, admission.question.account
        cores = int(request.params["cores"])
        if not admission.is_granted:
            self.denied += [(account, cores)] if admission.outcome else []
            return
        self.pause()
        if fails:
            self.cluster.fail_next_task("out of luck")
        upid = self.cluster.call("POST", "/nodes/node1/qemu", vmid=request.vmid, cores=cores, pool=POOLS[account])
        tasks[upid] = admission.hold
        self.created += [] if fails else [(account, cores)]


def play(seed, mishap, failing=0.2):
    rng = random.Random(-seed)
    accounts = [ALICE, ALICE, BOB] if seed % 4 else [PROJECT, PROJECT, ALICE]
    calls = [[(rng.choice(accounts), rng.choice([1, 1, 2, 3]), rng.random() < failing) for _ in "abc"] for _ in "ab"]
    return Batches(seed, mishap).play(
        [(None, calls[0]), (None, calls[1]), (rng.choice(accounts), [rng.choice([1, 2])])]
    )


def assert_sound(history, seed):
    assert not history.overshot, seed
    assert all(history.outcomes.get(gateway, history.crashed) for gateway in (0, 1)), (seed, history.outcomes)
    history.now += 1000
    room = min(OWN_LIMIT - history.cores(ALICE), GROUP_LIMIT - history.cores(ALICE, BOB))
    client = client_for(history.cluster)
    assert not decide(client, node="node1", vmid=200, params={"cores": room + 1}).admitted, seed
    assert not room or decide(client, node="node1", vmid=200, params={"cores": room}).admitted, seed
    assert not room or len(holds_in(history.cluster)) == 1, seed


def test_batches_overshoot_nothing_and_deny_no_room_that_is_free():
    for seed in range(100):
        history = play(seed, Mishap(""), failing=0)
        for account, cores in history.denied:
            in_group = account == PROJECT or history.cores(ALICE, BOB) + cores <= GROUP_LIMIT
            assert not (in_group and history.cores(account) + cores <= OWN_LIMIT), seed
        assert_sound(history, seed)


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_at_every_request_of_a_batch_overshoots_nothing(kind):
    for seed in range(1000, 1003):
        for step in range(1, play(seed, Mishap("")).steps_of_first + 1):
            assert_sound(play(seed, Mishap(kind, step)), (seed, step))


def test_judging_each_call_by_itself_does_overshoot(monkeypatch):
    judge = Admission.judge
    monkeypatch.setattr(Admission, "judge", lambda admission, _admitted: judge(admission, []))
    assert any(play(seed, Mishap("")).overshot for seed in range(100))


def test_ignoring_undecided_rivals_does_overshoot(monkeypatch):
    monkeypatch.setitem(Admission._judge.__globals__, "must_wait", lambda _inputs, _others: False)
    assert any(play(seed, Mishap("")).overshot for seed in range(300))
