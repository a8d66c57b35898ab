"""The part of the role pve_gateway that runs on the controller. tests/system has the rest."""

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
