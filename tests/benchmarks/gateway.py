"""A read and a create through the gateway among 300 users, and its memory under consoles and an upload."""

import asyncio
import contextlib
import http.client
import json
import os
import re
import shutil
import socket
import ssl
import statistics
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote, urlencode

import aiohttp

from tests.benchmarks import stopwatch
from tests.support.gateway import GatewayProcess, eventually
from tests.support.harness import ADMIN, SECRET
from tests.support.lab import ALICE, ROOMY, guest

READS, CREATES, CONSOLES, UPLOAD_MIB = 1500, 15, 200, 2048
HERS, CREATE = f"{ALICE}!cli", "/nodes/node1/qemu"
NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  upstream pve {{ server 127.0.0.1:{upstream}; keepalive 8; keepalive_timeout 3s; }}
  server {{
    listen 127.0.0.1:{port} ssl; keepalive_requests 100000;
    ssl_certificate {folder}/certificate.pem; ssl_certificate_key {folder}/key.pem;
    location / {{ proxy_pass https://pve; proxy_http_version 1.1; proxy_set_header Connection ""; }}
  }}
}}
"""


class Line:
    """One kept connection, with as little as Python can put around it."""

    def __init__(self, port, ca_path):
        context = ssl.create_default_context(cafile=ca_path)
        self._connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)

    def reopen(self):
        self._connection.close()
        self.seconds("GET", "/version")

    def seconds(self, method, path, params=None, identity=HERS):
        form, in_body = urlencode(params or {}), method in ("POST", "PUT")
        target = f"/api2/json{quote(path)}" + ("" if in_body or not form else f"?{form}")
        headers = {"Authorization": f"PVEAPIToken={identity}={SECRET}"}
        headers |= {"Content-Type": "application/x-www-form-urlencoded"} if in_body else {}
        started = time.perf_counter()
        self._connection.request(method, target, form.encode() if in_body else None, headers)
        reply = self._connection.getresponse()
        json.loads(reply.read())
        assert reply.status == 200, reply.reason
        return time.perf_counter() - started


@contextlib.contextmanager
def listening(command_for):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def answers():
        assert process.poll() is None
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command_for(port)) as process:
        try:
            eventually(answers)
            yield port
        finally:
            process.kill()


def lines(stack, pve, gateway):
    """To Proxmox itself and through each proxy. nginx is left out where it is not installed."""
    upstream, folder = pve.server.port, gateway.folder

    def bare(port):
        return [
            sys.executable,
            "-m",
            "tests.benchmarks.pass_through",
            str(port),
            str(upstream),
            pve.server.ca_path,
            folder,
        ]

    def nginx(port):
        (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port, upstream=upstream))
        return [program, "-e", "stderr", "-c", folder / "nginx.conf"]

    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    proxies = {"nginx": nginx, "bare aiohttp": bare} if program else {"bare aiohttp": bare}
    found = {"direct": Line(upstream, pve.server.ca_path)}
    for name, command_for in proxies.items():
        found[name] = Line(stack.enter_context(listening(command_for)), gateway.ca_path)
    return {**found, "gateway": Line(gateway.port, gateway.ca_path)}


def shown(times):
    medians = {name: statistics.median(each) for name, each in times.items()}
    return medians, ", ".join(f"{name} {seconds * 1000:.2f} ms" for name, seconds in medians.items())


def reads(routes):
    times = {name: [] for name in routes}
    for _ in range(READS):
        for name, line in routes.items():
            times[name].append(line.seconds("GET", f"{CREATE}/100/config"))
    medians, text = shown(times)
    return f"A read: {text}; {medians['gateway'] / medians['bare aiohttp']:.2f} times the bare pass-through"


def creates(pve, gateway, routes):
    params = {"vmid": 500, "cores": 2, "scsi0": "tank:1", "pool": "uq-alice"}
    times = {name: [] for name in (*routes, "its own requests, bare")}
    for _ in range(CREATES):
        for name, line in routes.items():
            line.reopen()
            pve.server.requests.clear()
            times[name].append(line.seconds("POST", CREATE, params))
            gateway.settle()
            pve.cluster.call("DELETE", f"{CREATE}/500")
        own = pve.server.requests[: 1 + [request.path for request in pve.server.requests].index(CREATE)]
        routes["direct"].reopen()
        replayed = [routes["direct"].seconds(each.method, each.path, each.params, each.identity) for each in own]
        times["its own requests, bare"].append(sum(replayed))
        pve.cluster.call("DELETE", f"{CREATE}/500")
        pve.cluster.call("DELETE", "/pools", poolid=next(r.params["poolid"] for r in own if r.method == "POST"))
    medians, text = shown(times)
    ratio = medians["gateway"] / medians["its own requests, bare"]
    return f"An admitted create, {len(own)} requests: {text}; {ratio:.2f} times its own requests"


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
        console = f"/api2/json{CREATE}/100/vncwebsocket?port=5900&vncticket=PVEVNC:simulated"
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
    def megabytes(key):
        return (
            int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{gateway.process.pid}/status").read_text())[1]) * 1024 / 1e6
        )

    before = megabytes("VmRSS")
    asyncio.run(load(gateway))
    assert pve.cluster.call("GET", "/nodes/node1/storage/local/content")[0]["size"] == UPLOAD_MIB * 2**20
    peak = megabytes("VmHWM")
    return f"{CONSOLES} consoles and an upload of {UPLOAD_MIB} MiB: {peak:.0f} MB at most, {before:.0f} MB before"


def run():
    records = dict.fromkeys([ALICE, *(f"user{number}@ldap" for number in range(299))], ROOMY)
    guests = [guest(vmid, scsi0=f"tank:vm-{vmid}-disk-0,size=1G") for vmid in range(100, 120)]
    state = {"guests": guests, "users": {ALICE: {"tokens": {"cli": {"privsep": 0}}}}}
    with stopwatch.simulated(state, records) as pve, contextlib.ExitStack() as stack:
        gateway = stack.enter_context(GatewayProcess(pve))
        routes = lines(stack, pve, gateway)
        yield reads(routes)
        yield creates(pve, gateway, routes)
        yield memory(pve, gateway)
