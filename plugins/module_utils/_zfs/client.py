# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The `zfs` command: all that is read from it, and all that is asked of it."""

from __future__ import annotations

import os
import subprocess
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from .errors import DatasetError

# The mark on the datasets that we manage. Its value is "<format version>:<user>".
MARK = "userquota.core:owner"
MARK_PREFIX = "1:"


@dataclass(frozen=True)
class Dataset:
    name: str
    quota: int | None  # In bytes, as are the next two. None is unlimited.
    used: int
    available: int
    mark: str | None = None
    mountpoint: str | None = None
    is_volume: bool = False


def mark_for(user: str) -> str:
    return MARK_PREFIX + user


class Zfs:
    def __init__(self, executable: str) -> None:
        self._executable = executable

    def read(self, names: Iterable[str]) -> dict[str, Dataset]:
        """Those of the named datasets that exist, in one call.

        They are asked for by name, as any recursive read opens every volume under the parent.
        """
        wanted = sorted(set(names))
        output = self._run(
            *("get", "-Hp", "-o", "name,property,source,value", f"type,quota,used,available,mountpoint,{MARK}"),
            *wanted,
            harmless={f"cannot open '{name}': dataset does not exist" for name in wanted},
        )
        try:
            return _parse_datasets(output)
        except (KeyError, ValueError) as error:
            raise DatasetError(f"The output of `zfs get` is not that of OpenZFS: {error!r}.") from None

    def contents(self, datasets: Collection[Dataset]) -> dict[str, str]:
        """What each dataset holds or may hold, in words. One that is surely empty is left out."""
        if not datasets:
            return {}
        listing = self._run("list", "-H", "-o", "name", "-t", "all", "-d", "1", *(d.name for d in datasets))
        entries = listing.splitlines()
        mounts = {tuple(line.split(maxsplit=1)) for line in self._run("mount").splitlines()}
        found = {d.name: _descendants(d, entries) or _files(d, mounts) for d in datasets}
        return {name: words for name, words in found.items() if words}

    def create_parent(self, name: str) -> None:
        self._run("create", name)

    def create(self, name: str, quota: int | None, user: str) -> None:
        # One step, so that no dataset is ever without its quota or its mark.
        self._run("create", "-o", _quota_property(quota), "-o", f"{MARK}={mark_for(user)}", name)

    def set_quota(self, name: str, quota: int | None) -> None:
        self._run("set", _quota_property(quota), name)

    def destroy(self, name: str, *, force: bool) -> None:
        # Never -R, which would also take clones that belong to others.
        self._run("destroy", *(["-r"] if force else []), name)

    def _run(self, *arguments: str, harmless: Collection[str] = ()) -> str:
        try:
            done = subprocess.run(
                [self._executable, *arguments],
                env={**os.environ, "LC_ALL": "C"},
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        except OSError as error:
            raise DatasetError(f"`zfs {arguments[0]}` could not be run: {error}") from None
        lines = done.stderr.splitlines()
        complaints = [line for line in lines if line not in harmless]
        if done.returncode and (complaints or not lines):
            raise DatasetError(f"`zfs {arguments[0]}` failed with status {done.returncode}: {' '.join(complaints)}")
        return done.stdout


def _quota_property(quota: int | None) -> str:
    return f"quota={'none' if quota is None else quota}"


def _parse_datasets(output: str) -> dict[str, Dataset]:
    properties: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for line in output.splitlines():
        name, key, source, value = line.split("\t", 3)
        # A mark is inherited by children and copied by `zfs send`. Neither makes a dataset ours.
        if key != MARK or source == "local":
            properties[name][key] = value
    return {
        name: Dataset(
            name=name,
            quota=None if values["quota"] in ("0", "-") else int(values["quota"]),
            used=int(values["used"]),
            available=int(values["available"]),
            mark=values.get(MARK),
            mountpoint=values["mountpoint"],
            is_volume=values["type"] == "volume",
        )
        for name, values in properties.items()
    }


def _descendants(dataset: Dataset, entries: list[str]) -> str | None:
    prefixes = tuple(dataset.name + separator for separator in "/@#")
    found = [entry for entry in entries if entry.startswith(prefixes)]
    if not found:
        return None
    return f"holds {found[0]}" + (f" and {len(found) - 1} more" if len(found) > 1 else "")


def _files(dataset: Dataset, mounts: set[tuple[str, ...]]) -> str | None:
    """`zfs destroy` deletes plain files without a word, and `used` is too coarse to show a small one."""
    if dataset.mountpoint is None or (dataset.name, dataset.mountpoint) not in mounts:
        return "is not mounted at its mountpoint, so it may hold files"
    try:
        # With snapdir=visible, ZFS's own control directory is listed too.
        has_files = any(path.name != ".zfs" for path in Path(dataset.mountpoint).iterdir())
    except OSError as error:
        return f"may hold files, as {dataset.mountpoint} cannot be read ({error.strerror})"
    return f"holds files in {dataset.mountpoint}" if has_files else None
