"""The provision and offboard playbooks, through the real Ansible, with a fake `zfs` on each node."""

import json
import os
import sys

import pytest
import yaml

from tests.support.harness import BIN, SECRET, run_playbook
from tests.support.provisioning import QUOTA, Site, guest, policy
from tests.support.reference import ROOT

ALICE, BOB, CAROL = "alice@ldap", "bob@ldap", "carol@ldap"
GIB = 2**30
PROVISION, OFFBOARD = "userquota.core.provision", "userquota.core.offboard"


class Nodes:
    """An inventory of hosts on this machine, each with a ZFS state of its own."""

    def __init__(self, folder, *names):
        self.folder = folder
        self.hosts = {f"{name}.example": self._host(name) for name in names}

    def _host(self, name):
        python = self.folder / f"{name}-python"
        path = os.pathsep.join([str(self.folder), str(ROOT / "tests/fakes"), str(BIN), os.environ["PATH"]])
        python.write_text(f'#!/bin/sh\nPATH="{path}" FAKE_ZFS_STATE="{self.file(name)}" exec "{sys.executable}" "$@"\n')
        python.chmod(0o755)
        return {"ansible_connection": "local", "ansible_python_interpreter": str(python)}

    def file(self, name):
        return self.folder / f"{name}.json"

    def quotas(self, name):
        datasets = json.loads(self.file(name).read_text())
        return {name.rpartition("/")[2]: d["quota"] / GIB for name, d in datasets.items() if d.get("quota")}

    def inventory(self, **variables):
        path = self.folder / "inventory.yml"
        path.write_text(yaml.safe_dump({"pve_nodes": {"hosts": self.hosts, "vars": variables}}))
        return f"--inventory={path}"


def succeeded(run):
    assert run.returncode == 0, run.stdout
    return run.stdout


def test_a_relative_policy_file_needs_no_inventory(start_pve):
    pve = start_pve({"guests": [guest(100, "uq-alice", cores=4)]})
    file = pve.folder / "quotas.yaml"
    file.write_text(yaml.safe_dump(policy(ALICE, BOB)))
    arguments = (PROVISION, "-e", "pve_quotas_policy_file=quotas.yaml")
    assert "[WARNING]" not in succeeded(pve.playbook(*arguments))
    assert set(Site(cluster=pve.cluster).published.users) == {ALICE, BOB}

    pve.server.requests.clear()
    assert "changed=0" in succeeded(pve.playbook(*arguments))
    assert len(pve.server.requests) <= 12

    file.write_text(file.read_text().replace("cores: 4", "cores: 2"))
    output = succeeded(pve.playbook(*arguments, "--check", "--diff"))
    assert "2 users: alice@ldap, bob@ldap\n    publish on pool <pool>\n    ~ cores: 4 -> 2\n" in output
    assert "alice@ldap: uses 4 cores, over the limit of 2" in output
    assert pve.writes == []


def test_the_policy_and_connection_come_from_inventory(start_pve):
    pve = start_pve({"groups": {"class": [CAROL]}})
    folder = pve.folder / "group_vars" / "all"
    folder.mkdir(parents=True)
    (pve.folder / "hosts").write_text("")
    (pve.folder / "password").write_text("vault password")
    (pve.folder / "roster.csv").write_text("user,tier,cores\nalice@ldap,student,\nbob@ldap,student,6\n")
    variables = {
        "pve_quotas_connection": {**pve.connection, "api_token_secret": "{{ token_secret }}"},
        "pve_quotas_tiers": {"student": {**QUOTA, "memory-mib": "{{ 2 * 1024 }}", "instances": "{{ instances }}"}},
        "pve_quotas_users": "{{ roster.list }}",
        "pve_quotas_proxmox_groups": {"class": "student"},
        "pve_quotas_groups": {"lab": {"members": [ALICE, BOB], "cores": 8}},
        "pve_quotas_admins": ["root@pam"],
    }
    (folder / "policy.yml").write_text(yaml.safe_dump(variables) + "pve_quotas_defaults: {expires: 2099-06-30}\n")
    (folder / "vault.yml").write_text(f"token_secret: {vaulted(SECRET)}\ninstances: {vaulted('3')}\n")
    tasks = [
        {"community.general.read_csv": {"path": "roster.csv"}, "register": "roster"},
        {"include_role": {"name": "userquota.core.pve_quotas"}},
    ]

    output = succeeded(run_playbook(tasks, "-i", "hosts", "--vault-password-file=password", "-vvv", folder=pve.folder))

    published = Site(cluster=pve.cluster).published
    student = {**QUOTA, "memory-mib": 2048, "instances": 3, "expires": "2099-06-30"}
    assert {user: published.record(user).document for user in published.users} == {
        ALICE: student,
        BOB: {**student, "cores": 6},
        CAROL: student,
    }
    assert (published.admins, published.groups[0].name) == (("root@pam",), "lab")
    assert SECRET not in output


