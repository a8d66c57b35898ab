"""Who may do what: effective privileges, and the checks that endpoints declare."""

import re
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import forbidden
from .formats import realm_of, split_list, split_token
from .privileges import PRIVILEGES
from .usercfg import ROOT

EVERYTHING = dict.fromkeys(sorted(PRIVILEGES), 1)
_STANDS_IN_FOR_MODIFY = {"storage": "Datastore.Allocate", "vms": "VM.Allocate", "pool": "Pool.Allocate"}
_CHECKED = ContextVar("checked", default=None)


@contextmanager
def checked_paths():
    """Collect the paths on which this thread looks up privileges."""
    token = _CHECKED.set(paths := set())
    try:
        yield paths
    finally:
        _CHECKED.reset(token)


def normalize(path):
    """Return the path in its stored form, or "" if it has none."""
    if not re.fullmatch(r"[\w./-]+", path):
        return ""
    return "/" + "/".join(filter(None, path.split("/")))


def privileges(config, identity, path):
    """Return privilege -> whether it propagates. The result is shared: do not change it."""
    if identity == ROOT:
        return EVERYTHING
    if (checked := _CHECKED.get()) is not None:
        checked.add(path)
    found = config.permission_cache[path].get(identity)
    if found is None:
        found = config.permission_cache[path][identity] = _compute(config, identity, path)
    return found


def _compute(config, identity, path):
    userid, name = split_token(identity)
    if not path or userid not in config.users:
        return {}
    if name is None:
        return _granted(config, ("user", userid), path)
    token = config.users[userid].tokens.get(name)
    if token is None:
        return {}
    owners = privileges(config, userid, path)
    if not token.privsep:
        return owners
    own = _granted(config, ("token", identity), path)
    return {privilege: flag & owners[privilege] for privilege, flag in own.items() if privilege in owners}


def _granted(config, holder, path):
    roles = _roles(config, holder, path)
    for pool in _pools_holding(config, path):
        roles = dict.fromkeys(_roles(config, holder, f"/pool/{pool}"), 0) | roles
    if "NoAccess" in roles:
        return {}
    granted = {}
    for role in sorted(roles, key=roles.get):
        granted.update(dict.fromkeys(config.roles[role], roles[role]))
    return granted


def _pools_holding(config, path):
    kind, _, name = path[1:].partition("/")
    if kind == "vms" and name.isdecimal() and int(name) in config.pool_of:
        return [config.pool_of[int(name)]]
    return config.pools_with_storage.get(name, ()) if kind == "storage" else ()


def _roles(config, holder, path):
    """The deepest level that grants anything replaces all above it, and there a user's own roles hide the groups'."""
    groups = [("group", name) for name in sorted(config.groups_of.get(holder[1], ()))]
    level = path
    while True:
        if grants := config.acl.get(level):
            for holders in ([holder], groups):
                offered = [item for each in holders for item in grants.get(each, {}).items()]
                if roles := {role: flag for role, flag in offered if flag or level == path}:
                    return roles
        if level == "/":
            return {}
        level = level.rpartition("/")[0] or "/"


def perm(path, names, *options):
    return ["perm", path, names.split(), *options]


def any_perm(path, names):
    return perm(path, names, "any", 1)


class Caller:
    """An authenticated user or token."""

    def __init__(self, config, identity):
        self.config = config
        self.identity = identity
        # Not even root's own tokens count as root.
        self.is_root = identity == ROOT

    def can(self, path, *names):
        """Whether the caller has any of these privileges."""
        held = privileges(self.config, self.identity, path)
        return any(name in held for name in names)

    def require(self, path, *names):
        if not self.can(path, *names):
            raise forbidden(f"{path}, {'|'.join(names)}")

    def require_on_guest(self, vmid, pool, *names):
        if not (pool and self.can(f"/pool/{pool}", *names)):
            self.require(f"/vms/{vmid}", *names)

    def may_modify(self, path):
        return self.can(path, *_modifying(path))

    def require_modify(self, path):
        self.require(path, *_modifying(path))

    def users_in_reach(self, *names):
        groups = [group for name, group in self.config.groups.items() if self.can(f"/access/groups/{name}", *names)]
        return set().union(*(group.members for group in groups))

    def passes(self, check, params, quiet=False):
        """Evaluate a check written as in Proxmox's schema. Unless quiet, a failure that has a name raises it."""
        kind, *rest = check
        if kind == "and":
            return all(self.passes(each, params) for each in rest)
        if kind == "or":
            return any(self.passes(each, params, quiet=True) for each in rest)
        if kind == "perm":
            return self._has(params, quiet, *rest)
        if kind == "perm-modify":
            path = normalize(str(params.get("path", "")))
            if path:
                self.require_modify(path)
            return bool(path)
        userid = str(params.get("userid", ""))
        if kind == "userid-group":
            return self._manages(userid, split_list(params.get("groups")), *rest)
        realm = realm_of(userid)
        if rest == ["self"]:
            return userid == self.identity
        return self._has(params, quiet, f"/access/realm/{realm}", rest)

    def _has(self, params, quiet, template, names, option=None, value=None):
        if option == "require_param" and value not in params:
            return False
        path = normalize(re.sub(r"\{(\w+)\}", lambda match: str(params.get(match[1], "")), template))
        for alternatives in [names] if option == "any" else [[name] for name in names]:
            if not (path and self.can(path, *alternatives)):
                if quiet:
                    return False
                raise forbidden(f"{path}, {'|'.join(alternatives)}")
        return True

    def _manages(self, userid, groups, names, _option=None, mode=None):
        if mode != "create" and userid not in self.config.users:
            return False
        if self.can("/access/groups", *names):
            return True
        if mode:
            for path in [f"/access/groups/{group}" for group in groups] or ["/access/groups"]:
                self.require(path, *names)
        return mode == "create" or userid in self.users_in_reach(*names)


def _modifying(path):
    kind, _, name = path[1:].partition("/")
    stand_in = name and _STANDS_IN_FOR_MODIFY.get(kind)
    return ["Permissions.Modify", stand_in] if stand_in else ["Permissions.Modify"]
