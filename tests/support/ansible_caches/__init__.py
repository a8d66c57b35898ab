"""Spare each `ansible-playbook` run in the tests the work that an earlier one has done. It runs the same code.

Ansible packs each module into a zip on every run, and Python compiles that zip's sources in every task. The tests of
installation, molecule and the benchmarks run without these caches.
"""

import os
from pathlib import Path

HERE = Path(__file__).parent


def environment(folder):
    """`folder` must not outlive a change to the collection's code."""
    return {
        "USERQUOTA_TEST_CACHE": str(folder),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(HERE / "python"), os.environ.get("PYTHONPATH")])),
        "ANSIBLE_CALLBACK_PLUGINS": str(HERE / "callback"),
    }
