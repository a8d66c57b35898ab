# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The exceptions that a module turns into a failure, and the gateway into a status. A denial is a verdict, not one."""

from __future__ import annotations


class QuotaError(Exception):
    """Something could not be known or done. The text names the cause and the fix."""


class BadRequestError(QuotaError):
    """The request is malformed, names what does not exist, or cannot be priced. Asking again will not help."""


class RefusedError(QuotaError):
    """The request is not this account's to make, as when it names another's guest or pool."""


class UnknownUsageError(QuotaError):
    """The cluster cannot say what is in use or held, so there is no verdict. Asking again may help."""
