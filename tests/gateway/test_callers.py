"""Who is calling, who pays, and what a caller may learn."""

import re

import pytest
from proxmoxer import ProxmoxAPI, ResourceException

from tests.gateway.campus import ALICE, BOB, BOSS, CREATE, PASSWORD, PIPELINE, QUOTA, VISITOR
from tests.support.harness import SECRET, run_module, run_playbook
from tests.support.lab import guest, holds_in

VM = "/nodes/node1/qemu/100"
LAB_IS_FULL = "This does not fit in the quota of project lab. CPU cores: 2 of 3 in use"
LAB = {"projects": {"lab": {**QUOTA, "members": [ALICE, VISITOR], "cores": 3}}}
BACKUP = "local:backup/vzdump-qemu-100-2026_01_01-00_00_00.vma"


def own_requests(campus):
    return [request for request in campus.pve.server.requests if request.identity == "gateway@pve!pipeline"]


def test_a_wrong_credential_is_turned_away_before_anything_is_read(campus):
    gateway = campus.open(guests=[guest(100)]).gateway
    forged, without_csrf, wrong_csrf = (gateway.login(ALICE, PASSWORD) for _ in range(3))
    forged.headers["Cookie"] = forged.headers["Cookie"].replace("alice%40pve", "root%40pam")
    del without_csrf.headers["CSRFPreventionToken"]
    wrong_csrf.headers["CSRFPreventionToken"] = "0"
    tokens = [gateway.token(f"{ALICE}!cli", "guess"), gateway.token("root@pam!demo", "guess"), gateway.token("", "")]

    for session in (gateway.anonymous(), forged, without_csrf, wrong_csrf, *tokens):
        for api_format in ("json", "extjs"):
            assert session.post(f"/api2/{api_format}{CREATE}", data={"vmid": 200}).status_code == 401
            assert session.post(f"/api2/{api_format}{VM}/monitor").status_code == 401
        assert session.api("POST", f"{VM}/status/stop").status_code == 401

    assert own_requests(campus) == []
    assert gateway.audit == []
    assert set(campus.applied) == {"POST /access/ticket"}


@pytest.mark.parametrize(
    ("call", "params"),
    [
        (f"POST {CREATE}", {"vmid": 200, "pool": "uq-alice"}),
        (f"POST {CREATE}", {"vmid": 200, "pool": "uq-alice", "cores": 64}),
        (f"POST {CREATE}", {"vmid": 200, "pool": "uq-nobody"}),
        (f"POST {CREATE}", {"vmid": 100, "archive": BACKUP, "force": 1}),
        (f"POST {CREATE}", {"vmid": 200, "archive": BACKUP}),
        (f"POST {CREATE}", {"vmid": 200, "scsi0": "tank:0,import-from=tank:vm-100-disk-0"}),
        (f"PUT {VM}/config", {"cores": 64}),
        ("PUT /nodes/node1/qemu/999/config", {"cores": 64}),
        ("PUT /nodes/node1/qemu/101/config", {"scsi1": "tank:vm-100-disk-0"}),
        ("PUT /nodes/node1/qemu/101/config", {"cdrom": "tank:vm-100-disk-0"}),
        ("PUT /nodes/node1/qemu/101/config", {"scsi1": "tank:0,import-from=local:import/secret.qcow2"}),
        (f"POST {VM}/snapshot", {"snapname": "mine"}),
        (f"POST {VM}/clone", {"newid": 200}),
        ("POST /nodes/node1/qemu/101/clone", {"newid": 200, "pool": "uq-alice"}),
        ("POST /nodes/node1/qemu/101/move_disk", {"disk": "scsi0", "target-vmid": 100}),
        (f"POST {VM}/status/start", {}),
        ("POST /nodes/node1/startall", {"vms": "100,101"}),
        ("POST /nodes/node1/vzdump", {"pool": "uq-alice"}),
        ("POST /nodes/node1/storage/tank/content", {"vmid": 100, "filename": "vm-100-x", "size": "9G"}),
        ("PUT /pools", {"poolid": "uq-alice", "vms": "101", "allow-move": 1}),
    ],
)
def test_without_a_right_on_her_pool_bob_holds_nothing_and_learns_nothing(campus, call, params):
    disks = [f"tank:vm-{vmid}-disk-0,size=77G" for vmid in (100, 101)]
    guests = [guest(100, cores=7, scsi0=disks[0]), guest(101, "uq-bob", scsi0=disks[1])]
    campus.open(guests=guests, volumes={BACKUP: 1, "local:import/secret.qcow2": 77 * 2**30})

    reply = campus.bob.api(*call.split(), **params)

    assert reply.status_code == 403
    assert re.fullmatch(r"Permission check failed \(/[\w/-]+, [\w.|]+\)", reply.reason)
    assert campus.pve.writes == []


