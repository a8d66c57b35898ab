import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.userquota.core.plugins.module_utils._policy.model import DamagedRecordError
from ansible_collections.userquota.core.plugins.module_utils._pve.store.comments import (
    Stored,
    decode,
    encode,
    replace,
    subject,
)

LINE = 'userquota/1 alice@ldap {"cores":16}'
NEW = 'userquota/1 alice@ldap {"cores":4}'
PIECES = st.lists(
    st.sampled_from(
        [
            LINE,
            "userquota/",
            "1",
            "2",
            " ",
            "\n",
            "{",
            "}",
            '"',
            "a@pve",
            "note",
            "userquota-notes",
            "Quota bookkeeping. Do not edit.",
        ]
    )
).map("".join)


def test_a_line_is_compact_and_sorted():
    assert (
        encode("hold", {"b": [1], "a": {"c": 0.5}})
        == 'Quota bookkeeping. Do not edit. userquota/3 hold {"a":{"c":0.5},"b":[1]}'
    )


@pytest.mark.parametrize("comment", [None, "", "Alice's pool", "see https://example.com/userquota/1 for more"])
def test_no_line(comment):
    assert (decode(comment), subject(comment)) == (None, None)
    assert replace(comment, None) == (comment or "")
    assert replace(comment, LINE) == f"{comment or ''}\n{LINE}".strip()


@pytest.mark.parametrize(
    "around", ["{}", "Room 4\n{}\nAsk Bob", "Room 4 {} (ask Bob)", "Room 4{}", "wiki/{}", "a\r\n{}\r\nb"]
)
def test_text_around_a_line_is_kept(around):
    comment = around.format(LINE)
    assert decode(comment) == Stored("alice@ldap", {"cores": 16})
    assert replace(comment, NEW) == around.format(NEW)


def test_removing_a_line():
    assert replace(f"Room 4\n{LINE}\nAsk Bob", None) == "Room 4\nAsk Bob"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (LINE[:-1], "is damaged"),
        ("userquota/1 alice@ldap", "is damaged"),
        ("userquota/1 alice@ldap [1]", "is damaged"),
        ('userquota/1 alice@ldap {"cores":1,"cores":9}', "is damaged"),
        (LINE + ',"expires":"2020-01-01"}', "is damaged"),
        ('userquota/1 alice@ldap {"a":' + "[" * 100_000, "is damaged"),
        (LINE.replace("/1", "/x"), "is damaged"),
        (LINE.replace("/1", "/4"), "format 4, from a newer release"),
        (f"{LINE}\n{NEW}", "one of 2"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_damaged_line_still_says_whose_it_is_and_can_be_replaced(line, words):
    comment = f"Room 4\n{line}\nAsk Bob"
    with pytest.raises(DamagedRecordError, match=f"alice@ldap .*{words}"):
        decode(comment)
    assert subject(comment) == "alice@ldap"
    assert sorted(replace(comment, NEW).splitlines()) == ["Ask Bob", "Room 4", NEW]


@given(st.dictionaries(st.text() | PIECES, st.text() | PIECES | st.integers()), st.text())
def test_any_payload_round_trips(payload, note):
    line = encode("hold", payload)
    assert "\n" not in line
    assert decode(replace(note, line)) == Stored("hold", payload)
    assert replace(replace(note, line), None) == note.strip()


@given(st.dictionaries(st.text() | PIECES, st.text() | PIECES))
def test_a_line_needs_no_subject(payload):
    assert decode(encode("", payload)) == Stored("", payload)


@given(PIECES)
def test_replacing_fixes_any_comment(comment):
    subject(comment)
    fixed = replace(comment, NEW)
    assert decode(fixed) == Stored("alice@ldap", {"cores": 4})
    assert replace(fixed, NEW) == fixed
    assert decode(replace(comment, None)) is None
