# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A request: one call to the Proxmox API, in that API's own parameters."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..._core.errors import BadRequestError
from ..._core.footprint import VolumeId
from ..accounting.allocation import Allocation
from ..api import formats
from ..api.guests import CONFIG_KEYS, QEMU, Drive, drives

if TYPE_CHECKING:
    from .operations import Operation

_UNPRICEABLE = {
    "args": "raw QEMU arguments can override the CPUs, memory and disks. An admin can set it outside the gate",
    "ivshmem": "shared memory comes on top of the guest's own. An admin can set it outside the gate",
    "lxc": "raw LXC settings can override the container's limits. Leave it out",
    "force-cpu": "it overrides the CPU type. Set `cpu` instead",
    "all": "it reaches beyond the user's pool. Name the guests, or the user's pool",
}


@dataclass(frozen=True)
class Request:
    operation: str = "create"
    type: str | None = None  # None: that of the existing guest, or qemu for a new one
    node: str | None = None  # None: where the guest is
    vmid: int | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    # Names the work that the request is part of, if doing that work twice adds no more than doing it once.
    retry_key: str | None = None
    literal: bool = False  # it goes to Proxmox just so: it is no desired state, and may be carried out in part
    more_settings: bool = False  # beside `params` the call has settings that cost nothing, and that can fail it
    bulk: bool = False  # one task, on any node, does this for several guests and is filed under none
    sizes: Mapping[VolumeId, int] = field(default_factory=dict)  # of its sources, where only the caller may read them

    def __post_init__(self) -> None:
        """Turn the parameters into text, as they would be on the wire."""
        params = {str(name): _text(name, value) for name, value in self.params.items() if value is not None}
        object.__setattr__(self, "params", params)
        if "node" in params:
            self._adopt("node", params["node"])
        if "vmid" in params and not self.definition.adds_backup:
            self._adopt("vmid", formats.whole(params["vmid"], "vmid"))
        if self.vmid is not None and not 100 <= self.vmid <= 999_999_999:
            raise BadRequestError(f"{self.vmid} is no VMID: they go from 100 to 999999999")

    def _adopt(self, name: str, value: object) -> None:
        if getattr(self, name) not in (None, value):
            raise BadRequestError(
                f"The request gives {name} twice: as {getattr(self, name)} and, in params, as {value}"
            )
        object.__setattr__(self, name, value)

    @property
    def definition(self) -> Operation:
        from .operations import OPERATIONS  # not at the top, as the table's price functions import this file

        return OPERATIONS[self.operation]

    @property
    def target(self) -> int | None:
        """The guest that is charged."""
        name = self.definition.charged
        if name in self.params:
            return formats.whole(self.params[name], name, 100)
        return None if self.clones else self.vmid

    @property
    def clones(self) -> bool:
        """Whether `vmid` is only the source of a new guest."""
        return self.definition.makes_guest and bool(self.definition.charged)

    @property
    def restores(self) -> bool:
        return self.definition.restores or "archive" in self.params or self.flag("restore")

    @property
    def overwrites(self) -> bool:
        """Whether it may make a guest in the place of one that exists."""
        return self.restores and self.flag("force")

    @property
    def repeatable(self) -> bool:
        rule = self.definition.repeatable
        return rule(self) if callable(rule) else rule

    def kind(self, existing: Allocation | None, default: str = QEMU) -> str:
        """The type of the guest. Which parameters exist depends on it, so they are checked here."""
        kind = existing.kind if existing else self.type or default
        if self.type not in (None, kind):
            raise BadRequestError(f"Guest {self.vmid} is of type {kind}, and the request says {self.type}")
        self.refuse_unknown(kind)
        return kind

    def need(self, *names: str) -> str:
        """The first of these parameters that is given, or an error. Proxmox names some differently for containers."""
        for name in names:
            if self.params.get(name):
                return str(self.params[name])
        raise BadRequestError(f"A request to {self.operation} needs params.{names[0]}")

    def flag(self, name: str, default: bool = False) -> bool:
        return formats.flag(self.params.get(name), default)

    def settings(self, kind: str) -> dict[str, str]:
        """The parameters that end up in the guest's config."""
        known = CONFIG_KEYS[kind].split()
        return {name: value for name, value in self._resolved.items() if _is_one_of(name, known)}

    @property
    def drives(self) -> list[Drive]:
        return list(drives(self._resolved))

    @property
    def _resolved(self) -> dict[str, str]:
        """The parameters, with `cdrom` written as the `ide2` that it stands for."""
        params = dict(self.params)
        if cdrom := params.pop("cdrom", None):
            params["ide2"] = cdrom if "media=" in cdrom else f"{cdrom},media=cdrom"
        return params

    def sources(self) -> Iterator[tuple[VolumeId, bool]]:
        """The existing volumes that it names, each with whether it is only read."""
        named = [(self.params.get(name, ""), True) for name in ("archive", "ostemplate")]
        for drive in self.drives:
            named.append((drive.options.get("import-from", ""), True) if drive.new_disk else (drive.source, False))
        return ((volume, only_read) for text, only_read in named if (volume := formats.volume_id(text)))

    def refuse_unknown(self, kind: str) -> None:
        known = f"node vmid pool {self.definition.parameters} {self.definition.by_type.get(kind, '')}".split()
        for name in self.params:
            if reason := _UNPRICEABLE.get(name.partition(".")[0]):
                raise BadRequestError(f"Cannot price the parameter {name}: {reason}")
            if not _is_one_of(name, known):
                words = (word.replace("#", "0") for word in known)
                hint = nearest(name.lower(), words) or "Leave it out. A pipeline can hold with `resources`"
                raise BadRequestError(
                    f"Cannot price the parameter {name}: {self.operation} on {kind} has no such. {hint}"
                )


def nearest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # only a mistake pays for loading it

    return next((f"Did you mean {match}?" for match in get_close_matches(word, list(known), 1)), None)


def refuse_unpriceable(config: Mapping[str, str], what: str) -> None:
    """Refuse a template's or a backup's config whose `args`, which only root can set, override its size."""
    if re.search(r"(?:^|\s)--?(?:m|smp)\s", config.get("args", "")):
        raise BadRequestError(
            f"Cannot price {what}: its `args` override its CPUs or memory. A pipeline can hold with `resources`"
        )


def _is_one_of(name: str, known: list[str]) -> bool:
    return name in known or re.sub(r"\d+$", "#", name) in known


def _text(name: object, value: object) -> str:
    if isinstance(value, Mapping):
        raise BadRequestError(f"params.{name} must be a plain value: the API takes `scsi0: tank:32`, not a mapping")
    if isinstance(value, list | tuple):
        return ",".join(_text(name, item) for item in value)
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return str(value).strip()
