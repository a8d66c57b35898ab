"""What docs/policy.md shows is what the parser does."""

import re

import pytest
import yaml

from ansible_collections.userquota.core.plugins.module_utils._policy.keys import record_keys
from ansible_collections.userquota.core.plugins.module_utils._policy.model import PolicyError
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy, top_level_keys
from ansible_collections.userquota.core.plugins.module_utils._pve.store.published import Published
from tests.support.pages import code_blocks
from tests.support.reference import ROOT

PAGE = "docs/policy.md"
MANUAL = (ROOT / PAGE).read_text()


def test_every_key_is_documented():
    assert [key for key in (*top_level_keys(), *record_keys()) if f"`{key}`" not in MANUAL] == []


def test_the_policies_and_the_roster(tmp_path):
    (tmp_path / "registrar.csv").write_text(code_blocks(PAGE, "csv")[0])
    texts = [text for page in (PAGE, "docs/boosts.md", "docs/expiry.md") for text in code_blocks(page, "yaml")]
    policies = [parse_policy(yaml.safe_load(text), lambda _group: ["alice@ldap"], [tmp_path]) for text in texts]
    assert range(1000, 1100) in [policy.record("alice@ldap").pins.vmids for policy in policies]


def test_the_table_of_merges():
    rows = re.findall(r"^\| `(\S+)` \| `([^|]+)` \| `([^|]+)` \| `?([^|`]+)`? \|$", MANUAL, re.MULTILINE)
    assert len(rows) == 7
    for key, *cells in rows:
        tier, own, result = map(yaml.safe_load, cells)
        policy = parse_policy({"tiers": {"t": {key: tier}}, "users": {"a@pve": {"tier": "t", key: own}}})
        assert policy.record("a@pve").document.get(key, "absent") == result


def test_the_error_and_the_stored_lines():
    (error,), (stored, _shared) = code_blocks(PAGE, "text"), code_blocks("docs/records.md", "text", "The line")
    with pytest.raises(PolicyError) as caught:
        parse_policy({"users": {"alice@ldap": {"nodes": {"node1": {"core": 1}}}, "bob@ldap": {"cores": "yes"}}})
    assert str(caught.value) == error.strip()
    published = Published(dict(zip(("uq-alice", "uq-vision-lab", "uq"), stored.splitlines(), strict=True)))
    assert (published.record("alice@ldap").storages, published.admins) == (("tank",), ("root@pam",))
    assert (published.labels("alice@ldap").policy, published.record("project vision-lab").users) == (
        "staff",
        ("alice@ldap",),
    )


def test_the_lines_of_a_record_that_shares_its_keys():
    shared, own = code_blocks("docs/records.md", "text")[1].splitlines()
    digest = re.search(r'"shared":"(\w+)"', own)[1]
    record = Published({f"uq/shared-{digest}": shared, "uq-bob": own}).record("bob@ldap")
    assert record.document == {"cores": 4, "managers": ["prof@ldap"]}
