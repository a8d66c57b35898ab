import csv
import io

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.userquota.core.plugins.filter.usage_csv import usage_csv
from tests.support.sample_info import awkward, small


def rows(info, kind):
    return list(csv.reader(io.StringIO(usage_csv(info, kind))))


def test_meters():
    table = rows(small(), "meters")
    assert table[:3] == [
        ["kind", "name", "pool", "dimension", "scope", "unit", "used", "limit", "state"],
        ["user", "bob@ldap", "uq-bob", "cores", "total", "", "6", "4", "over"],
        ["user", "carol@ldap", "uq-carol", "cores", "total", "", "unknown", "8", "unknown"],
    ]
    assert ["user", "root@pam", "", "cores", "total", "", "3", "unlimited", "ok"] in table
    assert ["group", "lab", "", "cores", "group:lab", "", "14", "20", "ok"] in table
    assert ["node", "node2", "", "", "", "", "", "", "unknown"] in table


def test_guests():
    assert rows(small(), "guests") == [
        ["user", "id", "name", "type", "node", "status", "cores", "memory_mib", "disk_gib", "comment"],
        ["bob@ldap", "200", "build", "qemu", "node1", "running", "2", "2048", "8", ""],
        ["alice@ldap", "100", "web", "qemu", "node1", "running", "2", "2048", "8", "The shop\nfront"],
        ["alice@ldap", "101", "db", "qemu", "node1", "running", "6", "6144", "unknown", ""],
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "\n=1", 'a",=1'])
@pytest.mark.parametrize("kind", ["meters", "guests"])
def test_no_cell_is_a_formula(text, kind):
    table = rows(awkward(text), kind)
    assert len({len(row) for row in table}) == 1
    assert [cell for row in table for cell in row if cell.lstrip().startswith(tuple("=+-@"))] == []
    assert any(text.strip() in cell for cell in table[1])


def test_other_rows_are_refused():
    with pytest.raises(AnsibleFilterError, match="meters or guests, not 'users'"):
        usage_csv(small(), "users")
