"""The playbooks report and audit, through the real Ansible, against a simulated cluster."""

import csv
import json
import stat

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.harness import run_playbook
from tests.support.pages import code_blocks

TEXT = "=1+1 <b>{{ 6 * 7 }}</b> {% raw %}"
POLICY = {
    "version": 0,
    "users": {
        "alice@ldap": {"cores": 16, "memory-mib": 32768, "instances": 8, "disk-gib": {"tank": 200}},
        "bob@ldap": {"cores": 4, "memory-mib": 8192, "instances": 2, "disk-gib": {"tank": 50}},
    },
}


@pytest.fixture
def cluster(start_pve):
    def start(bob_cores=2, *more):
        guests = [
            {"vmid": 100, "pool": "uq-alice", "config": {"name": "web", "cores": 2, "description": TEXT}},
            {"vmid": 200, "pool": "uq-bob", "config": {"name": "build", "cores": bob_cores}},
        ]
        pve = start_pve({"guests": [*guests, *more]})
        assert not pve.module("pve_user_quota", policy=POLICY)["failed"]
        return pve

    return start


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


def test_report_needs_no_inventory(cluster, tmp_path):
    pve = cluster(bob_cores=6)
    writes = len(pve.writes)
    run = pve.playbook(
        "userquota.core.report", "-e", "quota_report_dir=out", env={"ANSIBLE_CALLBACK_RESULT_FORMAT": "json"}
    )
    assert run.returncode == 0, run.stdout
    assert "WARNING" not in run.stdout
    assert len(pve.writes) == writes

    lines = run.stdout.splitlines()
    head = next(number for number, line in enumerate(lines) if '"USER ' in line)
    assert lines[head].index("CORES") == lines[head + 1].index("6/4") == lines[head + 2].index("2/16")

    stem = tmp_path / "out/userquota-proxmox"
    assert f'"{stem}.html"' in run.stdout
    assert modes(stem.parent) == {f"{stem.name}.{end}": 0o600 for end in ("html", "meters.csv", "guests.csv", "prom")}
    assert "=1+1 &lt;b&gt;{{ 6 * 7 }}&lt;/b&gt; {% raw %}" in stem.with_suffix(".html").read_text()
    with stem.with_suffix(".guests.csv").open(newline="") as file:
        assert {row["name"]: row["comment"] for row in csv.DictReader(file)} == {"build": "", "web": f"'{TEXT}"}
    families = {each.name: each for each in text_string_to_metric_families(stem.with_suffix(".prom").read_text())}
    over = {sample.labels["user"]: sample.value for sample in families["userquota_user_over_quota"].samples}
    assert over == {"alice@ldap": 0, "bob@ldap": 1}


def test_a_failed_audit_lists_the_findings_and_still_publishes_metrics(cluster, tmp_path):
    collector = tmp_path / "node exporter"
    collector.mkdir(mode=0o750)
    metrics = collector / "userquota-proxmox.prom"
    metrics.write_text("old")
    options = {"quota_report_metrics_dir": str(collector), "quota_report_outputs": ["table", "metrics"]}
    with metrics.open() as reader:
        run = cluster(6).playbook("userquota.core.audit", "-e", json.dumps(options), "-e", "quota_report_dir=out")
        assert reader.read() == "old"
    assert run.returncode == 2, run.stdout
    assert "error [over_quota] bob@ldap" in run.stdout
    assert "info [" not in run.stdout
    assert "\n        USER  " in run.stdout  # one block under YAML output
    assert modes(collector) == {metrics.name: 0o644}
    assert modes(tmp_path)[collector.name] == 0o750
    assert 'userquota_findings{source="proxmox",severity="error"} 1\n' in metrics.read_text()
    assert not (tmp_path / "out").exists()


def test_a_clean_cluster_passes_and_check_mode_writes_nothing(cluster, tmp_path):
    run = cluster().playbook("userquota.core.audit", "--check", "-e", "quota_report_dir=out")
    assert run.returncode == 0, run.stdout
    assert "No finding at or above warning on proxmox." in run.stdout
    assert not (tmp_path / "out").exists()


def test_the_role_takes_module_defaults_a_severity_and_a_policy(cluster, tmp_path):
    tighter = {"users": {**POLICY["users"], "bob@ldap": {**POLICY["users"]["bob@ldap"], "cores": 1}}}
    (tmp_path / "tighter.yaml").write_text(yaml.safe_dump(tighter))
    role = {"role": "userquota.core.quota_report", "quota_report_audit": True, "quota_report_outputs": []}
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "module_defaults": {"group/userquota.core.proxmox": cluster(2, {"vmid": 900}).connection},
        "roles": [{**role, "quota_report_severity": "error"}, {**role, "quota_report_policy_file": "tighter.yaml"}],
    }
    (tmp_path / "plays").mkdir()
    (tmp_path / "plays/site.yml").write_text(yaml.safe_dump([play]))
    run = run_playbook("plays/site.yml", folder=tmp_path)
    assert run.returncode == 2, run.stdout
    assert "No finding at or above error on proxmox." in run.stdout
    assert "Findings at or above warning on proxmox: 2." in run.stdout
    assert "bob@ldap: uses 2 cores, over the limit of 1" in run.stdout


def test_the_plays_of_the_manual_run(cluster, tmp_path):
    pve = cluster()
    pages = ("docs/reports.md", "roles/quota_report/README.md")
    plays = [yaml.safe_load(code_blocks(page, "yaml")[0])[0] for page in pages]
    (tmp_path / "site.yml").write_text(yaml.safe_dump(plays))
    options = {"lab_connection": pve.connection, "quota_report_dir": "out", "quota_report_outputs": ["table", "page"]}
    run = pve.playbook("site.yml", "-e", json.dumps(options))
    assert run.returncode == 0, run.stdout
    assert set(modes(tmp_path / "out")) == {"userquota-lab.html", "userquota-proxmox.html"}
