"""Uploads: to a storage of one's own, which has a limit, and to a shared one, where nothing is replaced."""

import contextlib
import http.client
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.admission.rounds import read_holds
from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster
from tests.gateway.campus import ALICE, BOB, CREATE, OWN_TOKEN, QUOTA
from tests.support.gateway import GatewayProcess, eventually
from tests.support.harness import SECRET, client_for
from tests.support.lab import holds_in

MIB = 2**20
OWN, SHARED = "uq-alice-media", "local"
LIMIT = {"private-media-gib": 8 / 1024, "upload-storages": [SHARED]}


def opened(campus, shared=True, **options):
    users = {ALICE: {**QUOTA, **LIMIT}, BOB: {**QUOTA, "upload-storages": [SHARED]}}
    return campus.open(policy={"private-media": {"path": "/srv/uq", "shared": shared}, "users": users}, **options)


def upload(session, storage, name, size, node="node1"):
    form = {"data": {"content": "iso"}, "files": {"filename": (name, bytes(size))}}
    return session.post(f"/api2/json/nodes/{node}/storage/{storage}/upload", **form)


def files(campus, storage):
    campus.gateway.settle()
    rows = campus.cluster.call("GET", f"/nodes/node1/storage/{storage}/content")
    return {row["volid"].rpartition("/")[2]: row["size"] for row in rows}


def holds(campus):
    return read_holds(Cluster(client_for(campus.cluster))).live


@contextlib.contextmanager
def begun(campus, user, storage, name, size):
    """An upload of which only the headers are sent, and its body."""
    head = f'--b\r\nContent-Disposition: form-data; name="filename"; filename="{name}"\r\n\r\n'.encode()
    body = head + bytes(size) + b"\r\n--b--\r\n"
    trust = ssl.create_default_context(cafile=campus.gateway.ca_path)
    with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", campus.gateway.port, context=trust)) as wire:
        wire.putrequest("POST", f"/api2/json/nodes/node1/storage/{storage}/upload?content=iso")
        wire.putheader("Authorization", f"PVEAPIToken={user}!cli={SECRET}")
        wire.putheader("Content-Type", "multipart/form-data; boundary=b")
        wire.putheader("Content-Length", str(len(body)))
        wire.endheaders()
        yield wire, body


def test_a_user_fills_their_storage_to_the_byte_and_deletes_to_make_room(campus):
    alice = opened(campus).alice
    assert upload(alice, OWN, "my image.iso", 5 * MIB).ok
    denied = upload(alice, OWN, "more.iso", 3 * MIB + 1)
    assert (denied.status_code, denied.json()["verdict"]) == (400, "denied")
    assert upload(alice, OWN, "more.iso", 3 * MIB).ok
    assert files(campus, OWN) == {"my_image.iso": 5 * MIB, "more.iso": 3 * MIB}
    assert alice.get("/userquota/api/me").json()["users"][ALICE]["usage"]["private_media_gib"] == 8 / 1024

    alice.data("POST", CREATE, vmid=200, ide2=f"{OWN}:iso/more.iso,media=cdrom")
    alice.data("DELETE", f"/nodes/node1/storage/{OWN}/content/iso/my_image.iso")
    campus.gateway.settle()
    assert upload(alice, OWN, "next.iso", 5 * MIB).ok
    logged = [(line["volume"], line["size"]) for line in campus.gateway.audit if line["event"] == "upload"]
    assert logged == [(f"{OWN}:iso/{name}.iso", mib * MIB) for name, mib in (("my_image", 5), ("more", 3), ("next", 5))]


def test_the_limit_holds_when_uploads_race_through_two_gateways(campus):
    opened(campus, task_seconds=600)
    with GatewayProcess(campus.pve, env=OWN_TOKEN) as other, ThreadPoolExecutor(6) as threads:
        sessions = [gateway.token(f"{ALICE}!cli") for gateway in (campus.gateway, other) * 3]
        replies = list(threads.map(lambda n: upload(sessions[n], OWN, f"{n}.iso", 3 * MIB), range(6)))
        assert sorted(reply.status_code for reply in replies) == [200] * 2 + [400] * 4
        assert sum(files(campus, OWN).values()) == 6 * MIB


def test_a_slow_upload_renews_its_hold_and_a_broken_one_frees_it(campus):
    opened(campus)
    with begun(campus, ALICE, OWN, "slow.iso", 6 * MIB) as (wire, body):
        wire.send(body[:MIB])
        (first,) = eventually(lambda: holds(campus))
        assert upload(campus.alice, OWN, "other.iso", 3 * MIB).status_code == 400
        deadline = time.monotonic() + 30
        while not any(hold.id == first.id and hold.expires > first.expires + 5 for hold in holds(campus)):
            assert time.monotonic() < deadline
            wire.send(b"\0")
            time.sleep(0.1)
    eventually(lambda: not holds_in(campus.cluster))
    assert files(campus, OWN) == {}


