"""What was priced is what Proxmox gets, however it was spelled."""

import http.client
import json
import random
import ssl
from collections import Counter
from contextlib import closing
from urllib.parse import quote

import pytest

from tests.gateway.campus import ALICE, CREATE, PASSWORD
from tests.pvesim import Fault
from tests.support.harness import SECRET
from tests.support.lab import guest, holds_in, usage_of
from tests.support.reference import reference

CONFIG = "/nodes/node1/qemu/100/config"
TOKEN = ("Authorization", f"PVEAPIToken={ALICE}!cli={SECRET}")
FORM = "application/x-www-form-urlencoded"


@pytest.fixture
def send(campus):
    """Sends just what it is given, which `requests` would tidy."""
    context = ssl.create_default_context(cafile=campus.gateway.ca_path)

    def raw(method, target, body, headers):
        with closing(http.client.HTTPSConnection("127.0.0.1", campus.gateway.port, context=context)) as connection:
            connection.putrequest(method, target)
            for name, value in [*headers, ("Content-Length", len(body))]:
                connection.putheader(name, value)
            connection.endheaders(body.encode())
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    return raw


@pytest.mark.parametrize("limit", [1, 8])
def test_each_recorded_spelling_is_refused_or_does_what_it_did_on_proxmox(campus, send, limit):
    campus.open({"cores": limit}, nodes={"pve1": {}}, guests=[guest(7777, node="pve1")])
    applied = set()

    for line in json.loads(reference("pve/spellings.json").read_bytes()):
        campus.cluster.call("PUT", "/nodes/pve1/qemu/7777/config", cores=1, sockets=1)
        content_type = [("Content-Type", line["content_type"])] if line["content_type"] else []
        target = line["target"].replace(":8006", f":{campus.gateway.port}")
        send(line["method"], target, line["body"] or "", [TOKEN, *content_type])
        after = {key: campus.config(7777)[key] for key in ("cores", "sockets")}
        if after != {"cores": 1, "sockets": 1}:
            assert after == line["config_after"], line["name"]
            applied.add(line["name"])
        campus.cluster.advance(120)  # a format with no readable reply leaves its hold to expire

    ordinary = {"plain form", "JSON", "JSON boolean", "query only", "_dc", "format extjs", "escaped slash", "semicolon"}
    assert applied == set() if limit == 1 else ordinary <= applied


def sometimes(chance, usual, *others):
    return chance.choice(others) if chance.random() < 0.25 else usual


def escaped(chance, text):
    share = sometimes(chance, 0, 0.2, 1)
    return "".join(f"%{ord(char):02x}" if chance.random() < share else char for char in text)


def some_path(chance, route):
    route = sometimes(chance, route, route.replace("/", "//"), route + "/", route.replace("node1", "localhost"))
    if chance.random() < 0.1:
        route = chance.choice([route + "%0A", "/pools/.." + route, route.replace("qemu/", "qemu%252F"), route + "#x"])
    api_format = sometimes(chance, "json", "extjs", "extjs", "htmljs", "html", "png", "JSON")
    return "/" + escaped(chance, f"api2{sometimes(chance, '/', '//')}{api_format}") + escaped(chance, route)


def some_pairs(chance):
    pairs = []
    for name in chance.choices(["cores", "sockets", "smp", "memory", "name", "delete"], k=chance.randint(1, 3)):
        number = chance.choice([1, 2, 4, 12]) * (1024 if name == "memory" else 1)
        value = number
        if chance.random() < 0.25:
            spellings = ["0{}", "+{}", "{}\n", " {}", "{}=9", "{};cores=12", "current={}", "{}.0", "{}e0", "{}\0", ""]
            value = chance.choice([None, True, float(number), [number], *(each.format(number) for each in spellings)])
        pairs.append((name, {"name": "a", "delete": chance.choice(["sockets", "cores"])}.get(name, value)))
    return pairs


def as_form(chance, pairs):
    def field(name, value):
        text = quote(str(value), safe=sometimes(chance, "", "=;+"))
        return escaped(chance, name) + ("" if value is None else f"={text}")

    return sometimes(chance, "&", ";", "&&").join(field(*pair) for pair in pairs)


def some_request(chance, ticket, vmid):
    method, route, fixed = chance.choice(
        [("PUT", CONFIG, []), ("POST", CONFIG, []), ("POST", CREATE, [("vmid", vmid)])]
    )
    pairs, query = fixed + some_pairs(chance), as_form(chance, some_pairs(chance)) if chance.random() < 0.3 else ""
    if chance.random() < 0.4:
        body = "{" + ",".join(f"{json.dumps(name)}:{json.dumps(value)}" for name, value in pairs) + "}"
        content_type = sometimes(chance, "application/json", "application/json, x", "Application/JSON", FORM)
    else:
        body, content_type = as_form(chance, pairs), sometimes(chance, FORM, "", "text/plain", "application/json")
    root = f"PVEAPIToken=root@pam!demo={SECRET}"
    cookie, csrf = ticket["Cookie"], ("CSRFPreventionToken", ticket["CSRFPreventionToken"])
    credentials = chance.choice(
        [
            [TOKEN],
            [("Authorization", TOKEN[1].replace("=", " ", 1).replace("@", "%40"))],
            [("Cookie", f"theme=dark; {cookie}"), csrf],
            [("Cookie", cookie), csrf, ("Authorization", root)],
            [("Authorization", f"{root}; {cookie}"), csrf],
            [("Cookie", "a=b"), ("Cookie", cookie), csrf, ("Authorization", root)],
            [("Cookie", f"x{cookie}; PVEAuthCookie="), TOKEN],
            [TOKEN, ("Authorization", root)],
        ]
    )
    target = some_path(chance, route) + (f"?{query}" if query else "")
    return method, target, body, [*credentials, *([("Content-Type", content_type)] if content_type else [])]


