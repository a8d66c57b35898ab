"""Each write route of Proxmox's API is in the class that was meant."""

import json
import re

import pytest

from ansible_collections.userquota.core.gateway.admission.routes import UNKNOWN, RouteTable
from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from tests.support.reference import reference

TABLE = RouteTable()
BOTH = "POST , POST /clone, PUT /config, PUT /resize, POST /migrate, POST /snapshot, POST /snapshot/{snapname}/rollback"
BOTH += ", POST /status/start, POST /status/reboot, POST /status/resume"


def on_guests(kind, text):
    calls = (call.partition(" ") for call in text.split(", "))
    return {f"{method} /nodes/{{node}}/{kind}" + (f"/{{vmid}}{rest}" if rest else "") for method, _, rest in calls}


NOT_FREE = {
    "priced": {
        *on_guests("qemu", f"{BOTH}, POST /config, PUT /unlink, POST /move_disk, POST /status/suspend"),
        *on_guests("lxc", f"{BOTH}, POST /move_volume"),
        *(f"POST /nodes/{{node}}/{name}" for name in ("vzdump", "startall", "migrateall", "suspendall")),
        *(f"POST /cluster/bulk-action/guest/{name}" for name in ("start", "migrate", "suspend")),
        *(f"POST /cluster/ha/resources{rest}" for rest in ("", "/{sid}/migrate", "/{sid}/relocate")),
        "PUT /cluster/ha/resources/{sid}",
        "POST /nodes/{node}/storage/{storage}/content",
        "PUT /pools",
        "PUT /pools/{poolid}",
    },
    "refused": {
        *on_guests("qemu", "POST /monitor, POST /mtunnel, POST /remote_migrate"),
        *on_guests("lxc", "POST /mtunnel, POST /remote_migrate"),
        "POST /cluster/replication",
        "POST /nodes/{node}/execute",
        "POST /nodes/{node}/storage/{storage}/content/{volume}",
    },
    "login": {f"POST /access/{name}" for name in ("ticket", "vncticket", "openid/auth-url", "openid/login")},
}


@pytest.fixture(scope="module")
def writes():
    routes = json.loads(reference("pve/routes.json").read_bytes())
    return [f"{method} {path}" for path, methods in routes.items() for method in methods if method != "GET"]


def route_of(call, table=TABLE):
    method, path = call.split()
    return table.find(method, re.sub(r"\{\w+\}", "x", path).strip("/").split("/"))[0]


def test_each_write_route_is_in_its_class(writes):
    found = {name: set() for name in (*NOT_FREE, "free")}
    for call in writes:
        found[route_of(call).route_class].add(call)

    assert len(writes) == 328
    assert [call for call in writes if route_of(call) is UNKNOWN] == []
    assert {name: found[name] for name in NOT_FREE} == NOT_FREE


def test_the_table_has_no_route_twice_and_none_that_proxmox_lacks(writes):
    listed = [re.sub(r"\{.*?\}", "{}", f"{route.method} /{'/'.join(route.template)}") for route in TABLE.routes]

    assert sorted(listed) == sorted(re.sub(r"\{.*?\}", "{}", call) for call in writes)


@pytest.mark.parametrize(
    "call", ["POST /nodes/n/qemu/100/hotplug", "POST /cluster/sdn/new", "DELETE /nodes/n/qemu", "PUT /nodes/n/qemu/1"]
)
def test_a_route_of_a_later_proxmox_is_refused(call):
    assert route_of(call) is UNKNOWN


def test_an_operator_can_free_what_is_refused_but_not_what_is_priced():
    table = RouteTable(["POST /nodes/{node}/qemu/{vmid}/{anything}"])

    classes = [route_of(f"POST /nodes/n/qemu/100/{name}", table).route_class for name in ("monitor", "new", "clone")]
    assert classes == ["free", "free", "priced"]


@pytest.mark.parametrize("line", ["/nodes/x", "GET /version", "POST /api2/json/nodes/x", "POST nodes"])
def test_a_mistyped_free_route_is_named(line):
    with pytest.raises(QuotaError, match="is no route"):
        RouteTable([line])
