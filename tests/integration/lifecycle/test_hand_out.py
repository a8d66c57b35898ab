"""hand_out: who gets a clone and where, what that writes, and what overlapping or broken runs leave."""

import json
import os
import shlex
import signal
import threading
from collections import Counter

import pytest
import yaml

from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import ApiError
from ansible_collections.userquota.core.plugins.module_utils._pve.lifecycle import hand_out, hand_out_clones
from ansible_collections.userquota.core.plugins.modules import pve_hand_out
from tests.support.lab import guest, holds_in
from tests.support.pages import code_blocks
from tests.support.provisioning import Site

NODES = {"node1": {}, "node2": {}, "node3": {}}
STORAGES = {"tank": {}, "nas": {"type": "nfs", "shared": True, "content": ["images", "rootdir"]}}
SHARED = guest(9000, None, template=1, name="lab", cores=2, scsi0="nas:9000/base-9000-disk-0.qcow2,size=1G")
LOCAL = guest(9001, None, template=1, name="lab", cores=2, scsi0="tank:base-9001-disk-0,size=1G")
CONTAINER = guest(
    9002, None, kind="lxc", template=1, hostname="lab", cores=1, rootfs="tank:basevol-9002-disk-0,size=1G"
)
QUOTA = {"cores": 4, "memory-mib": 4096, "instances": 2, "disk-gib": {"tank": 10, "nas": 10}}


def state(*guests):
    return {"nodes": NODES, "storages": STORAGES, "guests": [SHARED, LOCAL, CONTAINER, *guests]}


def course(size=6, *guests, users=(), defaults=(), **more):
    site = Site(state(*guests))
    students = {f"s{number}@pve": {} for number in range(size)} | dict(users)
    site.provision(policy={"name": "physics", "defaults": QUOTA | dict(defaults), "users": students, **more})
    site.provision(policy={"name": "other", "users": {"outsider@pve": QUOTA}})
    return site


def give(site, template=9000, **arguments):
    return site.run(pve_hand_out, template=template, **{"policies": ["physics"], **arguments})


def clones(site):
    rows = site.get("/cluster/resources", type="vm")
    configs = {vmid: each.config for vmid, each in site.cluster.guests.items()}
    named = {vmid for vmid, config in configs.items() if config.get("name", config.get("hostname")) == "lab"}
    return [row for row in rows if row["vmid"] in named and not row.get("template")]


def per_node(site):
    return dict(Counter(row["node"] for row in clones(site)))


def before_first(site, method, ending, act):
    """A client that calls `act` just before its first such request."""
    pending = [act]

    def hook(sent, path, _params):
        if sent == method and path.endswith(ending) and pending:
            pending.pop()()

    return site.client(before_call=hook)


def test_a_hundred_accounts_get_one_each_for_three_writes_to_the_pools(tmp_path):
    site, log = course(100), tmp_path / "audit.jsonl"
    result = give(site, audit_log=str(log))
    assert (result["failed"], result["changed"], result["warnings"]) == (False, True, [])
    assert [method for method, path, _params in site.writes if path == "/pools"] == ["POST", "PUT", "DELETE"]
    assert per_node(site) == {"node1": 34, "node2": 33, "node3": 33}
    assert {row["pool"]: {"vmid": row["vmid"], "node": row["node"]} for row in clones(site)} == {
        f"uq-{user.removesuffix('@pve')}": clone for user, clone in result["created"].items()
    }
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert {(line["user"], line["verdict"]) for line in lines} == {(f"s{n}@pve", "admitted") for n in range(100)}

    again = give(site)
    assert (again["changed"], again["existing"], site.writes) == (False, result["created"], [])


def test_the_modules_example():
    site, (task,) = Site(state()), yaml.safe_load(pve_hand_out.EXAMPLES)
    site.provision(policy={"name": "physics-101", "users": {"ann@pve": QUOTA}})
    (clone,) = site.run(pve_hand_out, **task["userquota.core.pve_hand_out"])["created"].values()
    assert site.cluster.guests[clone["vmid"]].config["name"] == "lab1"


def test_more_accounts_than_a_batch_takes(monkeypatch):
    monkeypatch.setattr(hand_out, "MOST_IN_A_BATCH", 4)
    site = course(9)
    assert len(give(site)["created"]) == 9
    assert (per_node(site), holds_in(site.cluster)) == (dict.fromkeys(NODES, 3), [])


