# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Read a policy file.

Every scalar but null stays text, and the parser reads it by what its key calls for. YAML 1.1 would guess instead:
`010` is 8 to it, the PCI address `01:00.0` is 60.0, and a node named `no` is false.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._core.amounts import MIB
from .._core.errors import QuotaError
from .model import PolicyError
from .places import MOST_PROBLEMS, shown

LARGEST_FILE = 5 * MIB
DEEPEST = 20
# With every alias written out. A value weighs its length and a fixed part, which bounds their number as well.
HEAVIEST = 16 * MIB
_VALUE_WEIGHT = 24
_NULLS = ("", "~", "null", "Null", "NULL")
_PASTED = {
    r" *\t\s*[^#\s]": "is indented with a tab, so use spaces",
    r"[^#]*\xa0": "has a no-break space, so type a plain one",
    "```": "is a Markdown fence, so delete it",
}
_PLAIN_TAGS = {None, "!", "!unsafe", *(f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "map", "seq"))}


def too_large(kind: str) -> str:
    return f"is larger than {LARGEST_FILE // MIB} MiB, the most for a {kind}"


def load_document(path: str | os.PathLike[str]) -> object:
    """Read a policy file. The paths of its rosters are relative to the file, and come back absolute."""
    document = _read(path)
    if isinstance(document, dict) and (rosters := document.get("rosters")):
        document["rosters"] = _with_absolute_paths(rosters, Path(path).absolute().parent)
    return document


def _with_absolute_paths(rosters: object, folder: Path) -> object:
    if isinstance(rosters, list):
        return [_with_absolute_paths(roster, folder) for roster in rosters]
    if isinstance(rosters, dict) and isinstance(rosters.get("file"), str):
        return {**rosters, "file": _with_absolute_paths(rosters["file"], folder)}
    return str(folder / rosters) if isinstance(rosters, str) and rosters.strip() else rosters


def _read(path: str | os.PathLike[str]) -> object:
    try:
        import yaml  # Not at the top: admission from published records needs no YAML, and must start fast.
    except ImportError:
        raise QuotaError(
            "Reading a policy file needs PyYAML on the host that runs this task: "
            "`pip install pyyaml`, or `apt install python3-yaml`."
        ) from None
    try:
        with Path(path).open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise QuotaError(f"Cannot read the policy file {path}: {error.strerror}.") from None
    if len(content) > LARGEST_FILE:
        raise PolicyError([f"{path}: {too_large('policy')}; use tiers"])
    if content.startswith(b"$ANSIBLE_VAULT"):
        raise PolicyError([f"{path}: is encrypted with Ansible Vault; load it as inventory variables instead"])
    # The loader in C is ten times as fast, but not in every build of PyYAML.
    events = yaml.parse(content, Loader=yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader)
    try:
        return _Builder(str(path), events).document()
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        words = " ".join(filter(None, (error.problem, error.context)))
        raise PolicyError([f"{path}{line}: is not valid YAML: {words}{_unseen_cause(content)}"]) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # The last two come from an escape like "\UFFFFFFFF".
        cause = str(error).splitlines()[0]
        raise PolicyError([f"{path}: is not YAML text ({cause}); save it as UTF-8"]) from None


def _unseen_cause(content: bytes) -> str:
    """Name a fault that text from a page or a mail can have and still look right. The parser names no character."""
    for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
        if cause := next((cause for pattern, cause in _PASTED.items() if re.match(pattern, line)), None):
            return f"; line {number} {cause}"
    return ""


class _Builder:
    """Builds from the parser's events, so that a bomb is refused before any of it is expanded."""

    def __init__(self, path: str, events: Iterator[Any]) -> None:
        self._path = path
        self._events = events
        self._anchors: dict[str, tuple[object, int]] = {}
        self._weight = 0
        self._problems: list[str] = []

    def document(self) -> object:
        documents = []
        for event in self._events:
            if _kind(event) == "DocumentStart" and (value := self._value(next(self._events), "", 0)) is not None:
                documents.append(value)
                if len(documents) > 1:
                    raise self._refusal(event, "a second document starts here; a policy is one")
        if not documents:
            self._problems.append(f"{self._path}: is empty; a policy has keys such as `users`")
        if self._problems:
            raise PolicyError(self._problems)
        return documents[0]

    def _value(self, event: Any, place: str, depth: int) -> object:
        kind, before = _kind(event), self._weight
        if kind == "Alias":
            if event.anchor not in self._anchors:
                raise self._refusal(event, f"the alias *{event.anchor} has no finished anchor before it")
            value, weight = self._anchors[event.anchor]
            self._weigh(event, weight)
            return value
        if depth > DEEPEST:
            raise self._refusal(event, f"is nested more than {DEEPEST} levels deep")
        if event.tag not in _PLAIN_TAGS:
            raise self._refusal(event, f"a file cannot have the tag {event.tag}; vaulted values work in inventory")
        self._weigh(event, _VALUE_WEIGHT + (len(event.value) if kind == "Scalar" else 0))
        if kind == "Scalar":
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        elif kind == "SequenceStart":
            value = [self._value(item, place, depth + 1) for item in self._until("SequenceEnd")]
        else:
            value = self._mapping(place, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._weight - before
        return value

    def _mapping(self, place: str, depth: int) -> dict[str, object]:
        entries: dict[str, object] = {}
        lines: dict[str, int] = {}
        for event in self._until("MappingEnd"):
            key = self._value(event, place, depth)
            if not isinstance(key, str):
                hint = "; Jinja works only in inventory" if isinstance(key, dict) else ""
                raise self._refusal(event, f"a key must be text, not {shown(key)}{hint}")
            here = f"{place}.{key[:80]}".lstrip(".")
            if key in lines:
                self._report(event, f"{here} is given twice, first on line {lines[key]}; keep one")
            lines.setdefault(key, event.start_mark.line + 1)
            value = self._value(next(self._events), here, depth)
            if key == "<<":
                entries = {**self._inherited(event, value), **entries}
            else:
                entries[key] = value
        return entries

    def _inherited(self, event: Any, value: object) -> dict[str, object]:
        sources = value if isinstance(value, list) else [value]
        if not all(isinstance(source, dict) for source in sources):
            raise self._refusal(event, "`<<` takes a mapping, or a list of mappings")
        return {key: item for source in reversed(sources) for key, item in source.items()}

    def _until(self, end: str) -> Iterator[Any]:
        while _kind(event := next(self._events)) != end:
            yield event

    def _weigh(self, event: Any, weight: int) -> None:
        self._weight += weight
        if self._weight > HEAVIEST:
            raise self._refusal(event, "holds too much, counting each alias as what it stands for; use tiers")

    def _report(self, event: Any, problem: str) -> None:
        if len(self._problems) >= MOST_PROBLEMS:
            raise self._refusal(event, f"stopped after {MOST_PROBLEMS} problems")
        self._problems.append(self._located(event, problem))

    def _refusal(self, event: Any, problem: str) -> PolicyError:
        return PolicyError([*self._problems, self._located(event, problem)])

    def _located(self, event: Any, problem: str) -> str:
        return f"{self._path}, line {event.start_mark.line + 1}: {problem}"


def _kind(event: object) -> str:
    return type(event).__name__.removesuffix("Event")
