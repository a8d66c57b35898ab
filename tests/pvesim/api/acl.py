"""Roles, ACLs and effective permissions."""

import re

from ..errors import ApiError, EarlyError, invalid
from ..formats import NAME, split_list, split_token
from ..permissions import normalize, perm, privileges
from ..privileges import BUILT_IN_ROLES
from ..routing import route, user_cfg

ROLE = "/access/roles/{roleid}"
ROLE_ADMIN = perm("/access", "Sys.Modify")
HOLDERS = ("group", "user", "token")
ALWAYS_LISTED = ("/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms")
GRANTABLE = re.compile(
    rf"/|/access|/(access/groups|access/realm|nodes|storage)(/{NAME})?|/pool(/{NAME}){{0,3}}|/mapping(/{NAME}){{0,2}}"
    rf"|/vms(/[1-9]\d{{2,}})?|/sdn(/(controllers|dns|fabrics|ipams|zones)(/{NAME})?)?"
    rf"|/sdn/zones/{NAME}/{NAME}(/[1-9]\d{{0,3}})?"
)


def _role(call, name):
    if name not in call.config.roles:
        raise ApiError(f"role '{name}' does not exist")
    return call.config.roles[name]


def _own_role(call, change):
    if call["roleid"] in BUILT_IN_ROLES:
        raise EarlyError(f"auto-generated role '{call['roleid']}' cannot be {change}")
    return _role(call, call["roleid"])


@route("GET /access/roles")
def list_roles(call):
    return [
        {"roleid": name, "privs": ",".join(sorted(granted)), "special": int(name in BUILT_IN_ROLES)}
        for name, granted in call.config.roles.items()
    ]


@route("POST /access/roles", "roleid!@pve-roleid privs@pve-priv-list", ROLE_ADMIN, writes=user_cfg("create role"))
def create_role(call):
    name = call["roleid"]
    if name.upper().startswith("PVE"):
        raise invalid({"roleid": "cannot use role ID starting with the (case-insensitive) 'PVE' namespace"})
    if name in call.config.roles:
        raise ApiError(f"role '{name}' already exists")
    call.config.put("roles", name, frozenset(split_list(call.get("privs"))))


@route(f"GET {ROLE}")
def read_role(call):
    return dict.fromkeys(_role(call, call["roleid"]), 1)


@route(f"PUT {ROLE}", "append:b^privs privs@pve-priv-list", ROLE_ADMIN, writes=user_cfg("update role"))
def update_role(call):
    old = _own_role(call, "modified")
    new = frozenset(split_list(call.get("privs")))
    call.config.put("roles", call["roleid"], old | new if call.get("append") else new)


@route(f"DELETE {ROLE}", check=ROLE_ADMIN, writes=user_cfg("delete role"))
def delete_role(call):
    _own_role(call, "deleted")
    config, name = call.config, call["roleid"]
    config.put("roles", name, None)
    for path, grants in list(config.acl.items()):
        if any(name in roles for roles in grants.values()):
            config.set_grants(path, {holder: _without(roles, [name]) for holder, roles in grants.items()})


def _without(roles, names):
    return {role: flag for role, flag in roles.items() if role not in names}


@route("GET /access/acl")
def list_acl(call):
    auditor = call.can("/access", "Sys.Audit")
    return [
        {"path": path, "type": kind, "ugid": name, "roleid": role, "propagate": flag}
        for path, grants in sorted(call.config.acl.items())
        if auditor or call.may_modify(path)
        for (kind, name), roles in grants.items()
        for role, flag in roles.items()
    ]


@route(
    "PUT /access/acl",
    "path! roles!@pve-roleid-list users@pve-userid-list groups@pve-groupid-list tokens@pve-tokenid-list delete:b"
    " propagate:b",
    ["perm-modify", "{path}"],
    writes=user_cfg("ACL update"),
)
def update_acl(call):
    holders = [(kind, name) for kind in HOLDERS for name in split_list(call.get(f"{kind}s"))]
    if not holders:
        raise invalid({f"{kind}s": "either 'users', 'groups' or 'tokens' is required." for kind in HOLDERS})
    path, roles = normalize(call["path"]), split_list(call["roles"])
    if not call.get("delete") and not GRANTABLE.fullmatch(path):
        raise invalid({"path": f"invalid ACL path '{call['path']}'"})
    for role in roles:
        _check_may_pass_on(call, path, role)
    grants = dict(call.config.acl.get(path, {}))
    added = {} if call.get("delete") else dict.fromkeys(roles, call.get("propagate", 1))
    for holder in holders:
        _check_exists(call.config, *holder)
        grants[holder] = _without(grants.get(holder, {}), roles) | added
    call.config.set_grants(path, grants)


def _check_exists(config, kind, name):
    if kind == "token":
        userid, token = split_token(name)
        if userid not in config.users or token not in config.users[userid].tokens:
            raise ApiError(f"no such token '{token}' for user '{userid}'")
    elif name not in getattr(config, f"{kind}s"):
        raise ApiError(f"{kind} '{name}' does not exist")


def _check_may_pass_on(call, path, role):
    """Without Permissions.Modify, one can only hand on what one has."""
    granted, held = _role(call, role), privileges(call.config, call.identity, path)
    if "Permissions.Modify" in held:
        return
    refusal = f"Cannot {'remove' if call.get('delete') else 'add'} role '{role}'"
    if role == "NoAccess":
        raise invalid({"role": f"{refusal} - requires 'Permissions.Modify'"})
    if not granted <= held.keys():
        raise invalid({"role": f"{refusal} - requires 'Permissions.Modify' or superset of privileges."})
    if call.get("propagate", 1) and not call.get("delete") and not all(held[name] for name in granted):
        need = "requires 'Permissions.Modify' or propagated superset of privileges."
        raise invalid({"role": f"{refusal} with propagation - {need}"})


@route("GET /access/permissions", "path userid")
def read_permissions(call):
    config, subject = call.config, call.get("userid", call.identity)
    if call.identity not in (subject, split_token(subject)[0]):
        call.require("/access", "Sys.Audit")
    if path := call.get("path"):
        return {path: dict(privileges(config, subject, normalize(path)))}
    paths = {*ALWAYS_LISTED, *(f"/vms/{vmid}" for vmid in config.pool_of)}
    paths.update(f"/storage/{name}" for name, pools in config.pools_with_storage.items() if pools)
    for path in config.acl:
        while path:
            paths.add(path)
            path = path.rpartition("/")[0]
    return {path: dict(held) for path in sorted(paths) if (held := privileges(config, subject, path))}
