# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The error that ends a run, or one user's part of it."""

from __future__ import annotations


class DatasetError(Exception):
    """Bad input, or something that ZFS cannot do. The message is for the administrator."""
