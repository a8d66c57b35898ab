"""Every operation of quota_admit: denied just over quota, admitted at it, and priced at what it then adds."""

import pytest

from tests.live.operations import CASES, MIB, flat, limits_around, perform, request, rise
from tests.live.sandbox import skip_if_unsupported


@pytest.mark.parametrize("scene", CASES, ids=lambda scene: scene.__name__)
def test_operation(box, scene):
    with skip_if_unsupported():
        wish, growth = scene(box)
    before, growth = flat(box.usage()), flat(growth)
    short, enough = limits_around(before, growth)

    box.provision(**short)
    denial = box.admit(request=wish)
    assert not denial["admitted"]
    figures = sorted((violation["used"], violation["requested"]) for violation in denial["violations"])
    assert figures == sorted((before.get(path, 0), figure) for path, figure in growth.items()), denial["msg"]
    assert box.holds() == []

    box.provision(**enough)
    admission = box.admit(request=wish)
    assert admission["admitted"], admission["msg"]
    assert len(box.holds()) == 1
    with skip_if_unsupported():  # a pipeline may not change a pool's members
        perform(box, wish, box.api if wish["operation"] == "transfer" else box.pipeline.api)
    box.release(admission)
    assert box.holds() == []
    assert flat(admission["growth"]) == rise(before, flat(box.usage()))


@pytest.mark.parametrize(("slot", "volume"), [("efidisk0", "1,efitype=4m"), ("tpmstate0", "1"), ("ide2", "cloudinit")])
def test_a_disk_whose_size_proxmox_picks_is_never_priced_too_low(box, slot, volume):
    """Each storage rounds these up in its own way, by at most an extent of LVM."""
    wish = request(box, "create", box.new_vmid(), **box.vm_config(**{slot: f"{box.storage}:{volume}"}))
    priced = box.admit(request=wish, state="checked")["growth"]["disk_gib"][box.storage]
    perform(box, wish, box.pipeline.api)
    assert 0 <= priced - box.usage()["disk_gib"][box.storage] < 4 * MIB


def test_a_user_over_quota_can_shrink_and_cannot_grow(box):
    vmid = box.vm(cores=4)
    box.provision(cores=1)
    assert box.admit(request=request(box, "update", vmid, cores=3))["admitted"]
    assert not box.admit(request=request(box, "update", vmid, cores=5))["admitted"]


def test_held_room_is_gone_until_it_is_released(box):
    box.provision(cores=4)
    first = box.admit(resources={"cores": 3})
    (violation,) = box.admit(resources={"cores": 2})["violations"]
    assert (violation["used"], violation["held"]) == (0, 3)
    box.release(first)
    assert box.admit(resources={"cores": 4}, state="checked")["admitted"]
