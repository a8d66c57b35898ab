# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Counters and gauges in Prometheus's text format. Anyone can read them, so none names a user or a guest."""

from __future__ import annotations

from collections import defaultdict

_PREFIX = "userquota_gateway_"
_METRICS = {
    "info": ("gauge", "Always 1, with the mode as a label."),
    "requests_total": ("counter", "Requests, by the class of their route."),
    "decisions_total": ("counter", "Writes that were judged, by verdict. In observe mode all are passed on."),
    "decision_seconds_total": ("counter", "Time spent on judging writes."),
    "limited_total": ("counter", "Requests and connections that one of the gateway's own limits turned away."),
    "upstream_failures_total": ("counter", "Requests that a node did not take or did not answer."),
    "upstream_active": ("gauge", "1 for the node that gets the next request."),
    "connections": ("gauge", "Open connections from clients."),
    "consoles": ("gauge", "Open websockets."),
    "tasks": ("gauge", "Tasks of Proxmox's whose end will release a hold."),
}


class Metrics:
    """Only the event loop's thread may use it."""

    def __init__(self) -> None:
        self._samples: dict[str, dict[str, float]] = {name: defaultdict(int) for name in _METRICS}
        for name in ("decision_seconds_total", "connections", "consoles", "tasks"):
            self.set(name, 0)

    def add(self, name: str, amount: float = 1, /, **labels: str) -> None:
        self._samples[name][_labels(labels)] += amount

    def set(self, name: str, value: float, /, **labels: str) -> None:
        self._samples[name][_labels(labels)] = value

    def text(self) -> str:
        lines = []
        for name, (kind, meaning) in _METRICS.items():
            lines += [f"# HELP {_PREFIX}{name} {meaning}", f"# TYPE {_PREFIX}{name} {kind}"]
            lines += [f"{_PREFIX}{name}{labels} {value}" for labels, value in sorted(self._samples[name].items())]
        return "\n".join([*lines, ""])


def _labels(labels: dict[str, str]) -> str:
    return "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}" if labels else ""
