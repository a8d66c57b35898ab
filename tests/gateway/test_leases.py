"""Leases on the pages and the button, and renewing one with the gateway's own few rights."""

import json
import re

import pytest

from ansible_collections.userquota.core.plugins.modules import pve_reclaim
from tests.gateway.campus import ALICE, BOB, CREATE, PASSWORD, VISITOR
from tests.support.leases import HOUR
from tests.support.provisioning import Site

RENEW = "/userquota/api/guests/100/renew"
LEASED = {"lease": {"hours": 72, "pci-hours": 12}, "pci": {"a100": 1}, "managers": [VISITOR]}


@pytest.fixture
def lab(campus):
    campus.open(LEASED, mappings={"a100": {"node1": ["0000:01:00"]}})
    for vmid, pool, start in ((100, "uq-alice", 1), (101, "uq-alice", 0), (200, "uq-bob", 1)):
        campus.cluster.call("POST", CREATE, vmid=vmid, pool=pool, start=start)
    campus.cluster.finish_tasks()
    campus.cluster.advance(55 * HOUR + 600)
    return campus


def reclaim(lab, hours=0):
    lab.cluster.advance(hours * HOUR)
    site = Site(cluster=lab.cluster)
    client = site.client()
    client.sleep = lab.cluster.advance
    result = site.run(pve_reclaim, client=client)
    return result["warned"], result["ended"]


def words(session, path="/userquota/"):
    return " ".join(re.sub(r"<[^>]*>", "", session.get(path).text).split())


def test_the_pages_and_the_button_warn_until_the_lease_is_renewed(lab):
    staffs = f"/userquota/staff/{ALICE}"
    for page in (words(lab.alice), words(lab.visitor, staffs)):
        assert "Has run for 55 hours. It will be shut down in 18 hours" in page
        assert page.count(" Renew ") == 1 + ("Press Renew" in page)
    assert "Lease ends soon" in words(lab.visitor, "/userquota/staff")
    assert lab.alice.get("/userquota/api/state").json() == {"state": "ending", "text": "Guest 100 shuts down soon"}
    assert "Has run for 55 hours." in words(lab.bob)
    assert "shut down" not in words(lab.bob)
    assert reclaim(lab) == ([100], [])

    renewed = lab.alice.post(RENEW)
    assert (renewed.status_code, renewed.json()["near"]) == (200, False)
    [listed] = lab.alice.get("/userquota/api/me").json()["users"][ALICE]["leases"]
    assert listed["ends"] == renewed.json()["ends"]
    assert re.search("It will be shut down in 7[12] hours", words(lab.alice))
    assert lab.alice.get("/userquota/api/state").json()["state"] == "ok"
    [line] = map(json.loads, (lab.gateway.folder / "audit.log").read_text().splitlines())
    assert (line["event"], line["actor"], line["user"], line["vmid"]) == ("lease", f"{ALICE}!cli", ALICE, 100)
    assert reclaim(lab, 19) == ([], [])


def test_only_who_may_start_the_guest_can_renew_it_and_only_with_a_write(lab):
    ticket = lab.gateway.login(ALICE, PASSWORD)
    del ticket.headers["CSRFPreventionToken"]
    statuses = [session.post(RENEW).status_code for session in (lab.gateway.anonymous(), ticket, lab.bob)]
    assert [*statuses, lab.alice.get(RENEW).status_code] == [401, 401, 403, 404]
    assert not [write for write in lab.applied if "/pools" in write]
    assert lab.visitor.post(RENEW).status_code == 200


@pytest.mark.parametrize(
    ("who", "vmid", "status", "said"),
    [
        (ALICE, 101, 400, "no lease to renew"),
        (BOB, 200, 400, "no lease to renew"),
        (ALICE, 102, 400, "passed-through device"),
        (ALICE, 999, 403, "Permission check failed"),
        (ALICE, "1" * 5000, 404, "no such page"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_renewed(lab, who, vmid, status, said):
    lab.cluster.call("POST", CREATE, vmid=102, pool="uq-alice", start=1, hostpci0="mapping=a100")
    lab.cluster.finish_tasks()
    reply = lab.gateway.token(f"{who}!cli").post(RENEW.replace("100", str(vmid)))
    assert (reply.status_code, said in reply.json()["message"]) == (status, True)


def test_a_token_from_an_older_release_says_what_to_run(lab):
    lab.cluster.call("PUT", "/access/acl", path="/pool/uq/leases", roles="UQ-Holds", users="gateway@pve", delete=1)
    assert "until the playbook that made this token runs again" in lab.alice.post(RENEW).json()["message"]
