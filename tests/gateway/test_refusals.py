"""What a user is told, and that following it works."""

import re

import pytest

from tests.gateway.campus import ALICE, BOB, CREATE, QUOTA
from tests.support.lab import creation, guest

VM, CT = f"{CREATE}/100", "/nodes/node1/lxc"
HELP = "it-help@example.org"
SMALL = {"cores": 4, "memory-mib": 8192, "disk-gib": {"tank": 20}, "contact": HELP}
MINE = guest(100, cores=1, memory=2048, scsi0="tank:vm-100-disk-0,size=8G")
CONTAINER = {"vmid": 200, "ostemplate": "local:vztmpl/debian.tar.zst", "rootfs": "tank:1"}
STATE = {"volumes": {CONTAINER["ostemplate"]: 1000}, "storages": {"tank": {}, "fast": {}}}
LAB = {"projects": {"lab": {**QUOTA, "members": [ALICE]}}}


def told(reply, status=400):
    assert (reply.status_code, reply.json()["message"]) == (status, reply.reason + "\n")
    assert not re.search(r"`|-mib|-gib|allowed-|vmid-range", reply.reason)
    return reply.reason


def test_a_denial_names_the_quota_once_and_the_log_keeps_the_operators_words(campus):
    campus.open(SMALL, guests=[MINE])

    reply = campus.alice.api("POST", CREATE, vmid=200, cores=8, memory=8192, scsi0="tank:32")

    assert told(reply) == (
        "This does not fit in your quota. CPU cores: 1 of 4 in use, so at most 3 cores will fit. "
        "Memory: 2 GiB of 8 GiB in use, so at most 6144 MiB will fit. "
        f"Disk on tank: 8 GiB of 20 GiB in use, so at most 12 GiB will fit. Enter less. For help, ask {HELP}"
    )
    assert reply.json()["errors"] == {"cores": "at most 3", "memory": "at most 6144", "scsi0": "at most 12"}
    assert f"{ALICE}: 8 more cores do not fit: 1 of 4 are in use" in campus.gateway.audit[-1]["message"]


@pytest.mark.parametrize(
    ("limits", "call", "params", "field", "most"),
    [
        ({}, f"PUT {VM}/config", {"memory": 9216}, "memory", "8192"),
        ({}, f"PUT {VM}/config", {"sockets": 8}, "sockets", "4"),
        ({}, f"POST {CREATE}", {"vmid": 200, "sockets": 2, "cores": 4}, "cores", "1"),
        ({}, f"POST {CREATE}", {"vmid": 200, "scsi0": "tank:2", "scsi1": "tank:30"}, "scsi1", "10"),
        ({}, f"POST {CREATE}", {"vmid": 200, "scsi0": "tank:30", "ide2": "tank:cloudinit"}, "scsi0", "11.99"),
        ({}, f"PUT {VM}/resize", {"disk": "scsi0", "size": "+20G"}, "size", "+12G"),
        ({}, f"PUT {VM}/resize", {"disk": "scsi0", "size": "50G"}, "size", "20G"),
        ({"swap-mib": 256}, f"POST {CT}", {**CONTAINER, "cores": 1, "swap": 512}, "swap", "256"),
        ({"per-guest": {"memory-mib": 3000}}, f"PUT {VM}/config", {"memory": 9216}, "memory", "3000"),
        ({"running": {"cores": 2}}, f"POST {CREATE}", {"vmid": 200, "cores": 8, "start": 1}, "cores", "2"),
    ],
)
def test_the_most_that_fits_does_fit(campus, limits, call, params, field, most):
    campus.open({**SMALL, "media-storages": ["local"], **limits}, guests=[MINE], **STATE)

    assert campus.alice.api(*call.split(), **params).json()["errors"] == {field: f"at most {most}"}
    campus.alice.data(*call.split(), **params | {field: f"tank:{most}" if field.startswith("scsi") else most})


@pytest.mark.parametrize(
    ("limits", "call", "params", "advice", "followed"),
    [
        (
            {"disk-gib": {"tank": 9}},
            f"POST {VM}/snapshot",
            {"snapname": "one", "vmstate": 1},
            "Untick Include RAM",
            {"vmstate": 0},
        ),
        ({}, f"POST {CT}", CONTAINER, "Enter a number of cores", {"cores": 1}),
        ({"vmid-range": [100, 109]}, f"POST {CREATE}", {"vmid": 200}, "Use VMID 101", {"vmid": 101}),
        (
            {"allowed-bridges": ["vmbr0/20"]},
            f"POST {CREATE}",
            {"vmid": 200, "net0": "virtio,bridge=vmbr0"},
            "It allows only bridge vmbr0 with VLAN tag 20. Choose that one",
            {"net0": "virtio,bridge=vmbr0,tag=20"},
        ),
        (
            {"disk-gib": {"tank": 9, "fast": 8}},
            f"POST {VM}/clone",
            {"newid": 200, "full": 1},
            "Use storage fast instead",
            {"storage": "fast"},
        ),
    ],
)
def test_the_step_names_the_real_cause_and_works(campus, limits, call, params, advice, followed):
    campus.open({**SMALL, "media-storages": ["local"], **limits}, guests=[{**MINE, "status": "running"}], **STATE)

    assert told(campus.alice.api(*call.split(), **params)).endswith(f"{advice}. For help, ask {HELP}")
    campus.alice.data(*call.split(), **params | followed)


