"""A pipeline in a process of its own. For each line of JSON on its input: hold, create, wait, release, answer."""

import json
import sys
import time

from ansible_collections.userquota.core.plugins.module_utils._pve.api.connection import connect
from tests.support.harness import run_module


def race(connection, user, vmid, cores, project):
    request = {"node": "node1", "vmid": vmid, "params": {"cores": cores}}
    asker = {**connection, "user": user, "project": project}
    result = run_module("quota_admit", {**asker, "request": request, "fail_on_denial": False})
    if result["failed"] or not result["admitted"]:
        return result["msg"] if result["failed"] else "denied"
    client = connect(connection)
    task = client.write("POST", "/nodes/node1/qemu", {"vmid": vmid, "cores": cores, "pool": result["pool"]})
    while client.row(f"/nodes/node1/tasks/{task}/status")["status"] == "running":
        time.sleep(0.1)
    result = run_module("quota_admit", {**asker, "state": "released", "hold": result["hold"]})
    return result["msg"] if result["failed"] else "created"


if __name__ == "__main__":
    print("ready", flush=True)
    for line in sys.stdin:
        print(json.dumps(race(**json.loads(line))), flush=True)
