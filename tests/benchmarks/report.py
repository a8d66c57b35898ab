"""quota_info for 1,000 users with 5,000 guests on four nodes, against the same requests and a tenth of the cluster."""

import json
import statistics
import time

from tests.benchmarks import stopwatch
from tests.support.lab import guest

ROUNDS = 5
PLAYBOOK_ROUNDS = 3
RECORD = {"cores": 16, "memory-mib": 32768, "instances": 8, "disk-gib": {"tank": 200}}
HARDWARE = {"status": "running", "cores": 2, "memory": 2048, "net0": "virtio,bridge=vmbr0"}


def cluster_of(users):
    guests = [
        guest(vmid, f"uq-user{vmid % users}", f"node{vmid % 4}", scsi0=f"tank:vm-{vmid}-disk-0,size=8G", **HARDWARE)
        for vmid in range(100, 100 + 5 * users)
    ]
    return stopwatch.simulated({"guests": guests}, {f"user{number}@ldap": RECORD for number in range(users)})


def median(runs):
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def run():
    with cluster_of(100) as pve:
        tenth = median([stopwatch.module(pve, "quota_info") for _round in range(ROUNDS)])
    with cluster_of(1000) as pve:
        rounds = [
            (module := stopwatch.module(pve, "quota_info"), stopwatch.replay(pve, module.requests, connections=8))
            for _round in range(ROUNDS)
        ]
        ours, bare = map(median, zip(*rounds, strict=True))
        assert sum(len(user["guests"]) for user in json.loads(ours.output)["users"].values()) == 5000
        yield (
            f"Report on 1,000 users: {len(ours.requests)} requests, {ours.seconds:.1f} s, {ours.megabytes:.0f} MB; "
            f"bare {bare.seconds:.1f} s; {ours.seconds / bare.seconds:.2f} times; "
            f"{ours.seconds / tenth.seconds:.1f} times a tenth"
        )
        yield whole_playbook(pve)


def whole_playbook(pve):
    """With its page, CSV files and metrics, in turn with its own requests sent bare."""
    ours, bare = [], []
    for _round in range(PLAYBOOK_ROUNDS):
        before, started = len(pve.server.requests), time.monotonic()
        done = pve.playbook("userquota.core.report", "-e", "quota_report_dir=.", env={"ANSIBLE_PIPELINING": "0"})
        ours.append(time.monotonic() - started)
        assert done.returncode == 0, done.stdout
        bare.append(stopwatch.replay(pve, list(pve.server.requests)[before:], connections=8).seconds)
    seconds, bare_seconds = statistics.median(ours), statistics.median(bare)
    return (
        f"The whole playbook `report`: {seconds:.1f} s; bare {bare_seconds:.1f} s; {seconds / bare_seconds:.2f} times"
    )