@pytest.mark.parametrize(("other", "advised"), [({}, False), ({"fast": 4}, False), ({"fast": 8}, True)])
def test_a_full_clone_is_advised_only_to_someone_with_room_for_it(campus, other, advised):
    template = guest(900, None, template=1, scsi0="tank:base-900-disk-0,size=8G")
    campus.open({"disk-gib": {"tank": 4, **other}, "templates": [900]}, guests=[template], **STATE)

    assert ("full clone" in told(campus.alice.api("POST", f"{CREATE}/900/clone", newid=200))) == advised


@pytest.mark.parametrize(("cores", "advised"), [(8, True), (9, False)])
def test_a_project_is_advised_if_it_has_the_room(campus, cores, advised):
    campus.open(SMALL, policy=LAB)

    message = told(campus.alice.api("POST", CREATE, vmid=200, cores=cores))

    assert ("It fits in project lab: choose uq-lab as its Resource Pool" in message) == advised
    assert campus.alice.api("POST", CREATE, vmid=200, cores=cores, pool="uq-lab").ok == advised


def test_of_a_groups_budget_only_the_room_is_told(campus):
    group = {"groups": {"class": {"members": [ALICE, BOB], "cores": 7}}}
    campus.open(policy=group, guests=[guest(101, "uq-bob", cores=5)])

    message = told(campus.alice.api("POST", CREATE, vmid=200, cores=4))

    assert "CPU cores: 2 left in your group's shared quota, so at most 2 cores will fit" in message
    assert not re.search("[57]", message)


def test_held_room_says_by_what_and_for_how_long(campus):
    campus.open(SMALL)
    hold = {"user": ALICE, "state": "held", "hold_seconds": 600, "request": creation(cores=4)}
    assert campus.pve.module("quota_admit", **hold)["hold"]

    message = told(campus.alice.api("POST", CREATE, vmid=201))

    assert "4 held for a pipeline's work on guest 200 (at most 10 minutes, or as long as its task runs)" in message


@pytest.mark.parametrize("call", [f"POST {CREATE}", f"PUT {VM}/config", f"DELETE {VM}"])
def test_a_gated_user_is_told_why_and_a_stranger_is_not(campus, call):
    campus.open({**SMALL, "access": "gated"}, guests=[MINE])
    params = {} if call.startswith("DELETE") else {"vmid": 200} if call.startswith("POST") else {"cores": 2}

    message = told(campus.alice.api(*call.split(), **params), 403)

    assert f"you can start, stop and use guests, but not make or change them. For that, ask {HELP}" in message
    assert (
        HELP not in campus.bob.api(*call.split(), **params, **({"pool": "uq-alice"} if "vmid" in params else {})).text
    )


@pytest.mark.parametrize("action", ["start", "stop"])
def test_a_locked_user_is_told_why_in_the_web_interface_too(campus, action):
    campus.open({**SMALL, "expires": "2020-01-01"}, guests=[MINE])
    assert campus.pve.module("pve_expiry")["changed"]

    reply = campus.alice.post(f"/api2/extjs{VM}/status/{action}").json()

    assert (reply["status"], reply["verdict"]) == (403, "refused")
    assert f"your quota expired after 2020-01-01. To have it extended, ask {HELP}" in reply["message"]


def test_a_member_who_moves_a_guest_to_their_project_is_told_what_works(campus):
    campus.open(policy=LAB, guests=[MINE])

    message = told(campus.alice.api("PUT", "/pools", poolid="uq-lab", vms=100, **{"allow-move": 1}), 403)

    assert "Only an administrator can move a guest into or out of the quota of project lab. Clone it with" in message
    campus.alice.data("POST", f"{VM}/clone", newid=200, pool="uq-lab")


@pytest.mark.parametrize(("path", "status"), [(f"{VM}/monitor", 400), ("/nodes/node2/qemu/101/status/start", 500)])
def test_what_cannot_be_priced_or_checked_names_the_contact_too(campus, path, status):
    campus.open(SMALL, guests=[MINE, guest(101, node="node2")]).cluster.set_online("node2", False)

    assert told(campus.alice.api("POST", path), status).endswith(f". For help, ask {HELP}")
