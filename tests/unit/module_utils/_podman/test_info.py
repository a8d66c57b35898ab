import time

from tests.support.workspaces import codes


def test_a_clean_host(podman, host):
    host.users(alice={"cpus": 4, "storage_gib": 2}, root={"admin": True})
    identifier = podman.add("web", "alice", cpus=1.5, layer=1024**3 // 2)
    report = host.info()
    alice = report["users"]["alice"]
    assert (report["findings"], alice["over_quota"], list(report["users"])) == ([], False, ["alice", "root"])
    assert (alice["pool"], alice["usage"].keys()) == (None, alice["limits"].keys())
    assert [tuple(meter.values()) for meter in alice["meters"]] == [
        ("cpus", "total", "", 1.5, 4),
        ("memory", "total", "MiB", 64, "unlimited"),
        ("storage", "total", "GiB", 0.5, 2),
        ("workspaces", "total", "", 1, "unlimited"),
        ("running_workspaces", "total", "", 1, "unlimited"),
    ]
    usage = {"cores": 1.5, "memory_mib": 64, "disk_gib": 0.5}
    guest = {"name": "web", "type": "container", "node": "ws1", "status": "running", "comment": "", "usage": usage}
    assert alice["guests"] == [{"id": identifier[:12], **guest}]
    assert [tuple(meter.values()) for meter in report["nodes"]["ws1"]["meters"]] == [
        ("cpus", "capacity:ws1", "", 1.5, 8),
        ("memory", "capacity:ws1", "MiB", 64, 16384),
    ]
    assert report["host"]["capacity"] == {"cpus": 8, "memory_mib": 16384}
    assert [event["user"] for event in report["audit_events"]] == ["alice", "root"]


def test_findings(podman, host, monkeypatch):
    host.settings(memory_overbooking_factor=2)
    host.users(alice={"cpus": 1}, bob={"cpus": 1, "disabled": True}, carol={"admin": True})
    host.ask("carol", state="held", hold_seconds=60)
    assert codes(host.info()) == [("overbooked", "info", None)]

    podman.add("big", "alice", cpus=0)
    podman.add("left", "bob")
    podman.add("stray", "dave", status="exited")
    podman.add("nobodys", "")
    podman.info["host"]["cgroupControllers"] = []
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    report = host.info()
    assert [(finding["code"], finding["user"]) for finding in report["findings"]] == [
        ("over_quota", "alice"),
        ("disabled_user_running", "bob"),
        ("no_owner", None),
        ("no_record", "dave"),
        ("over_capacity", None),
        ("stale_hold", "carol"),
        ("unbounded_guest", "alice"),
        ("unenforced_limits", None),
        ("overbooked", None),
    ]
    assert [user for user, entry in report["users"].items() if entry["over_quota"]] == ["alice", "dave"]

    only = host.info(["bob"])
    assert list(only["users"]) == ["bob"]
    assert {each["user"] for each in (*only["findings"], *only["audit_events"])} == {None, "bob"}


def test_a_host_without_a_state_file_stays_so(host):
    report = host.info()
    assert (report["users"], report["audit_events"], host.state_path.parent.exists()) == ({}, [], False)
