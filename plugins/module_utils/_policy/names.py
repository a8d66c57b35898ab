# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The names that a policy may hold. They end up in API paths and in comma-separated parameters."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass

from .._core.devices import PCI_ADDRESS
from . import accounts
from .model import POLICY_POOL
from .places import BadValueError, Place, shown

_ODD_SPACES = "[\u00a0\u2000-\u200a\u202f\u205f\u3000]"


@dataclass(frozen=True)
class Name:
    kind: str
    pattern: str  # also valid in a JSON Schema
    rule: str
    longest: int = 128

    def matches(self, text: str) -> bool:
        return len(text) <= self.longest and text.isprintable() and re.fullmatch(self.pattern, text) is not None

    def __call__(self, value: object, _at: Place) -> str:
        if isinstance(value, bool | float):
            raise BadValueError(f"YAML read this {self.kind} as {shown(value)}; put it in quotes")
        # A word processor or a web page leaves no-break spaces, which look like any other.
        text = re.sub(_ODD_SPACES, " ", value).strip() if isinstance(value, str) else shown(value)
        if hidden := next((each for each in text if not (each.isprintable() or each.isspace())), None):
            called = unicodedata.name(hidden, "a control character").lower()
            raise BadValueError(
                f"{shown(value)} is not a {self.kind}: remove the unseen U+{ord(hidden):04X} ({called})"
            )
        if not isinstance(value, str | int) or not self.matches(text):
            raise BadValueError(
                f"{shown(value)} is not a {self.kind}: use {self.rule}, up to {self.longest} characters"
            )
        return text


_PLAIN = "letters, digits and ._-"
_TEXT = r"\S(?:.*\S)?", "one line of text"
_FROM_A_LETTER = "[A-Za-z][A-Za-z0-9._-]*"

# Proxmox would take `,` and `;` in a user id, but splits lists of users at them, and reads a leading `@` as a group.
USER = Name("user id", r"[^\s:/,;@][^\s:/,;]*@[A-Za-z][A-Za-z0-9._-]+", "name@realm, without spaces or any of :/,;", 64)
POOL = Name("pool name", f"{_FROM_A_LETTER}(?:/{_FROM_A_LETTER}){{0,2}}", f"{_PLAIN}, starting with a letter")
STORAGE = Name("storage id", "[A-Za-z][A-Za-z0-9._-]*[A-Za-z0-9]", f"{_PLAIN}, from a letter to a letter or digit")
NODE_NAME = Name("node name", "[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?", "letters, digits and inner hyphens", 63)
BRIDGE = Name(
    "bridge or VNet name",
    f"{_FROM_A_LETTER}(?:/[1-9][0-9]*(?:-[1-9][0-9]*)?)?",
    f"{_PLAIN}, starting with a letter, and for VLAN tags vmbr0/20 or vmbr0/100-109",
)
GROUP = Name("group name", r"(?!\.+$)[A-Za-z0-9._-]+", _PLAIN)
# With its realm, the stored subject of a project must fit in a user id.
PROJECT = Name("project name", "[A-Za-z0-9][A-Za-z0-9._-]*", f"{_PLAIN}, starting with a letter or digit", 50)
REALM = Name("realm", "[A-Za-z][A-Za-z0-9._-]+", f"{_PLAIN}, starting with a letter", 32)
POLICY = Name("policy name", *_TEXT)
TIER = Name("tier name", *_TEXT)
REASON = Name("reason", *_TEXT, 200)
CONTACT = Name("contact", *_TEXT, 200)
COLUMN = Name("column name", *_TEXT, 200)
PATH = Name("path", *_TEXT, 4096)
ITEM = Name("name", "[A-Za-z0-9][A-Za-z0-9._+-]*", "letters, digits and ._+-")
DEVICE = Name(
    "PCI device", f"[A-Za-z][A-Za-z0-9_-]+|{PCI_ADDRESS}", "the name of a mapping, or a quoted address like '01:00.0'"
)
FOLDER = Name("folder", r"(?:/(?!\.+(?:/|$))[A-Za-z0-9._-]+)+/?", f"an absolute path of {_PLAIN}", 200)
DATASET = Name(
    "ZFS dataset", r"[A-Za-z][A-Za-z0-9._:-]*(?:/(?!\.+(?:/|$))[A-Za-z0-9._:-]+)*", "a name like tank/users", 200
)


def user(value: object, at: Place) -> str:
    """A user id that cannot pass for the stored name of a project."""
    name = USER(value, at)
    if name.endswith(accounts.PROJECT_REALM):
        raise BadValueError(f"{name} is in a realm that is reserved for projects; list a project under `projects`")
    return name


def project_account(value: object, at: Place) -> str:
    return accounts.of_project(PROJECT(value, at))


def account(value: object, at: Place) -> str:
    """Read an account's name: `alice@ldap` or `project vision-lab`."""
    project = accounts.project_of(value.strip()) if isinstance(value, str) else None
    return user(value, at) if project is None else project_account(project, at)


def member(value: object, at: Place) -> str:
    """One of a group's `members`: as `account`, or a project's bare name."""
    bare = isinstance(value, str) and "@" not in value and not accounts.project_of(value.strip())
    return project_account(value, at) if bare else account(value, at)


def is_reserved(pool: str) -> bool:
    return pool.partition("/")[0] == POLICY_POOL


def login(user: str) -> str:
    """A user id without its realm."""
    return user.rpartition("@")[0]


def default_pool(account: str) -> str:
    return f"uq-{accounts.project_of(account) or login(account)}"
