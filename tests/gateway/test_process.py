"""The gateway as a service: its command line, its limits, its signals and its logs."""

import contextlib
import signal
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.userquota.core.gateway.proxy.caller_limit import MOST_UNDER_WAY
from ansible_collections.userquota.core.gateway.settings import read_settings
from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from tests.gateway.campus import ALICE, BOB, CREATE, OWN_TOKEN, PASSWORD, Stall
from tests.pvesim import Server
from tests.pvesim.certificate import tls_context
from tests.support.gateway import GatewayProcess, eventually
from tests.support.harness import SECRET
from tests.support.lab import guest, holds_in

ARGUMENTS = ["--listen=[::1]:8443", "--cert=c", "--key=k"]
VARIABLES = {"PROXMOX_HOST": "a", "PROXMOX_USER": "u@pve", "PROXMOX_TOKEN_ID": "t", "PROXMOX_TOKEN_SECRET": "s3cret\n"}


def connect(gateway):
    context = ssl.create_default_context(cafile=gateway.ca_path)
    return context.wrap_socket(socket.create_connection(("127.0.0.1", gateway.port), 120), server_hostname="localhost")


def test_several_nodes_can_be_named_in_any_usual_way():
    hosts = {"PROXMOX_HOST": "pve1, pve2.example:443,[::1]:9,fd00::2", "PROXMOX_PORT": "8007"}

    settings = read_settings(ARGUMENTS, {**VARIABLES, **hosts})

    assert list(map(str, settings.proxmox.addresses)) == ["pve1:8007", "pve2.example:443", "[::1]:9", "[fd00::2]:8007"]
    assert (settings.listen, settings.proxmox.token_secret) == (("::1", 8443), "s3cret")
    assert "s3cret" not in repr(settings)


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["--listen=8443"], {}, "--listen must be HOST:PORT"),
        ([], {"PROXMOX_HOST": "https://pve1:8006/"}, "PROXMOX_HOST must be HOST:PORT"),
        ([], {"PROXMOX_HOST": ","}, "it needs PROXMOX_HOST"),
        ([], {"PROXMOX_TOKEN_SECRET": "", "PROXMOX_PASSWORD": "p"}, "it needs PROXMOX_TOKEN_SECRET"),
        ([], {"PROXMOX_TOKEN_ID": "u@pve!t=s3cret"}, "holds a token's secret"),
    ],
)
def test_a_wrong_setting_is_named(arguments, variables, message):
    with pytest.raises(QuotaError, match=message):
        read_settings([*ARGUMENTS, *arguments], {**VARIABLES, **variables})


def test_observing_refuses_nothing_holds_nothing_and_logs_what_it_would_have(campus):
    campus.open(guests=[guest(100)])
    with GatewayProcess(campus.pve, "--mode=observe", env=OWN_TOKEN) as gateway:
        alice = gateway.token(f"{ALICE}!cli")

        alice.data("POST", CREATE, vmid=200, cores=64)
        assert alice.put("/api2/json/nodes/node1/qemu/100/config?cores=3", data={"cores": 2}).status_code == 200
        assert alice.api("POST", "/nodes/node1/qemu/100/monitor").status_code == 501  # the simulator's own answer
        campus.cluster.call("DELETE", "/access/users/gateway@pve/token/pipeline")
        alice.data("PUT", "/nodes/node1/qemu/100/config", sockets=2)

        assert [(line["mode"], line["verdict"]) for line in gateway.audit] == [
            ("observe", verdict) for verdict in ("denied", "refused", "refused", "error")
        ]
        assert "64 more cores do not fit" in gateway.audit[0]["message"]
    assert campus.applied == [f"POST {CREATE}", *["PUT /nodes/node1/qemu/100/config"] * 2]
    assert campus.cluster.config.pool_of[200] == "uq-alice"


