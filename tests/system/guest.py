"""The QEMU guest, which has real OpenZFS and cgroup v2. `guest-vm` says what the guest sees.

Emulation makes a program some 20 times slower, so run there only what needs the guest's kernel.
"""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

from tests.support.reference import ROOT, unavailable

HERE = Path(__file__).parent
GUEST_VM = HERE / "guest-vm"
LIFETIME_SECONDS = 3600

SERVE = """
exec </dev/ttyS0
stty -echo
touch ready
while read -r call; do
  (cd "$call" && { bash command <in >out 2>err; echo $? >status; }) &
done
"""


class GuestError(Exception):
    """The guest did not start, or a script failed in it."""


def is_built():
    return not subprocess.run([GUEST_VM, "built"], check=False).returncode


def require():
    """Skip the calling test (fail it in CI) on a machine where the guest is not built."""
    if not is_built():
        unavailable(f"the guest is not built. Run as root: {GUEST_VM} build")


class Guest:
    """A running guest. Its /job is the host's folder `job`."""

    def __init__(self, job):
        self.job = job
        self.prefix = [str(HERE / "guest-exec"), str(job)]  # before a command, runs it in the guest
        # For `ansible-playbook`: the variables of an inventory host that is this guest, and the run's environment.
        self.host_vars = {
            "ansible_connection": "guest",
            "ansible_guest_job": str(job),
            "ansible_python_interpreter": sys.executable,
        }
        self.ansible_environment = {"ANSIBLE_CONNECTION_PLUGINS": str(HERE / "connection")}

    def run(self, script):
        """Run a bash script as root, up to the first command that fails, and return its output.

        It starts in /job. $CHECKOUT is this project, and $PYTHON the Python of the tests; both the tests' helpers and
        the collection can be imported.
        """
        done = subprocess.run(
            [*self.prefix, "bash", "-euo", "pipefail", "-c", f"cd /job\n{script}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode:
            raise GuestError(f"the script ended with status {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def pytest(self, *files, variables=""):
        """Run test files inside the guest. Return, for each, its tests' names mapped to what went wrong, or to ""."""
        # Plugins and conftest.py would only be slow to import. With CI set, a test that cannot run fails.
        # Status 1 is failed tests, which are read from the report.
        self.run(
            f'cd "$CHECKOUT"; {variables} CI=true PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$PYTHON" -m pytest --noconftest '
            f"-p no:cacheprovider --junitxml=/job/report.xml {shlex.join(files)} || [ $? = 1 ]"
        )
        cases = list(ElementTree.parse(self.job / "report.xml").iter("testcase"))
        return {
            file: {
                # A case that passed has no child: no failure, error or skip.
                case.get("name"): "".join(f"{problem.tag}\n{problem.text}" for problem in case)
                for case in cases
                if case.get("classname") == file.removesuffix(".py").replace("/", ".")
            }
            for file in files
        }


@contextlib.contextmanager
def booted(job):
    collections = ROOT / ".collections"
    variables = {
        "CHECKOUT": ROOT,
        "PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT), str(collections)])),
        "ANSIBLE_COLLECTIONS_PATH": collections,
        "USERQUOTA_TEST_CACHE": os.environ.get("USERQUOTA_TEST_CACHE", ""),
    }
    exports = "".join(f"export {name}={shlex.quote(str(value))}\n" for name, value in variables.items())
    (job / "run.sh").write_text(exports + SERVE)
    os.mkfifo(job / "commands")
    with (job / "commands").open("r+b", buffering=0) as commands:
        process = subprocess.Popen(
            [GUEST_VM, "run", job],
            env={**os.environ, "GUEST_VM_TIMEOUT": str(LIFETIME_SECONDS)},
            stdin=commands,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    with process:
        try:
            while not (job / "ready").exists():
                if process.poll() is not None:
                    raise GuestError(f"the guest did not start: {process.stdout.read().decode(errors='replace')}")
                time.sleep(0.1)
            yield Guest(job)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
