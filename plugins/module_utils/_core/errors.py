# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The one kind of exception that a module turns into a failure."""

from __future__ import annotations


class QuotaError(Exception):
    """Something could not be known or done. The text names the cause and the fix. A denial is not an error."""
