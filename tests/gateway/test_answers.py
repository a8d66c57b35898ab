"""Answers that every client takes for the failure that they are."""

import contextlib

import pytest

from ansible_collections.userquota.core.gateway.answers import as_answer
from ansible_collections.userquota.core.gateway.proxy.replies import HttpError
from tests.gateway.campus import ALICE, CREATE, OWN_TOKEN
from tests.pvesim import Server
from tests.support.gateway import GatewayProcess
from tests.support.lab import guest

VM = f"{CREATE}/100"


@pytest.mark.parametrize(
    ("path", "params", "answer"),
    [
        (CREATE, {"vmid": 200, "cores": 9}, (400, "denied")),
        (CREATE, {"vmid": 200, "novelty": 1}, (400, "refused")),
        (f"{VM}/monitor", {}, (400, "refused")),
        (CREATE, {"vmid": 200, "pool": "uq-bob"}, (403, "refused")),
        ("/nodes/node2/qemu/101/status/start", {}, (500, "error")),
        (CREATE, {"vmid": 100}, (500, "refused")),
    ],
)
def test_each_verdict_has_its_status_and_is_in_the_body(campus, path, params, answer):
    campus.open(guests=[guest(100), guest(101, node="node2")])
    campus.cluster.set_online("node2", answer[1] != "error")

    reply = campus.alice.api("POST", path, **params)

    assert (reply.status_code, reply.json()["verdict"]) == answer
    assert reply.json()["message"] == reply.reason + "\n"


@pytest.mark.parametrize(
    ("message", "told"),
    [
        ("GET /x failed: 500 file '100.conf' does not exist", "GET /x failed: 500 file '100.conf' is missing"),
        ("VM 100 already exists", "VM 100 is taken"),
        ("VM 100 already running", "VM 100 not stopped"),
        ("No VMID is free. Widen `vmid-range`", "No VMID is free"),
        ("It has no size. Check its name. A pipeline can hold with `resources`", "It has no size. Check its name"),
        ("It would move. Leave `pool` out", "It would move. Leave `pool` out"),
    ],
)
def test_no_message_has_words_that_a_client_misreads_or_a_user_cannot_follow(message, told):
    assert as_answer(HttpError(400, message), writing=True).message == told


def test_a_revoked_token_is_named_everywhere(campus):
    campus.open(guests=[guest(100)]).cluster.call("DELETE", "/access/users/gateway@pve/token/pipeline")

    replies = [campus.alice.get(f"/userquota/{page}") for page in ("", "api/me", "health")]
    replies += [campus.alice.api("POST", CREATE, vmid=200), campus.boss.api("POST", f"{VM}/monitor")]

    for reply in replies:
        assert "does not accept the gateway's own token" in reply.text.replace("&#39;", "'")
        assert "An admin can" not in reply.text


def test_while_proxmox_is_down_a_browser_gets_a_page_that_reloads(campus):
    with contextlib.ExitStack() as stack:
        with Server(campus.open().cluster) as node:
            where = {"PROXMOX_PORT": str(node.port), "PROXMOX_VALIDATE_CERTS": "false"}
            alice = stack.enter_context(GatewayProcess(campus.pve, env=OWN_TOKEN | where)).token(f"{ALICE}!cli")

        for path in ("/", "/userquota/"):
            page = alice.get(path)
            assert (page.headers["Content-Type"][:9], page.headers["Refresh"]) == ("text/html", "10")
            assert "no answer from Proxmox" in page.text
        stop = alice.api("POST", f"{VM}/status/stop")
        assert (stop.status_code, stop.json()["verdict"]) == (500, "error")
