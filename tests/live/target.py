"""The opt-in: what the operator lets the suite use."""

import re
from dataclasses import dataclass

FEWEST_VMIDS = 10
REQUIRED = ("LIVE_NODE", "LIVE_STORAGE", "LIVE_VMIDS")


class UnsafeError(Exception):
    """The suite must not run, or go on, on this cluster."""


@dataclass(frozen=True)
class Target:
    node: str
    storage: str
    vmids: range
    second_node: str | None = None
    second_host: str | None = None
    second_storage: str | None = None
    backup_storage: str | None = None
    container_template: str | None = None

    @classmethod
    def from_environment(cls, environment):
        if missing := [name for name in (*REQUIRED, "PROXMOX_HOST", "PROXMOX_USER") if not environment.get(name)]:
            raise UnsafeError(
                f"These tests create and destroy guests on a cluster, and need {', '.join(missing)}. For example: "
                "make test-live LIVE_NODE=node1 LIVE_STORAGE=tank LIVE_VMIDS=9000-9099. See docs/live-tests.md"
            )
        named = {name: environment.get(f"LIVE_{name.upper()}") or None for name in cls.__dataclass_fields__}
        return cls(**{**named, "vmids": _vmids(named["vmids"])})

    @property
    def nodes(self):
        return [node for node in (self.node, self.second_node) if node]

    @property
    def disk_storages(self):
        return [storage for storage in (self.storage, self.second_storage) if storage]


def _vmids(text):
    match = re.fullmatch(r"([1-9]\d{2,8})-([1-9]\d{2,8})", text.strip())
    vmids = range(int(match[1]), int(match[2]) + 1) if match else range(0)
    if len(vmids) < FEWEST_VMIDS:
        raise UnsafeError(f"LIVE_VMIDS must name {FEWEST_VMIDS} or more VMIDs, as 9000-9099 does, not {text!r}")
    return vmids
