"""The EXAMPLES of every module and filter that has no test of its own for them, through the real Ansible."""

import ast
import importlib
import os
import re

import yaml

from ansible_collections.userquota.core.plugins.plugin_utils.report import history
from tests.support.community_proxmox import using
from tests.support.harness import ansible_environment
from tests.support.lab import ALICE, ROOMY, guest, holds_in
from tests.support.reference import ROOT
from tests.system.zfs_host import PARENT, new_host

PACKAGE = "ansible_collections.userquota.core.plugins"
RUN_HERE = [
    *(f"modules.{name}" for name in ("pve_policy_proposal_info", "quota_admit", "quota_info", "zfs_user_dataset")),
    *(f"filter.{name}" for name in ("finding_lines", "usage_csv", "usage_metrics", "usage_page", "usage_table")),
    "filter.api_port_rules",
    "modules.write_report",
    "modules.write_statement",
]


def examples_used_by(test_file):
    """The plugins that it imports and takes the EXAMPLES of."""
    nodes = list(ast.walk(ast.parse(test_file.read_text())))
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom))
    imported = {name.asname or name.name: f"{node.module}.{name.name}" for node in imports for name in node.names}
    uses = (node for node in nodes if isinstance(node, ast.Attribute) and node.attr == "EXAMPLES")
    return {imported.get(ast.unparse(node.value)) for node in uses}


def play_of(plugin):
    tasks = yaml.safe_load(importlib.import_module(f"{PACKAGE}.{plugin}").EXAMPLES)
    return {"name": plugin.partition(".")[2], "hosts": "localhost", "gather_facts": False, "tasks": tasks}


def test_every_plugins_examples_are_run_somewhere():
    """The system tests do not count, since a machine may skip them, except for Ceph, which has no stand-in."""
    patterns = ("unit/**/test_*.py", "integration/*/test_*.py", "system/test_ceph.py")
    files = (file for pattern in patterns for file in ROOT.glob(f"tests/{pattern}"))
    elsewhere = set().union(*map(examples_used_by, files))
    paths = (path for folder in ("modules", "filter") for path in ROOT.glob(f"plugins/{folder}/[a-z]*.py"))
    plugins = (f"{path.parent.name}.{path.stem}" for path in paths)
    assert [plugin for plugin in plugins if plugin not in RUN_HERE and f"{PACKAGE}.{plugin}" not in elsewhere] == []


def test_the_examples_do_what_they_say(start_pve, tmp_path):
    acl = [{"path": "/pool/dev", "user": "carol@pve", "role": "PVEVMAdmin"}]
    pve = start_pve({"guests": [guest(100, cores=2), guest(300, "dev")], "acl": acl})
    assert not pve.module("pve_user_quota", user=ALICE, quota=ROOMY)["failed"]
    (tmp_path / "quotas.yaml").write_text(yaml.safe_dump({"users": {ALICE: {**ROOMY, "cores": 1}}}))
    (tmp_path / "site.yml").write_text(yaml.safe_dump([play_of(plugin) for plugin in RUN_HERE], sort_keys=False))
    for now in (1_800_000_000, 1_800_003_600):
        history.append(tmp_path / "history.sqlite", "proxmox", now, {("", ALICE): history.SampledUsage(*[1] * 7)}, 3600)

    with new_host(tmp_path) as node:
        path = f"{tmp_path}{os.pathsep}{ansible_environment()['PATH']}"
        run = pve.playbook("site.yml", env={**using("1.x"), "PATH": path})
        assert run.returncode == 0, run.stdout
        assert node.names() == {PARENT, f"{PARENT}/uq-dave-ci"}

    printed = dict(re.findall(r"^PLAY \[(\w+)\](.*?)(?=^PLAY )", run.stdout, re.MULTILINE | re.DOTALL))
    assert "skipped=0" in run.stdout
    assert "carol@pve" in printed["pve_policy_proposal_info"]
    assert holds_in(pve.cluster) == []
    assert "6 of 64 cores" in printed["quota_info"], "with the VM of quota_admit's example"
    assert "uses 6 cores, over the limit of 1" in printed["quota_info"]
    assert ALICE in printed["usage_table"]
    assert "192.0.2.0/24" in printed["api_port_rules"]
    assert [ALICE in path.read_text() for path in (tmp_path / "reports").iterdir()] == [True, True]
    assert ALICE in (tmp_path / "statements/userquota-statement-2027-01-01-to-2027-03-31.csv").read_text()
    assert [name for name in ("guests.csv", "lab.prom", "lab.html") if ALICE not in (tmp_path / name).read_text()] == []