def test_a_guest_that_is_shared_is_paid_by_its_owner_whose_figures_stay_hers(campus):
    campus.open(guests=[guest(100, cores=6)], acl=[{"path": "/vms/100", "user": BOB, "role": "PVEVMAdmin"}])

    campus.bob.data("PUT", f"{VM}/config", cores=8)
    reply = campus.bob.api("PUT", f"{VM}/config", cores=9)

    assert (reply.status_code, campus.config(100)["cores"]) == (400, 8)
    assert "quota" in reply.reason
    assert not re.search(r"\d|alice", reply.text)
    assert "8 of 8 are in use" in campus.gateway.audit[-1]["message"]


def test_a_token_has_no_more_rights_than_proxmox_gives_it(campus):
    campus.open().cluster.call("POST", f"/access/users/{ALICE}/token/idle", privsep=1)
    secret = campus.cluster.config.users[ALICE].tokens["idle"].secret

    assert campus.gateway.token(f"{ALICE}!idle", secret).api("POST", CREATE, vmid=200).status_code == 403
    assert campus.pve.writes == []


def test_of_two_credentials_the_cookie_is_judged_and_is_the_only_one_sent(campus):
    session = campus.open().gateway.login(ALICE, PASSWORD)
    session.headers["Authorization"] = f"PVEAPIToken=root@pam!demo={SECRET}"

    assert session.api("POST", CREATE, vmid=200, cores=9).status_code == 400
    session.data("POST", CREATE, vmid=200, cores=8)

    [sent] = [request for request in campus.pve.writes if request.path == CREATE]
    assert (sent.identity, sent.headers["Authorization"]) == (ALICE, None)


def test_nobody_can_have_a_write_logged_under_another_name(campus):
    gateway = campus.open(guests=[guest(100)]).gateway
    # No UTF-8, so this header could not go on as it is, and Proxmox would take the token.
    forged = {"Cookie": b"PVEAuthCookie=PVE:bob@pve:00000000::x; a=\xe9", "CSRFPreventionToken": b"\xe9"}

    replies = [campus.alice.delete(f"/api2/json{VM}", headers=forged)]
    replies.append(campus.alice.put(f"/api2/json{VM}/config", data={"cores": 2}, headers=forged))

    assert ([reply.status_code for reply in replies], gateway.audit) == ([401, 401], [])


def test_root_and_admins_are_passed_on_and_logged(campus):
    root = campus.open().gateway.token("root@pam!demo")

    root.data("POST", CREATE, vmid=200, cores=64, pool="uq-alice")
    campus.boss.data("POST", CREATE, vmid=201, cores=64)
    campus.boss.data("POST", "/nodes/node1/qemu/201/status/stop")
    assert campus.boss.api("POST", "/nodes/node1/qemu/201/novelty").status_code == 501  # Proxmox's own answer

    assert [(line["actor"], line.get("verdict"), line["call"]) for line in campus.gateway.audit] == [
        ("root@pam!demo", "admin", f"POST {CREATE}"),
        (f"{BOSS}!cli", "admin", f"POST {CREATE}"),
        (f"{BOSS}!cli", None, "POST /nodes/node1/qemu/201/status/stop"),
        (f"{BOSS}!cli", "admin", "POST /nodes/node1/qemu/201/novelty"),
    ]
    assert campus.cluster.config.pool_of.get(201) is None


