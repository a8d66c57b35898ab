"""Holds the simulator to recordings of Proxmox VE 9.2: every status, reason and body."""

import json
from collections import Counter
from contextlib import closing

import pytest

from tests.pvesim import Cluster, Server
from tests.pvesim.formats import GIB, MIB
from tests.pvesim.replay import LONG, Replay, mask, state
from tests.support.reference import reference

# Replies that are not compared, or only in part. Each request is still sent, and the test fails if it has no need to
# be listed here.
ONLY_STATUS_AND_REASON = {
    "A node's status has only the CPU and memory figures, not the hardware and kernel": {
        "07-least-privilege": [45, 118, 310, 334, 358, 382, 406]
    },
    "A task's log has only its warnings and its last line": {"05b-qemu-inflight": [119], "06-lxc": [10]},
    "Proxmox lets a default or an empty field slip, depending on what the daemon has cached": {
        "02-access": [196],
        "03-pools": [136],
        "04-storage": [2],
    },
    "Proxmox still claimed a quorum after corosync was killed; the simulator admits the loss": {
        "09-offline-node": [23]
    },
}
NOT_COMPARED = {
    "With user.cfg unreadable, Proxmox gives 500 or 401 depending on the worker; the simulator always 500": {
        "03b-usercfg-limit": [31, 32, 34]
    },
    "The size of user.cfg after timed writes that the recording does not spell out": {"08-timing": [48, 62]},
}


def _datasets(**quotas):
    return lambda replay: [replay.cluster.set_dataset_quota(f"tank/{name}", gib) for name, gib in quotas.items()]


def _set(**attributes):
    return lambda replay: vars(replay.cluster).update(attributes)


def _publish(replay):
    replay.cluster.advance(10)


def _template(replay):
    replay.place_volume("local:vztmpl/tiny.tar.gz")


def _media(replay):
    replay.place_volume("local:iso/x.iso", 2 * MIB)
    replay.place_volume("dd:import/cloud.qcow2", 2252 * MIB, file_size=196648)


def _pending_vm(replay):
    guest = replay.cluster.guests[101]
    guest.pending, guest.deleting = {"cores": 16, "memory": "16384"}, {"sockets": False}


def _handwritten_vm(replay):
    replay.place_guest(120, "pve1", memory=2048, scsi0="zz:vm-120-disk-0")
    replay.place_volume("zz:vm-120-disk-0", 3 * GIB)


def _pending_container(replay):
    guest = replay.cluster.guests[207]
    guest.config["lxc"], guest.pending = [["lxc.cgroup2.memory.max", "1G"]], {"cores": 6}


# What happened on the node just before a line: its shell commands, and pvestatd's rounds between two sleeps.
BEFORE = {
    "01-auth": {},
    "02-access": {},
    "03-pools": {1: _set(published_storages=set())},
    "03b-usercfg-limit": {36: lambda replay: replay.cluster.config.change("pools", "big3", comment="")},
    "04-storage": {1: _datasets(alice=10, bob=None)},
    "05-qemu": {1: _datasets(a=None), 4: _media, 220: _pending_vm, 224: _handwritten_vm},
    "05b-qemu-inflight": {
        12: _set(task_seconds=22),
        13: _set(task_seconds=LONG),
        41: _publish,
        114: _set(lock_stuck=True),
        115: _publish,
        127: _set(lock_stuck=False),
    },
    "06-lxc": {
        1: _datasets(a=None),
        2: _template,
        89: lambda replay: replay.cluster.finish_tasks(),
        109: _pending_container,
        113: _publish,
    },
    "07-least-privilege": {1: _datasets(a=None), 2: _template},
    "08-timing": {},
    "09-offline-node": {6: lambda replay: replay.place_guest(500, "pve2", name="far"), 22: _set(quorate=False)},
}


def _lines(name):
    return [json.loads(line) for line in reference(f"pve/recordings/{name}.jsonl").read_text().splitlines()]


def _listed(table, name):
    return {seq for recordings in table.values() for seq in recordings.get(name, ())}


def _play(replay, name, line):
    """Return what was recorded and what the simulator did, or None for a line with nothing to compare."""
    if step := BEFORE[name].get(line["seq"]):
        step(replay)
    if line["op"] == "http":
        recorded = {key: line[key] for key in ("status", "reason", "body")}
        return mask(recorded), mask(replay.send(line))
    if line["op"] == "parallel":
        return Counter({(each["status"], each["reason"]): each["count"] for each in line["outcomes"]}), replay.race(
            line
        )
    if line["op"] == "shell" and line["command"] == "stat -c %s /etc/pve/user.cfg":
        return int(line["output"]), replay.cluster.config.size
    if line["op"] == "wait_task":
        replay.cluster.finish_tasks()
    elif line["op"] == "sleep":
        replay.cluster.advance(line["seconds"])
    return None


@pytest.mark.parametrize("name", BEFORE)
def test_the_simulator_answers_as_recorded(name):
    lines, cluster = _lines(name), Cluster(state(offline_node=name.startswith("09")), clock=lambda: 1_800_000_000)
    with Server(cluster) as server, closing(Replay(server)) as replay:
        results = {line["seq"]: result for line in lines if (result := _play(replay, name, line))}

    different = {seq: result for seq, result in results.items() if result[0] != result[1]}
    partly, left_out = _listed(ONLY_STATUS_AND_REASON, name), _listed(NOT_COMPARED, name)
    for seq in sorted(different.keys() - partly - left_out):
        assert different[seq][1] == different[seq][0], f"line {seq} of {name}"
    assert different.keys() == partly | left_out, "a line that is left out now conforms"
    for seq in partly:
        recorded, simulated = different[seq]
        assert (simulated["status"], simulated["reason"]) == (recorded["status"], recorded["reason"])


def test_every_recording_is_replayed():
    assert sorted(path.stem for path in reference("pve/recordings").iterdir()) == sorted(BEFORE)
