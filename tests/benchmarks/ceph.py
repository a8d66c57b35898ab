"""Unchanged Ceph pools: the calls and the time that ceph_user_pool takes for one account and for many, on real Ceph."""

import sys
import tempfile
import time
from pathlib import Path

from tests.system import ceph_host

ACCOUNTS = 50


def run(accounts=ACCOUNTS):
    if not ceph_host.is_installed():
        yield "Ceph pools: not measured, as ceph-mon, ceph-osd, ceph-mgr and ceph-common are not all installed"
        return
    users = {f"user{number}@ldap": 0.05 for number in range(accounts)}
    with tempfile.TemporaryDirectory() as folder, ceph_host.new_cluster(Path(folder)) as ceph:

        def timed(count, changed):
            began = time.monotonic()
            result = ceph.module(users=dict(list(users.items())[:count]), pg_num=1)
            assert (result["failed"], result["changed"]) == (False, changed), result.get("msg")
            return f"{len(result['calls'])} calls, {time.monotonic() - began:.1f} s"

        yield f"{accounts} new Ceph pools: {timed(accounts, True)}"
        yield f"{accounts} unchanged Ceph pools: {timed(accounts, False)}; one pool: {timed(1, False)}"


if __name__ == "__main__":
    print(*run(*map(int, sys.argv[1:])), sep="\n")
