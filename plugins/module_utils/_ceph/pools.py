# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Hard caps on Ceph: an RBD pool with a quota for each account."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from .._core.errors import QuotaError
from .._core.findings import some
from .._hard_caps.backend import Backend, Space, unreadable_mark
from .._hard_caps.ceph_marks import APPLICATION, OWNER_KEY, QUOTA_KEY, marked_owner, owner_mark
from .._hard_caps.targets import Cap
from .client import Ceph
from .placement import Placement, parse_placement, require_room

# Creating a pool that exists succeeds, and a pool cannot be created with its mark. So it is set up under another name,
# and then renamed, which fails if the name is taken. No account's name can have a `+`.
_UNFINISHED = "{}+userquota-new"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
# What RBD leaves in a pool whose images have all gone.
_BOOKKEEPING = {"rbd_children", "rbd_directory", "rbd_info", "rbd_namespace", "rbd_task", "rbd_trash"}


class Pools(Backend):
    noun = "pool"
    parallel_writes = 8  # each write waits about a second for the monitors, which commit several at once
    least_slack = 0.25  # a pool at its quota hangs its guests
    how_to_destroy = "Delete what it holds, and remove it again."

    def __init__(self, ceph: Ceph, pg_num: int) -> None:
        if pg_num < 1 or pg_num.bit_count() != 1:
            raise QuotaError(f"pg_num is {pg_num}. Give a power of two, such as 8.")
        self._ceph = ceph
        self._pg_num = pg_num
        self._placement = Placement(0, {})
        self._room = 0

    def full_name(self, name: object) -> str:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise QuotaError(
                f"{name!r} is not a legal pool name. Give this user one in `names`: a letter or digit, and then up "
                "to 127 of A-Za-z0-9._-."
            )
        return name

    def read(self, names: Collection[str]) -> dict[str, Space]:
        # A pool that is seconds old has no figures yet.
        figures = self._ceph.read(_parse_figures, "ceph", "df")
        self._room = max((free for _stored, free in figures.values()), default=0)
        wanted = set(names)

        def parse(dump: Any) -> dict[str, Space]:
            self._placement = parse_placement(dump)
            rows = {row["pool_name"]: row for row in dump["pools"] if row["pool_name"] in wanted}
            return {name: _pool(row, *figures.get(name, (0, self._room))) for name, row in rows.items()}

        return self._ceph.read(parse, "ceph", "osd", "dump")

    def contents(self, spaces: Collection[Space]) -> dict[str, str]:
        return {space.name: words for space in spaces if (words := self._contents(space.name))}

    def _contents(self, pool: str) -> str | None:
        if images := self._ceph.read(list, "rbd", "ls", "--pool", pool):
            return f"holds the image {some(images, 1)}"
        # `rbd ls` misses images in the trash or in a namespace, and the data of an image in another pool.
        objects = self._ceph.read(lambda rows: [row["name"] for row in rows], "rados", "--pool", pool, "ls", "--all")
        if data := sorted(set(objects) - _BOOKKEEPING):
            return f"holds the object {some(data, 1)} (see `rbd trash ls {pool}` and `rbd namespace ls {pool}`)"
        return None

    def prepare(self, new: Collection[Cap], spaces: Mapping[str, Space], *, dry_run: bool) -> dict[str, Space]:
        require_room(self._ceph, self._placement, {_UNFINISHED.format(target.name) for target in new}, self._pg_num)
        return {}

    def room(self, spaces: Mapping[str, Space]) -> int:
        return self._room

    def settings_for(self, target: Cap) -> Mapping[str, int | str]:
        return {"target_size_bytes": target.limit or 0, QUOTA_KEY: str(target.quota or 0)}

    def create(self, target: Cap) -> None:
        name = _UNFINISHED.format(target.name)
        # Without pg_num_min the autoscaler would grow every pool to 32 placement groups.
        self._change("create", name, "--pg_num", self._pg_num, "--pg_num_min", self._pg_num)
        self._change("application", "enable", name, APPLICATION)
        # An interrupted run may have left this pool with any values, so all are written.
        self.update(replace(target, name=name), Space(name, quota=-1, used=0, available=0))
        self._change("rename", name, target.name)

    def update(self, target: Cap, space: Space) -> None:
        changed = {key: value for key, value in self.settings_for(target).items() if space.settings.get(key) != value}
        if target.quota != space.quota:
            self._change("set-quota", target.name, "max_bytes", target.quota or 0)
        if QUOTA_KEY in changed:
            self._change("application", "set", target.name, APPLICATION, QUOTA_KEY, changed[QUOTA_KEY])
        if "target_size_bytes" in changed:
            self._change("set", target.name, "target_size_bytes", changed["target_size_bytes"])
        if target.user != space.owner:
            self._ceph.run(*self.adoption_command(target))

    def destroy(self, name: str, *, force: bool) -> None:
        # Asked again, as deleting a pool is never refused for what it holds, and other pools were surveyed meanwhile.
        if contents := self._contents(name):
            raise QuotaError(f"{name} is kept, as it now {contents}.")
        self._change("rm", name, name, "--yes-i-really-really-mean-it")

    def unmark(self, name: str) -> None:
        for key in (QUOTA_KEY, OWNER_KEY):  # the owner last, so that the next run finishes an interrupted one
            self._change("application", "rm", name, APPLICATION, key)

    def without_mark(self, space: Space) -> Space:
        return replace(space, owner=None, settings={**space.settings, QUOTA_KEY: ""})

    def adoption_command(self, target: Cap) -> list[str]:
        mark = owner_mark(target.user)
        return ["ceph", "osd", "pool", "application", "set", target.name, APPLICATION, OWNER_KEY, mark]

    def _change(self, *arguments: object) -> None:
        self._ceph.run("ceph", "osd", "pool", *arguments)


def _parse_figures(df: Any) -> dict[str, tuple[int, int]]:
    return {row["name"]: (int(row["stats"]["stored"]), int(row["stats"]["max_avail"])) for row in df["pools"]}


def _pool(row: Any, stored: int, free: int) -> Space:
    metadata = row["application_metadata"].get(APPLICATION, {})
    quota, mark = int(row["quota_max_bytes"]) or None, metadata.get(OWNER_KEY)
    owner = mark and marked_owner(mark)
    return Space(
        name=row["pool_name"],
        quota=quota,
        used=stored,
        available=free if quota is None else max(0, min(free, quota - stored)),
        owner=owner,
        unusable=unreadable_mark(mark) if mark and not owner else None,
        settings={
            "target_size_bytes": int(row["options"].get("target_size_bytes", 0)),
            QUOTA_KEY: metadata.get(QUOTA_KEY, ""),
        },
    )
