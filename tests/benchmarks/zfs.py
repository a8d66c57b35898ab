"""100 unchanged datasets: one zfs_user_dataset task against a community.general.zfs loop, in the QEMU guest.

Both are tasks of one playbook, each timed by Ansible after a run that warms the caches. The loop is timed over SAMPLE
datasets and scaled, as each item is a module run of its own.
"""

import json
import tempfile
from pathlib import Path

from tests.benchmarks.stopwatch import median_seconds
from tests.system import guest

DATASETS = 100
SAMPLE = 5
SCRIPT = """
truncate -s 1T /var/tmp/disk
zpool create -O mountpoint=none tank /var/tmp/disk
ANSIBLE_CALLBACKS_ENABLED=junit JUNIT_OUTPUT_DIR=/job "$PYTHON" -m ansible playbook playbook.json
"""


def playbook():
    users = {f"user{number}": 1 for number in range(DATASETS)}
    ours = {"userquota.core.zfs_user_dataset": {"parent": "tank", "users": users}}
    theirs = {
        "community.general.zfs": {
            "name": "tank/uq-{{ item }}",
            "state": "present",
            "extra_zfs_properties": {"quota": str(2**30)},
        }
    }
    unchanged = {"register": "result", "failed_when": "result is failed or result is changed"}
    tasks = [
        {"name": "create", **ours},
        {"name": "warm", **theirs, "loop": list(users)[:1]},
        {"name": "module", **ours, **unchanged},
        {"name": "loop", **theirs, "loop": list(users)[:SAMPLE], **unchanged},
    ]
    return [{"name": "bench", "hosts": "localhost", "gather_facts": False, "tasks": tasks}]


def run():
    if not guest.is_built():
        yield f"Datasets: not measured, as the guest is not built. Run as root: {guest.GUEST_VM} build"
        return
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder)
        (job / "playbook.json").write_text(json.dumps(playbook()))
        with guest.booted(job) as vm:
            vm.run(SCRIPT)
        seconds = median_seconds(job)
    loop = seconds["loop"] * DATASETS / SAMPLE
    times = loop / seconds["module"]
    yield f"{DATASETS} unchanged datasets: {seconds['module']:.1f} s; loop {loop:.0f} s; {times:.0f} times faster"
