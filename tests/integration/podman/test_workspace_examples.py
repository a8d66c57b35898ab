"""The examples that need no Podman. tests/system/test_podman.py runs the rest of the manual."""

import yaml

from ansible_collections.userquota.core.plugins.modules import cows_host_settings, cows_user_quota
from tests.support.workspaces import manual


def test_each_example_runs_and_changes_something(start_pve, tmp_path):
    tasks = [
        *yaml.safe_load(cows_user_quota.EXAMPLES),
        *yaml.safe_load(cows_host_settings.EXAMPLES),
        *manual("accounting.md")[-1],
    ]
    done = start_pve().playbook(tasks, "--diff", env={"COWS_STATE_PATH": str(tmp_path / "state.db")})
    assert done.returncode == 0, done.stdout
    assert f"changed={len(tasks)} " in done.stdout