@pytest.mark.parametrize("check_mode", [False, True])
def test_it_says_whom_it_skipped_and_why(check_mode):
    users = {"old@pve": {"expires": "2001-01-01"}, "pinned@pve": {"allowed-nodes": ["node9"]}}
    site = course(5, guest(500, "uq-s0", cores=3), users=users, budget={"cores": 9})
    result = give(site, check_mode=check_mode)
    assert (result["failed"], list(result["created"])) == (False, ["s1@pve", "s2@pve", "s3@pve"])
    reasons = {"old@pve": "expired", "pinned@pve": "allowed-nodes", "s0@pve": "3 of 4 are in use", "s4@pve": "physics"}
    assert result["denied"].keys() == reasons.keys()
    for account, reason in reasons.items():
        assert reason in result["denied"][account]
        assert f"Skipped {account}: {result['denied'][account]}" in result["warnings"]
    assert (len(clones(site)), bool(site.writes), holds_in(site.cluster)) == (
        0 if check_mode else 3,
        not check_mode,
        [],
    )


@pytest.mark.parametrize("check_mode", [False, True])
def test_a_node_without_room_for_an_account_is_avoided(check_mode):
    def room(*nodes):
        return {"nodes": {node: {"cores": 4 if node in nodes else 0} for node in NODES}}

    site = course(0, users={"a@pve": room("node3"), "b@pve": room(), "c@pve": {"vmid-range": "700-709"}})
    result = give(site, check_mode=check_mode)
    assert (result["created"]["a@pve"]["node"], result["created"]["c@pve"]["vmid"]) == ("node3", 700)
    assert list(result["denied"]) == ["b@pve"]
    assert "cores" in result["denied"]["b@pve"]


def test_late_joiners_fill_the_emptiest_nodes_that_are_up():
    site = course(5, guest(500, "uq-s0", name="lab"), guest(501, "uq-s1", name="lab"))
    site.cluster.set_online("node3", False)
    assert Counter(each["node"] for each in give(site)["created"].values()) == {"node1": 1, "node2": 2}


@pytest.mark.parametrize("template", [9001, 9002])
def test_a_local_template_is_linked_on_its_node_or_copied_to_those_named(template):
    site = course(4)
    (warning,) = give(site, template)["warnings"]
    assert ("stay on node1" in warning, per_node(site)) == (True, {"node1": 4})

    site = course(4)
    result = give(site, template, nodes=["node2", "node3"])
    assert (result["errors"], result["warnings"], per_node(site)) == ({}, [], {"node2": 2, "node3": 2})


def test_an_account_without_the_templates_storage_gets_a_copy_on_its_own():
    site = Site(state())
    quota = {**QUOTA, "disk-gib": {"tank": 10}}
    site.provision(policy={"name": "physics", "users": dict.fromkeys(["a@pve", "b@pve"], quota)})
    assert give(site)["errors"] == {}
    disks = {site.cluster.guests[row["vmid"]].config["scsi0"].partition(":")[0] for row in clones(site)}
    assert (disks, per_node(site)) == ({"tank"}, {"node1": 1, "node2": 1})


