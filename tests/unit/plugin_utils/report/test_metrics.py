import math
import re

from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from ansible_collections.userquota.core.plugins.filter.usage_metrics import usage_metrics
from ansible_collections.userquota.core.plugins.module_utils._report.text import visible
from tests.support.reference import ROOT
from tests.support.sample_info import AWKWARD, awkward, small


def parse(info):
    """(name, the values of the labels after `source`) -> value"""
    families = list(text_string_to_metric_families(usage_metrics(info, "lab")))
    assert len({family.name for family in families}) == len(families)
    assert all(family.type == "gauge" and family.documentation for family in families)
    samples = [sample for family in families for sample in family.samples]
    assert {sample.labels.pop("source") for sample in samples} == {"lab"}
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert len(values) == len(samples)
    return values


def test_amounts_are_in_base_units():
    expected = {
        ("userquota_user_used", "alice@ldap", "cores", "node:node1"): 7,
        ("userquota_user_used_ratio", "alice@ldap", "cores", "node:node1"): 0.875,
        ("userquota_user_limit_bytes", "alice@ldap", "memory", "total"): 32 * 2**30,
        ("userquota_user_used_bytes", "alice@ldap", "disk.tank", "total"): 1.5 * 2**30,
        ("userquota_user_used_bytes_per_second", "alice@ldap", "net-rate", "total"): 12_500_000,
        ("userquota_user_limit", "root@pam", "cores", "total"): math.inf,
        ("userquota_user_limit_bytes", "root@pam", "memory", "total"): 0,
        ("userquota_user_over_quota", "bob@ldap"): 1,
        ("userquota_user_over_quota", "alice@ldap"): 0,
        ("userquota_group_used_ratio", "lab", "cores", "group:lab"): 0.7,
        ("userquota_node_online", "node2"): 0,
        ("userquota_findings", "error"): 1,
        ("userquota_findings_by_code", "warning", "guest_without_pool"): 1,
    }
    assert expected.items() <= parse(small()).items()


def test_unknown_usage_has_no_sample():
    carol = {key[0]: value for key, value in parse(small()).items() if key[1] == "carol@ldap"}
    assert carol == {"userquota_user_limit": 8, "userquota_user_usage_known": 0}


def test_a_severity_without_findings_is_zero():
    assert parse(awkward())["userquota_findings", "warning"] == 0


@given(st.text() | st.just(AWKWARD))
def test_any_text_stays_one_label(text):
    assert parse(awkward(text))["userquota_user_used_bytes", visible(text), f"disk.{visible(text)}", "total"] == 2**30


def test_the_manual_and_the_output_name_the_same_metrics():
    documented = set(re.findall(r"userquota_\w+", (ROOT / "docs/reports.md").read_text()))
    written = {key[0] for key in parse(small())}
    assert documented == {name for name in written if not re.match("userquota_(group|node)_(used|limit)", name)}
