"""Replays a recording of a real Proxmox VE against the simulator, over HTTPS."""

import http.client
import json
import re
import ssl
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote, urlencode

from .formats import MIB, split_list
from .guest import Guest, typed

PASSWORD = "a long password"
LONG = 10**6
# Figures of the recording machine, names that it drew at random, and fields that Proxmox sends only now and then.
VARYING = {
    *("digest", "smbios1", "vmgenid", "meta", "ticket", "CSRFPreventionToken", "ssl_fingerprint", "cgroup-mode"),
    *("pid", "pstart", "starttime", "endtime", "ctime", "snaptime", "uptime", "cpu", "mem", "disk"),
    *("used", "avail", "used_fraction"),
}
SPORADIC = {"memhost", "saved"}
MASKS = {
    r"(UPID:\w+):\w+:\w+:\w+:": r"\1:",
    r"BC:24:11(:[0-9A-F]{2}){3}": "<mac>",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "<token-secret>",
    r"\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d|ctime=\d+": "<time>",
    r"^owner\d+$": "<the winner of a race>",
    r" at /usr/share/perl5/\S+ line \d+\.": "",
}


def state(offline_node):
    nodes = {"pve1": {"cpus": 2, "memory_mib": 24102}} | ({"pve2": {"online": False}} if offline_node else {})
    local = {"type": "dir", "path": "/var/lib/vz", "prune-backups": "keep-all=1"}
    return {
        "nodes": nodes,
        "realms": {"ldap": None, "oidc": None},
        "storages": {"local": local | {"content": "images,rootdir,iso,vztmpl,backup,snippets"}},
        "datasets": {"tank": 1024},
        "users": {"root@pam": {"password": PASSWORD, "tokens": {"admin": {"privsep": 0}}}},
    }


def expand(value):
    if not isinstance(value, str):
        return value
    value = re.sub(r"<repeat:(.):(\d+)>", lambda match: match[1] * int(match[2]), value)
    return re.sub("<(root-)?password>", PASSWORD, value)


def mask(value):
    """Leave what must be the same in every run."""
    if isinstance(value, list):
        return sorted(map(mask, value), key=lambda item: json.dumps(item, sort_keys=True))
    if isinstance(value, dict):
        return {key: _mask_field(value, key) for key in value if key not in SPORADIC}
    if isinstance(value, str):
        for pattern, replacement in MASKS.items():
            value = re.sub(pattern, replacement, value)
    return expand(value)


def _mask_field(entry, key):
    of_the_machine = (
        (key == "value" and entry.get("key") in VARYING)
        or (key in ("maxdisk", "maxmem") and entry.get("type") in ("node", "storage"))
        or (key == "total" and entry.get("active"))
        or (key == "size" and entry.get("content") == "backup")
    )
    if key in VARYING or of_the_machine:
        return "<varies>"
    if key in ("content", "nodes") and isinstance(entry[key], str):
        return sorted(split_list(entry[key]))
    return mask(entry[key].strip() if key == "message" else entry[key])


class Replay:
    def __init__(self, server):
        self.cluster = server.cluster
        self.cluster.task_seconds = LONG
        self.cluster.call("DELETE", "/access/users/root@pam/token/demo", identity="root@pam")
        self._port = server.port
        self._tls = ssl.create_default_context(cafile=server.ca_path)
        self._connection = self._connect()
        self._names = {}  # what the recording calls a task or a backup -> what the simulator calls it
        self._headers = {
            "anonymous": {},
            "admin": _token(f"root@pam!admin={self.cluster.token_secret}"),
            "bad-secret": _token("root@pam!admin=wrong"),
            "unknown-token": _token("root@pam!nope=wrong"),
            "malformed-token": _token("nonsense"),
            "bad-ticket": {"Cookie": "PVEAuthCookie=nonsense"},
        }

    def close(self):
        self._connection.close()

    def _connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls)

    def send(self, line, connection=None):
        """Return the simulator's status, reason and body for a recorded request."""
        identity, _, remark = line["identity"].partition(" ")
        headers = {name: value for name, value in self._headers[identity].items() if not (remark and "CSRF" in name)}
        params = {name: self._translate(expand(value)) for name, value in line["params"].items()}
        path, body = "/api2/json" + quote(self._translate(line["path"])), None
        if line.get("encoding") == "json":
            headers["Content-Type"], body = "application/json", json.dumps(params)
        elif line["method"] in ("GET", "DELETE"):
            path += "?" + urlencode(params, doseq=True)
        else:
            headers["Content-Type"], body = "application/x-www-form-urlencoded", urlencode(params, doseq=True)
        connection = connection or self._connection
        connection.request(line["method"], path, body, headers)
        response = connection.getresponse()
        text = response.read().decode()
        reply = json.loads(text) if text.startswith("{") else text
        if response.status == line.get("status") == 200:
            self._learn(line["body"]["data"], reply["data"])
        return {"status": response.status, "reason": response.reason, "body": reply}

    def race(self, line):
        """Return how often each status and reason came back from identical requests sent at once."""

        def send(number):
            with closing(self._connect()) as connection:
                params = {name: value.format(i=number) for name, value in line["params"].items()}
                reply = self.send(line | {"params": params}, connection)
                return reply["status"], reply["reason"]

        with ThreadPoolExecutor(line["clients"]) as pool:
            return Counter(pool.map(send, range(line["clients"])))

    def _translate(self, value):
        for recorded, simulated in self._names.items() if isinstance(value, str) else ():
            value = value.replace(recorded, simulated)
        return value

    def _learn(self, recorded, data):
        if isinstance(recorded, str) and recorded.startswith("UPID:"):
            self._names[recorded] = data
        elif isinstance(data, list) and len(data) == len(recorded) == 1 and data[0].get("content") == "backup":
            self._names[recorded[0]["volid"]] = data[0]["volid"]
        elif isinstance(data, dict) and "full-tokenid" in data:
            self._headers[data["full-tokenid"]] = _token(f"{data['full-tokenid']}={data['value']}")
        elif isinstance(data, dict) and "ticket" in data:
            cookie = {"Cookie": f"PVEAuthCookie={data['ticket']}"}
            self._headers[data["username"]] = cookie | {"CSRFPreventionToken": data["CSRFPreventionToken"]}
        elif isinstance(data, dict) and "digest" in data:
            self._names[recorded["digest"]] = data["digest"]

    def place_volume(self, volid, size=MIB, file_size=None):
        volume = self.cluster.storages.parse(volid)
        volume.size, volume.file_size = size, file_size
        self.cluster.storages.open(volid.partition(":")[0], "pve1").add(volume)

    def place_guest(self, vmid, node, **config):
        self.cluster.guests[vmid] = Guest(vmid, "qemu", node, typed("qemu", config))


def _token(text):
    return {"Authorization": f"PVEAPIToken={text}"}
