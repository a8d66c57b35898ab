"""ceph_user_pool and the playbooks against real Ceph. The tests share one cluster, each with pools of its own."""

import re
import socket
import subprocess
import sys
import time

import pytest
import yaml

from ansible_collections.userquota.core.plugins.modules import ceph_user_pool
from tests.support.lab import GIB, check, creation, denied_on
from tests.support.provisioning import Site
from tests.support.reference import unavailable
from tests.system import ceph_host
from tests.system.ceph_host import wait_until

MIB = 2**20
READS = ["ceph df --format json", "ceph osd dump --format json"]


@pytest.fixture(scope="module")
def ceph(tmp_path_factory):
    if not ceph_host.is_installed():
        unavailable("this takes the packages ceph-mon, ceph-osd, ceph-mgr and ceph-common")
    with ceph_host.new_cluster(tmp_path_factory.mktemp("ceph")) as host:
        yield host


def test_check_mode_predicts_a_run_and_a_second_run_changes_nothing(ceph):
    users = {"o'neil@ldap": 1, "project lab": "unlimited"}
    options = {"users": users, "names": {"o'neil@ldap": "team-a"}}
    predicted = ceph.module(check=True, **options)
    assert not {"team-a", "uq-lab"} & ceph.pools().keys()
    first = ceph.module(**options)
    assert (first["changed"], first["failed"], first["diff"]) == (True, False, predicted["diff"])
    pools = ceph.pools()
    assert (pools["team-a"]["quota_max_bytes"], pools["uq-lab"]["quota_max_bytes"]) == (1.25 * GIB, 0)
    assert pools["team-a"]["options"] == {"pg_num_min": 8, "target_size_bytes": GIB}
    assert pools["team-a"]["application_metadata"] == {
        "rbd": {"userquota.core.owner": "1-o_27neil_40ldap", "userquota.core.quota": str(5 * GIB // 4)}
    }
    second = ceph.module(**options)
    assert (second["changed"], second["calls"], list(second["pools"])) == (False, READS, list(users))

    ceph.run("ceph osd pool set-quota team-a max_bytes 0")
    renamed = {"users": {"ann@ldap": 2}, "names": {"ann@ldap": "team-a"}, "formerly": {"ann@ldap": "o'neil@ldap"}}
    predicted, real = ceph.module(check=True, **renamed), ceph.module(**renamed)
    assert (predicted["calls"], predicted["diff"]) == (READS, real["diff"])
    assert real["diff"]["before"]["team-a"]["quota_bytes"] == "unlimited"
    assert real["diff"]["after"]["team-a"] == {
        "quota_bytes": 2.5 * GIB,
        "owner": "ann@ldap",
        "target_size_bytes": 2 * GIB,
        "userquota.core.quota": str(5 * GIB // 2),
    }


def test_a_pool_that_is_not_ours_is_never_touched_and_an_interrupted_create_is_finished(ceph):
    ceph.run("ceph osd pool create uq-taken 1")
    ceph.run("ceph osd pool application enable uq-taken rbd")
    ceph.run("ceph osd pool create uq-late+userquota-new 8")
    result = ceph.module(users={"taken": 1, "late": 1})
    assert (list(result["failures"]), list(result["pools"])) == (["taken"], ["late"])
    assert "was not made by userquota.core" in ceph.module(user="taken", state="absent")["kept"]["taken"]
    pools = ceph.pools()
    assert (pools["uq-taken"]["quota_max_bytes"], "uq-late+userquota-new" in pools) == (0, False)

    ceph.run(result["msg"].split("holds: ")[1])
    assert ceph.module(user="taken", quota_gib=1)["pools"]["taken"]["quota_bytes"] == 1.25 * GIB


def test_an_unmarked_pool_keeps_its_quota_and_an_interrupted_run_is_finished(ceph):
    assert not ceph.module(users={"stays": 1, "half": 1})["failed"]
    ceph.run("ceph osd pool application rm uq-half rbd userquota.core.quota")
    options = {"users": ["stays", "half"], "state": "unmarked"}
    predicted, real = ceph.module(check=True, **options), ceph.module(**options)
    assert (real["changed"], real["failed"], real["diff"]) == (True, False, predicted["diff"])
    for pool in (ceph.pools()["uq-stays"], ceph.pools()["uq-half"]):
        assert (pool["application_metadata"], pool["quota_max_bytes"]) == ({"rbd": {}}, 1.25 * GIB)
    assert not ceph.module(**options)["changed"]


def test_nothing_that_holds_data_is_removed(ceph):
    assert not ceph.module(user="data", quota_gib=1)["failed"]
    for commands, reason in [
        (["rbd create uq-data/disk --size 10G"], "holds the image disk"),
        (["rbd trash mv uq-data/disk"], "holds the object rbd_"),
        (["rbd trash purge uq-data", "rbd namespace create uq-data/n", "rbd create uq-data/n/d -s 1"], "holds the o"),
        (["rbd rm uq-data/n/d", "rbd namespace rm uq-data/n", f"rados -p uq-data put mine {__file__}"], "object mine"),
    ]:
        for command in commands:
            ceph.run(command)
        result = ceph.module(user="data", state="absent")
        assert (result["changed"], result["failed"]) == (False, False)
        assert reason in result["warnings"][0]
    ceph.run("rados -p uq-data rm mine")
    assert ceph.module(user="data", state="absent")["changed"]
    assert "uq-data" not in ceph.pools()


def test_too_many_pools_are_refused_with_the_number_that_ceph_would_take(ceph):
    before = ceph.pools()
    result = ceph.module(users={f"many{number}": 1 for number in range(20)}, pg_num=64)
    fit = int(re.search(r"so (\d+) more accounts fit", result["msg"])[1])
    taken = sum(max(pool["pg_num"], pool["pg_num_target"]) for pool in before.values())
    assert 0 < fit == (750 - taken) // 64
    assert ceph.pools().keys() == before.keys()
    with pytest.raises(AssertionError, match="exceeds max 750"):
        ceph.run(f"ceph osd pool create too-many {(fit + 1) * 64}")


def test_a_monitor_that_does_not_answer_is_an_error_in_bounded_time(ceph, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        (tmp_path / "ceph.conf").write_text(f"[global]\nmon host = [v2:127.0.0.1:{silent.getsockname()[1]}]\n")
        began = time.monotonic()
        result = ceph.module(user="alice", quota_gib=1, timeout=3, environment={"CEPH_CONF": f"{tmp_path}/ceph.conf"})
    assert time.monotonic() - began < 30  # Ceph itself would wait for 300 s
    assert (result["failed"], result["calls"]) == (True, READS[:1])
    assert "did not finish in 3 s. Ceph's monitors may not be answering" in result["msg"]


def show_to_simulator(ceph, pve, pool):
    """What Proxmox would pass on of this pool."""
    (stored,) = (row["stats"]["stored"] for row in ceph.read("ceph df")["pools"] if row["name"] == pool)
    pve.cluster.storages.set_ceph_pool(pool, ceph.pools()[pool]["application_metadata"], stored, ceph.is_full(pool))


def cap_findings(pve):
    findings = pve.module("quota_info", users=["fills@ldap"])["findings"]
    return [finding["code"] for finding in findings if finding["code"].startswith(("hard_cap", "check_skipped"))]


def test_writes_stop_at_the_cap_and_the_policy_frees_the_pool(ceph, start_pve):
    pve = start_pve({"nodes": {"node1": {}, "node2": {}, "node3": {}}})
    write = "rbd bench uq-fills/disk --io-type write --io-size 1M --io-total {}M --rbd-cache=false"
    site = Site(cluster=pve.cluster)

    def play(playbook, **variables):
        """The first node cannot do the work, the second does it, and the third is not asked."""
        node = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
        broken = {**node, "ansible_python_interpreter": "/bin/false"}
        inventory, hosts = pve.folder / "inventory.yml", {"node1": broken, "node2": node, "node3": broken}
        inventory.write_text(yaml.safe_dump({"pve_nodes": {"hosts": hosts, "vars": variables}}))
        run = pve.playbook(playbook, "-i", inventory, env={"CEPH_CONF": ceph.environment["CEPH_CONF"]})
        assert (run.returncode, "skipping: [node1] => (item=node3)" in run.stdout) == (0, True), run.stdout
        return run.stdout

    def provision(gib):
        return play(
            "userquota.core.provision",
            pve_quotas_defaults={"cores": 2, "memory-mib": 2048, "instances": 2},
            pve_quotas_users={"fills@ldap": {"private-disk-gib": gib}},
            pve_quotas_projects={"idle": {"members": ["fills@ldap"], "private-disk-gib": 1}},
            pve_quotas_private_storage={"type": "ceph"},
        )

    provision(1 / 16)
    assert site.storages["uq-fills"][0] == "uq-fills"
    assert ceph.pools()["uq-fills"]["quota_max_bytes"] == 80 * MIB
    assert "changed=0" in provision(1 / 16)

    ceph.run("rbd create uq-fills/disk --size 1G")  # A quota counts what is written, not a disk's size.
    ceph.run(write.format(81))
    wait_until(lambda: ceph.is_full("uq-fills"))
    with pytest.raises(subprocess.TimeoutExpired):
        ceph.run(write.format(1), timeout=5)
    assert ceph.read("rbd ls -l uq-fills")[0]["size"] == GIB  # as Proxmox lists it, so usage can still be read
    wait_until(lambda: "pool 'uq-fills' is full (running out of quota)" in ceph.run("ceph health detail"))
    show_to_simulator(ceph, pve, "uq-fills")
    assert cap_findings(pve) == ["hard_cap_full"]
    denial = check(pve, "fills@ldap", request=creation(scsi0="uq-fills:0.01"))
    assert denied_on(denial) == ["disk.uq-fills storage"]
    assert "is below the" in ceph.module(user="fills@ldap", quota_gib=0.01)["failures"]["fills@ldap"]
    assert ceph.pools()["uq-fills"]["quota_max_bytes"] == 80 * MIB

    provision(1)
    wait_until(lambda: not ceph.is_full("uq-fills"))
    ceph.run(write.format(1))
    show_to_simulator(ceph, pve, "uq-fills")
    assert cap_findings(pve) == []

    # The simulator does not know of the image, so the module alone stands between it and removal.
    output = play("userquota.core.offboard", pve_quotas_absent=["fills@ldap"], pve_quotas_absent_projects=["idle"])
    assert "uq-fills is kept" in output
    assert {"uq-fills", "uq-idle"} & ceph.pools().keys() == {"uq-fills"}


def test_uninstalling_unmarks_a_pool_that_stays_though_the_first_node_is_down(ceph, start_pve):
    pve = start_pve({"nodes": {"node1": {}, "node2": {}}})
    policy = {"private-storage": {"type": "ceph"}, "users": {"left@ldap": {"private-disk-gib": 1}}}
    assert not ceph.module(user="left@ldap", quota_gib=1)["failed"]
    Site(cluster=pve.cluster).provision(policy=policy)
    pve.cluster.call("POST", "/nodes/node2/storage/uq-left/content", vmid=100, filename="vm-100-disk-0", size="1M")
    node = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    hosts = {"node1": {**node, "ansible_python_interpreter": "/bin/false"}, "node2": node}
    (pve.folder / "inventory.yml").write_text(yaml.safe_dump({"pve_nodes": {"hosts": hosts}}))
    play = {"hosts": "pve_nodes", "gather_facts": False, "roles": ["userquota.core.pve_uninstall"]}
    (pve.folder / "site.yml").write_text(yaml.safe_dump([play]))
    run = pve.playbook("site.yml", "-i", "inventory.yml", env={"CEPH_CONF": ceph.environment["CEPH_CONF"]})
    assert run.returncode == 0, run.stdout
    assert ceph.pools()["uq-left"]["application_metadata"] == {"rbd": {}}


def test_the_examples_do_what_they_say(ceph):
    tasks = yaml.safe_load(ceph_user_pool.EXAMPLES)
    results = [ceph.module(**task["userquota.core.ceph_user_pool"]) for task in tasks]
    assert [(result["changed"], result["failed"]) for result in results] == [(True, False)] * 3
    assert results[0]["pools"]["alice@ldap"]["quota_bytes"] == 250 * GIB
    assert {"uq-alice", "uq-bob", "uq-vision-lab"} & ceph.pools().keys() == {"uq-vision-lab"}
