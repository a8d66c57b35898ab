"""A policy that could never fit Proxmox's user.cfg is refused before its grants are planned."""

from unittest import mock

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.provisioning import reconcile
from tests.support.provisioning import Site

TEMPLATES = list(range(1000, 2500))
USERS = [f"user{number}@ldap" for number in range(1000)]


@pytest.mark.parametrize(
    "policy",
    [
        {"defaults": {"templates": TEMPLATES}, "users": USERS},
        {"projects": {"lab": {"templates": TEMPLATES[:800], "members": USERS[:250]}}},
    ],
)
def test_far_too_many_grants(policy):
    with mock.patch.object(reconcile, "make_plan", side_effect=AssertionError):
        assert "past 90% of its 1 MiB limit" in Site().refusal(policy=policy)
