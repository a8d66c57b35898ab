"""Several requests under one hold, and a project as the account that pays."""

import pytest

from tests.support.lab import (
    ALICE,
    BOB,
    ROOMY,
    check,
    creation,
    denied_on,
    guest,
    holds_in,
    operation,
    state_with,
)

RECORD = {**ROOMY, "cores": 8, "disk-gib": {"tank": 40}}
WEB = guest(100, cores=4, scsi0="tank:vm-100-disk-0,size=10G")
DB = guest(101, cores=1, scsi0="tank:vm-101-disk-0,size=10G")


@pytest.fixture
def lab(start_pve):
    return lambda *guests: start_pve(state_with({ALICE: RECORD}, guests=list(guests)))


def test_creates_with_no_vmid_are_different_guests(lab):
    result = check(lab(), requests=[creation(None, cores=2)] * 3)
    assert (result["growth"]["instances"], result["growth"]["cores"], result["vmids"]) == (3, 6, [None] * 3)


def test_a_list_that_does_not_fit_whole_holds_nothing_and_says_what_is_short(lab):
    pve = lab()
    result = check(pve, requests=[creation(200 + n, cores=2) for n in range(5)], state="held")
    assert result["msg"] == "alice@ldap: 10 more cores do not fit: 0 of 8 are in use"
    assert pve.writes == []


def test_a_shrink_of_one_guest_pays_for_no_other(lab):
    result = check(lab(WEB), requests=[operation("update", cores=1), creation(cores=7)])
    assert (denied_on(result), result["growth"]["cores"]) == (["cores total"], 7)


def test_each_request_is_priced_on_what_the_earlier_ones_leave(lab):
    requests = [
        creation(cores=2, scsi0="tank:4"),
        operation("resize", 200, disk="scsi0", size="+2G"),
        operation("update", 200, sockets=2),
        operation("clone", 200, newid=201),
    ]
    result = check(lab(), requests=requests)
    assert (result["growth"]["cores"], result["growth"]["disk_gib"]) == (8, {"tank": 12})
    assert result["vmids"] == [200, 200, 200, 201]


def test_a_guest_is_charged_its_highest_point(lab):
    assert (
        check(lab(WEB), requests=[operation("update", cores=7), operation("update", cores=2)])["growth"]["cores"] == 3
    )


def test_a_guest_that_shrinks_and_grows_back_keeps_its_room(lab):
    pve = lab(WEB)
    assert check(pve, requests=[operation("update", cores=1), operation("update", cores=4)], state="held")["hold"]
    pve.cluster.call("PUT", "/nodes/node1/qemu/100/config", cores=1)
    assert [check(pve, request=creation(cores=cores))["admitted"] for cores in (4, 5)] == [True, False]


@pytest.mark.parametrize("done", range(4))
def test_a_retried_list_is_not_blocked_by_its_own_earlier_hold(lab, done):
    pve = lab(WEB, DB)
    requests = [
        operation("resize", disk="scsi0", size="20G"),
        operation("update", 101, cores=2),
        creation(cores=2, scsi0="tank:10"),
    ]
    calls = [
        ("PUT", "/nodes/node1/qemu/100/resize", {"disk": "scsi0", "size": "20G"}),
        ("PUT", "/nodes/node1/qemu/101/config", {"cores": 2}),
        ("POST", "/nodes/node1/qemu", {"vmid": 200, "cores": 2, "scsi0": "tank:10", "pool": "uq-alice"}),
    ]
    assert check(pve, requests=requests, state="held")["hold"]
    for method, path, params in calls[:done]:
        pve.cluster.call(method, path, **params)
    assert denied_on(check(pve, requests=requests, state="held")) == []
    assert denied_on(check(pve, request=creation(201, scsi0="tank:1"))) == ["cores total", "disk.tank total"]


def test_a_relative_resize_twice_is_no_retry(lab):
    pve, grow = lab(WEB), operation("resize", disk="scsi0", size="+20G")
    assert [check(pve, request=grow, state="held")["admitted"] for _twice in range(2)] == [True, False]


def test_a_release_names_each_guest_that_missed_the_pool(lab):
    pve = lab()
    hold = check(pve, requests=[creation(200), creation(201), creation(202)], state="held")["hold"]
    for vmid, pool in ((200, None), (201, "uq-alice"), (202, None)):
        pve.cluster.call("POST", "/nodes/node1/qemu", vmid=vmid, pool=pool)
    message = pve.module("quota_admit", state="released", hold=hold)["msg"]
    assert "guest 200 exists in no pool, and guest 202 exists in no pool" in message
    assert holds_in(pve.cluster) == []


def test_the_longest_list_can_be_held_and_a_longer_one_is_refused(start_pve):
    pve = start_pve(state_with({ALICE: ROOMY}))
    requests = [creation(200 + n, scsi0="tank:1", net0="virtio,bridge=vmbr0,rate=10") for n in range(65)]
    assert check(pve, requests=requests[:64], state="held")["hold"]
    pve.server.requests.clear()
    assert "65 items, and one hold takes 64" in check(pve, requests=requests)["msg"]
    assert pve.server.requests == []


def test_an_empty_list_is_admitted_and_holds_nothing(lab):
    result = check(lab(), requests=[], state="held")
    assert (result["admitted"], result["hold"], result["vmids"]) == (True, None, [])


@pytest.fixture
def vision(start_pve):
    project = {**ROOMY, "cores": 16, "members": [ALICE], "member-groups": ["vision"]}
    records = {ALICE: {**RECORD, "cores": 1, "vmid-range": [200, 299]}, BOB: ROOMY}
    users = {"carol@pve": {"groups": ["vision"]}}
    return start_pve(state_with(records, {"projects": {"lab": project}}, users=users, groups=["vision"]))


def test_a_project_pays_and_its_members_quotas_are_untouched(vision):
    result = check(vision, project="lab", request=creation(cores=16), state="held")
    assert (denied_on(result), result["pool"]) == ([], "uq-lab")
    assert denied_on(check(vision, request=creation(201, cores=1))) == []
    assert check(vision, None, project="lab", request=creation(201))["msg"].startswith("project lab: 1 more core does")
    assert (
        "is not alice@ldap's" in vision.module("quota_admit", user=ALICE, state="released", hold=result["hold"])["msg"]
    )
    assert vision.module("quota_admit", user=ALICE, project="lab", state="released", hold=result["hold"])["changed"]


def test_only_members_may_ask_for_a_project(vision):
    found = {user: denied_on(check(vision, user, project="lab", request=creation())) for user in (BOB, "carol@pve")}
    assert found == {BOB: ["members total"], "carol@pve": []}
    assert "Did you mean project lab?" in check(vision, project="Lab", request=creation())["msg"]


def test_a_members_vmid_range_holds_in_a_project_that_has_none(vision):
    assert denied_on(check(vision, project="lab", request=creation(300))) == ["vmid-range total"]
