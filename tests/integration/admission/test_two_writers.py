"""Requests on one guest that are under way together, through any mix of pipelines and gateways."""

import itertools
import random

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import (
    BadRequestError,
    RefusedError,
    UnknownUsageError,
)
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.admit import admit
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Purpose, Question
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.release import release
from ansible_collections.userquota.core.plugins.module_utils._pve.pricing.request import Request
from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import ALICE, BOB, ROOMY, guest, holds_in, state_with, usage_of

LIMITS = {"cores": 8, "disk-gib": {"tank": 40}, "running": {"cores": 4}, "nodes": {"node2": {"cores": 3}}}
ROUTES = {
    "update": ("PUT", "config"),
    "resize": ("PUT", "resize"),
    "clone": ("POST", "clone"),
    "start": ("POST", "status/start"),
    "migrate": ("POST", "migrate"),
}


def cluster_with(limits=LIMITS, **config):
    web = guest(100, **{"cores": 1, "scsi0": "tank:vm-100-disk-0,size=10G", **config})
    nodes = {"node1": {}, "node2": {}}
    return Cluster(state_with({ALICE: {**ROOMY, **limits}, BOB: ROOMY}, guests=[web], nodes=nodes))


def on_web(operation, **params):
    return Request(operation, vmid=100, params=params)


def ask(cluster, purpose, *items, caller="ci@pve!ci", account=ALICE):
    client = client_for(cluster)
    client.sleep = cluster.advance
    question = Question(account, items, purpose=purpose, caller=caller, hold_seconds=900, patience=0)
    return admit(client, question).verdict


def send(cluster, request):
    method, route = ROUTES[request.operation]
    pool = {"pool": "uq-alice"} if request.operation == "clone" else {}
    node = next(row["node"] for row in cluster.call("GET", "/cluster/resources", type="vm") if row["vmid"] == 100)
    cluster.handle(method, f"/nodes/{node}/qemu/100/{route}", {**request.params, **pool})


def reasons(verdict):
    return [violation.dimension for violation in verdict.violations]


@pytest.mark.parametrize("purposes", list(itertools.product(Purpose, repeat=2)), ids="-".join)
@pytest.mark.parametrize(
    "requests",
    [
        (on_web("update", cores=4), on_web("update", sockets=4)),
        (on_web("clone", newid=200), on_web("update", cores=6)),
        (on_web("resize", disk="scsi0", size="+20G"), on_web("clone", newid=200)),
        (on_web("update", cores=6), on_web("start")),
        (on_web("migrate", target="node2"), on_web("update", cores=6)),
    ],
    ids=lambda requests: "-".join(request.operation for request in requests),
)
def test_two_requests_that_cost_more_together_take_turns(purposes, requests):
    cluster = cluster_with()
    first = ask(cluster, purposes[0], requests[0])
    assert reasons(ask(cluster, purposes[1], requests[1])) == ["hold"]
    assert holds_in(cluster) == [f"uq/holds/{first.hold}"]
    send(cluster, requests[0])
    release(client_for(cluster), ALICE, first.hold)
    # Once the clone is made, its source may grow alone.
    assert ask(cluster, purposes[1], requests[1]).admitted == (requests[0].operation == "clone")


ONE_GPU = {"pci": {"gpu": 1}}
ADD_GPU = on_web("update", hostpci0="mapping=gpu")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("limits", "requests"),
    [
        ({**ONE_GPU, "running": {"pci": {"gpu": 0}}}, (on_web("start"), ADD_GPU)),
        ({**ONE_GPU, "running": {"pci": {"gpu": 0}}}, (on_web("update", onboot=1), ADD_GPU)),
        (
            {"nodes": {"node2": {"net-rate": 1}}, "net-rate": 10},
            (on_web("migrate", target="node2"), on_web("update", net0="virtio,bridge=vmbr0,rate=5")),
        ),
        ({"cores": "unlimited", "per-guest": {"cores": 4}}, (on_web("update", cores=4), on_web("update", sockets=4))),
    ],
    ids=["start", "onboot", "migrate", "per-guest"],
)
def test_they_take_turns_although_the_limit_concerns_neither_alone(limits, requests, order):
    cluster, (first, second) = cluster_with(limits), requests[::order]
    assert ask(cluster, Purpose.CALL, first).hold
    assert reasons(ask(cluster, Purpose.CALL, second)) == ["hold"]


