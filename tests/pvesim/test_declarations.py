"""Holds the simulator's own declarations to Proxmox's API schema."""

import pytest

from tests.pvesim import schema
from tests.pvesim.options import PROPERTY_STRINGS
from tests.pvesim.routing import ROUTES

DESCRIBED = {f"{each.method} {each.template}": each for each in ROUTES if each.template not in schema.UNDESCRIBED}


def _shape(param):
    bounds = (param.minimum, param.maximum, param.shortest, param.longest)
    return param.type, param.required, bounds, set(param.enum or ()), param.requires


@pytest.mark.parametrize("name", sorted(DESCRIBED))
def test_an_endpoint_is_declared_as_proxmox_describes_it(name):
    route = DESCRIBED[name]
    described = schema.endpoints()[route.template][route.method]
    ours, theirs = route.signature.params, schema.signature(route.method, route.template).params

    assert {key: _shape(ours[key]) for key in ours} == {key: _shape(theirs[key]) for key in theirs}
    assert route.check == described["permissions"].get("check")
    assert route.public == (described["permissions"].get("user") == "world")


@pytest.mark.parametrize("template", ["/nodes/{node}/qemu", "/nodes/{node}/lxc"])
def test_property_strings_have_proxmoxs_keys(template):
    described = schema.endpoints()[template]["POST"]["parameters"]["properties"]
    params = DESCRIBED[f"POST {template}"].signature.params.values()
    formats = {each.name: each.format for each in params if each.format in PROPERTY_STRINGS}
    spelled_out = {name: described[name]["format"] for name in formats if isinstance(described[name]["format"], dict)}

    assert len(spelled_out) >= 5
    for name, keys in spelled_out.items():
        ours = PROPERTY_STRINGS[formats[name]].params
        assert {key for key in keys if "alias" not in keys[key]} <= ours.keys() <= keys.keys(), name


def test_only_endpoints_that_the_schema_lacks_are_exempt():
    assert not schema.UNDESCRIBED & schema.endpoints().keys()


@pytest.mark.parametrize(
    ("method", "path", "params", "expected"),
    [
        ("GET", "/nodes/n1/time", {}, None),
        ("GET", "/access/permissions", {"userid": "a@pve!ci"}, None),
        ("GET", "/nodes/n1/storage/local/content/local:100/vm-100-disk-0.raw", {}, None),
        ("POST", "/nodes/n1/qemu", {"vmid": 100, "scsi30": "tank:1", "memory": "current=512"}, None),
        ("GET", "/pools/a/b", {}, "no such endpoint"),
        ("POST", "/pools", {}, "poolid: property is missing"),
        ("PUT", "/pools", {"poolid": "a", "digest": "0"}, "digest: property is not defined"),
        ("GET", "/access/users", {"full": True}, "full: type check ('boolean') failed"),
        ("GET", "/nodes/n1/qemu/99/config", {}, "vmid: invalid format"),
        ("POST", "/nodes/n1/qemu", {"vmid": 100, "scsi31": "tank:1"}, "scsi31: property is not defined"),
        ("POST", "/nodes/n1/qemu", {"vmid": 100, "scsi0": "tank:1,speed=9"}, "scsi0: invalid format"),
    ],
)
def test_violations_names_what_proxmox_would_reject(method, path, params, expected):
    found = schema.violations(method, path, params)

    assert [expected in each for each in found] == ([True] if expected else [])
