"""The cluster's mappings of PCI devices."""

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
