"""Twenty creates in one `tasks`, against the same twenty tasks with no gate, for one user among 300."""

from tests.benchmarks import stopwatch
from tests.benchmarks.admission import create
from tests.support.lab import ALICE, ROOMY


def run(count=20):
    records = dict.fromkeys([ALICE, *(f"user{number}@ldap" for number in range(299))], ROOMY)
    # A task of each kind goes first, so that neither side pays for packing its modules.
    warm_up = {"name": "warm", "userquota.core.quota_admit": {"user": ALICE, "task": create(100)}}
    bare = [{"name": f"bare{number}", **create(200 + number)} for number in range(count)]
    listed = [create(300 + number) for number in range(count)]
    gated = {"name": "gated", "userquota.core.quota_admit": {"user": ALICE, "tasks": listed}}
    with stopwatch.simulated(records=records) as pve:
        seconds = stopwatch.tasks(pve, [warm_up, *bare[: count // 2], gated, *bare[count // 2 :]])
    plain = sum(seconds[task["name"]] for task in bare)
    taken = seconds["gated"]
    yield f"{count} creates in `tasks`: {taken:.1f} s; bare {plain:.1f} s; {taken / plain:.2f} times"
