"""The module against the fake zfs. tests/system/test_zfs.py runs this same file against real OpenZFS."""

import pytest

from tests.system.zfs_host import ALICE, BOB, GIB, MARK, MIB, PARENT, new_host


@pytest.fixture
def host(tmp_path):
    with new_host(tmp_path) as host:
        yield host


@pytest.fixture
def alice(host):
    """A host on which alice@ldap has an empty dataset of 1 GiB."""
    assert host.module(user="alice@ldap", quota_gib=1)["changed"]
    return host


def test_a_second_run_changes_nothing_and_reads_once(host):
    users = {"alice@ldap": 1.5, "bob": "0.1", "carol@pve": "unlimited"}
    first = host.module(users=users)
    assert (first["changed"], first["failed"]) == (True, False)
    assert (host.get(ALICE, "quota"), host.get(ALICE, MARK)) == (str(3 * GIB // 2), "1:alice@ldap")
    assert host.get(f"{PARENT}/uq-carol", "quota") == "0"

    second = host.module(users=users)
    assert (second["changed"], second["failed"], second["calls"]) == (False, False, ["get"])
    dataset = second["datasets"]["alice@ldap"]
    assert dataset["name"] == ALICE
    assert 0 < dataset["used_bytes"] < MIB
    assert dataset["used_bytes"] + dataset["available_bytes"] == dataset["quota_bytes"] == 3 * GIB // 2
    assert second["datasets"]["carol@pve"]["quota_bytes"] == "unlimited"


def test_a_changed_number_moves_the_quota(alice):
    before = GIB
    for options, after in [
        ({"quota_gib": 2, "headroom_percent": 50}, 3 * GIB),
        ({"quota_gib": "unlimited"}, "unlimited"),
        ({"quota_gib": 0.5}, GIB // 2),
    ]:
        result = alice.module(user="alice@ldap", **options)
        assert result["changed"]
        assert result["diff"] == {"before": {ALICE: {"quota_bytes": before}}, "after": {ALICE: {"quota_bytes": after}}}
        before = after
    assert alice.get(ALICE, "quota") == str(GIB // 2)


def test_check_mode_predicts_the_run_and_writes_nothing(host):
    for options in [
        {"users": {"alice@ldap": 1}},
        {"users": {"alice@ldap": 2, "bob@ldap": 1}},
        {"users": ["alice@ldap"], "state": "absent"},
        {"users": ["bob@ldap"], "state": "absent", "force": True},
    ]:
        predicted, real = host.module(check=True, **options), host.module(**options)
        assert set(predicted["calls"]) <= {"get", "list", "mount"}
        assert (predicted["changed"], real["changed"]) == (True, True)
        assert predicted["diff"] == real["diff"]
        assert predicted["datasets"].keys() == real["datasets"].keys()
        for user, dataset in real["datasets"].items():
            assert predicted["datasets"][user] == pytest.approx(dataset, abs=MIB)


def test_an_unmarked_dataset_keeps_its_quota_and_is_nobodys(alice):
    alice.module(user="bob@pve", quota_gib=1)
    options = {"users": ["alice@ldap", "bob@ldap", "carol@ldap"], "state": "unmarked"}
    predicted, real = alice.module(check=True, **options), alice.module(**options)
    assert (real["changed"], real["failed"], real["diff"]) == (True, False, predicted["diff"])
    assert (alice.get(ALICE, MARK), alice.get(ALICE, "quota"), alice.get(BOB, MARK)) == ("-", str(GIB), "1:bob@pve")
    assert list(real["kept"]) == ["bob@ldap"]
    again = alice.module(**options)
    assert (again["changed"], again["calls"]) == (False, ["get"])


def test_names_choose_the_dataset(host):
    host.module(users={"o'neil@ldap": 1}, names={"o'neil@ldap": "team-a", "other@ldap": "ignored"})
    assert host.names() == {PARENT, f"{PARENT}/team-a"}
    assert host.get(f"{PARENT}/team-a", MARK) == "1:o'neil@ldap"


def test_an_oversize_volume_is_refused(alice):
    assert "out of space" in alice.zfs("create", "-V", GIB, f"{ALICE}/vm-1-disk-0", check=False).stderr
    alice.zfs("create", "-V", GIB // 2, f"{ALICE}/vm-1-disk-0")


def test_a_quota_below_use_fails_that_user_alone(alice):
    alice.zfs("create", "-V", GIB // 2, f"{ALICE}/vm-1-disk-0")
    for check in (True, False):
        result = alice.module(check=check, users={"alice@ldap": 0.25, "bob@ldap": 1})
        assert (result["failed"], result["changed"]) == (True, True)
        assert result["failures"] == {"alice@ldap": result["msg"]}
        assert "0.25 GiB (268435456 bytes) is below the 0.51 GiB" in result["msg"]
        assert [dataset["quota_bytes"] for dataset in result["datasets"].values()] == [GIB, GIB]
    assert alice.get(BOB, "quota") == str(GIB)


def test_use_that_grows_during_the_run_fails_that_user_alone(alice):
    alice.module(user="bob@ldap", quota_gib=1)
    alice.intercept("set*alice", f"real create -V {GIB // 2} {ALICE}/vm-1-disk-0")
    result = alice.module(users={"alice@ldap": 0.25, "bob@ldap": 2})
    assert list(result["failures"]) == ["alice@ldap"]
    assert "size is less than current used" in result["msg"]
    assert result["diff"]["after"] == {BOB: {"quota_bytes": 2 * GIB}}


@pytest.mark.parametrize("state", ["present", "absent"])
def test_a_missing_pool_is_named(host, state):
    result = host.module(parent="pond/users", user="alice", quota_gib=1, state=state)
    assert result["failed"]
    assert "pool pond does not exist" in result["msg"]


def test_only_the_last_level_of_the_parent_is_created(host):
    assert "Neither tank/a/b nor tank/a exists" in host.module(parent="tank/a/b", user="alice", quota_gib=1)["msg"]
    assert not host.module(users={})["changed"]
    assert not host.module(user="alice", state="absent")["failed"]
    assert host.names() == set()
    assert host.module(user="alice", quota_gib=1)["diff"]["after"].keys() == {PARENT, ALICE}
    assert host.module(parent="tank", user="alice", quota_gib=1)["diff"]["after"].keys() == {"tank/uq-alice"}


def test_a_volume_is_no_parent(host):
    host.zfs("create", "-V", MIB, PARENT)
    assert "tank/users is a volume" in host.module(user="alice", quota_gib=1)["msg"]


def test_an_empty_dataset_is_removed_and_its_parent_stays(alice):
    result = alice.module(users=["alice@ldap", "bob@ldap"], state="absent")
    assert (result["changed"], result["datasets"], result["warnings"]) == (True, {}, [])
    assert alice.names() == {PARENT}
    assert not alice.module(users={"alice@ldap": 0}, state="absent")["changed"]


@pytest.mark.parametrize(
    ("has_file", "command", "reason"),
    [
        (False, f"create -s -V {MIB} {ALICE}/vm-1-disk-0", f"holds {ALICE}/vm-1-disk-0"),
        (False, f"create {ALICE}/subvol-1-disk-0", f"holds {ALICE}/subvol-1-disk-0"),
        (False, f"snapshot {ALICE}@monday", f"holds {ALICE}@monday"),
        (True, None, "holds files"),
        (True, f"unmount {ALICE}", "is not mounted"),
    ],
    ids=["volume", "child", "snapshot", "file", "unmounted"],
)
def test_data_survives_removal_until_it_is_forced(alice, has_file, command, reason):
    if has_file:
        (alice.folder(ALICE) / ".hidden").touch()
    if command:
        alice.zfs(*command.split())
    names = alice.names()

    result = alice.module(user="alice@ldap", state="absent")
    assert (result["changed"], result["failed"]) == (False, False)
    assert result["warnings"] == [result["kept"]["alice@ldap"]]
    assert reason in result["warnings"][0]
    assert result["datasets"]["alice@ldap"]["quota_bytes"] == GIB
    assert alice.names() == names

    assert alice.module(user="alice@ldap", state="absent", force=True)["changed"]
    assert alice.names() == {PARENT}


def test_a_dataset_goes_once_its_guests_volumes_have_gone(alice):
    alice.zfs("create", f"{ALICE}/subvol-1-disk-0")
    (alice.folder(f"{ALICE}/subvol-1-disk-0") / "data").touch()
    alice.zfs("destroy", "-r", f"{ALICE}/subvol-1-disk-0")
    assert alice.module(users=["alice@ldap"], names={"alice@ldap": "uq-alice"}, state="absent")["kept"] == {}
    assert alice.names() == {PARENT}


def test_a_longer_name_is_no_child(alice):
    alice.module(user="alice2", quota_gib=1)
    alice.zfs("snapshot", f"{ALICE}2@monday")
    assert list(alice.module(users=["alice@ldap", "alice2"], state="absent")["datasets"]) == ["alice2"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([], "was not made by userquota.core"),
        (["-o", f"{MARK}=1:alice@pve"], "belongs to alice@pve"),
        (["-o", f"{MARK}=2:alice@ldap"], "cannot read"),
        (["-o", f"{MARK}=1:alice@ldap", "-V", MIB], "is a volume"),
    ],
    ids=["inherited mark", "other realm", "newer format", "volume"],
)
def test_a_dataset_that_is_not_ours_is_never_touched(host, arguments, reason):
    host.zfs("create", "-o", f"{MARK}=1:alice@ldap", PARENT)
    host.zfs("create", *arguments, ALICE)
    for options, outcome in [
        ({"quota_gib": 1}, "failures"),
        ({"state": "absent"}, "kept"),
        ({"state": "absent", "force": True}, "failures"),
    ]:
        result = host.module(user="alice@ldap", **options)
        assert reason in result[outcome]["alice@ldap"]
        assert (result["failed"], result["calls"]) == (outcome == "failures", ["get"])
        assert result["datasets"] == {}


def test_the_command_in_the_refusal_adopts_a_dataset(alice):
    alice.zfs("create", BOB)
    alice.zfs(*alice.module(user="bob@ldap", quota_gib=1)["msg"].split(": zfs ")[1].split())
    assert alice.module(user="bob@ldap", quota_gib=1)["datasets"]["bob@ldap"]["quota_bytes"] == GIB


def test_a_user_may_be_named_with_or_without_the_realm(alice):
    alice.module(user="bob", quota_gib=1)
    result = alice.module(users={"alice": 1, "bob@ldap": 1})
    assert (result["changed"], result["failed"]) == (False, False)


def test_a_new_id_takes_over_the_dataset_and_a_project_has_its_own(alice):
    options = {"users": {"ann@ldap": 1, "project lab": 1}, "names": {"ann@ldap": "uq-alice"}}
    assert "belongs to alice@ldap" in alice.module(check=True, **options)["failures"]["ann@ldap"]
    result = alice.module(**options, formerly={"ann@ldap": "alice@ldap"})
    assert result["diff"]["after"][ALICE] == {"quota_bytes": GIB, "owner": "ann@ldap"}
    assert (alice.get(ALICE, MARK), alice.get(f"{PARENT}/uq-lab", MARK)) == ("1:ann@ldap", "1:project lab")
    assert alice.module(**options, formerly={"ann@ldap": "alice@ldap"})["calls"] == ["get"]


def test_keep_used_lowers_a_quota_no_further_than_what_is_used(alice):
    alice.zfs("create", "-V", GIB // 2, f"{ALICE}/vm-1-disk-0")
    results = [alice.module(user="alice@ldap", quota_gib=0.25, keep_used=["alice@ldap"]) for _run in range(2)]
    assert [(each["changed"], each["failed"], len(each["warnings"])) for each in results] == [
        (True, False, 1),
        (False, False, 1),
    ]
    assert GIB // 2 < int(alice.get(ALICE, "quota")) < GIB * 0.52
