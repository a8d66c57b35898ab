"""The cluster's mappings of PCI devices."""

from ..permissions import perm
from ..routing import route


@route("GET /cluster/mapping/pci", "check-node@pve-node")
def list_pci_mappings(call):
    return [
        {
            "id": name,
            "type": "pci",
            "map": [f"id=10de:20b0,node={node},path={path}" for node, paths in nodes.items() for path in paths],
        }
        for name, nodes in call.cluster.mappings.items()
        if any(call.can(f"/mapping/pci/{name}", f"Mapping.{right}") for right in ("Audit", "Modify", "Use"))
    ]


@route("POST /cluster/mapping/pci", "id! map!", perm("/mapping/pci", "Mapping.Modify"))
def create_pci_mapping(call):
    device = dict(pair.split("=") for pair in call["map"].split(","))
    call.cluster.mappings[call["id"]] = {device["node"]: [device["path"]]}


@route("DELETE /cluster/mapping/pci/{id}", check=perm("/mapping/pci", "Mapping.Modify"))
def delete_pci_mapping(call):
    call.cluster.mappings.pop(call["id"], None)
