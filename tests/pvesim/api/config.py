"""Reading and changing a guest's config."""

from copy import deepcopy
from dataclasses import replace

from ..errors import ApiError, invalid
from ..formats import MIB, split_list
from ..guest import boot_option, boot_order, disks, is_disk
from ..options import OPTIONS, WORDS
from ..params import NULL
from ..permissions import any_perm, perm
from ..routing import GUEST, LXC, QEMU, route
from ..tasks import at_end
from .changes import allocating, apply_pending, delete_unused, provide, tidy
from .rights import require_options

AUDITOR = perm("/vms/{vmid}", "VM.Audit")
DISK_ADMIN = perm("/vms/{vmid}", "VM.Config.Disk")
EDITS = "delete@pve-configid-list digest[..40] revert@pve-configid-list"
QEMU_EDITS = f"{WORDS['qemu']} {EDITS} force:b^delete skiplock:b"


def _editor(areas):
    return any_perm("/vms/{vmid}", " ".join(f"VM.Config.{area}" for area in areas.split()))


QEMU_EDITOR = _editor("Disk CDROM CPU Memory Network HWType Options Cloudinit")


def check_unlocked(call, guest):
    if not call.get("skiplock"):
        guest.check_unlocked()
    elif not call.is_root:
        raise invalid({"skiplock": "Only root may use this option."})


def _masked(config):
    return config | ({"cipassword": "*" * 10} if "cipassword" in config else {})


@route(f"GET {GUEST}/config", "current:b snapshot[..40]@pve-configid", AUDITOR)
def read_config(call):
    if call.get("current") and call.get("snapshot"):
        raise invalid(dict.fromkeys(("current", "snapshot"), "cannot use 'snapshot' parameter with 'current'"))
    guest = call.guest()
    if call.get("snapshot"):
        config = guest.snapshot(call["snapshot"]).config
    elif call.get("current"):
        config = guest.config
    else:
        config = {key: value for key, value in (guest.config | guest.pending).items() if key not in guest.deleting}
    raw = {"lxc": deepcopy(config["lxc"])} if "lxc" in config else {}
    return _masked(config) | raw | {"digest": guest.digest}


@route(f"GET {GUEST}/pending", check=AUDITOR)
def read_pending(call):
    guest = call.guest()
    current = _masked(guest.config) | {"digest": guest.digest}
    entries = {key: {"key": key, "value": value} for key, value in current.items() if key != "lxc"}
    for key, value in _masked(guest.pending).items():
        entries.setdefault(key, {"key": key})["pending"] = value
    for key, destroy in guest.deleting.items():
        entries.setdefault(key, {"key": key})["delete"] = 2 if destroy else 1
    return list(entries.values())


@route(f"PUT {QEMU}/config", QEMU_EDITS.replace("import-working-storage@pve-storage-id", ""), QEMU_EDITOR)
@route(f"PUT {LXC}/config", f"{WORDS['lxc']} {EDITS}", _editor("Disk CPU Memory Network Options"))
def update_config(call):
    """Proxmox writes one option after the other, so those before one that it cannot write are applied."""
    unwritable = {key: why for key, value in call.as_sent.items() if (why := _unwritable(call, key, value))}
    call.params = {key: value for key, value in call.params.items() if key not in unwritable}
    if not unwritable or requested_options(call):
        _apply(call, *_prepare(call))
    for key, why in unwritable.items():
        raise ApiError(f"unable to parse value of '{key}' - {why}")


def _unwritable(call, key, value):
    """The config's writer is stricter than the check of the parameters."""
    if key not in OPTIONS[call.kind]:
        return None
    if value is NULL:
        return "got undefined value"
    if OPTIONS[call.kind][key].type != "integer":
        return None
    if "\n" in str(value):
        return "property contains a line feed"
    return f"type check ('integer') failed - got '{value}'" if str(value).startswith("+") else None


