# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Read a request once, as Proxmox would. What is sent on is written anew from that reading.

Where a spelling could be read in two ways, or makes Proxmox apply only a part, it is refused.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import NamedTuple, TypeAlias
from urllib.parse import quote, unquote, unquote_plus, urlencode

from .replies import HttpError

FORM = "application/x-www-form-urlencoded"
Params: TypeAlias = dict[str, str | list[str]]

_API = re.compile(r"/api2/+([a-z][a-z0-9]+)(/.*)?", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_NAME = re.compile(r"[A-Za-z_][\w.-]{0,63}", re.ASCII)
# Parameters that may be given more than once: those that Proxmox also takes as `a,b`, and real arrays.
_LISTS = frozenset({"delete", "idlist", "mailto", "revert"})
_ARRAYS = frozenset({"exclude-path", "vms"})
# Parameters that hold anything. None of them takes room.
_TEXTS = frozenset(
    {"cipassword", "comment", "description", "env", "notes-template", "password", "ssh-public-keys", "sshkeys"}
)


class Target(NamedTuple):
    path: str  # percent-decoded whole, which is how Proxmox routes it
    query: str  # as it was sent
    format: str | None  # None outside the API
    segments: tuple[str, ...]  # of the API's route

    @classmethod
    def read(cls, raw: str) -> Target:
        if not raw.startswith("/"):
            raise HttpError(HTTPStatus.BAD_REQUEST, "invalid proxy uri")
        encoded, _mark, query = raw.partition("#")[0].partition("?")
        path = unquote(encoded, errors="surrogateescape")
        api = _API.fullmatch(path)
        api_format, route = api.groups("") if api else (None, "")
        return cls(path, query, api_format, tuple(filter(None, route.split("/"))))

    @property
    def route(self) -> str:
        """The path without `/api2/FORMAT`, percent-encoded so that it is safe in messages and logs."""
        return _quoted("/" + "/".join(self.segments) if self.format else self.path)

    @property
    def routable(self) -> bool:
        return self.format is not None and not _CONTROL.search(self.path) and not {".", ".."} & set(self.segments)

    def canonical(self, *, with_query: bool) -> str:
        return f"/api2/{self.format}{self.route}" + (f"?{self.query}" if with_query and self.query else "")


def _quoted(path: str) -> str:
    return quote(path, safe="/@!:", errors="surrogateescape")


def read_params(target: Target, content_type: str, body: bytes, in_path: Mapping[str, str]) -> Params:
    """Return the parameters of the body and the query, less those that only repeat the path."""
    try:
        in_body, in_query = _body(content_type, body), _collect_params(_form(target.query))
    except (ValueError, RecursionError) as error:
        raise _unreadable("its body or query is not well-formed JSON or a form, in UTF-8") from error
    for name, value in [*in_query.items(), *in_path.items()]:
        if in_body.setdefault(name, value) != value:
            raise _unreadable(f"it gives {name} twice, with different values")
    return {name: value for name, value in in_body.items() if name not in in_path}


def encode(params: Params) -> bytes:
    return urlencode(params, doseq=True).encode()


def _body(content_type: str, body: bytes) -> Params:
    media = re.split(r"\s*[;,]\s*", content_type)[0]  # Proxmox minds its case
    if not body or media in ("", FORM):
        return _collect_params(_form(body.decode()))
    if media != "application/json":
        raise _unreadable(f"its Content-Type must be {FORM} or application/json")
    members = json.loads(body.decode(), object_pairs_hook=tuple)
    if not isinstance(members, tuple):
        raise _unreadable("its JSON is not an object")
    return _collect_params(
        (name, _text(name, item)) for name, value in members for item in (value if isinstance(value, list) else [value])
    )


def _form(text: str) -> Iterable[tuple[str, str]]:
    for pair in filter(None, re.split("[&;]", text)):
        name, *values = (unquote_plus(part, errors="strict") for part in pair.split("="))
        if len(values) != 1:  # Proxmox drops what follows a second `=`, and has no value without one
            raise _unreadable(f"{_checked_name(name)} needs exactly one `=`. Within a value, write it as %3D")
        yield name, values[0]


def _text(name: str, value: object) -> str:
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return str(value).encode().decode()  # fails on half a surrogate pair
    raise _unreadable(f"{_checked_name(name)} must be text, a number or a boolean")


def _collect_params(pairs: Iterable[tuple[str, str]]) -> Params:
    given: dict[str, list[str]] = {}
    for name, value in pairs:
        given.setdefault(_checked_name(name), []).append(value)
        # These pass Proxmox's check and then fail to be written, by when other parameters have been.
        if name not in _TEXTS and (_CONTROL.search(value) or (name != "size" and re.fullmatch(r"\+[\d.]+", value))):
            raise _unreadable(f"{name} has a line break, another control character, or a `+` before its number")
        if len(given[name]) > 1 and name not in _LISTS | _ARRAYS:
            raise _unreadable(f"it gives {name} more than once")
    given.pop("_dc", None)  # the web interface's way around caches
    return {name: values if name in _ARRAYS else ",".join(values) for name, values in given.items()}


def _checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):  # and so it may be a piece of a password, which no message must repeat
        raise _unreadable("it has a parameter whose name is malformed. Is an `&` or `;` in a value not escaped?")
    return name


def _unreadable(why: str) -> HttpError:
    return HttpError(HTTPStatus.BAD_REQUEST, f"The quota gateway cannot be sure how Proxmox reads this request: {why}")
