"""The scheduled audit as its role installs it, run with an empty environment as systemd would."""

import json
import shutil
import stat
import subprocess

import yaml

from ansible_collections.userquota.core.plugins.plugin_utils.report import history
from tests.pvesim import Fault
from tests.support.lab import ALICE, BOB, ROOMY, guest
from tests.support.pages import code_blocks
from tests.support.reference import unavailable


def test_it_is_silent_until_something_changes(start_pve, tmp_path):
    analyze = shutil.which("systemd-analyze") or unavailable("systemd-analyze is not on PATH")
    pve = start_pve({"guests": [guest(100), guest(200, "uq-bob", cores=4, memory=1024), guest(900, None)]})
    assert not pve.module("pve_user_quota", policy={"users": {ALICE: ROOMY, BOB: {**ROOMY, "cores": 4}}})["failed"]
    home, units, inbox = tmp_path / "my audit", tmp_path / "units", tmp_path / "inbox"
    units.mkdir()
    options = {
        **yaml.safe_load(code_blocks("docs/monitoring.md", "yaml")[0]),
        "ansible_become": False,
        "quota_audit_timer_notify": f"cat >>'{inbox}'",
        "quota_audit_timer_dir": str(home),
        "quota_audit_timer_unit_dir": str(units),
        "quota_audit_timer_start": False,
        "quota_report_history": str(tmp_path / "history.sqlite"),
        "quota_report_dir": str(tmp_path / "out"),
        "quota_report_metrics_dir": str(tmp_path / "metrics"),
    }
    installed = pve.playbook("userquota.core.schedule_audit", "-e", json.dumps(options), "--diff")
    assert installed.returncode == 0, installed.stdout
    assert pve.connection["api_token_secret"] not in installed.stdout
    assert stat.S_IMODE((home / "environment").stat().st_mode) == 0o600
    verified = subprocess.run([analyze, "verify", *units.iterdir()], capture_output=True, text=True)
    assert (verified.returncode, verified.stderr) == (0, "")
    assert f'ExecStart=/bin/sh "{home}/run"' in (units / "userquota-audit.service").read_text()

    def run(status=0):
        done = subprocess.run([home / "run"], env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True, cwd="/")
        assert (done.returncode, done.stderr) == (status, ""), (home / "last-run.log").read_text()
        return done.stdout

    assert run() == ""
    assert "Accepted: The firewall" in (tmp_path / "out/userquota-proxmox.html").read_text()
    assert (tmp_path / "metrics/userquota-proxmox.prom").exists()

    pve.cluster.call("PUT", "/nodes/node1/qemu/200/config", cores=6)
    assert run() == inbox.read_text() == code_blocks("docs/monitoring.md", "text")[0]
    sums = history.read_period(tmp_path / "history.sqlite", None, None).sums
    (bob,) = (each for each in sums if each.account == BOB)
    assert [amount / bob.seconds for amount in bob.usage] == [4000, 0, 1024, 0, 0, 0, 0]

    pve.server.faults.append(Fault("html", path="^/pools$", times=None))
    assert "not JSON" in run(status=2)
    assert run(status=2) == ""
    pve.server.faults.clear()
    assert run() == "The quota audit runs again.\n"
