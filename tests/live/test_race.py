"""Pipelines and a user at the gateway, in separate processes, that all want the last room."""

import multiprocessing
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

import pytest

from tests.live.api import RefusedError

RACERS = 8


def as_pipeline(box, _user, vmid, config):
    admission = box.admit(request={"node": box.node, "vmid": vmid, "params": config})
    if admission["admitted"]:
        api = replace(box.pipeline.api)  # a connection of its own
        api.run("POST", f"/nodes/{box.node}/qemu", vmid=vmid, pool=admission["pool"], **config)
        box.release(admission)
    return admission["admitted"]


def as_user(box, user, vmid, config):
    try:
        replace(user).run("POST", f"/nodes/{box.node}/qemu", vmid=vmid, **config)
    except RefusedError as error:
        if "not fit" in str(error):
            return False
        raise
    return True


def race(create, gun, outcomes):
    gun.wait()
    try:
        outcomes.put("created" if create() else "denied")
    except Exception as error:
        outcomes.put(repr(error))


def run_together(creates):
    """Count the outcomes, with each create in a process of its own."""
    forking = multiprocessing.get_context("fork")
    gun, outcomes = forking.Barrier(len(creates)), forking.Queue()
    racers = [forking.Process(target=race, args=(create, gun, outcomes)) for create in creates]
    try:
        for racer in racers:
            racer.start()
        return Counter(outcomes.get(timeout=900) for _racer in racers)
    finally:  # none may create anything once the removal has begun
        for racer in filter(forking.Process.is_alive, racers):
            racer.kill()
            racer.join()


@pytest.mark.parametrize("ways", [[as_pipeline], [as_pipeline, as_user]], ids=["pipelines", "and the gateway"])
def test_parallel_creates_end_exactly_at_the_limit(new_sandbox, gateway, ways):
    box = new_sandbox()
    user, config = box.log_in(at=gateway, cores=6), box.vm_config(cores=2, scsi0=f"{box.storage}:0.25")
    creates = [partial(way, box, user, box.new_vmid(), config) for way in islice(cycle(ways), RACERS)]
    assert run_together(creates) == {"created": 3, "denied": RACERS - 3}
    box.wait_for_release()
    assert box.usage()["cores"] == 6


def test_two_gateways_on_different_nodes_and_a_pipeline_end_exactly_at_the_limit(second_gateway, gateway, new_sandbox):
    """Each node reads its own copy of the holds, which can lag behind the other's."""
    box = new_sandbox()
    user, config = box.log_in(at=gateway, cores=6), box.vm_config(cores=2, scsi0=f"{box.storage}:0.25")
    ways = [(as_user, user), (as_user, user.through(second_gateway)), (as_pipeline, None)]
    racers = islice(cycle(ways), RACERS)
    creates = [partial(way, box, login, box.new_vmid(), config) for way, login in racers]
    assert run_together(creates) == {"created": 3, "denied": RACERS - 3}
    box.wait_for_release()
    assert box.usage()["cores"] == 6
