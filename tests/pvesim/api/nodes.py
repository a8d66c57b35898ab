"""Nodes, their networks, and the cluster-wide listings."""

from itertools import count

from ..errors import invalid
from ..formats import GIB, MIB
from ..permissions import perm
from ..routing import VMID, route
from ..storage import Store

REPO_ID = "14a22df35955d97d"
AUDITOR = perm("/nodes/{node}", "Sys.Audit")
LOCAL_ZONE = "localnetwork"
ROOT_DISK = 100 * GIB
_IDLE = dict.fromkeys(("cpu", "disk", "diskread", "diskwrite", "mem", "memhost", "netin", "netout"), 0)


def guest_resource(cluster, guest):
    """The figures are those last published for the VMID, whichever guest had it then."""
    entry = {"id": f"{guest.kind}/{guest.vmid}", "type": guest.kind, "vmid": guest.vmid, "node": guest.node}
    figures = cluster.published.get(guest.vmid)
    if not figures or not cluster.nodes[guest.node].online:
        return entry | {"status": "unknown"}
    entry |= _IDLE
    for key in ("maxdisk", "maxmem", "name", "status", "uptime"):
        entry[key] = figures[key]
    entry["maxcpu"], entry["template"] = figures["cpus"], figures.get("template", 0)
    return entry


def storage_resource(cluster, storage, node):
    entry = {"id": f"storage/{node}/{storage.id}", "type": "storage", "storage": storage.id, "node": node}
    entry |= {"plugintype": storage.type, "shared": storage.shared, "content": storage.options["content"]}
    reported = cluster.nodes[node].online and storage.id in cluster.published_storages
    if not (reported and cluster.storages.is_active(storage, node)):
        return entry | {"status": "unknown"}
    store = Store(cluster.storages, storage, node)
    return entry | {"status": "available", "disk": store.used, "maxdisk": store.used + store.available}


def _memory_in_use(cluster, name):
    return sum(guest.memory for guest in cluster.guests.values() if guest.running and guest.node == name)


def _uptime(cluster):
    return int(cluster.now - cluster.booted) + 1


def _node_resource(call, name):
    node = call.cluster.nodes[name]
    entry = {"id": f"node/{name}", "type": "node", "node": name}
    if not node.online:
        return entry | {"status": "offline"}
    entry |= {"status": "online", "level": ""} | ({"host-arch": node.arch} if node.arch else {})
    if call.can(f"/nodes/{name}", "Sys.Audit"):
        entry |= {"maxcpu": node.cpus, "maxmem": node.memory_mib * MIB, "maxdisk": ROOT_DISK, "cpu": 0, "disk": 0}
        entry |= {"mem": _memory_in_use(call.cluster, name), "uptime": _uptime(call.cluster)}
    return entry


@route("GET /version")
@route("GET /nodes/{node}/version")
def version(call):
    return {"version": call.cluster.version, "release": "{}.{}".format(*call.cluster.release), "repoid": REPO_ID}


@route("GET /nodes")
def list_nodes(call):
    return [
        _node_resource(call, name) | {"ssl_fingerprint": ":".join(["00"] * 32) if node.online else None}
        for name, node in call.cluster.nodes.items()
    ]


@route("GET /nodes/{node}/status", check=AUDITOR)
def node_status(call):
    node = call.cluster.nodes[call["node"]]
    total, used = node.memory_mib * MIB, _memory_in_use(call.cluster, call["node"])
    free = max(total - used, 0)
    return {
        "cpu": 0,
        "cpuinfo": {"cpus": node.cpus, "cores": node.cpus, "sockets": 1},
        "memory": {"total": total, "used": used, "free": free, "available": free},
        "pveversion": f"pve-manager/{call.cluster.version}/{REPO_ID}",
        "swap": {"total": 0, "used": 0, "free": 0},
        "uptime": _uptime(call.cluster),
    }


@route("GET /nodes/{node}/time", check=AUDITOR)
def node_time(call):
    now = int(call.cluster.now)
    return {"time": now, "localtime": now, "timezone": "UTC"}


def _visible_vnets(call):
    vnets = call.cluster.vnets.items()
    return {name: zone for name, zone in vnets if call.can(f"/sdn/zones/{zone}/{name}", "SDN.Audit", "SDN.Use")}


def _sees_bridge(call, path):
    """A right on one of its VLANs will do (PVE::RPCEnvironment::check_sdn_bridge)."""
    vlans = [each for each in call.cluster.config.acl if each.startswith(f"{path}/")]
    return any(call.can(each, "SDN.Audit", "SDN.Use") for each in (path, *vlans))


