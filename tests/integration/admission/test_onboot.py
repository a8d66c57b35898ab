"""The guests that start at boot must fit `running` by themselves."""

import pytest

from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import ALICE, BOB, ROOMY, check, creation, decide, denied_on, guest, operation, state_with
from tests.support.provisioning import Site

RECORD = {**ROOMY, "running": {"cores": 4}}
GUESTS = [
    guest(100, cores=3, onboot=1),
    guest(101, cores=2, snapshots={"then": {"cores": 2, "onboot": 1}}),
    guest(102, cores=2, onboot=1, template=1),
]


@pytest.mark.parametrize(
    ("wish", "denied"),
    [
        (creation(cores=1, onboot=1), False),
        (creation(cores=2, onboot=1), True),
        (creation(kind="lxc", cores=2, rootfs="tank:1", onboot=1), True),
        (creation(cores=2, onboot=0), False),
        (operation("update", 101, onboot=1), True),
        (operation("update", 101, onboot=1, cores=1), False),
        (operation("update", cores=5), True),
        (operation("update", cores=5, onboot=0), False),
        # Proxmox can fail at `boot` when it has written only one of the others.
        (operation("update", cores=5, onboot=0, boot="order=sata5"), True),
        (operation("update", 101, cores=1, onboot=1, boot="order=sata5"), True),
        (operation("update", 102, delete="template"), True),
        (operation("clone", 102, newid=200), True),
        (operation("rollback", 101, snapname="then"), True),
        (operation("start", 101), False),
    ],
)
def test_whatever_adds_to_them_is_judged(start_pve, wish, denied):
    result = check(start_pve(state_with({ALICE: RECORD}, guests=GUESTS)), request=wish)
    assert denied_on(result) == ["cores onboot"] * denied
    assert ('turn "Start at boot" off' in result.get("msg", "")) == denied


def test_a_groups_limit_holds_and_no_limit_denies_nothing(start_pve):
    groups = {"groups": {"lab": {"members": [ALICE, BOB], "running": {"instances": 1}}}}
    for policy, denied in ((groups, ["instances group:lab/onboot"]), ({}, [])):
        pve = start_pve(state_with({ALICE: ROOMY, BOB: ROOMY}, policy, guests=GUESTS))
        assert denied_on(check(pve, BOB, request=creation(onboot=1))) == denied


def test_turning_it_on_and_growing_are_not_both_admitted():
    """Each fits alone."""
    client = client_for(Cluster(state_with({ALICE: RECORD}, guests=[guest(100, cores=1)])))
    assert decide(client, **operation("update", onboot=1)).admitted
    assert not decide(client, **operation("update", cores=5)).admitted


def test_an_account_that_has_too_many_keeps_them_and_check_mode_names_it(start_pve):
    site = Site({"guests": [guest(100, cores=3, onboot=1), guest(101, cores=3, onboot=1)]})
    site.provision(policy={"users": {ALICE: RECORD}})
    assert site.provision(policy={"users": {ALICE: RECORD}}, check_mode=True)["over_quota"] == {
        ALICE: [f"{ALICE}: uses 6 cores among the guests that start at boot, over the limit of 4"]
    }
    assert decide(site.client(), **operation("start")).admitted
    assert decide(site.client(), **operation("update", 101, onboot=0)).admitted
