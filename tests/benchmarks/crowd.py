"""Many people who call Proxmox at once, each on a connection of their own, from one event loop."""

import asyncio
import math
import ssl
import time
from typing import NamedTuple
from urllib.parse import quote

import aiohttp

PATIENCE = 30  # for one reply, as pveproxy has it
POLL_SECONDS = 1
READ_EVERY = 0.05


class RefusedError(Exception):
    """A call was not answered with 200, or its task failed."""


class Door(NamedTuple):
    url: str
    ca_path: str | bool  # True trusts the system's authorities, and False anyone


class Outcome(NamedTuple):
    seconds: float  # from the first arrival until the last person is done
    waits: list  # for the reply to each write, refused or not
    refusals: list  # one for each person who did not get to the end
    reads: list  # the waits of someone who only reads meanwhile


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]


class Person:
    def __init__(self, session):
        self._session = session
        self.waits = []

    async def call(self, method, path, **params):
        started = time.monotonic()
        try:
            sent = {"params" if method == "GET" else "data": params}
            async with self._session.request(method, f"/api2/json{path}", **sent) as reply:
                if reply.status != 200:
                    raise RefusedError(f"{reply.status} {reply.reason}")
                return (await reply.json())["data"]
        except (TimeoutError, aiohttp.ClientError) as error:
            raise RefusedError(f"no reply: {type(error).__name__}") from error
        finally:
            if method != "GET":
                self.waits.append(time.monotonic() - started)

    async def task(self, path, **params):
        """Start a task and wait for its end, as the web interface does."""
        upid = await self.call("POST", path, **params)
        status = {}
        while status.get("status") != "stopped":
            await asyncio.sleep(POLL_SECONDS)
            status = await self.call("GET", f"/nodes/{upid.split(':')[1]}/tasks/{quote(upid)}/status")
        if status["exitstatus"] != "OK":
            raise RefusedError(f"the task failed: {status['exitstatus']}")


def arrive(doors, logins, work, *, within, reader, read):
    """Run `work(person, number)` for each of `logins`, which are HTTP headers, spread over `within` seconds.

    People take `doors` in turn. Meanwhile the login `reader` gets the path `read`.
    """
    contexts = [
        ssl.create_default_context(cafile=door.ca_path) if isinstance(door.ca_path, str) else door.ca_path
        for door in doors
    ]
    waits, refusals, reads = [], [], []

    def session(number, login):
        # Proxmox closes a connection after 5 s idle.
        connector = aiohttp.TCPConnector(ssl=contexts[number % len(doors)], keepalive_timeout=3)
        timeout = aiohttp.ClientTimeout(PATIENCE)
        return aiohttp.ClientSession(
            doors[number % len(doors)].url, connector=connector, headers=login, timeout=timeout
        )

    async def visit(number, login):
        await asyncio.sleep(within * number / len(logins))
        async with session(number, login) as own:
            person = Person(own)
            try:
                await work(person, number)
            except RefusedError as refusal:
                refusals.append(str(refusal))
            waits.extend(person.waits)

    async def main():
        async with session(0, reader) as own:
            await Person(own).call("GET", read)
            started = time.monotonic()
            everyone = asyncio.gather(*(visit(*each) for each in enumerate(logins)))
            reading = asyncio.create_task(keep_reading(Person(own), everyone))
            await everyone
            seconds = time.monotonic() - started
            await reading
            return Outcome(seconds, waits, refusals, reads)

    async def keep_reading(person, everyone):
        while not everyone.done():
            started = time.monotonic()
            await person.call("GET", read)
            reads.append(time.monotonic() - started)
            await asyncio.sleep(READ_EVERY)

    return asyncio.run(main())
