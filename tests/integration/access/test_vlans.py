"""`allowed-bridges` with VLAN tags: in the policy, in admission, in the ACL and in the audit."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import BadRequestError
from tests.integration.access.test_grants import findings
from tests.support.lab import ALICE, creation, decide, operation
from tests.support.provisioning import QUOTA, Site, guest

PINNED = {**QUOTA, "allowed-bridges": ["vmbr0/20", "vmbr0/100-102", "vmbr1"]}


def site_with(*guests, **quota):
    site = Site({"guests": [each | {"pool": None} for each in guests]})
    result = site.provision(user=ALICE, quota={**PINNED, **quota})
    for each in (each for each in guests if each["pool"]):
        site.cluster.call("PUT", "/pools", poolid=each["pool"], vms=each["vmid"])
    return site, result["warnings"]


def verdict(site, request):
    return decide(site.client(), hold_seconds=None, **request)


@pytest.mark.parametrize(
    ("nic", "problem"),
    [
        ("bridge=vmbr0,tag=20", None),
        ("bridge=vmbr0,tag=101,trunks=20;100-102", None),
        ("bridge=vmbr1", None),
        ("bridge=vmbr1,tag=999,trunks=2-4094", None),
        ("bridge=vmbr0,tag=999", "VLAN 999 on vmbr0"),
        ("bridge=vmbr0,tag=20,trunks=100-103", "VLAN 103 on vmbr0"),
        ("bridge=vmbr0", "a NIC on vmbr0 without a VLAN `tag`"),
        ("bridge=vmbr0,trunks=20", "a NIC on vmbr0 without a VLAN `tag`"),
        ("bridge=vmbr2,tag=20", "bridge vmbr2"),
    ],
)
def test_a_nic_needs_a_pinned_tag_and_pinned_trunks(nic, problem):
    site, _ = site_with(guest(100, "uq-alice", net0="virtio,bridge=vmbr0,tag=20"))
    expected = [f"{ALICE}: {problem} is not allowed: allowed-bridges has vmbr0/100-102, vmbr0/20, vmbr1"]
    for request in (creation(net0=f"virtio,{nic}"), operation("update", net0=f"virtio,{nic}")):
        assert [each.message for each in verdict(site, request).violations] == (expected if problem else [])


def test_a_tag_that_is_no_number_is_refused():
    with pytest.raises(BadRequestError, match="must be numbers"):
        verdict(site_with()[0], creation(net0="virtio,bridge=vmbr0,tag=0x14"))


def test_the_acl_has_just_the_pinned_tags_and_the_audit_expects_them():
    site, warnings = site_with(**{"allowed-bridges": ["vmbr0"]})
    site.provision(user=ALICE, quota=PINNED)
    paths = {path.removeprefix("/sdn/zones/localnetwork/") for role, path in site.grants(ALICE) if role == "UQ-Net"}
    assert paths == {"vmbr0/20", "vmbr0/100", "vmbr0/101", "vmbr0/102", "vmbr1"}
    assert warnings == findings(site) == []
    assert not site.provision(user=ALICE, quota=PINNED)["changed"]


def test_a_tag_on_a_vnet_is_granted_in_its_zone():
    site = Site({"vnets": {"lab": "campus"}})
    site.provision(user=ALICE, quota={**QUOTA, "allowed-bridges": ["lab/20"]})
    assert ("UQ-Net", "/sdn/zones/campus/lab/20") in site.grants(ALICE)
    assert findings(site) == []


def test_a_guest_on_another_vlan_is_reported_and_can_still_be_changed():
    site, _ = site_with(guest(100, "uq-alice", net0="virtio,bridge=vmbr0,tag=30"))
    (message,) = findings(site)
    assert "VLAN 30 on vmbr0 is not allowed" in message
    assert verdict(site, operation("update", cores=2, net0="e1000,bridge=vmbr0,tag=30")).admitted


def test_a_template_whose_nic_cannot_pass_is_named_before_anyone_clones_it():
    site, warnings = site_with(guest(9000, None, template=1, net0="virtio,bridge=vmbr0"), templates=[9000])
    for (message,) in (warnings, findings(site)):
        assert "template 9000 cannot be cloned, since a NIC on vmbr0 without a VLAN `tag`" in message
    assert not verdict(site, operation("clone", 9000, newid=200)).admitted


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("vmbr0/0", "vmbr0/20"),
        ("vmbr0/", "vmbr0/20"),
        ("vmbr0/4090-4095", "from 1 to 4094"),
        ("vmbr0/30-20", "the lower one first"),
        ("vmbr0/1-65", "a range takes 64"),
    ],
)
def test_a_bad_entry_is_named(entry, cause):
    assert cause in Site().refusal(user=ALICE, quota={**QUOTA, "allowed-bridges": [entry]})
