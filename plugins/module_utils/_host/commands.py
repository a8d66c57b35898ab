# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Run a program on this host, with a time-out. Ansible's `run_command` has none."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from .._core.errors import QuotaError


class CommandTimeoutError(QuotaError):
    """The program did not finish in time. It may still have done its work."""


class Finished(NamedTuple):
    returncode: int
    stdout: str
    stderr: str


def execute(
    command: Sequence[str], timeout: float, *, if_late: str, environment: Mapping[str, str] = os.environ
) -> Finished:
    """Run a command and return its output. `if_late` is the advice that a time-out's message ends with."""
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**environment, "LC_ALL": "C"},
        )
    except OSError as error:
        raise QuotaError(f"Cannot run {command[0]}: {error.strerror}") from error
    try:
        output, complaints = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired as error:
        process.kill()
        # A process that waits in the kernel, as on a suspended ZFS pool, survives SIGKILL. subprocess.run would hang.
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=1)
        words = " ".join([command[0].rpartition("/")[2], *command[1:]])
        raise CommandTimeoutError(f"`{words:.80}` timed out: it did not finish in {timeout:g} s. {if_late}") from error
    return Finished(process.returncode, os.fsdecode(output), complaints.decode(errors="replace"))
