"""The alert rules and the dashboard's queries in Prometheus's own engine, on metrics that the product wrote."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from ansible_collections.userquota.core.plugins.filter.usage_metrics import usage_metrics
from tests.pvesim import Fault
from tests.support.gateway import GatewayProcess
from tests.support.lab import ALICE, BOB, ROOMY, guest
from tests.support.pages import code_blocks
from tests.support.reference import ROOT, unavailable

EXAMPLE = ROOT / "examples" / "monitoring"
RULES = [rule for group in yaml.safe_load((EXAMPLE / "alerts.yml").read_text())["groups"] for rule in group["rules"]]
CAROL = "carol@ldap"
POLICY = {
    "users": {ALICE: {**ROOMY, "cores": 10}, BOB: {**ROOMY, "cores": 4}, CAROL: ROOMY},
    "projects": {"vision": {**ROOMY, "cores": 10, "members": [BOB]}},
}
MINUTES = 120


def promtool(*arguments, text=None):
    program = shutil.which("promtool") or unavailable("promtool is not on PATH")
    done = subprocess.run([program, *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def series(text):
    """Gauges stay as they are, and counters go on growing by as much each minute."""
    promtool("check", "metrics", text=text)
    samples = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return [
        {"series": name, "values": f"0+{value}x{MINUTES}" if "_total" in name else " ".join([value] * (MINUTES + 1))}
        for name, value in samples
    ]


def scraped(up, written):
    """What Prometheus and node_exporter add."""
    return [
        {"series": 'up{job="userquota-gateway"}', "values": f"{up}+0x{MINUTES}"},
        {"series": 'node_textfile_mtime_seconds{file="userquota-lab.prom"}', "values": f"0+{written}x{MINUTES}"},
    ]


def evaluate(folder, inputs, expected):
    """`expected` gives, for each expression, the value for each set of labels."""
    cases = [
        {"expr": expr, "eval_time": f"{MINUTES}m", "exp_samples": [{"labels": k, "value": v} for k, v in found.items()]}
        for expr, found in expected.items()
    ]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": cases}
    (folder / "test.yml").write_text(yaml.safe_dump({"rule_files": [str(EXAMPLE / "alerts.yml")], "tests": [test]}))
    promtool("test", "rules", folder / "test.yml")


@pytest.fixture
def pve(start_pve):
    guests = [
        guest(100, cores=2, status="running", scsi0="tank:vm-100-disk-0,size=8G"),
        guest(200, "uq-bob"),
        guest(300, "uq-carol", "node2"),
        guest(400, "uq-vision", "node3", cores=8, status="running"),
    ]
    nodes = {"node1": {"cpus": 10}, "node2": {}, "node3": {"cpus": 4}}
    pve = start_pve({"guests": guests, "nodes": nodes, "users": {BOB: {"tokens": {"ci": {"privsep": 0}}}}})
    assert not pve.module("pve_user_quota", policy=POLICY)["failed"]
    assert pve.module("cows_host_settings", platform="proxmox", node="node1")["changed"]
    return pve


def grow(gateway, cores):
    return gateway.token(f"{BOB}!ci").api("PUT", "/nodes/node1/qemu/200/config", cores=cores).status_code


def test_a_healthy_cluster_raises_no_alert_and_fills_every_panel(pve, tmp_path):
    with GatewayProcess(pve) as gateway:
        assert (grow(gateway, 2), grow(gateway, 5)) == (200, 400)
        info = pve.module("quota_info", audit_log=str(gateway.folder / "audit.log"))
        inputs = series(usage_metrics(info, "lab")) + series(gateway.anonymous().get("/userquota/metrics").text)
    assert [(each["user"], "3 more cores do not fit" in each["message"]) for each in info["denials"]] == [(BOB, True)]
    panels = json.loads((EXAMPLE / "dashboard.json").read_text())["panels"]
    queries = [(p["title"], target["expr"].replace("$source", "lab")) for p in panels for target in p["targets"]]
    first = dict(reversed(queries))
    figures = {"Accounts": 4, "Over quota": 0, "Usage unknown": 0, "Open findings": 0, "Cores": 13}
    expected = {
        "ALERTS": {},
        **{f"count({query}) > bool 0": {"{}": 1} for _title, query in queries},
        **{first[title]: {"{}": figure} for title, figure in figures.items()},
    }
    evaluate(tmp_path, inputs + scraped(up=1, written=60), expected)


def test_every_alert_fires_for_its_cause(pve, tmp_path):
    for node, vmid, cores in (("node1", 100, 10), ("node3", 400, 10), ("node1", 200, 6)):
        pve.cluster.call("POST", f"/nodes/{node}/qemu/{vmid}/config", cores=cores)
    pve.cluster.call("POST", "/nodes/node1/qemu/100/status/reboot")  # a node's load is what runs, not what is pending
    pve.cluster.advance(10)
    pve.cluster.set_online("node2", False)
    report = usage_metrics(pve.module("quota_info"), "lab")
    with GatewayProcess(pve, "--mode=observe") as gateway:
        pve.server.faults.append(Fault("html", path="^/pools$", times=None))
        grow(gateway, 7)
        pve.server.faults.append(Fault("drop", path="^/version$", times=None))
        gateway.token(f"{BOB}!ci").api("GET", "/version")
        inputs = series(report) + series(gateway.anonymous().get("/userquota/metrics").text)
    firing = [
        'alertname="QuotaFinding", code="over_quota"',
        'alertname="QuotaFinding", code="usage_unknown"',
        'alertname="QuotaFinding", code="check_skipped"',
        'alertname="QuotaFinding", code="node_nearly_full"',
        'alertname="QuotaUsageUnknown"',
        f'alertname="QuotaNearlyFull", user="{ALICE}"',
        'alertname="QuotaNearlyFull", project="vision"',
        'alertname="QuotaNodeNearlyFull", node="node1"',  # node3 is fuller, and its capacity is not checked
        'alertname="QuotaReportStale"',
        'alertname="QuotaGatewayDown"',
        'alertname="QuotaGatewayCannotDecide"',
        'alertname="QuotaGatewayUpstreamFailing"',
    ]
    pending = ['alertname="QuotaGatewayOnlyObserves"']
    assert set(re.findall(r'alertname="(\w+)"', str(firing + pending))) == {rule["alert"] for rule in RULES}
    expected = {
        f'count by (alertname, code, user, project, node) (ALERTS{{alertstate="{state}"}})': {
            f"{{{labels}}}": 1 for labels in alerts
        }
        for state, alerts in (("firing", firing), ("pending", pending))
    }
    evaluate(tmp_path, inputs + scraped(up=0, written=0), expected)


def test_the_manual_has_a_valid_configuration_and_every_alert(tmp_path):
    shutil.copy(EXAMPLE / "alerts.yml", tmp_path)
    (tmp_path / "prometheus.yml").write_text(code_blocks("docs/monitoring.md", "yaml")[1])
    promtool("check", "config", tmp_path / "prometheus.yml")
    documented = re.findall(r"^\| `(Quota\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE)
    assert documented == [rule["alert"] for rule in RULES]
