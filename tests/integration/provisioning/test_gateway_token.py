"""The parts of the role pve_gateway that need no systemd. tests/system has the rest."""

import os
import subprocess
import sys

from tests.support.reference import ROOT


def test_the_token_is_made_once_with_no_right_to_change_guests_and_withdrawn(start_pve):
    pve = start_pve()
    secret = pve.folder / "gateway.secret"

    def role(state):
        variables = {"pve_gateway_state": state, "pve_gateway_secret_file": str(secret)}
        include = {"name": "userquota.core.pve_gateway", "tasks_from": "token"}
        return {"ansible.builtin.include_role": include, "vars": variables}

    run = pve.playbook([role("present"), role("present"), role("absent")])
    assert "changed=2" in run.stdout, run.stdout
    assert secret.read_text().strip() not in run.stdout
    granted = {request.params["roles"] for request in pve.writes if request.path == "/access/acl"}
    assert set(",".join(granted).split(",")) == {"UQ-Admit", "UQ-Backups", "UQ-Holds"}
    assert pve.cluster.config.users["gateway@pve"].tokens == {}


def test_the_packed_code_is_the_same_each_time_and_is_all_that_the_gateway_needs(tmp_path):
    def run(*arguments, **env):
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    (archive,) = {run(ROOT / "roles/pve_gateway/files/pack.py", HOME=str(tmp_path)) for _twice in range(2)}
    assert "--listen" in run("-m", "ansible_collections.userquota.core.gateway", "--help", PYTHONPATH=archive)


def test_a_socket_whose_port_is_taken_is_not_left_to_take_it_at_the_next_boot(tmp_path):
    """This `systemctl` stands in for one whose units can be enabled, and never start."""
    enabled, systemctl = tmp_path / "enabled", tmp_path / "systemctl"
    systemctl.write_text(
        f"#!/bin/sh\ncase $1 in enable) touch {enabled}; exit 1;; disable) rm {enabled};; is-*) exit 1;; esac\n"
    )
    systemctl.chmod(0o755)
    (tmp_path / "journalctl").symlink_to(systemctl)
    (tmp_path / "userquota-gateway").mkdir()
    (tmp_path / "userquota-gateway/new.env").write_text("LISTEN=8006\n")
    script = (ROOT / "roles/pve_gateway/files/take-over.sh").read_text().replace("/etc/", f"{tmp_path}/")

    env = {"PATH": f"{tmp_path}:{os.defpath}"}
    done = subprocess.run(["sh", "-c", script, "take-over.sh", "new"], env=env, capture_output=True, text=True)

    assert (done.returncode, enabled.exists()) == (1, False)
    assert "Is 8006 in use?" in done.stderr
