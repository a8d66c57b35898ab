"""What every route of the portal gets: the check of login and CSRF token, and its failures' form."""

import asyncio
import os
import subprocess

import aiohttp
import pytest
from aiohttp import test_utils

from ansible_collections.userquota.core.gateway.app import Gateway
from ansible_collections.userquota.core.gateway.portal.recent import Recent
from ansible_collections.userquota.core.gateway.portal.router import Portal, Route
from ansible_collections.userquota.core.gateway.portal.visit import json_reply
from ansible_collections.userquota.core.gateway.settings import read_settings
from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from tests.gateway.campus import ALICE, OWN_TOKEN, PASSWORD
from tests.support.gateway import COMMAND
from tests.support.reference import ROOT


def echo(visit):
    return json_reply([visit.caller.user, visit.in_path["name"], visit.body.decode()])


def send(campus, method, headers, body=None):
    """To a gateway in this process, whose portal has only the route above."""

    async def run():
        settings = read_settings(["--listen=127.0.0.1:0", "--cert=", "--key="], {**campus.pve.environment, **OWN_TOKEN})
        gateway = Gateway(settings)
        gateway.portal = Portal(
            gateway.upstream, gateway.client, gateway.workers, None, [Route(method, "/api/{name}", echo)]
        )
        try:
            async with (
                test_utils.RawTestServer(gateway.handle) as server,
                aiohttp.request(method, server.make_url("/userquota/api/a%20b"), headers=headers, data=body) as reply,
            ):
                return reply.status, await reply.json()
        finally:
            await gateway.aclose()

    return asyncio.run(run())


@pytest.mark.parametrize(("method", "body"), [("POST", "{}"), ("DELETE", "")])
def test_a_write_needs_a_login_and_with_a_ticket_its_csrf_token(campus, method, body):
    login = campus.open().gateway.login(ALICE, PASSWORD).headers
    cookie = {"Cookie": login["Cookie"]}
    token = {"Authorization": campus.alice.headers["Authorization"]}

    for headers in ({}, cookie, {**cookie, "CSRFPreventionToken": "6B0B0B0B:wrong"}):
        assert send(campus, method, headers, body)[0] == 401
    for headers in (token, {**cookie, "CSRFPreventionToken": login["CSRFPreventionToken"]}):
        assert send(campus, method, headers, body) == (200, [ALICE, "a b", body])


def test_a_write_to_a_page_never_reaches_proxmox(campus):
    assert campus.open().alice.post("/userquota/api/me").status_code == 404
    assert campus.pve.writes == []


def test_the_templates_load_from_the_roles_archive(tmp_path):
    pack = [COMMAND[0], ROOT / "roles/pve_gateway/files/pack.py"]
    archive = subprocess.check_output(pack, env={**os.environ, "HOME": str(tmp_path)}, text=True).strip()
    program = (
        "from ansible_collections.userquota.core.gateway.portal.visit import page_reply;"
        "print(page_reply('failure.html.j2', error={'status': 500, 'message': '<b>'}).text)"
    )
    page = subprocess.check_output([COMMAND[0], "-c", program], env={"PYTHONPATH": archive}, cwd=tmp_path, text=True)
    assert "right now. &lt;b&gt;" in page


def test_a_recent_answer_is_kept_but_briefly_after_a_write_or_a_failure():
    now = [0]
    recent = Recent(lambda: now[0])

    def at(second, read=None):
        now[0] = second
        return recent.get("key", 600, read or (lambda: second))

    def fail():
        raise QuotaError("down")

    assert [at(0), at(599), at(600)] == [0, 0, 600]
    recent.expect_change("key")
    assert [at(602), at(605), at(660), at(900)] == [600, 605, 660, 660]
    for second, read in ((2000, fail), (2009, None)):
        with pytest.raises(QuotaError):
            at(second, read)
    assert at(2010) == 2010
