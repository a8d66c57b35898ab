"""user.cfg: users, tokens, groups, pools, roles and ACLs, written whole or not at all, and limited in size."""

from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from .errors import ApiError
from .privileges import BUILT_IN_ROLES

ROOT = "root@pam"
MAX_BYTES = 1024 * 1024
# A larger file can still be written, but no daemon can read it again.
MAX_READABLE_BYTES = MAX_BYTES - 24
_UNESCAPED = "".join(chr(code) for code in range(0x20, 0x7F) if chr(code) not in "%:")


@dataclass(frozen=True)
class Token:
    secret: str
    privsep: int = 1
    expire: int = 0
    comment: str = ""


@dataclass(frozen=True)
class User:
    enable: int = 1
    expire: int = 0
    firstname: str = ""
    lastname: str = ""
    email: str = ""
    comment: str = ""
    keys: str = ""
    password: str | None = None
    tokens: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Group:
    comment: str = ""
    members: frozenset = frozenset()


@dataclass(frozen=True)
class Pool:
    comment: str = ""
    vms: frozenset = frozenset()
    storage: frozenset = frozenset()


def stored(text):
    """What a comment reads back as: outer spaces are lost, and Perl takes "0" for nothing."""
    return "" if text == "0" else text.strip(" ")


def _escape(text):
    return quote(text, safe=_UNESCAPED)


def _user_lines(userid, user):
    names = f"{_escape(user.firstname)}:{_escape(user.lastname)}"
    yield f"user:{userid}:{user.enable}:{user.expire}:{names}:{user.email}:{_escape(user.comment)}:{user.keys}:"
    for name, token in user.tokens.items():
        yield f"token:{userid}!{name}:{token.expire}:{token.privsep}:{_escape(token.comment)}:"


def _group_lines(name, group):
    yield f"group:{name}:{','.join(group.members)}:{_escape(group.comment)}:"


def _pool_lines(name, pool):
    yield f"pool:{name}:{_escape(pool.comment)}:{','.join(map(str, pool.vms))}:{','.join(pool.storage)}:"


def _role_lines(name, privileges):
    yield f"role:{name}:{','.join(privileges)}:"


def _acl_lines(path, grants):
    """Holders of the same roles on a path share one line."""
    holders = defaultdict(list)
    for (kind, name), roles in grants.items():
        for propagate in set(roles.values()):
            listed = ",".join(sorted(role for role, flag in roles.items() if flag == propagate))
            holders[propagate, listed].append(f"@{name}" if kind == "group" else name)
    for (propagate, listed), names in holders.items():
        yield f"acl:{propagate}:{path}:{','.join(names)}:{listed}:"


_LINES = {"users": _user_lines, "groups": _group_lines, "pools": _pool_lines, "roles": _role_lines, "acl": _acl_lines}


class UserConfig:
    """Entries are never changed in place: `put` replaces them, which keeps the size and the indexes true."""

    def __init__(self):
        self.users, self.groups, self.pools = {}, {}, {}
        self.roles = dict(BUILT_IN_ROLES)
        self.acl = {}  # path -> (type, id) -> role -> propagate
        self.pool_of = {}
        self.pools_with_storage = defaultdict(set)
        self.groups_of = defaultdict(set)
        self.permission_cache = defaultdict(dict)  # path -> identity -> privileges
        self.size = 4  # the empty lines between the sections
        self.version = 0
        self._sizes = {}
        self._undo = None

    @property
    def entries(self):
        return len(self._sizes)

    def put(self, table, key, entry):
        """Set one entry, or remove it when given None."""
        entries = getattr(self, table)
        old = entries.get(key)
        self.version += 1
        if self._undo is not None:
            self._undo.append((table, key, old))
        if entry is None:
            entries.pop(key, None)
        else:
            entries[key] = entry
        self.size -= self._sizes.pop((table, key), 0)
        if entry is not None:
            self._sizes[table, key] = sum(len(line.encode()) + 1 for line in _LINES[table](key, entry))
            self.size += self._sizes[table, key]
        if table == "pools":
            self._index_pool(key, old or Pool(), entry or Pool())
            return
        if table == "groups":
            _reindex(self.groups_of, key, (old or Group()).members, (entry or Group()).members)
        self.permission_cache.clear()

    def change(self, table, key, **fields):
        self.put(table, key, replace(getattr(self, table)[key], **fields))

    def _index_pool(self, name, old, new):
        if (old.vms, old.storage) == (new.vms, new.storage):
            return
        for vmid in old.vms - new.vms:
            del self.pool_of[vmid]
        self.pool_of.update(dict.fromkeys(new.vms - old.vms, name))
        _reindex(self.pools_with_storage, name, old.storage, new.storage)
        for vmid in old.vms ^ new.vms:
            self.permission_cache.pop(f"/vms/{vmid}", None)
        for storage in old.storage ^ new.storage:
            self.permission_cache.pop(f"/storage/{storage}", None)

    @contextmanager
    def transaction(self):
        self._undo = undo = []
        try:
            yield
            if self.size > MAX_BYTES:
                raise ApiError("unable to write '/etc/pve/user.cfg.tmp.92' - File too large")
        except ApiError:
            self._undo = None
            for step in reversed(undo):
                self.put(*step)
            raise
        finally:
            self._undo = None

    def leave_pool(self, vmid):
        if pool := self.pool_of.get(vmid):
            self.change("pools", pool, vms=self.pools[pool].vms - {vmid})

    def join_pool(self, vmid, pool):
        self.leave_pool(vmid)
        self.change("pools", pool, vms=self.pools[pool].vms | {vmid})

    def drop_path(self, path):
        below = path + "/"
        for each in [each for each in self.acl if each == path or each.startswith(below)]:
            self.put("acl", each, None)

    def drop_holders(self, holders):
        for path, grants in list(self.acl.items()):
            if any(holder in grants for holder in holders):
                self.set_grants(path, {holder: roles for holder, roles in grants.items() if holder not in holders})

    def set_grants(self, path, grants):
        kept = {holder: roles for holder, roles in grants.items() if roles and holder != ("user", ROOT)}
        self.put("acl", path, kept or None)


def _reindex(index, name, old, new):
    for member in old - new:
        index[member].discard(name)
    for member in new - old:
        index[member].add(name)
