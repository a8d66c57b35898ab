# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

_STATE_PATH = r"""
options:
  state_path:
    description:
      - On a workspace host, the SQLite file with its quotas, settings, holds and audit events.
        Falls back to E(COWS_STATE_PATH).
      - Every task for one Podman must name the same file, on a local file system.
    type: path
    default: ~/.local/state/userquota/state.db
"""

_SOCKET = r"""
  podman_socket:
    description:
      - On a workspace host, the socket of Podman's service, as a path or a C(unix://) address.
      - Falls back to E(COWS_PODMAN_SOCKET), then to C(podman/podman.sock) in the account's runtime directory.
    type: path
"""


class ModuleDocFragment:
    DOCUMENTATION = _STATE_PATH + _SOCKET
    STATE = _STATE_PATH
