import subprocess
import sys
import time

import pytest
import yaml

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._policy import files
from ansible_collections.userquota.core.plugins.module_utils._policy.model import PolicyError
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy
from ansible_collections.userquota.core.plugins.module_utils._pve.store import published
from tests.support.reference import ROOT

CLEAN = (ROOT / "examples" / "quotas.yaml").read_text()
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60))


@pytest.fixture(params=["libyaml", "python"])
def load(request, tmp_path, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(yaml, "__with_libyaml__", False)

    def load(content):
        path = tmp_path / "quotas.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return files.load_document(path)

    return load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace("16", '"16"').replace("memory-mib", "memory_mib"),
        f"---\n{CLEAN}...\n---\n",
    ],
    ids=["clean", "crlf", "bom", "utf-16", "utf-16-be", "quoted", "markers"],
)
def test_the_version_0_file_however_it_is_saved(load, content):
    alice, bob = parse_policy(load(content)).records.values()
    totals = {"cores": 16, "memory-mib": 32768, "instances": 8, "disk-gib": {"tank": 200}}
    assert (alice.pool, alice.document) == ("uq-alice", {**totals, "nodes": {"node1": {"cores": 8}}})
    assert (bob.pool, bob.document) == (
        "uq-bob",
        {"cores": 4, "memory-mib": 8192, "instances": 2, "disk-gib": {"tank": 50}},
    )


def test_yaml_guesses_nothing(load):
    assert load("{no: 010, 01:00.0: 1:30, day: 2027-02-30, none: ~, word: 'null'}") == {
        "no": "010",
        "01:00.0": "1:30",
        "day": "2027-02-30",
        "none": None,
        "word": "null",
    }


def test_anchors_and_merge_keys(load):
    document = load("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}")
    assert document["c"] == {"x": "3", "y": "1", "z": "2"}


def test_every_duplicate_is_named_with_both_lines(load):
    with pytest.raises(PolicyError) as caught:
        load("users:\n  a@pve: {cores: 1, cores: 2}\n  b@pve: {}\n  'a@pve': {}\n")
    assert [problem.partition(", ")[2] for problem in caught.value.problems] == [
        "line 2: users.a@pve.cores is given twice, first on line 2; keep one",
        "line 4: users.a@pve is given twice, first on line 2; keep one",
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("users:\n\ta@pve: {}", "line 2: is not valid YAML"),
        ("users:\n\ta@pve: {}", "line 2 is indented with a tab, so use spaces"),
        ("users:\n  a@pve:\n    cores:\xa01\n    instances: 2", "line 3 has a no-break space"),
        ("```yaml\nusers: {}\n```", "line 1 is a Markdown fence"),
        ("a: 1\n---\nb: 2", "line 2: a second document"),
        ("# caf\xe9".encode("latin-1"), "save it as UTF-8"),
        ("a: !vault x", "vaulted values work in inventory"),
        ("$ANSIBLE_VAULT;1.1;AES256\n3132", "encrypted with Ansible Vault"),
        ("a: !!python/name:os.getcwd ''", "cannot have the tag"),
        ("cores: {{ many }}", "Jinja works only in inventory"),
        ("a: &a [*a]", "no finished anchor"),
        ("a: {<<: 1}", "takes a mapping"),
        (BOMB, "holds too much, counting each alias"),
        (MERGE_BOMB, "holds too much, counting each alias"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]", "holds too much, counting each alias"),
        ("[" * 100_000, "20 levels deep|nesting depth"),
        ("[" * 30, "more than 20 levels deep"),
        ("a: 1\n" * 100_000, "stopped after 1000 problems"),
        ("#" * (files.LARGEST_FILE + 1), "larger than 5 MiB"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_refused_quickly(load, content, words):
    start = time.process_time()
    with pytest.raises(PolicyError, match=words):
        load(content)
    assert time.process_time() - start < 2


def test_a_missing_file(tmp_path):
    with pytest.raises(QuotaError, match=r"Cannot read the policy file .*none\.yaml: No such file"):
        files.load_document(tmp_path / "none.yaml")


def test_a_missing_pyyaml(monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    with pytest.raises(QuotaError, match="pip install pyyaml"):
        files.load_document("quotas.yaml")


def test_yaml_is_not_imported_until_a_file_is_read():
    code = f"import sys, {files.__name__}, {published.__name__}; sys.exit('yaml' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / ".collections", check=True)
