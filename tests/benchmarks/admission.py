"""A checked admission and a gated create, for a user with 20 guests among 300 users."""

from tests.benchmarks import stopwatch
from tests.support.lab import ALICE, ROOMY, creation, guest

ROUNDS = 15
CHECK = {"user": ALICE, "state": "checked", "request": creation(cores=2, scsi0="tank:1")}


def create(vmid):
    arguments = {"node": "node1", "vmid": vmid, "name": f"vm{vmid}", "pool": "uq-alice", "scsi": {"scsi0": "tank:1"}}
    return {"community.proxmox.proxmox_kvm": arguments}


def run():
    records = dict.fromkeys([ALICE, *(f"user{number}@ldap" for number in range(299))], ROOMY)
    guests = [guest(vmid, scsi0=f"tank:vm-{vmid}-disk-0,size=1G") for vmid in range(100, 120)]
    with stopwatch.simulated({"guests": guests}, records) as pve:
        requests = len(stopwatch.module(pve, "quota_admit", **CHECK).requests)
        version = {"name": "version", "pve_version": {}}
        seconds = stopwatch.tasks(pve, [version, {"name": "check", "userquota.core.quota_admit": CHECK}] * ROUNDS)
        yield (
            f"A checked admission: {requests} requests, {seconds['check']:.2f} s; "
            f"/version {seconds['version']:.2f} s; {seconds['check'] / seconds['version']:.2f} times"
        )
        hold = {"name": "hold", "userquota.core.quota_admit": {**CHECK, "state": "held"}, "register": "held"}
        release = {"name": "release", "userquota.core.quota_admit": {"state": "released", "hold": "{{ held.hold }}"}}
        seconds = stopwatch.tasks(pve, [version, hold, release] * ROUNDS)
        yield "A hold {hold:.2f} s and its release {release:.2f} s; /version {version:.2f} s".format(**seconds)
        pve.server.requests.clear()
        rounds = []
        for vmid in range(300, 300 + ROUNDS):
            gated = {"name": "gated", "userquota.core.quota_admit": {"user": ALICE, "task": create(vmid + 100)}}
            rounds += [version, {"name": "plain", **create(vmid)}, gated]
        seconds = stopwatch.tasks(pve, rounds)
        added, writes = seconds["gated"] - seconds["plain"], len(pve.writes) / ROUNDS - 2
        yield (
            f"A gated create: {writes:g} extra writes, {added:.2f} s added to {seconds['plain']:.2f} s; "
            f"/version {seconds['version']:.2f} s; {added / seconds['version']:.2f} times"
        )