def test_it_fails_over_from_node_to_node(campus):
    cluster = campus.open().cluster
    with contextlib.ExitStack() as stack, contextlib.ExitStack() as first, contextlib.ExitStack() as second:
        ports = [each.enter_context(Server(cluster)).port for each in (first, second)]
        nodes = {"PROXMOX_HOST": ",".join(f"127.0.0.1:{port}" for port in ports), "PROXMOX_VALIDATE_CERTS": "false"}
        gateway = stack.enter_context(GatewayProcess(campus.pve, "--free-route=POST /new", env={**OWN_TOKEN, **nodes}))
        alice = gateway.token(f"{ALICE}!cli")
        assert alice.api("POST", "/new").status_code == 501

        first.close()
        alice.data("POST", CREATE, vmid=200)
        gateway.settle()
        assert [gateway.metric(f'upstream_active{{upstream="127.0.0.1:{port}"}}') for port in ports] == [0, 1]

        second.close()
        assert alice.api("GET", "/version").status_code == 502
        assert alice.api("POST", CREATE, vmid=201).status_code == 500
        assert alice.get("/userquota/health?only=proxmox").status_code == 503


def test_an_upgrade_finishes_the_request_in_flight_while_the_new_gateway_serves(campus):
    cluster = campus.open().cluster
    with (
        GatewayProcess(campus.pve, "--reuse-port", env=OWN_TOKEN) as old,
        ThreadPoolExecutor(1) as pool,
        connect(old) as idle,
        contextlib.ExitStack() as stack,
    ):
        with Stall(cluster, lambda _method, path, *_: path == CREATE) as stall:
            in_flight = pool.submit(old.token(f"{ALICE}!cli").data, "POST", CREATE, vmid=200)
            assert stall.reached.wait(120)
            new = stack.enter_context(GatewayProcess(campus.pve, "--reuse-port", env=OWN_TOKEN, port=old.port))
            old.process.terminate()
            with contextlib.suppress(OSError):
                assert idle.recv(1) == b""
            assert new.token(f"{BOB}!cli").data("GET", "/version")
            assert old.process.poll() is None

        assert in_flight.result().startswith("UPID:")
        assert old.process.wait(120) == 0
    assert holds_in(cluster) == []


def test_a_stop_waits_for_the_recheck_of_a_client_that_has_hung_up(campus):
    cluster, tokens = campus.open().cluster, f"/access/users/{ALICE}/token"
    with GatewayProcess(campus.pve, env=OWN_TOKEN) as gateway:
        with Stall(cluster, lambda _method, path, *_: path == f"{tokens}/late") as stall:
            with connect(gateway) as client:
                head = f"Host: node\r\nAuthorization: PVEAPIToken={ALICE}!cli={SECRET}\r\nContent-Length: 0"
                client.sendall(f"POST /api2/json{tokens}/late HTTP/1.1\r\n{head}\r\n\r\n".encode())
                assert stall.reached.wait(120)
            for number in range(31):
                cluster.call("POST", f"{tokens}/rival{number}")
            gateway.process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                gateway.process.wait(1.5)
        assert gateway.process.wait(120) == 0
    assert (len(cluster.config.users[ALICE].tokens), "late" in cluster.config.users[ALICE].tokens) == (32, False)


def test_a_renewed_certificate_is_read_on_sighup_and_a_broken_one_is_not(campus):
    campus.open()
    with GatewayProcess(campus.pve, env=OWN_TOKEN) as gateway, connect(gateway) as kept:
        tls_context(gateway.folder)
        gateway.process.send_signal(signal.SIGHUP)
        eventually(lambda: "Read the certificate again" in gateway.log)
        (gateway.folder / "key.pem").write_text("half written")
        gateway.process.send_signal(signal.SIGHUP)
        eventually(lambda: "The old certificate stays in use" in gateway.log)

        assert gateway.anonymous().get("/userquota/health").json()["status"] == "ok"  # it trusts only the renewed one
        kept.sendall(b"GET /userquota/metrics HTTP/1.1\r\nHost: x\r\n\r\n")
        assert kept.recv(15) == b"HTTP/1.1 200 OK"


