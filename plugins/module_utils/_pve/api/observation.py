# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading each thing once, so that all who share an observation see the same cluster."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from ..._core.errors import QuotaError


class Observation:
    def __init__(self) -> None:
        self._answers: dict[Hashable, Any] = {}
        self._reading: dict[Hashable, threading.Lock] = {}


_O = TypeVar("_O", bound=Observation)
_P = ParamSpec("_P")
_T = TypeVar("_T")


def once(read: Callable[Concatenate[_O, _P], _T]) -> Callable[Concatenate[_O, _P], _T]:
    """Cache a function of an observation for as long as that lives. No function can see or set another's answers.

    A failure is kept too, so that an offline node is tried once and not once per user. Threads that ask
    together wait for one reading.
    """

    @wraps(read)
    def cached(observation: _O, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        answers, key = observation._answers, (read, *args, *kwargs.items())
        if key not in answers:
            with observation._reading.setdefault(key, threading.Lock()):
                if key not in answers:
                    try:
                        answers[key] = read(observation, *args, **kwargs)
                    except QuotaError as error:
                        answers[key] = error
            observation._reading.pop(key, None)
        if isinstance(answers[key], QuotaError):
            raise answers[key].with_traceback(None)
        answer: _T = answers[key]
        return answer

    return cached
