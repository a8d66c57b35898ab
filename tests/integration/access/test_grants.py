"""What a record allows, its self-service user can do, and the audit has nothing against it."""

from unittest import mock

import pytest

from ansible_collections.userquota.core.plugins.module_utils._policy.grants import GRANTS
from ansible_collections.userquota.core.plugins.modules import quota_info
from tests.support.harness import run_module
from tests.support.provisioning import QUOTA, Site, guest

ALICE = "alice@ldap"
EVERYTHING = {
    **QUOTA,
    "backups": 2,
    "backup-storages": ["local"],
    "media-storages": ["local"],
    "upload-storages": ["local"],
    "templates": [9000],
    "allowed-bridges": ["vmbr0"],
    "pci": {"gpu": 1},
    "migrate": True,
    "private-media-gib": 5,
}


def roles_of(site, role):
    return {path for held, path in site.grants(ALICE) if held == role}


def test_each_grant_is_given_expected_by_the_audit_and_taken_back():
    site = Site({"guests": [guest(9000, None, template=1)]})
    site.cluster.call("POST", "/storage", storage="uq-alice-media", type="dir", path="/srv/media", content="iso")
    site.provision(user=ALICE, quota=QUOTA)
    plain = site.grants(ALICE)

    assert site.provision(user=ALICE, quota=EVERYTHING)["warnings"] == []

    assert {role for role, _path in site.grants(ALICE)} == {"UQ-VMUser", *(kind.role for kind in GRANTS)}
    assert findings(site) == []
    site.provision(user=ALICE, quota={**EVERYTHING, "access": "gated"})
    assert site.grants(ALICE) == {("UQ-Gated", "/pool/uq-alice")}
    site.provision(user=ALICE, quota=QUOTA)
    assert site.grants(ALICE) == plain


def findings(site):
    with mock.patch.object(quota_info, "connect", return_value=site.client()):
        found = run_module("quota_info", {"api_user": "root@pam"})["findings"]
    return [each["message"] for each in found if each["severity"] != "info"]


def test_a_user_backs_up_and_migrates_their_guest():
    site = Site({"nodes": {"node1": {}, "node2": {}}, "guests": [guest(100, "uq-alice")]})
    site.provision(user=ALICE, quota={**QUOTA, "migrate": "no"})
    assert "VM.Migrate" not in site.privileges(ALICE, "/vms/100")
    site.provision(user=ALICE, quota=EVERYTHING)
    assert {"VM.Migrate", "VM.Backup"} <= site.privileges(ALICE, "/vms/100")
    assert "Datastore.AllocateSpace" in site.privileges(ALICE, "/storage/local")


def test_each_mapping_that_may_be_used_is_granted():
    site = Site({"acl": [{"path": "/", "user": ALICE, "role": "PVEAuditor"}], "users": {ALICE: {}}})
    more = {"nodes": {"node1": {"pci": {"nic": 1}}}, "boosts": [{"until": "2099-01-01", "pci": {"fpga": 1}}]}
    site.provision(user=ALICE, quota={**QUOTA, **more, "pci": {"gpu": 1, "tpu": 0, "01:00.0": 1}})
    assert roles_of(site, "UQ-Mapping") == {f"/mapping/pci/{name}" for name in ("gpu", "nic", "fpga")}


@pytest.mark.parametrize(
    ("keys", "warned"),
    [
        ({}, True),
        ({"backup-storages": ["tank"]}, True),
        ({"backup-storages": ["local"]}, False),
        ({"disk-gib": {"local": 5}}, False),
        ({"access": "gated"}, False),
        ({"backups": 0}, False),
    ],
)
def test_backups_with_nowhere_to_go_get_a_warning(keys, warned):
    warnings = Site().provision(user=ALICE, quota={**QUOTA, "backups": 2, **keys})["warnings"]
    assert ["`backup-storages`" in warning for warning in warnings] == [True] * warned
