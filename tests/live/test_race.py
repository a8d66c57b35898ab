"""Pipelines in separate processes that all want the last room."""

import multiprocessing
from collections import Counter
from dataclasses import replace

RACERS = 8


def race(box, vmid, gun, outcomes):
    api = replace(box.pipeline.api)  # a connection of its own
    config = box.vm_config(cores=2, scsi0=f"{box.storage}:0.25")
    gun.wait()
    try:
        admission = box.admit(request={"node": box.node, "vmid": vmid, "params": config})
        if admission["admitted"]:
            api.run("POST", f"/nodes/{box.node}/qemu", vmid=vmid, pool=admission["pool"], **config)
            box.release(admission)
        outcomes.put("created" if admission["admitted"] else "denied")
    except Exception as error:
        outcomes.put(repr(error))


def test_parallel_creates_end_exactly_at_the_limit(box):
    box.provision(cores=6)
    forking = multiprocessing.get_context("fork")
    gun, outcomes = forking.Barrier(RACERS), forking.Queue()
    racers = [forking.Process(target=race, args=(box, box.new_vmid(), gun, outcomes)) for _each in range(RACERS)]
    try:
        for racer in racers:
            racer.start()
        assert Counter(outcomes.get(timeout=900) for _racer in racers) == {"created": 3, "denied": RACERS - 3}
    finally:  # none may create anything once the removal has begun
        for racer in filter(forking.Process.is_alive, racers):
            racer.kill()
            racer.join()
    assert (box.usage()["cores"], box.holds()) == (6, [])
