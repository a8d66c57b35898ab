"""What the role cows_quotas and its module say of mistakes."""

import json

from tests.support.harness import run_module, run_playbook


def test_a_bad_user_key_fails_before_the_hosts_settings_are_written(tmp_path):
    variables = {
        "cows_quotas_state_path": str(tmp_path / "state.db"),
        "cows_quotas_host_settings": {"cpu_overbooking_factor": 2},
        "cows_quotas_users": {"alice": {"cpu": 1}},
    }
    tasks = [{"ansible.builtin.include_role": {"name": "userquota.core.cows_quotas"}}]
    run = run_playbook(tasks, "-e", json.dumps(variables), folder=tmp_path)
    assert (run.returncode, "unknown key" in run.stdout) == (2, True), run.stdout
    assert not (tmp_path / "state.db").exists()


def test_a_limit_of_0_gets_a_warning_and_unlimited_gets_none(tmp_path):
    def warnings(**options):
        return run_module("cows_user_quota", {"state_path": str(tmp_path / "state.db"), **options})["warnings"]

    users = {"al": {"workspaces": 0}, "bo": {"quota": {"workspaces": "0", "running-workspaces": 0}}, "cy": {"cpus": 1}}
    assert [each.partition(" means unlimited")[0] for each in warnings(users=users)] == [
        "al, bo: `workspaces: 0`",
        "bo: `running_workspaces: 0`",
    ]
    assert len(warnings(user="al", quota={"cpus": 0})) == 1
    assert warnings(users={"al": {"workspaces": "unlimited", "admin": 0}}) == warnings(user="al", admin=True) == []