def test_an_admin_who_has_a_record_is_bound_by_it(campus):
    grants = [{"path": "/vms/100", "user": user, "role": "PVEVMAdmin"} for user in (ALICE, BOB)]
    campus.open(policy={"admins": [ALICE]}, guests=[guest(100, None)], acl=grants)

    assert "does not fit" in campus.alice.api("POST", CREATE, vmid=200, cores=9).reason
    for method, route, params in (("PUT", "config", {"cores": 2}), ("POST", "monitor", {"command": "info"})):
        hers, his = (each.api(method, f"{CREATE}/100/{route}", **params).reason for each in (campus.alice, campus.bob))
        assert hers == f"{his}. {ALICE} is an admin, but has a quota record, and so is bound like any user"


def test_a_new_guest_lands_in_the_callers_own_pool_or_the_project_that_is_named(campus):
    campus.open({"templates": [900]}, policy=LAB, guests=[guest(900, None, template=1)], pools={"plain": ""})

    campus.alice.data("POST", CREATE, vmid=200, cores=7, pool="")
    campus.alice.data("POST", "/nodes/node1/qemu/900/clone", newid=201)
    campus.visitor.data("POST", CREATE, vmid=202, cores=2, pool="uq-lab")
    campus.gateway.settle()

    assert campus.cluster.config.pool_of == {200: "uq-alice", 201: "uq-alice", 202: "uq-lab"}
    assert campus.alice.api("POST", CREATE, vmid=203, cores=2, pool="uq-lab").reason.startswith(LAB_IS_FULL)
    assert (campus.gateway.audit[-1]["user"], campus.gateway.audit[-1]["project"]) == (ALICE, "lab")
    assert campus.visitor.api("POST", CREATE, vmid=203, cores=2).reason.startswith(LAB_IS_FULL)
    assert "VM 200 already exists" in campus.bob.api("POST", CREATE, vmid=200).reason


def test_a_guest_in_no_accounts_pool_can_be_used_but_not_grown(campus):
    grants = [{"path": path, "user": ALICE, "role": "PVEVMAdmin"} for path in ("/vms/100", "/pool/plain")]
    campus.open(guests=[guest(100, None, cores=2), guest(101, "plain", cores=2)], acl=grants)

    for vmid in (100, 101):
        path = f"/nodes/node1/qemu/{vmid}"
        assert "only an admin can add" in campus.alice.api("PUT", f"{path}/config", cores=3).reason
        campus.alice.data("PUT", f"{path}/config", cores=1, name="smaller")
        campus.alice.data("POST", f"{path}/status/start")
        campus.boss.data("PUT", f"{path}/config", memory=4096)
    assert "pool plain has no quota" in campus.alice.api("POST", CREATE, vmid=200, pool="plain").reason


def test_no_restore_or_change_of_a_pool_takes_a_guest_away_from_its_quota(campus):
    grants = [{"path": f"/pool/{pool}", "user": ALICE, "role": "PVEAdmin"} for pool in ("uq-alice", "plain")]
    grants += [{**grant, "role": "PVEPoolAdmin"} for grant in grants]
    campus.open(policy=LAB, guests=[guest(100)], volumes={BACKUP: 1}, acl=grants, pools={"plain": ""})

    restore = campus.alice.api("POST", CREATE, vmid=100, archive=BACKUP, force=1, pool="uq-lab")
    removal = campus.alice.api("PUT", "/pools/uq-alice", vms="100", delete=1)
    move = campus.alice.api("PUT", "/pools", poolid="plain", vms="100", **{"allow-move": 1})

    assert "would move guest 100" in restore.reason
    assert removal.reason == move.reason
    assert "would no longer count" in move.reason
    assert campus.pve.writes == []


def test_a_guest_that_is_yet_to_join_its_pool_cannot_be_sent_to_one_with_no_quota(campus):
    grants = [{"path": "/vms", "user": ALICE, "role": "PVEVMAdmin"}]
    grants.append({"path": "/pool/plain", "user": ALICE, "role": "PVEPoolAdmin"})
    campus.open(acl=grants, pools={"plain": ""}, task_seconds=60)
    move = {"poolid": "plain", "vms": "200", "allow-move": 1}

    assert "there is no guest 200" in campus.alice.api("PUT", "/pools", **move).reason
    campus.alice.data("POST", CREATE, vmid=200)
    assert "would no longer count" in campus.alice.api("PUT", "/pools", **move).reason


