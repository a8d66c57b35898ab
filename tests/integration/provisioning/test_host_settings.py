"""cows_host_settings on a workspace host, and on Proxmox."""

import json

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.capacity import HostSettings
from ansible_collections.userquota.core.plugins.module_utils._podman.store import open_store
from ansible_collections.userquota.core.plugins.module_utils._pve.store import host_settings
from tests.support.harness import client_for, run_module


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


@pytest.fixture
def settings(path):
    return lambda check_mode=False, **given: run_module(
        "cows_host_settings", {"state_path": str(path), **given}, check_mode=check_mode, diff=True
    )


def test_what_is_not_given_is_kept_and_each_change_is_an_event(settings, path, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "carol")
    first = settings(cpu_overbooking_factor=0.5, allow_unenforced_limits=True)
    second = settings(memory_overbooking_factor="1.5")
    third = settings(memory_overbooking_factor=1.5)
    assert [result["changed"] for result in (first, second, third)] == [True, True, False]
    assert third["settings"] == {**first["settings"], "memory_overbooking_factor": 1.5}
    assert second["diff"] == {"before": first["settings"], "after": third["settings"]}
    assert first["warnings"] == []
    assert third["warnings"] == ["memory_overbooking_factor is 1.5: memory overbooking can lock up the host"]
    with open_store(path, write=False) as store:
        events = [(event["actor"], event["old"], event["new"]) for event in store.events()]
    assert events == [("carol", None, first["settings"]), ("carol", first["settings"], third["settings"])]


def test_the_environment_seeds_once(settings, path, monkeypatch):
    monkeypatch.setenv("COWS_HOST_CPU_OVERBOOKING_FACTOR", "2")
    monkeypatch.setenv("COWS_HOST_MEMORY_OVERBOOKING_FACTOR", "3")
    monkeypatch.setenv("COWS_HOST_STORAGE_BYTES", " 1000\n")
    assert settings(check_mode=True)["changed"]
    assert not path.exists()
    first = settings(memory_overbooking_factor=0.5)["settings"]
    assert list(first.values())[:3] == [2, 0.5, 1000]
    monkeypatch.setenv("COWS_HOST_CPU_OVERBOOKING_FACTOR", "never read")
    assert settings()["settings"] == first


@pytest.mark.parametrize("value", ["many", "nan", "0"])
def test_a_bad_seed_is_named(settings, monkeypatch, value):
    monkeypatch.setenv("COWS_HOST_CPU_OVERBOOKING_FACTOR", value)
    assert settings()["msg"].startswith("COWS_HOST_CPU_OVERBOOKING_FACTOR")


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        *(({"cpu_overbooking_factor": factor}, "from 0.1 to 1000") for factor in (0.09, 1000.1, -1, "nan", "inf")),
        ({"memory_overbooking_factor": "double"}, "must be a number such as 1.5, not 'double'"),
        ({"reserved_storage_bytes": 101}, "is above storage_bytes"),
        ({"storage_bytes": -1}, "or more"),
        ({"mount_root": "mounts"}, "absolute path"),
        ({"node": "node1"}, "platform: proxmox"),
        ({"state": "absent"}, "platform: proxmox"),
        ({"platform": "proxmox"}, "missing: node"),
        ({"platform": "proxmox", "node": "node1", "mount_root": "/srv"}, "Only a workspace host has mount_root"),
    ],
)
def test_bad_input_changes_nothing(settings, path, given, reason):
    settings(storage_bytes=100)
    before = path.read_bytes()
    result = settings(**given)
    assert result["failed"]
    assert reason in result["msg"]
    assert path.read_bytes() == before


@pytest.fixture
def pve(start_pve):
    return start_pve({"nodes": {name: {"cpus": 8, "memory_mib": 8192} for name in ("node1", "2nd")}})


def on_node(pve, node="node1", **given):
    return pve.module("cows_host_settings", platform="proxmox", node=node, **given)


def comments(pve):
    return {row["poolid"]: row.get("comment", "") for row in client_for(pve.cluster).rows("/pools")}


def comment(pve, text):
    client_for(pve.cluster).write("PUT", "/pools", {"poolid": "uq/nodes/node-node1", "comment": text})


def test_each_node_has_its_own_settings(pve, tmp_path):
    assert on_node(pve, cpu_overbooking_factor=2, check_mode=True)["changed"]
    assert pve.writes == []
    assert "slows everything" in on_node(pve, cpu_overbooking_factor=2)["warnings"][0]
    assert host_settings.read(comments(pve), "2nd") is None
    assert on_node(pve, "2nd")["changed"]
    assert on_node(pve, memory_overbooking_factor=0.5, audit_log=str(tmp_path / "log"))["changed"]
    line = json.loads((tmp_path / "log").read_text())
    assert (line["actor"], line["node"], line["old"]["memory_overbooking_factor"]) == ("root@pam!demo", "node1", 1)

    writes = len(pve.writes)
    assert not on_node(pve, cpu_overbooking_factor="2")["changed"]
    assert "no node node9. Its nodes are 2nd, node1" in on_node(pve, "node9")["msg"]
    assert on_node(pve, state="absent", check_mode=True)["changed"]
    assert len(pve.writes) == writes
    assert [host_settings.read(comments(pve), node) for node in ("node1", "2nd")] == [
        HostSettings(2, 0.5),
        HostSettings(),
    ]

    assert [on_node(pve, state="absent")["changed"] for _run in range(2)] == [True, False]
    assert sorted(comments(pve)) == ["uq", "uq/nodes", "uq/nodes/node-2nd"]


def test_an_administrators_text_is_kept(pve):
    on_node(pve)
    comment(pve, "Rack 4\n" + comments(pve)["uq/nodes/node-node1"])
    on_node(pve, cpu_overbooking_factor=0.5)
    on_node(pve, state="absent")
    assert comments(pve)["uq/nodes/node-node1"] == "Rack 4"


@pytest.mark.parametrize("damage", [("1.0", '"x"'), ("1.0", "0"), ("cpu_", "gpu_"), ("}", ""), ("quota/3", "quota/4")])
def test_damaged_settings_fail_closed_and_can_be_removed(pve, damage):
    on_node(pve)
    comment(pve, comments(pve)["uq/nodes/node-node1"].replace(*damage))
    assert "Cannot read the host settings of node node1" in on_node(pve)["msg"]
    assert on_node(pve, state="absent")["changed"]
    assert on_node(pve)["changed"]


def test_a_pipeline_is_bound_by_the_settings_and_cannot_change_them(pve):
    on_node(pve, cpu_overbooking_factor=0.5)
    assert not pve.module("pve_user_quota", user="alice@ldap", quota={"cores": 16, "memory-mib": 4096, "instances": 4})[
        "failed"
    ]
    secret = pve.folder / "secret"
    pve.module("pve_pipeline_account", user="ci@pve", secret_file=str(secret))
    token = {"api_user": "ci@pve", "api_token_id": "pipeline", "api_token_secret": secret.read_text().strip()}
    request = {"node": "node1", "vmid": 100, "params": {"cores": 5, "memory": 512}}
    verdict = pve.module("quota_admit", user="alice@ldap", request=request, **token)
    assert [(each["scope"], each["limit"]) for each in verdict["violations"]] == [("capacity:node1", 4)]
    for given in ({"cpu_overbooking_factor": 9}, {"state": "absent"}):
        assert "lacks Pool.Allocate on /pool/uq/nodes/node-node1" in on_node(pve, **given, **token)["msg"]
