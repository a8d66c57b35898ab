"""The table of endpoints, and what a handler knows about its request."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from .errors import ApiError
from .formats import TOKEN_NAME
from .params import Signature, declare
from .permissions import Caller

VMID = ":i(100..999999999)@pve-vmid"
GUEST = "/nodes/{node}/{kind}/{vmid}"
QEMU = "/nodes/{node}/qemu/{vmid}"
LXC = "/nodes/{node}/lxc/{vmid}"
ROUTES = []

_IN_PATH = {
    "groupid": "@pve-groupid",
    "node": "@pve-node",
    "poolid": "@pve-poolid",
    "roleid": "@pve-roleid",
    "snapname": "[..40]@pve-configid",
    "storage": "@pve-storage-id",
    "tokenid": f"~{TOKEN_NAME}",
    "userid": "[..64]@pve-userid",
    "vmid": VMID,
}


class Tree:
    """Finds what is filed under a path template."""

    def __init__(self):
        self.children = {}
        self.variable = None
        self.methods = {}

    def add(self, method, template, entry):
        node = self
        for part in template.strip("/").split("/"):
            if part.startswith("{"):
                node.variable, part = part[1:-1], None
            node = node.children.setdefault(part, Tree())
        node.methods[method] = entry

    def find(self, method, path):
        """Return the entry, or None, and the values in the path."""
        node, values = self, {}
        parts = [part for part in path.split("/") if part]
        for index, part in enumerate(parts):
            if part in node.children:
                node = node.children[part]
            elif node.variable == "volume":
                # The one variable that may hold slashes.
                return node.children[None].methods.get(method), values | {"volume": "/".join(parts[index:])}
            elif node.variable:
                values[node.variable] = part
                node = node.children[None]
            else:
                return None, values
        return node.methods.get(method), values


TREE = Tree()


@dataclass(frozen=True)
class Route:
    method: str
    template: str
    handler: Callable
    signature: Signature
    check: list | None
    kind: str | None
    writes: tuple | None
    public: bool


class Page(list):
    """Part of a list, which Proxmox sends with the length of the whole."""

    def __init__(self, items, start, limit):
        super().__init__(items[start : start + limit])
        self.total = len(items)


def route(request, words="", check=None, *, writes=None, public=False, **words_by_kind):
    """Serve `METHOD /template`. `{kind}` stands for both qemu and lxc, whose own parameters go by those names.

    `writes` is the cluster-wide file that the handler locks, and the text that Proxmox puts before its errors.
    """
    method, template = request.split()

    def register(handler):
        for path in {template.replace("{kind}", kind) for kind in ("qemu", "lxc")}:
            kind = next((kind for kind in ("qemu", "lxc") if kind in path.split("/")), None)
            in_path = " ".join(f"{name}!{_IN_PATH.get(name, '')}" for name in re.findall(r"\{(\w+)\}", path))
            signature = declare(f"{in_path} {words} {words_by_kind.get(kind, '')}")
            ROUTES.append(Route(method, path, handler, signature, check, kind, writes, public))
            TREE.add(method, path, ROUTES[-1])
        return handler

    return register


def user_cfg(action):
    return "user_cfg", f"{action} failed"


class Call(Caller):
    """One request: the caller, and the parameters once they are checked."""

    def __init__(self, cluster, identity, kind):
        super().__init__(cluster.config, identity)
        self.cluster = cluster
        self.storages = cluster.storages
        self.kind = kind
        self.params = {}
        self.as_sent = {}  # before they were checked and typed

    def __getitem__(self, name):
        return self.params[name]

    def get(self, name, default=None):
        return self.params.get(name, default)

    def pick(self, *names):
        return {name: self.params[name] for name in names if name in self.params}

    def guest(self, vmid=None):
        vmid = vmid or self["vmid"]
        guest = self.cluster.guests.get(vmid)
        if guest is None or (guest.node, guest.kind) != (self["node"], self.kind):
            folder = "lxc" if self.kind == "lxc" else "qemu-server"
            raise ApiError(f"Configuration file 'nodes/{self['node']}/{folder}/{vmid}.conf' does not exist")
        return guest

    def start_task(self, name, subject, work):
        """Return the UPID of a new task. `{}` in its name is the prefix of the guest's kind."""
        name = name.format("vz" if self.kind == "lxc" else "qm")
        pooled = name.endswith("destroy") or (self.get("pool") and name.endswith(("create", "clone", "restore")))
        return self.cluster.tasks.start(self["node"], name, str(subject), self.identity, work, writes_user_cfg=pooled)
