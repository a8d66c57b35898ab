import pytest

from tests.support.harness import run_module


@pytest.mark.parametrize("value", [True, False])
@pytest.mark.parametrize(
    ("module", "option", "arguments"),
    [
        ("cows_host_settings", "cpu_overbooking_factor", {}),
        ("cows_host_settings", "memory_overbooking_factor", {}),
        ("cows_host_settings", "storage_bytes", {}),
        ("cows_host_settings", "reserved_storage_bytes", {}),
        ("pve_policy_proposal_info", "spare_percent", {}),
        ("quota_admit", "hold_seconds", {"user": "alice@ldap", "resources": {"cores": 1}}),
        ("quota_info", "api_port", {}),
        ("quota_info", "api_timeout", {}),
        ("zfs_user_dataset", "headroom_percent", {"parent": "tank/users", "user": "alice", "quota_gib": 1}),
    ],
)
def test_yes_and_no_are_not_numbers(module, option, arguments, value):
    result = run_module(module, {**arguments, option: value}, check_mode=True)
    assert result["failed"]
    assert result["msg"].startswith(f"{option} must be a ")
    assert result["msg"].endswith(f"not {value}")


@pytest.mark.parametrize("value", [2, 2.0, "2", " 2.0 "])
def test_a_factor_may_be_whole_or_quoted(value, tmp_path):
    result = run_module("cows_host_settings", {"cpu_overbooking_factor": value, "state_path": str(tmp_path / "db")})
    assert repr(result["settings"]["cpu_overbooking_factor"]) == "2.0"
