"""Builds a cluster from a state file's content."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from .formats import GIB, MIB, split_list
from .guest import Backup, Guest, Snapshot, disks, typed
from .privileges import BUILT_IN_ROLES_OF_8
from .storage import FILE_TYPES, GUEST_CONTENT, Storage, Store
from .usercfg import MAX_READABLE_BYTES, ROOT, Group, Pool, Token, User

KEYS = {"acl", "bridges", "datasets", "groups", "guests", "nodes", "pools", "realms", "roles", "storages", "users"}
KEYS |= {"mappings", "version", "vnets", "volumes"}
REALMS = {
    "pam": {"type": "pam", "comment": "Linux PAM standard authentication"},
    "pve": {"type": "pve", "comment": "Proxmox VE authentication server"},
    "ldap": {"type": "ldap", "base_dn": "dc=example,dc=org", "server1": "ldap.example.org", "user_attr": "uid"},
    "oidc": {"type": "openid", "client-id": "pve", "issuer-url": "https://example.org", "username-claim": "username"},
}
LOCAL = {"type": "dir", "path": "/var/lib/vz", "content": "iso,vztmpl,backup,import"}


@dataclass
class Node:
    cpus: int = 64
    memory_mib: int = 262144
    online: bool = True
    arch: str | None = None  # Proxmox publishes it only if it is not x86_64


def load(cluster, state):
    if unknown := sorted(set(state) - KEYS):
        raise ValueError(f"the state has unknown keys: {', '.join(unknown)}")
    cluster.version = str(state.get("version", "9.2.11"))
    cluster.release = tuple(map(int, cluster.version.split(".")[:2]))
    if cluster.release < (9, 0):
        cluster.config.roles = dict(BUILT_IN_ROLES_OF_8)
    cluster.nodes = {name: Node(**spec) for name, spec in (state.get("nodes") or {"node1": {}}).items()}
    cluster.realms = {name: dict(spec) for name, spec in (REALMS | state.get("realms", {})).items() if spec}
    cluster.bridges = list(state.get("bridges", ["vmbr0", "vmbr1"]))
    cluster.mappings = dict(state.get("mappings", {}))
    cluster.vnets = dict(state.get("vnets", {}))
    for name, spec in ({"local": LOCAL} | state.get("storages", {"tank": {}})).items():
        _add_storage(cluster, name, spec)
    cluster.storages.every_dataset_exists = "datasets" not in state
    for dataset, gib in state.get("datasets", {}).items():
        cluster.set_dataset_quota(dataset, gib)
    for spec in state.get("guests", []):
        _add_guest(cluster, spec)
    _add_volumes(cluster, state.get("volumes", {}))
    _add_pools(cluster.config, state)
    _add_users(cluster, state)
    _add_acl(cluster.config, state)
    if cluster.config.size > MAX_READABLE_BYTES:
        raise ValueError(f"the state needs a user.cfg of {cluster.config.size} bytes, and Proxmox allows 1 MiB")


def _add_storage(cluster, name, spec):
    options = {"type": "zfspool"} | {key: _option(value) for key, value in spec.items()}
    total, online, approximates = (options.pop(key, None) for key in ("total_gib", "online", "approximates_sizes"))
    if options["type"] in FILE_TYPES:
        options = {"path": f"/mnt/pve/{name}", "content": "images,rootdir,iso,vztmpl,backup,import"} | options
    elif options["type"] == "zfspool":
        options = {"pool": name, "mountpoint": f"/{options.get('pool', name)}"} | options
    storage = cluster.storages[name] = Storage(name, {"content": "images,rootdir"} | options)
    storage.online, storage.approximates_sizes = online != 0, approximates != 0
    quota = int(total * GIB) if total else cluster.storages.quotas.get(storage.backing)
    cluster.storages.set_quota(storage.backing, quota)


def _option(value):
    if isinstance(value, list):
        return ",".join(value)
    return int(value) if isinstance(value, bool) else value


def _add_guest(cluster, spec):
    kind, pending = spec.get("type", "qemu"), dict(spec.get("pending", {}))
    guest = Guest(int(spec["vmid"]), kind, spec.get("node", next(iter(cluster.nodes))), {})
    guest.deleting = dict.fromkeys(split_list(_option(pending.pop("delete", ""))), False)
    guest.config, guest.pending = typed(kind, spec.get("config", {})), typed(kind, pending)
    guest.state, guest.started = spec.get("status", "stopped"), cluster.now
    guest.replicas = tuple(spec.get("replicas", ()))
    guest.ha_state = ("started" if guest.running else "stopped") if spec.get("ha") else None
    for name, config in spec.get("snapshots", {}).items():
        sizes = {disk.volid: disk.size for disk in disks(kind, config) if disk.has_data and disk.key != "vmstate"}
        guest.snapshots[name] = Snapshot({"snaptime": int(cluster.now)} | typed(kind, config), sizes)
    cluster.nodes.setdefault(guest.node, Node())
    cluster.guests[guest.vmid] = guest


def _add_volumes(cluster, listed):
    users = {}
    for guest in cluster.guests.values():
        for disk in filter(lambda disk: disk.storage, guest.every_disk()):
            _imply_storage(cluster, disk.volid)
            users.setdefault(disk.volid, guest)
            size = 4 * MIB if disk.is_cloudinit and disk.size is None else disk.size
            if size is not None and disk.volid not in listed:
                _add_volume(cluster, disk.volid, {"size": size}, guest)
    for volid, spec in listed.items():
        _imply_storage(cluster, volid)
        if spec is not None:
            _add_volume(cluster, volid, spec if isinstance(spec, dict) else {"size": spec}, users.get(volid))


def _imply_storage(cluster, volid):
    name, _, volume = volid.partition(":")
    if name not in cluster.storages:
        _add_storage(cluster, name, {"type": "dir"} if re.match(r"\w+/", volume) else {})


def _add_volume(cluster, volid, spec, user):
    storage = cluster.storages[volid.partition(":")[0]]
    volume = cluster.storages.parse(volid)
    volume.size, volume.file_size, volume.ctime = spec.get("size", 0), spec.get("file_size"), int(cluster.now)
    volume.disks = spec.get("disks", {})
    guest = user or cluster.guests.get(volume.owner)
    if volume.content == "backup":
        volume.backup = _backup(volume, spec.get("config", guest.config if guest else {}))
    elif volume.content in GUEST_CONTENT:
        volume.content = "rootdir" if guest and guest.kind == "lxc" else volume.content
    # A volume that the state puts on a storage must show in its listing.
    if volume.content not in storage.content:
        storage.options["content"] += f",{volume.content}"
    home = spec.get("node", guest.node if guest else next(iter(cluster.nodes)))
    replicas = guest.replicas if guest and storage.is_zfs else ()
    for node in [home, *replicas] if volume.owner or "node" in spec else cluster.nodes:
        store = Store(cluster.storages, storage, node)
        if not store.find(volume.name):
            store.add(replace(volume))


def _backup(volume, config):
    kind = "lxc" if re.match("backup/(vzdump-lxc|ct/)", volume.name) else "qemu"
    sizes = {disk.key: disk.size or 0 for disk in disks(kind, config) if disk.is_backed_up}
    return Backup(kind, typed(kind, config), sizes)


def _add_pools(config, state):
    comments = state.get("pools", {})
    members = {name: set() for name in comments}
    for spec in state.get("guests", []):
        if spec.get("pool"):
            members.setdefault(spec["pool"], set()).add(int(spec["vmid"]))
    for name in members:
        while name:
            config.put("pools", name, Pool(comments.get(name) or "", frozenset(members.get(name, ()))))
            name = name.rpartition("/")[0]


def _add_users(cluster, state):
    given = state.get("groups", {})
    groups = {name: (given[name] if isinstance(given, dict) else None) or {} for name in given}
    groups = {name: spec if isinstance(spec, dict) else {"members": spec} for name, spec in groups.items()}
    members = defaultdict(set, {name: set(spec.get("members", ())) for name, spec in groups.items()})
    users = {userid: {} for userid in sorted(set().union(*members.values()))} | state.get("users", {})
    root = users.get(ROOT) or {}
    users[ROOT] = {
        "password": cluster.token_secret,
        **root,
        "tokens": {"demo": {"privsep": 0}} | root.get("tokens", {}),
    }
    for userid, spec in users.items():
        fields = {key: _option(value) for key, value in (spec or {}).items()}
        for name in split_list(fields.pop("groups", "")):
            members[name].add(userid)
        tokens = {name: _token(cluster, token) for name, token in fields.pop("tokens", {}).items()}
        cluster.config.put("users", userid, User(**fields, tokens=tokens))
    for name, userids in members.items():
        cluster.config.put("groups", name, Group(groups.get(name, {}).get("comment", ""), frozenset(userids)))


def _token(cluster, spec):
    return Token(**{"secret": cluster.token_secret} | {key: _option(value) for key, value in spec.items()})


def _add_acl(config, state):
    for name, privileges in state.get("roles", {}).items():
        config.put("roles", name, frozenset(split_list(_option(privileges))))
    paths = defaultdict(lambda: defaultdict(dict))
    for entry in state.get("acl", []):
        kind = next(kind for kind in ("user", "group", "token") if kind in entry)
        if entry["role"] not in config.roles:
            raise ValueError(f"the state grants the role {entry['role']}, which is neither built in nor under roles")
        if kind != "token" and entry[kind] not in getattr(config, f"{kind}s"):
            config.put(f"{kind}s", entry[kind], User() if kind == "user" else Group())
        paths[entry["path"]][kind, entry[kind]][entry["role"]] = int(entry.get("propagate", 1))
    for path, grants in paths.items():
        config.set_grants(path, grants)
