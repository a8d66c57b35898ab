"""Results of quota_info, written out for the tests of the reports."""

AWKWARD = '=1+1 <img src=x onerror="document.title=1"></script> {{ 6 * 7 }} "a\\b" \x1b[2J\u202e\r\nnext'


def meter(dimension, used, limit, unit="", scope="total"):
    return {"dimension": dimension, "scope": scope, "unit": unit, "used": used, "limit": limit}


def guest(vmid, name, comment="", usage=(2, 2048, 8)):
    return {
        "id": vmid,
        "name": name,
        "type": "qemu",
        "node": "node1",
        "status": "running",
        "comment": comment,
        "usage": dict(zip(("cores", "memory_mib", "disk_gib"), usage, strict=True)),
    }


def user(*meters, guests=(), over_quota=False, **more):
    return {"over_quota": over_quota, "meters": list(meters), "guests": list(guests), **more}


def finding(severity, code, message, user=None):
    return {"severity": severity, "code": code, "message": message, "user": user}


def info(users, findings=(), **more):
    return {"users": users, "findings": list(findings), **more}


def small():
    """One user in each state."""
    users = {
        "root@pam": user(meter("cores", 3, "unlimited"), meter("memory", 0, 0, "MiB")),
        "alice@ldap": user(
            meter("cores", 8, 16),
            meter("cores", 7, 8, scope="node:node1"),
            meter("memory", 8192, 32768, "MiB"),
            meter("disk.tank", 1.5, 200, "GiB"),
            meter("disk.fast", 10, 20, "GiB"),
            meter("net-rate", 12.5, 100, "MB/s"),
            guests=[guest(100, "web", "The shop\nfront"), guest(101, "db", usage=(6, 6144, None))],
            pool="uq-alice",
        ),
        "bob@ldap": user(meter("cores", 6, 4), guests=[guest(200, "build")], over_quota=True, pool="uq-bob"),
        "carol@ldap": user(meter("cores", None, 8), over_quota=None, error="node2 is offline", pool="uq-carol"),
    }
    findings = [
        finding("info", "shared_storage", "tank has no hard cap"),
        finding("error", "over_quota", "bob@ldap uses 6 of 4 cores", "bob@ldap"),
        finding("warning", "guest_without_pool", "guest 900 is in no pool"),
    ]
    groups = {"lab": {"members": ["alice@ldap", "bob@ldap"], "meters": [meter("cores", 14, 20, scope="group:lab")]}}
    nodes = {
        "node1": {"online": True, "meters": [meter("cores", 17, 64, scope="capacity:node1")]},
        "node2": {"online": False, "meters": [], "error": "node2 does not answer"},
    }
    return info(users, findings, groups=groups, nodes=nodes)


def awkward(text=AWKWARD):
    """The same text in every place that somebody can write to."""
    owner = user(meter(f"disk.{text}", 1, 2, "GiB"), guests=[guest(1, text, text)], pool=text, error=text)
    groups = {text: {"members": [text], "meters": [meter("cores", 1, 2)]}}
    return info({text: owner}, [finding("error", "over_quota", text, text)], groups=groups)


def large():
    """1,000 users with 5,000 guests."""
    users = {
        f"user{n}@ldap": user(
            meter("cores", n % 17, 16),
            meter("memory", 10240, 32768, "MiB"),
            meter("instances", 5, 8),
            meter("disk.tank", 40, 200, "GiB"),
            guests=[guest(1000 + 5 * n + g, f"vm-{n}-{g}", "Made by the pipeline") for g in range(5)],
            pool=f"uq-user{n}",
        )
        for n in range(1000)
    }
    return info(users, [finding("info", "shared_storage", f"{name} has no hard cap", name) for name in users])
