"""A read through the gateway among 300 users, and its memory under consoles and an upload."""

import asyncio
import contextlib
import http.client
import json
import ssl
import statistics
import time

import aiohttp

from tests.benchmarks import proxies, stopwatch
from tests.benchmarks.campus import megabytes
from tests.support.gateway import GatewayProcess
from tests.support.harness import ADMIN, SECRET
from tests.support.lab import ALICE, ROOMY, guest

READS, CONSOLES, UPLOAD_MIB = 1500, 200, 2048
HERS, VMS = f"{ALICE}!cli", "/nodes/node1/qemu"


class Line:
    """One kept connection, with as little as Python can put around it."""

    def __init__(self, port, ca_path):
        context = ssl.create_default_context(cafile=ca_path)
        self._connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)

    def seconds(self, path):
        started = time.perf_counter()
        self._connection.request("GET", f"/api2/json{path}", headers={"Authorization": f"PVEAPIToken={HERS}={SECRET}"})
        reply = self._connection.getresponse()
        json.loads(reply.read())
        assert reply.status == 200, reply.reason
        return time.perf_counter() - started


def lines(stack, pve, gateway):
    """To Proxmox itself and through each proxy. nginx is left out where it is not installed."""
    doors = {"direct": pve.server}
    if proxies.NGINX:
        doors["nginx"] = stack.enter_context(proxies.nginx(pve.server))
    doors |= {"bare aiohttp": stack.enter_context(proxies.pass_through(pve.server)), "gateway": gateway}
    return {name: Line(door.port, door.ca_path) for name, door in doors.items()}


def shown(times):
    medians = {name: statistics.median(each) for name, each in times.items()}
    return "; ".join(
        f"{name} {seconds * 1000:.2f} ms, {seconds / medians['direct']:.2f} times" for name, seconds in medians.items()
    )


def reads(routes):
    times = {name: [] for name in routes}
    for _ in range(READS):
        for name, line in routes.items():
            times[name].append(line.seconds(f"{VMS}/100/config"))
    return f"A read: {shown(times)}"


async def load(gateway):
    """Each console echoes a frame of 32 KiB every second, for as long as the upload lasts."""
    head = b'--b\r\nContent-Disposition: form-data; name="content"\r\n\r\niso\r\n'
    head += b'--b\r\nContent-Disposition: form-data; name="filename"; filename="big.iso"\r\n\r\n'
    parts = [head, *[bytes(2**20)] * UPLOAD_MIB, b"\r\n--b--\r\n"]

    async def body():
        for part in parts:
            yield part

    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=gateway.ca_path), limit=0)
    options = {"headers": {"Authorization": f"PVEAPIToken={ADMIN}={SECRET}"}, "timeout": aiohttp.ClientTimeout()}
    async with aiohttp.ClientSession(gateway.url, connector=connector, **options) as session:
        console = f"/api2/json{VMS}/100/vncwebsocket?port=5900&vncticket=PVEVNC:simulated"
        sockets = [await session.ws_connect(console) for _ in range(CONSOLES)]
        headers = {"Content-Type": "multipart/form-data; boundary=b", "Content-Length": str(sum(map(len, parts)))}
        upload = asyncio.ensure_future(
            session.post("/api2/json/nodes/node1/storage/local/upload", data=body(), headers=headers)
        )
        while not upload.done():
            for each in sockets:
                await each.send_bytes(bytes(2**15))
            assert [len(await each.receive_bytes()) for each in sockets] == [2**15] * CONSOLES
            await asyncio.wait([upload], timeout=1)
        assert upload.result().status == 200


def memory(pve, gateway):
    before = megabytes(gateway.process.pid, "VmRSS")
    asyncio.run(load(gateway))
    assert pve.cluster.call("GET", "/nodes/node1/storage/local/content")[0]["size"] == UPLOAD_MIB * 2**20
    peak = megabytes(gateway.process.pid)
    return f"{CONSOLES} consoles and an upload of {UPLOAD_MIB} MiB: {peak:.0f} MB at most, {before:.0f} MB before"


def run():
    records = dict.fromkeys([ALICE, *(f"user{number}@ldap" for number in range(299))], ROOMY)
    guests = [guest(vmid, scsi0=f"tank:vm-{vmid}-disk-0,size=1G") for vmid in range(100, 120)]
    state = {"guests": guests, "users": {ALICE: {"tokens": {"cli": {"privsep": 0}}}}}
    with stopwatch.simulated(state, records) as pve, contextlib.ExitStack() as stack:
        gateway = stack.enter_context(GatewayProcess(pve))
        routes = lines(stack, pve, gateway)
        yield reads(routes)
        yield memory(pve, gateway)
