# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The policy's `rosters`: CSV files, as a spreadsheet saves them."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .._core.findings import same_for
from . import names
from .files import LARGEST_FILE, too_large
from .keys import record_keys
from .places import BadValueError, Place, Reader, as_list, section, shown
from .records import Layer
from .roster import USER, key_path, read_rows

FILE = "file"
EMAIL_COLUMN = "email-column"
_DELIMITERS = ",;\t"
_MOST_TITLE_ROWS = 50
# As Proxmox takes it.
_EMAIL = re.compile(r"[\w+~-]+(\.[\w+~-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", re.ASCII)
_LONGEST_EMAIL = 254
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


class Entry(NamedTuple):
    user: str
    layer: Layer  # the row's own cells
    at: Place
    email: str = ""


def roster_keys() -> dict[str, Reader]:
    return {
        FILE: names.PATH,
        "user-column": names.COLUMN,
        EMAIL_COLUMN: names.COLUMN,
        "realm": names.REALM,
        "ignore-columns": _columns,
        "tier": names.TIER,
    }


def roster(value: object, at: Place) -> dict[str, Any] | None:
    """One entry of `rosters`. A path alone will do."""
    before = len(at.problems)
    given: dict[str, Any] = section(roster_keys())({FILE: value} if isinstance(value, str) else value, at)
    if len(at.problems) > before:
        return None
    if FILE not in given:
        raise BadValueError(f"has no `{FILE}`; name the CSV file")
    return given


def roster_entries(given: Mapping[str, Any], folders: Sequence[str], top: Place) -> list[Entry]:
    """Read the rows of one roster's file. A relative path is looked for in each of `folders`."""
    at = top / "rosters" / Path(given[FILE]).name
    return at.read(lambda _given, _at: list(_entries(given, _text(given[FILE], folders), at)), given) or []


def _columns(value: object, at: Place) -> list[str]:
    """Read a list of columns. Their names have spaces, so text is split only at commas."""
    listed = as_list(value.split(",") if isinstance(value, str) else value)
    return [column for item in listed if (column := at.read(names.COLUMN, item))]


def _text(name: str, folders: Sequence[str]) -> str:
    paths = list(dict.fromkeys(Path(folder, name).absolute() for folder in folders))
    try:
        path = next(filter(Path.exists, paths), None)
        if path is None:
            raise BadValueError(f"there is no file {' or '.join(map(str, paths))}")
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise BadValueError(f"cannot read {error.filename}: {error.strerror}") from None
    if len(content) > LARGEST_FILE:
        raise BadValueError(f"{too_large('roster')}; leave out the columns that are not needed")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadValueError(f"line {line} is not UTF-8 text; save it as UTF-8 (CSV UTF-8, in Excel)") from None
    if "\0" in text:
        raise BadValueError("is not UTF-8 text; save it as UTF-8 (CSV UTF-8, in Excel)")
    return text


def _entries(given: Mapping[str, Any], text: str, at: Place) -> Iterator[Entry]:
    keys, user_column = record_keys(), given.get("user-column", USER)
    lines = io.StringIO(text, newline="").readlines()
    start, delimiter = _find_header(lines, user_column)
    (_first, header), *body = _table(lines, start, delimiter)
    email_column = [given[EMAIL_COLUMN]] if EMAIL_COLUMN in given else []
    titles = _titles(header, user_column, [*given.get("ignore-columns", ()), *email_column])
    emails = _column(header, body, *email_column) if email_column else {}
    # A report that is exported page by page repeats its header.
    body = [(line, cells) for line, cells in body if cells != header]
    _refuse_totals(body, titles.index(USER))
    rows = [(line, _row(titles, cells, given.get("realm"))) for line, cells in body]
    for line, row in rows:
        if not row[USER]:
            (at / f"line {line}").report(f"has nothing under {shown(user_column)}; fill it in, or delete the row")
    rows = [(line, row) for line, row in rows if row[USER]]
    advice = " (if it is none, list it under `ignore-columns`)"
    for line, user, record in {row.user: row for row in read_rows(rows, at, keys, word="line", advice=advice)}.values():
        here = at / f"line {line}" / user
        if here.read(names.user, user):
            yield Entry(user, here.read(section(keys), record) or {}, here, emails.get(line, ""))


