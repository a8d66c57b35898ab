# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The options that say where a workspace host keeps its state, and where its Podman answers."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import env_fallback

STATE_OPTIONS: dict[str, dict[str, Any]] = {
    "state_path": {
        "type": "path",
        "default": "~/.local/state/userquota/state.db",
        "fallback": (env_fallback, ["COWS_STATE_PATH"]),
    },
}
WORKSPACE_OPTIONS: dict[str, dict[str, Any]] = {
    **STATE_OPTIONS,
    "podman_socket": {"type": "path", "fallback": (env_fallback, ["COWS_PODMAN_SOCKET"])},
}
