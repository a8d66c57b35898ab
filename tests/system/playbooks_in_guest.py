"""The playbooks, with real OpenZFS on the node and the simulator as its API. test_zfs.py runs this inside the guest."""

import sys

import pytest
import yaml

from tests.pvesim import Cluster, Server
from tests.support.harness import SECRET, Pve
from tests.support.provisioning import Site
from tests.system.zfs_host import ALICE, BOB, GIB, PARENT, real_host, real_pool

USERS = ["alice@ldap", "bob@ldap"]


@pytest.fixture
def pve(tmp_path):
    cluster = Cluster(token_secret=SECRET)
    with real_pool(), Server(cluster) as server:
        yield Pve(cluster, server, tmp_path)


def play(pve, playbook, **variables):
    node = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    inventory = pve.folder / "inventory.yml"
    inventory.write_text(yaml.safe_dump({"pve_nodes": {"hosts": {"node1": node}, "vars": variables}}))
    run = pve.playbook(f"userquota.core.{playbook}", f"--inventory={inventory}")
    assert run.returncode == 0, run.stdout
    return run.stdout


def test_both_caps_move_together_and_offboarding_keeps_data(pve):
    host, site = real_host(pve.folder), Site(cluster=pve.cluster)
    disk = ["create", "-V", 10 * GIB, f"{ALICE}/vm-100-disk-0"]

    for gib, fits in ((1.5, False), (10, True)):
        play(
            pve,
            "provision",
            pve_quotas_users={user: {"private-disk-gib": gib} for user in USERS},
            pve_quotas_private_storage={"parent": PARENT, "headroom-percent": 25},
        )
        assert int(host.get(ALICE, "quota")) == int(host.get(BOB, "quota")) == gib * GIB * 1.25
        assert site.published.record("alice@ldap").document["disk-gib"] == {"uq-alice": gib}
        assert site.storages["uq-alice"] == (ALICE, ["node1"], 0)
        assert (host.zfs(*disk, check=False).returncode == 0) == fits

    # The simulator does not know of the disk, so ZFS alone stands between it and removal.
    assert f"{ALICE} is kept" in play(pve, "offboard", pve_quotas_absent=USERS)
    assert host.names() == {PARENT, ALICE, f"{ALICE}/vm-100-disk-0"}
    assert (list(site.published.users), site.acl) == ([], set())
