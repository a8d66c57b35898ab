import json

import pytest

from ansible_collections.userquota.core.plugins.module_utils._policy.files import LARGEST_FILE, load_document
from ansible_collections.userquota.core.plugins.module_utils._policy.model import PolicyError
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy

ROSTER = {
    "file": "registrar.csv",
    "user-column": "Username",
    "realm": "ldap",
    "ignore-columns": ["Name", "E-mail address"],
    "tier": "student",
}
TIERS = {"student": {"cores": 2}, "tutor": {"cores": 8}}
HEADER = "Name,Username,E-mail address,Tier,Memory MiB\n"
CLEAN = HEADER + '"Öz, Ann",ann,ann@example.org,,\nBo,bo@pve,,tutor,4G\n'
RECORDS = {"ann@ldap": ("student", {"cores": 2}), "bo@pve": ("tutor", {"cores": 8, "memory-mib": 4096})}


@pytest.fixture
def parse(tmp_path):
    def parse(content, group_members=None, **keys):
        (tmp_path / "registrar.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        (tmp_path / "quotas.yaml").write_text(json.dumps({"tiers": TIERS, "rosters": [ROSTER], **keys}))
        return parse_policy(load_document(tmp_path / "quotas.yaml"), group_members)

    return parse


def records(policy):
    return {user: (record.tier, record.document) for user, record in policy.records.items()}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        'Physics 101; "autumn, all sections\n,,,,\n\n' + CLEAN,
        CLEAN.replace("\nBo", "\n\n,,,,\nBo") + ",,,,\n\n",
        CLEAN.replace("\nBo", f"\n{HEADER}Bo"),
        CLEAN.replace("Username,E-mail address", " USERNAME ,e-mail\u00a0address"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("Öz, Ann", 'Öz,\n""Ann""').rstrip(),
        CLEAN.replace("org,,", "org"),
        CLEAN.replace("4G", "4.096E+03"),
    ],
)
def test_a_roster_as_a_spreadsheet_saves_it(parse, text):
    assert records(parse(text)) == RECORDS


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.encode("cp1252"), "rosters.registrar.csv: line 2 is not UTF-8 text; save it as UTF-8"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        (HEADER.encode("utf-16-le"), "save it as UTF-8"),
        ("", "is empty"),
        (b"x" * (LARGEST_FILE + 1), "is larger than 5 MiB"),
        (HEADER + "".join(f",u{number}\n" for number in range(5001)), "has 5001 entries, and the most is 5000"),
        (CLEAN.replace("Memory MiB", "Memory MB"), "column 'Memory MB': unknown key (if it is none, list it under"),
        (CLEAN.replace("Memory MiB", "DISK-GIB.TANK"), "case matters in the name of a storage"),
        (CLEAN.replace("Memory MiB", "Disk GiB.Tank"), "case matters in the name of a storage"),
        (CLEAN.replace("Username", "Login"), "no column is named 'Username' (found 'Name', 'Login',"),
        (CLEAN.replace("Memory MiB", "Tier"), "has two columns for 'Tier'"),
        (CLEAN.replace('Ann"', "Ann"), "line 2 is not valid CSV"),
        ("Title\n" + CLEAN + "Cy\n", "line 5: has nothing under 'Username'"),
        (CLEAN + "Ann,ann@ldap\n", "ann@ldap: is listed twice, in lines 2 and 4"),
        (CLEAN + ",Total,,,4096\n", "line 4 looks like a row of sums; delete it or, if 'Total' is a user, add"),
        (CLEAN + ", grand total: \n", "line 4 looks like a row of sums"),
        (CLEAN.replace("4G", "4G,8"), "line 3: has a cell with no column name"),
        (CLEAN.replace("4G", "lots"), "line 3.bo@pve.memory-mib: must be"),
        (CLEAN.replace("tutor", "tutr"), "line 3.bo@pve.tier: there is no tier 'tutr'; did you mean `tutor`?"),
        (CLEAN.replace("bo@pve", "lab@uq-project"), "reserved for projects"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_roster_is_one_problem_with_its_place(parse, content, words):
    with pytest.raises(PolicyError) as caught:
        parse(content)
    [problem] = caught.value.problems
    assert words in problem


def test_an_entry_merges_over_a_row_and_a_row_replaces_a_proxmox_group(parse):
    keys = {"users": {"bo@pve": {"cores": 16}}, "proxmox-groups": {"staff": "tutor"}}
    assert records(parse(CLEAN, lambda _group: ["ann@ldap", "cy@ldap"], **keys)) == {
        "ann@ldap": RECORDS["ann@ldap"],
        "bo@pve": ("tutor", {"cores": 16, "memory-mib": 4096}),
        "cy@ldap": ("tutor", {"cores": 8}),
    }


def test_two_rosters_must_agree_about_a_user(parse):
    assert records(parse(CLEAN, rosters=[ROSTER, ROSTER])) == RECORDS
    rosters = [ROSTER, ROSTER | {"tier": "tutor"}]
    with pytest.raises(PolicyError, match=r"line 2\.ann@ldap: differs from .*list them under `users`"):
        parse(CLEAN, rosters=rosters)
    assert parse(CLEAN, rosters=rosters, users={"ann@ldap": {}}).record("ann@ldap").tier is None


def test_ids_that_differ_only_in_case_get_a_warning(parse):
    [warning] = parse(CLEAN + "Ann,Ann\n").warnings
    assert "ann@ldap and Ann@ldap differ only in case" in warning


def test_a_policy_that_is_no_file_has_its_rosters_looked_for(tmp_path):
    (tmp_path / "people.csv").write_text("user\nann@ldap\n")
    assert list(parse_policy({"rosters": "people.csv"}, folders=["/none", str(tmp_path)]).users) == ["ann@ldap"]
    with pytest.raises(PolicyError, match=r"there is no file /none/people\.csv or /nil/people\.csv"):
        parse_policy({"rosters": "people.csv"}, folders=["/none", "/nil"])
