"""Proxmox's view of its own Ceph cluster, as far as the audit reads it."""

from ..permissions import any_perm
from ..routing import route

AUDITOR = any_perm("/", "Sys.Audit Datastore.Audit")


@route("GET /nodes/{node}/ceph/pool", check=AUDITOR)
def list_ceph_pools(call):
    return [
        {"pool": number, "pool_name": name, "type": "replicated", "application_metadata": pool.metadata}
        for number, (name, pool) in enumerate(call.storages.ceph_pools.items(), 1)
    ]


@route("GET /cluster/ceph/status", check=AUDITOR)
def ceph_status(call):
    full = [name for name, pool in call.storages.ceph_pools.items() if pool.full]
    detail = [{"message": f"pool '{name}' is full (running out of quota)"} for name in full]
    checks = {"POOL_FULL": {"severity": "HEALTH_WARN", "detail": detail}} if full else {}
    return {"health": {"status": "HEALTH_WARN" if full else "HEALTH_OK", "checks": checks}}
