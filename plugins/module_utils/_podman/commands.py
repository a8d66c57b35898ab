# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Running a program on the workspace host."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping, Sequence

from .._core.errors import QuotaError


def execute(
    command: Sequence[str], timeout: int, environment: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Unlike Ansible's run_command, this has a time-out."""
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            env=environment,
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise QuotaError(f"{command[0]} did not finish in {timeout} s. Raise api_timeout") from error
    except OSError as error:
        raise QuotaError(f"Cannot run {command[0]}: {error.strerror}") from error
