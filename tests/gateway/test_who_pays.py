"""Which account pays for a new guest whose call names no pool."""

import pytest

from tests.gateway.campus import ALICE, CREATE, QUOTA, VISITOR
from tests.support.lab import guest

ARCHIVE = "local:backup/vzdump-qemu-200-2026_01_01-00_00_00.vma.zst"
PROJECTS = {
    "lab": {**QUOTA, "members": [ALICE, VISITOR], "templates": [900, 901]},
    "club": {**QUOTA, "members": [ALICE, VISITOR], "templates": [901]},
}
GUESTS = [guest(200, "uq-lab", cores=1), guest(900, None, template=1), guest(901, None, template=1)]


def pool_of(campus, vmid):
    campus.cluster.finish_tasks()
    return next(name for name, pool in campus.cluster.config.pools.items() if vmid in pool.vms)


@pytest.mark.parametrize(
    ("path", "params", "pool"),
    [
        ("/200/clone", {"newid": 300}, "uq-lab"),
        ("", {"vmid": 300, "archive": ARCHIVE}, "uq-lab"),
        ("/200/clone", {"newid": 300, "pool": "uq-alice"}, "uq-alice"),
        ("/900/clone", {"newid": 300}, "uq-lab"),
        ("/901/clone", {"newid": 300}, "uq-alice"),
        ("", {"vmid": 300}, "uq-alice"),
    ],
)
def test_the_first_rule_that_applies_decides(campus, path, params, pool):
    acl = [{"path": "/storage/local", "user": ALICE, "role": "PVEDatastoreUser"}]
    campus.open(policy={"projects": PROJECTS}, guests=GUESTS, volumes={ARCHIVE: 2**20}, acl=acl)
    campus.alice.data("POST", CREATE + path, **params)
    assert pool_of(campus, 300) == pool


def test_a_template_in_a_pool_where_the_caller_cannot_create_decides_nothing(campus):
    campus.open({"templates": [200]}, guests=[guest(200, "uq-bob", template=1)])
    campus.alice.data("POST", f"{CREATE}/200/clone", newid=300)
    assert pool_of(campus, 300) == "uq-alice"


def test_a_gated_record_of_ones_own_gives_way_to_the_only_project(campus):
    campus.open({"access": "gated"}, policy={"projects": {"lab": PROJECTS["lab"]}})
    campus.alice.data("POST", CREATE, vmid=300)
    assert pool_of(campus, 300) == "uq-lab"


def test_a_user_with_no_account_is_told_so(campus):
    assert "there is no quota record" in campus.open().visitor.api("POST", CREATE, vmid=300).reason


def test_a_member_of_several_projects_is_told_to_choose(campus):
    campus.open(policy={"projects": PROJECTS}, guests=GUESTS)
    reason = campus.visitor.api("POST", f"{CREATE}/901/clone", newid=300).reason
    assert "uq-club or uq-lab. Choose one in the field Resource Pool" in reason


@pytest.mark.parametrize(("path", "params"), [("/pools", {"poolid": "uq-alice"}), ("/pools/uq-alice", {})])
def test_adding_a_guest_to_the_pool_that_it_is_in_succeeds_and_changes_nothing(campus, path, params):
    campus.open(guests=[guest(100), guest(101, "uq-bob")])

    assert campus.alice.data("PUT", path, **params, vms=100, **{"allow-move": 1}) is None
    for more in ({"vms": "100,101"}, {"vms": 100, "comment": "x"}, {"vms": 100, "delete": 1}):
        assert campus.alice.api("PUT", path, **params, **more).status_code == 403
    assert campus.bob.api("PUT", path, **params, vms=100).status_code == 403
    assert campus.applied == []
