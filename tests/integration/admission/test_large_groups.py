"""A group's budget reads no more than the meters that the request raises need."""

import re

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import UnknownUsageError
from tests.pvesim import Cluster
from tests.support.harness import ADMIN, client_for
from tests.support.lab import ALICE, ROOMY, creation, decide, guest, operation, state_with

OTHERS = [f"s{number}@ldap" for number in range(10)]
RUNNING, TOKEN = {200, 201, 202}, "ci@pve!pipeline"


def course(limits, acl=()):
    """Alice has guest 100, and each of the others has one. All have one core, and a disk on a file storage."""
    guests = [
        guest(vmid, f"uq-s{vmid - 200}", status="running" if vmid in RUNNING else "stopped", cores=1)
        for vmid in range(200, 210)
    ]
    for each in guests:
        each["config"]["scsi0"] = f"nas:{each['vmid']}/vm-{each['vmid']}-disk-0.raw,size=1G"
    records = {user: {**ROOMY, "disk-gib": {"nas": 9}} for user in (ALICE, *OTHERS)}
    state = {
        "guests": [guest(100, cores=1), *guests],
        "users": {"ci@pve": {"tokens": {"pipeline": {"privsep": 0}}}},
        "acl": [{"path": "/", "user": "ci@pve", "role": "Administrator"}, *acl],
    }
    return Cluster(state_with(records, {"groups": {"course": {"members": list(records), **limits}}}, **state))


@pytest.mark.parametrize(
    ("limits", "request_", "used", "configs", "listings"),
    [
        (lambda n: {"instances": n}, creation(300), 11, set(), 0),
        (lambda n: {"cores": n}, creation(300), 11, set(range(200, 210)), 0),
        (lambda n: {"cores": 99, "running": {"cores": n}}, operation("start"), 3, RUNNING, 0),
        (lambda n: {"instances": 99, "running": {"instances": n}}, creation(300, start=1), 3, RUNNING, 0),
        (lambda n: {"disk-gib": {"nas": n}}, creation(300, scsi0="nas:1"), 10, set(range(200, 210)), 10),
    ],
    ids=["instances", "cores", "running cores", "running guests", "disk"],
)
def test_it_is_exact_on_what_it_reads(limits, request_, used, configs, listings):
    sent = []
    client = client_for(course(limits(used + 1)), ADMIN, lambda *request: sent.append(request))
    assert decide(client, **request_).admitted
    assert {int(found[1]) for _, path, _ in sent if (found := re.search(r"/(20\d)/pending", path))} == configs
    assert sum(path.endswith("/content") and 200 <= params.get("vmid", 0) < 300 for _, path, params in sent) == listings
    assert [params for method, path, params in sent if (method, path) == ("GET", "/pools") and params] == []
    (violation,) = decide(client_for(course(limits(used))), **request_).violations
    assert "group course" in violation.message


def test_a_members_guest_that_an_acl_hides_is_an_error():
    cluster = course({"instances": 11}, [{"path": "/vms/205", "user": "ci@pve", "role": "NoAccess"}])
    with pytest.raises(UnknownUsageError, match=r"s5@ldap, whose usage is not known.*403"):
        decide(client_for(cluster, TOKEN), **creation(300))


def test_a_running_guest_that_migrates_during_the_reading_still_counts():
    cluster = course({"running": {"cores": 3}})
    cluster.nodes["node2"] = cluster.nodes["node1"]
    writes = []

    def migrate(method, path, _params):
        writes.extend([path] if method == "POST" else [])
        if writes and path == "/nodes/node1/qemu":
            cluster.guests[200].node = "node2"

    assert not decide(client_for(cluster, before_call=migrate), **operation("start")).admitted
    assert cluster.guests[200].node == "node2"
