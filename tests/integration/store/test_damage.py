"""A comment that was damaged or replaced is never read as absent, and provisioning repairs it."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._policy.model import DamagedRecordError
from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster
from ansible_collections.userquota.core.plugins.module_utils._pve.audit.info import quota_info
from ansible_collections.userquota.core.plugins.module_utils._pve.store.published import Published
from ansible_collections.userquota.core.plugins.module_utils._pve.store.quotas import quotas_for
from ansible_collections.userquota.core.plugins.modules import pve_expiry
from tests.support.lab import ALICE, BOB, creation, decide
from tests.support.provisioning import QUOTA, Site, guest

COURSE = {"name": "course", "users": {ALICE: {**QUOTA, "expires": "2026-01-01", "grace-days": 3650}}}
STAFF = {"users": {BOB: QUOTA}, "admins": ["root@pam"]}
# As release 1.1 stored Alice's record.
RELEASED = (
    'userquota/1 alice@ldap {"cores":4,"expires":"2026-01-01"} userquota-notes/1 {"grace-days":3650,"policy":"course"}'
)


def site_with(*policies):
    site = Site({"pools": {"uq-alice": ""}, "guests": [{**guest(100, "uq-alice"), "status": "running"}]})
    for policy in policies:
        site.provision(policy=policy)
    return site


def set_comment(site, pool, comment):
    site.cluster.call("PUT", "/pools", poolid=pool, comment=comment)


def ask(site, user=ALICE):
    return decide(site.client(), user, None, **creation(cores=1))


def findings(site):
    cluster = Cluster(site.client())
    return [
        each["message"]
        for each in quota_info(cluster, quotas_for(cluster, None))["findings"]
        if each["code"] == "damaged_record"
    ]


def test_each_comment_starts_with_a_sentence_for_people():
    pools = site_with({**COURSE, "projects": {"lab": {**QUOTA, "members": [ALICE]}}}).pools
    assert [pools[pool].partition(" userquota/")[0] for pool in ("uq", "uq-alice", "uq-lab")] == [
        "Quota bookkeeping. Do not edit.",
        "Quota of alice@ldap. Do not edit.",
        "Quota of project lab. Do not edit.",
    ]


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("cut", [1, 8, 30])
def test_a_record_that_is_cut_short_is_left_alone_until_its_policy_repairs_it(released, cut):
    site = site_with(STAFF, COURSE)
    whole = site.pools["uq-alice"]
    set_comment(site, "uq-alice", (RELEASED if released else whole)[:-cut])

    assert "is damaged" in ask(site).message
    assert (site.run(pve_expiry)["changed"], site.cluster.guests[100].running) == (False, True)
    assert not site.provision(policy=STAFF, exclusive=True)["changed"]
    assert site.provision(policy=COURSE)["changed"]
    assert site.pools["uq-alice"] == whole


def test_a_damaged_record_that_still_names_its_policy_is_no_other_policys_to_repair():
    site = site_with(STAFF)
    set_comment(site, "uq-bob", site.pools["uq-bob"][:-1])
    assert not site.provision(policy={"name": "course", "users": {BOB: QUOTA}})["changed"]


@pytest.mark.parametrize("edit", [("notes/1", "notes/2"), ("3650", "[]"), ('"course"', "[]"), ("/1 {", "/1 ")])
def test_notes_that_cannot_be_read_are_damage(edit):
    with pytest.raises(DamagedRecordError):
        Published({"uq-alice": RELEASED.replace(*edit)}).record(ALICE)


@pytest.mark.parametrize("text", ["", "Alice's machines"])
@pytest.mark.parametrize("access", ["self-service", "gated"])
def test_a_replaced_comment_is_named_frees_no_admin_and_empties_no_budget(text, access):
    users = {ALICE: {**QUOTA, "pool": "machines", "access": access}, BOB: QUOTA}
    policy = {"users": users, "admins": [ALICE], "groups": {"floor": {"members": [ALICE, BOB], "cores": 4}}}
    site = site_with(policy)
    set_comment(site, "machines", text)

    assert "Pool machines has lost its quota record" in ask(site).message
    with pytest.raises(QuotaError, match="Pool machines has lost"):
        ask(site, BOB)
    (message,) = findings(site)
    assert "comment was replaced" in message
    assert "provisioning the policy again" in message

    site.provision(policy=policy)
    assert (ask(site).admitted, ask(site, BOB).admitted, findings(site)) == (True, True, [])
    assert site.pools["machines"].startswith(text)


def test_the_pool_of_an_account_that_was_offboarded_has_lost_nothing():
    site = Site({"pools": {"uq-bob": "Ask Bob"}})
    site.provision(policy=STAFF)
    site.provision(user=BOB, state="absent")
    assert (site.pools["uq-bob"], findings(site)) == ("Ask Bob", [])


@pytest.mark.parametrize("text", ["", "Ours"])
def test_a_replaced_comment_on_uq_stops_admission_until_a_policy_is_provisioned(text):
    site = site_with(STAFF)
    set_comment(site, "uq", text)
    site.provision(user=ALICE, quota=QUOTA)

    with pytest.raises(QuotaError, match="lost the list of admins and groups"):
        ask(site, BOB)
    assert "lost the list of admins and groups" in ask(site, "root@pam").message
    assert "provisioning every policy" in findings(site)[0]
    site.provision(policy=STAFF)
    assert (ask(site, "root@pam").admitted, findings(site)) == (True, [])


def test_a_cluster_with_single_users_only_has_lost_nothing():
    site = Site()
    site.provision(user=ALICE, quota=QUOTA)
    assert (ask(site).admitted, findings(site)) == (True, [])
