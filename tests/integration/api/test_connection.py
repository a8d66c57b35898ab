"""What the environment says about TLS and proxies reaches every request."""

import socket

from tests.support.lab import ALICE, ROOMY, check, state_with
from tests.support.reference import ROOT

ASKED = {"resources": {"cores": 1}}


def test_a_ca_bundle_in_the_environment_is_trusted(start_pve, monkeypatch):
    pve = start_pve(state_with({ALICE: ROOMY}))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pve.server.ca_path))
    assert check(pve, ca_path=None, **ASKED)["admitted"]


def test_a_proxy_in_the_environment_is_used_unless_the_host_is_exempt(start_pve, monkeypatch):
    pve = start_pve(state_with({ALICE: ROOMY}))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        assert "proxy" in check(pve, **ASKED)["msg"].lower()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert check(pve, **ASKED)["admitted"]


def test_a_relative_ca_path_under_a_playbook_that_is_run_by_name_says_why_it_is_not_found(start_pve, monkeypatch):
    monkeypatch.chdir(ROOT / "playbooks")
    assert "run by name" in start_pve().module("quota_info", ca_path="ca.pem")["msg"]
