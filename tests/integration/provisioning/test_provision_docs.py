"""What the pages on provisioning and privileges say is so."""

import re

import yaml

from ansible_collections.userquota.core.plugins.module_utils._pve.access.roles import (
    BOOST_ROLES,
    PIPELINE_ROLES,
    USER_ROLES,
)
from tests.support.pages import code_blocks
from tests.support.provisioning import Site
from tests.support.reference import ROOT


def example(page):
    return yaml.safe_load(code_blocks(page, "yaml")[0])


def test_the_roles_are_as_documented():
    rows = re.findall(r"^\| `(UQ-\w+)` \| `(.*?)` \|", (ROOT / "docs/privileges.md").read_text(), re.MULTILINE)
    assert {role: set(privileges.split()) for role, privileges in rows} == USER_ROLES | BOOST_ROLES | PIPELINE_ROLES


def test_the_examples_run(start_pve):
    pve = start_pve({"groups": {"class-ldap": ["carol@ldap"]}})
    from_inventory = {"hosts": "localhost", "gather_facts": False, "roles": ["userquota.core.pve_quotas"]}
    plays = [
        *example("roles/pve_quotas/README.md"),
        *example("roles/pve_pipeline_account/README.md"),
        {**from_inventory, "vars": example("docs/provisioning.md")},
    ]
    (pve.folder / "examples.yml").write_text(yaml.safe_dump(plays))

    run = pve.playbook("examples.yml")

    assert run.returncode == 0, run.stdout
    published = Site(cluster=pve.cluster).published
    cores = {user: published.record(user).document["cores"] for user in published.users}
    assert cores == {"alice@ldap": 8, "bob@ldap": 8, "carol@ldap": 2}
    assert (pve.folder / "ci.secret").read_text().strip()
