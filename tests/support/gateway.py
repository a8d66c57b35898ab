"""The gateway as a process in front of a simulated cluster, and the clients that call it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import requests

from tests.pvesim.certificate import tls_context
from tests.support.harness import SECRET
from tests.support.reference import ROOT

COMMAND = [os.environ.get("GATEWAY_PYTHON", sys.executable), "-m", "ansible_collections.userquota.core.gateway"]
PATIENCE = 120


class GatewayProcess:
    """Its own token is the simulator's `root@pam!demo`, unless `env` says otherwise."""

    def __init__(self, pve, *arguments, env=None, port=0):
        self.pve = pve
        self.port = port
        self._arguments = arguments
        self._environment = {**os.environ, **pve.environment, "PYTHONPATH": str(ROOT / ".collections"), **(env or {})}

    def __enter__(self):
        self._temporary = tempfile.TemporaryDirectory()
        self.folder = Path(self._temporary.name)
        self.ca_path = str(tls_context(self.folder)[1])
        files = {"cert": self.ca_path, "key": self.folder / "key.pem", "audit-log": self.folder / "audit.log"}
        options = [f"--listen=127.0.0.1:{self.port}", *(f"--{name}={path}" for name, path in files.items())]
        with (self.folder / "stderr").open("w") as errors:
            self.process = subprocess.Popen(
                [*COMMAND, *options, *self._arguments], env=self._environment, stdout=subprocess.PIPE, stderr=errors
            )
        self.url = self.process.stdout.readline().decode().strip()
        assert self.url, self.log
        self.port = int(self.url.rpartition(":")[2])
        self._monitor = self.anonymous()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        log = self.log
        self._temporary.cleanup()
        crashes = re.findall(r"^(?:ERROR \w+ at:|Traceback).*(?:\n .*)*(?:\n\w+Error.*)?", log, re.MULTILINE)
        assert not crashes, crashes[0]

    @property
    def log(self):
        return (self.folder / "stderr").read_text()

    @property
    def audit(self):
        return [json.loads(line) for line in (self.folder / "audit.log").read_text().splitlines()]

    def connection(self, identity, secret=SECRET):
        """A module's options for reaching Proxmox through the gateway with this token."""
        user, _, token = identity.rpartition("!")
        where = {"api_host": "127.0.0.1", "api_port": self.port, "ca_path": self.ca_path}
        return {**where, "api_user": user, "api_token_id": token, "api_token_secret": secret}

    def anonymous(self):
        return Session(self.url, self.ca_path)

    def token(self, identity, secret=SECRET):
        session = self.anonymous()
        session.headers["Authorization"] = f"PVEAPIToken={identity}={secret}"
        return session

    def login(self, user, password):
        session = self.anonymous()
        granted = session.data("POST", "/access/ticket", username=user, password=password)
        session.headers["Cookie"] = f"PVEAuthCookie={requests.utils.quote(granted['ticket'])}"
        session.headers["CSRFPreventionToken"] = granted["CSRFPreventionToken"]
        return session

    def metric(self, sample):
        """By its name and labels, less the common prefix. 0 if there is none."""
        try:
            text = self._monitor.get("/userquota/metrics").text
        except requests.ConnectionError:  # the gateway has just closed the idle connection
            text = self._monitor.get("/userquota/metrics").text
        found = re.search(rf"^userquota_gateway_{re.escape(sample)} (\S+)$", text, re.MULTILINE)
        return float(found[1]) if found else 0

    def settle(self):
        """End Proxmox's tasks, and wait until the gateway has released their holds."""
        self.pve.cluster.finish_tasks()
        eventually(lambda: self.metric("tasks") == 0)


class Session(requests.Session):
    """Takes paths in place of URLs."""

    def __init__(self, url, ca_path):
        super().__init__()
        self.url, self.verify, self.trust_env = url, ca_path, False

    def request(self, method, url, **options):
        return super().request(method, self.url + url, **{"timeout": PATIENCE, **options})

    def api(self, method, path, /, **params):
        return self.request(method, f"/api2/json{path}", **{"data" if method in ("POST", "PUT") else "params": params})

    def data(self, method, path, /, **params):
        reply = self.api(method, path, **params)
        assert reply.status_code == 200, reply.reason
        return reply.json()["data"]


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result
