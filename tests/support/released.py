"""Release 1.0.0's own modules, taken from the repository's history, to run beside today's."""

import contextlib
import functools
import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.harness import run_module
from tests.support.reference import ROOT, unavailable

COMMIT = "d21bb1e"
PACKAGE = f"userquota_{COMMIT}"
CACHE = ROOT / ".cache" / "released"


def released_module(pve, name, /, *, check_mode=False, **arguments):
    _make_importable()
    return run_module(name, {**pve.connection, **arguments}, check_mode=check_mode, package=PACKAGE)


@functools.cache
def _make_importable():
    if not (CACHE / PACKAGE).exists():
        archive = subprocess.run(["git", "archive", COMMIT, "plugins"], cwd=ROOT, capture_output=True)
        if archive.returncode:
            unavailable(f"the commit {COMMIT} is not in this clone: {archive.stderr.decode()}")
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch, tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
            tar.extractall(Path(scratch, PACKAGE))
            with contextlib.suppress(OSError):  # another worker was first
                Path(scratch, PACKAGE).rename(CACHE / PACKAGE)
    sys.path.append(str(CACHE))
