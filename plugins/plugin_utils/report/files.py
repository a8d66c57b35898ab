# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Name a report's files on the controller, and write them."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from ansible.errors import AnsibleError


def path_in(folder: str, name: str, ending: str) -> Path:
    return Path(folder).resolve() / f"userquota-{name}.{ending}"


def replace(path: Path, text: str, mode: str | int) -> None:
    """Write a file in one step, from a name that neither a web server nor node_exporter takes for the file."""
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
