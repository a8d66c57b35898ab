"""Leases, by the cluster's clock. With no mail server, the page is the only warning."""

import itertools
import json

import pytest
import yaml

from ansible_collections.userquota.core.plugins.module_utils._core.errors import RefusedError
from ansible_collections.userquota.core.plugins.module_utils._policy.model import PolicyError
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy
from ansible_collections.userquota.core.plugins.module_utils._pve.access import size
from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import ApiError
from ansible_collections.userquota.core.plugins.module_utils._pve.lifecycle import due, leases
from ansible_collections.userquota.core.plugins.modules import pve_reclaim
from tests.support.lab import ALICE, BOB, guest
from tests.support.leases import DAY, HOUR, NOON, POLICY, Killed, Leases, kill_at, running
from tests.support.provisioning import QUOTA

NOTHING = ([], [])
WARNED, ENDED = ([100], []), ([], [100])


def overdue(guests=None, **options):
    site = Leases(guests, **options)
    assert site.acts(54 * HOUR)[0] == site.up
    site.cluster.advance(18 * HOUR)
    return site


def shutdowns(site):
    return sorted(int(task.id) for task in site.cluster.tasks.by_upid.values() if task.type.endswith("shutdown"))


@pytest.mark.parametrize(
    ("tier", "own", "lease"),
    [
        (72, {}, {"hours": 72}),
        ({"pci_hours": "12"}, {"lease": "0.5"}, {"hours": 0.5, "pci-hours": 12}),
        ({"hours": 72, "pci-hours": 12}, {"lease": "unlimited"}, None),
    ],
)
def test_the_key(tier, own, lease):
    policy = parse_policy({"tiers": {"t": {"lease": tier}}, "users": {ALICE: {"tier": "t", **own}}})
    assert policy.record(ALICE).document.get("lease") == lease


def test_a_rosters_column_in_a_headers_style():
    policy = parse_policy({"users": [{"user": ALICE, "Lease.PCI Hours": "12"}]})
    assert policy.record(ALICE).document["lease"] == {"pci-hours": 12}


@pytest.mark.parametrize("lease", [0, -1, True, "3 days", {"days": 3}, {"hours": 0}, [72], 10**6])
def test_a_bad_lease_is_refused(lease):
    with pytest.raises(PolicyError, match="lease"):
        parse_policy({"users": {ALICE: {"lease": lease}}})


@pytest.mark.parametrize(("hours", "notice"), [(72, 18), (240, 24)])
def test_a_guest_is_warned_then_shut_down_and_nothing_else(tmp_path, hours, notice):
    guests = [running(100, onboot=1), guest(101), running(102, "uq-bob"), running(103, None)]
    site = Leases(guests, POLICY | {"users": {ALICE: {"lease": hours}, BOB: {"lease": "unlimited"}}})
    site.options = {"audit_log": str(log := tmp_path / "audit.jsonl")}
    config = dict(site.cluster.guests[100].config)
    assert (site.acts((hours - notice) * HOUR - 30), site.writes) == (NOTHING, [])
    assert (site.acts(600, check_mode=True), site.writes) == (WARNED, [])
    assert site.acts() == WARNED
    assert site.lease().end == pytest.approx(NOON + hours * HOUR, abs=2)
    assert (site.acts(notice * HOUR - 600), site.writes) == (NOTHING, [])
    preview = site.reclaim(60, check_mode=True)
    assert (preview["changes"], site.writes) == ({ALICE: ["shut down guest 100"]}, [])
    assert site.reclaim()["changes"] == preview["changes"]
    assert (site.up, site.cluster.guests[100].config, site.stored) == ([102, 103], config, {})
    assert (site.acts(), site.writes) == (NOTHING, [])  # the cluster's list still has it running
    logged = [json.loads(line) for line in log.read_text().splitlines()]
    assert [each["actions"] for each in logged] == [["warn guest 100"], ["shut down guest 100"]]
    site.power("start")
    assert (site.acts((hours - notice) * HOUR - 30), site.acts(60)) == (NOTHING, WARNED)


def test_a_lease_on_a_guest_that_has_run_for_months_gives_it_the_time_of_a_warning():
    site = Leases(policy=POLICY | {"defaults": QUOTA})
    site.cluster.advance(90 * DAY)
    site.provision(policy=POLICY)
    assert site.lease().end == site.cluster.now + 18 * HOUR
    assert [site.acts(), site.acts(18 * HOUR - 1), site.acts(1)] == [WARNED, NOTHING, ENDED]


def test_after_a_week_with_no_timer_only_the_warned_are_stopped():
    site = Leases([running(100), guest(101)])
    site.acts(54 * HOUR)
    site.power("start", 101)
    assert [site.acts(7 * DAY), site.acts(17 * HOUR), site.acts(HOUR)] == [([101], [100]), NOTHING, ([], [101])]


