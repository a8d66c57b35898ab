"""The endpoints behind a console's websocket and an upload. The wire does the streaming."""

import re

from ..errors import ApiError
from ..permissions import perm
from ..routing import GUEST, route
from ..tasks import at_end


@route(f"GET {GUEST}/vncwebsocket", "port!:i(5900..5999) vncticket![..512]", perm("/vms/{vmid}", "VM.Console"))
def attach_console(call):
    if call["vncticket"] != "PVEVNC:simulated":
        raise ApiError("permission denied - invalid PVEVNC ticket", 401)
    call.guest()
    return {"port": call["port"]}


@route(
    "POST /nodes/{node}/storage/{storage}/upload",
    """checksum^checksum-algorithm checksum-algorithm=md5|sha1|sha224|sha256|sha384|sha512^checksum
    content!=iso|vztmpl|import filename![..255] tmpfilename~/var/tmp/pveupload-[0-9a-f]+""",
    perm("/storage/{storage}", "Datastore.AllocateTemplate"),
)
def upload(call):
    store = call.storages.open(call["storage"], call["node"])
    if not store.storage.holds_files:
        raise ApiError(f"can't upload to storage type '{store.storage.type}'")
    if call["content"] not in store.storage.content:
        raise ApiError(f"storage '{call['storage']}' does not support '{call['content']}' content")
    if call.get("tmpfilename") not in call.cluster.uploads:
        raise ApiError("missing temporary file name")
    name = re.sub(r"[^\w.+=-]", "_", re.split(r"[/\\]", call["filename"])[-1])
    volume = store.storage.parse(f"{call['content']}/{name}")
    volume.size, volume.ctime = call.cluster.uploads.pop(call["tmpfilename"]), int(call.cluster.now)
    return call.start_task("imgcopy", "", at_end(store.add, volume))


@route(
    "POST /nodes/{node}/storage/{storage}/download-url",
    """checksum^checksum-algorithm checksum-algorithm=md5|sha1|sha224|sha256|sha384|sha512^checksum compression
    content!=iso|vztmpl|import filename![..255] url!~https?://.* verify-certificates:b""",
    [
        "and",
        perm("/storage/{storage}", "Datastore.AllocateTemplate"),
        ["or", perm("/", "Sys.Audit Sys.Modify"), perm("/nodes/{node}", "Sys.AccessNetwork")],
    ],
)
def download(call):
    """Nothing is fetched: every URL has a file of 1 MiB."""
    store = call.storages.open(call["storage"], call["node"])
    volume = store.storage.parse(f"{call['content']}/{call['filename']}")
    volume.size, volume.ctime = 2**20, int(call.cluster.now)
    return call.start_task("download", call["filename"], at_end(store.add, volume))