def test_the_next_vmid_is_in_the_callers_range_which_holds_in_a_project_too(campus):
    campus.open({"vmid-range": [500, 502]}, policy=LAB, guests=[guest(500)], task_seconds=60)
    alice = campus.alice

    assert alice.data("GET", "/cluster/nextid") == "501"
    assert "outside the vmid-range 500 to 502" in alice.api("GET", "/cluster/nextid", vmid=777).reason
    assert "must be from 500 to 502. Use VMID 501" in alice.api("POST", CREATE, vmid=777, pool="uq-lab").reason
    alice.data("POST", CREATE, vmid=501)
    assert alice.get("/api2/extjs/cluster/nextid?_dc=1").json() == {"data": "502", "success": 1}
    alice.data("POST", CREATE, vmid=502)
    assert "no VMID from 500 to 502 is free" in alice.api("GET", "/cluster/nextid").reason
    assert campus.gateway.anonymous().api("GET", "/cluster/nextid").status_code == 401


def test_a_pipeline_that_holds_through_the_gateway_is_charged_once(campus):
    connection = campus.open().gateway.connection(PIPELINE)
    request = {"node": "node1", "vmid": 200, "params": {"cores": 8}}

    held = run_module("quota_admit", {**connection, "user": ALICE, "request": request})
    assert (
        "8 held for a pipeline's work on guest 200 (at most 15 minutes"
        in campus.alice.api("POST", CREATE, vmid=201).reason
    )
    campus.gateway.token(PIPELINE).data("POST", CREATE, vmid=200, cores=8, pool=held["pool"])
    campus.gateway.settle()
    released = run_module("quota_admit", {**connection, "user": ALICE, "state": "released", "hold": held["hold"]})

    assert (released["changed"], holds_in(campus.cluster), campus.config(200)["cores"]) == (True, [], 8)
    assert (
        "does not fit" in campus.gateway.token(PIPELINE).api("POST", CREATE, vmid=201, cores=2, pool="uq-alice").reason
    )


@pytest.mark.parametrize("login", [{"password": PASSWORD}, {"token_name": "cli", "token_value": SECRET}])
def test_proxmoxer_works_and_shows_why_it_is_denied(campus, login):
    gateway = campus.open().gateway
    api = ProxmoxAPI("127.0.0.1", port=gateway.port, user=ALICE, verify_ssl=gateway.ca_path, timeout=120, **login)

    api.nodes("node1").qemu.post(vmid=(vmid := api.cluster.nextid.get()), cores=6)

    with pytest.raises(
        ResourceException, match=r"400 Bad Request: This does not fit in your quota. CPU cores: 6 of 8 in use"
    ):
        api.nodes("node1").qemu(vmid).config.put(cores=9)


def test_community_proxmox_works_by_itself_and_behind_quota_admit(campus, tmp_path):
    gateway = campus.open().gateway
    hers, pipelines = ({**gateway.connection(identity), "ca_path": None} for identity in (f"{ALICE}!cli", PIPELINE))
    del hers["ca_path"], pipelines["ca_path"]  # community.proxmox 1.4 has none
    hers = {**hers, "validate_certs": True, "node": "node1"}
    gated = {"community.proxmox.proxmox_kvm": {"node": "node1", "vmid": 202, "name": "gated", "cores": 5}}
    tasks = [
        {"community.proxmox.proxmox_kvm": {**hers, "vmid": 200, "name": "fits", "cores": 3}},
        {"community.proxmox.proxmox_kvm": {**hers, "vmid": 201, "name": "large", "cores": 6}, "ignore_errors": True},
        {"userquota.core.quota_admit": {**pipelines, "user": ALICE, "task": gated}},
    ]

    run = run_playbook(tasks, folder=tmp_path, env={"REQUESTS_CA_BUNDLE": gateway.ca_path})

    assert run.returncode == 0, run.stdout
    assert "CPU cores: 3 of 8 in use" in run.stdout
    assert campus.cluster.config.pool_of == {200: "uq-alice", 202: "uq-alice"}