@pytest.mark.parametrize(("hours", "after", "acts"), [(200, 0, NOTHING), (10, -HOUR, NOTHING), (10, 0, ENDED)])
def test_a_changed_lease_never_ends_before_the_time_that_was_named(hours, after, acts):
    site = Leases()
    site.acts(54 * HOUR)
    site.provision(policy=POLICY | {"defaults": QUOTA | {"lease": hours}})
    assert site.acts(18 * HOUR + after) == acts


def test_paused_and_ha_guests_and_containers_are_shut_down():
    site = overdue(
        [running(100, status="paused"), running(101) | {"ha": True}, running(102, kind="lxc")], task_seconds=20
    )
    assert site.acts() == ([], [100, 101, 102])
    assert (site.up, site.cluster.guests[101].ha_state) == ([], "stopped")


@pytest.mark.parametrize("renewed", [False, True])
def test_a_locked_guest_stops_no_other_and_can_be_renewed(renewed):
    site = overdue([running(100), running(101)])
    site.cluster.guests[100].config["lock"] = "backup"
    result = site.reclaim()
    assert (result["failed"], result["ended"], "locked (backup)" in result["warnings"][0]) == (False, [101], True)
    assert (site.acts(600), site.writes) == (NOTHING, [])
    if renewed:
        site.renew()
    del site.cluster.guests[100].config["lock"]
    assert site.acts() == (NOTHING if renewed else ENDED)


def test_a_shutdown_that_fails_leaves_the_guest_free_to_be_renewed():
    site = overdue([running(100), running(101)])
    site.cluster.fail_next_task("VM is locked (backup)")
    result = site.reclaim()
    assert (result["ended"], "guest 100: VM is locked" in result["msg"]) == ([101], True)
    site.renew()
    assert (site.acts(), site.up) == (NOTHING, [100])


def test_a_guest_on_an_offline_node_stops_no_other_and_is_warned_anew():
    site = overdue([running(100, node="node2"), running(101)])
    site.cluster.set_online("node2", False)
    result = site.reclaim()
    assert (result["failed"], result["ended"], "guest 100" in result["warnings"][0]) == (False, [101], True)
    site.cluster.set_online("node2", True)
    assert [site.acts(60), site.acts(18 * HOUR)] == [WARNED, ENDED]


@pytest.mark.parametrize("how", ["transfer", "reuse", "restart"])
def test_a_warning_is_not_inherited(how):
    site = overdue()
    if how == "transfer":
        site.cluster.call("PUT", "/pools", poolid="uq-bob", vms="100", **{"allow-move": 1})
    else:
        site.power("stop")
        if how == "reuse":
            site.cluster.call("DELETE", "/nodes/node1/qemu/100")
            site.cluster.call("POST", "/nodes/node1/qemu", vmid=100, pool="uq-alice")
        site.power("start")
    assert site.acts() == (WARNED if how == "transfer" else NOTHING)
    if how != "transfer":
        assert site.acts(100 * HOUR) == WARNED
    assert [site.acts(18 * HOUR - 1), site.acts(1)] == [NOTHING, ENDED]


def test_renewals_begin_the_lease_anew_and_do_not_pile_up():
    site = Leases()
    for hours in (10, 10, 60):
        site.acts(hours * HOUR)
        assert site.renew().end == site.cluster.now + 72 * HOUR
        assert len([name for name in site.stored if name.startswith("v100")]) == 1
    site.requests.clear()
    site.renew()
    assert site.writes == []
    assert [site.acts(54 * HOUR - 1), site.acts(1), site.acts(18 * HOUR)] == [NOTHING, WARNED, ENDED]


def test_many_renewals_are_moved_into_the_ledger(monkeypatch):
    monkeypatch.setattr(due, "MOST_RENEWALS_LEFT", 3)
    site = Leases(map(running, (100, 101, 102)))
    site.cluster.advance(50 * HOUR)
    ends = [site.renew(vmid).end for vmid in site.up]
    assert (site.acts(HOUR), list(site.stored)) == (NOTHING, ["page-1"])
    assert [site.lease(vmid).end for vmid in site.up] == ends


def test_pci_hours_are_for_guests_with_a_device_and_have_no_renewal():
    lease = {"lease": {"pci-hours": 12}, "pci": {"a100": 1}}
    site = Leases([running(100, hostpci0="mapping=a100"), running(101)], POLICY | {"users": {ALICE: lease}}, GPU)
    assert site.acts(9 * HOUR) == WARNED
    with pytest.raises(RefusedError, match=r"cannot be renewed. It ends at 2027-06-0"):
        site.renew()
    assert (site.acts(3 * HOUR), site.up) == (ENDED, [101])


