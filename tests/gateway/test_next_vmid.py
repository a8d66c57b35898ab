"""`GET /cluster/nextid` offers what a create accepts, and not the same to two callers."""

from concurrent.futures import ThreadPoolExecutor

from tests.gateway.campus import ALICE, BOB, CREATE, OWN_TOKEN, QUOTA, Stall
from tests.gateway.test_backups import with_backup
from tests.gateway.test_who_pays import pool_of
from tests.support.gateway import GatewayProcess, eventually
from tests.support.lab import guest

NEXT = "/cluster/nextid"


def test_a_vmid_with_backups_is_not_offered_whoever_deleted_its_guest(campus):
    for delete in ("through the gateway", "on Proxmox"):
        with_backup(campus)
        campus.cluster.options["next-id"] = {"upper": 102}
        (campus.cluster.call if delete == "on Proxmox" else campus.alice.data)("DELETE", f"{CREATE}/100")

        assert [campus.bob.data("GET", NEXT) for _ in range(3)] == ["101"] * 3
        refusal = campus.bob.api("GET", NEXT, vmid=100)
        assert refusal.status_code == 400
        assert refusal.json()["errors"]["vmid"].startswith("VM 100 already exists as the backups")
        assert (campus.bob.data("GET", NEXT, vmid=101), campus.boss.data("GET", NEXT, vmid=100)) == ("101", "100")


def test_an_owner_is_offered_her_retired_vmid_when_no_other_is_free(campus):
    with_backup(campus, alice={"vmid-range": [100, 101]})
    campus.alice.data("DELETE", f"{CREATE}/100")
    campus.alice.data("POST", CREATE, vmid=101)

    assert campus.alice.data("GET", NEXT) == campus.alice.data("GET", NEXT, vmid=100) == "100"


def test_a_member_of_one_project_is_offered_a_vmid_of_its_range(campus):
    lab = {**QUOTA, "members": ["visitor@pve", ALICE], "vmid-range": [2000, 2019], "templates": [900]}
    campus.open({"vmid-range": [500, 509]}, policy={"projects": {"lab": lab}}, guests=[guest(900, None, template=1)])

    vmid = int(campus.visitor.data("GET", NEXT))
    campus.visitor.data("POST", f"{CREATE}/900/clone", newid=vmid)
    assert pool_of(campus, vmid) == "uq-lab"
    assert [campus.alice.api("GET", NEXT, vmid=each).status_code for each in (505, 2019, 777)] == [200, 200, 400]


def test_the_datacenters_range_holds(campus):
    campus.open(guests=[guest(7000)])
    campus.cluster.options["next-id"] = {"lower": "7000", "upper": "7003"}
    assert {campus.alice.data("GET", NEXT) for _ in range(4)} == {"7001", "7002"}


def test_callers_who_ask_together_share_a_reading_and_get_different_answers(campus):
    campus.open()
    sessions = [campus.gateway.token(f"{user}!cli") for user in (ALICE, BOB) * 10]

    def requests_to(path):
        return [request for request in campus.pve.server.requests if request.path == path]

    with ThreadPoolExecutor(len(sessions)) as pool:
        with Stall(campus.cluster, lambda _method, path, *_: path == "/pools") as stall:
            answers = [pool.submit(session.data, "GET", NEXT) for session in sessions]
            stall.reached.wait()
            eventually(lambda: len(requests_to("/access/permissions")) > len(sessions))
        assert len({answer.result() for answer in answers}) == len(sessions)
    assert len(requests_to("/pools")) <= 3
    assert campus.pve.writes == []


def test_two_gateways_give_different_users_different_answers(campus):
    campus.open()
    campus.cluster.options["next-id"] = {"lower": 8000}
    with GatewayProcess(campus.pve, env=OWN_TOKEN) as other:
        sessions = [campus.alice, other.token(f"{BOB}!cli")]
        assert len({session.data("GET", NEXT) for session in sessions * 5}) == 10
