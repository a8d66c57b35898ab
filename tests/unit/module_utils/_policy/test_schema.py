import json

import jsonschema
import pytest
import yaml

from ansible_collections.userquota.core.plugins.module_utils._policy.keys import record_keys
from ansible_collections.userquota.core.plugins.module_utils._policy.model import PolicyError
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy
from tests.support import policy_schema
from tests.support.reference import ROOT

SCHEMA = policy_schema.build()
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
PROBES = [
    *(-1, 4, "4", 1.5, "1.5", 1000, 10**10, True, None, "unlimited", "gated", "2027-06-30", "a/../b", "t"),
    *([], ["n1"], ["a b"], [100, 199], [True], {"n1": 1}, {"n1": -1}, {"n1": {"cores": 1}}, {"n1": {"core": 1}}),
    *({"cores": 1}, {"cores": "yes"}, {"total": 1, "per_guest": 1}, {"01:00.0": 1}),
]


def parses(document):
    try:
        parse_policy(document, lambda _name: [])
    except PolicyError as error:
        return all("has no record" in problem for problem in error.problems)  # a schema cannot know who has one
    return True


def test_the_shipped_schema_is_current():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert json.loads(policy_schema.PATH.read_text()) == SCHEMA, policy_schema.__doc__


@pytest.mark.parametrize("key", [*record_keys(), "memory_mib", "members", "typo"])
def test_schema_and_parser_agree_on_every_key_in_every_place(key):
    disagreements = []
    for probe in PROBES:
        spec = {key: probe}
        for part in (
            {"users": {"a@pve": spec}},
            {"defaults": spec},
            {"proxmox-groups": {"class": spec}},
            {"groups": {"lab": {"members": [], **spec}}},
            *(
                {"users": {"a@pve": inner}}
                for inner in ({"nodes": {"n1": spec}}, {"per-guest": spec}, {"running": spec})
            ),
        ):
            # A schema cannot know which tiers exist.
            places = {"private-storage": {"parent": "tank"}, "private-media": {"path": "/srv"}}
            document = {**places, "tiers": {str(probe): {}}, **part}
            if VALIDATOR.is_valid(document) != parses(document):
                disagreements.append(part)
    assert disagreements == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/**/quotas.yaml")), ids=lambda path: path.parent.name)
def test_the_examples_fit(path):
    VALIDATOR.validate(json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str)))
