"""storage.cfg, and how full each storage is."""

import hashlib

from ..errors import ApiError, EarlyError, invalid
from ..formats import split_list
from ..permissions import any_perm, perm
from ..routing import route
from ..storage import FILE_TYPES, GUEST_CONTENT, Storage, Store

ADMIN = perm("/storage", "Datastore.Allocate")
READER = any_perm("/storage/{storage}", "Datastore.Audit Datastore.AllocateSpace")
TYPES = "btrfs|cephfs|cifs|dir|esxi|iscsi|iscsidirect|lvm|lvmthin|nfs|pbs|rbd|zfs|zfspool"
CHANGEABLE = """blocksize bwlimit comstar_hg comstar_tg content@pve-storage-content-list content-dirs create-base-path:b
    create-subdirs:b data-pool disable:b domain[..256] encryption-key fingerprint format=raw|qcow2|subvol|vmdk fs-name
    fuse:b is_mountpoint keyring krbd:b lio_tpg master-pubkey max-protected-backups:i(-1..) mkdir:b monhost
    mountpoint@pve-storage-path namespace nocow:b nodes@pve-node-list nowritecache:b options password[..256] pool
    port:i(1..65535) preallocation=off|metadata|falloc|full prune-backups saferemove:b
    saferemove-stepsize:i=1|2|4|8|16|32 saferemove_throughput server shared:b skip-cert-verification:b
    smbversion=default|2.0|2.1|3|3.0|3.11 snapshot-as-volume-chain:b sparse:b subdir tagged_only:b username
    zfs-base-path"""
FIXED = "authsupported base datastore export iscsiprovider path@pve-storage-path portal share target thinpool vgname"
REQUIRED = {"zfspool": "pool", "dir": "path", "lvm": "vgname", "lvmthin": "thinpool", "nfs": "export"}
ZFS_OPTIONS = {"type", "pool", "blocksize", "bwlimit", "content", "disable", "mountpoint", "nodes", "sparse"}


def _digest(call):
    return hashlib.sha1(repr([(each.id, each.options) for each in call.storages.values()]).encode()).hexdigest()


def _visible(call):
    names = ("Datastore.Audit", "Datastore.AllocateSpace")
    return [storage for storage in call.storages.values() if call.can(f"/storage/{storage.id}", *names)]


def _checked(options):
    """Return the options as they read back."""
    kind = options["type"]
    if kind in REQUIRED and REQUIRED[kind] not in options:
        raise ApiError(f"missing value for required option '{REQUIRED[kind]}'")
    if kind == "zfspool" and (foreign := sorted(set(options) - ZFS_OPTIONS)):
        raise ApiError(f"unexpected property '{foreign[0]}'")
    if kind == "rbd" and "sparse" in options:
        raise ApiError("unexpected property 'sparse'")
    content = set(split_list(options.get("content", "images,rootdir")))
    if kind not in FILE_TYPES:
        content &= GUEST_CONTENT
    if not content:
        raise ApiError("storage does not support content type 'none'")
    # Proxmox lists both in any order, so a client must not count on getting back its own.
    tidied = {"content": content, "nodes": set(split_list(options.get("nodes")))}
    options = options | {key: ",".join(sorted(items, reverse=True)) for key, items in tidied.items()}
    return {key: value for key, value in options.items() if value or key not in ("nodes", "disable")}


def _listed(storage):
    """Proxmox adds `shared` for the types that always are."""
    return storage.options | ({"shared": 1} if storage.shared else {})


@route("GET /storage", f"type={TYPES}")
def list_storages(call):
    digest = _digest(call)
    wanted = [storage for storage in _visible(call) if call.get("type", storage.type) == storage.type]
    return [{"storage": storage.id, "digest": digest, **_listed(storage)} for storage in wanted]


@route("GET /storage/{storage}", check=perm("/storage/{storage}", "Datastore.Allocate"))
def read_storage(call):
    return {"storage": call["storage"], "digest": _digest(call), **call.storages[call["storage"]].options}


@route(
    "POST /storage",
    f"storage!@pve-storage-id type!={TYPES} {CHANGEABLE} {FIXED}",
    ADMIN,
    writes=("storage_cfg", "create storage failed"),
)
def create_storage(call):
    name = call.params.pop("storage")
    try:
        storage = Storage(name, _checked(call.params))
    except ApiError as error:
        raise EarlyError(error.reason) from None
    if name in call.storages:
        raise ApiError(f"storage ID '{name}' already defined")
    if storage.is_zfs:
        zpool = storage.backing.partition("/")[0]
        if storage.enabled(next(iter(call.cluster.nodes))) and not call.storages.has_dataset(zpool):
            raise ApiError(
                f"could not activate storage '{name}', zfs error: cannot import '{zpool}': no such pool available"
            )
        if call.storages.has_dataset(storage.backing):
            storage.options.setdefault("mountpoint", f"/{storage.backing}")
    call.storages[name] = storage
    return {"storage": name, "type": storage.type}


@route(
    "PUT /storage/{storage}",
    f"{CHANGEABLE} delete[..4096]@pve-configid-list digest[..64]",
    ADMIN,
    writes=("storage_cfg", "update storage failed"),
)
def update_storage(call):
    storage = call.storages[call.params.pop("storage")]
    digest, deleted = call.params.pop("digest", None), split_list(call.params.pop("delete", None))
    if digest and digest != _digest(call):
        raise ApiError("detected modified configuration - file changed by other user? Try again.")
    if storage.is_zfs and "pool" in call.params:
        raise ApiError("can't change value of fixed parameter 'pool'")
    storage.options = _checked(
        {key: value for key, value in storage.options.items() if key not in deleted} | call.params
    )
    return {"storage": storage.id, "type": storage.type}


@route("DELETE /storage/{storage}", check=ADMIN, writes=("storage_cfg", "delete storage failed"))
def delete_storage(call):
    name = call.storages[call["storage"]].id
    del call.storages[name]
    call.config.drop_path(f"/storage/{name}")
    for pool in list(call.config.pools_with_storage[name]):
        call.config.change("pools", pool, storage=call.config.pools[pool].storage - {name})


def _status(call, storage):
    node = call["node"]
    entry = {"type": storage.type, "content": storage.options["content"], "shared": storage.shared}
    entry["enabled"] = int(storage.enabled(node))
    if not call.storages.is_active(storage, node):
        return entry | {"active": 0, "total": 0, "used": 0, "avail": 0}
    store = Store(call.storages, storage, node)
    return entry | {"active": 1, "total": store.used + store.available, "used": store.used, "avail": store.available}


@route("GET /nodes/{node}/storage/{storage}/status", check=READER)
def storage_status(call):
    if call["storage"] not in call.storages:
        raise invalid({"storage": "No such storage."})
    return _status(call, call.storages[call["storage"]])


@route(
    "GET /nodes/{node}/storage",
    "content@pve-storage-content-list enabled:b format:b storage@pve-storage-id target@pve-node",
)
def list_node_storages(call):
    content, target = set(split_list(call.get("content"))), call.get("target", call["node"])
    entries = [
        {"storage": storage.id, **_status(call, storage)}
        for storage in _visible(call)
        if call.get("storage", storage.id) == storage.id
        and (not content or content.intersection(storage.content))
        and (storage.enabled(call["node"]) or not call.get("enabled"))
        and (target == call["node"] or (storage.shared and storage.enabled(target)))
    ]
    return [entry | ({"used_fraction": entry["used"] / entry["total"]} if entry["total"] else {}) for entry in entries]
