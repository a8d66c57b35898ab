"""No secret is shown: not in a result, which is what -vvv prints, nor in the system's log or the audit log."""

import json
import re

import pytest
from ansible.module_utils import basic

from ansible_collections.userquota.core.plugins.module_utils._pve.api.connection import (
    connect,
    options_from_environment,
)
from tests.support.community_proxmox import using
from tests.support.harness import SECRET
from tests.support.lab import ALICE, ROOMY, check, creation, state_with

UUID = "a1b2c3d4-0000-4000-8000-123456789abc"


@pytest.fixture
def shown(start_pve, tmp_path, monkeypatch):
    """Run a module, and return its result beside all the text that it leaves anywhere."""
    pve, syslog, audit_log = start_pve(state_with({ALICE: ROOMY})), [], tmp_path / "audit.jsonl"
    monkeypatch.setattr(basic, "has_journal", False)
    monkeypatch.setattr(basic.AnsibleModule, "_log_to_syslog", lambda _module, line: syslog.append(line))

    def run(module="quota_admit", **arguments):
        audit_log.touch()
        if module == "quota_admit":
            result = check(pve, audit_log=str(audit_log), **arguments)
        else:
            result = pve.module(module, **arguments)
        assert "invocation" in result
        return result, json.dumps(result) + "".join(syslog) + audit_log.read_text()

    return run


def test_a_secret_that_ends_in_a_newline_works(shown):
    result, text = shown(api_token_secret=f"{SECRET}\n", resources={"cores": 1})
    assert result["admitted"]
    assert "Invoked with" in text
    assert SECRET not in text


@pytest.mark.parametrize(
    "pasted",
    [
        {"api_token_id": f"root@pam!demo={UUID}"},
        {"api_token_id": f"PVEAPIToken=root@pam!demo={UUID}\n"},
        {"api_token_id": f"demo={UUID}", "api_token_secret": None},
        {"api_token_id": UUID, "api_token_secret": "demo-name"},
        {"api_user": f"root@pam!demo={UUID}"},
    ],
)
def test_a_token_that_is_pasted_whole_is_refused_unseen(shown, pasted):
    for module, arguments in [
        ("quota_admit", {"resources": {"cores": 1}}),
        ("quota_info", {}),
        ("pve_user_quota", {"policy": {"users": {ALICE: ROOMY}}}),
        ("pve_policy_proposal_info", {}),
        ("pve_pipeline_account", {"user": "ci@pve", "state": "absent"}),
        ("cows_host_settings", {"platform": "proxmox", "node": "node1"}),
    ]:
        result, text = shown(module, **pasted, **arguments)
        assert "holds a token's secret" in result["msg"]
        assert UUID not in text
    assert UUID not in shown(**pasted, no_such_option=1)[1]


def test_a_token_that_is_pasted_into_the_environment_is_refused_unseen(shown, monkeypatch):
    monkeypatch.setenv("PROXMOX_TOKEN_ID", f"root@pam!demo={UUID}")
    monkeypatch.setattr("tests.support.harness.Pve.connection", {"api_host": "127.0.0.1", "api_user": "root@pam"})
    result, text = shown(resources={"cores": 1})
    assert "holds a token's secret" in result["msg"]
    assert UUID not in text


@pytest.mark.parametrize(
    "arguments",
    [
        {"request": creation(cipassword="hush\\'hush")},
        {"requests": [creation(kind="lxc", cores=1, rootfs="tank:1", password="hush!", env="KEY=hush")]},
        {"request": creation(cipassword="hush", cores=999)},
        {"request": creation(cipassword="hush", coers=1)},
        {"request": {**creation(cipassword="hush"), "operation": "no such"}},
    ],
    ids=["admitted", "in a list", "denied", "an error", "refused by Ansible"],
)
def test_a_guests_password_is_never_shown(shown, arguments):
    _result, text = shown(**arguments)
    assert "node1" in text
    assert "hush" not in text


def test_a_password_that_equals_a_figure_spoils_no_result(shown):
    result, _text = shown(request=creation(cipassword="2", cores=2))
    assert result["growth"]["cores"] == 2


def test_the_variables_alone_make_a_connection(start_pve):
    pve = start_pve()
    assert connect(options_from_environment(pve.environment)).rows("/nodes", "node")[0]["node"] == "node1"


def test_nothing_is_shown_at_vvv(start_pve):
    pve = start_pve(state_with({ALICE: ROOMY}))
    vm = {"community.proxmox.proxmox_kvm": {"node": "node1", "name": "new", "cores": 999, "cipassword": "hush"}}
    asked = [
        {"request": creation(cipassword="hush"), "state": "checked"},
        {"task": vm},
        {"task": vm, "api_token_id": f"root@pam!demo={UUID}"},
    ]
    tasks = [{"userquota.core.quota_admit": {"user": ALICE, **each}, "ignore_errors": True} for each in asked]
    output = pve.playbook(tasks, "-vvv", env=using("1.x")).stdout
    assert [text for text in ("module_args", "do not fit", "holds a token's secret") if text not in output] == []
    # Ansible quotes the lines of the playbook around a task that fails, whatever its module.
    own = "\n".join(line for line in output.splitlines() if not re.match(r"\s*\d+ ", line))
    assert [secret for secret in ("hush", UUID, SECRET) if secret in own] == []
