"""Uninstalling leaves nothing of ours, and everybody's privileges as they were."""

import contextlib
import json
import re
from itertools import count

import pytest
import yaml

from ansible_collections.userquota.core.plugins.modules import pve_expiry, pve_uninstall
from tests.integration.provisioning.test_provision_playbooks import (
    PRIVATE,
    PROVISION,
    Nodes,
    succeeded,
    unreachable_ssh,
)
from tests.support.lab import ALICE, BOB, creation, decide, guest
from tests.support.pages import code_blocks
from tests.support.provisioning import QUOTA, Site

CY, DEE, EVE, GONE = "cy@ldap", "dee@ldap", "eve@ldap", "gone@ldap"
PEOPLE = (ALICE, BOB, CY, DEE, EVE, GONE, f"{ALICE}!own")
POLICY = {
    "private-storage": {"parent": "tank/users"},
    "defaults": QUOTA | {"allowed-bridges": ["vmbr0"], "templates": [900], "private-disk-gib": 10},
    "users": {ALICE: {}, BOB: {"access": "gated"}, DEE: {"expires": "2020-01-01"}, EVE: {}, GONE: {}},
    "projects": {"lab": {"members": [BOB], "member-groups": ["vision"], "managers": [ALICE]}},
}
GUESTS = {100: ALICE, 200: BOB, 300: CY}
PATHS = [
    *(f"/vms/{vmid}" for vmid in (100, 200, 300, 400, 900, 999)),
    *("/", "/pool/uq-alice", "/pool/uq-alice/sub", "/pool/uq-lab", "/storage/uq-alice", "/storage/tank"),
    *("/sdn/zones/localnetwork/vmbr0", "/sdn/zones/localnetwork/vmbr0/20"),
]


class Killed(BaseException):
    pass


def used(tmp_path, start=None):
    users, guests = {ALICE: {"tokens": {"own": {}}}}, [guest(900, None, template=1)]
    state = {"groups": {"vision": [CY]}, "users": users, "guests": guests}
    pve = start and start(state)
    site = Site(state, pve and pve.cluster)
    site.pve = pve
    site.provision(policy=POLICY)
    call = site.cluster.call
    call("POST", "/nodes/node1/qemu", ALICE, vmid=100, pool="uq-alice", scsi0="uq-alice:1")
    for vmid, pool in ((200, "uq-bob"), (300, "uq-lab"), (400, "uq-dee")):
        call("POST", "/nodes/node1/qemu", vmid=vmid, pool=pool)
    site.provision(users=[GONE], state="absent", disable_users=True)
    assert site.run(pve_expiry)["changed"]
    for name, more in (("ci", {}), ("gateway", {"manage_guests": False, "read_backups": True})):
        assert site.account(user=f"{name}@pve", secret_file=str(tmp_path / name), **more)["changed"]
    assert decide(site.client(), **creation(500)).admitted
    call("PUT", "/access/acl", path="/vms/100", roles="UQ-VMUser", tokens=f"{ALICE}!own")
    call("PUT", "/pools", poolid="uq-lab", comment=f"Room 12. {site.pools['uq-lab']}")
    # What some later feature may add.
    call("POST", "/access/roles", roleid="UQ-Later", privs="Pool.Allocate")
    for pool in ("uq/later", "uq/later/one"):
        call("POST", "/pools", poolid=pool)
    call("PUT", "/access/acl", path="/pool/uq/later", roles="UQ-Later", users=ALICE)
    return site


def privileges(site):
    return {(who, path): site.privileges(who, path) for who in PEOPLE for path in PATHS}


def traces(site):
    everything = (site.state, site.get("/access/users", full=1))
    return [
        word
        for word in ("UQ-", "userquota", "'uq'", "uq/", "/uq'", "ci@pve", "gateway@pve")
        if word in repr(everything)
    ]


def test_nothing_of_ours_is_left_and_every_guest_is_still_its_owners(tmp_path):
    site = used(tmp_path)
    before, state = privileges(site), site.state
    planned = site.run(pve_uninstall, check_mode=True, diff=True)
    assert (planned["changed"], site.state, site.writes) == (True, state, [])
    assert (site.run(pve_uninstall, state="checked")["changed"], site.writes) == (False, [])

    (task,) = yaml.safe_load(pve_uninstall.EXAMPLES)
    done = site.run(pve_uninstall, **task["userquota.core.pve_uninstall"])
    assert (done["failed"], done["changes"], done["warnings"]) == (False, planned["changes"], [])
    assert (traces(site), privileges(site)) == ([], before)
    assert site.pools == {"uq-alice": "", "uq-bob": "", "uq-dee": "", "uq-lab": "Room 12."}
    assert set(site.storages) == {"local", "tank", "uq-alice"}
    assert {row["userid"]: row["enable"] for row in site.get("/access/users")} == {
        **dict.fromkeys((ALICE, BOB, CY, DEE, EVE, "root@pam"), 1),
        GONE: 0,
    }
    assert done["kept"]["datasets"] == [{"node": "node1", "parent": "tank/users", "names": {ALICE: "uq-alice"}}]
    for vmid, owner in GUESTS.items():
        site.cluster.call("POST", f"/nodes/node1/qemu/{vmid}/status/start", owner)
    assert site.cluster.handle("POST", "/nodes/node1/qemu/400/status/start", {}, DEE).status == 403
    assert (site.run(pve_uninstall)["changed"], site.writes) == (False, [])


