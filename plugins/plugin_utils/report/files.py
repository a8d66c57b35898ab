# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A report's files on the controller."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Final

from ansible.errors import AnsibleError

from ...module_utils._report.model import Report
from .changes import changes
from .page import usage_page
from .spreadsheet import usage_csv

# Output -> the ending of each of its files -> its text, from the report and its name.
DOCUMENTS: Final[dict[str, dict[str, Callable[[Report, str], str]]]] = {
    "page": {"html": lambda report, name: usage_page(report, name, datetime.now(UTC))},
    "csv": {
        "meters.csv": lambda report, _name: usage_csv(report, "meters"),
        "guests.csv": lambda report, _name: usage_csv(report, "guests"),
    },
    "accounts": {"accounts.csv": lambda report, _name: usage_csv(report, "accounts")},
}


def path_in(folder: str, name: str, ending: str) -> Path:
    return Path(folder).resolve() / f"userquota-{name}.{ending}"


def replace(path: Path, text: str, mode: str | int) -> None:
    """In one step, from a name that neither a web server nor node_exporter takes for the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".userquota-") as folder:
        staged = Path(folder, "new")
        staged.write_text(text, encoding="utf-8")
        with contextlib.suppress(FileNotFoundError, PermissionError):
            earlier = path.stat()
            os.chown(staged, earlier.st_uid, earlier.st_gid)
        # chmod reads symbolic modes, as Ansible's own file modules do.
        given = f"{mode:o}" if isinstance(mode, int) else mode
        if subprocess.run(["chmod", "--", given, staged], capture_output=True, check=False).returncode:
            raise AnsibleError(f'{mode} is not a mode. Give one such as "0640" or u=rw,g=r,o=')
        staged.replace(path)


def append_changes(report: Report, severity: str, name: str, outbox: Path) -> list[str]:
    """The lines are appended before they count as seen, so that a crash repeats them and never loses them."""
    seen = path_in(str(outbox.parent), name, "seen.json")
    try:
        lines, state = changes(report, severity, name, seen.read_text(encoding="utf-8") if seen.exists() else None)
    except AnsibleError as error:
        raise AnsibleError(
            f"Cannot read {seen}: {error.message}. Remove it to have every finding reported anew"
        ) from None
    if lines:
        outbox.parent.mkdir(parents=True, exist_ok=True)
        with open(outbox, "a", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write("".join(f"{line}\n" for line in lines))
    replace(seen, state, "0600")
    return lines
