"""The volumes on a storage."""

from ..errors import ApiError, invalid
from ..formats import KIB, parse_size
from ..permissions import perm
from ..routing import VMID, route
from ..storage import GUEST_CONTENT
from ..tasks import at_end
from .rights import require_volume
from .storage import READER

CONTENT = "/nodes/{node}/storage/{storage}/content"


class Listing(list):
    """`inspected` is how many images Proxmox runs `qemu-img` on for it."""

    inspected = 0


def _is_inactive(call, storage, volume):
    """A qcow2 image on LVM can be read only while its guest runs."""
    guest = call.cluster.guests.get(volume.owner)
    return storage.type == "lvm" and volume.format == "qcow2" and not (guest and guest.running)


def _describe(call, storage, volume):
    entry = {"volid": storage.volid(volume), "content": volume.content, "format": volume.format}
    if not _is_inactive(call, storage, volume):
        entry["size"] = volume.file_size or volume.size
    elif storage.approximates_sizes:
        entry["approximate-size"] = volume.reserved
    if volume.owner:
        entry["vmid"] = volume.owner
    if storage.holds_files:
        entry["ctime"] = volume.ctime
    if volume.backup:
        entry |= {"subtype": volume.backup.kind, **volume.attributes}
    elif volume.content in GUEST_CONTENT and storage.holds_files:
        entry |= {"used": 0, "parent": volume.base and f"../{volume.base}"}
    elif volume.content in GUEST_CONTENT:
        entry |= {"name": volume.name, "parent": volume.base and f"{volume.base}@__base__"}
    return entry


def _may_see(call, storage, volume):
    try:
        require_volume(call, storage.id, volume)
    except ApiError:
        return False
    return True


def _volid(call):
    name, colon, volume = call["volume"].partition(":")
    if colon and name != call["storage"]:
        raise invalid({"volume": f"storage ID mismatch ({name} != {call['storage']})"})
    return f"{call['storage']}:{volume if colon else name}"


@route(f"GET {CONTENT}", f"content@pve-storage-content vmid{VMID}", READER)
def list_volumes(call):
    store = call.storages.open(call["storage"], call["node"])
    storage = store.storage
    wanted = {kind for kind in storage.content if call.get("content", kind) == kind}
    volumes = [volume for volume in store.volumes(call.get("vmid")) if volume.content in wanted and volume.owner != 0]
    listing = Listing(_describe(call, storage, volume) for volume in volumes if _may_see(call, storage, volume))
    if storage.holds_files or storage.chains_snapshots:
        images = [volume for volume in volumes if volume.content in GUEST_CONTENT and volume.format != "subvol"]
        listing.inspected = sum(not _is_inactive(call, storage, volume) for volume in images)
    return listing


@route("GET /nodes/{node}/storage/{storage}/import-metadata", "volume!")
def read_import_metadata(call):
    volid = f"{call['storage']}:{call['volume']}"
    require_volume(call, call["storage"], call.storages.parse(volid))
    store, volume = call.storages.locate(volid, call["node"])
    if volume.format not in ("ova", "ovf", "vmx"):
        raise ApiError("invalid format")
    source = "esxi" if store.storage.type == "esxi" else volume.name
    return {"type": "vm", "source": source, "create-args": {}, "disks": volume.disks, "net": {}, "warnings": []}


@route(
    f"POST {CONTENT}",
    rf"filename! format=raw|qcow2|subvol|vmdk^size size!~\d+[MG]? vmid!{VMID}",
    perm("/storage/{storage}", "Datastore.AllocateSpace"),
)
def allocate_volume(call):
    store = call.storages.open(call["storage"], call["node"])
    name, vmid = call["filename"], call["vmid"]
    size = int(call["size"]) * KIB if call["size"].isdecimal() else parse_size(call["size"])
    image_format = call.get("format", "raw")
    prefix = f"{'subvol' if image_format == 'subvol' else 'vm'}-{vmid}-"
    if store.storage.holds_files:
        if name.endswith(".subvol") and image_format != "subvol":
            raise ApiError(f"illegal name '{name}' - wrong extension for format ('subvol != '{image_format}')")
        name = f"{vmid}/{name}"
    elif not name.startswith(prefix):
        raise ApiError(f"illegal name '{name}' - should be '{prefix}*'")
    return store.storage.volid(store.allocate(vmid, size, image_format, name=name))


@route(f"GET {CONTENT}/{{volume}}", "storage@pve-storage-id")
def read_volume(call):
    require_volume(call, call["storage"], call.storages.parse(_volid(call)))
    store, volume = call.storages.locate(_volid(call), call["node"])
    storage = store.storage
    if _is_inactive(call, storage, volume):
        raise ApiError(f"volume_size_info on '{_volid(call)}' failed - no format")
    if storage.holds_files:
        folder = storage.options.get("path", "") + ("/images" if volume.content in GUEST_CONTENT else "")
    else:
        folder = f"/{storage.backing}" if volume.format == "subvol" else f"/dev/zvol/{storage.backing}"
    entry = {"path": f"{folder}/{volume.name}", "format": volume.format, "size": volume.size}
    return entry | {"used": volume.file_size or 0, **volume.attributes}


@route(f"PUT {CONTENT}/{{volume}}", "storage@pve-storage-id notes protected:b")
def update_volume(call):
    require_volume(call, call["storage"], call.storages.parse(_volid(call)))
    _store, volume = call.storages.locate(_volid(call), call["node"])
    for name in ("notes", "protected"):
        if call.get(name):
            volume.attributes[name] = call[name]
        elif call.get(name) is not None:
            volume.attributes.pop(name, None)


@route(f"DELETE {CONTENT}/{{volume}}", "storage@pve-storage-id delay:i(1..30)")
def delete_volume(call):
    volid = _volid(call)
    named = call.storages.parse(volid)
    if named.content == "backup" and named.owner:
        call.require(f"/storage/{call['storage']}", "Datastore.AllocateSpace")
        call.require(f"/vms/{named.owner}", "VM.Backup")
    else:
        call.require(f"/storage/{call['storage']}", "Datastore.Allocate")
    subject = f"{named.owner}@{call['storage']}" if named.owner else call["storage"]
    return call.start_task("imgdel", subject, at_end(call.storages.free, volid, call["node"]))
