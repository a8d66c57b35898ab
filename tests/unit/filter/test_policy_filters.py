import json

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible.parsing.vault import VaultLib, VaultSecret

from ansible_collections.userquota.core.plugins.filter import resolve_policy as resolving
from ansible_collections.userquota.core.plugins.filter import to_proxy_policy as exporting
from tests.support.harness import run_playbook
from tests.support.reference import ROOT


def for_proxy(document):
    return yaml.safe_load(exporting.to_proxy_policy(document))


def test_a_version_0_file_goes_to_the_proxy_as_it_is():
    document = yaml.safe_load((ROOT / "examples" / "quotas.yaml").read_text())
    assert for_proxy(document) == {**document, "admins": []}


def test_the_proxy_gets_whole_numbers_and_never_more_than_the_policy_gives():
    record = {
        "cores": 8,
        "memory-mib": "unlimited",
        "disk-gib": {"tank": 10.9, "fast": 5},
        "nodes": {"n1": {"cores": 16, "disk-gib": {"fast": 2}}, "n2": {"pci": {"gpu": 1}}},
        "expires": "2027-01-01",
    }
    proxy = for_proxy({"admins": ["a@pve", "root@pam"], "users": {"a@pve": record}})
    assert proxy["admins"] == ["root@pam"]
    assert proxy["users"]["a@pve"] == {
        "pool": "uq-a",
        "cores": 8,
        "memory-mib": 10**9,
        "instances": 0,
        "disk-gib": {"fast": 5, "tank": 10},
        "nodes": {"n1": {"disk-gib": {"fast": 2, "tank": 10}}},
    }


def test_unlimited_disk_goes_to_the_proxy_for_each_allowed_storage():
    proxy = for_proxy({"users": {"a@pve": {"disk-gib": "unlimited", "allowed-storages": ["tank"]}}})
    assert proxy["users"]["a@pve"]["disk-gib"] == {"tank": 10**9}


def test_what_the_proxy_cannot_express_is_an_error():
    with pytest.raises(AnsibleFilterError, match=r"(?s)a@pve\.pool: .*nested.*a@pve\.disk-gib: .*allowed-storages"):
        for_proxy({"users": {"a@pve": {"pool": "staff/a", "disk-gib": "unlimited"}}})


def test_members_of_proxmox_groups_are_passed_in():
    document = {"proxmox-groups": {"class": {"cores": 1}}}
    assert resolving.resolve_policy(document, {"class": ["a@pve"]})["users"] == {"a@pve": {"pool": "uq-a", "cores": 1}}
    with pytest.raises(AnsibleFilterError, match="proxmox_groups must map"):
        resolving.resolve_policy(document, ["a@pve"])


def test_an_alias_bomb_in_inventory_is_refused():
    bomb = ["x"]
    for _level in range(12):
        bomb = [bomb] * 9
    with pytest.raises(AnsibleFilterError, match="more than 700000 values"):
        resolving.resolve_policy({"users": bomb})


def test_through_ansible_with_jinja_and_vault(tmp_path):
    secret = VaultLib().encrypt("16", VaultSecret(b"password")).decode().replace("\n", "\n        ")
    (tmp_path / "password").write_text("password")
    (tmp_path / "vars.yml").write_text(f"""
base: 512
inventory_policy:
  users:
    a@pve:
      cores: !vault |
        {secret}
      memory_mib: "{{{{ base * 2 }}}}"
      instances: !unsafe "2"
      net_rate: 1.5
      expires: 2027-06-30
      allowed_nodes: "{{{{ ['N1'] | map('lower') }}}}"
      nodes: {{n1: {{instances: 3}}}}
undefined_policy: {{users: {{a@pve: {{allowed-nodes: ["{{{{ no_such_variable }}}}"]}}}}}}
""")

    def write(name, expression):
        return {"copy": {"content": f"{{{{ {expression} }}}}", "dest": str(tmp_path / name)}, "ignore_errors": True}

    tasks = [
        write("resolved", "inventory_policy | userquota.core.resolve_policy | to_json"),
        write("proxy", "inventory_policy | userquota.core.to_proxy_policy"),
        write("undefined", "undefined_policy | userquota.core.resolve_policy"),
        write("typo", "{'user': 1} | userquota.core.resolve_policy"),
        *yaml.safe_load(resolving.EXAMPLES),
        *yaml.safe_load(exporting.EXAMPLES),
    ]
    run = run_playbook(tasks, "-e@vars.yml", "--vault-password-file=password", folder=tmp_path)
    assert run.returncode == 0, run.stdout
    record = {"pool": "uq-a", "cores": 16, "memory-mib": 1024, "instances": 2}
    assert json.loads((tmp_path / "resolved").read_text())["users"]["a@pve"] == {
        **record,
        "net-rate": 1.5,
        "expires": "2027-06-30",
        "allowed-nodes": ["n1"],
        "nodes": {"n1": {"instances": 3}},
    }
    assert yaml.safe_load((tmp_path / "proxy").read_text())["users"]["a@pve"] == {**record, "disk-gib": {}}
    assert not (tmp_path / "undefined").exists()
    for words in ("'no_such_variable' is undefined", "did you mean `users`", "3 is above the total of 2", "uq-alice"):
        assert words in run.stdout
    assert list(yaml.safe_load((tmp_path / "proxy-quotas.yaml").read_text())["users"]) == ["alice@ldap", "bob@ldap"]
