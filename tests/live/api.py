"""The suite's own way to Proxmox. It shares no code with the collection, whose work it checks."""

import time
from dataclasses import dataclass, field, replace

import requests
from ansible.module_utils.parsing.convert_bool import boolean
from requests.adapters import HTTPAdapter, Retry

TASK_SECONDS = 600


class RefusedError(Exception):
    """Proxmox answered with an error, or its task failed."""


def _session():
    """A busy pveproxy now and then answers 596. A read is safe to repeat."""
    retry = Retry(2, allowed_methods=["GET"], status_forcelist=[595, 596], raise_on_status=False)
    session = requests.Session()
    session.mount("https://", HTTPAdapter(max_retries=retry))
    return session


@dataclass(frozen=True)
class Api:
    """One caller at one address. `extjs` is the format that the web interface asks for."""

    url: str
    verify: str | bool
    headers: dict = field(default_factory=dict, repr=False)
    format: str = "json"
    session: requests.Session = field(default_factory=_session, init=False, repr=False)

    @classmethod
    def from_environment(cls, environment):
        host, user = environment["PROXMOX_HOST"], environment["PROXMOX_USER"]
        url = f"https://{f'[{host}]' if ':' in host else host}:{environment.get('PROXMOX_PORT', 8006)}"
        verify = boolean(environment.get("PROXMOX_VALIDATE_CERTS", True)) and environment.get("PROXMOX_CA_PATH", True)
        if token := environment.get("PROXMOX_TOKEN_ID"):
            return cls(url, verify).with_token(f"{user}!{token}", environment.get("PROXMOX_TOKEN_SECRET", "").strip())
        return cls(url, verify).log_in(user, environment.get("PROXMOX_PASSWORD", ""))

    def with_token(self, token_id, secret):
        return replace(self, headers={"Authorization": f"PVEAPIToken={token_id}={secret}"})

    def log_in(self, user, password):
        login = replace(self, headers={}).call("POST", "/access/ticket", username=user, password=password)
        headers = {"Cookie": f"PVEAuthCookie={login['ticket']}", "CSRFPreventionToken": login["CSRFPreventionToken"]}
        return replace(self, headers=headers)

    def through(self, gateway):
        return replace(self, url=gateway.url, verify=gateway.ca_path)

    def send(self, method, address, **options):
        """The bare reply, from any address on the server."""
        return self.session.request(
            method, self.url + address, headers=self.headers, verify=self.verify, timeout=60, **options
        )

    def call(self, method, path, /, **params):
        where = "data" if method in ("POST", "PUT") else "params"
        reply = self.send(method, f"/api2/{self.format}{path}", **{where: params})
        if not reply.ok:
            raise RefusedError(f"{method} {path}: {reply.status_code} {reply.reason} {reply.text}")
        document = reply.json()
        if self.format == "extjs" and not document["success"]:
            raise RefusedError(f"{method} {path}: {document['status']} {document['message'].strip()} {reply.text}")
        return document.get("data")

    def get(self, path, /, **params):
        return self.call("GET", path, **params)

    def run(self, method, path, /, **params):
        """Make a call, and wait for the task that it starts, if any."""
        upid = self.call(method, path, **params)
        if isinstance(upid, str) and upid.startswith("UPID:"):
            status = f"/nodes/{upid.split(':')[1]}/tasks/{upid}/status"
            outcome = wait_for(lambda: self.get(status).get("exitstatus"), upid)
            if outcome != "OK" and not outcome.startswith("WARNINGS"):
                raise RefusedError(f"{method} {path}: {outcome}")

    def wait_until_idle(self, node, vmid):
        wait_for(lambda: not self.get(f"/nodes/{node}/tasks", source="active", vmid=vmid), f"the tasks of {vmid}")

    def guests(self):
        return {guest["vmid"]: guest for guest in self.get("/cluster/resources", type="vm")}

    def pools(self):
        return {pool["poolid"]: pool.get("comment", "") for pool in self.get("/pools")}

    def roles(self):
        return {role["roleid"] for role in self.get("/access/roles")}

    def volumes(self, node, storage, vmid):
        """The disks and backups that are named for a VMID."""
        return [volume["volid"] for volume in self.get(f"/nodes/{node}/storage/{storage}/content", vmid=vmid)]


def wait_for(look, what, seconds=TASK_SECONDS):
    deadline, pause = time.monotonic() + seconds, 0.05
    while not (found := look()):
        if time.monotonic() > deadline:
            raise RefusedError(f"still waiting for {what} after {seconds} s")
        time.sleep(pause)
        pause = min(pause * 1.5, 1)
    return found
