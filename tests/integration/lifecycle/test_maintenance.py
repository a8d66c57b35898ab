"""With a node in maintenance and offline, its users go on working elsewhere, up to exactly their limit."""

import json
import re
from urllib.parse import urlencode

import pytest
import yaml

from ansible_collections.userquota.core.plugins.filter.usage_csv import usage_csv
from ansible_collections.userquota.core.plugins.filter.usage_metrics import usage_metrics
from ansible_collections.userquota.core.plugins.filter.usage_page import usage_page
from ansible_collections.userquota.core.plugins.filter.usage_table import usage_table
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.admit import admit
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Purpose, Question
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.release import release
from ansible_collections.userquota.core.plugins.module_utils._pve.lifecycle.maintenance import begin
from ansible_collections.userquota.core.plugins.module_utils._pve.pricing.request import Request
from ansible_collections.userquota.core.plugins.modules import pve_maintenance
from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.lab import (
    ALICE,
    BOB,
    check,
    creation,
    decide,
    denied_on,
    guest,
    operation,
    state_with,
    usage_of,
)
from tests.support.pages import code_blocks

NODES = {"node1": {"cpus": 4}, "node2": {}}
LIMITS = {"cores": 16, "memory-mib": 8192, "instances": 4, "disk-gib": {"tank": 50}, "backups": 5}
GUESTS = [
    guest(
        100,
        status="running",
        name="secret-project",
        cores=2,
        memory=2048,
        scsi0="tank:vm-100-disk-0,size=8G",
        net0="virtio=BC:24:11:00:00:01,bridge=vmbr0,rate=2",
        hostpci0="mapping=gpu",
        pending={"cores": 3},
    ),
    guest(101, kind="lxc", swap=64, rootfs="tank:subvol-101-disk-0,size=2G"),
    guest(102, node="node2", cores=1),
    guest(300, "uq-bob", cores=4),
]
STATE = state_with(
    {ALICE: LIMITS, BOB: LIMITS},
    {"admins": ["root@pam"], "groups": {"lab": {"members": [ALICE, BOB], "cores": 22}}},
    nodes=NODES,
    guests=GUESTS,
    volumes={"tank:vm-100-disk-7": 2**30},
)


def maintain(pve, **options):
    return pve.module("pve_maintenance", **{"node": "node1", **options})


def closed(cluster, client=None):
    return begin(client or client_for(cluster), "node1", 60, check=False, announce=lambda _step: None)


def pools_of(cluster):
    return {
        row["poolid"]: row.get("comment") for row in cluster.call("GET", "/pools") if "maintenance" in row["poolid"]
    }


def elsewhere(pve, user=ALICE, **params):
    return denied_on(check(pve, user, request=creation(node="node2", **params)))


def test_users_create_guests_elsewhere_up_to_exactly_their_limit(start_pve):
    pve = start_pve(STATE)
    live = usage_of(pve.cluster)
    done = pve.playbook("userquota.core.maintenance", "-e", "pve_maintenance_node=node1")
    assert done.returncode == 0, done.stdout
    assert "node1 can go down. Guests with a published footprint: 3" in done.stdout
    pve.cluster.set_online("node1", False)

    assert usage_of(pve.cluster) == live
    assert (live["cores"], live["memory_mib"], live["disk_gib"]) == (8, 3072, {"tank": 11})
    assert elsewhere(pve, cores=8, memory=5120, scsi0="tank:39") == []
    assert elsewhere(pve, cores=9, memory=5121, scsi0="tank:40") == ["cores total", "memory total", "disk.tank total"]
    assert elsewhere(pve, BOB, cores=10) == []
    assert elsewhere(pve, BOB, cores=11) == ["cores group:lab"]
    assert "node1 is offline" in check(pve, request=operation("update", cores=1))["msg"]

    assert not maintain(pve)["changed"]
    ended = maintain(pve, state="absent")
    assert ended["changed"]
    assert "3 of its guests" in ended["warnings"][0]
    assert pools_of(pve.cluster) == {}
    assert "node1 is offline" in check(pve, request=creation(node="node2"))["msg"]


def test_nothing_grows_on_the_node_but_it_can_be_emptied(start_pve):
    pve = start_pve(STATE)
    assert maintain(pve)["guests"] == [100, 101, 300]
    for request in (
        creation(),
        operation("update", memory=4096),
        operation("start", 101),
        operation("migrate", 102, target="node1"),
        operation("clone", 300, newid=301),
    ):
        for user in (BOB if request["vmid"] == 300 else ALICE, "root@pam"):
            assert denied_on(check(pve, user, request=request)) == ["maintenance node:node1"], request
    assert denied_on(check(pve, resources={"cores": 1, "node": "node1"})) == ["maintenance node:node1"]
    assert check(pve, request=operation("update", memory=1024))["admitted"]
    assert check(pve, "root@pam", request=operation("backup", storage="local"))["admitted"]
    assert check(pve, request=operation("migrate", target="node2"))["admitted"]
    assert maintain(pve, state="absent")["changed"]
    assert check(pve, request=creation())["admitted"]


