"""Run a job in the QEMU guest, which has real OpenZFS and cgroup v2. `guest-vm` says what the guest sees."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.reference import ROOT, unavailable

GUEST_VM = Path(__file__).with_name("guest-vm")


class GuestError(Exception):
    """The job failed, or the guest did not finish it."""


def require():
    """Skip the calling test (fail it in CI) on a machine where the guest is not built."""
    if subprocess.run([GUEST_VM, "built"], check=False).returncode:
        unavailable(f"the guest is not built. Run as root: {GUEST_VM} build")


def run(job, script, timeout=900):
    """Boot the guest, run the bash `script` there as root, and return its output.

    The script starts in /job, which is the host's folder `job`: put its input there, and have it leave its results
    there. It stops at the first command that fails. $CHECKOUT is this project, and $PYTHON the Python of the tests;
    both the tests' helpers and the collection can be imported.
    """
    collections = ROOT / ".collections"
    variables = {
        "CHECKOUT": ROOT,
        "PYTHON": sys.executable,
        "PYTHONPATH": f"{ROOT}:{collections}",
        "ANSIBLE_COLLECTIONS_PATH": collections,
    }
    exports = "".join(f"export {name}={shlex.quote(str(value))}\n" for name, value in variables.items())
    (job / "run.sh").write_text(f"set -euo pipefail\n{exports}{script}\n")
    done = subprocess.run(
        [GUEST_VM, "run", job],
        env={**os.environ, "GUEST_VM_TIMEOUT": str(timeout)},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise GuestError(f"the job ended with status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout
