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
        if "2 more cores do not fit" in str(error):
            return False
        raise
    return True


def race(create, gun, outcomes):
    gun.wait()
    try:
        outcomes.put("created" if create() else "denied")
    except Exception as error:
        outcomes.put(repr(error))


@pytest.mark.parametrize("ways", [[as_pipeline], [as_pipeline, as_user]], ids=["pipelines", "and the gateway"])
def test_parallel_creates_end_exactly_at_the_limit(new_sandbox, gateway, ways):
    box = new_sandbox()
    user, config = box.log_in(at=gateway, cores=6), box.vm_config(cores=2, scsi0=f"{box.storage}:0.25")
    creates = [partial(way, box, user, box.new_vmid(), config) for way in islice(cycle(ways), RACERS)]
    forking = multiprocessing.get_context("fork")
    gun, outcomes = forking.Barrier(RACERS), forking.Queue()
    racers = [forking.Process(target=race, args=(create, gun, outcomes)) for create in creates]
    try:
        for racer in racers:
            racer.start()
        assert Counter(outcomes.get(timeout=900) for _racer in racers) == {"created": 3, "denied": RACERS - 3}
    finally:  # none may create anything once the removal has begun
        for racer in filter(forking.Process.is_alive, racers):
            racer.kill()
            racer.join()
    box.wait_for_release()
    assert box.usage()["cores"] == 6
