"""`make bench`, or `python -m tests.benchmarks NAME...` for some of them. docs/performance.md has the method."""

import sys

from tests.benchmarks import (
    admission,
    calls,
    ceph,
    classroom,
    gateway,
    hand_out,
    provisioning,
    report,
    roster,
    staff,
    statement,
    task_list,
    zfs,
)

BENCHMARKS = {
    "provisioning": provisioning,
    "roster": roster,
    "admission": admission,
    "tasks": task_list,
    "gateway": gateway,
    "calls": calls,
    "class": classroom,
    "hand-out": hand_out,
    "report": report,
    "staff": staff,
    "statement": statement,
    "zfs": zfs,
    "ceph": ceph,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        for line in BENCHMARKS[name].run():
            print(line, flush=True)
