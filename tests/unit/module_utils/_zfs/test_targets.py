import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._hard_caps.targets import GIB, parse_targets
from ansible_collections.userquota.core.plugins.module_utils._zfs.datasets import Datasets

DEFAULTS = {"user": None, "users": None, "names": {}, "headroom_percent": 0.0, "state": "present"}


def parse(parent="tank", **options):
    return parse_targets(DEFAULTS | {"formerly": {}, "keep_used": []} | options, Datasets(str, parent, 1).full_name)


@pytest.mark.parametrize(
    ("gib", "headroom", "quota"),
    [
        (1, 0.0, GIB),
        (1, None, GIB),
        (" 1.5 ", 0.0, 3 * GIB // 2),
        ("2T", 0.0, 2048 * GIB),
        (0.1, 0.0, 107374182),
        (100, 10.0, 110 * GIB),
        (1000, 0.1, 1001 * GIB),
        ("unlimited", 10.0, None),
    ],
)
def test_gib_become_bytes(gib, headroom, quota):
    targets = parse(user="alice@ldap", quota_gib=gib, headroom_percent=headroom)
    assert [(each.user, each.name, each.quota) for each in targets] == [("alice@ldap", "tank/uq-alice", quota)]


@pytest.mark.parametrize(
    "gib", [0, "0", -1, 1e-9, 2**40, "1e999999999", "nan", "inf", "10X", "0G", "1,5", "", "none", True, None, [1]]
)
def test_a_bad_quota_is_refused_with_the_fix(gib):
    with pytest.raises(QuotaError, match=r"^alice: .*Give a plain number of GiB"):
        parse(users={"alice": gib})


@pytest.mark.parametrize("user", ["", "@ldap", "a b", "a/b", "a@b@oidc", "zoë", "a\n", "a@ld\tap", "a#b", "a" * 250])
def test_a_bad_user_is_refused_and_never_sanitised(user):
    with pytest.raises(QuotaError, match=r"not a user id|in `names`"):
        parse(users={user: 1})


@pytest.mark.parametrize("name", ["", ".", "..", "a/b", "a@b", "a\n", None, 7])
def test_a_bad_name_is_refused(name):
    with pytest.raises(QuotaError, match="not a legal dataset name"):
        parse(users={"alice": 1}, names={"alice": name})


@pytest.mark.parametrize("parent", ["", "/tank", "tank/", "tank//a", "-r", "tank@s", "tank/..", "tank/a b", "tank\n"])
def test_a_bad_parent_is_refused(parent):
    with pytest.raises(QuotaError, match=r"^parent"):
        parse(users={}, parent=parent)


@pytest.mark.parametrize("headroom", [-1.0, 1001.0, float("nan")])
def test_bad_headroom_is_refused(headroom):
    with pytest.raises(QuotaError, match="from 0 to 1000"):
        parse(users={}, headroom_percent=headroom)


@pytest.mark.parametrize(("users", "state"), [(["a"], "present"), ("a", "absent"), ([{}], "absent"), (None, "absent")])
def test_users_of_another_shape_are_refused(users, state):
    with pytest.raises(QuotaError, match="must map each user to GiB"):
        parse(users=users, state=state)


def test_all_problems_come_at_once():
    with pytest.raises(QuotaError) as refusal:
        parse(users={"al@ldap": 1, "al@pve": 1, "bob": 0, "cy": 1}, names={"cy": "uq-al"})
    assert [line.split(".")[0] for line in str(refusal.value).splitlines()] == [
        "al@ldap and al@pve would share tank/uq-al",
        "bob: a quota of 0 GiB cannot be set",
        "al@ldap and cy would share tank/uq-al",
    ]


@settings(derandomize=True, database=None, deadline=None)
@given(st.text() | st.text("ab@/."), st.text() | st.floats() | st.integers(0, 2**30))
def test_any_input_is_refused_or_names_a_direct_child(user, gib):
    try:
        (target,) = parse(users={user: gib}, headroom_percent=1000.0)
    except QuotaError:
        return
    assert target.name.split("/") == ["tank", f"uq-{user.rsplit('@', 1)[0]}"]
    assert 0 < target.quota < 2**63
