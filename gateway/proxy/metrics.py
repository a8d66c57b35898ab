# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The registry for Prometheus, and the proxy's own metrics."""

from __future__ import annotations

from functools import partial

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, generate_latest

_REGISTRY = CollectorRegistry()
counter = partial(Counter, namespace="userquota_gateway", registry=_REGISTRY)
gauge = partial(Gauge, namespace="userquota_gateway", registry=_REGISTRY)

LIMITED = counter("limited", "Requests and connections that one of the gateway's own limits turned away.", ["limit"])
UPSTREAM_FAILURES = counter("upstream_failures", "Requests that a node did not take or did not answer.", ["upstream"])
UPSTREAM_ACTIVE = gauge("upstream_active", "1 for the node that gets the next request.", ["upstream"])
CONNECTIONS = gauge("connections", "Open connections from clients.")
CONSOLES = gauge("consoles", "Open websockets.")


async def metrics_reply(_request: web.BaseRequest) -> web.Response:
    headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    return web.Response(body=generate_latest(_REGISTRY), headers=headers)
