# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The line that we keep in a pool's comment: `Quota of al@ldap. Do not edit. userquota/3 al@ldap {"cores":16}`.

The sentence is for people, since Proxmox shows comments wherever one picks a pool. The subject stands outside the
JSON, so that a damaged line still says whose it is. The line is found anywhere in the comment, since an administrator
may write around it, and a one-line input field joins it to their text.

One rule holds for every kind of line. It is written with `VERSION`, and read with any version up to that. One that is
newer, or cannot be parsed, is a `DamagedRecordError` and never counts as absent. Raise `VERSION` whenever the last
release would misread what is written now.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from ..._policy import accounts
from ..._policy.model import DamagedRecordError

VERSION = 3

_HEAD = re.compile(
    r"""userquota/
    ( (?<!/userquota/) [0-9]+ (?!\S)  # a version, unless this is the end of a URL
    | \S{0,9} (?=[ ]\S+[ ]\{)         # or anything, if the rest looks like a line
    ) [ \t]*
    ( [^\s{]\S* | \S+(?=[ ]\{) )?     # the subject
    [ \t]*""",
    re.VERBOSE,
)
_SENTENCE = re.compile(r"Quota (of (project )?\S+|bookkeeping)\. Do not edit\. ?")
# Release 1.1 kept some keys in a second JSON object after the first.
_NOTES = re.compile(r"[ \t]*userquota-notes(?:/(\d*)[ \t]*)?")
_MORE_JSON = re.compile(r'[}\]]|,?"[^"\n]*":')

_T = TypeVar("_T")


class Stored(NamedTuple):
    subject: str  # empty if the line has none
    payload: dict[str, Any]


def encode(subject: str, payload: Mapping[str, Any]) -> str:
    """The line for a payload. `subject` is empty for one that belongs to no single account or kind."""
    what = f"of {accounts.from_subject(subject)}" if "@" in subject else "bookkeeping"
    return " ".join(filter(None, (f"Quota {what}. Do not edit.", f"userquota/{VERSION}", subject, _json(payload))))


def _json(payload: Mapping[str, Any]) -> str:
    text = json.dumps(dict(payload), separators=(",", ":"), sort_keys=True, allow_nan=False)
    # These escapes keep text in a payload from ever looking like a part of a line.
    return text.replace("userquota", r"\u0075serquota").replace(" {", r" \u007b").replace(". Do", r". \u0044o")


def decode(comment: str | None) -> Stored | None:
    """Parse our line in a comment. None if it has none."""
    heads = list(_HEAD.finditer(comment or ""))
    if not heads:
        return None
    version, name = heads[0].groups()
    whose = f"The stored line of {name}" if name else "A stored line"
    if len(heads) > 1:
        raise DamagedRecordError(f"{whose} is one of {len(heads)} in the same comment")
    if is_newer(comment):
        raise DamagedRecordError(f"{whose} has format {version}, from a newer release; upgrade userquota.core")
    payload, end = _payload(heads[0])
    notes: dict[str, Any] | None = {}
    if found := _NOTES.search(heads[0].string, end):
        notes = _payload(found)[0] if found[1] == "1" else None
    if payload is None or notes is None or version not in map(str, range(1, VERSION + 1)):
        raise DamagedRecordError(f"{whose} is damaged")
    return Stored(name or "", payload | {key: note for key, note in notes.items() if key != "tier-of"})


def read(comment: str | None, subject: str, parse: Callable[[dict[str, Any]], _T]) -> _T | None:
    """Decode a line that must have this subject, and parse its payload. None when the comment has no line of ours.

    `parse` may index and convert freely: what it raises for a payload of the wrong shape is reported as damage.
    """
    stored = decode(comment)
    if stored is None:
        return None
    if stored.subject != subject:
        raise DamagedRecordError("The stored line holds something else")
    try:
        return parse(stored.payload)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise DamagedRecordError("The stored line is damaged") from error


def read_if_intact(comment: str | None, subject: str, parse: Callable[[dict[str, Any]], _T]) -> _T | None:
    """Like `read`, but None for a line that is damaged or newer too. The caller says what such a pool counts as."""
    with contextlib.suppress(DamagedRecordError):
        return read(comment, subject, parse)
    return None


def salvage(comment: str, keys: Iterable[str]) -> dict[str, str | None]:
    """The values of these keys that can still be read in a damaged line, if they are strings or null."""
    found = {}
    for key in keys:
        if match := re.search(rf'[{{,]"{key}":(null|"(?:[^"\\]|\\.)*"(?=[,}}\s]|$))', comment):
            with contextlib.suppress(ValueError):
                found[key] = json.loads(match[1])
    return found


def has_line(comment: str | None) -> bool:
    return _HEAD.search(comment or "") is not None


def is_current(comment: str) -> bool:
    return any(version == str(VERSION) for version, _name in _HEAD.findall(comment))


def is_newer(comment: str | None) -> bool:
    heads = _HEAD.findall(comment or "")
    return any(re.fullmatch("[1-9][0-9]{0,8}", version) and int(version) > VERSION for version, _name in heads)


def subject(comment: str | None) -> str | None:
    """Whose line the comment holds, even if it is damaged or newer. None when there is no telling."""
    subjects = {name for _version, name in _HEAD.findall(comment or "")}
    return (subjects.pop() or None) if len(subjects) == 1 else None


def replace(comment: str | None, line: str | None) -> str:
    """The comment with this line for ours, or with none. Proxmox trims a comment, so this does too."""
    text = _SENTENCE.sub("", comment or "")
    while found := _NOTES.search(text):
        text = text[: found.start()] + text[_payload(found)[1] :]
    heads = list(_HEAD.finditer(text))
    if line and len(heads) == 1:
        return f"{text[: heads[0].start()]}{line}{text[_payload(heads[0])[1] :]}".strip()
    while head := _HEAD.search(text):
        text = f"{text[: head.start()].rstrip()}\n{text[_payload(head)[1] :].lstrip()}"
    return f"{text.strip()}\n{line or ''}".strip()


def _payload(head: re.Match[str]) -> tuple[dict[str, Any] | None, int]:
    """Parse the JSON after a line's head, and say where it ends. Damaged JSON is None, and ends with its line."""
    comment = head.string
    try:
        payload, end = json.JSONDecoder(object_pairs_hook=_unique).raw_decode(comment, head.end())
    except (ValueError, RecursionError):
        payload, end = None, head.end()
    # A stray brace ends the JSON early, and the limits after it must not pass for an administrator's text.
    if isinstance(payload, dict) and not _MORE_JSON.match(comment, end):
        return payload, end
    return None, end + len(comment[end:].partition("\n")[0])


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) != len(pairs):
        raise ValueError("a key is given twice")
    return entries
