"""Our reading of ACLs and of user.cfg's size, against the simulator's, which shares no code with it."""

from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.userquota.core.plugins.module_utils._pve.access.permissions import Access
from ansible_collections.userquota.core.plugins.module_utils._pve.access.size import estimate
from ansible_collections.userquota.core.plugins.module_utils._pve.access.snapshot import read_snapshot
from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster
from tests.support.provisioning import QUOTA, Site, guest

USER = "alice@pve"
PATHS = ["/", "/pool", "/pool/a", "/pool/a/b", "/pool/ab"]
ROLES = ["PVEAuditor", "PVEVMUser", "PVEPoolUser", "PVEVMAdmin", "NoAccess"]

entries = st.builds(
    lambda path, who, role, propagate: {"path": path, **who, "role": role, "propagate": propagate},
    st.sampled_from(PATHS),
    st.sampled_from([{"user": USER}, {"user": "bob@pve"}, {"group": "one"}, {"group": "two"}, {"group": "other"}]),
    st.sampled_from(ROLES),
    st.integers(0, 1),
)


def site_with(acl):
    return Site({"groups": {"one": [USER], "two": [USER], "other": ["bob@pve"]}, "acl": acl})


def snapshot_of(site):
    return read_snapshot(Cluster(site.client()))


@settings(max_examples=200)
@given(st.lists(entries, max_size=8))
def test_privileges_are_inherited_as_in_proxmox(acl):
    site = site_with(acl)
    access = Access(snapshot_of(site))
    for user in (USER, "root@pam"):
        assert [access.privileges(user, path) for path in PATHS] == [site.privileges(user, path) for path in PATHS]


@settings(max_examples=200)
@given(st.lists(entries, max_size=6), st.sampled_from(PATHS), st.sampled_from(ROLES[:-1]), st.booleans())
def test_lost_is_what_a_grant_takes_away(acl, path, role, propagate):
    site = site_with([entry for entry in acl if (entry.get("user"), entry["role"]) != (USER, role)])
    places = [path, f"{path.rstrip('/')}/beneath"]
    lost = Access(snapshot_of(site)).lost(USER, path, [role], propagate)
    before = {place: site.privileges(USER, place) for place in places}
    site.cluster.call("PUT", "/access/acl", path=path, users=USER, roles=role, propagate=int(propagate))
    assert lost == {privilege for place in places for privilege in before[place] - site.privileges(USER, place)}


def test_the_estimate_of_user_cfg_is_a_little_high():
    site = Site(
        {
            "users": {"jörg@pve": {"comment": "50%: über " * 200, "tokens": {"ci": {}}, "groups": ["lab"]}},
            "guests": [guest(vmid, "uq-s1") for vmid in range(1000, 1500)],
        }
    )
    site.provision(policy={"users": {f"s{n}@ldap": {**QUOTA, "allowed-bridges": ["vmbr0"]} for n in range(200)}})
    # Mostly the built-in roles, which are listed but not stored.
    assert 0 <= estimate(snapshot_of(site), range(1000, 1500)) - site.cluster.config.size < 4096
