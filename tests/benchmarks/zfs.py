"""100 unchanged datasets: one zfs_user_dataset task against a community.general.zfs loop, in the QEMU guest.

Both are tasks of one playbook, each timed by Ansible after a run that warms the caches. The loop is timed over SAMPLE
datasets and scaled, as each item is a module run of its own.
"""

import json
import tempfile
from pathlib import Path
from xml.etree import ElementTree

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
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder)
        (job / "playbook.json").write_text(json.dumps(playbook()))
        guest.run(job, SCRIPT)
        (report,) = job.glob("*.xml")
        cases = ElementTree.parse(report).iter("testcase")
        # A case is named "[host] play: task arguments".
        seconds = {case.get("name").split()[2]: float(case.get("time")) for case in cases}
    loop = seconds["loop"] * DATASETS / SAMPLE
    return {
        "datasets": DATASETS,
        "module_seconds": round(seconds["module"], 2),
        "loop_items_timed": SAMPLE,
        "loop_seconds_scaled": round(loop, 1),
        "times_faster": round(loop / seconds["module"], 1),
    }


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
