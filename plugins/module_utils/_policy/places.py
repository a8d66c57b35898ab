# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Walk a document and collect every problem in it, each with its place."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from .model import PolicyError

MOST_PROBLEMS = 1000
MOST_ENTRIES = 5000  # in one list or mapping, and so the most users in a policy
_LONGEST_SHOWN = 80
_MOST_COMPARED = 200

_Result = TypeVar("_Result")


class BadValueError(Exception):
    """What is wrong with one value. `Place.read` adds where it is."""


@dataclass(frozen=True)
class Place:
    path: str = ""
    problems: list[str] = field(default_factory=list)  # shared by all places in a document

    def __truediv__(self, key: object) -> Place:
        name = key if isinstance(key, str) and key.isprintable() and 0 < len(key) <= _LONGEST_SHOWN else shown(key)
        return Place(f"{self.path}.{name}" if self.path else name, self.problems)

    def report(self, problem: str) -> None:
        self.problems.append(f"{self.path or 'top level'}: {problem}")
        if len(self.problems) >= MOST_PROBLEMS:
            raise PolicyError([*self.problems, f"stopped after {MOST_PROBLEMS} problems"])

    def read(self, reader: Callable[[object, Place], _Result], value: object) -> _Result | None:
        try:
            return reader(value, self)
        except BadValueError as error:
            self.report(str(error))
            return None

    def raise_problems(self) -> None:
        if self.problems:
            raise PolicyError(list(dict.fromkeys(self.problems)))


# Returns a value in its one canonical spelling, or raises BadValueError.
Reader: TypeAlias = Callable[[object, Place], Any]


def shown(value: object) -> str:
    """A value for a message: short, whatever its size."""
    if isinstance(value, str):
        return repr(value[:_LONGEST_SHOWN]) + ("..." if len(value) > _LONGEST_SHOWN else "")
    if value is None:
        return "an empty value"
    if isinstance(value, bool):
        return "true (or yes, on)" if value else "false (or no, off)"
    if isinstance(value, Mapping | list | tuple):
        return "a mapping" if isinstance(value, Mapping) else "a list"
    if isinstance(value, int) and value.bit_length() > 64:
        return "a huge number"
    return str(value)[:_LONGEST_SHOWN]


def suggestion(word: object, choices: Collection[str]) -> str:
    """The end of a message about a word that is not among the choices."""
    if not choices or len(choices) > _MOST_COMPARED:
        return ""
    text = word[:_LONGEST_SHOWN].lower() if isinstance(word, str) else ""
    longer = [choice for choice in choices if len(text) > 2 and choice.startswith(text)]
    nearest = longer or difflib.get_close_matches(text, choices, n=1)
    return f"; did you mean `{nearest[0]}`?" if nearest else f"; choose from {', '.join(choices)}"


def is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


def check_length(entries: Collection[object]) -> None:
    if len(entries) > MOST_ENTRIES:
        raise BadValueError(f"has {len(entries)} entries, and the most is {MOST_ENTRIES}")


def as_list(value: object) -> Sequence[object]:
    if not isinstance(value, list | tuple):
        raise BadValueError(f"must be a list, not {shown(value)}")
    check_length(value)
    return value


def mapping(value: object, at: Place, read_key: Reader, reader_of: Callable[[str], Reader]) -> dict[str, Any]:
    """Each entry, under the canonical spelling of its key. A bad entry is reported and left out."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise BadValueError(f"must be a mapping, not {shown(value)}")
    check_length(value)
    entries: dict[str, Any] = {}
    spellings: dict[str, object] = {}
    for spelling, item in value.items():
        here = at / spelling
        if (key := here.read(read_key, spelling)) is None:
            continue
        if key in spellings:
            here.report(f"is given twice, also as {shown(spellings[key])}; keep one")
        elif not is_blank(item) and (entry := here.read(reader_of(key), item)) is not None:
            entries[key] = entry
        spellings[key] = spelling
    return entries


def named(read_name: Reader, reader: Reader) -> Reader:
    """A mapping from names to values of one kind."""
    return lambda value, at: dict(sorted(mapping(value, at, read_name, lambda _name: reader).items()))


def numbered(reader: Reader) -> Reader:
    """A list whose entries have no names, so that a place counts them from 1. A single entry is a list of one."""

    def read(value: object, at: Place) -> list[Any]:
        entries = [value] if isinstance(value, Mapping | str) else as_list(value)
        return [entry for number, item in enumerate(entries, 1) if (entry := (at / number).read(reader, item))]

    return read


def section(readers: Mapping[str, Reader]) -> Reader:
    """A mapping with fixed keys, which may be spelled with `_` for `-`."""

    def read_key(spelling: object, _at: Place) -> str:
        key = spelling.strip().replace("_", "-") if isinstance(spelling, str) else spelling
        if not isinstance(key, str) or key not in readers:
            raise BadValueError(f"unknown key{suggestion(key, readers)}")
        return key

    return lambda value, at: mapping(value, at, read_key, readers.__getitem__)