def test_a_guest_with_a_shorter_lease_inherits_no_warning_with_its_vmid():
    lease = {"lease": {"hours": 336, "pci-hours": 12}, "pci": {"a100": 1}}
    site = Leases(None, POLICY | {"users": {ALICE: lease}}, GPU)
    assert site.acts(312 * HOUR) == WARNED
    site.power("stop")
    site.cluster.call("DELETE", "/nodes/node1/qemu/100")
    site.cluster.call("POST", "/nodes/node1/qemu", vmid=100, pool="uq-alice", hostpci0="mapping=a100")
    site.power("start")
    assert [site.acts(HOUR), site.acts(8 * HOUR), site.acts(3 * HOUR)] == [NOTHING, WARNED, ENDED]


def test_a_lease_that_is_shortened_keeps_the_time_that_its_warning_named():
    site = Leases()
    assert site.acts(54 * HOUR) == WARNED
    site.provision(policy=POLICY | {"defaults": QUOTA | {"lease": 4}})
    assert [site.acts(HOUR), site.acts(16 * HOUR), site.acts(HOUR)] == [NOTHING, NOTHING, ENDED]


GPU = {"mappings": {"a100": ["node1"]}}


def at_request(number, action):
    """For `before_call`: do that just before the request with this number."""
    count, outcome = itertools.count(), []
    return outcome, lambda *_request: outcome.append(action()) if next(count) == number else None


def told(site, before_call=None):
    try:
        return bool(site.renew(before_call=before_call))
    except RefusedError:
        return False


@pytest.mark.parametrize("interrupted", ["reclaim", "renewal"])
def test_whoever_wins_the_race_with_a_shutdown_the_user_is_told_the_truth(interrupted):
    winners = set()
    for number in itertools.count():
        site = overdue(task_seconds=1)
        if interrupted == "reclaim":
            answers, hook = at_request(number, lambda site=site: told(site))
            site.acts(before_call=hook)
        else:
            ran, hook = at_request(number, site.acts)
            answers = [told(site, hook)][: len(ran)]
        if not answers:
            break
        site.acts(600)
        assert site.up == ([100] if answers[0] else []), number
        winners.add(answers[0])
    assert winners == {True, False}


def busy_site():
    site = Leases([running(100), running(101), guest(102)], task_seconds=1)
    site.acts(54 * HOUR)
    site.renew(101)
    site.power("start", 102)
    site.cluster.advance(60 * HOUR)
    return site


def test_two_runs_that_overlap_do_nothing_twice_and_skip_nothing():
    for number in itertools.count():
        site = busy_site()
        second, hook = at_request(number, site.acts)
        first = site.acts(before_call=hook)
        if not second:
            break
        assert (sorted(first[0] + second[0][0]), first[1] + second[0][1]) == ([101, 102], [100]), number
        assert (shutdowns(site), list(site.stored)) == ([100], ["page-1"])
    assert number > 20


def test_a_run_that_is_killed_at_any_request_is_finished_by_a_later_one(tmp_path):
    for number in itertools.count():
        site, log = busy_site(), tmp_path / f"{number}.jsonl"
        site.options = {"audit_log": str(log)}
        try:
            site.acts(before_call=kill_at(number))
            break
        except Killed:
            site.acts()
        site.acts(1200)
        assert (shutdowns(site), site.up) == ([100], [101, 102]), number
        assert "shut down guest 100" in log.read_text(), number
        assert [site.acts(11 * HOUR), site.acts(7 * HOUR), site.stored] == [NOTHING, ([], [101, 102]), {}]
    assert number > 20


def test_shutdowns_go_in_waves(monkeypatch):
    monkeypatch.setattr(leases, "WAVE", 2)
    site, most = overdue(map(running, range(100, 105))), []
    site.acts(before_call=lambda *_request: most.append(sum(name.startswith("v") for name in site.stored)))
    assert (site.up, max(most)) == ([], 2)


def test_five_thousand_guests():
    users = {f"s{number}@pve": {} for number in range(250)}
    nodes = {"nodes": {f"node{number}": {} for number in range(1, 17)}}
    guests = [running(1000 + each, f"uq-s{each % 250}", node=f"node{1 + each % 16}") for each in range(5000)]
    lease = {"lease": {"hours": 72, "pci-hours": 12}}
    site = Leases(guests, {"defaults": QUOTA | lease, "users": users}, nodes)
    before = site.cluster.config.size
    assert (site.acts(HOUR), site.writes) == (NOTHING, [])
    assert len(site.requests) <= 20
    assert len(site.acts(60 * HOUR)[0]) == 5000
    assert len(site.writes) <= 12
    assert site.cluster.config.size - before < 25 * 5000
    assert (site.acts(HOUR), site.writes) == (NOTHING, [])
    assert len(site.requests) <= 20


def test_a_nearly_full_user_cfg_is_not_filled(monkeypatch):
    site = Leases()
    monkeypatch.setattr(size, "LIMIT", site.cluster.config.size)
    assert "no room to store leases" in site.reclaim(60 * HOUR)["msg"]
    assert site.stored == {}


