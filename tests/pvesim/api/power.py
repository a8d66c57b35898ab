"""Listing guests, starting and stopping them, and their consoles."""

import time

from .. import ha
from ..errors import ApiError, invalid
from ..formats import MIB
from ..permissions import any_perm, perm
from ..routing import GUEST, LXC, QEMU, route
from ..tasks import at_end
from .changes import apply_pending
from .config import AUDITOR, check_unlocked

OPERATOR = perm("/vms/{vmid}", "VM.PowerMgmt")
AGENT_READERS = "VM.GuestAgent.Audit VM.GuestAgent.Unrestricted"
STATUS = f"POST {GUEST}/status"
TIMEOUT = "timeout:i(0..)"
MIGRATION = "migration_network migration_type=secure|insecure targetstorage with-conntrack-state:b"
ROOT_ONLY = (
    "stateuri",
    "migratedfrom",
    "migration_type",
    "migration_network",
    "targetstorage",
    "force-cpu",
    "with-conntrack-state",
    "nets-host-mtu",
)


def _figures(call, guest):
    return guest.figures(call.cluster.nodes[guest.node].cpus, call.cluster.now)


@route("GET /nodes/{node}/{kind}", qemu="full:b")
def list_guests(call):
    for guest in call.cluster.guests.values() if call.kind == "qemu" else ():
        # PVE::QemuServer::vmstatus lists the node's VMs, and then loads each one's config.
        if guest.vanishing and (guest.node, guest.kind) == (call["node"], "qemu"):
            guest.vanishing = False
            raise ApiError(f"Configuration file 'nodes/{guest.node}/qemu-server/{guest.vmid}.conf' does not exist")
    return [
        _figures(call, guest)
        for guest in call.cluster.guests.values()
        if (guest.node, guest.kind) == (call["node"], call.kind) and call.can(f"/vms/{guest.vmid}", "VM.Audit")
    ]


@route(f"GET {GUEST}/status/current", check=AUDITOR)
def read_status(call):
    guest = call.guest()
    return (
        _figures(call, guest)
        | {"ha": {"managed": int(bool(guest.ha_state))}}
        | ({"qmpstatus": guest.state} if call.kind == "qemu" else {})
    )


def boot(call, guest):
    if guest.config.get("lock") == "suspended":
        del guest.config["lock"]
        if state := guest.config.pop("vmstate", None):
            call.storages.free(state, guest.node)
    else:
        apply_pending(call, guest)
    guest.state, guest.started = "running", call.cluster.now
    guest.ha_state = guest.ha_state and "started"


def start_afterwards(call, guest):
    """For the option `start`. The task that asks for it does not wait for this one."""
    call.start_task("{}start", guest.vmid, at_end(boot, call, guest))


def save_state(call, guest, label, storage=None):
    """Allocate the volume for a running VM's memory, and return its id."""
    found = {}  # PVE::QemuConfig::find_vmstate_storage
    attached = (disk for disk in guest.disks() if disk.has_data and not (disk.is_cdrom or disk.is_unused))
    for name in sorted({disk.storage for disk in attached}):
        if call.storages[name].shared not in found or call.storages[name].holds_files:
            found[call.storages[name].shared] = name
    default = guest.config.get("vmstatestorage") or found.get(1) or found.get(0, "local")
    store = call.storages.open(storage or default, guest.node)
    return store.storage.volid(store.allocate(guest.vmid, 2 * guest.memory + 500 * MIB, label=f"state-{label}"))


def _running_guest(call):
    guest = call.guest()
    if not guest.running:
        raise ApiError(f"{guest} not running")
    return guest


def _enter(call, guest, state):
    check_unlocked(call, guest)
    guest.state = state
    if state == "stopped":
        guest.ha_state = guest.ha_state and "stopped"
        apply_pending(call, guest)


@route(
    f"{STATUS}/start",
    "skiplock:b",
    OPERATOR,
    qemu=f"force-cpu machine migratedfrom nets-host-mtu stateuri[..128] {TIMEOUT} {MIGRATION}",
    lxc="debug:b",
)
def start(call):
    for name in ROOT_ONLY:
        if call.get(name) and not call.is_root:
            raise invalid({name: "Only root may use this option."})
    guest = call.guest()
    if guest.running and guest.kind == "lxc":
        raise ApiError(f"{guest} already running")

    def work():
        if guest.config.get("template"):
            raise ApiError(f"you can't start a {'vm' if guest.kind == 'qemu' else 'CT'} if it's a template")
        if guest.state == "prelaunch":
            guest.state = "running"
            return
        if guest.config.get("lock") != "suspended":
            check_unlocked(call, guest)
        if guest.running:
            raise ApiError(f"{guest} already running")
        yield
        boot(call, guest)

    def act():
        call.start_task("{}start", guest.vmid, ha.managed(guest, work()))

    if guest.ha_state:
        return ha.hand_over(call, guest, "hastart", "started", act)
    return call.start_task("{}start", guest.vmid, work())