@route(f"POST {QEMU}/config", f"{QEMU_EDITS} background_delay:i(1..30)", QEMU_EDITOR)
def update_config_in_task(call):
    return call.start_task("qmconfig", call["vmid"], at_end(_apply, call, *_prepare(call)))


@route(f"PUT {QEMU}/unlink", "idlist!@pve-configid-list force:b", DISK_ADMIN)
def unlink(call):
    call.params["delete"] = call["idlist"]
    update_config(call)


def requested_options(call):
    known = OPTIONS[call.kind]
    return tidy(
        call, {key: value for key, value in call.params.items() if key in known and not key.startswith("import")}
    )


def _prepare(call):
    options = requested_options(call)
    deleted = ["ide2" if key == "cdrom" else key for key in split_list(call.get("delete"))]
    if not (options or deleted or call.get("revert")):
        raise ApiError("no options specified")
    for key in deleted:
        if key in options:
            raise invalid({"delete": f"you can't use '-{key}' and -delete '{key}' at the same time"})
        if key not in OPTIONS[call.kind] and key != "vmstate":
            raise invalid({"delete": f"unknown option '{key}'"})
    guest = call.guest()
    require_options(call, options | dict.fromkeys(deleted), old=guest.config)
    guest.check_digest(call.get("digest"))
    check_unlocked(call, guest)
    for key in deleted:
        _check_deletable(call, guest, key)
    _check_values(guest, options)
    return guest, options, deleted


def _check_values(guest, options):
    if guest.kind == "lxc" and "unprivileged" in options:
        raise ApiError("unable to modify read-only option: 'unprivileged'")
    after = replace(guest, config=guest.config | guest.pending | options)
    if options.keys() & {"balloon", "memory"} and after.config.get("balloon", 0) * MIB > after.memory:
        raise ApiError("balloon value too large (must be smaller than assigned memory)")


def _check_deletable(call, guest, key):
    if guest.kind == "lxc" and key in ("hostname", "memory", "rootfs"):
        raise ApiError(f"unable to delete required option '{key}'")
    if disk := is_disk(key) and guest.disk(key):
        guest.check_unprotected(f"can't remove drive '{key}'")
        if guest.kind == "qemu" and (disk.is_unused or call.get("force")) and guest.in_snapshot(disk.volid):
            raise ApiError(f"unable to delete '{disk.volid}' - volume is still in use (snapshot?)")


def _apply(call, guest, options, deleted):
    for key in deleted if guest.kind == "qemu" else ():  # at once, and so also if an option then fails
        if key.startswith("unused") and key in guest.config:
            delete_unused(call, guest, key)
    with allocating(call, guest.vmid) as allocation:
        for disk in disks(guest.kind, options):
            # A running container's mount point is replaced, and its new volume made, only at the next start.
            if not (guest.kind == "lxc" and guest.running and disk.key in guest.config and disk.new_size is not None):
                options[disk.key] = provide(call, allocation, disk, guest.disk(disk.key))
    for key in [*split_list(call.get("revert")), *deleted, *options]:
        _forget_pending(guest, key)
    guest.deleting |= {key: bool(call.get("force")) for key in deleted if key in guest.config}
    guest.pending |= {key: value for key, value in options.items() if value != guest.config.get(key)}
    for device in boot_order(options):  # what was written before it stays pending
        if device in deleted or device not in guest.config | guest.pending:
            guest.pending.pop("boot", None)
            raise ApiError(f"invalid bootorder: device '{device}' does not exist'")
    order = boot_order(guest.config)
    new_drives = [disk.key for disk in disks(guest.kind, options) if disk.is_cdrom and disk.key not in guest.config]
    if order and new_drives and "boot" not in options:
        guest.pending["boot"] = boot_option(order + [key for key in new_drives if key not in order])
    apply_pending(call, guest)


def _forget_pending(guest, key):
    guest.deleting.pop(key, None)
    if key in guest.pending:
        for disk in disks(guest.kind, {key: guest.pending.pop(key)}):
            if disk.has_data and disk.new_size is None:
                guest.keep_unused(disk.volid)