def test_a_request_is_refused_or_proxmox_does_just_what_was_priced(campus, send):
    chance, outcomes = random.Random(15), Counter()
    cluster = campus.open({"memory-mib": 8192}, guests=[guest(100)]).cluster
    ticket = campus.gateway.login(ALICE, PASSWORD).headers

    for vmid in range(200, 400):
        cluster.call("PUT", CONFIG, cores=2, sockets=2, memory=2048, delete="smp")
        before = usage_of(cluster, ALICE)
        campus.forget()
        request = some_request(chance, ticket, vmid)

        send(*request)

        admitted = [line for line in campus.gateway.audit if line["verdict"] == "admitted"]
        sent = [each for each in campus.pve.writes if each.path.startswith("/nodes")]
        assert len(sent) <= len(admitted), request
        assert all(each.identity.startswith(ALICE) for each in sent), request
        done = any(each.status == 200 for each in sent)
        after = usage_of(cluster, ALICE)
        for key in ("cores", "memory_mib", "instances"):
            assert max(after[key] - before[key], 0) == (admitted[0]["growth"].get(key, 0) if done else 0), request
        assert (after["cores"] <= 8, after["memory_mib"] <= 8192) == (True, True), request
        outcomes["done" if done else "".join(line["verdict"] for line in campus.gateway.audit)] += 1
        if sent:
            campus.gateway.settle()
            cluster.advance(120)
        if vmid in cluster.guests:
            assert cluster.config.pool_of[vmid] == "uq-alice"
            cluster.call("DELETE", f"{CREATE}/{vmid}")

    assert min(outcomes[name] for name in ("done", "denied", "refused")) >= 15, outcomes


def test_the_digest_that_was_priced_goes_even_with_a_write_that_adds_nothing(campus):
    digest = campus.open(guests=[guest(100, cores=4)]).config(100)["digest"]

    campus.alice.data("PUT", CONFIG, cores=1, sockets=4)

    assert [each.params["digest"] for each in campus.pve.writes if each.path == CONFIG] == [digest]
    assert "checksum mismatch" in campus.alice.api("PUT", CONFIG, cores=2, digest=digest).reason
    assert holds_in(campus.cluster) == []


@pytest.mark.parametrize(("sockets", "status", "cores"), [(2, 200, 4), (4, 400, 1)])
def test_a_config_that_changes_after_it_was_priced_is_priced_again(campus, monkeypatch, sockets, status, cores):
    cluster = campus.open(guests=[guest(100, cores=1)]).cluster
    handle, rivals = cluster.handle, [{"sockets": sockets}]

    def with_a_rival_first(method, path, params=None, identity=None):
        if (method, path) == ("PUT", CONFIG) and rivals:
            handle(method, path, rivals.pop())
        return handle(method, path, params, identity)

    monkeypatch.setattr(cluster, "handle", with_a_rival_first)

    assert campus.alice.api("PUT", CONFIG, cores=4).status_code == status
    assert campus.config(100)["cores"] == cores


def test_an_update_that_could_stop_halfway_is_charged_the_worse_half(campus):
    campus.open(guests=[guest(100, cores=4)])

    reply = campus.alice.api("PUT", CONFIG, cores=1, sockets=4, scsi0="tank:1")

    assert "CPU cores: 4 of 8 in use, and this needs 12 more" in reply.reason


def test_a_write_whose_reply_is_lost_is_sent_once_and_stays_held(campus):
    campus.open(guests=[guest(100, scsi0="tank:vm-100-disk-0,size=1G")], task_seconds=30)
    campus.pve.server.faults.append(Fault("drop-applied", "PUT", "resize"))

    reply = campus.alice.api("PUT", "/nodes/node1/qemu/100/resize", disk="scsi0", size="+60G")

    assert (reply.status_code, "may have carried out" in reply.reason) == (500, True)
    assert sum(each.path.endswith("resize") for each in campus.pve.writes) == 1
    assert "60 GiB held for work under way" in campus.alice.api("POST", CREATE, vmid=200, scsi0="tank:60").reason


def test_a_denial_has_the_shape_of_each_formats_errors(campus):
    campus.open()
    message = (
        "This does not fit in your quota. CPU cores: the limit is 8, so at most 8 cores will fit. Enter less. "
        "For help, ask your administrator"
    )
    body = {"data": None, "message": message + "\n", "verdict": "denied", "errors": {"cores": "at most 8"}}

    plain, extjs, htmljs = (
        campus.alice.post(f"/api2/{name}{CREATE}", data={"vmid": 200, "cores": 9})
        for name in ("json", "extjs", "htmljs")
    )

    assert (plain.status_code, plain.reason, plain.json()) == (400, message, body)
    assert (extjs.status_code, extjs.json()) == (200, {**plain.json(), "success": 0, "status": 400})
    assert (htmljs.status_code, htmljs.text) == (200, extjs.text.replace('"', "&quot;"))
    assert htmljs.headers["Content-Type"].startswith("text/html")


def test_a_callers_text_cannot_break_out_of_a_message(campus):
    campus.open()

    reply = campus.alice.post(f"/api2/htmljs{CREATE}", data={"vmid": "<script>é"})
    plain = campus.alice.post("/api2/json/new%0D%0ASet-Cookie:%20a=b/é")

    assert "<" not in reply.text
    assert (plain.status_code, "Set-Cookie" in plain.headers, plain.reason.isascii()) == (400, False, True)
