"""What one slow account in a batch cannot do to the others."""

import random
from dataclasses import replace

from ansible_collections.userquota.core.plugins.module_utils._pve.admission.admission import Admission
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.batch import Batch
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.own_holds import OwnHolds
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Purpose, Question
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.rounds import begin_round
from ansible_collections.userquota.core.plugins.module_utils._pve.pricing.request import Request
from ansible_collections.userquota.core.plugins.module_utils._pve.store import holds as stored
from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import ALICE, BOB, ROOMY, creation, state_with


def test_a_call_that_met_a_rival_does_not_wait_for_a_slow_account_to_be_judged_again():
    client, rng = client_for(Cluster(state_with({ALICE: {**ROOMY, "instances": 1}, BOB: ROOMY}))), random.Random(0)
    seen = begin_round(client, holding=True)
    hers, slow, rival = admissions = [
        Admission(Question(user, [Request(**creation(vmid))], purpose=Purpose.CALL, hold_seconds=0), rng)
        for vmid, user in enumerate((ALICE, BOB, ALICE), 200)
    ]
    assert all(admission.propose(seen) for admission in admissions)
    now = seen.cluster.now
    younger = replace(rival.hold, id="h" + "f" * 16, created=now + 10, expires=now + 100)
    stored.create(client, younger.id, [younger], seen.cluster.comments)

    def gather(read, _admissions):
        read(hers)
        yield from ([hers], [])  # the slow one is still being read

    leaving = Batch(OwnHolds(client), [hers, slow], seen.cluster.anew(), rng).run(gather)

    assert [next(leaving), next(leaving)] == [[], [hers]]
    assert hers.outcome is None
