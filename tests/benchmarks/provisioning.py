"""300 users: with nothing to change, against community.proxmox loops; and new, against the bare writes."""

import json

from tests.benchmarks import stopwatch

USERS, SAMPLE = 300, 10
RECORD = {"cores": 4, "memory-mib": 8192, "instances": 2, "disk-gib": {"tank": 50}}
NAMES = [f"user{number}" for number in range(USERS)]
POLICY = {"defaults": RECORD, "users": {f"{name}@ldap": {} for name in NAMES}}


def loops():
    """What provisioning does for one user, but for the record."""
    grant = {"state": "present", "type": "user", "ugid": "{{ item }}@ldap", "propagate": False}
    steps = [
        ("proxmox_user", {"userid": "{{ item }}@ldap"}),
        ("proxmox_pool", {"poolid": "uq-{{ item }}"}),
        ("proxmox_access_acl", {**grant, "path": "/pool/uq-{{ item }}", "roleid": "UQ-VMUser"}),
        ("proxmox_access_acl", {**grant, "path": "/storage/tank", "roleid": "UQ-Storage"}),
    ]
    return [
        {"name": f"loop{number}", f"community.proxmox.{name}": arguments, "loop": NAMES[:SAMPLE]}
        for number, (name, arguments) in enumerate(steps)
    ]


def run():
    with stopwatch.simulated() as pve:
        ours = stopwatch.module(pve, "pve_user_quota", policy=POLICY)
        writes = [request for request in ours.requests if request.method != "GET"]
        again = stopwatch.module(pve, "pve_user_quota", policy=POLICY)
        (pve.folder / "quotas.yaml").write_text(json.dumps(POLICY))
        task = {"name": "module", "userquota.core.pve_user_quota": {"policy_file": "quotas.yaml"}}
        seconds = stopwatch.tasks(pve, [task] * 5 + loops())
    module = seconds.pop("module")
    per_user = sum(seconds.values()) / SAMPLE
    yield (
        f"{USERS} users, nothing to change: {len(again.requests)} requests, {module:.2f} s; "
        f"loops {per_user:.2f} s per user; {per_user * USERS / module:.0f} times faster"
    )
    with stopwatch.simulated() as pve:
        bare = stopwatch.replay(pve, writes, connections=1)
    yield (
        f"{USERS} new users: {len(writes)} writes, {ours.seconds:.1f} s; "
        f"bare {bare.seconds:.1f} s; {ours.seconds / bare.seconds:.2f} times"
    )
