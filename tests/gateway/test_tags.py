"""Tags on a create, which Proxmox takes from a pool user only afterwards."""

import pytest

from tests.gateway.campus import ALICE, CREATE
from tests.support.gateway import eventually

TEMPLATE = "local:vztmpl/debian.tar.zst"
CONTAINER = {"ostemplate": TEMPLATE, "rootfs": "tank:1", "cores": 1}


def config_writes(campus):
    return [write for write in campus.pve.writes if write.path.endswith("/config")]


@pytest.mark.parametrize("kind", ["qemu", "lxc"])
@pytest.mark.parametrize("watched", ["/nodes/node1/tasks/{}/status", "/nodes/node1/tasks"])
def test_they_are_set_with_the_callers_credential_before_the_task_shows_as_ended(campus, kind, watched):
    campus.open({"media-storages": ["local"]}, volumes={TEMPLATE: 2**20}, task_seconds=600)
    upid = campus.alice.data(
        "POST", f"/nodes/node1/{kind}", vmid=200, tags="a;b", **(CONTAINER if kind == "lxc" else {})
    )
    assert campus.alice.data("GET", f"/nodes/node1/tasks/{upid}/status")["status"] == "running"

    campus.cluster.finish_tasks()
    campus.alice.data("GET", watched.format(upid))
    assert campus.config(200)["tags"] == "a;b"
    assert [write.identity for write in config_writes(campus)] == [f"{ALICE}!cli"]


def test_they_are_set_although_nobody_watches(campus):
    campus.open().alice.data("POST", CREATE, vmid=200, tags="lab")
    assert eventually(lambda: campus.config(200).get("tags")) == "lab"


def test_if_that_fails_the_guest_stays_and_the_log_says_so(campus):
    campus.open(task_seconds=600)
    upid = campus.alice.data("POST", CREATE, vmid=200, tags="lab")
    campus.cluster.call("PUT", "/access/acl", path="/vms/200", users=ALICE, roles="NoAccess")
    campus.cluster.finish_tasks()

    assert campus.alice.data("GET", f"/nodes/node1/tasks/{upid}/status")["exitstatus"] == "OK"
    assert "tags" not in campus.config(200)
    assert campus.gateway.audit[-1]["message"].startswith("Guest 200 stays without its tags: Permission check failed")


@pytest.mark.parametrize("case", ["older Proxmox", "right on the VMID", "empty"])
def test_nothing_is_set_afterwards_where_there_is_no_need(campus, case):
    acl = [{"path": "/vms/200", "user": ALICE, "role": "PVEVMAdmin"}] if case == "right on the VMID" else []
    campus.open(acl=acl, version="9.1.1" if case == "older Proxmox" else "9.2.11")
    tags = "" if case == "empty" else "lab"
    upid = campus.alice.data("POST", CREATE, vmid=200, tags=tags)

    assert campus.alice.data("GET", f"/nodes/node1/tasks/{upid}/status")["exitstatus"] == "OK"
    assert (campus.config(200).get("tags", ""), config_writes(campus)) == (tags, [])