def test_the_connection_comes_from_module_defaults_and_options_from_strings(start_pve):
    pve = start_pve()
    site = Site(cluster=pve.cluster)
    site.provision(policy=policy(BOB, CAROL))
    (pve.folder / "quotas.yaml").write_text(yaml.safe_dump(policy(ALICE)))
    roles = [{"import_role": {"name": f"userquota.core.{name}"}} for name in ("pve_quotas", "pve_pipeline_account")]
    tasks = [{"module_defaults": {"group/userquota.core.proxmox": pve.connection}, "block": roles}]
    strings = (
        f"pve_quotas_policy_file=quotas.yaml pve_quotas_exclusive=false pve_quotas_create_users=no "
        f"pve_quotas_absent={BOB} pve_pipeline_account_user=ci@pve pve_pipeline_account_secret_file=ci.secret "
        "pve_pipeline_account_manage_guests=false"
    )
    succeeded(run_playbook(tasks, "-e", strings, folder=pve.folder))
    assert (set(site.published.users), ALICE in site.users) == ({ALICE, CAROL}, False)
    assert {role for role, _path in site.grants("ci@pve")} == {"UQ-Admit", "UQ-Holds"}


def test_the_playbook_makes_a_gateways_account(start_pve):
    pve = start_pve()
    given = {"user": "gw@pve", "secret_file": "gw.secret", "manage_guests": "false", "read_backups": "true"}
    variables = " ".join(f"pve_pipeline_account_{name}={value}" for name, value in given.items())
    succeeded(pve.playbook("userquota.core.pipeline_account", "-e", variables))
    assert "UQ-Backups" in {role for role, _path in Site(cluster=pve.cluster).grants("gw@pve")}


def test_a_relative_audit_log_does_not_land_in_the_collection(start_pve):
    pve = start_pve()
    run = pve.playbook(OFFBOARD, "-e", f"pve_quotas_absent={ALICE}", env={"USERQUOTA_AUDIT_LOG": "audit.jsonl"})
    assert (run.returncode != 0, "Give an absolute path" in run.stdout) == (True, True)
    assert not (ROOT / "playbooks/audit.jsonl").exists()


def vaulted(text):
    from ansible.parsing.vault import VaultLib, VaultSecret

    lines = VaultLib().encrypt(text, VaultSecret(b"vault password")).decode().splitlines()
    return "!vault |\n" + "\n".join(f"  {line}" for line in lines)


def test_datasets_storages_and_records_move_together_and_offboarding_keeps_data(start_pve):
    pve = start_pve({"nodes": {"node1": {}, "node2": {}, "node3": {}}})
    site, nodes = Site(cluster=pve.cluster), Nodes(pve.folder, "node1", "node2")

    def provision(gib, *flags):
        users = {user: {"private-disk-gib": gib} for user in (ALICE, BOB)}
        inventory = nodes.inventory(pve_quotas_users=users, pve_quotas_private_storage={"parent": "tank/users"})
        return pve.playbook(PROVISION, inventory, *flags)

    assert "create storage <pool>" in succeeded(provision(10, "--check", "--diff"))
    assert pve.writes == []
    succeeded(provision(10))
    assert nodes.quotas("node1") == nodes.quotas("node2") == {"uq-alice": 10, "uq-bob": 10}
    assert site.storages["uq-alice"] == ("tank/users/uq-alice", ["node1", "node2"], 0)

    # Alice's disk is larger than her next quota, and node2 cannot be reached.
    disk = {"tank/users/uq-alice/vm-100-disk-0": {"type": "volume", "referenced": 8 * GIB}}
    nodes.file("node1").write_text(json.dumps(json.loads(nodes.file("node1").read_text()) | disk))
    site.cluster.call("POST", "/nodes/node1/storage/uq-alice/content", vmid=100, filename="vm-100-disk-0", size="8G")
    reachable = nodes.hosts["node2.example"]
    nodes.hosts["node2.example"] = {"ansible_ssh_executable": str(unreachable_ssh(pve.folder))}
    run = provision(5)
    assert run.returncode != 0
    ending = run.stdout.partition("Fail for the datasets that could not be set")[2]
    assert ("alice@ldap: a quota of 5" in ending, "node2" in ending) == (True, True), run.stdout
    assert nodes.quotas("node1") == {"uq-alice": 10, "uq-bob": 5}
    assert site.published.record(ALICE).document["disk-gib"] == {"uq-alice": 5}
    assert site.storages["uq-alice"][1] == site.storages["uq-bob"][1] == ["node1", "node2"]

    nodes.hosts["node2.example"] = reachable
    succeeded(pve.playbook(OFFBOARD, nodes.inventory(), "-e", f"pve_quotas_absent={ALICE},{BOB}"))
    assert nodes.quotas("node1") == nodes.quotas("node2") == {"uq-alice": 10}
    assert (list(site.published.users), site.acl) == ([], set())
    assert site.storages.keys() == {"local", "tank", "uq-alice"}