@pytest.mark.parametrize(
    ("account", "priced_on_stopped", "limit"),
    [(BOB, on_web("transfer"), "cores"), (ALICE, on_web("snapshot", snapname="s", vmstate=1), "disk.tank")],
)
def test_a_start_that_needs_no_hold_does_not_overtake_a_price_for_the_stopped_guest(account, priced_on_stopped, limit):
    records = {ALICE: {**ROOMY, "disk-gib": {"tank": 11}}, BOB: {**ROOMY, "running": {"cores": 1}}}
    web = guest(100, cores=2, scsi0="tank:vm-100-disk-0,size=10G")
    cluster = Cluster(state_with(records, guests=[web]), task_seconds=600)
    first = ask(cluster, Purpose.RESERVE if account == BOB else Purpose.TASK, priced_on_stopped, account=account)
    assert reasons(ask(cluster, Purpose.CALL, on_web("start"))) == ["hold"]
    release(client_for(cluster), account, first.hold)

    start = ask(cluster, Purpose.CALL, on_web("start"))
    assert (start.admitted, start.hold) == (True, None)
    send(cluster, on_web("start"))
    assert reasons(ask(cluster, Purpose.TASK, priced_on_stopped, account=account)) == [limit]


def test_a_clone_for_another_account_also_keeps_its_source_from_growing():
    cluster = cluster_with()
    assert ask(cluster, Purpose.TASK, on_web("clone", newid=200), account=BOB).hold
    assert reasons(ask(cluster, Purpose.CALL, on_web("update", cores=2))) == ["hold"]


def test_requests_whose_prices_add_up_do_not_wait_for_each_other():
    cluster = cluster_with({"cores": 8})
    requests = [
        on_web("update", cores=4),
        on_web("update", memory=4096),
        on_web("update", scsi1="tank:1"),
        on_web("start"),
    ]
    assert all(ask(cluster, Purpose.RESERVE, request).hold for request in requests)


def test_a_task_waits_until_the_call_on_its_guest_is_done():
    cluster = cluster_with()
    call = ask(cluster, Purpose.CALL, on_web("update", cores=2), caller=ALICE)
    client = client_for(cluster)

    def finish(_seconds):
        send(cluster, on_web("update", cores=2))
        release(client, ALICE, call.hold)

    client.sleep = finish
    question = Question(ALICE, [on_web("update", sockets=2)], purpose=Purpose.TASK, hold_seconds=900)
    verdict = admit(client, question).verdict
    assert (verdict.admitted, verdict.growth["cores"]) == (True, 2)


@pytest.mark.parametrize("purpose", [Purpose.TASK, Purpose.CALL])
def test_a_write_that_adds_nothing_keeps_the_room_that_it_was_priced_on(purpose):
    cluster = cluster_with(cores=8)
    assert ask(cluster, purpose, on_web("update", cores=8)).hold
    assert reasons(ask(cluster, Purpose.RESERVE, on_web("update", cores=1, sockets=8))) == ["hold"]
    send(cluster, on_web("update", cores=1))
    assert reasons(ask(cluster, Purpose.CALL, Request(node="node1", vmid=200))) == ["cores"]


GROW = on_web("resize", disk="scsi0", size="+30G")


@pytest.mark.parametrize(
    ("first", "second", "caller", "covered"),
    [
        (Purpose.RESERVE, Purpose.TASK, "other@pve", True),
        (Purpose.RESERVE, Purpose.CALL, ALICE, True),
        (Purpose.TASK, Purpose.CALL, "ci@pve!ci", True),
        (Purpose.TASK, Purpose.CALL, ALICE, False),
        *((purpose, purpose, "ci@pve!ci", False) for purpose in Purpose),
    ],
)
def test_the_work_that_a_hold_was_granted_for_is_not_charged_again_but_only_once(first, second, caller, covered):
    cluster = cluster_with()
    assert ask(cluster, first, GROW).hold
    assert [ask(cluster, second, GROW, caller=caller).admitted for _twice in range(2)] == [covered, False]


