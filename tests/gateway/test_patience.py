"""Whatever hangs, a client is answered before it gives up, and other users keep their threads."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from ansible_collections.userquota.core.gateway.admission.workers import PER_USER, Workers
from tests.gateway.campus import ALICE, BOB, BOSS, CREATE, VISITOR, Stall
from tests.support.gateway import eventually
from tests.support.lab import guest, holds_in


def test_a_write_of_any_kind_is_answered_while_proxmox_hangs_and_leaves_no_hold(campus):
    cluster, gateway = campus.open(guests=[guest(100), guest(101)]).cluster, campus.gateway
    form = {"data": {"content": "iso"}, "files": {"filename": ("x.iso", b"x")}}
    calls = [
        lambda: gateway.token(f"{ALICE}!cli").api("POST", CREATE, vmid=200),  # it hangs under its hold
        lambda: gateway.token(f"{ALICE}!cli").api("DELETE", f"{CREATE}/100"),
        lambda: gateway.token(f"{BOB}!cli").api("POST", CREATE, vmid=201),
        lambda: gateway.token(f"{BOB}!cli").api("PUT", "/pools", poolid="uq-bob", vms=100),
        lambda: gateway.token(f"{VISITOR}!cli").api("POST", f"/access/users/{VISITOR}/token/new"),
        lambda: gateway.token(f"{BOSS}!cli").post("/api2/json/nodes/node1/storage/local/upload", **form),
    ]

    def hangs(_method, path, _params, identity):
        return path == f"{CREATE}/100/pending" or str(identity).startswith((BOB, VISITOR, BOSS))

    with Stall(cluster, hangs), ThreadPoolExecutor(len(calls)) as threads:
        replies = list(threads.map(lambda call: call(), calls))
        assert [(reply.status_code, " 20 s" in reply.reason) for reply in replies] == [(500, True)] * len(calls)
        assert max(reply.elapsed.total_seconds() for reply in replies) < 30  # when the hanging read would have failed
        eventually(lambda: holds_in(cluster) == [])
    assert cluster.guests.keys() == {100, 101}


def test_work_that_was_given_up_on_still_counts_as_its_users():
    begun, over = [], threading.Event()

    def hang():
        begun.append(1)
        over.wait()

    async def give_up_often():
        workers = Workers()
        for _ in range(3 * PER_USER):
            await asyncio.wait([work := asyncio.create_task(workers.run(ALICE, hang))], timeout=0.05)
            work.cancel()
        threads = len(begun)
        over.set()
        assert await workers.run(ALICE, lambda: "again") == "again"
        await workers.close()
        return threads

    assert asyncio.run(give_up_often()) <= PER_USER
