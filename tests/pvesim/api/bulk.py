"""Jobs that start, hibernate or migrate several guests, one after the other, and putting a guest under HA."""

from contextlib import suppress

from .. import ha
from ..errors import ApiError
from ..formats import split_list
from ..permissions import perm
from ..routing import Call, route
from ..tasks import at_end
from .migrate import migrate
from .power import boot, start, suspend

WORKERS = "max-workers:i(1..64)"
ON_NODE = f"vms@pve-vmid-list {WORKERS}"
IN_CLUSTER = f"vms:a maxworkers:i(1..64) {WORKERS}"
BULK = "POST /cluster/bulk-action/guest"


def _job(call, name, privilege, handler, wanted, **params):
    """The job's task names no guest. Each guest's own task begins only when the job gets to it, and ends before it."""
    named = call.get("vms", [])
    vmids = [int(vmid) for vmid in (named if isinstance(named, list) else split_list(named))]
    for path in [f"/vms/{vmid}" for vmid in vmids] or ["/"]:
        call.require(path, privilege)
    cluster = call.cluster

    def work():
        yield 0.5
        for guest in list(cluster.guests.values()):
            if (not vmids or guest.vmid in vmids) and call.get("node") in (None, guest.node) and wanted(guest):
                one = Call(cluster, call.identity, guest.kind)
                one.params = {"node": guest.node, "vmid": guest.vmid, **params}
                with suppress(ApiError):
                    handler(one)
        yield 2  # those tasks end at 1.5
        yield

    node = call.get("node") or next(name for name, each in cluster.nodes.items() if each.online)
    return cluster.tasks.start(node, name, "", call.identity, work())


@route("POST /nodes/{node}/startall", f"{ON_NODE} force:b")
@route(f"{BULK}/start", f"{IN_CLUSTER} timeout:i")
def start_many(call):
    def wanted(guest):
        asked = not call.get("node") or call.get("force") or guest.config.get("onboot")
        return asked and not guest.running and not guest.config.get("template")

    return _job(call, "startall" if call.get("node") else "bulk-start", "VM.PowerMgmt", start, wanted)


@route("POST /nodes/{node}/suspendall", ON_NODE)
@route(f"{BULK}/suspend", f"{IN_CLUSTER} to-disk:b statestorage@pve-storage-id^to-disk")
def suspend_many(call):
    name = "suspendall" if call.get("node") else "bulk-suspend"
    options = {"todisk": call.get("to-disk", name == "suspendall"), **call.pick("statestorage")}
    return _job(call, name, "VM.PowerMgmt", suspend, lambda guest: guest.kind == "qemu", **options)


@route("POST /nodes/{node}/migrateall", f"{ON_NODE} maxworkers:i(1..64) target!@pve-node with-local-disks:b")
@route(f"{BULK}/migrate", f"{IN_CLUSTER} online:b target!@pve-node with-local-disks:b")
def migrate_many(call):
    name = "migrateall" if call.get("node") else "bulk-migrate"
    online = call.get("online", name == "migrateall")
    options = {"online": online, "restart": online, **call.pick("target", "with-local-disks")}
    return _job(call, name, "VM.Migrate", migrate, lambda _guest: True, **options)


@route(
    "POST /cluster/ha/resources",
    "sid! comment state=started|stopped|enabled|disabled|ignored",
    perm("/", "Sys.Console"),
)
def manage(call):
    guest = call.cluster.guests.get(int(call["sid"].rpartition(":")[2]))
    if guest is None:
        raise ApiError(f"unable to add service {call['sid']} - guest does not exist")

    def act():
        guest.ha_state = call.get("state", "started").replace("enabled", "started")
        if guest.ha_state == "started" and not guest.running:
            work = ha.managed(guest, at_end(boot, call, guest))
            name = "qmstart" if guest.kind == "qemu" else "vzstart"
            call.cluster.tasks.start(guest.node, name, str(guest.vmid), "root@pam", work)

    call.cluster.tasks.later(2 * ha.ROUND_SECONDS, act)
