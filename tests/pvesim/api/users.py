"""Users, their tokens, and groups."""

from dataclasses import replace

from ..errors import ApiError, EarlyError, invalid
from ..formats import realm_of, split_list
from ..permissions import any_perm, perm
from ..routing import route, user_cfg
from ..usercfg import ROOT, Group, Token, User, stored

USER = "/access/users/{userid}"
TOKEN = USER + "/token/{tokenid}"
GROUP = "/access/groups/{groupid}"
TEXTS = ("firstname", "lastname", "email", "comment", "keys")
FIELDS = """comment[..2048] email[..254]@email-opt enable:b expire:i(0..) firstname[..1024] lastname[..1024] keys
    groups@pve-groupid-list"""
TOKEN_FIELDS = "comment expire:i(0..) privsep:b"
IN_REALM = ["userid-param", "Realm.AllocateUser"]
MANAGER = ["userid-group", ["User.Modify"]]
OWNER = ["or", ["userid-param", "self"], MANAGER]
GROUP_ADMIN = perm("/access/groups", "Group.Allocate")


def _describe(user):
    texts = {key: getattr(user, key) for key in TEXTS if getattr(user, key)}
    return {"enable": user.enable, "expire": user.expire, **texts}


def _describe_token(token):
    return {"privsep": token.privsep, "expire": token.expire} | ({"comment": token.comment} if token.comment else {})


def _tokens(user):
    return [{"tokenid": name, **_describe_token(token)} for name, token in sorted(user.tokens.items())]


def _fields(call):
    return call.pick("enable", "expire", "password") | {key: stored(text) for key, text in call.pick(*TEXTS).items()}


def _set_groups(config, userid, wanted):
    for name in wanted:
        if name not in config.groups:
            raise ApiError(f"no such group '{name}'")
    for name in config.groups_of[userid] ^ set(wanted):
        config.change("groups", name, members=config.groups[name].members ^ {userid})


def entries_for(call, userid):
    """Only creating a user and logging in heed a realm's `case-sensitive`."""
    if int(call.cluster.realms.get(userid.rpartition("@")[2], {}).get("case-sensitive", 1)):
        return [userid] if userid in call.config.users else []
    return [entry for entry in call.config.users if entry.lower() == userid.lower()]


@route("GET /access/users", "enabled:b full:b")
def list_users(call):
    config, names = call.config, ("User.Modify", "Sys.Audit")
    visible = config.users if call.can("/access/groups", *names) else call.users_in_reach(*names) | {call.identity}
    entries = []
    for userid, user in sorted(config.users.items()):
        if userid not in visible or call.get("enabled", user.enable) != user.enable:
            continue
        entry = {"userid": userid, **_describe(user)}
        if realm := call.cluster.realms.get(userid.rpartition("@")[2]):
            entry["realm-type"] = realm["type"]
        if call.get("full"):
            entry |= {"groups": ",".join(sorted(config.groups_of[userid])), "tokens": _tokens(user) or None}
        entries.append(entry)
    return entries


@route(
    "POST /access/users",
    f"userid![..64]@pve-userid password[8..64] {FIELDS}",
    ["and", IN_REALM, [*MANAGER, "groups_param", "create"]],
    writes=user_cfg("create user"),
)
def create_user(call):
    userid = call["userid"]
    if entries := entries_for(call, userid):
        raise ApiError(f"user '{entries[0]}' already exists")
    if "password" in call.params and realm_of(userid) not in ("pam", "pve"):
        raise ApiError(f"can't set password on auth type '{realm_of(userid)}'")
    call.config.put("users", userid, User(**_fields(call)))
    _set_groups(call.config, userid, split_list(call.get("groups")))


@route(f"GET {USER}", check=["userid-group", ["User.Modify", "Sys.Audit"]])
def read_user(call):
    user = call.config.users[call["userid"]]
    tokens = {name: _describe_token(token) for name, token in user.tokens.items()}
    return _describe(user) | {"groups": sorted(call.config.groups_of[call["userid"]]), "tokens": tokens or None}


@route(f"PUT {USER}", f"append:b^groups {FIELDS}", [*MANAGER, "groups_param", "update"], writes=user_cfg("update user"))
def update_user(call):
    config, userid = call.config, call["userid"]
    config.change("users", userid, **_fields(call))
    if "groups" in call.params:
        _set_groups(
            config, userid, [*split_list(call["groups"]), *(config.groups_of[userid] if call.get("append") else ())]
        )


