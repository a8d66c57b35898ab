"""Sizes with units, outside the policy."""

from ansible_collections.userquota.core.plugins.module_utils._podman.values import positive
from tests.support.harness import run_module
from tests.support.lab import ALICE, check, denied_on, state_with


def test_resources(start_pve):
    pve = start_pve(state_with({ALICE: {"memory-mib": 32768, "disk-gib": {"tank": 1536}}}))
    assert denied_on(check(pve, resources={"memory_mib": "32G", "disk_gib": {"tank": "1.5 TB"}})) == []
    over = check(pve, resources={"memory_mib": "33 GiB", "disk_gib": {"tank": "2t"}})["violations"]
    assert [violation["requested"] for violation in over] == [33792, 2048]
    assert "resources.cores must be a number" in check(pve, resources={"cores": "1G"})["msg"]


def test_a_workspace_host(tmp_path):
    state = {"state_path": str(tmp_path / "db")}
    result = run_module(
        "cows_user_quota", {"user": "ann", "quota": {"memory_mib": "8G", "storage_gib": "512M"}, **state}
    )
    quota = result["users"]["ann"]["quota"]
    assert (quota["memory_mib"], quota["storage_gib"], result["warnings"]) == (8192, 0.5, [])
    settings = run_module("cows_host_settings", {"storage_bytes": "2T", "reserved_storage_bytes": "5", **state})
    assert (settings["settings"]["storage_bytes"], settings["settings"]["reserved_storage_bytes"]) == (2**41, 5)
    assert positive("1.5G", "resources.memory_mib", 2**20) == 3 * 2**29
