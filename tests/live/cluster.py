"""The cluster under test: what it has, which VMIDs are free, and the things that all policies share."""

import itertools
import secrets

from tests.live.target import UnsafeError

# Without one of these Proxmox filters its listings, and what is in use would look free.
PRIVILEGES = (
    "Datastore.Allocate Permissions.Modify Pool.Allocate Realm.AllocateUser Sys.Audit Sys.Modify User.Modify "
    "VM.Allocate VM.Audit VM.Backup VM.Config.Disk"
)
SHARED_POOLS = ("uq/holds", "uq/retired", "uq/leases", "uq")
GUEST_DATA = {"images", "rootdir", "backup"}


class LiveCluster:
    def __init__(self, api, target):
        self.api, self.target = api, target
        self.tag = f"uqlive-{secrets.token_hex(3)}"
        self._numbers = itertools.count(10)
        self._vmids = itertools.cycle(target.vmids)
        if missing := sorted(set(PRIVILEGES.split()) - api.get("/access/permissions", path="/").get("/", {}).keys()):
            raise UnsafeError(f"The account lacks {', '.join(missing)}: give it the role Administrator on /")
        online = {node["node"] for node in api.get("/nodes") if node["status"] == "online"}
        if absent := set(target.nodes) - online:
            raise UnsafeError(f"No node {', '.join(absent)} is online. These are: {', '.join(sorted(online))}")
        self.storages = {node: self._active_storages(node) for node in target.nodes}
        for storage, content in (
            *((each, "images") for each in target.disk_storages),
            (target.backup_storage, "backup"),
        ):
            if storage and not self.stores(storage, content):
                raise UnsafeError(f"{target.node} has no active storage {storage} with the content {content}")
        self._pools_before, self._roles_before = api.pools(), api.roles()

    def _active_storages(self, node):
        return {each["storage"]: each for each in self.api.get(f"/nodes/{node}/storage") if each.get("active")}

    def stores(self, storage, content, node=None):
        found = self.storages[node or self.target.node].get(storage)
        return bool(found) and content in found["content"].split(",")

    def new_name(self):
        return f"{self.tag}-{next(self._numbers)}x"  # no name begins with another

    def free_vmid(self, taken):
        """Destroying a guest takes along the ACLs and volumes of its VMID, so one that has any is not free."""
        in_use = {*taken, *self.api.guests()}
        granted = {entry["path"] for entry in self.api.get("/access/acl")}
        for vmid in itertools.islice(self._vmids, len(self.target.vmids)):
            if vmid not in in_use and f"/vms/{vmid}" not in granted and not any(self.volumes(vmid)):
                return vmid
        raise UnsafeError("Too few of LIVE_VMIDS are free of guests, volumes, backups and ACLs")

    def volumes(self, vmid, only=None):
        for node, storages in self.storages.items():
            for name, storage in storages.items():
                if (only is None or name in only) and GUEST_DATA.intersection(storage["content"].split(",")):
                    yield from ((node, name, volid) for volid in self.api.volumes(node, name, vmid))

    def is_harmless(self, change):
        """Whether a line of provisioning's plan for the cluster as a whole can be undone by `remove_shared`."""
        on_our_own = change == "publish on pool uq" and "uq" not in self._pools_before
        return on_our_own or change.startswith(("create role ", "create pool "))

    def remove_shared(self):
        """Remove the roles and pools that provisioning added for this run, unless someone has begun to use them."""
        pools, acl = self.api.pools(), self.api.get("/access/acl")
        written = {
            pool for pool, text in pools.items() if "userquota/" in text and text != self._pools_before.get(pool)
        }
        if any(pool.partition("/")[0] != "uq" for pool in written):
            return  # a policy was provisioned meanwhile
        for role in sorted(self.api.roles() - self._roles_before - {entry["roleid"] for entry in acl}):
            if role.startswith("UQ-"):
                self.api.call("DELETE", f"/access/roles/{role}")
        granted = {entry["path"] for entry in acl}
        for pool in SHARED_POOLS:
            in_use = f"/pool/{pool}" in granted or any(other.startswith(f"{pool}/") for other in pools)
            if pool in pools and pool not in self._pools_before and not in_use:
                self.api.call("DELETE", "/pools", poolid=pool)
                del pools[pool]
