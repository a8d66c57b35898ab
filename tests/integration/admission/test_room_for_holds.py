"""Beyond the room that is always left for them, holds are written only while user.cfg is not nearly full."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import UnknownUsageError
from ansible_collections.userquota.core.plugins.module_utils._pve.access import size
from ansible_collections.userquota.core.plugins.module_utils._pve.admission import batch
from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import ALICE, ROOMY, creation, decide, holds_in, state_with


def test_a_nearly_full_user_cfg_stops_only_the_holds_beyond_that_room(monkeypatch):
    cluster = Cluster(state_with({ALICE: ROOMY}))
    client = client_for(cluster)
    with monkeypatch.context() as patch:
        patch.setattr(batch, "ALWAYS_ROOM", 0)
        assert decide(client, **creation(200)).hold
    monkeypatch.setattr(size, "LIMIT", 100)
    assert decide(client, **creation(201)).hold

    monkeypatch.setattr(batch, "ALWAYS_ROOM", 0)
    with pytest.raises(UnknownUsageError, match="no more can be held"):
        decide(client, **creation(202))
    assert len(holds_in(cluster)) == 2