def test_every_nodes_files_count_and_an_offline_node_stops_only_uploads(campus):
    alice = opened(campus, shared=False).alice
    assert upload(alice, OWN, "one.iso", 5 * MIB, "node2").ok
    assert upload(alice, OWN, "two.iso", 5 * MIB).status_code == 400

    campus.gateway.settle()
    campus.cluster.set_online("node2", False)
    assert upload(alice, OWN, "two.iso", 1).json()["verdict"] == "error"
    assert alice.api("POST", CREATE, vmid=200).ok
    usage = alice.get("/userquota/api/me").json()["users"][ALICE]["usage"]
    assert (usage["private_media_gib"], usage["memory_mib"] is None) == (None, False)


def test_no_right_is_refused_before_the_body_is_read(campus):
    with begun(opened(campus), BOB, OWN, "x.iso", 100 * MIB) as (wire, _body):
        reply = wire.getresponse()
    assert reply.status == 403
    assert f"(/storage/{OWN}, Datastore.AllocateTemplate)" in reply.reason
    assert campus.pve.writes == []


def test_a_shared_file_is_replaced_by_an_admin_alone(campus):
    opened(campus, task_seconds=600)
    assert upload(campus.alice, SHARED, "a b.iso", 10).ok
    assert "is taken" in upload(campus.bob, SHARED, "a_b.iso", 20).reason  # while it is on its way
    assert files(campus, SHARED) == {"a_b.iso": 10}
    assert "is taken" in upload(campus.bob, SHARED, "dir/a?b.iso", 20).reason
    assert upload(campus.boss, SHARED, "a_b.iso", 30).ok
    assert files(campus, SHARED) == {"a_b.iso": 30}


def test_a_file_keeps_its_name_and_its_room_while_it_is_copied_even_if_its_gateway_dies(campus):
    cluster = opened(campus, task_seconds=3600).cluster
    with GatewayProcess(campus.pve, env=OWN_TOKEN) as other:
        alice = other.token(f"{ALICE}!cli")
        assert upload(alice, SHARED, "x.iso", 10).ok
        assert upload(alice, OWN, "one.iso", 5 * MIB).ok
        eventually(lambda: all(hold.granted for hold in holds(campus)))
    for seconds in (0, 200):
        cluster.advance(seconds)
        assert "is taken" in upload(campus.bob, SHARED, "x.iso", 20).reason
        assert upload(campus.alice, OWN, "two.iso", 5 * MIB).status_code == 400
    assert files(campus, SHARED) == {"x.iso": 10}

    campus.boss.data("DELETE", f"/nodes/node1/storage/{SHARED}/content/iso/x.iso")
    cluster.finish_tasks()
    assert upload(campus.bob, SHARED, "x.iso", 20).ok
    assert files(campus, SHARED) == {"x.iso": 20}
    eventually(lambda: not holds(campus))


def test_a_name_that_is_taken_meanwhile_is_refused_at_the_end(campus):
    with begun(opened(campus), BOB, SHARED, "x.iso", MIB) as (wire, body):
        wire.send(body[:-100])
        eventually(lambda: any(request.path.endswith("/content") for request in campus.pve.server.requests))
        assert upload(campus.boss, SHARED, "x.iso", 7).ok
        assert files(campus, SHARED) == {"x.iso": 7}
        wire.send(body[-100:])
        assert "is taken" in wire.getresponse().reason
    assert files(campus, SHARED) == {"x.iso": 7}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"data": {"content": "iso"}}, "must be multipart/form-data"),
        ({"files": {"file": ("x.iso", b"x")}}, "no file in the field `filename`"),
        ({"files": {"filename": ("x.iso", b"x")}}, "needs the field `content`"),
        (
            {
                "data": b'--b\r\nContent-Disposition: form-data; name="filename"; filename="x.iso"\r\n\r\ncut',
                "headers": {"Content-Type": "multipart/form-data; boundary=b"},
                "params": {"content": "iso"},
            },
            "does not end with its boundary",
        ),
    ],
)
def test_a_malformed_upload_is_told_why(campus, options, words):
    reply = opened(campus).alice.post(f"/api2/json/nodes/node1/storage/{OWN}/upload", **options)
    assert (reply.status_code, words in reply.reason, files(campus, OWN)) == (400, True, {})
    eventually(lambda: not holds_in(campus.cluster))


def test_a_download_is_logged_with_its_size_and_is_no_way_past_the_limit(campus):
    opened(campus)
    url = {"url": "https://example.org/x.iso", "content": "iso", "filename": "x.iso"}
    for call, params in {f"storage/{OWN}/download-url": url, "aplinfo": {"storage": OWN, "template": "x"}}.items():
        assert "Upload the file instead" in campus.alice.api("POST", f"/nodes/node1/{call}", **params).reason

    campus.boss.data("POST", f"/nodes/node1/storage/{SHARED}/download-url", **url)

    (line,) = eventually(lambda: [line for line in campus.gateway.audit if line["event"] == "download"])
    assert (line["volume"], line["size"]) == (f"{SHARED}:iso/x.iso", files(campus, SHARED)["x.iso"])
