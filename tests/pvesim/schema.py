"""Checks a request against Proxmox's own description of its API."""

import json
import re
from functools import cache

from tests.support.reference import reference

from .formats import FORMATS
from .options import OPTIONS, PROPERTY_STRINGS
from .params import NULL, Param, Signature
from .routing import ROUTES, Tree

# The reference leaves these out, so the simulator's own declarations stand in.
UNDESCRIBED = {
    "/cluster/ceph/status",
    "/cluster/options",
    *(f"/cluster/bulk-action/guest/{action}" for action in ("start", "suspend", "migrate")),
    *(f"/nodes/{{node}}/{action}all" for action in ("start", "suspend", "migrate")),
    "/cluster/ha/resources",
    "/cluster/mapping/pci",
    "/cluster/mapping/pci/{id}",
    "/cluster/replication",
    "/cluster/sdn/vnets",
    "/cluster/sdn/zones",
    "/nodes/{node}/ceph/pool",
    "/nodes/{node}/network",
    "/nodes/{node}/time",
    "/nodes/{node}/version",
}


@cache
def endpoints():
    return json.loads(reference("pve/api-schema.json").read_bytes())


@cache
def _tree():
    tree = Tree()
    for template, methods in endpoints().items():
        for method in methods:
            tree.add(method, template, template)
    for route in ROUTES:
        if route.template in UNDESCRIBED:
            tree.add(route.method, route.template, route.template)
    return tree


@cache
def signature(method, template):
    if template in UNDESCRIBED:
        return next(route.signature for route in ROUTES if (route.method, route.template) == (method, template))
    options = OPTIONS["lxc" if "/lxc" in template else "qemu"]
    params = {}
    for name, described in endpoints()[template][method]["parameters"].get("properties", {}).items():
        # The reference folds scsi0, scsi1 and so on into scsi[n], and does not say how far they go.
        keys = [key for key, param in options.items() if param.name == name] if "[n]" in name else [name]
        params |= dict.fromkeys(keys, _param(name, described, options.get(keys[0])))
    return Signature(params)


def _param(name, described, option):
    named = described.get("format")
    if isinstance(named, dict):
        named = option.format if option and option.format in PROPERTY_STRINGS else None
    # Perl's groups reset their flags with ^.
    pattern = described.get("pattern") and re.sub(r"\(\?\^(\w*):", r"(?\1:", described["pattern"])
    bounds = [described.get(key) for key in ("minimum", "maximum", "minLength", "maxLength")]
    return Param(
        name,
        described.get("type", "string"),
        not int(described.get("optional", 0)),
        False,
        *(None if bound is None else int(bound) for bound in bounds),
        tuple(map(str, described["enum"])) if described.get("enum") else None,
        named if named and (named in FORMATS or named.endswith("-list")) else None,
        described.get("requires"),
        pattern,
    )


def violations(method, path, params):
    """Return what Proxmox would object to in the form of this request."""
    template, in_path = _tree().find(method, path)
    if template is None:
        return [f"{method} {path}: no such endpoint"]
    given = {name: value for name, value in (params or {}).items() if value is not None and value is not NULL}
    _, errors = signature(method, template).check(given | in_path)
    return [f"{method} {path}: {name}: {why.strip()}" for name, why in errors.items()]
