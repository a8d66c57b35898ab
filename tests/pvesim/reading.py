"""How pveproxy reads a request's target, credential and body (PVE::APIServer::AnyEvent)."""

import json
import re
from urllib.parse import unquote, unquote_plus

from .params import NULL

FORM, JSON, MULTIPART = "application/x-www-form-urlencoded", "application/json", "multipart/form-data"
_CHUNK = 1024 * 1024


def split_path(path):
    """The format and the route of a path that is already percent-decoded. The format is None if it has none."""
    match = re.match(r"/api2/+([a-z][a-z0-9]+)(/.*)?$", path)
    return (match[1], match[2] or "/") if match else (None, path)


def media_type(header):
    return re.split(r"\s*[;,]\s*", header or "")[0]


def credential(headers):
    """The ticket and the token, of which at most one is given."""
    cookie, authorization = (", ".join(headers.get_all(name, ())) for name in ("Cookie", "Authorization"))
    ticket = _named(cookie, "PVEAuthCookie") or _named(authorization, "PVEAuthCookie")
    return ticket, None if ticket else _named(authorization, "PVEAPIToken")


def _named(header, name):
    match = re.search(rf"(?:^|\s){name}[= ]([^;]*)", header)
    return unquote(match[1]) if match else None


def form(text):
    params = {}
    for pair in filter(None, re.split("[&;]", text)):
        name, *values = map(unquote_plus, pair.split("="))
        value, old = values[0] if values else NULL, params.get(name, NULL)
        if value is not NULL and old is not NULL:
            value = [*old, value] if isinstance(old, list) else [old, value]
        params[name] = value
    return params


def body_params(body, media):
    if media != JSON:
        return form(body.decode(errors="replace"))
    return {name: _from_json(value) for name, value in json.loads(body).items()}


def _from_json(value):
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    return NULL if value is None else value


def upload(stream, length, boundary):
    """The fields before the file, and the file's size. Its content is dropped."""
    head = stream.read(min(length, 4096))
    left = length - len(head)
    while left and (chunk := stream.read(min(left, _CHUNK))):
        left -= len(chunk)
    file = re.search(rb'name="filename"; filename="([^"]+)".*?\r\n\r\n', head, re.DOTALL)
    if left or not file:
        raise ValueError("upload failed")
    fields = re.findall(r'name="(content|checksum|checksum-algorithm)"\r\n\r\n(.*?)\r\n', head[: file.start()].decode())
    return {**dict(fields), "filename": file[1].decode()}, length - file.end() - len(f"\r\n--{boundary}--\r\n")
