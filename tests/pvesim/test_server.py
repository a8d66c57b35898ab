"""The simulator over HTTPS, through the real proxmoxer."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from proxmoxer import ProxmoxAPI, ResourceException

from tests.pvesim import Cluster, Fault, Server, latency
from tests.support.pages import code_blocks
from tests.support.reference import ROOT


def connect(port, ca_path, secret="demo-secret", host="127.0.0.1", **options):
    login = {"user": "root@pam", "token_name": "demo", "token_value": secret}
    return ProxmoxAPI(host, port=port, verify_ssl=str(ca_path), **login, **options)


@pytest.fixture
def server():
    with Server(Cluster()) as running:
        yield running


@pytest.fixture
def api(server):
    return connect(server.port, server.ca_path)


def test_requests_are_recorded(server):
    connect(server.port, server.ca_path, host="localhost").pools.post(poolid="a")

    [seen] = server.requests
    assert (seen.method, seen.path, seen.params) == ("POST", "/pools", {"poolid": "a"})
    assert (seen.identity, seen.status) == ("root@pam!demo", 200)


def test_a_password_logs_in(server):
    api = ProxmoxAPI("127.0.0.1", port=server.port, user="root@pam", password="demo-secret", verify_ssl=server.ca_path)
    api.pools.post(poolid="a")

    assert server.requests[-1].identity == "root@pam"


@pytest.mark.parametrize(
    ("kind", "error", "text", "applied"),
    [
        ("500", ResourceException, "^500", False),
        ("595", ResourceException, "^595", False),
        ("596-applied", ResourceException, "^596", True),
        ("596-lost", ResourceException, "^596", False),
        ("drop", requests.ConnectionError, "aborted", False),
        ("drop-applied", requests.ConnectionError, "aborted", True),
        ("timeout", requests.ReadTimeout, "timed out", False),
        ("truncated", requests.exceptions.ChunkedEncodingError, "IncompleteRead", True),
        ("lock-timeout", ResourceException, "create pool failed: cfs-lock .* request timeout", False),
        ("no-quorum", ResourceException, "no quorum!", False),
    ],
)
def test_a_fault_fires_once(server, api, kind, error, text, applied):
    server.faults.append(Fault(kind))
    impatient = connect(server.port, server.ca_path, timeout=1)

    with pytest.raises(error, match=text):
        impatient.pools.post(poolid="a")
    assert api.pools.get() == ([{"poolid": "a"}] if applied else [])


def test_a_fault_waits_for_its_request(server, api):
    server.faults.append(Fault("html", "GET", "^/pools$", skip=1, times=2))
    api.pools.post(poolid="a")
    api.version.get()

    assert ["errors" in api.pools.get() for _ in range(4)] == [False, True, True, False]


def test_many_clients_are_served_at_once(server):
    def create(vmid):
        connect(server.port, server.ca_path, timeout=60).nodes("node1").qemu.post(vmid=vmid)

    with ThreadPoolExecutor(40) as pool:
        list(pool.map(create, range(100, 140)))

    assert len(server.cluster.call("GET", "/nodes/node1/qemu")) == 40


@pytest.mark.parametrize("model", latency.MODELS)
def test_with_latency_writes_take_turns(model, monkeypatch):
    monkeypatch.setattr(latency, "lock_pauses", lambda: iter([0.001] * 10_000))
    with Server(Cluster(), latency=model) as server, ThreadPoolExecutor(8) as pool:
        api, started = connect(server.port, server.ca_path), time.monotonic()
        list(pool.map(lambda number: api.pools.post(poolid=f"p{number}"), range(32)))

        assert time.monotonic() - started >= 32 * latency.WRITE


def test_the_command_serves_the_manuals_state_until_it_is_stopped(tmp_path):
    (tmp_path / "state").write_text(code_blocks("docs/simulator.md", "json")[0])
    files = [f"--{name}={tmp_path / name}" for name in ("state", "request-log", "ca-file")]
    command = [sys.executable, "-m", "tests.pvesim", "--port=0", "--token-secret=s3", *files]

    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            api = connect(int(process.stdout.readline().rpartition(":")[2]), tmp_path / "ca-file", "s3")
            volumes = api.nodes("node1").storage("tank").content.get()
        finally:
            process.terminate()

    assert process.returncode == 0
    assert [volume["size"] >> 30 for volume in volumes] == [8, 4]
    assert (tmp_path / "request-log").read_text() == "GET /nodes/node1/storage/tank/content 200 root@pam!demo\n"


def test_the_command_refuses_a_mistyped_state(tmp_path):
    (tmp_path / "state").write_text(json.dumps({"guest": []}))
    command = [sys.executable, "-m", "tests.pvesim", "--port=0", f"--state={tmp_path / 'state'}"]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    assert (done.returncode, done.stderr) == (1, "The simulator cannot start: the state has unknown keys: guest\n")


def test_the_manuals_example_runs():
    exec(code_blocks("docs/simulator.md", "python")[0], {})
