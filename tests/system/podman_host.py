"""Real rootless Podman, with an account, a store and a service of the tests' own."""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

from tests.support.reference import unavailable
from tests.support.workspaces import WorkspaceHost

ACCOUNT = "userquota-test"
IMAGE = "localhost/workspace"
PROGRAMS = ("podman", "runc", "newuidmap", "busybox", "setpriv", "/usr/bin/python3")

CONTAINERS_CONF = """
[containers]
netns = "none"
default_ulimits = []
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
"""


def require():
    if os.geteuid() or not all(map(shutil.which, PROGRAMS)):
        unavailable("this takes root, and the packages podman, runc, uidmap, busybox-static and python3")


def account():
    """useradd gives it subordinate ids."""
    with contextlib.suppress(KeyError):
        return pwd.getpwnam(ACCOUNT)
    subprocess.run(["useradd", "--no-create-home", "--shell", "/usr/sbin/nologin", ACCOUNT], check=True)
    return pwd.getpwnam(ACCOUNT)


class Rootless:
    """`folder` has the programs `podman` and `python`, which run as the account. It may not read the checkout."""

    def __init__(self, folder, driver):
        self.folder = folder
        self.socket = folder / "run/podman/podman.sock"
        self.service = None
        shutil.chown(folder, account().pw_uid)
        for name in ("run", "run/podman", "home"):
            self.directory(name)
        (folder / "containers.conf").write_text(CONTAINERS_CONF)
        (folder / "containers.conf").chmod(0o644)
        podman = Path(shutil.which("podman"))
        for name, program in (("podman", podman), ("python", "/usr/bin/python3")):
            (folder / name).write_text(
                f"#!/bin/sh\ncd /\nexec setpriv --reuid {ACCOUNT} --regid {ACCOUNT} --init-groups "
                f"env -i PATH={podman.parent}:/usr/bin:/usr/sbin LANG=C.UTF-8 HOME={folder}/home "
                f"STORAGE_DRIVER={driver} "
                f'XDG_RUNTIME_DIR={folder}/run CONTAINERS_CONF={folder}/containers.conf {program} "$@"\n'
            )
            (folder / name).chmod(0o755)

    def directory(self, name):
        path = self.folder / name
        path.mkdir(mode=0o700)
        shutil.chown(path, ACCOUNT, ACCOUNT)
        return path

    def __call__(self, *arguments):
        done = subprocess.run([self.folder / "podman", *arguments], capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def run(self, name, labels, *options, verb="run"):
        flags = [f"--label={key}={value}" for key, value in labels.items()] + ["--detach"] * (verb == "run")
        self(verb, f"--name={name}", "--stop-timeout=0", *flags, *options, IMAGE, "/busybox", "sleep", "3600")

    def fill(self, name, path, mib):
        self("exec", name, "/busybox", "dd", "if=/dev/urandom", f"of={path}", "bs=1M", f"count={mib}")

    def start(self):
        with tarfile.open(self.folder / "image.tar", "w", dereference=True) as image:
            image.add(shutil.which("busybox"), "busybox")
        (self.folder / "image.tar").chmod(0o644)
        self("import", self.folder / "image.tar", IMAGE)
        command = [self.folder / "podman", "system", "service", "--time=0", f"unix://{self.socket}"]
        self.service = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        deadline = time.monotonic() + 120
        while not self.socket.exists():
            assert self.service.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.1)

    def signal(self, number):
        os.killpg(self.service.pid, number)

    def stop(self):
        if self.service:
            self.signal(signal.SIGKILL)
            self.service.wait()
        # The process that keeps the account's user namespace alive.
        for pid in self.folder.glob("run/libpod/tmp/pause.pid"):
            os.kill(int(pid.read_text()), signal.SIGKILL)

    @contextlib.contextmanager
    def host(self, state_path):
        """A workspace host that starts and ends with no container."""
        try:
            yield WorkspaceHost(state_path, self.socket, self.folder / "podman")
        finally:
            self("rm", "--all", "--force", "--time=0")
            self("volume", "rm", "--all")


@contextlib.contextmanager
def rootless(driver="vfs"):
    """vfs works on any file system. Real hosts use overlay."""
    require()
    with tempfile.TemporaryDirectory(prefix="userquota-", dir="/var/tmp") as folder:
        podman = Rootless(Path(folder), driver)
        try:
            podman.start()
            yield podman
        finally:
            podman.stop()


def owned_by(user):
    """The labels of a workspace that went round admission."""
    return {"cows.managed": "true", "cows.owner": user}
