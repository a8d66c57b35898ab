# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Proxmox's text formats: property strings, numbers, sizes, ids, ACL paths and config files."""

from __future__ import annotations

import math
import re
from decimal import Decimal

from ..._core.errors import QuotaError
from ..._core.footprint import VolumeId

# Perl's numbers, short of the sizes that would only burn time here.
_NUMBER = re.compile(r"\+?(?:\d{1,24}(?:\.\d{0,40})?|\.\d{1,40})(?:[eE][+-]?\d{1,2})?", re.ASCII)
_SIZE = re.compile(r"(?P<number>[\d.]+)(?:(?P<suffix>[KMGT])(?:iB)?)?", re.ASCII)
_VOLUME = re.compile(r"(?P<storage>[A-Za-z][\w.-]*):(?P<name>.+)", re.ASCII)
# A linked clone is written `base-9-disk-0/vm-7-disk-0`, or `9/base-9-disk-0.qcow2/7/vm-7-disk-0.qcow2`.
_BASE_IMAGE = re.compile(r"^\d+/\S+/(?=\d+/[^/]+$)|^base(?:vol)?-\d+-\S+/(?=.)")
_CONFIG_LINE = re.compile(r"(?P<key>[a-z][\w-]*):\s*(?P<value>.*?)\s*")


class FormatError(QuotaError):
    """A malformed value. In a request it is the caller's fault; in what Proxmox stores, usage is unknown."""


def properties(text: str, default_key: str) -> dict[str, str]:
    """Split `tank:32,ssd=1`. The part without a name belongs to `default_key`."""
    found: dict[str, str] = {}
    for part in filter(str.strip, text.split(",")):
        name, equals, value = part.partition("=")
        key = name.strip() if equals else default_key
        if key in found:
            raise FormatError(f"{text!r} gives {key} twice")
        found[key] = (value if equals else name).strip()
    return found


def scaled(text: str, unit: int, what: str) -> int:
    """A number that is not negative, times `unit`, rounded up."""
    return math.ceil(_decimal(text, what) * unit)


def _decimal(text: str, what: str) -> Decimal:
    if not _NUMBER.fullmatch(text):
        raise FormatError(f"{what} must be a number that is not negative, not {text!r}")
    return Decimal(text)


def whole(text: str, what: str, least: int = 0) -> int:
    if not re.fullmatch(r"\+?\d{1,18}", text, re.ASCII) or int(text) < least:
        raise FormatError(f"{what} must be a whole number of at least {least}, not {text!r}")
    return int(text)


def size(text: str, what: str, bare_unit: int = 1) -> int:
    """`8G`, `1363149K`, `0T`, or a bare number of `bare_unit`, in whole bytes, rounded down as Proxmox does."""
    match = _SIZE.fullmatch(text)
    if not match:
        raise FormatError(f"{what} must be a size such as 32G, not {text!r}")
    unit = 1024 ** ("KMGT".index(match["suffix"]) + 1) if match["suffix"] else bare_unit
    return math.floor(_decimal(match["number"], what) * unit)


def flag(text: str | None, default: bool = False, what: str = "A flag") -> bool:
    if text is None:
        return default
    if text.lower() not in ("1", "on", "yes", "true", "0", "off", "no", "false"):
        raise FormatError(f"{what} must be 0 or 1, not {text!r}")
    return text.lower() in ("1", "on", "yes", "true")


def names(text: str) -> list[str]:
    return re.findall(r"[^,;\s\0]+", text)


def token_user(token: str) -> str:
    """The user of the API token `user@realm!name`, or "" if this is no token's id.

    A user's own name may hold `!` and `@`. A realm and a token's name hold neither.
    """
    user, _mark, name = token.rpartition("!")
    return "" if "@" in name else user


def task_node(upid: str) -> str:
    """The node of the task `UPID:node:...`."""
    return upid.split(":")[1]


def acl_path(text: str) -> str:
    """An ACL's path as Proxmox reads it, which drops the spare slashes."""
    return "/" + "/".join(filter(None, text.split("/")))


def volume_id(text: str) -> VolumeId | None:
    """Parse `storage:name`. None for what is on no storage: `none`, `cdrom`, a device or a bind mount."""
    match = _VOLUME.fullmatch(text)
    return VolumeId(match["storage"], _BASE_IMAGE.sub("", match["name"])) if match else None


def config_file(text: str) -> dict[str, str]:
    """The main section of a guest's config file; pending changes and snapshots follow it in brackets."""
    main = re.split(r"^\[", text, maxsplit=1, flags=re.MULTILINE)[0]
    return {match["key"]: match["value"] for line in main.split("\n") if (match := _CONFIG_LINE.fullmatch(line))}