def test_check_mode_idempotence_and_the_audit_log(start_pve, tmp_path):
    pve, log = start_pve(STATE), tmp_path / "audit.jsonl"
    planned = maintain(pve, check_mode=True, diff=True)
    assert (planned["changed"], planned["diff"]["after"]["guests"], pve.writes) == (True, [100, 101, 300], [])
    assert [maintain(pve, audit_log=str(log))["changed"] for _ in range(2)] == [True, False]
    pve.cluster.call("PUT", "/nodes/node1/qemu/300/config", cores=5)
    assert maintain(pve, audit_log=str(log))["changed"]
    assert [maintain(pve, state="absent", audit_log=str(log))["changed"] for _ in range(2)] == [True, False]
    steps = [json.loads(line)["step"] for line in log.read_text().splitlines()]
    assert steps == ["closed", "published", "published", "ended"]


def test_a_node_that_is_down_or_unknown_is_refused(start_pve):
    pve = start_pve(STATE)
    pve.cluster.set_online("node1", False)
    assert "has to begin before" in maintain(pve)["msg"]
    for state in ("present", "absent"):
        assert "the cluster has node1, node2" in maintain(pve, node="nod1", state=state)["msg"]
    assert pve.writes == []


def test_it_waits_for_a_hold_and_publishes_what_that_made():
    cluster = Cluster(STATE)
    client, asked = client_for(cluster), {"node": "node1", "vmid": 200, "params": {"cores": 5}}
    hold = decide(client, **asked).hold

    def meanwhile(_seconds):
        assert not decide(client, node="node1", vmid=201).admitted
        task = admit(client, Question(ALICE, [Request(**asked)], purpose=Purpose.TASK, hold_seconds=60)).verdict
        assert task.admitted
        cluster.call("POST", "/nodes/node1/qemu", vmid=200, cores=5, pool="uq-alice")
        for each in (task.hold, hold):
            release(client, ALICE, each)

    waiting = client_for(cluster)
    waiting.sleep = meanwhile
    assert 200 in closed(cluster, waiting).after.footprints


def test_a_hold_that_outlasts_the_wait_is_named_and_the_node_stays_closed(start_pve):
    pve = start_pve(STATE)
    hold = check(pve, request=creation(), state="held")["hold"]
    result = maintain(pve, wait_seconds=0)
    assert (result["failed"], result["changed"], result["guests"]) == (True, True, [])
    assert f"{hold} of {ALICE}" in result["msg"]
    assert denied_on(check(pve, request=operation("start", 101))) == ["maintenance node:node1"]


def test_an_admission_is_denied_or_waited_for_wherever_the_maintenance_begins():
    requests = []
    decide(client_for(Cluster(STATE), before_call=lambda *call: requests.append(call)), node="node1", vmid=200)
    outcomes = set()
    for moment in range(len(requests)):
        cluster, calls, ready = Cluster(STATE), iter(range(1000)), []

        def interrupt(*_call, cluster=cluster, calls=calls, moment=moment, ready=ready):
            if next(calls) == moment:
                began = begin(client_for(cluster), "node1", 0, check=False, announce=lambda _step: None)
                ready.append(began.failure is None)

        outcomes.add((decide(client_for(cluster, before_call=interrupt), node="node1", vmid=200).admitted, *ready))
    assert (True, True) not in outcomes
    assert {(True, False), (False, True)} <= outcomes


def test_a_guest_without_a_footprint_is_still_unknown(start_pve):
    pve = start_pve(STATE)
    maintain(pve)
    pve.cluster.call("POST", "/nodes/node1/qemu", vmid=150, pool="uq-alice")
    pve.cluster.set_online("node1", False)
    assert "no footprint of guest 150" in check(pve, request=creation(node="node2"))["msg"]
    assert "such as 150" in maintain(pve)["warnings"][0]


def test_a_footprint_follows_its_guest_to_another_pool_and_ends_when_the_guest_leaves():
    cluster = Cluster(STATE)
    closed(cluster)
    cluster.call("POST", "/nodes/node1/qemu/300/migrate", target="node2")
    cluster.call("PUT", "/nodes/node2/qemu/300/config", cores=1)
    cluster.set_online("node1", False)
    cluster.call("PUT", "/pools", poolid="uq-bob", vms="101", **{"allow-move": 1})
    assert (usage_of(cluster)["cores"], usage_of(cluster, BOB)["cores"]) == (4, 5)


@pytest.mark.parametrize(("old", "new"), [('"version":1', '"version":2'), ('"configs":[', '"configs":[7,'), ("{", "")])
def test_a_line_that_cannot_be_read_keeps_the_node_closed_and_usage_unknown(start_pve, old, new):
    pve = start_pve(STATE)
    maintain(pve)
    ((pool, comment),) = pools_of(pve.cluster).items()
    pve.cluster.call("PUT", "/pools", poolid=pool, comment=comment.replace(old, new))
    assert denied_on(check(pve, request=creation())) == ["maintenance node:node1"]
    pve.cluster.set_online("node1", False)
    assert "no footprint of guest 100" in check(pve, request=creation(node="node2"))["msg"]
    pve.cluster.set_online("node1", True)
    assert maintain(pve)["changed"]
    pve.cluster.set_online("node1", False)
    assert elsewhere(pve) == []


