# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Hard caps on ZFS: a dataset with a `quota` for each account, through the `zfs` command."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from .._core.errors import QuotaError
from .._core.findings import some
from .._hard_caps.backend import Backend, Space, unreadable_mark
from .._hard_caps.targets import Cap
from .._host.commands import execute

# The mark on the datasets that we manage. Its value is "<format version>:<user>".
MARK = "userquota.core:owner"
MARK_PREFIX = "1:"
LONGEST_NAME = 255

# Stricter than ZFS, which also takes spaces: these names end up in Proxmox's storage configuration.
_NAME = re.compile(r"(?!\.+$)[A-Za-z0-9._-]+")
_PARENT = re.compile(r"[A-Za-z][A-Za-z0-9._:-]*(/(?!\.+(/|$))[A-Za-z0-9._:-]+)*")
_IS_VOLUME = "is a volume, not a filesystem"


@dataclass(frozen=True)
class Dataset(Space):
    mountpoint: str = ""


class Datasets(Backend):
    """The datasets directly under one parent."""

    noun = "dataset"
    how_to_destroy = "To destroy it with all its data, run zfs_user_dataset with force: true."

    def __init__(self, locate: Callable[[str], str], parent: str, timeout: int) -> None:
        if not _PARENT.fullmatch(parent):
            raise QuotaError(
                f"parent {parent!r} is not a legal dataset name. Give one such as tank/users: it starts with a letter, "
                "has only A-Za-z0-9._:- between its slashes, and does not end in a slash."
            )
        self._locate = locate
        self._parent = parent
        self._grandparent = parent.rsplit("/", 1)[0]  # For a pool's root, that root.
        self._timeout = timeout

    def full_name(self, name: object) -> str:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise QuotaError(f"{name!r} is not a legal dataset name. Give this user one of A-Za-z0-9._- in `names`.")
        full_name = f"{self._parent}/{name}"
        if len(full_name) > LONGEST_NAME:
            raise QuotaError(
                f"the dataset's name would have {len(full_name)} characters, and ZFS takes {LONGEST_NAME}. "
                "Give this user a shorter one in `names`."
            )
        return full_name

    def read(self, names: Collection[str]) -> dict[str, Space]:
        # ZFS has one message for a missing pool and a missing dataset. Asking for the pool's root tells them apart.
        pool = self._parent.split("/")[0]
        # By name, since a recursive read opens every volume under the parent.
        wanted = sorted({pool, self._grandparent, self._parent, *names})
        output = self._run(
            *("get", "-Hp", "-o", "name,property,source,value", f"type,quota,used,available,mountpoint,{MARK}"),
            *wanted,
            harmless={f"cannot open '{name}': dataset does not exist" for name in wanted},
        )
        try:
            datasets = _parse_datasets(output)
        except (KeyError, ValueError) as error:
            raise QuotaError(f"The output of `zfs get` is not that of OpenZFS: {error!r}.") from None
        if pool not in datasets:
            raise QuotaError(f"The ZFS pool {pool} does not exist on this host. Import it, or correct `parent`.")
        for name in (self._grandparent, self._parent):
            if name in datasets and datasets[name].unusable == _IS_VOLUME:
                raise QuotaError(f"{name} is a volume, which cannot hold datasets. Correct `parent`.")
        return datasets

    def contents(self, spaces: Collection[Space]) -> dict[str, str]:
        if not spaces:
            return {}
        entries = self._run("list", "-H", "-o", "name", "-t", "all", "-d", "1", *(s.name for s in spaces)).splitlines()
        mounts = {tuple(line.split(maxsplit=1)) for line in self._run("mount").splitlines()}
        found = {space.name: _descendants(space, entries) or _files(space, mounts) for space in spaces}
        return {name: words for name, words in found.items() if words}

    def prepare(self, new: Collection[Cap], spaces: Mapping[str, Space], *, dry_run: bool) -> dict[str, Space]:
        if self._parent in spaces:
            return {}
        if self._grandparent not in spaces:
            raise QuotaError(f"Neither {self._parent} nor {self._grandparent} exists. Correct `parent`, or create it.")
        if not dry_run:
            self._run("create", self._parent)
        return {self._parent: Dataset(self._parent, None, 0, spaces[self._grandparent].available)}

    def room(self, spaces: Mapping[str, Space]) -> int:
        return spaces[self._parent].available

    def create(self, target: Cap) -> None:
        self._run("create", "-o", _quota_property(target), "-o", _mark_property(target), target.name)

    def update(self, target: Cap, space: Space) -> None:
        # Once use has passed a quota, ZFS refuses even the same value.
        if target.quota != space.quota:
            self._run("set", _quota_property(target), target.name)
        if target.user != space.owner:
            self._run("set", _mark_property(target), target.name)

    def destroy(self, name: str, *, force: bool) -> None:
        # Never -R, which would also take clones that belong to others.
        self._run("destroy", *(["-r"] if force else []), name)

    def unmark(self, name: str) -> None:
        self._run("inherit", MARK, name)

    def adoption_command(self, target: Cap) -> list[str]:
        return ["zfs", "set", _mark_property(target), target.name]

    def _run(self, *arguments: str, harmless: Collection[str] = ()) -> str:
        advice = "See whether `zpool status` shows a suspended pool, or raise `timeout`."
        done = execute([self._locate("zfs"), *arguments], self._timeout, if_late=advice)
        lines = done.stderr.splitlines()
        complaints = [line for line in lines if line not in harmless]
        if done.returncode and (complaints or not lines):
            raise QuotaError(f"`zfs {arguments[0]}` failed with status {done.returncode}: {' '.join(complaints)}")
        return done.stdout