def _column(header: Sequence[str], body: Sequence[tuple[int, list[str]]], title: str) -> dict[int, str]:
    """A column's cells, by line."""
    if _folded(title) not in (titles := [*map(_folded, header)]):
        found = ", ".join(shown(each.strip()) for each in header[:8])
        raise BadValueError(f"no column is named {shown(title)} (found {found}); check `{EMAIL_COLUMN}`")
    index = titles.index(_folded(title))
    return {line: cells[index].strip() for line, cells in body if index < len(cells)}


def email_addresses(entries: Sequence[Entry]) -> tuple[dict[str, str], list[str]]:
    """Each user's address, and a warning about those that Proxmox would refuse. They hold up no quota."""
    emails: dict[str, str] = {}
    bad = []
    for entry in (entry for entry in entries if entry.email):
        # Mail programs copy `Ann <ann@example.org>`, and spreadsheets a link.
        address = re.sub(r"^[^<>]*<([^<>]*)>$", r"\1", entry.email[: 4 * _LONGEST_EMAIL]).removeprefix("mailto:")
        if len(address) <= _LONGEST_EMAIL and _EMAIL.fullmatch(address):
            emails.setdefault(entry.user, address)
        else:
            bad.append(f"{entry.at.path}: {shown(entry.email)} is no mail address that Proxmox takes, so it is not set")
    return emails, [f"{bad[0]}{same_for(bad[1:])}"] if bad else []


def _find_header(lines: Sequence[str], user_column: str) -> tuple[int, str]:
    """The first line that names the users' column, and what separates its cells. Lines above it are a title."""
    seen: list[str] = []
    for start, line in enumerate(lines[:_MOST_TITLE_ROWS]):
        readings = {mark: _cells_of(line, mark) for mark in _DELIMITERS}
        for delimiter in sorted(readings, key=lambda mark: -len(readings[mark])):
            if _folded(user_column) in map(_folded, readings[delimiter]):
                return start, delimiter
        seen = max(seen, *([cell.strip() for cell in cells if cell.strip()] for cells in readings.values()), key=len)
    if not seen:
        raise BadValueError("is empty; a roster has at least a line that names its columns")
    found = ", ".join(map(shown, seen[:8]))
    raise BadValueError(
        f"no column is named {shown(user_column)} (found {found}); name the one with the user ids in `user-column`. "
        "Commas, semicolons or tabs must separate the cells"
    )


def _cells_of(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])


def _table(lines: Sequence[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on. Strict, or a stray quote would swallow the rows below it."""
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise BadValueError(f"line {line} is not valid CSV ({error}); check its quotes") from None


def _titles(header: Sequence[str], user_column: str, ignored: Sequence[str]) -> list[str | None]:
    """What each column is read as, or None for one that is ignored."""
    renamed = {**dict.fromkeys(map(_folded, ignored)), _folded(user_column): USER}
    titles = [renamed.get(_folded(title), title.strip()) for title in header]
    if twice := [title for title, count in Counter(titles).items() if title and count > 1]:
        raise BadValueError(f"has two columns for {shown(twice[0])}; keep one, or list one under `ignore-columns`")
    if capitals := [title for title in titles if title and _is_recased(title)]:
        raise BadValueError(
            f"the column {shown(capitals[0])} is in capitals, but case matters in the name of a storage or node; "
            "write the key in lower case, and the name as Proxmox has it"
        )
    return titles


def _is_recased(title: str) -> bool:
    """Whether case is unclear: in `Disk GiB.Tank` the capitals may be the header's style, or the storage's name."""
    return title[0].isupper() and any(part != part.lower() for part in key_path(title))


def _refuse_totals(rows: Sequence[tuple[int, list[str]]], user_column: int) -> None:
    """Refuse a spreadsheet's row of sums. With a `realm` it would become a user who has everyone's limits."""
    for line, cells in rows:
        name = "".join(cells[user_column : user_column + 1]).strip()
        if _TOTAL.fullmatch(name):
            raise BadValueError(
                f"line {line} looks like a row of sums; delete it or, if {shown(name)} is a user, add their realm"
            )


def _row(titles: Sequence[str | None], cells: Sequence[str], realm: str | None) -> dict[str | None, object]:
    """Make the row that `read_csv` would give for these cells."""
    row: dict[str | None, object] = {title: cell for title, cell in zip(titles, cells, strict=False) if title}
    row[None] = [cell for title, cell in zip(titles, cells, strict=False) if title == ""] + [*cells[len(titles) :]]
    user = str(row.get(USER, "")).strip()
    row[USER] = f"{user}@{realm}" if realm and user and "@" not in user else user
    return row


def _folded(title: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", title).casefold())