def test_a_line_of_release_1_1_gives_its_footprints(start_pve):
    line = (
        'userquota/1 maintenance {"guests":{"100":{"configs":[{"cores":"2","memory":"2048"}],"running":true,'
        '"type":"qemu","volumes":{"tank:vm-100-disk-0":8589934592}}},"since":1798761600,"version":1}'
    )
    pools = {"uq/nodes/maintenance-0-node1": line}
    pve = start_pve(state_with({ALICE: LIMITS}, nodes=NODES, guests=[guest(100)], pools=pools))
    pve.cluster.set_online("node1", False)
    alice = pve.module("quota_info")["users"][ALICE]
    assert (alice["usage"]["cores"], alice["usage"]["disk_gib"]) == (2, {"tank": 8})


def test_the_documented_line_is_read_and_nothing_private_is_stored():
    (line,) = code_blocks("docs/records.md", "text", "Footprints for maintenance")
    pools = {"uq/nodes/maintenance-0-node1": line}
    cluster = Cluster(state_with({ALICE: LIMITS}, nodes=NODES, guests=[guest(100)], pools=pools))
    cluster.set_online("node1", False)
    used = usage_of(cluster)
    assert (used["cores"], used["running"]["memory_mib"], used["disk_gib"]) == (2, 2048, {"tank": 8})
    assert used["backups"] == 1

    closed(cluster := Cluster(STATE))
    assert not re.search("secret|BC:24", str(pools_of(cluster)))


def test_many_guests_are_stored_in_parts_that_proxmox_8_accepts():
    guests = [guest(vmid, scsi0=f"tank:vm-{vmid}-disk-0,size=1G", cores=1) for vmid in range(1000, 1600)]
    cluster, sizes = Cluster(state_with({ALICE: LIMITS}, nodes=NODES, guests=guests)), []
    closed(
        cluster, client_for(cluster, before_call=lambda _method, _path, params: sizes.append(len(urlencode(params))))
    )
    assert len(pools_of(cluster)) > 1
    assert max(sizes) < 64 * 1024
    cluster.set_online("node1", False)
    assert usage_of(cluster)["cores"] == 600
    cluster.set_online("node1", True)
    for vmid in range(1001, 1600):
        del cluster.guests[vmid]
    closed(cluster)
    assert list(pools_of(cluster)) == ["uq/nodes/maintenance-0-node1"]


def test_every_report_marks_it(start_pve):
    pve = start_pve(STATE)
    maintain(pve)
    assert "nothing may grow there" in usage_page(pve.module("quota_info"))
    pve.cluster.set_online("node1", False)
    whole, selected = pve.module("quota_info"), pve.module("quota_info", users=[ALICE])
    assert whole["nodes"]["node1"]["maintenance"]
    assert whole["groups"]["lab"]["usage"]["cores"] == 12
    assert 'userquota_node_maintenance{source="",node="node1"} 1' in usage_metrics(whole, "")
    for info in (whole, selected):
        alice = info["users"][ALICE]
        assert (alice["usage"]["cores"], alice["error"]) == (8, None)
        assert [guest["status"] for guest in alice["guests"]] == ["maintenance", "maintenance", "stopped"]
        codes = [finding["code"] for finding in info["findings"]]
        assert (codes.count("node_in_maintenance"), codes.count("usage_unknown")) == (1, 0)
        assert "count as they were published" in usage_page(info)
        assert all("maintenance" in output(info) for output in (usage_table, usage_page))
        for rows in ("meters", "guests", "accounts"):
            assert any(ALICE in line and "maintenance" in line for line in usage_csv(info, rows).splitlines())
        assert f'userquota_user_maintenance{{source="",user="{ALICE}"}} 1' in usage_metrics(info, "")


def test_the_modules_examples_begin_and_end_it(start_pve):
    pve = start_pve(STATE)
    tasks = yaml.safe_load(pve_maintenance.EXAMPLES)
    results = [pve.module("pve_maintenance", **task["userquota.core.pve_maintenance"]) for task in tasks]
    assert [(result["changed"], result["maintenance"]) for result in results] == [(True, True), (True, False)]


@pytest.mark.parametrize(
    ("backups", "params", "admitted"),
    [(5, {"storage": "local"}, False), (5, {}, False), (5, {"storage": "nas"}, True), ("unlimited", {}, True)],
)
def test_no_backup_that_counts_goes_where_it_could_not_be_counted(backups, params, admitted):
    storages = {"tank": {}, "nas": {"type": "nfs", "content": "backup", "shared": 1}}
    records = {ALICE: {**LIMITS, "backups": backups}}
    cluster = Cluster(state_with(records, nodes=NODES, guests=[guest(100)], storages=storages))
    closed(cluster)
    verdict = decide(client_for(cluster), **operation("backup", **params))
    assert [violation.dimension for violation in verdict.violations] == ["maintenance"] * (not admitted)
