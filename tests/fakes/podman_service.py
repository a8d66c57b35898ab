"""A stand-in for the three reads of Podman's service API, for tests that run without Podman.

tests/system/test_podman.py holds the product to the real one.
"""

import contextlib
import hashlib
import json
import re
import socketserver
import tempfile
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path


class PodmanService(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, socket):
        super().__init__(str(socket), _Handler)
        host = {"hostname": "ws1", "cpus": 8, "memTotal": 16 * 1024**3, "cgroupControllers": ["cpu", "memory"]}
        self.info = {"host": host, "store": {"graphRoot": "/store"}}
        self.containers = {}
        self.faults = []  # (part of a path, status, body), each for one request

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_error):
        self.shutdown()
        self.server_close()

    def add(self, name, owner, cpus=1, memory_mib=64, status="running", *, labels=None, layer=0, mounts=(), **limits):
        managed = {} if owner is None else {"cows.managed": "true", "cows.owner": owner}
        self.containers[name] = {
            "Id": hashlib.sha256(name.encode()).hexdigest(),
            "Names": [name],
            "State": status,
            "Labels": {**managed, **(labels or {})} or None,
            "HostConfig": {
                "NanoCpus": round(cpus * 10**9),
                "CpuQuota": 0,
                "CpuPeriod": 0,
                "Memory": memory_mib * 1024**2,
                **limits,
            },
            "SizeRw": layer,
            "Mounts": [{"Type": kind, "Source": str(source)} for kind, source in mounts],
        }
        return self.containers[name]["Id"]

    def answer(self, path):
        if fault := next((fault for fault in self.faults if fault[0] in path), None):
            self.faults.remove(fault)
            return fault[1:]
        containers = list(self.containers.values())
        replies = {"/info": self.info, "/containers/json?all=true": containers}
        replies |= {f"/containers/{container['Id']}/json": container for container in containers}
        reply = replies.get(re.sub(r"^/v4\.0\.0/libpod|\?size=true$", "", path))
        return (404, '{"cause": "no such container"}') if reply is None else (200, json.dumps(reply))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.answer(self.path)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_arguments):
        pass


@contextlib.contextmanager
def stand_in(monkeypatch):
    """The service, and first in PATH a `podman` command that agrees with it."""
    with tempfile.TemporaryDirectory() as name, PodmanService(f"{name}/podman.sock") as service:  # a short path
        command = Path(name, "podman")
        command.write_text(f"#!/bin/sh\n[ $1 = unshare ] && shift && exec \"$@\"\necho '{json.dumps(service.info)}'\n")
        command.chmod(0o755)
        monkeypatch.setenv("PATH", name, prepend=":")
        yield service
