"""Whatever goes in, only PolicyError comes out; and whatever is accepted survives publishing and export."""

import contextlib

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.userquota.core.plugins.module_utils._core.amounts import UNLIMITED
from ansible_collections.userquota.core.plugins.module_utils._core.dimensions import DIMENSIONS
from ansible_collections.userquota.core.plugins.module_utils._core.meters import Dimension, Meter
from ansible_collections.userquota.core.plugins.module_utils._core.scopes import NODE, RUNNING, on_node
from ansible_collections.userquota.core.plugins.module_utils._policy.exports import resolved_document
from ansible_collections.userquota.core.plugins.module_utils._policy.files import load_document
from ansible_collections.userquota.core.plugins.module_utils._policy.keys import record_keys
from ansible_collections.userquota.core.plugins.module_utils._policy.model import DamagedRecordError, PolicyError
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import (
    parse_policy,
    parse_record,
    top_level_keys,
)
from ansible_collections.userquota.core.plugins.module_utils._pve.store.published import (
    Published,
    cluster_line,
    record_line,
)
from tests.support import policy_schema
from tests.support.reference import ROOT

WORDS = [*record_keys(), *top_level_keys(), "user", "members", "parent", "total", "unlimited", "a@pve", "n1", "uq-a"]
WORDS += ["nodes.n1", "nodes.n1.cores", "disk-gib.tank", "01:00.0", "2027-01-01", "100-200", "0", "", "null"]
SCALARS = st.sampled_from(WORDS) | st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.dates()
JUNK = st.recursive(
    SCALARS | st.binary(), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SCALARS, inner, max_size=3)
)
JUNK_RECORDS = st.dictionaries(st.sampled_from(WORDS), JUNK, max_size=3)


def some(**optional):
    return st.fixed_dictionaries({}, optional=optional)


COUNTS = st.integers(0, 10**9) | st.integers(0, 99).map(str) | st.just("unlimited")
AMOUNTS = COUNTS | st.floats(0, 10**9)
DISKS = some(tank=AMOUNTS, fast=AMOUNTS) | st.sampled_from([0, "unlimited"])
NODES = st.lists(st.sampled_from(["n1", "n2"]))
SHARED = {
    "cores": COUNTS,
    "memory_mib": COUNTS,
    "net_rate": AMOUNTS,
    "disk_gib": DISKS,
    "pci": some(gpu=COUNTS, **{"0A:00.0": COUNTS}),
    "cpu_types": some(host=COUNTS) | st.lists(st.sampled_from(["host", "kvm64"])),
}
LIMITS = {
    **SHARED,
    "nodes": some(n1=some(**SHARED), n2=st.just("unlimited")),
    "per_guest": some(cores=COUNTS, disk_gib=DISKS | AMOUNTS),
    "running": some(instances=COUNTS) | st.just("unlimited"),
    "backups": COUNTS | some(total=COUNTS, per_guest=COUNTS),
}
RECORDS = some(**LIMITS, allowed_nodes=NODES, expires=st.dates().map(str), access=st.just("gated"))
POLICIES = st.fixed_dictionaries(
    {
        "defaults": RECORDS,
        "tiers": st.fixed_dictionaries({"t": RECORDS}),
        "users": st.fixed_dictionaries({"a@pve": RECORDS.map(lambda record: {**record, "tier": "t"})}),
        "groups": some(lab=st.fixed_dictionaries({"members": st.just(["a@pve"])}, optional=LIMITS)),
        "admins": st.lists(st.sampled_from(["a@pve", "root@pam"])),
    }
)


def assert_survives(policy):
    comments = {record.pool: record_line(record) for record in policy.records.values()}
    published = Published({**comments, "uq": cluster_line(policy.admins, policy.groups)})
    assert {user: published.record(user) for user in published.users} == policy.records
    assert (published.admins, published.groups) == (policy.admins, policy.groups)
    assert resolved_document(parse_policy(resolved_document(policy))) == resolved_document(policy)


@settings(max_examples=60)
@given(POLICIES)
def test_a_good_policy_fits_the_schema_and_survives(document):
    jsonschema.Draft7Validator(policy_schema.build()).validate(document)
    assert_survives(parse_policy(document))


@given(JUNK_RECORDS)
def test_junk_in_any_place(junk):
    for document in (
        junk,
        {"users": {"a@pve": junk}},
        {"users": [{**junk, "user": "a@pve"}, *junk.values()]},
        {"users": {"a@pve": {"nodes": {"n1": junk}}}},
        {"defaults": junk, "users": ["a@pve"]},
        {"groups": {"lab": {"members": [], **junk}}},
        {"private-storage": junk},
        {"proxmox-groups": {"class": junk}},
    ):
        with contextlib.suppress(PolicyError):
            assert_survives(parse_policy(document, lambda _name: ["a@pve"]))


@given(JUNK, JUNK)
def test_junk_for_a_lone_record(user, spec):
    with contextlib.suppress(PolicyError):
        assert parse_record(user, spec).user == user.strip()


def mutated(content, pieces):
    def apply(edits):
        result = content
        for start, length, piece in edits:
            result = result[:start] + piece + result[start + length :]
        return result

    return st.lists(st.tuples(st.integers(0, len(content)), st.integers(0, 9), pieces), max_size=4).map(apply)


SYNTAX = st.sampled_from(
    [*"{}[]:,&*!|>'\"%?-\n\t\0", "&a ", "*a", "<<: ", "---\n", '"\\U99999999"', '"\\ud800"', "!%ff "]
)


@pytest.mark.parametrize("libyaml", [True, False])
@settings(max_examples=300)
@given(mutated((ROOT / "examples" / "quotas.yaml").read_bytes(), SYNTAX.map(str.encode) | st.binary(max_size=3)))
def test_a_mangled_file(tmp_path_factory, libyaml, content):
    path = tmp_path_factory.getbasetemp() / "mangled.yaml"
    path.write_bytes(content)
    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(PolicyError):
        patch.setattr(yaml, "__with_libyaml__", libyaml and yaml.__with_libyaml__)
        assert_survives(parse_policy(load_document(path)))


@settings(max_examples=300)
@given(mutated('userquota/1 a@pve {"cores":1,"created":["pool"],"nodes":{"n1":{"pci":{"gpu":1}}}}', SYNTAX))
def test_a_mangled_comment(comment):
    published = Published({"uq-a": comment})
    assert published.created("uq-a") <= {"pool"}
    with contextlib.suppress(DamagedRecordError):
        record = published.record("a@pve")
        assert record is None or record.pool == "uq-a"


@pytest.fixture
def usb():
    dimension = Dimension(
        "usb", "usb-ports", ("port {}", "ports {}"), lambda _: {}, itemised=True, scopes=(NODE, RUNNING)
    )
    DIMENSIONS.append(dimension)
    yield dimension
    DIMENSIONS.remove(dimension)


def test_a_new_dimension_is_one_entry_in_the_table(usb):
    spec = {"usb_ports": {"key": 2}, "nodes": {"n1": {"usb-ports": {"key": 1}}}, "running": {"usb-ports": "unlimited"}}
    document = {"users": {"a@pve": spec, "b@pve": {}}}
    jsonschema.validate(document, policy_schema.build())
    policy = parse_policy(document)
    assert_survives(policy)
    meters = [Meter(usb, "key"), Meter(usb, "other"), Meter(usb, "key", on_node("n1")), Meter(usb, "key", RUNNING)]
    assert [policy.record("a@pve").limits.of(meter) for meter in meters] == [2, 0, 1, UNLIMITED]
    assert policy.record("b@pve").limits.of(meters[0]) == 0
