# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The `ceph`, `rbd` and `rados` commands, each call with a time-out."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, TypeVar

from .._core.errors import QuotaError
from .._host.commands import execute

_Parsed = TypeVar("_Parsed")
_IF_LATE = "Ceph's monitors may not be answering: see `ceph status` on this node, or raise `timeout`."


class Ceph:
    def __init__(self, locate: Callable[[str], str], timeout: int) -> None:
        self._locate = locate
        self._timeout = timeout

    def run(self, program: str, *arguments: object) -> str:
        words = [str(argument) for argument in arguments]
        done = execute([self._locate(program), *words], self._timeout, if_late=_IF_LATE)
        if done.returncode:
            complaint = " ".join(done.stderr.split())[-400:]
            raise QuotaError(f"`{program} {' '.join(words[:4])}` failed with status {done.returncode}: {complaint}")
        return done.stdout

    def read(self, parse: Callable[[Any], _Parsed], program: str, *arguments: str) -> _Parsed:
        output = self.run(program, *arguments, "--format", "json")
        try:
            return parse(json.loads(output))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise QuotaError(f"The output of `{program} {' '.join(arguments)}` is not Ceph's: {error!r}.") from None
