# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What happens to each request."""

from __future__ import annotations

import logging
import traceback
from http import HTTPStatus

from aiohttp import web

from ..plugins.module_utils._core.errors import QuotaError
from .admission.callers import Credential
from .admission.context import Context
from .admission.dispatch import Dispatcher
from .admission.logs import GatewayAuditWriter, WriteLog
from .admission.quorum import QuorumWatch
from .admission.workers import Workers
from .answers import as_answer
from .metrics import INFO, REQUESTS
from .portal.health import Health
from .portal.my_quota import with_button
from .portal.router import Portal
from .portal.visit import PREFIX, page_reply
from .proxy.metrics import metrics_reply
from .proxy.reading import Target
from .proxy.relay import Proxy
from .proxy.replies import HttpError, error_reply
from .proxy.upstream import Upstream
from .settings import Settings

RELOAD_SECONDS = 10
_WRITES = ("POST", "PUT", "DELETE")

log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        INFO.labels(settings.mode).set(1)
        self.upstream = Upstream(settings.proxmox.addresses, settings.proxmox.tls(), settings.proxmox.timeout)
        self.proxy = Proxy(self.upstream)
        self.workers = Workers()
        own = Credential.token(settings.proxmox.token_id, settings.proxmox.token_secret)
        self.quorum = QuorumWatch(self.upstream, own.headers)
        self.client = self.quorum.client  # with the gateway's own rights; it blocks
        audit = GatewayAuditWriter(settings.audit_log, settings.proxmox.token_id, log.info)
        self.context = Context(settings, self.client, self.upstream, self.proxy, self.workers, WriteLog(audit))
        self.dispatcher = Dispatcher(self.context)
        self.health = Health(self.client, settings)
        self.page_workers = Workers()  # apart, so that no crowd on the page delays an admission
        self.portal = Portal(self.upstream, self.client, self.page_workers, audit)
        self.portal.add_public("/health", self.health.reply)
        self.portal.add_public("/metrics", metrics_reply)

    async def aclose(self) -> None:
        await self.dispatcher.close()
        await self.workers.close()
        await self.page_workers.close()
        self.quorum.close()
        await self.upstream.close()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        target = None
        try:
            target = Target.read(request.raw_path)
            return await self._dispatch(request, target)
        except HttpError as error:
            failure = error
        except QuotaError as error:
            failure = HttpError(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        except Exception as error:
            # Without the exception's text, which can quote the request.
            log.error("%s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            failure = HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, "The quota gateway failed. Its log says where")
        if request.path == "/" and failure.status == HTTPStatus.BAD_GATEWAY:
            page = page_reply("unavailable.html.j2", failure.status, message=failure.message, seconds=RELOAD_SECONDS)
            return _reloading(page)
        return error_reply(as_answer(failure, writing=request.method in _WRITES), target.format if target else None)

    async def _dispatch(self, request: web.BaseRequest, target: Target) -> web.StreamResponse:
        if f"{target.path}/".startswith(f"{PREFIX}/"):
            REQUESTS.labels("page").inc()
            page = await self.portal.handle(request)
            return _reloading(page) if request.method == "GET" else page
        if request.method in _WRITES:
            self.portal.note_write(request)
            return await self.dispatcher.write(request, target)
        if request.method in ("GET", "HEAD") and target.path == "/":
            REQUESTS.labels("page").inc()
            wanted = self.settings.button and "console" not in request.query  # a console is this page with a query
            return await self.proxy.rewritten(request, with_button if wanted else bytes)
        if request.method != "GET":
            raise HttpError(HTTPStatus.NOT_IMPLEMENTED, f"method '{request.method}' not available")
        if "Upgrade" in request.headers and target.path.endswith("websocket"):
            REQUESTS.labels("console").inc()
            return await self.proxy.console(request)
        REQUESTS.labels("read").inc()
        return await self.dispatcher.read(request, target)


def _reloading(reply: web.Response) -> web.Response:
    """Have a browser try a page again by itself, if it could not be served."""
    if reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR and reply.content_type == "text/html":
        reply.headers["Refresh"] = str(RELOAD_SECONDS)
    return reply
