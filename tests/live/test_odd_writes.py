"""No sequence of odd writes through the gateway takes a user past their limits."""

import os

import pytest

from tests.live.walk import GUESTS, Walk, place_on, record_at

FIRST, _, LAST = os.environ.get("LIVE_SEEDS", "1-2").partition("-")
WRITES = int(os.environ.get("LIVE_WRITES", "25"))


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_storage_and_configs_stay_within_the_limits(new_sandbox, gateway, seed):
    box = new_sandbox()
    target, vmids = box.target, [box.new_vmid() for _ in range(GUESTS)]
    template = target.container_template if box.cluster.stores(box.storage, "rootdir") else None
    place = place_on(box.api, box.node, vmids, target.disk_storages, target.backup_storage, template)
    user = box.log_in(at=gateway, **record_at(place))
    walk = Walk(place, box.api, user, box.user, gateway)
    try:
        walk.run(seed, WRITES)
    finally:
        print(*walk.history, f"Seed {seed}: {dict(walk.outcomes)}", sep="\n")
