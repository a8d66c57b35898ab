"""The life of a hold: granted, counted, released, expired and swept."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from tests.support.harness import client_for
from tests.support.lab import (
    ALICE,
    BOB,
    ROOMY,
    check,
    creation,
    decide,
    denied_on,
    guest,
    holds_in,
    operation,
    state_with,
)

RECORD = {**ROOMY, "cores": 8, "disk-gib": {"tank": 10, "uq-alice": 10}}
TEMPLATE = guest(900, pool=None, template=1, cores=8, scsi0="tank:base-900-disk-0,size=1G")
ONE_CORE = creation(299, cores=1)


@pytest.fixture
def pve(start_pve):
    records = {ALICE: RECORD, BOB: {**ROOMY, "cores": 8}}
    return start_pve(state_with(records, guests=[TEMPLATE], storages={"uq-alice": {}}), task_seconds=5000)


def hold(pve, request, user=ALICE, **more):
    result = check(pve, user, request=request, state="held", **more)
    assert denied_on(result) == []
    return result["hold"]


def release(pve, held, **more):
    return pve.module("quota_admit", user=ALICE, state="released", hold=held, **more)


def create(pve, vmid=200, **params):
    pve.cluster.call("POST", "/nodes/node1/qemu", vmid=vmid, **{"pool": "uq-alice", "cores": 8, **params})


def test_a_hold_counts_for_its_user_alone_until_it_is_released(pve):
    held = hold(pve, creation(cores=8))
    assert check(pve, request=ONE_CORE)["violations"][0]["held"] == 8
    assert denied_on(check(pve, BOB, request=creation(300, cores=8))) == []
    assert "not bob@ldap's" in pve.module("quota_admit", user=BOB, state="released", hold=held)["msg"]
    assert release(pve, held, check_mode=True)["changed"]
    assert [release(pve, held)["changed"] for _twice in range(2)] == [True, False]
    assert denied_on(check(pve, request=ONE_CORE)) == []


def test_a_release_needs_no_user_but_an_admission_does(pve):
    assert pve.module("quota_admit", state="released", hold=hold(pve, creation()))["changed"]
    assert holds_in(pve.cluster) == []
    assert "user is empty or missing" in pve.module("quota_admit", request=creation())["msg"]


def test_a_hold_and_its_release_take_three_writes(pve):
    release(pve, hold(pve, creation(cores=8)))
    assert [request.method for request in pve.writes] == ["POST", "PUT", "DELETE"]


@pytest.mark.parametrize("nothing", [None, ""])
def test_releasing_no_hold_changes_nothing(pve, nothing):
    result = release(pve, nothing)
    assert (result["failed"], result["changed"]) == (False, False)


@pytest.mark.parametrize("storage", ["tank", "uq-alice"])
def test_a_retry_counts_once_with_its_earlier_hold_and_its_guest(pve, storage):
    request = creation(cores=6, scsi0=f"{storage}:10")
    first = hold(pve, request)
    create(pve, cores=6, scsi0=f"{storage}:10")
    second = hold(pve, request)
    for _under_way_then_done in range(2):
        assert denied_on(check(pve, request=creation(201, cores=2))) == []
        assert denied_on(check(pve, request=creation(201, cores=3))) == ["cores total"]
        pve.cluster.finish_tasks()
    release(pve, second)
    assert holds_in(pve.cluster) == [f"uq/holds/{first}"]


def test_a_killed_pipeline_blocks_nothing_once_its_hold_expires_and_the_next_admission_sweeps_it(pve):
    hold(pve, creation(cores=8), hold_seconds=300)
    pve.cluster.advance(240)
    assert denied_on(check(pve, request=ONE_CORE)) == ["cores total"]
    pve.cluster.advance(61)
    assert denied_on(check(pve, request=ONE_CORE)) == []
    assert len(holds_in(pve.cluster)) == 1  # a check writes nothing
    bobs = hold(pve, creation(300), BOB)
    assert holds_in(pve.cluster) == [f"uq/holds/{bobs}"]


def test_a_clone_that_outlasts_its_hold_stays_counted(pve):
    hold(pve, operation("clone", 900, newid=200, full=1))
    pve.cluster.call("POST", "/nodes/node1/qemu/900/clone", newid=200, full=1, pool="uq-alice")
    pve.cluster.advance(1000)
    assert check(pve, request=ONE_CORE, state="held")["violations"][0]["held"] == 8
    pve.cluster.finish_tasks()
    assert check(pve, request=ONE_CORE, state="held")["violations"][0]["used"] == 8
    assert holds_in(pve.cluster) == []


def test_a_lock_with_no_task_keeps_no_hold_alive(start_pve):
    pve = start_pve(state_with({ALICE: RECORD}))
    hold(pve, creation(cores=8))
    pve.cluster.call("POST", "/nodes/node1/qemu", identity="root@pam", vmid=200, cores=8, lock="create")
    pve.cluster.advance(1000)
    assert denied_on(check(pve, request=ONE_CORE)) == []


def test_a_release_keeps_the_hold_while_the_task_runs_and_no_longer(pve):
    held = hold(pve, creation(cores=8))
    pve.cluster.fail_next_task("out of space")
    create(pve)
    result = release(pve, held)
    assert (result["failed"], result["hold"]) == (False, held)
    assert "still at work" in result["warnings"][0]
    assert denied_on(check(pve, request=ONE_CORE)) == ["cores total"]
    pve.cluster.finish_tasks()
    assert denied_on(check(pve, request=creation(299, cores=8))) == []


def test_someone_elses_clone_of_the_same_template_does_not_keep_a_hold(pve):
    held = hold(pve, operation("clone", 900, newid=200))
    pve.cluster.call("POST", "/nodes/node1/qemu/900/clone", newid=200, pool="uq-alice")
    pve.cluster.finish_tasks()
    pve.cluster.call("POST", "/nodes/node1/qemu/900/clone", newid=300, pool="uq-bob")
    release(pve, held)
    assert holds_in(pve.cluster) == []


@pytest.mark.parametrize("ran", [True, False])
def test_after_a_time_out_a_hold_goes_only_if_the_task_is_known_to_be_over(pve, ran):
    held = hold(pve, creation(cores=8))
    if ran:
        pve.cluster.fail_next_task("out of space")
        create(pve)
        pve.cluster.finish_tasks()
    release(pve, held, outcome="unknown")
    assert check(pve, request=ONE_CORE)["admitted"] == ran
    pve.cluster.advance(61)
    assert check(pve, request=ONE_CORE)["admitted"]


def test_a_release_fails_if_the_new_guest_is_outside_the_pool(pve):
    held = hold(pve, creation(cores=8))
    create(pve, pool=None)
    pve.cluster.finish_tasks()
    result = release(pve, held)
    assert result["failed"]
    assert "guest 200 exists in no pool" in result["msg"]


def test_a_damaged_hold_stops_its_user_alone(pve):
    held = hold(pve, creation())
    pve.cluster.call("PUT", "/pools", poolid=f"uq/holds/{held}", comment='userquota/1 alice@ldap {"amounts":[]}')
    assert f"uq/holds/{held} is damaged" in check(pve, request=ONE_CORE)["msg"]
    assert denied_on(check(pve, BOB, request=ONE_CORE)) == []


def test_a_hold_of_format_1_still_counts(pve):
    line = (
        'userquota/1 alice@ldap {"amounts":{"node:node1":{"cores":8000},"total":{"cores":8000,"disk.tank":1}},'
        '"created":1,"expires":99999999999,"granted":true,"guest":"200","jobs":false,"nodes":["node1"],'
        '"pool":"uq-alice","vmids":[200]}'
    )
    pve.cluster.call("POST", "/pools", poolid="uq/holds/h0123456789abcdef", comment=line)
    assert denied_on(check(pve, request=ONE_CORE)) == ["cores total"]


def undecided_rival(cluster, name):
    now = cluster.call("GET", "/nodes/node1/time")["time"]
    line = (
        f'userquota/1 alice@ldap {{"amounts":{{"total":{{"cores":8000}}}},"created":{now},"expires":{now + 60},'
        '"granted":false,"guest":null,"jobs":false,"nodes":[],"pool":"uq-alice","vmids":[]}'
    )
    cluster.call("POST", "/pools", poolid=f"uq/holds/{name}", comment=line)


def test_an_undecided_hold_of_a_crashed_run_delays_a_verdict_but_does_not_deny(pve):
    undecided_rival(pve.cluster, "crashed")
    client = client_for(pve.cluster)
    client.sleep = pve.cluster.advance
    verdict = decide(client, node="node1", vmid=200)
    assert holds_in(pve.cluster) == [f"uq/holds/{verdict.hold}"]


def test_running_out_of_time_is_an_error_and_leaves_no_hold(pve):
    def sleep(seconds):
        pve.cluster.advance(seconds)
        undecided_rival(pve.cluster, f"rival{len(pauses)}")
        pauses.append(seconds)

    pauses, client = [], client_for(pve.cluster)
    client.sleep = sleep
    sleep(0)
    with pytest.raises(QuotaError, match="no verdict in 120 s"):
        decide(client, node="node1", vmid=200)
    assert all("rival" in name for name in holds_in(pve.cluster))


def test_a_run_that_stalls_before_its_grant_does_not_go_ahead_on_that_hold(pve):
    """By then another run may have read the hold as expired."""
    granted = []

    def stall_once(method, _path, params):
        if method == "PUT":
            pve.cluster.advance(0 if granted else 61)
            granted.append(params["poolid"])

    verdict = decide(client_for(pve.cluster, before_call=stall_once), node="node1", vmid=200)
    assert len(granted) == 2
    assert holds_in(pve.cluster) == [granted[1]] == [f"uq/holds/{verdict.hold}"]


ARCHIVE = "local:backup/vzdump-qemu-100-2026_01_01-00_00_00.vma.zst"
RESTORE = operation("restore", archive=ARCHIVE, force=1)


@pytest.fixture
def full(start_pve):
    """Alice is at her limit with one guest, which has a backup of the same size."""
    volumes = {ARCHIVE: {"size": 1000, "config": {"cores": 8}}}
    return start_pve(state_with({ALICE: RECORD, BOB: ROOMY}, guests=[guest(100, cores=8)], volumes=volumes))


def test_a_restore_over_a_guest_holds_its_room_although_it_adds_nothing(full):
    held = hold(full, RESTORE)
    assert check(full, request=ONE_CORE)["violations"][0]["held"] == 0
    full.cluster.call("PUT", "/nodes/node1/qemu/100/config", cores=1)  # as while the restore runs
    assert check(full, request=ONE_CORE)["violations"][0]["held"] == 7
    assert release(full, held)["changed"]


def test_a_restore_over_a_guest_waits_for_a_run_that_may_be_reading_usage(full):
    undecided_rival(full.cluster, "reading")
    client = client_for(full.cluster)
    client.sleep = full.cluster.advance
    verdict = decide(client, **RESTORE)
    assert holds_in(full.cluster) == [f"uq/holds/{verdict.hold}"]
