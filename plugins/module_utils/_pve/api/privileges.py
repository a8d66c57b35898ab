# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The caller's own privileges.

With too few of them Proxmox answers 200 and leaves things out, which would look like zero usage. So they are checked
before a listing is trusted.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..._core.errors import QuotaError
from .client import Client


class Permissions:
    def __init__(self, client: Client) -> None:
        self._paths: Mapping[str, Mapping[str, int]] = client.row("/access/permissions")
        if not all(isinstance(privileges, Mapping) for privileges in self._paths.values()):
            raise QuotaError("GET /access/permissions failed: the reply does not have the shape that Proxmox gives it")

    def on(self, path: str) -> set[str]:
        if path in self._paths:  # the value is the propagate flag, so 0 is granted too
            return set(self._paths[path])
        while path != "/":
            path = path.rpartition("/")[0] or "/"
            if path in self._paths:
                return {privilege for privilege, propagates in self._paths[path].items() if propagates}
        return set()

    def omits(self, path: str) -> bool:
        """Whether Proxmox's reply leaves this path out. For a path that has an ACL, that means no privilege at all."""
        return path not in self._paths

    def require(self, needs: Mapping[str, Iterable[str]], purpose: str) -> None:
        """Fail unless each path has its privileges. A path that ends in `/*` stands for whatever is beneath it."""
        lacking = [
            f"{', '.join(sorted(missing))} on {path.removesuffix('/*') or '/'}"
            for path, privileges in needs.items()
            if (missing := set(privileges) - self.on(path))
        ]
        if lacking:
            raise QuotaError(
                f"Cannot {purpose}: the API account lacks {'; '.join(lacking)}. Grant that with propagation, "
                "and to the token as well if it has separate privileges"
            )

    def require_beneath(self, root: str, privileges: Iterable[str], purpose: str) -> None:
        """Fail unless every path beneath `root` has these privileges, also where a deeper ACL replaces roles."""
        needed = set(privileges)
        self.require({f"{root}/*": needed}, purpose)
        self.require({path: needed for path in self._paths if path.startswith(f"{root}/")}, purpose)
