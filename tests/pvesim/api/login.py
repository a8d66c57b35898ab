"""Realms, tickets and passwords."""

import base64
import re
import secrets

from ..errors import ApiError, forbidden
from ..formats import split_token
from ..permissions import any_perm, privileges
from ..routing import route
from .users import entries_for

_CAPABILITIES = {
    "access": ("/access/groups", r"User\.|Group\.|Permissions\."),
    "dc": ("/", r"Sys\.Audit|Sys\.Modify|SDN\."),
    "mapping": ("/mapping", r"Mapping\.|Permissions\."),
    "nodes": ("/nodes", r"Sys\.|Permissions\."),
    "sdn": ("/sdn", r"SDN\.|Permissions\."),
    "storage": ("/storage", r"Datastore\.|Permissions\."),
    "vms": ("/vms", r"VM\.|Permissions\."),
}


@route("GET /access/domains", public=True)
def list_realms(call):
    return [
        {"realm": name} | {key: realm[key] for key in ("type", "comment") if key in realm}
        for name, realm in call.cluster.realms.items()
    ]


@route("GET /access/domains/{realm}", "realm![..32]", any_perm("/access/realm", "Realm.Allocate Sys.Audit"))
def read_realm(call):
    if call["realm"] not in call.cluster.realms:
        raise ApiError(f"domain '{call['realm']}' does not exist")
    return dict(call.cluster.realms[call["realm"]])


@route(
    "POST /access/ticket",
    "username![..64] password! realm[..32] new-format:b otp tfa-challenge path[..64]^privs privs[..64]^path",
    public=True,
)
def log_in(call):
    cluster = call.cluster
    userid = f"{call['username']}@{call['realm']}" if call.get("realm") else call["username"]
    entries = entries_for(call, userid)
    userid = entries[0] if len(entries) == 1 else None
    user = call.config.users.get(userid)
    renewing = cluster.tickets.get(call["password"], [None])[0] == userid
    if not (user and cluster.may_log_in(userid) and (renewing or call["password"] == user.password)):
        raise ApiError("authentication failure", 401)
    signature = base64.b64encode(secrets.token_bytes(32)).decode()
    ticket, csrf = f"PVE:{userid}:{int(cluster.now):08X}::{signature}", secrets.token_hex(16)
    cluster.tickets[ticket] = userid, csrf
    capabilities = {
        area: {name: 1 for name in privileges(call.config, userid, path) if re.match(pattern, name)}
        for area, (path, pattern) in _CAPABILITIES.items()
    }
    return {"username": userid, "ticket": ticket, "CSRFPreventionToken": csrf, "cap": capabilities}


@route(
    "PUT /access/password",
    "userid![..64]@pve-userid password![8..64] confirmation-password[5..64]",
    [
        "or",
        ["userid-param", "self"],
        ["and", ["userid-param", "Realm.AllocateUser"], ["userid-group", ["User.Modify"]]],
    ],
)
def set_password(call):
    if split_token(call.identity)[1]:
        raise forbidden("URI '/access/password' not available with API token, need proper ticket.\n")
    call.config.change("users", call["userid"], password=call["password"])
