import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.userquota.core.plugins.filter.api_port_rules import api_port_rules

CLUSTER = {
    "members": {"nodelist": {"pve1": {"ip": "192.0.2.1"}, "pve2": {"ip": "2001:db8::2"}}},
    "nodes": ["pve1", "pve2"],
    "gateways": {"front": {"default_ipv4": {"address": "198.51.100.7"}}},
    "controller": "203.0.113.5",
}
EVERYONE = ["192.0.2.1/24", " 2001:db8::/64", "198.51.100.7", "203.0.113.5"]


def test_only_port_8006_is_closed_and_only_to_others():
    rules = api_port_rules(EVERYONE, **CLUSTER).split("; add rule inet userquota input tcp dport 8006 ")[1:]
    assert rules == [
        "iif lo accept",
        "ip saddr 192.0.2.0/24 accept",
        "ip6 saddr 2001:db8::/64 accept",
        "ip saddr 198.51.100.7/32 accept",
        "ip saddr 203.0.113.5/32 accept",
        "reject with tcp reset",
    ]


@pytest.mark.parametrize(
    ("missing", "who"), list(enumerate(["node pve1", "node pve2", "gateway front", "the controller"]))
)
def test_a_list_that_would_lock_one_of_them_out_is_refused(missing, who):
    with pytest.raises(AnsibleFilterError, match=rf"would lock out {who} \([^,]*\)\. Add"):
        api_port_rules(EVERYONE[:missing] + EVERYONE[missing + 1 :], **CLUSTER)


@pytest.mark.parametrize(
    ("allowed", "change", "cause"),
    [
        (["pve1.example.org"], {}, "not names"),
        (['192.0.2.1"; flush ruleset'], {}, "not names"),
        (['fe80::1%"; flush ruleset'], {}, "not names"),
        (EVERYONE, {"controller": ""}, "Set pve_gateway_controller_address"),
        (EVERYONE, {"nodes": ["pve1"]}, "port 8006 stays open there"),
        (EVERYONE, {"gateways": {"front": {}}}, "address of gateway front is not known"),
    ],
)
def test_what_cannot_be_checked_is_refused(allowed, change, cause):
    with pytest.raises(AnsibleFilterError, match=cause):
        api_port_rules(allowed, **{**CLUSTER, **change})
