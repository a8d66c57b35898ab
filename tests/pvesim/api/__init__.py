"""The endpoints. Importing a module adds its routes to the table."""

from . import (
    acl,
    backup,
    clone,
    config,
    content,
    create,
    disks,
    login,
    migrate,
    nodes,
    pools,
    power,
    snapshots,
    storage,
    tasks,
    users,
)

__all__ = [
    "acl",
    "backup",
    "clone",
    "config",
    "content",
    "create",
    "disks",
    "login",
    "migrate",
    "nodes",
    "pools",
    "power",
    "snapshots",
    "storage",
    "tasks",
    "users",
]
