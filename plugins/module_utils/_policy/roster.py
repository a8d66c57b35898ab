# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Users as the rows of a table: those of a roster file, or the list that `community.general.read_csv` yields."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._core.scopes import PER_GUEST, RUNNING
from . import names
from .leases import LEASE
from .places import BadValueError, Place, check_length, is_blank, shown, suggestion

USER = "user"
_SURPLUS = (None, "null")  # Where a CSV reader puts the cells beyond the header, before and after a trip through JSON.


class Row(NamedTuple):
    number: int
    user: str
    record: dict[str, Any]  # its cells under the keys of a record, not checked yet


def read_rows(
    rows: Iterable[tuple[int, object]], at: Place, keys: Collection[str], *, word: str = "row", advice: str = ""
) -> Iterator[Row]:
    """Read numbered rows. `word` is what the numbers count, and `advice` ends the message about an unknown column."""
    filled = [(number, row) for number, row in rows if not _is_empty(row)]
    check_length(filled)
    headers = dict.fromkeys(header for _number, row in filled if isinstance(row, Mapping) for header in row)
    check_length(headers)
    titled = [header for header in headers if header not in _SURPLUS and not is_blank(header)]
    columns = _columns(titled, at, keys, advice) if headers else {}
    numbers: dict[str, int] = {}
    for number, row in filled:
        here = at / f"{word} {number}"
        record = _nested(_cells(row, columns, here), here) if isinstance(row, Mapping) else {USER: row}
        if USER not in record:
            here.report(f"has no `{USER}`; fill it in, or delete the row")
        elif user := (here / USER).read(names.USER, record.pop(USER)):
            if numbers.setdefault(user, number) != number:
                (at / user).report(f"is listed twice, in {word}s {numbers[user]} and {number}; keep one")
            yield Row(number, user, record)


def _is_empty(row: object) -> bool:
    return all(_is_vacant(*cell) for cell in row.items()) if isinstance(row, Mapping) else _is_vacant(USER, row)


def _is_vacant(header: object, cell: object) -> bool:
    parts = cell if header in _SURPLUS and isinstance(cell, list) else [cell]
    return all(part is None or is_blank(part) for part in parts)


def _columns(headers: Sequence[object], at: Place, keys: Collection[str], advice: str) -> dict[object, list[str]]:
    """The path of keys that each header stands for. A bad header is reported once, not for each row."""
    columns = {header: key_path(header if isinstance(header, str) else shown(header)) for header in headers}
    if [USER] not in columns.values():
        raise BadValueError(_no_user_column(headers))
    for header, path in list(columns.items()):
        if path != [USER] and path[0] not in keys:
            (at / f"column {shown(header)}").report(f"unknown key{advice}{suggestion(path[0], keys)}")
            columns[header] = []
    return columns


def _no_user_column(headers: Sequence[object]) -> str:
    found = ", ".join(shown(header) for header in headers[:5]) or "none"
    only = headers[0] if len(headers) == 1 and isinstance(headers[0], str) else ""
    if USER in only.lower() and (delimiter := re.search(r"[;\t|,]", only)):
        return f"the header {found} was read as one column; give read_csv `delimiter: {json.dumps(delimiter[0])}`"
    return f"no column is named `{USER}` (found {found}); the first line of a roster must name its columns"


def key_path(header: str) -> list[str]:
    """Split a header into keys: `Nodes.pve1.disk_gib.my.store` is nodes, pve1, disk-gib and my.store."""
    path: list[str] = []
    rest = header.lstrip("\ufeff")
    while True:
        word, _dot, rest = rest.partition(".")
        key = re.sub(r"[\s_]+", "-", word.strip().lower())
        path.append(key)
        if len(path) > 1 or key not in ("nodes", PER_GUEST.kind, RUNNING.kind, LEASE) or not rest:
            return [*path, rest.strip()] if rest else path
        if key == "nodes":
            node, _dot, rest = rest.partition(".")
            path.append(node.strip())
            if not rest:
                return path


def _cells(
    row: Mapping[object, object], columns: Mapping[object, list[str]], at: Place
) -> Iterator[tuple[list[str], object]]:
    for header, cell in row.items():
        if _is_vacant(header, cell):
            continue
        if header not in columns:
            at.report("has a cell with no column name above it; put a cell that holds commas in quotes")
        elif columns[header]:
            yield columns[header], cell


def _nested(cells: Iterator[tuple[list[str], object]], at: Place) -> dict[str, Any]:
    record: dict[str, Any] = {}
    filled: set[tuple[str, ...]] = set()
    # Shortest first, so that `disk-gib` is seen before the `disk-gib.tank` that it would hold.
    for path, cell in sorted(cells, key=lambda entry: len(entry[0])):
        if clash := next((path[:end] for end in range(1, len(path) + 1) if tuple(path[:end]) in filled), None):
            at.report(f"fills both {shown('.'.join(clash))} and {shown('.'.join(path))}; keep one")
            continue
        filled.add(tuple(path))
        section = record
        for key in path[:-1]:
            section = section.setdefault(key, {})
        section[path[-1]] = cell
    return record
