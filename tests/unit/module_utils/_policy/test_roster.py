import csv
import io
import json

import pytest

from ansible_collections.userquota.core.plugins.module_utils._policy.model import PolicyError
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy

TIERS = {"student": {"cores": 2, "disk-gib": {"tank": 10}}}
CLEAN = 'user,tier,cores,disk-gib.tank,allowed-bridges\na@pve,student,,,"vmbr0, vmbr1"\nb@pve,student,4,20,\n'
RECORDS = {
    "a@pve": {"cores": 2, "disk-gib": {"tank": 10}, "allowed-bridges": ["vmbr0", "vmbr1"]},
    "b@pve": {"cores": 4, "disk-gib": {"tank": 20}},
}


def rows(text):
    """As read_csv yields them, JSON and all."""
    return json.loads(json.dumps(list(csv.DictReader(io.StringIO(text)))))


def records(users):
    return {user: record.document for user, record in parse_policy({"tiers": TIERS, "users": users}).records.items()}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("user,tier,cores,disk-gib", " User , TIER,Cores,Disk GiB").replace("allowed-", "allowed_"),
        CLEAN.replace(",student,4,", " , student ,4.0\u00a0,"),
        CLEAN + "\n,,,,\n , ,,,,,\n",
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("20,\n", "20\n"),
        CLEAN.replace("20,\n", "20,,,\n"),
        CLEAN.replace('"vmbr0, vmbr1"', "vmbr1;vmbr0"),
        CLEAN.replace('"vmbr0, vmbr1"', '"vmbr0\nvmbr1"'),
    ],
)
def test_a_roster_as_people_save_it(text):
    assert records(rows(text)) == RECORDS


def test_rows_by_key():
    assert records({row["user"]: row for row in rows(CLEAN)}) == RECORDS


def test_columns_reach_into_every_mapping():
    header = "user,disk-gib.My.Store,nodes.N1.pci.01:00.0,per_guest.cores,backups.per_guest,vmid-range"
    assert records(rows(f"{header}\na@pve,1,2,3,4,100-199"))["a@pve"] == {
        "disk-gib": {"My.Store": 1},
        "nodes": {"N1": {"pci": {"0000:01:00.0": 2}}},
        "per-guest": {"cores": 3},
        "backups": {"per-guest": 4},
        "vmid-range": [100, 199],
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("user;tier\na@pve;student\n", 'give read_csv `delimiter: ";"`'),
        ("user\ttier\na@pve\tstudent\n", r'give read_csv `delimiter: "\t"`'),
        ("Class of 2027\n" + CLEAN, "the first line of a roster must name its columns"),
        ("\n" + CLEAN, "the first line of a roster must name its columns"),
        (CLEAN.replace("cores", "core"), "users.column 'core': unknown key; did you mean `cores`?"),
        (CLEAN.replace('"', ""), "users.row 1: has a cell with no column name above it"),
        (CLEAN + ",student\n", "users.row 3: has no `user`"),
        (CLEAN + "carol\n", "users.row 3.user: 'carol' is not a user id"),
        (CLEAN + "\na@pve\n", "users.a@pve: is listed twice, in rows 1 and 3"),
        (CLEAN.replace(",20,", ',"1,5",'), "users.b@pve.disk-gib.tank: must be a number"),
        ("user,disk-gib.tank,disk_gib\na@pve,1,unlimited\n", "users.row 1: fills both 'disk-gib' and 'disk-gib.tank'"),
    ],
)
def test_a_bad_roster_is_one_problem(text, words):
    with pytest.raises(PolicyError) as caught:
        records(rows(text))
    [problem] = caught.value.problems
    assert words in problem