@pytest.mark.parametrize(
    ("call", "params", "stalled"),
    [
        ("POST /nodes/node1/qemu/100/status/stop", {}, "/nodes/node1/qemu/100/status/stop"),
        ("PUT /nodes/node1/qemu/100/config", {"cores": 99}, "/nodes/node1/qemu/100/pending"),
    ],
)
def test_one_users_flood_delays_nobody_else_and_its_excess_is_refused_at_once(campus, call, params, stalled):
    cluster, excess = campus.open(guests=[guest(100), guest(101, "uq-bob")]).cluster, 6
    with ThreadPoolExecutor(MOST_UNDER_WAY + excess) as pool:
        with Stall(cluster, lambda _method, path, *_: path == stalled):
            sessions = [campus.gateway.token(f"{ALICE}!cli") for _ in range(MOST_UNDER_WAY + excess)]
            flood = [pool.submit(session.api, *call.split(), **params) for session in sessions]
            refused = eventually(lambda: (done := [each for each in flood if each.done()])[excess - 1 :] and done)

            campus.bob.data("POST", CREATE, vmid=200)
            campus.bob.data("POST", "/nodes/node1/qemu/101/status/stop")
            assert campus.alice.data("GET", "/version")

        assert [each.result().status_code for each in refused] == [500] * excess
        assert sum(each.result().status_code == 500 for each in flood) == excess


def test_slow_connections_make_way_for_a_user_at_the_same_address(campus):
    campus.open()
    with (
        GatewayProcess(campus.pve, "--connections-per-address=10", env=OWN_TOKEN) as gateway,
        contextlib.ExitStack() as stack,
    ):
        for start in [
            b"GET / HTTP/1.1\r\nHost:",
            b"POST /api2/json/pools HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n",
        ] * 15:
            stack.enter_context(connect(gateway)).sendall(start)

        gateway.token(f"{BOB}!cli").data("POST", CREATE, vmid=200)

        assert gateway.metric("connections") <= 10
        assert gateway.metric('limited_total{limit="connections"}') >= 20


def test_no_secret_reaches_a_log(campus):
    gateway = campus.open(guests=[guest(100)]).gateway
    session = gateway.login(ALICE, PASSWORD)
    secrets = [SECRET, PASSWORD, "hunter2", session.headers["Cookie"][-20:], session.headers["CSRFPreventionToken"]]

    for caller in (session, campus.alice, campus.boss, gateway.token("hunter2", "hunter2")):
        for cores in (1, 99, "x"):
            caller.api("PUT", "/nodes/node1/qemu/100/config", cipassword="hunter2", cores=cores)
        for body in ("cipassword=a&hunter2", "cipassword=a;hunter2=1", '{"cipassword": "hunter2'):
            caller.put("/api2/json/nodes/node1/qemu/100/config", data=body)
        caller.put("/api2/json/access/password?password=hunter2hunter2", data={"userid": BOB})
    with connect(gateway) as broken:
        broken.sendall(f"GET / HTTP/1.1\r\nAuthorization PVEAPIToken={ALICE}!cli={SECRET}\r\n\r\n".encode())
        assert b" 400 " in broken.recv(100)

    holds = [request.params["comment"] for request in campus.pve.writes if "comment" in request.params]
    everything = "".join([gateway.log, *map(str, gateway.audit), *holds])
    assert len(gateway.audit) > 15
    assert [secret for secret in secrets if secret in everything] == []


def test_nothing_is_admitted_that_cannot_be_logged_but_a_guest_can_still_be_stopped(campus):
    campus.open(guests=[guest(100, status="running")])
    log = campus.gateway.folder / "audit.log"
    log.unlink()
    log.mkdir()
    try:
        reply = campus.alice.api("POST", CREATE, vmid=200)
        campus.alice.data("POST", "/nodes/node1/qemu/100/status/stop")
    finally:
        log.rmdir()

    assert (reply.status_code, "audit log" in reply.reason) == (500, True)
    assert (holds_in(campus.cluster), 200 in campus.cluster.guests) == ([], False)