def _quota_property(target: Cap) -> str:
    return f"quota={'none' if target.quota is None else target.quota}"


def _mark_property(target: Cap) -> str:
    return f"{MARK}={MARK_PREFIX}{target.user}"


def _parse_datasets(output: str) -> dict[str, Space]:
    properties: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for line in output.splitlines():
        name, key, source, value = line.split("\t", 3)
        # A mark is inherited by children and copied by `zfs send`. Neither makes a dataset ours.
        if key != MARK or source == "local":
            properties[name][key] = value
    return {name: _dataset(name, values) for name, values in properties.items()}


def _dataset(name: str, values: Mapping[str, str]) -> Dataset:
    mark = values.get(MARK)
    newer = unreadable_mark(mark) if mark is not None and not mark.startswith(MARK_PREFIX) else None
    return Dataset(
        name=name,
        quota=None if values["quota"] in ("0", "-") else int(values["quota"]),
        used=int(values["used"]),
        available=int(values["available"]),
        owner=mark and mark.removeprefix(MARK_PREFIX),
        unusable=_IS_VOLUME if values["type"] == "volume" else newer,
        mountpoint=values["mountpoint"],
    )


def _descendants(dataset: Space, entries: list[str]) -> str | None:
    prefixes = tuple(dataset.name + separator for separator in "/@#")
    found = [entry for entry in entries if entry.startswith(prefixes)]
    return f"holds {some(found, 1)}" if found else None


def _files(dataset: Space, mounts: set[tuple[str, ...]]) -> str | None:
    """`zfs destroy` deletes plain files with no warning, and `used` is too coarse to show a small one."""
    if not isinstance(dataset, Dataset) or (dataset.name, dataset.mountpoint) not in mounts:
        return "is not mounted at its mountpoint, so it may hold files"
    try:
        # With snapdir=visible, ZFS's own control directory is listed too.
        has_files = any(path.name != ".zfs" for path in Path(dataset.mountpoint).iterdir())
    except OSError as error:
        return f"may hold files, as {dataset.mountpoint} cannot be read ({error.strerror})"
    return f"holds files in {dataset.mountpoint}" if has_files else None