@route(f"DELETE {USER}", check=["and", IN_REALM, MANAGER], writes=user_cfg("delete user"))
def delete_user(call):
    config, userid = call.config, call["userid"]
    user = config.users[userid]
    config.drop_holders({("user", userid), *(("token", f"{userid}!{name}") for name in user.tokens)})
    _set_groups(config, userid, [])
    # root@pam comes back whenever the file is read, but without its tokens.
    config.put("users", userid, User(password=user.password) if userid == ROOT else None)


def _token(call):
    token = call.config.users[call["userid"]].tokens.get(call["tokenid"])
    if token is None:
        raise EarlyError(f"no such token '{call['tokenid']}' for user '{call['userid']}'")
    return token


def _put_token(call, token):
    tokens = call.config.users[call["userid"]].tokens | {call["tokenid"]: token}
    call.config.change("users", call["userid"], tokens={name: each for name, each in tokens.items() if each})


def _echo(call):
    """Proxmox hands back the parameters as it got them, as text."""
    return {key: str(value) for key, value in call.pick("comment", "expire", "privsep").items()}


@route(f"GET {USER}/token", check=OWNER)
def list_tokens(call):
    return _tokens(call.config.users[call["userid"]])


@route(f"GET {TOKEN}", check=OWNER)
def read_token(call):
    return _describe_token(_token(call))


@route(f"POST {TOKEN}", TOKEN_FIELDS, OWNER, writes=user_cfg("generating token"))
def create_token(call):
    if call["tokenid"] in call.config.users[call["userid"]].tokens:
        raise invalid({"tokenid": "Token already exists."})
    token = Token(call.cluster.new_uuid(), **call.pick("comment", "expire", "privsep"))
    _put_token(call, token)
    name = f"{call['userid']}!{call['tokenid']}"
    return {"full-tokenid": name, "value": token.secret, "info": {"privsep": 1} | _echo(call)}


@route(f"PUT {TOKEN}", f"{TOKEN_FIELDS} delete regenerate:b", OWNER, writes=user_cfg("updating token info"))
def update_token(call):
    token = replace(_token(call), **call.pick("comment", "expire", "privsep"))
    if "comment" in split_list(call.get("delete")):
        token = replace(token, comment="")
    reply = _describe_token(token) | _echo(call)
    if call.get("regenerate"):
        token = replace(token, secret=call.cluster.new_uuid())
        reply |= {"full-tokenid": f"{call['userid']}!{call['tokenid']}", "value": token.secret}
    _put_token(call, token)
    return reply


@route(f"DELETE {TOKEN}", check=OWNER, writes=user_cfg("deleting token"))
def delete_token(call):
    _token(call)
    _put_token(call, None)
    call.config.drop_holders({("token", f"{call['userid']}!{call['tokenid']}")})


def _group(call):
    if call["groupid"] not in call.config.groups:
        raise ApiError(f"group '{call['groupid']}' does not exist")
    return call.config.groups[call["groupid"]]


def _comment(group):
    return {"comment": group.comment} if group.comment else {}


@route("GET /access/groups")
def list_groups(call):
    return [
        {"groupid": name, "users": ",".join(sorted(group.members)), **_comment(group)}
        for name, group in call.config.groups.items()
        if call.can(f"/access/groups/{name}", "User.Modify", "Sys.Audit", "Group.Allocate")
    ]


@route("POST /access/groups", "groupid!@pve-groupid comment", GROUP_ADMIN, writes=user_cfg("create group"))
def create_group(call):
    if call["groupid"] in call.config.groups:
        raise ApiError(f"group '{call['groupid']}' already exists")
    call.config.put("groups", call["groupid"], Group(stored(call.get("comment", ""))))


@route(f"GET {GROUP}", check=any_perm("/access/groups", "Sys.Audit Group.Allocate"))
def read_group(call):
    group = _group(call)
    return {"members": sorted(group.members), **_comment(group)}


@route(f"PUT {GROUP}", "comment", GROUP_ADMIN, writes=user_cfg("update group"))
def update_group(call):
    comment = call.get("comment", _group(call).comment)
    call.config.change("groups", call["groupid"], comment=stored(comment))


@route(f"DELETE {GROUP}", check=GROUP_ADMIN, writes=user_cfg("delete group"))
def delete_group(call):
    _group(call)
    call.config.put("groups", call["groupid"], None)
    call.config.drop_holders({("group", call["groupid"])})