def test_a_locked_accounts_guests_are_stopped_once_even_if_one_is_out_of_reach():
    policy = {"defaults": QUOTA, "users": {ALICE: {"expires": "2027-06-01"}}}
    site = Leases([running(100, onboot=1), running(101, node="node2")], policy)
    site.cluster.set_online("node2", False)
    assert site.reclaim(DAY, check_mode=True)["locked"] == [ALICE]
    result = site.reclaim()
    assert (result["failed"], result["locked"], site.up) == (True, [ALICE], [101])
    assert site.privileges(ALICE, "/vms/100") == {"Pool.Audit", "VM.Audit"}
    site.power("start")
    site.cluster.set_online("node2", True)
    assert site.reclaim(600)["changes"] == {ALICE: ["shut down guest 101"]}
    assert (site.acts(600), site.writes, site.up) == (NOTHING, [], [100])
    site.provision(policy=policy | {"users": {ALICE: {"expires": "2027-06-03"}}})
    assert (site.reclaim(3 * DAY)["locked"], site.up) == ([ALICE], [])


def test_an_account_that_cannot_be_locked_holds_up_no_lease():
    site = overdue(policy=POLICY | {"users": {ALICE: {}, BOB: {"expires": "2027-06-03"}}})

    def refuse(method, path, _params):
        if path == "/cluster/sdn/vnets" or (method, path) == ("PUT", "/access/acl"):
            raise ApiError(method, path, 403, "Permission check failed")

    result = site.reclaim(before_call=refuse)
    assert (result["failed"], result["locked"], result["ended"]) == (True, [], [100])
    assert site.reclaim()["locked"] == [BOB]


def test_only_the_chosen_policies_are_acted_on():
    site = overdue()
    assert (site.acts(policies=["chemistry"]), site.acts(policies=["physics"])) == (NOTHING, ENDED)


def test_a_retired_vmid_with_no_backup_left_is_freed():
    site = Leases()
    line = 'userquota/3 retired {"account":"alice@ldap","storages":[]}'
    for pool, comment in (("uq/retired", ""), ("uq/retired/v200", line)):
        site.cluster.call("POST", "/pools", poolid=pool, comment=comment)
    assert site.reclaim()["changes"] == {ALICE: ["free VMID 200, whose last backup has gone"]}
    assert "uq/retired/v200" not in site.pools


@pytest.mark.parametrize("nodes", [4, 16])
def test_a_retired_vmid_does_not_make_an_idle_run_list_every_nodes_backups(nodes):
    site = Leases(state={"nodes": {f"node{number + 1}": {} for number in range(nodes)}})
    line = 'userquota/3 retired {"account":"alice@ldap","storages":["local"]}'
    for pool, comment in (("uq/retired", ""), ("uq/retired/v200", line)):
        site.cluster.call("POST", "/pools", poolid=pool, comment=comment)
    assert (site.acts(), len(site.requests) <= 20) == (NOTHING, True)
    assert (site.acts(60 * HOUR), "uq/retired/v200" in site.pools) == (([100], []), False)


PAGE = 'userquota/3 leases {"entries":"g100.e9dbe2.0.6c029c40 e102.e9dbe2.6bfef7c0 l0123456789.6bfef7c0.0 n0123456789"}'
RENEWAL = 'userquota/3 lease {"at":1811854800,"kind":"renewed","owner":15326178}'


@pytest.mark.parametrize(
    ("page", "renewal", "acts"),
    [
        (PAGE, "", ENDED),
        (PAGE, RENEWAL, WARNED),
        (PAGE[:-20], "", WARNED),
        (PAGE.replace(".0.", ".x."), "", WARNED),
        (PAGE, RENEWAL[:-20], WARNED),
    ],
)
def test_the_stored_format_and_that_damage_stops_nobody(page, renewal, acts):
    site = Leases()
    stored = {"": "", "/page-1": page} | ({"/v100-1": renewal} if renewal else {})
    for name, line in stored.items():
        if f"uq/leases{name}" not in site.pools:
            site.cluster.call("POST", "/pools", poolid=f"uq/leases{name}", comment=line)
    site.cluster.advance(72 * HOUR)
    assert site.acts(30 * 60) == acts


def test_a_newer_format_stops_the_run():
    site = overdue()
    site.cluster.call("PUT", "/pools", poolid="uq/leases/page-1", comment=PAGE.replace("/3", "/99"))
    assert ("upgrade userquota.core" in site.reclaim()["msg"], site.writes) == (True, [])


def test_the_modules_example():
    [task] = yaml.safe_load(pve_reclaim.EXAMPLES)
    assert Leases().acts(**task["userquota.core.pve_reclaim"]) == NOTHING
