"""One cause is one finding, also when it lies in forty ACLs."""

from unittest import mock

import pytest

from ansible_collections.userquota.core.plugins.modules import quota_info
from tests.support.harness import run_module
from tests.support.provisioning import Site, policy

USERS = [f"u{number:02}@ldap" for number in range(40)]


def findings(site, **options):
    with mock.patch.object(quota_info, "connect", return_value=site.client()):
        found = run_module("quota_info", {"api_user": "root@pam", **options})["findings"]
    return [each for each in found if each["code"] != "shared_storage"]


def granted(role, holder):
    site = Site({"users": {"helper@ldap": {}}})
    site.provision(policy=policy(*USERS))
    for user in USERS:
        site.cluster.call("PUT", "/access/acl", path=f"/pool/uq-{user[:3]}", roles=role, users=holder or user)
    return site


@pytest.mark.parametrize(
    ("role", "holder", "code", "accounts"),
    [
        ("PVEVMAdmin", USERS[0], "allocate_outside_pool", USERS[:1]),
        ("PVEVMAdmin", "helper@ldap", "unlimited_user", []),
        ("PVEPoolAdmin", None, "edit_pools", USERS),
        ("UQ-VMUser", None, "missing_acl", USERS),
    ],
)
def test_it_is_one_finding(role, holder, code, accounts):
    (found,) = findings(granted(role, holder))
    assert (found["code"], found["accounts"]) == (code, accounts)
    assert f"the role {role} on /pool/uq-u0" in found["message"]
    assert " more " in found["message"]


def test_it_can_be_accepted_whole_or_path_by_path():
    site = granted("PVEPoolAdmin", None)
    (whole,) = findings(site, accepted=[{"code": "edit_pools", "about": "PVEPoolAdmin", "reason": "Theirs"}])
    assert (whole["about"], whole["accepted"]) == ("PVEPoolAdmin", "Theirs")
    parts = findings(site, accepted=[{"code": "edit_pools", "about": "/pool/uq-u07"}])
    assert {(len(each["accounts"]), bool(each["accepted"])) for each in parts} == {(1, True), (39, False)}
