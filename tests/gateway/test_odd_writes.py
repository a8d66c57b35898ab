"""No sequence of odd writes takes an account past its limits. The live tests run the same on a cluster."""

import pytest

from tests.gateway.campus import ALICE
from tests.live.api import Api
from tests.live.odd_writes import THEMES
from tests.live.walk import GUESTS, Walk, place_on, record_at
from tests.support.harness import SECRET

TEMPLATE = "local:vztmpl/alpine.tar.gz"
STORAGES = {"tank": {}, "files": {"type": "dir", "content": "images,rootdir"}, "thin": {"type": "lvmthin"}}


def walk_for(campus, seed):
    """Seeds take turns with the kinds of storage, and with the two major versions of Proxmox."""
    storages = [list(STORAGES)[(seed + offset) % len(STORAGES)] for offset in (0, 1)]
    state = {"storages": STORAGES, "volumes": {TEMPLATE: 1000}, "version": ("9.2.11", "8.4.1")[seed % 2]}
    admin = Api.from_environment(campus.open(**state).pve.environment)
    place = place_on(admin, "node1", list(range(200, 200 + GUESTS)), storages, "local", TEMPLATE, "gpu")
    campus.open(record_at(place), **state)
    return Walk(place, admin, admin.through(campus.gateway).with_token(f"{ALICE}!cli", SECRET), ALICE, campus.gateway)


@pytest.mark.parametrize("seed", range(len(THEMES)))
def test_storage_and_configs_stay_within_the_limits(campus, seed):
    walk = walk_for(campus, seed)
    walk.run(seed, 22)
    assert walk.outcomes["done"] >= 5, "\n".join(walk.history)
