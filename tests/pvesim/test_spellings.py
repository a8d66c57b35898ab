"""The simulator reads each spelling of a request as Proxmox did."""

import html
import http.client
import json
import ssl
from contextlib import closing

import pytest

from tests.pvesim import Cluster, Server
from tests.support.reference import reference

SPELLINGS = json.loads(reference("pve/spellings.json").read_bytes())
CONFIG = "/nodes/pve1/qemu/7777/config"


@pytest.fixture(scope="module")
def server():
    with Server(Cluster({"nodes": {"pve1": {}}, "guests": [{"vmid": 7777, "node": "pve1", "config": {}}]})) as running:
        yield running


def meaning(text):
    """Perl gives the keys of an object in any order."""
    return json.loads(html.unescape(text)) if text.startswith("{") else text


@pytest.mark.parametrize("line", SPELLINGS, ids=lambda line: line["name"])
def test_a_spelling_is_read_as_proxmox_read_it(server, line):
    server.cluster.call("PUT", CONFIG, cores=1, sockets=1)
    headers = {"Authorization": "PVEAPIToken=root@pam!demo=demo-secret", "Content-Type": line["content_type"]}
    context = ssl.create_default_context(cafile=server.ca_path)

    with closing(http.client.HTTPSConnection("127.0.0.1", server.port, context=context)) as connection:
        connection.request(line["method"], line["target"], line["body"], {k: v for k, v in headers.items() if v})
        reply = connection.getresponse()
        text = reply.read().decode()

    assert (reply.status, reply.reason) == (line["status"], line["reason"])
    assert reply.getheader("Content-Type") == line["reply_type"]
    assert line["reply"] == "<page>" or meaning(text) == meaning(line["reply"])
    config = server.cluster.call("GET", CONFIG)
    assert {key: config[key] for key in line["config_after"]} == line["config_after"]
