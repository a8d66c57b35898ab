"""The least that a reverse proxy on aiohttp can do. Usage: pass_through.py PORT UPSTREAM_PORT CA FOLDER"""

import asyncio
import ssl
import sys

import aiohttp
from aiohttp import web


async def main(port, upstream_port, ca_path, folder):
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=ca_path))
    session = aiohttp.ClientSession(f"https://127.0.0.1:{upstream_port}", connector=connector, auto_decompress=False)

    async def relay(request):
        body = await request.read() or None
        async with session.request(request.method, request.rel_url, headers=request.headers, data=body) as reply:
            headers = {"Content-Type": reply.headers["Content-Type"]}
            return web.Response(status=reply.status, headers=headers, body=await reply.read())

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(f"{folder}/certificate.pem", f"{folder}/key.pem")
    loop = asyncio.get_running_loop()
    server = await loop.create_server(web.Server(relay, access_log=None), "127.0.0.1", int(port), ssl=context)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
