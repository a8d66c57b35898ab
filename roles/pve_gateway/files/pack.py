# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Pack the gateway's code into one archive that Python can import from, and print its path.

Equal code gives an equal archive, which is named after its content.
"""

import hashlib
import io
import zipfile
from pathlib import Path, PurePosixPath

COLLECTION = Path(__file__).resolve().parents[3]
PACKAGE = PurePosixPath("ansible_collections/userquota/core")
FOLDERS = ("gateway", "plugins/module_utils")
CACHE = Path.home() / ".cache" / "userquota"


def packed() -> bytes:
    found = (path for folder in FOLDERS for path in (COLLECTION / folder).rglob("*") if path.is_file())
    files = {PACKAGE / path.relative_to(COLLECTION): path for path in found if "__pycache__" not in path.parts}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # Python finds a package that has no __init__.py only by its folder's entry.
        for folder in sorted({parent for name in files for parent in name.parents[:-1]}):
            archive.writestr(zipfile.ZipInfo(f"{folder}/"), b"")
        for name, path in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(str(name)), path.read_bytes())
    return buffer.getvalue()


if __name__ == "__main__":
    content = packed()
    CACHE.mkdir(parents=True, exist_ok=True)
    target = CACHE / f"gateway-{hashlib.sha256(content).hexdigest()[:12]}.zip"
    if not target.exists() or target.read_bytes() != content:
        target.write_bytes(content)
    print(target)
