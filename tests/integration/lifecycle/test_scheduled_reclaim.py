"""The timer for `reclaim` as its role installs it, with the manual's variables."""

import json
import stat
import subprocess

import yaml

from tests.support.lab import ALICE, ROOMY, guest
from tests.support.mail import PASSWORD, MailServer
from tests.support.pages import code_blocks


def test_the_scheduled_run_warns_by_mail(start_pve, tmp_path):
    pve = start_pve({"guests": [guest(100, status="running")]})
    assert not pve.module("pve_user_quota", policy={"users": {ALICE: {**ROOMY, "lease": 72}}})["failed"]
    pve.cluster.call("PUT", f"/access/users/{ALICE}", email="alice@example.org")
    home = tmp_path / "reclaim"
    with MailServer(tmp_path) as server:
        options = {
            **yaml.safe_load(code_blocks("docs/leases.md", "yaml")[1]),
            **{f"pve_reclaim_{name}": value for name, value in server.options.items() if name.startswith("smtp")},
            "ansible_become": False,
            "pve_reclaim_timer_dir": str(home),
            "pve_reclaim_timer_unit_dir": str(tmp_path),
            "pve_reclaim_timer_start": False,
        }
        installed = pve.playbook("userquota.core.schedule_reclaim", "-e", json.dumps(options), "--diff")
        assert (installed.returncode, PASSWORD in installed.stdout) == (0, False), installed.stdout
        assert stat.S_IMODE((home / "vars.json").stat().st_mode) == 0o600
        assert "OnCalendar=*:0/10" in (tmp_path / "userquota-reclaim.timer").read_text()
        pve.cluster.advance(60 * 3600)
        done = subprocess.run([home / "run"], env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (0, ""), (home / "last-run.log").read_text()
        assert "will be shut down at" in server.take()["alice@example.org"]["Subject"]
