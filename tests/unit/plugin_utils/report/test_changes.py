import json

import pytest
from ansible.errors import AnsibleError

from ansible_collections.userquota.core.plugins.module_utils._report.document import read_report
from ansible_collections.userquota.core.plugins.plugin_utils.report.changes import append_changes
from ansible_collections.userquota.core.plugins.plugin_utils.report.files import replace
from tests.support.sample_info import finding, info, meter, user


@pytest.fixture
def audit(tmp_path):
    def run(*findings, users=None, **more):
        return append_changes(read_report(info(users or {}, findings, **more)), "warning", "lab", tmp_path / "unsent")

    return run


def over(name, cores=6, **more):
    return {**finding("error", "over_quota", f"{name} uses {cores} cores", name), "about": "cores", **more}


def test_a_finding_is_told_when_it_comes_and_when_it_goes(audit, tmp_path):
    said = audit(over("bob"), finding("info", "shared_storage", "tank"))
    assert said == ["Quota audit of lab: 1 new, 0 cleared, 1 open", "new error [over_quota] bob uses 6 cores"]
    assert audit(over("bob")) == audit(over("bob", cores=7)) == []
    assert audit() == ["Quota audit of lab: 0 new, 1 cleared, 0 open", "cleared error [over_quota] bob uses 7 cores"]
    assert audit() == []
    assert len((tmp_path / "unsent").read_text().splitlines()) == 4


def test_accepting_is_no_news_and_the_end_of_it_is(audit):
    audit(over("bob"))
    assert audit(over("bob", accepted="for now")) == []
    assert audit(over("bob"))[1].startswith("new")


def test_a_shared_cause_is_news_only_when_it_reaches_someone_else(audit):
    def lost(*names):
        return {
            **finding("warning", "missing_acl", f"{names}", names[0] if len(names) == 1 else None),
            "accounts": names,
        }

    audit(lost("ann"))
    assert audit(lost("ann", "bob"))[0] == "Quota audit of lab: 1 new, 0 cleared, 1 open"
    assert audit(lost("bob")) == []


def test_what_cannot_be_seen_has_not_cleared(audit):
    volume = finding("warning", "orphan_volume", "No guest refers to volume tank:vm-1-disk-0 on node node2. Free it")
    audit(over("bob"), volume)
    down = {"users": {"bob": user(meter("cores", None, 4))}, "nodes": {"node2": {"online": False, "meters": []}}}
    assert audit(**down) == audit(**down) == []
    assert audit(over("bob"))[0] == "Quota audit of lab: 0 new, 1 cleared, 1 open"


@pytest.mark.parametrize(("count", "last"), [(8, "new error"), (9, "... and 2 more"), (500, "... and 493 more")])
def test_it_is_always_under_ten_lines(audit, count, last):
    said = audit(*(over(f"u{number}") for number in range(count)))
    assert len(said) == 9
    assert said[-1].startswith(last)


def test_the_first_format_of_its_memory_is_read(audit, tmp_path):
    stored = {"code": "over_quota", "about": "cores", "accounts": ["bob"], "line": "error [over_quota] bob"}
    (tmp_path / "userquota-lab.seen.json").write_text(json.dumps({"version": 1, "findings": [stored]}))
    assert audit(over("bob")) == []


@pytest.mark.parametrize(("text", "words"), [("{", "damaged"), ('{"version": 2}', "from a newer release")])
def test_a_memory_that_cannot_be_read_is_left_as_it_is(audit, tmp_path, text, words):
    (seen := tmp_path / "userquota-lab.seen.json").write_text(text)
    with pytest.raises(AnsibleError, match=f"{words}. Remove it"):
        audit(over("bob"))
    assert seen.read_text() == text


@pytest.mark.parametrize("mode", ["0640", 0o640, "u=rw,g=r,o="])
def test_a_file_takes_a_mode_as_ansible_spells_it(tmp_path, mode):
    replace(tmp_path / "page", "text", mode)
    assert {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {"page": 0o640}