def _halt(call, name):
    guest = call.guest() if call.kind == "qemu" else _running_guest(call)
    return call.start_task(name, guest.vmid, at_end(_enter, call, guest, "stopped"))


@route(f"{STATUS}/stop", "overrule-shutdown:b skiplock:b", OPERATOR, qemu=f"keepActive:b migratedfrom {TIMEOUT}")
def stop(call):
    return _halt(call, "{}stop")


@route(f"{STATUS}/shutdown", f"forceStop:b {TIMEOUT}", OPERATOR, qemu="keepActive:b skiplock:b")
def shut_down(call):
    return _halt(call, "{}shutdown")


@route(f"{STATUS}/reboot", TIMEOUT, OPERATOR)
def reboot(call):
    guest = _running_guest(call)

    def work():
        yield
        _enter(call, guest, "stopped")
        boot(call, guest)

    return call.start_task("{}reboot", guest.vmid, work())


@route(f"POST {QEMU}/status/reset", "skiplock:b", OPERATOR)
def reset(call):
    return call.start_task("qmreset", call["vmid"], at_end(_enter, call, _running_guest(call), "running"))


@route(f"{STATUS}/resume", check=OPERATOR, qemu="nocheck:b skiplock:b")
def resume(call):
    if call.guest().state == "prelaunch":
        return call.start_task("qmresume", call["vmid"], at_end(setattr, call.guest(), "state", "running"))
    if call.guest().config.get("lock") == "suspended":
        return call.start_task("qmresume", call["vmid"], at_end(boot, call, call.guest()))
    return call.start_task("{}resume", call["vmid"], at_end(_enter, call, _running_guest(call), "running"))


@route(f"{STATUS}/suspend", check=OPERATOR, qemu="skiplock:b statestorage@pve-storage-id^todisk todisk:b")
def suspend(call):
    guest = _running_guest(call)
    if not call.get("todisk"):
        name = "qmpause" if call.kind == "qemu" else "vzsuspend"
        return call.start_task(name, guest.vmid, at_end(_enter, call, guest, "paused"))
    call.require(f"/vms/{guest.vmid}", "VM.Config.Disk")

    def hibernate():
        with guest.locked("suspending"):
            yield
            label = time.strftime("suspend-%Y-%m-%d", time.gmtime(call.cluster.now))
            guest.config["vmstate"] = save_state(call, guest, label, call.get("statestorage"))
        guest.state, guest.config["lock"] = "stopped", "suspended"

    return call.start_task("qmsuspend", guest.vmid, hibernate())


@route(f"POST {QEMU}/vncproxy", "generate-password:b websocket:b", perm("/vms/{vmid}", "VM.Console"))
@route(f"POST {LXC}/vncproxy", "height:i(16..2160) width:i(16..4096) websocket:b", perm("/vms/{vmid}", "VM.Console"))
def open_console(call):
    """Nothing listens on the port, but its websocket echoes."""
    upid = call.start_task("vncproxy", call.guest().vmid, at_end(list))
    return {"upid": upid, "user": call.identity, "port": "5900", "ticket": "PVEVNC:simulated", "cert": ""}


def _running(call):
    guest = call.guest()
    if guest.state == "stopped":
        raise ApiError(f"VM {guest.vmid} is not running")
    return guest


@route(f"GET {QEMU}/agent/network-get-interfaces", check=any_perm("/vms/{vmid}", AGENT_READERS))
def read_addresses(call):
    """No guest has a network here, so its agent knows only the loopback interface."""
    if "agent" not in call.guest().config:
        raise ApiError("No QEMU guest agent configured")
    _running(call)
    return {"result": [{"name": "lo", "ip-addresses": [{"ip-address": "127.0.0.1", "ip-address-type": "ipv4"}]}]}


@route(f"PUT {QEMU}/sendkey", "key! skiplock:b", perm("/vms/{vmid}", "VM.Console"))
def send_key(call):
    check_unlocked(call, _running(call))


@route(f"PUT {QEMU}/cloudinit", check=perm("/vms/{vmid}", "VM.Config.Cloudinit"))
def regenerate_cloud_init(call):
    call.guest().check_unlocked()
