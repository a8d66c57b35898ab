"""A course's managers and students at the gateway."""

from tests.gateway.campus import CREATE, QUOTA, VISITOR
from tests.gateway.test_who_pays import pool_of
from tests.support.lab import guest
from tests.support.provisioning import Site


def test_the_account_pays_for_what_its_manager_does(campus):
    campus.open({"managers": [VISITOR]}, guests=[guest(100, cores=3), guest(101, "uq-bob")])
    manager = campus.visitor

    vmid = int(manager.data("GET", "/cluster/nextid"))
    manager.data("POST", f"{CREATE}/100/clone", newid=vmid)
    assert pool_of(campus, vmid) == "uq-alice"
    assert manager.api("PUT", f"{CREATE}/100/config", cores=6).json()["verdict"] == "denied"
    assert manager.api("PUT", f"{CREATE}/101/config", cores=2).status_code == 403
    assert "Choose the pool of an account that you manage" in manager.api("POST", CREATE, vmid=300).reason


def test_a_manager_starts_a_guest_of_an_expired_account_and_its_owner_cannot(campus):
    keys = {"manager-groups": ["staff"], "expires": "2020-01-01"}
    campus.open(keys, guests=[guest(100)], groups={"staff": [VISITOR]})

    assert campus.alice.api("POST", f"{CREATE}/100/status/start").json()["verdict"] == "denied"
    campus.visitor.data("POST", f"{CREATE}/100/status/start")


def test_a_student_in_two_courses_takes_a_vmid_clones_and_sees_both(campus):
    campus.open(guests=[guest(900, None, template=1), guest(901, None, template=1)])
    for name, keys in {"physics": {"templates": [900]}, "maths": {"templates": [901], "vmid-range": "500-599"}}.items():
        course = {"name": name, "separate-accounts": True, "budget": {"cores": 20}, "users": {VISITOR: QUOTA | keys}}
        Site(cluster=campus.cluster).provision(policy=course)
    student = campus.visitor

    for template, pool in {900: "uq-physics.visitor", 901: "uq-maths.visitor"}.items():
        vmid = int(student.data("GET", "/cluster/nextid"))
        student.data("POST", f"{CREATE}/{template}/clone", newid=vmid)
        assert pool_of(campus, vmid) == pool

    page = student.get("/userquota/").text
    assert "physics.visitor" in page
    assert "maths.visitor" in page
