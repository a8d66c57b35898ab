"""The collection as its users get it: built or cloned, installed elsewhere, and run by name."""

import functools
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest

from tests.integration.provisioning.test_provision_playbooks import Nodes
from tests.support.lab import holds_in, usage_of
from tests.support.pages import code_blocks
from tests.support.reference import ROOT, unavailable

COMMUNITY_PROXMOX = {
    "oldest": Path(sysconfig.get_path("purelib"), "ansible_collections/community/proxmox"),
    "newest": ROOT / ".cache/community-proxmox-2/ansible_collections/community/proxmox",
}

MAKE_LINK = ("make", "--file", ROOT / "Makefile", "--assume-old", ".venv/installed", "setup")


def run(*command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@functools.cache
def ansible_of(release):
    python = sys.executable if release == "oldest" else shutil.which(os.environ.get("NEWEST_PYTHON", "python3.13"))
    if python is None:
        unavailable("the newest ansible-core needs python3.13; name another in NEWEST_PYTHON")
    venv = ROOT / ".cache" / f"ansible-{release}"
    run(python, "-m", "venv", venv)
    run(venv / "bin/pip", "install", "--quiet", "--requirement", ROOT / "requirements" / f"{release}.txt")
    return venv / "bin"


def install_as_the_readme_says(clone, environment):
    """From a clone that has the link which `make demo` leaves."""
    run("git", "clone", "--quiet", ROOT, clone)
    run(*MAKE_LINK, cwd=clone)
    commands = code_blocks("README.md", "sh")[0]
    run("bash", "-ec", commands, cwd=clone, env=environment)


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    run(Path(sys.executable).with_name("ansible-galaxy"), "collection", "build", "--output-path", folder, ROOT)
    return next(folder.glob("userquota-core-*.tar.gz"))


def test_the_tarball_holds_the_product_and_nothing_else(tarball):
    with tarfile.open(tarball) as archive:
        top = {name.partition("/")[0] for name in archive.getnames()}
    shipped = "CHANGELOG.md COPYING FILES.json MANIFEST.json README.md changelogs docs examples meta playbooks plugins"
    assert top == {*shipped.split(), "gateway", "roles", "schemas"}


def test_make_refuses_an_installed_copy_in_place_of_the_link(tmp_path):
    (tmp_path / ".collections/ansible_collections/userquota/core").mkdir(parents=True)
    done = subprocess.run(MAKE_LINK, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode != 0
    assert "is an installed copy" in done.stderr


@pytest.mark.parametrize("source", ["tarball", "git"])
@pytest.mark.parametrize("release", ["oldest", "newest"])
def test_it_installs_and_runs_its_playbooks_by_name(release, source, tarball, start_pve, tmp_path):
    tools, collections, pve = ansible_of(release), tmp_path / ".ansible/collections", start_pve()
    environment = {
        "PATH": f"{tools}:{ROOT / 'tests/fakes'}:/usr/bin:/bin",
        "HOME": str(tmp_path),
        "LANG": "C.UTF-8",
        # All that the README installs beside the collection is in place, so nothing may be downloaded.
        "PIP_NO_INDEX": "1",
        "ANSIBLE_GALAXY_SERVER": f"https://127.0.0.1:{pve.server.port}",
        **pve.environment,
    }

    def ansible(tool, *arguments):
        return run(tools / f"ansible-{tool}", *arguments, cwd=tmp_path, env=environment)

    shutil.copytree(COMMUNITY_PROXMOX[release], collections / "ansible_collections/community/proxmox")
    if source == "tarball":
        ansible("galaxy", "collection", "install", tarball)
    else:
        install_as_the_readme_says(tmp_path / "a clone", environment)
    for name in ("quotas.yaml", "admit.yml"):
        shutil.copy(collections / "ansible_collections/userquota/core/examples" / name, tmp_path)

    provision = ("playbook", "userquota.core.provision", "-e", "pve_quotas_policy_file=quotas.yaml")
    assert "changed=0" not in ansible(*provision)
    assert "4 more cores do not fit on node node1: 6 of 8 are in use" in ansible("playbook", "admit.yml")
    assert (usage_of(pve.cluster)["cores"], holds_in(pve.cluster)) == (6, [])
    if source == "git":
        return

    assert "changed=0" in ansible(*provision)
    ansible("playbook", "userquota.core.pipeline_account", "-e", "pve_pipeline_account_user=ci@pve")
    assert "alice@ldap" in ansible("playbook", "userquota.core.audit", "-e", "quota_report_dir=reports")
    assert "web" in (tmp_path / "reports/userquota-proxmox.html").read_text()
    ansible("playbook", "userquota.core.adopt", "-e", "adopt_file=proposal.yaml")
    assert "bob@ldap" in (tmp_path / "proposal.yaml").read_text()
    assert "changed=0" in ansible("playbook", "userquota.core.expire")
    assert "changed=1" in ansible("playbook", "userquota.core.maintenance", "-e", "pve_maintenance_node=node1")
    ansible("playbook", "userquota.core.offboard", "-e", json.dumps({"pve_quotas_absent": ["bob@ldap"]}))
    assert "uq-bob" not in [pool["poolid"] for pool in pve.cluster.call("GET", "/pools")]

    host = {"ansible_connection": "local", "ansible_python_interpreter": str(tools / "python")}
    quotas = {"cows_quotas_users": {"alice": {"cpus": 2}}}
    (tmp_path / "hosts.json").write_text(json.dumps({"workspace_hosts": {"hosts": {"here": {**host, **quotas}}}}))
    ansible("playbook", "-i", "hosts.json", "userquota.core.provision_workspaces")
    assert (tmp_path / ".local/state/userquota/state.db").exists()

    # Versions of Ansible differ on loops, `run_once` and the precedence of variables, which the nodes' tasks rely on.
    nodes, users = Nodes(tmp_path, "node1"), {f"{name}@ldap": {"private-disk-gib": 1} for name in ("dan", "eve", "fay")}
    policy = {"pve_quotas_name": "own", "pve_quotas_private_storage": {"parent": "tank/users"}}
    ansible("playbook", "userquota.core.provision", nodes.inventory(**policy, pve_quotas_users=users))
    ansible("playbook", "userquota.core.offboard", nodes.inventory(), "-e", "pve_quotas_absent=dan@ldap")
    assert nodes.quotas("node1") == {"uq-eve": 1, "uq-fay": 1}
    pve.cluster.call("POST", "/nodes/node1/storage/uq-eve/content", vmid=900, filename="vm-900-disk-0", size="1M")
    play = {"hosts": "pve_nodes", "gather_facts": False, "roles": ["userquota.core.pve_uninstall"]}
    (tmp_path / "uninstall.json").write_text(json.dumps([play]))
    ansible("playbook", "uninstall.json", nodes.inventory())
    assert (nodes.quotas("node1"), "eve@ldap" in nodes.file("node1").read_text()) == ({"uq-eve": 1}, False)
