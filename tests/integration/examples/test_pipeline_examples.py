"""The examples of docs/pipelines.md, run as they are printed there."""

import json
import os
import re

import pytest

from tests.support.community_proxmox import using
from tests.support.harness import ansible_environment
from tests.support.pages import code_blocks
from tests.support.reference import ROOT

EXAMPLES = ROOT / "examples/pipelines"
PAGE = "docs/pipelines.md"
ALICE = {"cores": 16, "memory-mib": 32768, "instances": 8, "disk-gib": {"tank": 200}}
# Stands in for OpenTofu, with the one API call that its provider would make.
TOFU = """#!/usr/bin/env python3
import os, sys
from proxmoxer import ProxmoxAPI

env = os.environ
api = ProxmoxAPI(
    env["PROXMOX_HOST"], port=env["PROXMOX_PORT"], user=env["PROXMOX_USER"],
    token_name=env["PROXMOX_TOKEN_ID"], token_value=env["PROXMOX_TOKEN_SECRET"],
)
assert any(pool["poolid"].startswith("uq/holds/") for pool in api.pools.get()), "nothing is held"
pool = env.get("TOFU_POOL", sys.argv[-1].removeprefix("pool="))
api.nodes("node1").qemu.post(vmid=1002, cores=4, memory=8192, scsi0="tank:32", pool=pool)
"""


@pytest.fixture
def pve(start_pve):
    pve = start_pve({"pools": {"elsewhere": ""}})
    assert not pve.module("pve_user_quota", user="alice@ldap", quota=ALICE)["failed"]
    return pve


@pytest.fixture
def with_tofu(tmp_path):
    (tmp_path / "tofu").write_text(TOFU)
    (tmp_path / "tofu").chmod(0o755)
    return {"PATH": f"{tmp_path}{os.pathsep}{ansible_environment()['PATH']}"}


def usage(pve):
    figures = pve.module("quota_info")["users"]["alice@ldap"]["usage"]
    return figures["cores"], figures["memory_mib"], figures["instances"], figures["disk_gib"].get("tank", 0)


def holds(pve):
    return [pool for pool in pve.cluster.call("GET", "/pools") if pool["poolid"].startswith("uq/holds/")]


def test_the_page_prints_the_files():
    printed = code_blocks(PAGE, "yaml")
    assert sorted(printed) == sorted(path.read_text().removeprefix("---\n") for path in EXAMPLES.glob("*.yml"))


def test_a_gated_task_creates_once_and_is_logged_as_the_page_says(pve, tmp_path):
    env = {**using("2.x"), "USERQUOTA_AUDIT_LOG": str(tmp_path / "audit.jsonl")}
    first = pve.playbook(EXAMPLES / "gated_task.yml", env=env)
    assert re.search(r"ok=2 +changed=2", first.stdout), first.stdout
    second = pve.playbook(EXAMPLES / "gated_task.yml", env=env)
    assert second.returncode == 0, second.stdout
    assert (usage(pve), holds(pve)) == ((4, 8192, 1, 132), [])

    logged = [json.loads(line) for line in (tmp_path / "audit.jsonl").read_text().splitlines()]
    assert [entry["event"] for entry in logged] == ["decision", "release"] * 2 + ["decision"] * 2
    printed = json.loads(code_blocks("docs/audit-log.md", "json")[0])
    varying = dict.fromkeys(("time", "actor", "hold"))
    shortened = {key: {name: logged[0][key][name] for name in printed[key]} for key in ("usage", "growth")}
    assert logged[0] | shortened | varying == printed | varying


def test_a_deployment_runs_under_one_hold(pve):
    run = pve.playbook(EXAMPLES / "deployment.yml", env=using("1.x"))
    assert run.returncode == 0, run.stdout
    assert (usage(pve), holds(pve)) == ((8, 8192, 2, 100), [])


def test_another_tool_runs_under_a_hold(pve, with_tofu):
    run = pve.playbook(EXAMPLES / "another_tool.yml", env=with_tofu)
    assert run.returncode == 0, run.stdout
    assert (usage(pve), holds(pve)) == ((4, 8192, 1, 32), [])


def test_a_tool_that_ignores_the_pool_fails_the_release(pve, with_tofu):
    run = pve.playbook(EXAMPLES / "another_tool.yml", env={**with_tofu, "TOFU_POOL": "elsewhere"})
    assert run.returncode != 0
    assert "guest 1002 exists in pool elsewhere" in run.stdout


def test_asking_writes_nothing(pve):
    run = pve.playbook(EXAMPLES / "ask.yml")
    assert run.returncode == 0, run.stdout
    assert "alice@ldap: 20 more cores do not fit: 0 of 16 are in use" in run.stdout
    assert [request for request in pve.writes if "uq/holds/" in request.params.get("poolid", "")] == []
