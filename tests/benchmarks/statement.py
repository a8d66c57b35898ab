"""A year's history of 1,000 accounts that all change with every sample: its size, an append, and a statement.

The file has a row for each account and day, however many samples the day had. So the year is filled with one sample
a day, and only its last day has one every 15 minutes.
"""

import random
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from ansible_collections.userquota.core.plugins.plugin_utils.report import history
from tests.support.harness import run_playbook

ACCOUNTS, DAYS, START = 1000, 365, 1_798_761_600
LARGEST = (64_000, 64_000, 2**18, 2**18, 2**22, 4, 4)


def run():
    rng = random.Random(0)
    names = [(f"course-{number % 20}", f"user{number}@ldap") for number in range(ACCOUNTS)]
    last_day = START + (DAYS - 1) * history.DAY
    with TemporaryDirectory() as folder:
        path, appends = Path(folder, "history.sqlite"), []
        for now in (*range(START, last_day, history.DAY), *range(last_day, last_day + history.DAY + 1, 900)):
            sample = {name: history.SampledUsage(*(rng.randint(1, most) for most in LARGEST)) for name in names}
            started = time.monotonic()
            history.append(path, "proxmox", now, sample, history.DAY)
            appends.append(time.monotonic() - started)

        started = time.monotonic()
        period = history.read_period(path, None, None)
        summed = time.monotonic()
        variables = f"quota_report_history={path} quota_report_dir={folder}"
        done = run_playbook("userquota.core.statement", "-e", variables, folder=folder)
        assert (done.returncode, len(period.sums), period.covered) == (0, ACCOUNTS, {"proxmox": DAYS * history.DAY})
        yield (
            f"A year's history of {ACCOUNTS:,} accounts: {path.stat().st_size / 1e6:.0f} MB; "
            f"a sample {statistics.median(appends[-96:]):.3f} s; summed in {summed - started:.2f} s; "
            f"the whole playbook `statement` {time.monotonic() - summed:.1f} s"
        )
