# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The name of an account: a user id such as `alice@ldap`, or `project vision-lab`. No user id has a space."""

from __future__ import annotations

ROOT = "root@pam"
_PROJECT = "project "
# A project is stored under a user id in this realm, so that all records have one kind of subject.
PROJECT_REALM = "@uq-project"


def of_project(project: str) -> str:
    return _PROJECT + project


def project_of(account: str) -> str | None:
    """The project's bare name, or None for a user's account."""
    return account.removeprefix(_PROJECT) if account.startswith(_PROJECT) else None


def policy_keys(account: str) -> tuple[str, str]:
    """Where a policy lists the account: `("users", "alice@ldap")` or `("projects", "vision-lab")`."""
    project = project_of(account)
    return ("projects", project) if project else ("users", account)


def to_subject(account: str) -> str:
    """The account as a stored line names it."""
    project = project_of(account)
    return project + PROJECT_REALM if project else account


def from_subject(subject: str) -> str:
    return of_project(subject.removesuffix(PROJECT_REALM)) if subject.endswith(PROJECT_REALM) else subject
