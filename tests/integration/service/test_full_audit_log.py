"""An audit_log whose disk is full: the task fails before it acts or takes back what it did, and no line is broken."""

import contextlib
import json
import resource
import signal
from unittest import mock

import pytest

from ansible_collections.userquota.core.plugins.module_utils._host import audit_log
from ansible_collections.userquota.core.plugins.module_utils._podman.store import open_store
from tests.fakes.podman_service import stand_in
from tests.support.harness import run_module
from tests.support.lab import ALICE, ROOMY, check, creation, holds_in, state_with
from tests.support.provisioning import Site, policy

# Far larger than any other file that these tests write, since the limit on a file's size binds them all.
EARLIER = json.dumps({"event": "x" * 2**22}) + "\n"


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "audit.jsonl"
    path.write_text(EARLIER)
    return path


@contextlib.contextmanager
def room_for(size, *, foreseen=True):
    """The kernel takes `size` more bytes of the log. Unless that is foreseen, only a short write shows it."""
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(EARLIER) + size, limits[1]))
    try:
        with contextlib.nullcontext() if foreseen else mock.patch.object(audit_log, "_free_bytes", return_value=2**40):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def assert_refused(result, log):
    assert result["failed"]
    assert "Cannot write the audit_log" in result["msg"]
    assert "Free some space" in result["msg"]
    assert log.stat().st_size == len(EARLIER)


FULL = pytest.mark.parametrize(("size", "foreseen"), [(0, True), (100, True), (0, False), (100, False)])


@FULL
def test_no_hold_is_left_on_proxmox(start_pve, log, size, foreseen):
    pve = start_pve(state_with({ALICE: ROOMY}))
    with room_for(size, foreseen=foreseen):
        assert_refused(check(pve, request=creation(cores=1), state="held", audit_log=str(log)), log)
    assert (holds_in(pve.cluster), bool(pve.writes)) == ([], not foreseen)


@FULL
def test_no_hold_and_no_change_is_left_on_podman(monkeypatch, log, tmp_path, size, foreseen):
    state = {"state_path": str(tmp_path / "state.db")}
    run_module("cows_user_quota", {**state, "user": "alice", "quota": {"cpus": 1}})
    run_module("cows_host_settings", state)
    with stand_in(monkeypatch) as podman, room_for(size, foreseen=foreseen):
        admit = {"platform": "podman", "podman_socket": podman.server_address, "user": "alice"}
        for module, options in [
            ("quota_admit", {**admit, "resources": {"cpus": 1, "memory_mib": 64}}),
            ("cows_user_quota", {"users": {"bob": {"cpus": 1}, "carol": {"cpus": 1}}}),
            ("cows_host_settings", {"cpu_overbooking_factor": 0.5}),
        ]:
            assert_refused(run_module(module, {**state, **options, "audit_log": str(log)}), log)
    with open_store(state["state_path"], write=False) as store:
        assert (store.holds(), store.users(), store.settings().cpu_overbooking_factor) == ([], ["alice"], 1)


def test_provisioning_needs_room_for_all_of_its_lines(log):
    site = Site()
    with room_for(4096):
        result = site.run(policy=policy(*(f"user{number}@ldap" for number in range(30))), audit_log=str(log))
    assert_refused(result, log)
    assert site.writes == []


def test_a_broken_line_from_before_spoils_no_other(log):
    log.write_text('{"version": 1, "ti')
    audit_log.AuditWriter(str(log), "me").record("release", actor="you")
    assert json.loads(log.read_text().splitlines()[1])["actor"] == "you"
