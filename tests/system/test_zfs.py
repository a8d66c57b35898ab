"""The module and the playbooks against real OpenZFS in the guest."""

import re

import pytest
import yaml

from ansible_collections.userquota.core.plugins.modules.zfs_user_dataset import EXAMPLES
from tests.support.provisioning import Site
from tests.system.zfs_host import ALICE, BOB, GIB, PARENT, Host, real_pool

# These call the module in their own process, and it reads the datasets' folders. So pytest runs them inside the guest.
SUITES = ["tests/unit/module_utils/_zfs/test_scenarios.py", "tests/system/zfs_in_guest.py"]
USERS = ["alice@ldap", "bob@ldap"]


@pytest.fixture(scope="module")
def results(vm):
    return vm.pytest(*SUITES, variables="REAL_ZFS=1")


@pytest.mark.parametrize("suite", SUITES)
def test_on_real_zfs(results, suite):
    assert results[suite]
    if problems := [f"{name}: {problem}" for name, problem in results[suite].items() if problem]:
        pytest.fail("\n\n".join(problems), pytrace=False)


@pytest.fixture
def host(vm, tmp_path):
    with real_pool(prefix=vm.prefix):
        yield Host(tmp_path, [*vm.prefix, "zfs"])


@pytest.fixture
def pve(start_pve):
    return start_pve()


@pytest.fixture
def play(vm, pve):
    """Run a playbook with the guest as the node, and the simulator as its API."""

    def play(playbook, **variables):
        inventory = pve.folder / "inventory.yml"
        inventory.write_text(yaml.safe_dump({"pve_nodes": {"hosts": {"node1": vm.host_vars}, "vars": variables}}))
        run = pve.playbook(playbook, f"--inventory={inventory}", "--diff", env=vm.ansible_environment)
        assert run.returncode == 0, run.stdout
        return run.stdout

    return play


def test_both_caps_move_together_and_offboarding_keeps_data(pve, host, play):
    site = Site(cluster=pve.cluster)
    disk = ["create", "-V", 10 * GIB, f"{ALICE}/vm-100-disk-0"]

    for gib, fits in ((1.5, False), (10, True)):
        play(
            "userquota.core.provision",
            pve_quotas_users={user: {"private-disk-gib": gib} for user in USERS},
            pve_quotas_private_storage={"parent": PARENT, "headroom-percent": 25},
        )
        assert int(host.get(ALICE, "quota")) == int(host.get(BOB, "quota")) == gib * GIB * 1.25
        assert site.published.record("alice@ldap").document["disk-gib"] == {"uq-alice": gib}
        assert site.storages["uq-alice"] == (ALICE, ["node1"], 0)
        assert (host.zfs(*disk, check=False).returncode == 0) == fits

    # The simulator does not know of the disk, so ZFS alone stands between it and removal.
    assert f"{ALICE} is kept" in play("userquota.core.offboard", pve_quotas_absent=USERS)
    assert host.names() == {PARENT, ALICE, f"{ALICE}/vm-100-disk-0"}
    assert (list(site.published.users), site.acl) == ([], set())


def test_the_examples_run_under_ansible(vm, host, play, tmp_path):
    host.zfs("create", "-p", "-o", "userquota.core:owner=1:alice", ALICE)
    vm.run(f"touch {host.folder(ALICE)}/data")
    playbook = tmp_path / "examples.yml"
    playbook.write_text(yaml.safe_dump([{"hosts": "node1", "gather_facts": False, "tasks": yaml.safe_load(EXAMPLES)}]))
    output = play(playbook)
    assert re.search(r"ok=4 +changed=4 +unreachable=0 +failed=0", output), output
    assert re.search(rf"^\+.*quota_bytes\W+{200 * GIB}$", output, re.MULTILINE), output
    assert host.names() == {PARENT, f"{PARENT}/uq-dave-ci"}