def test_the_steps_of_a_reserved_list_pass_one_by_one_at_the_very_limit():
    cluster = cluster_with()
    steps = [on_web("resize", disk="scsi0", size="+10G"), on_web("update", cores=4), on_web("clone", newid=200)]
    assert ask(cluster, Purpose.RESERVE, *steps).growth["disk_gib"] == {"tank": 30}
    for step in steps:
        verdict = ask(cluster, Purpose.CALL, step)
        assert reasons(verdict) == []
        send(cluster, step)
        release(client_for(cluster), ALICE, verdict.hold)
    assert (usage_of(cluster)["cores"], usage_of(cluster)["disk_gib"]) == (8, {"tank": 40})


def test_only_what_goes_beyond_a_reservation_is_charged():
    cluster = cluster_with()
    assert ask(cluster, Purpose.RESERVE, on_web("resize", disk="scsi0", size="+20G")).hold
    assert reasons(ask(cluster, Purpose.CALL, on_web("resize", disk="scsi0", size="+31G"))) == ["disk.tank"]
    assert ask(cluster, Purpose.CALL, GROW).hold


def test_two_disks_at_once_do_not_pass_the_limit_for_one_guest():
    cluster = cluster_with({"per-guest": {"disk-gib": 25}})
    verdicts = [ask(cluster, Purpose.CALL, on_web("update", **{slot: "tank:10"})) for slot in ("scsi1", "scsi2")]
    assert [reasons(verdict) for verdict in verdicts] == [[], ["disk"]]


def any_request(chance):
    size = chance.choice([1, 2, 4, 8])
    return chance.choice(
        [
            on_web("update", cores=size),
            on_web("update", sockets=size),
            on_web("update", cores=1, sockets=size),
            on_web("update", **{f"scsi{chance.randint(1, 3)}": f"tank:{3 * size}"}),
            on_web("resize", disk="scsi0", size=chance.choice([f"+{3 * size}G", f"{10 + 3 * size}G"])),
            on_web("clone", newid=chance.randint(200, 202)),
            on_web("start"),
            on_web("migrate", target="node2"),
        ]
    )


def test_whatever_is_admitted_can_run_in_any_order_within_the_limits():
    admitted = 0
    for seed in range(120):
        chance, cluster, waiting = random.Random(seed), cluster_with(), []
        for step in range(14):
            if step < 8 and (not waiting or chance.random() < 0.7):
                request = any_request(chance)
                verdict = ask(cluster, chance.choice([Purpose.TASK, Purpose.CALL]), request, caller=f"u{step}@pve")
                waiting += [(request, verdict.hold)] if verdict.admitted else []
            elif waiting:
                request, hold = waiting.pop(chance.randrange(len(waiting)))
                send(cluster, request)
                admitted += 1
                if hold:
                    release(client_for(cluster), ALICE, hold)
                used = usage_of(cluster)
                figures = [used["cores"], used["disk_gib"]["tank"], used["running"]["cores"]]
                figures.append(used["nodes"].get("node2", {}).get("cores", 0))
                assert all(figure <= limit for figure, limit in zip(figures, (8, 40, 4, 3), strict=True)), seed
    assert admitted > 300


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        (on_web("update", cores="many"), BadRequestError),
        (on_web("update", memory_mib=1), BadRequestError),
        (Request("start", vmid=404), BadRequestError),
        (on_web("clone", newid=200, pool="uq-bob"), RefusedError),
        (Request(node="node2", vmid=200), UnknownUsageError),
    ],
)
def test_an_error_says_by_its_type_whose_fault_it_is(request_, error):
    cluster = cluster_with()
    cluster.set_online("node2", False)
    with pytest.raises(error):
        ask(cluster, Purpose.CALL, request_)