def unreachable_ssh(folder):
    """Fails as ssh does when a host is down, without using the network."""
    path = folder / "ssh"
    path.write_text("#!/bin/sh\necho 'No route to host' >&2\nexit 255\n")
    path.chmod(0o755)
    return path


PRIVATE = {"pve_quotas_private_storage": {"parent": "tank/users"}, "pve_quotas_defaults": {"private-disk-gib": 1}}


@pytest.mark.parametrize(
    ("playbook", "variables", "words"),
    [
        (PROVISION, {}, "Set either pve_quotas_policy_file"),
        (PROVISION, {"pve_quotas_policy_file": "nowhere.yaml"}, "Cannot read the policy file nowhere.yaml"),
        (PROVISION, {**PRIVATE, "pve_quotas_users": {ALICE: {}, BOB: {"coers": 1}}}, "users.bob@ldap.coers"),
        (PROVISION, {**PRIVATE, "pve_quotas_users": {ALICE: {}}, "pve_quotas_absent": f"{BOB}, {ALICE}"}, "is both in"),
        (OFFBOARD, {}, "Name the users to offboard"),
    ],
)
def test_bad_input_touches_neither_datasets_nor_the_cluster(start_pve, playbook, variables, words):
    pve = start_pve()
    nodes = Nodes(pve.folder, "node1")
    run = pve.playbook(playbook, nodes.inventory(**variables))
    assert run.returncode != 0
    assert words in run.stdout
    assert (pve.writes, nodes.file("node1").exists()) == ([], False)


def test_a_project_and_a_renamed_user_keep_their_datasets(start_pve):
    pve = start_pve()
    site, nodes = Site(cluster=pve.cluster), Nodes(pve.folder, "node1")
    (pve.folder / "class.csv").write_text(f"user\n{ALICE}\n")
    common = {
        "pve_quotas_name": "labs",
        "pve_quotas_defaults": {"private-disk-gib": 5},
        "pve_quotas_private_storage": {"parent": "tank/users"},
    }
    first = nodes.inventory(
        **common, pve_quotas_rosters=["class.csv"], pve_quotas_projects={"lab": {"members": [CAROL]}}
    )
    succeeded(pve.playbook(PROVISION, first))
    assert nodes.quotas("node1") == {"uq-alice": 5, "uq-lab": 5}
    assert ("UQ-Storage", "/storage/uq-lab") in site.grants(CAROL)

    second = nodes.inventory(**common, pve_quotas_users={BOB: {"formerly": ALICE, "pool": "uq-alice"}})
    succeeded(pve.playbook(PROVISION, second, "-e", "pve_quotas_absent_projects=lab pve_quotas_max_removals=1"))
    assert (site.published.owners, nodes.quotas("node1")) == ({"uq-alice": BOB}, {"uq-alice": 5})
    assert (BOB in nodes.file("node1").read_text(), ("UQ-Storage", "/storage/uq-alice") in site.grants(BOB)) == (
        True,
        True,
    )


def test_a_dataset_that_cannot_be_removed_fails_the_offboarding_even_if_a_ceph_pool_can(start_pve):
    pve = start_pve({"nodes": {"node1": {}, "node2": {}}})
    site, nodes = Site(cluster=pve.cluster), Nodes(pve.folder, "node1", "node2")
    for user, name, storage in ((ALICE, "zfs", {"parent": "tank/users"}), (BOB, "ceph", {"type": "ceph"})):
        site.provision(policy={"name": name, "private-storage": storage, "users": {user: {"private-disk-gib": 1}}})
    nodes.hosts["node2.example"] = {"ansible_ssh_executable": str(unreachable_ssh(pve.folder))}
    ceph = pve.folder / "ceph"
    ceph.write_text("""#!/bin/sh\necho '{"pools": [], "osds": []}'\n""")
    ceph.chmod(0o755)

    absent = f"--extra-vars=pve_quotas_absent={ALICE},{BOB}"
    run = pve.playbook(OFFBOARD, nodes.inventory(), absent)
    ending = run.stdout.partition("that could not be given up")[2]
    assert (run.returncode != 0, "No route to host" in ending, "ceph" in ending) == (True, True, False), run.stdout
