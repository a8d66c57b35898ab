"""What docs/policy.md shows is what the parser does."""

import csv
import re

import pytest
import yaml

from ansible_collections.userquota.core.plugins.module_utils._policy.keys import record_keys
from ansible_collections.userquota.core.plugins.module_utils._policy.model import PolicyError
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy, top_level_keys
from ansible_collections.userquota.core.plugins.module_utils._policy.published import Published
from tests.support.pages import code_blocks
from tests.support.reference import ROOT

PAGE = "docs/policy.md"
MANUAL = (ROOT / PAGE).read_text()


def test_every_key_is_documented():
    assert [key for key in (*top_level_keys(), *record_keys()) if f"`{key}`" not in MANUAL] == []


def test_the_policies_and_the_roster():
    for text in code_blocks(PAGE, "yaml"):
        assert "alice@ldap" in parse_policy(yaml.safe_load(text), lambda _group: ["alice@ldap"]).users
    roster = list(csv.DictReader(code_blocks(PAGE, "csv")[0].splitlines()))
    assert parse_policy({"tiers": {"student": {}}, "users": roster}).record("alice@ldap").pins.vmids == range(
        1000, 1100
    )


def test_the_table_of_merges():
    rows = re.findall(r"^\| `(\S+)` \| `([^|]+)` \| `([^|]+)` \| `?([^|`]+)`? \|$", MANUAL, re.MULTILINE)
    assert len(rows) == 7
    for key, *cells in rows:
        tier, own, result = map(yaml.safe_load, cells)
        policy = parse_policy({"tiers": {"t": {key: tier}}, "users": {"a@pve": {"tier": "t", key: own}}})
        assert policy.record("a@pve").document.get(key, "absent") == result


def test_the_error_and_the_stored_lines():
    error, stored = code_blocks(PAGE, "text")
    with pytest.raises(PolicyError) as caught:
        parse_policy({"users": {"alice@ldap": {"nodes": {"node1": {"core": 1}}}, "bob@ldap": {"cores": "yes"}}})
    assert str(caught.value) == error.strip()
    published = Published(dict(zip(("uq-alice", "uq"), stored.splitlines(), strict=True)))
    assert (published.record("alice@ldap").storages, published.admins) == (("tank",), ("root@pam",))
