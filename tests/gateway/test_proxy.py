"""What is passed on as it is, and what goes on working when something else has failed."""

import asyncio
import io
import ssl

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.gateway.campus import ALICE, BOSS, CREATE, PASSWORD
from tests.pvesim import Fault
from tests.support.gateway import eventually
from tests.support.lab import guest

VM = "/nodes/node1/qemu/100"


def echo(gateway, session, messages, vmid=100):
    """Open a guest's console, and return its protocol and what comes back for each message."""
    path = f"/nodes/node1/qemu/{vmid}"
    ticket = session.data("POST", f"{path}/vncproxy", websocket=1)

    async def converse():
        options = {"params": {"port": ticket["port"], "vncticket": ticket["ticket"]}, "protocols": ["binary"]}
        options |= {"ssl": ssl.create_default_context(cafile=gateway.ca_path), "compress": 15}
        async with (
            aiohttp.ClientSession(headers=dict(session.headers)) as client,
            client.ws_connect(f"{gateway.url}/api2/json{path}/vncwebsocket", **options) as socket,
        ):
            received = []
            for message in messages:
                await (socket.send_str if isinstance(message, str) else socket.send_bytes)(message)
                received.append(await socket.receive_bytes())
            return socket.protocol, received

    return asyncio.run(converse())


def test_a_read_and_its_reply_arrive_as_they_were_sent(campus):
    campus.open(guests=[guest(100, description="é" * 100_000)])

    reply = campus.alice.get(
        f"/api2/extjs{VM}/config?current=1", headers={"Host": "pve.example", "X-Forwarded-For": "x"}
    )
    missing = campus.boss.api("GET", "/nodes/node1/qemu/999/config")

    seen = campus.pve.server.requests[0]
    assert (seen.identity, seen.params) == (f"{ALICE}!cli", {"current": "1"})
    assert (seen.headers["Host"], seen.headers["X-Forwarded-For"]) == ("pve.example", "127.0.0.1")
    assert reply.json() == {"data": campus.config(100), "success": 1}
    assert (missing.status_code, missing.reason) == (500, missing.json()["message"].strip())
    assert len(campus.pve.server.requests) == 2


def test_proxmox_cannot_take_a_body_for_a_request_of_its_own(campus):
    odd = {"Content_Length": "1", "Transfer_Encoding": "chunked", "Cookie": b"name=\xe9"}

    campus.open().boss.post("/api2/json/pools", data={"poolid": "a"}, headers=odd)
    campus.boss.post("/api2/html/pools", data={"poolid": "b"})

    first, second = campus.pve.writes
    assert (first.status, [name for name in odd if name in first.headers]) == (200, [])
    assert (first.headers["Connection"], second.headers["Connection"]) == (None, "close")
    assert campus.boss.get("/api2/html/version", data="a body").status_code == 501
    assert campus.pve.server.requests[-1] is second


def test_half_a_long_reply_does_not_pass_for_a_whole_one(campus):
    campus.open(guests=[guest(100, description="x" * 300_000)])
    campus.pve.server.faults.append(Fault("truncated"))

    with pytest.raises(OSError, match=r"Incomplete|reset"):
        campus.alice.api("GET", f"{VM}/config")


def test_a_console_carries_both_ways_and_only_for_who_may_open_it(campus):
    gateway = campus.open(guests=[guest(100, status="running")]).gateway
    frames = [b"RFB 003.008\n", "0:2:ls", bytes(range(256)) * 400]

    assert echo(gateway, gateway.login(ALICE, PASSWORD), frames) == ("binary", [frames[0], b"0:2:ls", frames[2]])

    handshake = {"Upgrade": "websocket", "Connection": "upgrade", "Sec-WebSocket-Version": "13"}
    handshake["Sec-WebSocket-Key"] = "A" * 22 + "=="
    assert campus.bob.get(f"/api2/json{VM}/vncwebsocket?port=5900&vncticket=x", headers=handshake).status_code == 403
    eventually(lambda: gateway.metric("consoles") == 0)


@pytest.mark.parametrize("size", [1000, 20 * 2**20])
def test_an_upload_arrives_whole_and_needs_no_csrf_token(campus, size):
    session = campus.open().gateway.login(BOSS, PASSWORD)
    del session.headers["CSRFPreventionToken"]
    parts = {"data": {"content": "iso"}, "files": {"filename": ("my.iso", io.BytesIO(bytes(size)))}}

    reply = session.post("/api2/htmljs/nodes/node1/storage/local/upload", headers={"Expect": "100-continue"}, **parts)

    assert "UPID:" in reply.text
    [volume] = campus.cluster.call("GET", "/nodes/node1/storage/local/content")
    assert (volume["volid"], volume["size"]) == ("local:iso/my.iso", size)


def test_what_proxmox_would_not_take_is_refused_at_once(campus):
    campus.open()

    assert campus.alice.api("POST", CREATE, vmid=200, description="x" * 600_000).status_code == 501
    assert campus.alice.post(f"/api2/json{CREATE}", data=iter([b"vmid=200"])).status_code == 501
    assert campus.alice.patch(f"/api2/json{VM}/config").status_code == 501
    assert campus.alice.get("/userquota/nothing").status_code == 404
    assert campus.pve.writes == []


@pytest.mark.parametrize(("failure", "cause"), [("token", "the gateway's own token"), ("node", "node2 is offline")])
def test_when_usage_is_unknown_all_but_growth_goes_on(campus, failure, cause):
    guests = [guest(100, status="running"), guest(101, node="node2"), guest(102)]
    cluster, gateway = campus.open({"vmid-range": [100, 103]}, guests=guests).cluster, campus.gateway
    if failure == "token":
        cluster.call("DELETE", "/access/users/gateway@pve/token/pipeline")
    else:
        cluster.set_online("node2", False)

    alice = gateway.login(ALICE, PASSWORD)
    assert len(alice.data("GET", "/cluster/resources", type="vm")) == 3
    assert alice.data("GET", "/cluster/nextid") == "103"
    assert echo(gateway, alice, [b"hello"])[1] == [b"hello"]
    alice.data("POST", f"{VM}/status/stop")
    alice.data("DELETE", "/nodes/node1/qemu/102")
    gateway.token("root@pam!demo").data("POST", CREATE, vmid=300)

    reply, extjs = alice.api("POST", CREATE, vmid=200), alice.post(f"/api2/extjs{CREATE}", data={"vmid": 200}).json()
    assert (reply.status_code, extjs["status"], extjs["success"]) == (500, 500, 0)
    assert cause in reply.reason
    assert alice.get("/userquota/health").status_code == (503 if failure == "token" else 200)
    assert alice.get("/userquota/health?only=proxmox").status_code == 200


def test_the_metrics_parse_and_count_verdicts_without_naming_anyone(campus):
    gateway = campus.open().gateway
    before = gateway.metric('decisions_total{verdict="denied"}')

    campus.alice.api("POST", CREATE, vmid=200, cores=9)

    text = gateway.anonymous().get("/userquota/metrics").text
    assert gateway.metric('decisions_total{verdict="denied"}') == before + 1
    assert {family.type for family in text_string_to_metric_families(text)} == {"counter", "gauge"}
    assert "alice" not in text
