"""One throw-away user with a pool, the guests that a test makes for them, and their removal."""

import contextlib
import os
import re
import secrets
from unittest import mock

import pytest
import requests

from tests.live.api import Api, RefusedError, wait_for
from tests.support.harness import run_module

MEMORY = 64
TOKEN = "live"
_UNSUPPORTED = re.compile(r"feature.* is not (available|supported)", re.IGNORECASE)


class Pipeline:
    """A pipeline account's token: as PROXMOX_* variables, as a connection, and for modules."""

    def __init__(self, environment):
        self.environment = environment
        self.api = Api.from_environment(environment)

    def module(self, name, /, **arguments):
        with mock.patch.dict(os.environ, self.environment):
            return succeed(name, **arguments)


class Sandbox:
    def __init__(self, cluster, pipeline=None):
        self.pipeline = pipeline
        self.cluster, self.api, self.target = cluster, cluster.api, cluster.target
        self.node, self.storage = self.target.node, self.target.storage
        self.name = cluster.new_name()
        self.user, self.pool = f"{self.name}@pve", f"uq-{self.name}"
        self.password = secrets.token_urlsafe(24)
        self._vmids = []
        self._provisioned = False

    def need(self, option):
        """An optional part of the opt-in, without which the test is skipped."""
        return getattr(self.target, option) or pytest.skip(f"LIVE_{option.upper()} is not set")

    def provision(self, **limits):
        """Publish the user's record: room for any test, but for these limits."""
        disks = dict.fromkeys(self.target.disk_storages, 16)
        roomy = {"cores": 16, "memory-mib": 4096, "instances": 16, "disk-gib": disks, "backups": 4}
        # Without this limit, usage takes what runs from a list that lags, and can show a VMID's earlier guest.
        roomy["running"] = {"cores": 16}
        if template := self.target.container_template:
            roomy["media-storages"] = [template.partition(":")[0]]
        quota = {**roomy, **limits, "disk-gib": disks | limits.get("disk-gib", {})}
        if not self._provisioned:
            self.skip_unless_harmless("pve_user_quota", user=self.user, quota=quota)
            self._provisioned = True
        return succeed("pve_user_quota", user=self.user, quota=quota)

    def become_pipeline(self, secret_file, **options):
        """Make this user a pipeline account, with the least privileges that the collection asks for."""
        arguments = {"user": self.user, "token_name": TOKEN, "secret_file": str(secret_file), **options}
        self.skip_unless_harmless("pve_pipeline_account", **arguments)
        succeed("pve_pipeline_account", **arguments)
        token = {"PROXMOX_USER": self.user, "PROXMOX_TOKEN_ID": TOKEN}
        token["PROXMOX_TOKEN_SECRET"] = secret_file.read_text().strip()
        return Pipeline(connection_variables() | token)

    def skip_unless_harmless(self, module, **arguments):
        """Provisioning also sets roles, admins and groups, which are not the suite's to change."""
        shared = succeed(module, check_mode=True, **arguments)["changes"].get("cluster", [])
        if harm := [line for line in shared if not self.cluster.is_harmless(line)]:
            pytest.skip(f"provisioning would change what the cluster's own policies share: {'; '.join(harm)}")

    def admit(self, **arguments):
        return self.pipeline.module("quota_admit", user=self.user, fail_on_denial=False, **arguments)

    def release(self, admission):
        self.pipeline.module("quota_admit", user=self.user, state="released", hold=admission["hold"])

    def usage(self):
        account = self.pipeline.module("quota_info", users=[self.user])["users"][self.user]
        assert account["error"] is None
        return account["usage"]

    def holds(self):
        return [pool for pool, text in self.api.pools().items() if pool.startswith("uq/holds/") and self.name in text]

    def wait_for_release(self):
        """A gateway sees a task end a moment after its client does. A hold that it forgot would last 90 s."""
        wait_for(lambda: not self.holds(), f"the holds of {self.user}", seconds=30)

    def log_in(self, at=None, **limits):
        """Provision the user with a password, and return their own connection. Call it before `provision`."""
        self.api.call("POST", "/access/users", userid=self.user, password=self.password)
        self.provision(**limits)
        return (self.api.through(at) if at else self.api).log_in(self.user, self.password)

    def grant(self, path, role):
        """What an operator might give the user by hand. It goes with the user."""
        self.api.call("PUT", "/access/acl", path=path, users=self.user, roles=role)

    def new_vmid(self):
        """Whatever is made in the pool under this VMID is removed after the test."""
        self._vmids.append(self.cluster.free_vmid(self._vmids))
        return self._vmids[-1]

    def vm_config(self, **config):
        return {"name": self.name, "cores": 1, "memory": MEMORY, **config}

    def container_config(self, **config):
        template = self.need("container_template")
        if not self.cluster.stores(self.storage, "rootdir"):
            pytest.skip(f"the storage {self.storage} takes no containers")
        basics = {"hostname": self.name, "cores": 1, "memory": MEMORY, "swap": 0, "unprivileged": 1}
        return {**basics, "ostemplate": template, "rootfs": f"{self.storage}:1", **config}

    def vm(self, **config):
        """Make a VM in the pool without admission, and return its VMID."""
        return self._create("qemu", self.vm_config(**config))

    def container(self, **config):
        return self._create("lxc", self.container_config(**config))

    def _create(self, kind, config):
        vmid = self.new_vmid()
        self.api.run("POST", f"/nodes/{self.node}/{kind}", vmid=vmid, pool=self.pool, **config)
        return vmid

    def path(self, vmid):
        return _path(self.api.guests()[vmid])

    def remove(self):
        """Remove all that can be removed, and then fail with the rest. It relies on no code of the collection."""
        problems = []

        def attempt(step, *arguments):
            with contextlib.suppress(RefusedError, requests.RequestException):
                return step(*arguments)
            try:  # once more, as a lock or a connection may have been the cause
                return step(*arguments)
            except (RefusedError, requests.RequestException) as error:
                problems.append(str(error))

        for vmid in self._vmids:
            for node in self.target.nodes:
                attempt(self.api.wait_until_idle, node, vmid)
        configs = {vmid: attempt(self._config, vmid) or {} for vmid in reversed(self._vmids)}
        for vmid in sorted(configs, key=lambda vmid: bool(configs[vmid].get("template"))):  # clones go first
            attempt(self._remove_guest, vmid)
        for vmid in self._vmids:  # only now has a template's disk no linked clones
            attempt(self._remove_volumes, vmid)
        for step in (self._remove_user, self._remove_pools):
            attempt(step)
        assert not problems, f"Remove what is left of {self.name}, with VMIDs {self._vmids}, by hand: {problems}"

    def _config(self, vmid):
        guest = self.api.guests().get(vmid)
        return guest and self.api.get(f"{_path(guest)}/config")

    def _remove_guest(self, vmid):
        if guest := self.api.guests().get(vmid):
            path = _path(guest)
            config = self.api.get(f"{path}/config", current=1)
            if guest.get("pool") != self.pool and config.get("name") != self.name:
                raise RefusedError(f"guest {vmid} is not known to be the suite's, and was left alone")
            if self.api.get(f"{path}/status/current")["status"] != "stopped":
                self.api.run("POST", f"{path}/status/stop")
            if config.get("protection"):
                with contextlib.suppress(RefusedError):  # it is written, even if another pending change then fails
                    self.api.run("PUT", f"{path}/config", protection=0)
            self.api.run("DELETE", path)

    def _remove_volumes(self, vmid):
        if vmid in self.api.guests():
            return  # it could not be removed, or is not the suite's
        for node, storage, volid in self.cluster.volumes(
            vmid, [*self.target.disk_storages, self.target.backup_storage]
        ):
            self.api.run("DELETE", f"/nodes/{node}/storage/{storage}/content/{requests.utils.quote(volid, safe='')}")

    def _remove_user(self):
        """Their grants go with them, but Proxmox would keep the secrets of their tokens."""
        if any(user["userid"] == self.user for user in self.api.get("/access/users")):
            path = f"/access/users/{self.user}"
            for token in self.api.get(f"{path}/token"):
                self.api.call("DELETE", f"{path}/token/{token['tokenid']}")
            self.api.call("DELETE", path)

    def _remove_pools(self):
        own = {self.pool, *(f"uq/retired/v{vmid}" for vmid in self._vmids)}
        for pool in (*self.holds(), *own.intersection(self.api.pools())):
            self.api.call("DELETE", "/pools", poolid=pool)


def _path(guest):
    return f"/nodes/{guest['node']}/{guest['type']}/{guest['vmid']}"


def connection_variables():
    return {name: value for name, value in os.environ.items() if name.startswith("PROXMOX_")}


def succeed(module, *, check_mode=False, **arguments):
    """Run one of the collection's modules, which finds the cluster in the environment."""
    result = run_module(module, arguments, check_mode=check_mode)
    assert not result["failed"], result["msg"]
    return result


@contextlib.contextmanager
def skip_if_unsupported():
    """Not every storage has snapshots or linked clones, and Proxmox knows which."""
    try:
        yield
    except RefusedError as error:
        if _UNSUPPORTED.search(str(error)):
            pytest.skip(f"the storage cannot do this: {str(error).partition(' {')[0]}")
        raise
