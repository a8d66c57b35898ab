"""Many writers, through any mix of gateways and pipelines, end within the limit."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import requests

from ansible_collections.userquota.core.plugins.module_utils._pve.admission.admit import admit
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Purpose, Question
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.release import release
from ansible_collections.userquota.core.plugins.module_utils._pve.pricing.request import Request
from tests.gateway.campus import ALICE, CREATE, OWN_TOKEN, PIPELINE, Stall
from tests.support.gateway import GatewayProcess, eventually
from tests.support.harness import client_for
from tests.support.lab import guest, holds_in, usage_of

VM = "/nodes/node1/qemu/100"


@pytest.fixture(scope="module")
def second(_campus):
    with GatewayProcess(_campus.pve, env=OWN_TOKEN) as gateway:
        yield gateway


def through(gateway, method, path, **params):
    with gateway.token(f"{ALICE}!cli") as session:
        return session.api(method, path, **params).status_code


def by_pipeline(cluster, vmid):
    client = client_for(cluster, PIPELINE)
    client.sleep = threading.Event().wait
    request = Request(node="node1", vmid=vmid, params={"cores": 2})
    verdict = admit(client, Question(ALICE, [request], purpose=Purpose.TASK, caller=PIPELINE, hold_seconds=900)).verdict
    if not verdict.admitted:
        return 400
    client.write("POST", CREATE, {"vmid": vmid, "cores": 2, "pool": verdict.pool})
    release(client, ALICE, verdict.hold)
    return 200


def at_once(calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return sorted(pool.map(lambda call: call(), calls))


@pytest.mark.parametrize("round_number", range(20))
def test_thirty_creates_over_two_gateways_and_a_pipeline_end_at_the_limit(campus, second, round_number):
    """Tasks end at once, during the race, or after it."""
    cluster = campus.open({"cores": 16}, task_seconds=(0, 0.3, 600)[round_number % 3]).cluster
    ways = [partial(through, gateway, "POST", CREATE, cores=2) for gateway in (campus.gateway, second)]
    ways.append(partial(by_pipeline, cluster))

    statuses = at_once([partial(ways[vmid % 3], vmid=vmid) for vmid in range(200, 230)])

    campus.gateway.settle()
    second.settle()
    assert statuses == [200] * 8 + [400] * 22
    assert usage_of(cluster, ALICE)["cores"] == 16


@pytest.mark.parametrize(
    ("start", "calls"),
    [
        ({"cores": 1}, [("PUT", f"{VM}/config", {"cores": 4}), ("PUT", f"{VM}/config", {"sockets": 4})]),
        ({"cores": 4}, [("PUT", f"{VM}/config", {"cores": 1, "sockets": 4}), ("POST", f"{VM}/config", {"cores": 4})]),
        ({"cores": 2}, [("PUT", f"{VM}/config", {"cores": 6}), ("POST", f"{VM}/clone", {"newid": 200})]),
    ],
)
def test_two_writes_that_cost_more_together_do_not_pass_the_limit(campus, second, start, calls):
    for _ in range(3):
        cluster = campus.open(guests=[guest(100, **start)], task_seconds=0.1).cluster
        pairs = zip((campus.gateway, second), calls, strict=True)

        statuses = at_once(
            [partial(through, gateway, method, path, **params) for gateway, (method, path, params) in pairs]
        )

        campus.gateway.settle()
        second.settle()
        assert statuses[0] == 200
        assert usage_of(cluster, ALICE)["cores"] <= 8


def test_the_reply_does_not_wait_for_the_task_and_the_hold_does(campus):
    cluster = campus.open(task_seconds=3600).cluster

    campus.alice.data("POST", CREATE, vmid=200, cores=8)
    cluster.advance(3000)

    assert "8 held for work under way" in campus.alice.api("POST", CREATE, vmid=201).reason
    cluster.advance(600)
    eventually(lambda: holds_in(cluster) == [])


def test_room_is_free_as_soon_as_a_client_can_see_that_it_is(campus):
    cluster = campus.open(task_seconds=3600).cluster
    cluster.fail_next_task("out of luck")
    campus.alice.data("POST", CREATE, vmid=200, cores=8)

    cluster.finish_tasks()

    campus.alice.data("POST", CREATE, vmid=201, cores=8)


def test_room_is_free_if_its_hold_is_released_while_the_next_write_is_judged(campus):
    cluster = campus.open(guests=[guest(100)], task_seconds=3600).cluster
    cluster.fail_next_task("out of luck")
    campus.alice.data("POST", CREATE, vmid=200, cores=7)

    with ThreadPoolExecutor(1) as pool:
        with Stall(cluster, lambda _method, path, *_: path == f"{VM}/pending") as stall:
            second = pool.submit(through, campus.gateway, "POST", CREATE, vmid=201, cores=7)
            assert stall.reached.wait(120)
            campus.gateway.settle()

        assert second.result() == 200


@pytest.mark.parametrize(
    ("path", "params"), [(f"{VM}/clone", {"newid": 200}), ("/nodes/node1/startall", {"vms": "100", "force": 1})]
)
def test_a_guest_is_not_swapped_for_a_larger_one_while_a_call_on_it_waits(campus, path, params):
    cluster = campus.open({"running": {"cores": 1}}, guests=[guest(100)]).cluster

    with ThreadPoolExecutor(1) as pool:
        with Stall(cluster, lambda _method, called, *_: called == path) as stall:
            waiting = pool.submit(through, campus.gateway, "POST", path, **params)
            assert stall.reached.wait(120)
            campus.alice.data("DELETE", VM)

            assert "earlier guest 100" in campus.alice.api("POST", CREATE, vmid=100, cores=7).reason

        waiting.result()
    campus.alice.data("POST", CREATE, vmid=100, cores=7)


def test_a_snapshot_is_not_swapped_for_a_larger_one_while_a_clone_of_it_waits(campus):
    cluster = campus.open(guests=[guest(100, cores=7, snapshots={"small": {"cores": 1}})]).cluster
    clone = partial(through, campus.gateway, "POST", f"{VM}/clone", newid=200, snapname="small")

    def rounds():
        return sum((request.method, request.path) == ("GET", "/pools") for request in list(campus.pve.server.requests))

    with ThreadPoolExecutor(2) as pool, Stall(cluster, lambda _method, path, *_: path == f"{VM}/clone") as stall:
        pool.submit(clone)
        assert stall.reached.wait(120)
        campus.alice.data("DELETE", f"{VM}/snapshot/small")
        campus.forget()

        snapshot = pool.submit(through, campus.gateway, "POST", f"{VM}/snapshot", snapname="small")
        eventually(lambda: snapshot.done() or rounds() > 3)

    assert (snapshot.result(), usage_of(cluster, ALICE)["cores"]) == (200, 7)


@pytest.mark.parametrize("exists", [True, False])
def test_a_forced_restore_does_what_was_priced_if_its_guest_comes_or_goes_meanwhile(campus, exists):
    archive = "local:backup/vzdump-qemu-101-2026_01_01-00_00_00.vma"
    grants = {"/storage/local": "PVEDatastoreUser", "/vms": "PVEVMAdmin"}
    cluster = campus.open(
        guests=[guest(101), *[guest(100)] * exists],
        volumes={archive: {"size": 1, "config": {"cores": 2}}},
        acl=[{"path": path, "user": ALICE, "role": role} for path, role in grants.items()],
    ).cluster

    with ThreadPoolExecutor(1) as pool, Stall(cluster, lambda _method, _path, sent, _who: "archive" in sent) as stall:
        restore = pool.submit(through, campus.gateway, "POST", CREATE, vmid=100, archive=archive, force=1)
        assert stall.reached.wait(120)
        if exists:
            campus.alice.data("DELETE", VM)
        else:
            campus.alice.data("POST", CREATE, vmid=100, scsi0="tank:100")

    campus.gateway.settle()
    assert (restore.result(), cluster.config.pool_of.get(100)) == (200 if exists else 500, "uq-alice")


def test_a_gateway_that_is_killed_at_any_point_overshoots_nothing(campus, monkeypatch):
    """Only its writes leave a trace, so those are the points: it dies after each, and before it hears the answer."""
    for fatal in ("POST /pools", f"POST {CREATE}", "PUT /pools", "DELETE /pools"):
        cluster = campus.open(task_seconds=0 if fatal == "DELETE /pools" else 1000).cluster
        with GatewayProcess(campus.pve, env=OWN_TOKEN) as doomed:
            monkeypatch.setattr(cluster, "handle", partial(dying, doomed.process, fatal, cluster.handle))
            with contextlib.suppress(requests.ConnectionError):
                through(doomed, "POST", CREATE, vmid=200, cores=8)
            assert doomed.process.wait(120) == -9

        # The first wait is past the life of a hold, and the second past that of the task.
        statuses = []
        for vmid, seconds in enumerate((91, 2000), 201):
            cluster.advance(seconds)
            statuses.append(through(campus.gateway, "POST", CREATE, vmid=vmid, cores=8))
        campus.gateway.settle()

        assert usage_of(cluster, ALICE)["cores"] == 8, (fatal, statuses)
        assert (200 in cluster.guests) == (fatal != "POST /pools")
        assert holds_in(cluster) == []


def dying(process, fatal, handle, method, path, *more):
    if f"{method} {path}" == fatal and process.poll() is None:
        process.kill()
        process.wait()
    return handle(method, path, *more)
