"""What only real OpenZFS can show. test_zfs.py runs this inside the guest; the name keeps it from running elsewhere."""

import errno
import math
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.reference import ROOT
from tests.system.zfs_host import ALICE, BOB, GIB, MIB, PARENT, real_host, real_pool

MANUAL = (ROOT / "docs/storage.md").read_text()
HEADROOM_ROWS = re.findall(r"^\| (\w+) \| (\d+) \| (\d+) \| (\d+) \| (\d+) \|$", MANUAL, re.MULTILINE)
CAP = 32 * MIB


@pytest.fixture
def host(tmp_path):
    """A host on which alice has an empty dataset with a quota of CAP."""
    with real_pool():
        host = real_host(tmp_path)
        assert host.module(user="alice", quota_gib=CAP / GIB)["changed"]
        yield host


def sync():
    subprocess.run(["zpool", "sync", "tank"], check=True)


def fill(path):
    """Write to the path until ZFS refuses, at most thrice the cap. Return the error number."""
    block = os.urandom(MIB)  # Does not compress.
    try:
        with path.open("wb", buffering=0) as file:
            for _ in range(3 * CAP // MIB):
                file.write(block)
                os.fsync(file.fileno())
    except OSError as error:
        return error.errno
    finally:
        sync()
    return None


def test_writes_stop_at_the_cap_and_an_unchanged_run_still_passes(host):
    host.zfs("create", f"{ALICE}/subvol-1-disk-0")
    assert fill(host.folder(f"{ALICE}/subvol-1-disk-0") / "data") == errno.EDQUOT
    assert CAP < int(host.get(ALICE, "used")) < CAP * 1.25
    assert host.zfs("set", f"quota={CAP}", ALICE, check=False).returncode
    result = host.module(user="alice", quota_gib=CAP / GIB)
    assert (result["changed"], result["failed"], result["datasets"]["alice"]["available_bytes"]) == (False, False, 0)


def test_a_sparse_volume_may_be_oversize_but_its_writes_stop(host):
    host.zfs("create", "-s", "-V", GIB, f"{ALICE}/vm-1-disk-0")
    (device,) = Path("/dev").glob("zd*")
    # Direct, as through the page cache each page near the quota waits for a transaction of its own.
    command = ["dd", "if=/dev/urandom", f"of={device}", "bs=1M", f"count={3 * CAP // MIB}", "oflag=direct,sync"]
    assert "error writing" in subprocess.run(command, capture_output=True, text=True, check=False).stderr
    sync()
    assert CAP * 0.75 < int(host.get(ALICE, "used")) < CAP * 1.25


def test_snapshots_count(host):
    file = host.folder(ALICE) / "data"
    file.write_bytes(os.urandom(20 * MIB))
    host.zfs("snapshot", f"{ALICE}@monday")
    file.unlink()
    assert fill(file) == errno.EDQUOT
    assert file.stat().st_size < 20 * MIB


def test_files_survive_removal_wherever_they_hide(host, tmp_path):
    host.module(users={"bob": 1, "carol": 1})
    carol, elsewhere = f"{PARENT}/uq-carol", tmp_path / "elsewhere"
    for name in (ALICE, BOB, carol):
        (host.folder(name) / "thesis").write_text("only copy")
    host.zfs("unmount", ALICE)
    host.zfs("set", "mountpoint=legacy", BOB)
    elsewhere.mkdir()
    subprocess.run(["mount", "-t", "zfs", BOB, elsewhere], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "cover", host.folder(carol)], check=True)

    result = host.module(users=["alice", "bob", "carol"], state="absent")

    subprocess.run(["umount", "-t", "tmpfs", host.folder(carol)], check=False)
    host.zfs("mount", "-a")
    for folder in (host.folder(ALICE), elsewhere, host.folder(carol)):
        assert (folder / "thesis").read_text() == "only copy"
    subprocess.run(["umount", elsewhere], check=True)
    assert not result["changed"]


def test_a_bookmark_is_data_and_the_snapshot_folder_is_not(host):
    host.module(user="bob", quota_gib=1)
    host.zfs("set", "snapdir=visible", BOB)
    host.zfs("snapshot", f"{ALICE}@monday")
    host.zfs("bookmark", f"{ALICE}@monday", f"{ALICE}#monday")
    host.zfs("destroy", f"{ALICE}@monday")
    host.module(users=["alice", "bob"], state="absent")
    assert host.names() == {PARENT, ALICE, f"{ALICE}#monday"}


def test_force_spares_a_clone_elsewhere(host):
    host.zfs("snapshot", f"{ALICE}@base")
    host.zfs("clone", f"{ALICE}@base", "tank/clone")
    assert "dependent clones" in host.module(user="alice", state="absent", force=True)["failures"]["alice"]
    assert host.names() == {PARENT, ALICE, f"{ALICE}@base", "tank/clone"}


def test_a_received_copy_is_not_ours(host):
    host.zfs("snapshot", f"{ALICE}@monday")
    subprocess.run(f"zfs send -p {ALICE}@monday | zfs receive tank/uq-alice", shell=True, check=True)
    assert "not made by" in host.module(parent="tank", user="alice", state="absent", force=True)["msg"]


def test_a_hundred_unchanged_users_cost_one_call(host):
    users = {f"user{number}@ldap": 1.5 for number in range(100)}
    host.zfs("set", "mountpoint=none", PARENT)  # Mounting is slow under emulation.
    assert len(host.module(users=users)["datasets"]) == 100
    result = host.module(users=users)
    assert (result["changed"], result["failed"], result["calls"]) == (False, False, ["get"])


def test_the_manual_has_its_headroom_table():
    assert {row[0] for row in HEADROOM_ROWS} == {"single", "mirror", "raidz1", "raidz2"}


@pytest.mark.parametrize("row", HEADROOM_ROWS, ids=lambda row: f"{row[0]} of {row[1]}")
def test_the_documented_headroom_fits_a_disk_of_exactly_the_soft_cap(row, tmp_path):
    layout, disks, *percents = row
    documented = dict(zip(["8k", "16k", "64k"], map(int, percents), strict=True))
    host = real_host(tmp_path)
    with real_pool(layout.replace("single", ""), int(disks)):
        assert {block: math.ceil(overhead_percent(host, block)) + 1 for block in documented} == documented
        for block, percent in documented.items():
            caps = {f"small{block}": 1, f"large{block}": 200}
            datasets = host.module(users=caps, headroom_percent=percent)["datasets"]
            for user, gib in caps.items():
                host.zfs("create", "-V", gib * GIB, "-b", block, f"{datasets[user]['name']}/vm-1-disk-0")


def overhead_percent(host, block):
    plan = host.zfs("create", "-nvP", "-V", GIB, "-b", block, "tank/probe").stdout
    return (int(re.search(r"refreservation\t(\d+)", plan)[1]) / GIB - 1) * 100
