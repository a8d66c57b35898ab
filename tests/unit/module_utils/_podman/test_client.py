import socket

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._podman import client


@pytest.fixture(autouse=True)
def alice(host, monkeypatch):
    monkeypatch.setattr(client, "BACKOFF_SECONDS", (0, 0))
    host.users(alice={"cpus": 1})


def test_a_missing_dead_or_frozen_socket_is_named(podman, host):
    path = f"{podman.server_address}.other"
    with socket.socket(socket.AF_UNIX) as other:
        for step, reason in [
            (lambda: None, "No such file"),
            (lambda: other.bind(path), "refused"),
            (other.listen, "timed out"),
        ]:
            step()
            with pytest.raises(QuotaError, match=f"Podman at {path}.*{reason}"):
                host.ask("alice", podman_socket=path, api_timeout=1)


def test_the_socket_may_be_an_address(podman, host):
    assert host.ask("alice", podman_socket=f"unix://{podman.server_address}")["admitted"]


@pytest.mark.parametrize(
    ("path", "status", "body"),
    [
        ("/info", 200, "<html>"),
        ("/info", 200, '{"host": null}'),
        ("/info", 404, "Not Found"),
        ("all=true", 200, "{}"),
        ("all=true", 200, "null"),
        ("all=true", 404, ""),
        ("all=true", 500, "locked"),
        ("container", 200, "{}"),
        ("container", 500, "locked"),
    ],
)
def test_a_bad_reply_is_never_zero_usage(podman, host, path, status, body):
    identifier = podman.add("web", "alice")
    podman.faults = [(identifier if path == "container" else path, status, body)] * 9
    with pytest.raises(QuotaError, match=podman.server_address):
        host.ask("alice")


def test_a_container_may_vanish_while_it_is_read(podman, host):
    podman.faults = [("all=true", 500, "no such container"), (podman.add("web", "alice"), 404, "")]
    assert host.ask("alice")["usage"]["workspaces"] == 0


def test_a_task_must_use_the_podman_of_the_socket(podman, host):
    task = {"name": "web", "image": "image", "cpus": 1, "memory": "1g"}
    podman.info["store"]["graphRoot"] = "/other"
    for executable, reason in [
        ("podman", "ws1:/store, but .* ws1:/other"),
        ("false", "info` failed"),
        ("/", "Cannot run"),
    ]:
        with pytest.raises(QuotaError, match=reason):
            host.task("alice", **task, executable=executable)
