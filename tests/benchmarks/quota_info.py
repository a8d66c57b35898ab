"""quota_info for many users on a simulated cluster, against the same requests with nothing done to the replies."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from proxmoxer import ProxmoxAPI

ROOT = Path(__file__).parents[2]
LIMITS = {"cores": 16, "memory-mib": 32768, "instances": 8, "disk-gib": {"tank": 200}}
MODULE = "ansible_collections.userquota.core.plugins.modules.quota_info"
GUESTS_EACH = 5


def replay(file):
    connection, requests = json.loads(Path(file).read_text())
    api = ProxmoxAPI(
        connection["api_host"],
        port=connection["api_port"],
        user=connection["api_user"],
        token_name=connection["api_token_id"],
        token_value=connection["api_token_secret"],
        verify_ssl=connection["ca_path"],
        timeout=600,
    )
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda request: bool(api(request[0][1:]).get(**request[1])), requests))


def timed(*arguments):
    """Seconds, seconds of CPU and peak MB of a Python process, and its output. The peak is never below its parent's."""
    started = time.monotonic()
    environment = {**os.environ, "PYTHONPATH": str(ROOT / ".collections")}
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, env=environment) as process:
        output = process.stdout.read()
        spent = os.wait4(process.pid, 0)[2]
    return time.monotonic() - started, spent.ru_utime + spent.ru_stime, spent.ru_maxrss / 1000, output


def measure(users, folder):
    sys.path.insert(0, str(ROOT / ".collections"))
    from tests.harness import SECRET, Pve
    from tests.lab import guest, state_with
    from tests.pvesim import Cluster, Server

    records = {f"user{number}@ldap": LIMITS for number in range(users)}
    hardware = {"status": "running", "cores": 2, "memory": 2048, "net0": "virtio,bridge=vmbr0"}
    guests = [
        guest(vmid, f"uq-user{vmid % users}", f"node{vmid % 4}", scsi0=f"tank:vm-{vmid}-disk-0,size=8G", **hardware)
        for vmid in range(100, 100 + users * GUESTS_EACH)
    ]
    cluster = Cluster(state_with(records, guests=guests), token_secret=SECRET)
    with Server(cluster) as server:
        pve = Pve(cluster, server, folder)
        assert not pve.module("pve_user_quota", policy={"users": records}, api_timeout=600)["failed"]
        before, file = len(server.requests), folder / "arguments.json"
        file.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": {**pve.connection, "api_timeout": 600}}))
        *module, output = timed("-m", MODULE, file)
        assert sum(len(user["guests"]) for user in json.loads(output)["users"].values()) == len(guests)
        requests = [(request.path, request.params) for request in list(server.requests)[before:]]
        file.write_text(json.dumps([pve.connection, requests]))
        *bare, _output = timed(__file__, "--replay", file)
    print(f"{users} users, {len(guests)} guests, {len(requests)} requests: {module[0] / bare[0]:.2f} times")
    for name, (seconds, cpu, megabytes) in (("quota_info", module), ("bare", bare)):
        print(f"  {name}: {seconds:.1f} s, {cpu:.1f} s of CPU, at most {megabytes:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--replay", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.replay:
        replay(options.replay)
    else:
        with tempfile.TemporaryDirectory() as name:
            measure(options.users, Path(name))
