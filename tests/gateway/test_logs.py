"""A log that is full, and the line that fail2ban reads."""

import re

import pytest

from tests.gateway.campus import ALICE, CREATE, OWN_TOKEN, PASSWORD
from tests.support.gateway import GatewayProcess
from tests.support.lab import guest
from tests.support.reference import ROOT


def test_with_a_full_audit_log_it_starts_serves_reads_and_stops_and_is_not_healthy(campus):
    campus.open(guests=[guest(100, status="running")])
    with GatewayProcess(campus.pve, "--audit-log=/dev/full", env=OWN_TOKEN) as gateway:
        alice = gateway.token(f"{ALICE}!cli")

        assert alice.data("GET", "/version")
        assert alice.data("POST", "/nodes/node1/qemu/100/status/stop")
        assert "audit log" in alice.api("POST", CREATE, vmid=200).reason

        health = alice.get("/userquota/health")
        assert (health.status_code, health.json()["status"]) == (503, "failing")
        assert "No space left" in health.json()["audit_log"]
        assert alice.get("/userquota/health?only=proxmox").status_code == 200


@pytest.mark.parametrize("api_format", ["json", "extjs", "htmljs", "html"])
def test_the_manuals_filter_finds_each_failed_login_and_nothing_else(campus, api_format):
    (pattern,) = re.findall(r"^failregex = (.*)", (ROOT / "docs/gateway.md").read_text(), re.MULTILINE)
    pattern = pattern.replace("%(__prefix_line)s", "").replace("<ADDR>", r"(\S+)")
    gateway = campus.open().gateway
    before = len(gateway.log)

    for password in (PASSWORD, "mistyped"):
        gateway.anonymous().post(f"/api2/{api_format}/access/ticket", data={"username": ALICE, "password": password})

    assert re.findall(pattern, gateway.log[before:], re.MULTILINE) == ["127.0.0.1"]
    assert "mistyped" not in gateway.log
