"""Pools. The older form with the id in the path cannot name a nested pool."""

from ..errors import ApiError
from ..formats import split_list
from ..permissions import perm
from ..routing import route, user_cfg
from ..usercfg import Pool, stored
from .nodes import guest_resource, storage_resource

ADMIN = perm("/pool/{poolid}", "Pool.Allocate")
ID = "poolid!@pve-poolid"
CHANGES = "allow-move:b comment delete:b storage@pve-storage-id-list vms@pve-vmid-list"


def _pool(call):
    if call["poolid"] not in call.config.pools:
        raise ApiError(f"pool '{call['poolid']}' does not exist")
    return call.config.pools[call["poolid"]]


def _describe(name, pool):
    return {"poolid": name, "comment": pool.comment} if pool.comment else {"poolid": name}


@route("GET /pools", "poolid@pve-poolid type=qemu|lxc|storage^poolid")
def list_pools(call):
    if "poolid" in call.params:
        # Proxmox checks no privilege here.
        return [read_pool(call)]
    pools = call.config.pools
    return [_describe(name, pools[name]) for name in sorted(pools) if call.can(f"/pool/{name}", "Pool.Audit")]


@route("GET /pools/{poolid}", "type=qemu|lxc|storage", perm("/pool/{poolid}", "Pool.Audit"))
def read_pool(call):
    cluster, pool = call.cluster, _pool(call)
    members = [guest_resource(cluster, cluster.guests[vmid]) for vmid in sorted(pool.vms) if vmid in cluster.guests]
    for storage in (call.storages[name] for name in sorted(pool.storage) if name in call.storages):
        members += [storage_resource(cluster, storage, node) for node in cluster.nodes if storage.serves(node)]
    wanted = [member for member in members if call.get("type", member["type"]) == member["type"]]
    return _describe(call["poolid"], pool) | {"members": wanted}


@route("POST /pools", f"{ID} comment", ADMIN, writes=user_cfg("create pool"))
def create_pool(call):
    name = call["poolid"]
    parent, _, leaf = name.rpartition("/")
    if name in call.config.pools:
        raise ApiError(f"pool '{name}' already exists")
    if parent and parent not in call.config.pools:
        raise ApiError(f"parent '{parent}' of pool '{name}' does not exist")
    if not leaf[0].isalpha():
        raise ApiError("pool name must start with a letter")
    call.config.put("pools", name, Pool(stored(call.get("comment", ""))))


@route("PUT /pools", f"{ID} {CHANGES}", ADMIN, writes=user_cfg("update pools"))
@route("PUT /pools/{poolid}", CHANGES, ADMIN, writes=user_cfg("update pools"))
def update_pool(call):
    comment = call.get("comment", _pool(call).comment)
    call.config.change("pools", call["poolid"], comment=stored(comment))
    for vmid in map(int, split_list(call.get("vms"))):
        call.require_modify(f"/vms/{vmid}")
        _check_membership(call, f"VM {vmid}", vmid in _pool(call).vms)
        if call.get("delete"):
            call.config.leave_pool(vmid)
        else:
            _add_guest(call, vmid)
    for name in split_list(call.get("storage")):
        call.require_modify(f"/storage/{name}")
        _check_membership(call, f"Storage '{name}'", name in _pool(call).storage)
        call.config.change("pools", call["poolid"], storage=_pool(call).storage ^ {name})


def _check_membership(call, subject, is_member):
    if is_member != bool(call.get("delete")):
        raise ApiError(f"{subject} is {'already' if is_member else 'not'} a pool member")


def _add_guest(call, vmid):
    if other := call.config.pool_of.get(vmid):
        if not call.get("allow-move"):
            raise ApiError(f"VM {vmid} belongs already to pool '{other}' and 'allow-move' is not set")
        call.require(f"/pool/{other}", "Pool.Allocate")
    call.config.join_pool(vmid, call["poolid"])


@route("DELETE /pools", ID, ADMIN, writes=user_cfg("delete pool"))
@route("DELETE /pools/{poolid}", check=ADMIN, writes=user_cfg("delete pool"))
def delete_pool(call):
    name, pool = call["poolid"], _pool(call)
    below = name + "/"
    contents = [f"pool '{other}'" for other in call.config.pools if other.startswith(below)]
    contents += [f"VM {vmid}" for vmid in sorted(pool.vms) if vmid in call.cluster.guests]
    contents += [f"storage '{storage}'" for storage in sorted(pool.storage) if storage in call.storages]
    if contents:
        raise ApiError(f"pool '{name}' is not empty (contains {contents[0]})")
    call.config.put("pools", name, None)
    call.config.drop_path(f"/pool/{name}")