def test_a_kill_at_any_write_changes_nobodys_privileges_and_the_next_run_finishes(tmp_path):
    whole = used(tmp_path)
    before = privileges(whole)
    whole.run(pve_uninstall)
    for last in count():
        site = used(tmp_path / str(last))

        def kill(*_request, site=site, last=last):
            if len(site.writes) > last:
                raise Killed

        with contextlib.suppress(Killed):
            site.run(pve_uninstall, client=site.client(before_call=kill))
            break
        assert privileges(site) == before
        assert not site.run(pve_uninstall)["failed"]
        assert site.state == whole.state
    assert last > 40


def test_without_keep_access_people_have_only_what_others_granted_and_nobody_gains(tmp_path):
    site = used(tmp_path)
    site.cluster.call("PUT", "/access/acl", path="/pool", roles="PVEVMAdmin", users=DEE)
    before = privileges(site)
    (warning,) = site.run(pve_uninstall, keep_access=False)["warnings"]
    assert (traces(site), site.acl) == ([], {(DEE, "PVEVMAdmin", "/pool", 1), (DEE, "Kept-Viewer", "/pool/uq-dee", 0)})
    assert warning.startswith(f"{DEE}: keeps a copy of UQ-Viewer on /pool/uq-dee")
    assert [key for key, now in privileges(site).items() if set(now) - set(before[key])] == []


def test_what_is_somebody_elses_stays_as_it_is(tmp_path):
    site = used(tmp_path)
    call = site.cluster.call
    call("POST", "/access/roles", roleid="Kept-VMUser", privs="Sys.Modify")
    call("PUT", "/access/acl", path="/nodes", roles="PVEAuditor", users="ci@pve")
    call("PUT", "/access/acl", path="/pool/uq-eve", roles="PVEAuditor", users=BOB)
    call("POST", "/nodes/node1/qemu", vmid=999, pool="uq/later")
    before = privileges(site)
    assert not site.run(pve_uninstall)["failed"]
    assert (privileges(site), site.state["roles"]["Kept-VMUser"]) == (before, "Sys.Modify")
    assert ("ci@pve" in site.users, "gateway@pve" in site.users) == (True, False)
    assert [site.pools.get(pool) for pool in ("uq-eve", "uq", "uq/later", "uq/holds")] == ["", "", "", None]


def test_nobody_gets_at_the_backups_of_a_deleted_guest_by_taking_its_vmid():
    site = Site({"volumes": {"local:backup/vzdump-qemu-500-2027_01_01-00_00_00.vma": 1}})
    site.provision(policy={"users": {ALICE: QUOTA, BOB: QUOTA}})
    site.cluster.call("POST", "/nodes/node1/qemu", BOB, vmid=200, pool="uq-bob")
    site.cluster.call("POST", "/pools", poolid="uq/retired")
    for vmid in (500, 501):
        line = f'userquota/3 retired {{"account":"{ALICE}","storages":["local"]}}'
        site.cluster.call("POST", "/pools", poolid=f"uq/retired/v{vmid}", comment=line)
    (warning,) = site.run(pve_uninstall, check_mode=True)["warnings"]
    assert (warning.startswith("The deleted guests 500 may still have backups"), site.writes) == (True, [])
    assert not site.run(pve_uninstall)["failed"]
    taken = [site.cluster.handle("POST", "/nodes/node1/qemu", {"vmid": v, "pool": "uq-bob"}, BOB) for v in (500, 501)]
    assert [reply.status for reply in taken] == [500, 200]
    assert (traces(site), set(site.privileges(BOB, "/vms/500"))) == ([], set())
    assert not site.run(pve_uninstall)["changed"]


def test_an_offline_node_keeps_the_storages_that_it_may_have_volumes_on():
    site = Site({"nodes": {"node1": {}, "node2": {}}})
    site.provision(policy={**POLICY, "users": {ALICE: {}}, "projects": {}})
    site.cluster.set_online("node2", False)
    (warning,) = site.run(pve_uninstall)["warnings"]
    assert ("/storage/uq-alice stays" in warning, "uq-alice" in site.storages, traces(site)) == (True, True, [])


