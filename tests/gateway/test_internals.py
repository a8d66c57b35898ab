"""What the gateway relies on in aiohttp and asyncio, beyond what their manuals promise."""

import asyncio
import asyncio.sslproto
import ssl

from aiohttp import web

from ansible_collections.userquota.core.gateway.proxy.connections import Connections
from tests.gateway.campus import ALICE, OWN_TOKEN
from tests.pvesim import Fault
from tests.support.gateway import GatewayProcess
from tests.support.lab import guest


def test_asyncio_sizes_a_tls_buffer_by_max_size(monkeypatch):
    monkeypatch.setattr(asyncio.sslproto.SSLProtocol, "max_size", 1000)

    async def buffer():
        loop, context = asyncio.get_running_loop(), ssl.create_default_context()
        return asyncio.sslproto.SSLProtocol(loop, asyncio.Protocol(), context, None).get_buffer(-1)

    assert len(asyncio.run(buffer())) == 1000


def test_aiohttp_tells_its_server_of_each_connection():
    async def counts():
        async def count(_request):
            return web.Response(text=str(connections.count))

        connections = Connections(count, 10)
        async with await asyncio.get_running_loop().create_server(connections, "127.0.0.1", 0) as server:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(b"GET / HTTP/1.0\r\n\r\n")
            reply = await reader.read()
            writer.close()
            return reply[-1:], connections.count

    assert asyncio.run(counts()) == (b"1", 0)


def test_aiohttp_does_not_send_a_put_again_when_a_kept_connection_breaks(campus):
    campus.open(guests=[guest(100, scsi0="tank:vm-100-disk-0,size=1G")])
    campus.pve.server.faults.append(Fault("drop-applied", method="PUT", path="resize"))
    with GatewayProcess(campus.pve, env=OWN_TOKEN) as gateway:
        reply = gateway.token(f"{ALICE}!cli").api("PUT", "/nodes/node1/qemu/100/resize", disk="scsi0", size="+1G")

    assert "may have carried out" in reply.reason
    assert [request.path for request in campus.pve.writes].count("/nodes/node1/qemu/100/resize") == 1
