import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.userquota.core.plugins.filter.finding_lines import finding_lines
from ansible_collections.userquota.core.plugins.filter.usage_table import usage_table
from tests.support.sample_info import awkward, info, meter, small, user


def test_the_table_is_aligned_with_the_fullest_first():
    assert usage_table(small()).splitlines() == [
        "USER        CORES        MEMORY MiB  DISK GiB      STATE    FULLEST",
        "bob@ldap    6/4          -           -             OVER     150% cores",
        "carol@ldap  unknown/8    -           -             unknown  -",
        "alice@ldap  8/16         8192/32768  1.5/200 tank  near     87% cores (node:node1)",
        "                                     10/20 fast",
        "root@pam    3/unlimited  0/0         -             ok       -",
        "",
        "GROUP  CORES  STATE  FULLEST",
        "lab    14/20  ok     70% cores",
        "",
        "NODE   CORES  STATE    FULLEST",
        "node2  -      offline  -",
        "node1  17/64  ok       26% cores",
    ]


@pytest.mark.parametrize(
    ("one", "words"),
    [
        (meter("cores", 29, 100), "29/100 ok 29% cores"),
        (meter("cores", 80, 100), "80/100 near 80% cores"),
        (meter("cores", 999, 1000), "999/1000 near 99% cores"),
        (meter("cores", 1000, 1000), "1000/1000 full 100% cores"),
        (meter("cores", 1001, 1000), "1001/1000 OVER 101% cores"),
        (meter("cores", 1, 0), "1/0 OVER not granted cores"),
        (meter("disk.tank", 0.004, 10, "GiB"), "<0.01/10 tank ok 0% disk.tank"),
        (meter("cores", 1, 2, scope="group:lab/running"), "- ok 50% cores (running)"),
        (meter("backups", 4, 4, scope="per-guest"), "ok -"),
        (meter("backups", 5, 4, scope="per-guest"), "OVER 125% backups (per-guest)"),
    ],
)
def test_figures_at_the_edges(one, words):
    assert usage_table(info({"u": user(one)})).splitlines()[1].split()[1:] == words.split()


def test_wide_and_combining_characters_keep_the_columns():
    names = ["山田太郎", "rene\u0301e"]
    lines = usage_table(info({name: user(meter("cores", 1, 2)) for name in names})).splitlines()
    assert [line.partition("1/2")[0] for line in lines[1:]] == ["rene\u0301e     ", "山田太郎  "]


def test_rows_that_are_left_out_are_counted():
    assert usage_table(small(), rows=1).splitlines()[1:3] == ["bob@ldap  6/4    OVER   150% cores", "... and 3 more"]


def test_what_was_not_read_is_not_called_ok():
    unread = info({"u": user(meter("storage", None, 5, "GiB"))}, nodes={"n": {"meters": [], "error": "no Sys.Audit"}})
    lines = usage_table(unread).splitlines()
    assert [lines[1].split(), lines[4].split()] == [["u", "unknown/5", "unknown", "-"], ["n", "unknown", "-"]]


def test_no_users():
    assert usage_table(info({})) == "No user has a quota."


def test_control_characters_are_shown_and_not_sent():
    for text in usage_table(awkward()).split("\n")[1], *finding_lines(awkward()):
        assert text.isprintable()
        assert r"\x1b[2J\u202e\r\nnext" in text


@pytest.mark.parametrize(("severity", "count"), [("error", 1), ("warning", 2), ("info", 3)])
def test_findings_at_or_above_a_severity(severity, count):
    every = [
        "error [over_quota] bob@ldap uses 6 of 4 cores",
        "warning [guest_without_pool] guest 900 is in no pool",
        "info [shared_storage] tank has no hard cap",
    ]
    assert finding_lines(small(), severity) == every[:count]


def test_a_wrong_severity_is_refused():
    with pytest.raises(AnsibleFilterError, match="one of error, warning, info, not 'warn'"):
        finding_lines(small(), "warn")


def test_negative_rows_are_refused():
    with pytest.raises(AnsibleFilterError, match="0 for all"):
        usage_table(small(), rows=-1)


@pytest.mark.parametrize("given", [small()["users"], {"failed": True}, "text", None])
def test_anything_but_a_whole_result_is_refused(given):
    with pytest.raises(AnsibleFilterError, match="whole registered result"):
        usage_table(given)
