"""The module when `zfs` is missing or broken, or shows a state that is hard to reach on purpose."""

import json

import pytest
from ansible.module_utils.basic import AnsibleModule

from tests.system.zfs_host import ALICE, GIB, MARK, PARENT, new_host


@pytest.fixture
def host(tmp_path):
    with new_host(tmp_path) as host:
        yield host


def test_a_missing_zfs_says_what_to_install(host, monkeypatch):
    monkeypatch.setattr(AnsibleModule, "get_bin_path", lambda *_: None)
    assert "Install zfsutils-linux" in host.module(user="alice", quota_gib=1)["msg"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'The ZFS modules cannot be auto-loaded.' >&2; exit 1", "cannot be auto-loaded"),
        (r"printf 'bad \377 byte' >&2; exit 1", "bad \ufffd byte"),
        ("exit 1", "failed with status 1"),
        ("echo nonsense", "not that of OpenZFS"),
        (r"printf 'tank\ttype\t-\tfilesystem\n'", "not that of OpenZFS"),
        (f"echo \"cannot open '{ALICE}': pool I/O is currently suspended\" >&2; exit 1", "suspended"),
    ],
)
def test_a_failed_read_is_not_taken_for_a_missing_dataset(host, script, message):
    host.replace_zfs(script)
    result = host.module(user="alice", quota_gib=1)
    assert (result["failed"], result["calls"]) == (True, ["get"])
    assert message in result["msg"]


@pytest.mark.parametrize("command", ["list", "mount"])
def test_nothing_is_destroyed_when_contents_cannot_be_read(host, command):
    host.module(user="alice", quota_gib=1)
    host.intercept(f"{command}*", "exit 1")
    assert host.module(user="alice", state="absent")["failed"]
    assert ALICE in host.names()


def test_a_dataset_whose_folder_cannot_be_read_is_kept(host):
    host.module(user="alice", quota_gib=1)
    host.intercept("mount", f"real mount; rmdir '{host.folder(ALICE)}'; exit")
    assert "cannot be read" in host.module(user="alice", state="absent")["kept"]["alice"]


def test_a_create_that_fails_to_mount_is_both_a_change_and_a_failure(host):
    host.intercept("create*alice", "real \"$@\"; echo 'filesystem successfully created, but not mounted' >&2; exit 1")
    result = host.module(user="alice", quota_gib=1)
    assert result["diff"]["after"][ALICE] == {"quota_bytes": GIB}
    assert "not mounted" in result["failures"]["alice"]


def test_a_dataset_over_its_quota_does_not_fail_an_unchanged_run(host, tmp_path):
    state = {"tank": {}, PARENT: {}, ALICE: {"quota": GIB, "referenced": GIB + 1, MARK: "1:alice"}}
    (tmp_path / "state.json").write_text(json.dumps(state))
    result = host.module(user="alice", quota_gib=1)
    assert (result["changed"], result["failed"]) == (False, False)


@pytest.mark.parametrize(
    "options",
    [{}, {"user": "a", "users": {"b": 1}}, {"users": {"b": 1}, "quota_gib": 1}, {"users": {"a": 1, "b": 0}}],
)
def test_bad_input_never_reaches_zfs(host, options):
    result = host.module(**options)
    assert (result["failed"], result["calls"]) == (True, [])


def test_a_read_that_hangs_times_out(host):
    host.replace_zfs("exec sleep 60")
    message = host.module(user="alice", quota_gib=1, timeout=1)["msg"]
    assert message.startswith("`zfs get")
    assert "did not finish in 1 s" in message


def test_after_a_write_times_out_nothing_more_is_tried(host):
    # No Python, whose start on a busy machine could take the whole time-out.
    keys = "type quota used available mountpoint"
    get = rf"for name in tank {PARENT}; do for key in {keys}; do printf '%s\t%s\t-\t0\n' $name $key; done; done"
    host.replace_zfs(f"case $* in get*) {get};; *bob) exec sleep 60;; esac")
    result = host.module(users={"alice": 1, "bob": 1, "carol": 1}, timeout=2)
    assert result["calls"] == ["get", "create", "create"]
    assert (result["changed"], list(result["datasets"])) == (True, ["alice"])
    assert ("timed out" in result["failures"]["bob"], "not tried" in result["failures"]["carol"]) == (True, True)
