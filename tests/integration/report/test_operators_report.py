"""What an operator is told about accounts, nodes, denials and boosts."""

import gzip
import json

import pytest

from ansible_collections.userquota.core.plugins.filter.usage_table import usage_table
from tests.support.lab import ALICE, BOB, guest, state_with
from tests.support.provisioning import QUOTA, Site


def line(minute, verdict, **facts):
    return (
        json.dumps({"time": f"2027-01-01T10:{minute:02}:00+00:00", "user": ALICE, "verdict": verdict, **facts}) + "\n"
    )


def test_every_request_that_was_turned_down_is_listed_with_its_guest_from_all_logs(start_pve, tmp_path):
    pve = start_pve(state_with({ALICE: QUOTA, BOB: QUOTA}, guests=[guest(100, cores=3), guest(200, "uq-bob")]))
    (tmp_path / "a.jsonl").write_text(
        line(2, "refused", call="PUT /nodes/node1/qemu/100/config", message="no such parameter")
        + line(4, "denied", admitted=True, vmids=[7])
        + line(4, "denied", vmids=[8, 9], violations=[{"message": "too large"}], mode="observe")
        + line(5, "admitted", message="error")
    )
    (tmp_path / "a.jsonl.1.gz").write_bytes(gzip.compress(line(1, "denied", vmid=5, message="full").encode()))
    (tmp_path / "b.jsonl").write_text(line(3, "error", message="node2 is offline"))
    (tmp_path / "c.gz").write_text("not packed")

    result = pve.module("quota_info", audit_log=str(tmp_path / "b.jsonl"), audit_logs=[f"{tmp_path}/[abc].*"])
    assert [(each["verdict"], each["vmids"], each["message"]) for each in result["denials"]] == [
        ("denied", [8, 9], "too large (only observed, so it was passed on to Proxmox)"),
        ("error", [], "node2 is offline"),
        ("refused", [100], "no such parameter"),
        ("denied", [5], "full"),
    ]
    assert ["c.gz" in warning for warning in result["warnings"]] == [True]

    options = f"quota_report_users={ALICE},{BOB} quota_report_audit_logs=a.jsonl*,b.jsonl quota_report_dir=out"
    shown = " ".join(pve.playbook("userquota.core.report", "-e", options).stdout.split())
    assert "8, 9 denied too large" in shown
    assert "error node2 is offline" in shown
    assert "TOTAL of 2 accounts: cores 4/8, memory 1024/8192 MiB, instances 2/4, disk.tank 0/100 GiB" in shown


def test_an_account_that_can_use_no_room_is_not_ok(start_pve):
    pve, ended = start_pve({}), {**QUOTA, "expires": "2020-01-01"}
    users = {"a@pve": ended, "b@pve": {**ended, "grace-days": 3650}, "c@pve": QUOTA, "d@pve": QUOTA}
    pve.module("pve_user_quota", policy={"users": users})
    pve.module("pve_expiry")
    pve.cluster.call("POST", "/nodes/node1/qemu", vmid=100, pool="uq-d", cores=4)
    pve.cluster.finish_tasks()
    rows = [row.split() for row in usage_table(pve.module("quota_info")).splitlines()[1:5]]
    assert [(row[0], row[6]) for row in rows] == [
        ("d@pve", "full"),
        ("c@pve", "ok"),
        ("a@pve", "locked"),
        ("b@pve", "expired"),
    ]


def test_a_node_that_is_nearly_full_or_no_longer_checked_is_a_finding(start_pve):
    busy = guest(100, "infrastructure", status="running", cores=9)
    pve = start_pve(state_with({}, nodes={"node1": {"cpus": 10}}, guests=[busy]))

    def found():
        return [
            (each["code"], each["severity"], each["message"])
            for each in pve.module("quota_info")["findings"]
            if "node1" in each["message"]
        ]

    assert found() == []
    pve.module("cows_host_settings", platform="proxmox", node="node1")
    ((code, severity, message),) = found()
    assert (code, severity, "90% of its cores to running guests (9 of 10" in message) == (
        "node_nearly_full",
        "warning",
        True,
    )
    pve.cluster.call("PUT", "/pools", poolid="uq/nodes/node-node1", comment="Rack 4")
    assert "holds no host settings" in found()[0][2]


def boosted(**boost):
    return {"users": {ALICE: {**QUOTA, "boosts": [{"until": "2099-01-01", "cores": 1, **boost}]}}}


def test_a_boost_that_has_ended_gets_a_warning_when_it_is_new():
    site = Site()
    assert site.provision(policy=boosted())["warnings"] == []
    assert "2020-03-01 has already ended" in site.provision(policy=boosted(until="2020-03-01"))["warnings"][0]
    assert site.provision(policy=boosted(until="2020-03-01"))["warnings"] == []


@pytest.mark.parametrize("space", ["\u00a0", "\u202f"])
def test_a_no_break_space_is_a_space(space):
    site = Site()
    site.provision(policy=boosted(reason="thesis deadline"))
    assert not site.provision(policy=boosted(reason=f"thesis{space}deadline"))["changed"]


def test_an_unseen_character_is_named():
    assert "U+200B (zero width space)" in Site().refusal(policy=boosted(reason="thesis\u200b"))