def test_someones_template_goes_only_to_those_who_may_copy_it():
    site = course(1, guest(600, "uq-outsider", template=1, name="lab"), users={"a@pve": {"templates": [600]}})
    result = give(site, 600)
    assert (list(result["created"]), list(result["denied"])) == (["a@pve"], ["s0@pve"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"template": 500}, "Guest 500 is not a template"),
        ({"template": 501}, "There is no template 501"),
        ({"policies": ["phsyics"]}, "policy phsyics. The cluster's named policies are: other, physics"),
        ({"policies": [""]}, "Name a policy"),
        ({"name": "lab 1"}, "is no name for a guest"),
        ({"nodes": ["node9"]}, "There is no node node9"),
        ({"parallel": 0}, "from 1 to 32"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_made(arguments, cause):
    site = course(1, guest(500, None))
    result = give(site, **arguments)
    assert (result["failed"], cause in result["msg"], site.writes) == (True, True, [])


@pytest.mark.parametrize(("status", "holds"), [(500, 0), (None, 1)])
def test_one_failure_stops_no_other_and_keeps_its_hold_only_if_it_may_yet_happen(status, holds):
    def fail():
        raise ApiError("POST", "/nodes/node1/qemu/9000/clone", status, "it broke")

    site = course(3)
    result = give(site, client=before_first(site, "POST", "/clone", fail), parallel=1)
    assert (result["failed"], result["changed"], list(result["errors"])) == (True, True, ["s0@pve"])
    assert "s0@pve: cloning failed" in result["msg"]
    assert (len(clones(site)), len(holds_in(site.cluster))) == (2, holds)
    assert list(give(site)["denied"]) == ["s0@pve"] * holds
    site.cluster.advance(hand_out_clones.HOLD_SECONDS + 1)
    give(site)
    assert len(clones(site)) == 3


def test_a_damaged_record_fails_alone():
    site = course(3)
    site.cluster.call("PUT", "/pools", poolid="uq-s0", comment=site.pools["uq-s0"].rstrip()[:-5])
    site.cluster.call("PUT", "/pools", poolid="uq-s2", comment="my own words")
    result = give(site)
    assert "Pool uq-s2 has lost its quota record" in result["warnings"][0]
    assert (list(result["created"]), list(result["errors"])) == (["s1@pve"], ["s0@pve"])


@pytest.mark.parametrize("moment", [("POST", "/pools"), ("PUT", "/pools"), ("POST", "/clone")])
def test_overlapping_runs_give_nobody_two(moment):
    site, other = course(6), Site()
    other.cluster = site.cluster

    def run_the_other():
        order = hand_out.CloneOrder(9000, ["physics"])
        audit = hand_out.AuditWriter(None, "other")
        client = other.client(before_call=lambda *_request: site.cluster.advance(0.05))
        hand_out.hand_out(client, order, audit, at_once=1, caller="other", check=False)

    result = give(site, client=before_first(site, *moment, run_the_other), parallel=1)
    assert result["errors"] == {}
    assert sorted(row["pool"] for row in clones(site)) == [f"uq-s{number}" for number in range(6)]
    assert holds_in(site.cluster) == []


def test_later_batches_see_the_guests_that_were_made_meanwhile(monkeypatch):
    monkeypatch.setattr(hand_out, "MOST_IN_A_BATCH", 2)
    site = course(6)

    def make():
        for number in (2, 4):
            site.cluster.call("POST", "/nodes/node1/qemu", vmid=500 + number, name="lab", pool=f"uq-s{number}")

    result = give(site, client=before_first(site, "POST", "/clone", make), parallel=1)
    assert (list(result["existing"]), len(clones(site))) == (["s2@pve", "s4@pve"], 6)


def test_vmids_that_others_take_meanwhile_are_replaced():
    site = course(20)

    def take():
        for vmid in range(100, 120):
            site.cluster.call("POST", "/nodes/node1/qemu", vmid=vmid)

    result = give(site, client=before_first(site, "POST", "/pools", take))
    assert (result["errors"], len({each["vmid"] for each in result["created"].values()} - {*range(100, 120)})) == (
        {},
        20,
    )


def test_holds_are_renewed_while_slow_clones_wait_their_turn(monkeypatch):
    monkeypatch.setattr(hand_out_clones, "RENEW_SECONDS", 0.01)
    site, renewed, left = course(4), threading.Semaphore(0), []

    def hook(method, path, _params):
        if (method, path) == ("PUT", "/pools"):
            renewed.release()
        if path.endswith("/clone"):
            site.cluster.advance(100)
            while renewed.acquire(blocking=False):
                pass
            assert all(renewed.acquire(timeout=30) for _write in range(3))
            holds = hand_out.begin_round(Site(cluster=site.cluster).client(), holding=True).holds
            left.append(len(holds.live))

    assert give(site, client=site.client(before_call=hook), parallel=1)["errors"] == {}
    assert left == [4, 3, 2, 1]


def test_an_interrupted_run_makes_no_more_and_the_next_one_finishes():
    site = course(4)

    def interrupt():
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait(0.5)

    result = give(site, client=before_first(site, "POST", "/clone", interrupt), parallel=1)
    assert (result["failed"], len(result["errors"]), len(clones(site))) == (True, 4, 1)
    assert (list(give(site)["created"]), len(clones(site))) == (["s1@pve", "s2@pve", "s3@pve"], 4)


def test_the_manuals_command_with_a_pipelines_token(start_pve):
    pve = start_pve(state(guest(500, "uq-physics-101.cy", cores=3)))
    site, secret = Site(cluster=pve.cluster), pve.folder / "secret"
    users = dict.fromkeys(["ann@pve", "bo@pve", "cy@pve"], QUOTA)
    site.provision(policy={"name": "physics-101", "separate-accounts": True, "users": users})
    site.account(user="ci@pve", secret_file=str(secret))
    token = {
        "PROXMOX_USER": "ci@pve",
        "PROXMOX_TOKEN_ID": "pipeline",
        "PROXMOX_TOKEN_SECRET": secret.read_text().strip(),
    }

    done = pve.playbook(*shlex.split(code_blocks("docs/courses.md", "sh")[0])[1:], env=token)
    shown = " ".join(done.stdout.split())
    assert (done.returncode, "lab1: 2 made, 0 there already, 1 skipped" in shown) == (0, True), done.stdout
    assert code_blocks("docs/courses.md", "text")[0].strip() in shown
