"""What the playbook report costs for 1,000 users with 5,000 guests on a simulated cluster."""

import resource
import tempfile
import time
from pathlib import Path

from tests.harness import SECRET, Pve
from tests.pvesim import Cluster, Server

LIMITS = {"cores": 16, "memory-mib": 32768, "instances": 8, "disk-gib": {"tank": 200}}
USERS = 1000


def guest(vmid):
    config = {"name": f"vm{vmid}", "cores": 2, "memory": 2048, "scsi0": f"tank:vm-{vmid}-disk-0,size=8G"}
    return {"vmid": vmid, "pool": f"uq-user{vmid % USERS}", "config": config}


def main():
    cluster = Cluster({"guests": [guest(100 + number) for number in range(5 * USERS)]}, token_secret=SECRET)
    policy = {"version": 0, "users": {f"user{number}@ldap": LIMITS for number in range(USERS)}}
    with tempfile.TemporaryDirectory() as folder, Server(cluster) as server:
        pve = Pve(cluster, server, Path(folder))
        provisioned = pve.module("pve_user_quota", policy=policy)
        assert not provisioned["failed"], provisioned["msg"]
        started = time.monotonic()
        run = pve.playbook("userquota.core.report", "-e", "quota_report_dir=.")
        assert run.returncode == 0, run.stdout
        spent = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"{time.monotonic() - started:.0f} s, {spent.ru_utime + spent.ru_stime:.0f} s of Ansible's CPU")
        print(f"{spent.ru_maxrss // 1024} MiB in the largest process, {len(run.stdout.splitlines())} lines printed")
        for path in sorted(pve.folder.glob("userquota-*")):
            print(f"{path.stat().st_size / 1e6:.1f} MB {path.name}")


if __name__ == "__main__":
    main()
