# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A policy from Ansible's variables, whose values may be tagged, lazily templated or vaulted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ansible.errors import AnsibleFilterError
from ansible.utils.display import Display

from ..module_utils._core.errors import QuotaError
from ..module_utils._policy.files import DEEPEST
from ..module_utils._policy.model import Policy, PolicyError
from ..module_utils._policy.parser import parse_policy

MOST_VALUES = 700_000  # about what fits in a policy file


@contextmanager
def filter_errors() -> Iterator[None]:
    try:
        yield
    except QuotaError as error:
        failure = AnsibleFilterError(str(error))
    else:
        return
    raise failure  # outside the handler, or Ansible would print every problem twice


def policy_from_variables(document: object, proxmox_groups: object = None, roster_dirs: object = None) -> Policy:
    """`proxmox_groups` maps the name of each group to its members."""
    groups, folders = plain(proxmox_groups), plain(roster_dirs or [])
    if not (groups is None or (isinstance(groups, dict) and all(isinstance(each, list) for each in groups.values()))):
        raise QuotaError("proxmox_groups must map the name of each group to a list of its members.")
    if not isinstance(folders, list):
        raise QuotaError("roster_dirs must be a list of folders.")
    policy = parse_policy(plain(document), None if groups is None else groups.get, [*map(str, folders)])
    for warning in policy.warnings:
        Display().warning(warning)
    return policy


def plain(variable: object) -> object:
    """A copy in Python's own types. Ansible's YAML loader lets an alias bomb through, so the copy is bounded."""
    count = 0

    def copy(value: object, depth: int) -> object:
        nonlocal count
        count += 1
        if count > MOST_VALUES or depth > DEEPEST:
            raise PolicyError([f"top level: has more than {MOST_VALUES} values, or more than {DEEPEST} levels"])
        if isinstance(value, Mapping):
            return {_scalar(key): copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple | set | range | Iterator):
            return [copy(item, depth + 1) for item in value]
        return _scalar(value)

    return copy(variable, 0)


def _scalar(value: object) -> object:
    if value is None or isinstance(value, bool):
        return value
    for kind in (int, float):
        if isinstance(value, kind):
            return kind(value)
    # str() decrypts a vaulted value and fails on an undefined one, but can return a subclass, which join() does not.
    return "".join((str(value), ""))
