import os
from pathlib import Path

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from tests.support.workspaces import MIB, broken, codes


def filled(folder, mib):
    folder.mkdir(parents=True)
    (folder / "file").write_bytes(os.urandom(mib * MIB))
    return folder


def test_everything_counts_once(podman, host, tmp_path):
    root = tmp_path / "mounts"
    volume, home = filled(tmp_path / "volume", 1), filled(root / "-a\tb\nc é", 2)
    inner, outside = filled(home / "inner", 4), filled(tmp_path / "mounts-not", 8)
    (tmp_path / "link").symlink_to(home)
    (root / "way-out").symlink_to(outside)
    binds = [inner, tmp_path / "link", outside, root / "way-out", root / "deleted"]
    podman.add("one", "alice", layer=16 * MIB, mounts=[("volume", volume), *(("bind", path) for path in binds)])
    podman.add("two", "alice", status="exited", mounts=[("volume", volume), ("bind", home), ("tmpfs", "")])
    podman.add("other", "bob", layer=32 * MIB)

    assert host.info()["users"]["alice"]["usage"]["storage_gib"] * 1024 == pytest.approx(17, abs=0.2)
    host.settings(mount_root=f"{root}/")
    alice = host.info()["users"]["alice"]
    assert alice["usage"]["storage_gib"] * 1024 == pytest.approx(23, abs=0.2)
    assert sum(guest["usage"]["disk_gib"] for guest in alice["guests"]) == alice["usage"]["storage_gib"]


@pytest.mark.parametrize(("used", "denied"), [(1024**3 - 1, []), (1024**3, ["storage"])])
def test_only_a_new_workspace_needs_storage_left(podman, host, used, denied):
    host.users(alice={"storage_gib": 1})
    podman.add("web", "alice", status="exited", layer=used)
    assert broken(host.ask("alice")) == denied
    assert host.start("alice", "web")["admitted"]


@pytest.mark.parametrize("fault", ["no size", "failed size", "no volume", "unmounted volume", "du"])
def test_unmeasured_storage_fails_a_finite_allowance_only(podman, host, tmp_path, fault):
    volume = {"no volume": tmp_path / "gone", "unmounted volume": ""}.get(fault, tmp_path)
    podman.add("web", "alice", layer={"no size": None, "failed size": -1}.get(fault, 0), mounts=[("volume", volume)])
    if fault == "du":
        du = Path(podman.server_address).with_name("du")
        du.write_text(f"#!/bin/sh\nprintf '1\\t{volume}\\0'\necho 'du: cannot read: Permission denied' >&2\nexit 1\n")
        du.chmod(0o755)

    host.users(alice={"cpus": 4})
    assert host.ask("alice")["admitted"]
    assert codes(host.info()) == [("usage_unknown", "warning", "alice")]

    host.users(alice={"storage_gib": 1})
    with pytest.raises(QuotaError, match="alice: has a storage limit, but their storage cannot be measured"):
        host.ask("alice")
    report = host.info()
    alice = report["users"]["alice"]
    assert codes(report) == [("usage_unknown", "error", "alice")]
    assert (alice["usage"]["storage_gib"], alice["meters"][2]["used"], alice["over_quota"]) == (None, None, None)
