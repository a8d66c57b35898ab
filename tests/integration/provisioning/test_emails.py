"""A roster's `email-column`."""

import pytest

from tests.support.provisioning import QUOTA, Site

ROSTER = """\
\ufeffUser;E-Mail
new; new@example.org
blank;Blank One <blank@example.org>
known;other@example.org
odd;o'brien@example.org
short
"""


def policy(tmp_path, column="e-mail", **more):
    (path := tmp_path / "class.csv").write_text(ROSTER)
    roster = {"file": str(path), "realm": "pve", "email-column": column}
    return {"name": "physics", "defaults": QUOTA, "rosters": [roster], **more}


@pytest.mark.parametrize("separate", [False, True])
def test_only_a_user_with_no_address_gets_one(tmp_path, separate):
    site, document = Site(), policy(tmp_path, **{"separate-accounts": separate})
    site.cluster.call("POST", "/access/users", userid="blank@pve")
    site.cluster.call("POST", "/access/users", userid="known@pve", email="known@example.org")
    [warning] = site.provision(policy=document)["warnings"]
    assert ("line 5" in warning, "no mail address" in warning) == (True, True)
    emails = {row["userid"]: row["email"] for row in site.get("/access/users") if row.get("email")}
    assert emails == {f"{name}@pve": f"{name}@example.org" for name in ("new", "blank", "known")}
    assert "example.org" not in str(site.pools)
    assert not site.provision(policy=document)["changed"]


def test_a_column_that_is_not_there_is_named(tmp_path):
    assert "check `email-column`" in Site().refusal(policy=policy(tmp_path, "Mail"))