@route("GET /nodes/{node}/network", "type")
def list_interfaces(call):
    entries = []
    if call.get("type") in (None, "bridge", "any_bridge", "any_local_bridge", "include_sdn"):
        entries += [
            {"iface": name, "type": "bridge", "active": 1, "autostart": 1, "method": "manual", "families": ["inet"]}
            for name in call.cluster.bridges
            if _sees_bridge(call, f"/sdn/zones/{LOCAL_ZONE}/{name}")
        ]
    if call.get("type") in ("vnet", "any_bridge", "include_sdn"):
        entries += [{"iface": name, "type": "vnet", "active": "1"} for name in _visible_vnets(call)]
    return entries


@route("GET /cluster/sdn/vnets", "pending:b running:b")
def list_vnets(call):
    return [
        {"vnet": name, "zone": zone, "type": "vnet"}
        for name, zone in sorted(call.cluster.vnets.items())
        if call.can(f"/sdn/zones/{zone}/{name}", "SDN.Audit", "SDN.Allocate")
    ]


@route("GET /cluster/sdn/zones", "pending:b running:b type")
def list_zones(call):
    return [
        {"zone": zone, "type": "simple"}
        for zone in sorted(set(call.cluster.vnets.values()))
        if call.get("type", "simple") == "simple" and call.can(f"/sdn/zones/{zone}", "SDN.Audit", "SDN.Allocate")
    ]


@route("GET /cluster/status", check=perm("/", "Sys.Audit"))
def cluster_status(call):
    nodes = call.cluster.nodes
    entries = []
    if len(nodes) > 1:
        quorate = int(call.cluster.quorate)
        entries.append(
            {"id": "cluster", "type": "cluster", "name": "lab", "nodes": len(nodes), "quorate": quorate, "version": 1}
        )
    for number, (name, node) in enumerate(nodes.items(), 1):
        entry = {"id": f"node/{name}", "type": "node", "name": name, "level": "", "online": int(node.online)}
        entry |= {"local": int(number == 1), "nodeid": number if len(nodes) > 1 else 0}
        entries.append(entry | ({"ip": f"192.0.2.{number}"} if node.online else {}))
    return entries


@route("GET /cluster/nextid", f"vmid{VMID}")
def next_id(call):
    if call.get("vmid") in call.cluster.guests:
        raise invalid({"vmid": f"VM {call['vmid']} already exists"})
    lower = int(call.cluster.options.get("next-id", {}).get("lower", 100))
    return str(call.get("vmid") or next(vmid for vmid in count(lower) if vmid not in call.cluster.guests))


@route("GET /cluster/options")
def datacenter_options(call):
    return {"allowed-tags": [], **(call.cluster.options if call.can("/", "Sys.Audit") else {})}


def _pools(call):
    names = [name for name in sorted(call.config.pools) if call.can(f"/pool/{name}", "Pool.Audit")]
    return [{"id": f"/pool/{name}", "type": "pool", "pool": name} for name in names]


def _guests(call):
    for vmid, guest in sorted(call.cluster.guests.items()):
        if call.can(f"/vms/{vmid}", "VM.Audit"):
            entry = guest_resource(call.cluster, guest)
            entry |= {key: guest.config[key] for key in ("lock", "tags") if key in guest.config}
            entry |= {"hastate": guest.ha_state} if guest.ha_state else {}
            pool = call.config.pool_of.get(vmid)
            if pool and call.can(f"/pool/{pool}", "Pool.Audit"):
                entry["pool"] = pool
            yield entry


def _nodes(call):
    nodes = call.cluster.nodes.items()
    return [_node_resource(call, name) | ({"cgroup-mode": 2} if node.online else {}) for name, node in nodes]


def _storages(call):
    visible = [storage for storage in call.storages.values() if call.can(f"/storage/{storage.id}", "Datastore.Audit")]
    nodes = call.cluster.nodes
    return [storage_resource(call.cluster, each, node) for each in visible for node in nodes if each.enabled(node)]


def _zones(call):
    for zone in [LOCAL_ZONE, *sorted(set(call.cluster.vnets.values()))]:
        for node in call.cluster.nodes if call.can(f"/sdn/zones/{zone}", "SDN.Audit") else ():
            entry = {"id": f"network/{node}/zone/{zone}", "type": "network", "node": node, "status": "ok"}
            yield entry | {"network": zone, "network-type": "zone"}


@route("GET /cluster/resources", "type=vm|storage|node|sdn")
def list_resources(call):
    listers = {"pool": _pools, "vm": _guests, "node": _nodes, "storage": _storages, "sdn": _zones}
    return [entry for kind, lister in listers.items() if call.get("type", kind) == kind for entry in lister(call)]
