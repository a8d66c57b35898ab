"""Each ticket of docs/tickets.md, with the page's own commands and policy entries, through the real Ansible."""

import re
import shlex
from datetime import UTC, datetime

import pytest
import yaml

from ansible_collections.userquota.core.plugins.plugin_utils.report import history
from tests.support.lab import ALICE, BOB, check, creation, denied_on, guest, usage_of
from tests.support.pages import code_blocks
from tests.support.provisioning import Site

PAGE = "docs/tickets.md"
GUESTS = [
    guest(100, cores=2),
    guest(104, node="node2", status="running", cores=1),
    guest(200, "uq-ann", node="node2", cores=1),
    guest(300, "uq-bob", node="node2", status="running", cores=1, name="thesis"),
]


class Desk:
    def __init__(self, pve):
        self.pve, self.site = pve, Site(cluster=pve.cluster)
        self.policy = yaml.safe_load(code_blocks(PAGE, "yaml")[0])
        self.site.provision(policy=self.policy)

    def open(self, heading):
        """Turn to a ticket, and return its commands."""
        self.heading = heading
        return code_blocks(PAGE, "sh", heading)

    def edit_policy(self):
        (change,) = code_blocks(PAGE, "yaml", self.heading)
        for key, entries in yaml.safe_load(change).items():
            self.policy[key] = {**self.policy.get(key, {}), **entries}
        (self.pve.folder / "quotas.yaml").write_text(yaml.safe_dump(self.policy))

    def run(self, command, status=0):
        program, *arguments = shlex.split(command)
        done = self.pve.playbook(*arguments, "-e", "quota_report_dir=out")
        assert (program, done.returncode) == ("ansible-playbook", status), done.stdout
        return re.sub(r"\s+", " ", done.stdout)

    def denies(self, cores, node="node2", **who):
        return denied_on(check(self.pve, request=creation(500, node, cores=cores), **who))

    def may_use(self, user, vmid):
        return "VM.Console" in self.site.privileges(user, f"/vms/{vmid}")


@pytest.fixture
def desk(start_pve):
    return Desk(start_pve({"nodes": {"node1": {}, "node2": {}}, "guests": GUESTS}))


def test_why_was_i_denied(desk):
    (report,) = desk.open("Why was I denied?")
    for user in (ALICE, BOB):
        check(
            desk.pve, user, state="held", request=creation(500, cores=4), audit_log=str(desk.pve.folder / "audit.jsonl")
        )
    shown = desk.run(report)
    assert code_blocks(PAGE, "text", desk.heading)[0].strip() in shown.partition("DENIED")[2]
    assert BOB not in shown


def test_more_until_friday(desk):
    (provision,) = desk.open("I need more until Friday")
    desk.edit_policy()
    desk.run(provision)
    cluster = desk.pve.cluster
    cluster.advance(datetime(2099, 3, 13, 23, tzinfo=UTC).timestamp() - cluster.now)
    assert (desk.denies(9), desk.denies(10)) == ([], ["cores total"])
    cluster.advance(2 * 3600)
    assert (desk.denies(1), desk.denies(2)) == ([], ["cores total"])


def test_forgotten_vms(desk):
    _provision, reclaim = desk.open("Forgotten VMs fill the cluster")
    desk.edit_policy()
    desk.site.provision(policy=desk.policy)
    desk.pve.cluster.advance(1000 * 3600)
    desk.run(reclaim)
    desk.pve.cluster.advance(18 * 3600)
    assert desk.pve.module("pve_reclaim")["ended"] == [104, 300]


def test_move_my_vm(desk):
    (transfer,) = desk.open("Move my VM to a colleague")
    desk.run(transfer)
    assert [usage_of(desk.pve.cluster, user)["cores"] for user in (ALICE, BOB)] == [2, 2]
    assert (desk.may_use(ALICE, 104), desk.may_use(BOB, 104)) == (False, True)


def test_a_new_user_name(desk):
    (provision,) = desk.open("I have a new user name")
    del desk.policy["users"]["ann@ldap"]
    desk.edit_policy()
    desk.run(provision)
    assert (desk.may_use("ann@ldap", 200), desk.may_use("ann.lee@ldap", 200)) == (False, True)
    assert usage_of(desk.pve.cluster, "ann.lee@ldap")["cores"] == 1


def test_a_student_has_left(desk):
    (offboard,) = desk.open("A student has left")
    assert re.search(r"WARNING[^[]*\b300\b", desk.run(offboard))
    assert (desk.site.grants(BOB), BOB in desk.site.published.users) == (set(), False)
    assert desk.pve.cluster.guests[300].running


def test_the_term_is_over(desk):
    listing, purge = desk.open("The term is over")
    desk.site.provision(policy={"name": "physics-101", "users": {BOB: {"expires": "2020-06-30"}}}, take_over=True)
    desk.pve.module("pve_expiry")
    desk.pve.cluster.advance(30 * 86400)
    assert ("delete guest 300 (thesis)" in desk.run(listing), 300 in desk.pve.cluster.guests) == (True, True)
    assert "local:backup/vzdump-qemu-300-" in desk.run(purge).partition("Backups made")[2]
    assert (300 in desk.pve.cluster.guests, BOB in desk.site.published.users) == (False, False)


def test_what_did_each_group_use(desk):
    (statement,) = desk.open("What did each group use?")
    sample = {("physics", ALICE): history.SampledUsage(4000, 1000, 8192, 2048, 0, 0, 0)}
    for day in (datetime(2026, 12, 31, tzinfo=UTC), datetime(2027, 1, 2, tzinfo=UTC)):
        history.append(desk.pve.folder / "history.sqlite", "proxmox", int(day.timestamp()), sample, 2 * history.DAY)
    shown = desk.run(statement)
    assert "samples cover 24 of 2160 hours (1.11%)" in shown
    assert f"{ALICE} physics 96 24 192 48 0 0 0 1.11%" in shown
    assert ALICE in (desk.pve.folder / "out/userquota-statement-2027-01-01-to-2027-03-31.csv").read_text()


def test_a_node_will_be_down(desk):
    begin, end = desk.open("A node will be down")
    desk.run(begin)
    desk.pve.cluster.set_online("node1", False)
    assert (desk.denies(1), desk.denies(2)) == ([], ["cores total"])
    desk.pve.cluster.set_online("node1", True)
    assert desk.denies(1, "node1") == ["maintenance node:node1"]
    desk.run(end)
    assert desk.denies(1, "node1") == []


def test_a_node_has_failed(desk):
    audit, provision = desk.open("A node has failed")
    desk.pve.cluster.set_online("node1", False)
    assert f"[usage_unknown] {ALICE}" in desk.run(audit, status=2)
    desk.edit_policy()
    desk.run(provision)
    assert "node1" in check(desk.pve, request=creation(500, "node2"))["msg"]
    assert (desk.denies(4, project="alice-loan"), desk.denies(5, project="alice-loan")) == ([], ["cores total"])
    desk.pve.cluster.set_online("node1", True)
    assert desk.denies(1) == []
