# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The status and the words of the gateway's own answers, chosen so that every client reports the failure."""

from __future__ import annotations

import re
from http import HTTPStatus

from ..plugins.module_utils._policy.keys import project_keys
from .proxy.replies import HttpError

# go-proxmox takes these for a write that succeeded with no task.
_UNKNOWN_TO_CLIENTS = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
)
# bpg's provider takes these for success, or for a guest that is gone. A quoted error of Proxmox's can have one.
_MISREAD = {"already exists": "is taken", "does not exist": "is missing", "already running": "not stopped"}
# Proxmox's own answer for a VMID that is in use, on which tools try the next.
_VMID_TAKEN = re.compile(r"unable to create guest: (VM|CT) \d+ already exists on node '[^']*'")
_OPERATORS_WORDS = "|".join(map(re.escape, sorted({"resources", *project_keys()} - {"pool"})))
_FOR_OPERATORS = re.compile(rf"`({_OPERATORS_WORDS})[`.]|quota_admit")


def as_answer(error: HttpError, *, writing: bool) -> HttpError:
    """Return the error as the caller gets it. The log has had the whole message."""
    failed = error.status in (*_UNKNOWN_TO_CLIENTS, HTTPStatus.INTERNAL_SERVER_ERROR)
    status = HTTPStatus.INTERNAL_SERVER_ERROR if failed and writing else error.status
    verdict = error.verdict or ("error" if failed else "refused")
    return HttpError(status, _for_the_caller(error.message), error.errors, verdict, error.retry_after)


def _for_the_caller(message: str) -> str:
    """Drop the advice that only an operator or a pipeline can follow, and reword what a client would misread."""
    if _VMID_TAKEN.fullmatch(message):
        return message
    cause, *advice = message.split(". ")
    message = ". ".join([cause, *(sentence for sentence in advice if not _FOR_OPERATORS.search(sentence))])
    return re.sub("|".join(_MISREAD), lambda found: _MISREAD[found[0]], message)
