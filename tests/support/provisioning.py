"""A simulated cluster that the provisioning modules reach in this process, without HTTP."""

from unittest import mock

from ansible_collections.userquota.core.plugins.module_utils._pve.store.published import Published
from ansible_collections.userquota.core.plugins.modules import pve_pipeline_account, pve_user_quota
from tests.pvesim import Cluster
from tests.support.harness import ADMIN, client_for, run_module

QUOTA = {"cores": 4, "memory-mib": 4096, "instances": 2, "disk-gib": {"tank": 50}}
PRIVATE = {"private-storage": {"parent": "tank/users"}, "defaults": {"cores": 2, "private-disk-gib": 10}}


def policy(*users, **more):
    return {"users": dict.fromkeys(users, QUOTA), **more}


def guest(vmid, pool, node="node1", **config):
    return {"vmid": vmid, "type": "qemu", "node": node, "pool": pool, "config": config}


class Site:
    def __init__(self, state=None, cluster=None):
        self.cluster = cluster or Cluster(state)
        self.requests = []  # of the last run

    def client(self, identity=ADMIN, before_call=None):
        def log(*request):
            self.requests.append(request)
            if before_call:
                before_call(*request)

        return client_for(self.cluster, identity, log)

    def run(self, module=pve_user_quota, *, client=None, check_mode=False, diff=False, **arguments):
        self.requests = []
        with mock.patch.object(module, "connect", return_value=client or self.client()):
            name = module.__name__.rpartition(".")[2]
            return run_module(name, {"api_user": "root@pam", **arguments}, check_mode=check_mode, diff=diff)

    def provision(self, **arguments):
        result = self.run(**arguments)
        assert not result["failed"], result["msg"]
        return result

    def account(self, **arguments):
        return self.run(pve_pipeline_account, **arguments)

    def refusal(self, **arguments):
        result = self.run(**arguments)
        assert result["failed"]
        assert self.writes == []
        return result["msg"]

    def get(self, path, /, **params):
        return self.cluster.call("GET", path, **params)

    @property
    def writes(self):
        return [request for request in self.requests if request[0] != "GET"]

    @property
    def pools(self):
        return {row["poolid"]: row.get("comment", "") for row in self.get("/pools")}

    @property
    def published(self):
        return Published(self.pools)

    @property
    def users(self):
        return {row["userid"] for row in self.get("/access/users")}

    @property
    def storages(self):
        return {
            row["storage"]: (row.get("pool"), sorted(filter(None, row.get("nodes", "").split(","))), row.get("sparse"))
            for row in self.get("/storage")
        }

    @property
    def acl(self):
        return {(row["ugid"], row["roleid"], row["path"], row["propagate"]) for row in self.get("/access/acl")}

    def grants(self, who):
        return {(role, path) for holder, role, path, _propagate in self.acl if holder == who}

    def privileges(self, who, path):
        return set(self.get("/access/permissions", userid=who, path=path).get(path, ()))

    @property
    def state(self):
        roles = {row["roleid"]: row["privs"] for row in self.get("/access/roles")}
        return {"users": self.users, "roles": roles, "acl": self.acl, "pools": self.pools, "storages": self.storages}