@pytest.mark.parametrize(
    ("comment", "refused"), [("userquota/3 eve@ldap {", False), ("userquota/99 eve@ldap {}", True)]
)
def test_a_damaged_record_goes_and_a_newer_one_stops_the_run(tmp_path, comment, refused):
    site = used(tmp_path)
    site.cluster.call("PUT", "/pools", poolid="uq-eve", comment=comment)
    assert (site.run(pve_uninstall)["failed"], site.writes == [], traces(site) != []) == (refused,) * 3


def test_the_playbook_takes_the_timers_and_the_datasets_marks_too(start_pve, tmp_path):
    site, nodes, machine = used(tmp_path, start_pve), Nodes(tmp_path, "node1"), tmp_path / "machine"
    marked = {f"tank/users/uq-{name}": {"userquota.core:owner": f"1:{name}@ldap"} for name in ("alice", "eve")}
    nodes.file("node1").write_text(json.dumps({"tank": {}, "tank/users": {}, **marked}))
    # No name here is that of a unit on the machine that runs the tests.
    options = {"ansible_become": False, "__pve_gateway_port_unit": "no-such-unit.service"}
    for role, name in (("quota_audit_timer", "audit"), ("pve_reclaim_timer", "reclaim")):
        options |= {f"{role}_dir": str(machine / name), f"{role}_unit_dir": str(machine), f"{role}_start": False}
        (machine / name).mkdir(parents=True)
        for file in (f"userquota-{name}.timer", f"userquota-{name}.service", f"{name}/environment"):
            (machine / file).touch()
    (command,) = code_blocks("docs/tickets.md", "sh", "We no longer want quotas")
    arguments = (*command.split()[1:], nodes.inventory(), "-e", json.dumps(options))

    done = site.pve.playbook(*arguments)
    files = [path for path in machine.rglob("*") if path.is_file()]
    assert (done.returncode, traces(site), files) == (0, [], []), done.stdout
    assert re.search("Lift the rule.*Check or remove.*Stop the timer.*Remove the gateways", done.stdout, re.DOTALL)
    assert json.loads(nodes.file("node1").read_text()) == {"tank": {}, "tank/users": {}, "tank/users/uq-alice": {}}


def test_the_role_clears_every_node_after_a_play_has_provisioned(start_pve):
    pve = start_pve({"nodes": {"node1": {}, "node2": {}}})
    nodes, playbook = Nodes(pve.folder, "node1", "node2"), pve.folder / "both.yml"
    disk = {"tank/users/uq-alice/vm-100-disk-0": {"type": "volume"}}
    inventory = nodes.inventory(**PRIVATE, pve_quotas_users={ALICE: {}, BOB: {}})
    succeeded(pve.playbook(PROVISION, inventory))
    nodes.file("node1").write_text(json.dumps(json.loads(nodes.file("node1").read_text()) | disk))
    pve.cluster.call("POST", "/nodes/node1/storage/uq-alice/content", vmid=100, filename="vm-100-disk-0", size="1M")
    roles = ["userquota.core.pve_quotas", "userquota.core.pve_uninstall"]
    playbook.write_text(yaml.safe_dump([{"hosts": "pve_nodes", "gather_facts": False, "roles": roles}]))

    succeeded(pve.playbook(playbook, inventory))
    assert nodes.quotas("node1") == nodes.quotas("node2") == {"uq-alice": 1}
    assert "userquota.core:owner" not in nodes.file("node1").read_text() + nodes.file("node2").read_text()


def test_a_check_changes_no_node_and_one_that_is_down_leaves_no_other_marked(start_pve):
    pve = start_pve({"nodes": {"node1": {}, "node2": {}}})
    nodes, playbook = Nodes(pve.folder, "node1", "node2"), pve.folder / "uninstall.yml"
    succeeded(pve.playbook(PROVISION, nodes.inventory(**PRIVATE, pve_quotas_users={ALICE: {}, BOB: {}})))
    pve.cluster.call("POST", "/nodes/node1/storage/uq-alice/content", vmid=100, filename="vm-100-disk-0", size="1M")
    play = {"hosts": "pve_nodes", "gather_facts": False, "roles": ["userquota.core.pve_uninstall"]}
    playbook.write_text(yaml.safe_dump([play]))
    before = nodes.file("node2").read_text()

    succeeded(pve.playbook(playbook, nodes.inventory(), "--check"))
    assert nodes.file("node2").read_text() == before

    nodes.hosts["node1.example"] = {"ansible_ssh_executable": str(unreachable_ssh(pve.folder))}
    run = pve.playbook(playbook, nodes.inventory())
    assert (run.returncode != 0, run.stdout.count(" : Update the private datasets")) == (True, 2), run.stdout
    assert (nodes.quotas("node2"), "owner" in nodes.file("node2").read_text()) == ({"uq-alice": 1}, False)
