"""Proxmox's named formats, lists and sizes."""

import re

from .errors import ApiError
from .privileges import PRIVILEGES

KIB, MIB, GIB, TIB = (1024**power for power in range(1, 5))
UNITS = {"T": TIB, "G": GIB, "M": MIB, "K": KIB}
NAME = r"[A-Za-z0-9._-]+"
STORAGE_ID = r"[A-Za-z][A-Za-z0-9._-]*[A-Za-z0-9]"
DNS_LABEL = r"[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?"
SIZE = r"(\d+(?:\.\d+)?)(?:([KMGT])(?:iB)?)?"
TOKEN_NAME = r"[A-Za-z][A-Za-z0-9._-]+"
USER_ID = rf"[^\s:/]+@{TOKEN_NAME}"
TOKEN_ID = re.compile(rf"({USER_ID})!({TOKEN_NAME})")


def split_list(text):
    return [item for item in re.split(r"[,;\s\0]+", str(text or "")) if item]


def parse_size(text):
    number, unit = re.fullmatch(SIZE, text).groups()
    return int(float(number) * UNITS[unit]) if unit else int(float(number))


def format_size(size):
    return next((f"{size // factor}{unit}" for unit, factor in UNITS.items() if size % factor == 0), str(size))


def round_up(size, unit):
    return int(-(-size // unit) * unit)


def split_token(identity):
    """Return the user and the token's name, which is None for a user."""
    match = "!" in identity and TOKEN_ID.fullmatch(identity)
    return match.groups() if match else (identity, None)


def realm_of(userid):
    try:
        _user_id(userid)
    except ValueError as error:
        raise ApiError(str(error)) from None
    return userid.rpartition("@")[2]


def _matching(pattern, complaint):
    compiled = re.compile(pattern)

    def check(text):
        if not compiled.fullmatch(text):
            raise ValueError(complaint.format(text))

    return check


def _user_id(text):
    if len(text) < 3:
        raise ValueError(f"user name '{text}' is too short")
    if len(text) > 64:
        raise ValueError(f"user name '{text}' is too long ({len(text)} > 64)")
    if not re.fullmatch(USER_ID, text):
        raise ValueError(f"value '{text}' does not look like a valid user name")


def _pool_id(text):
    if text.count("/") > 2:
        raise ValueError(f"pool name '{text}' nested too deeply (max levels = 3)")
    if not re.fullmatch(rf"{NAME}(/{NAME})*", text):
        raise ValueError(f"pool name '{text}' contains invalid characters")


def _storage_id(text):
    if len(text) < 2:
        raise ValueError(f"storage ID '{text}' cannot be shorter than 2 characters")
    if not re.fullmatch(STORAGE_ID, text):
        raise ValueError(f"storage ID '{text}' contains illegal characters")


FORMATS = {
    "disk-size": _matching(SIZE, "value does not look like a valid disk size: {}"),
    "dns-name": _matching(rf"({DNS_LABEL}\.)*{DNS_LABEL}", "value does not look like a valid DNS name"),
    "email-opt": _matching(r"([\w+~.-]+@[\w.-]+)?", "value does not look like a valid email address"),
    "pve-configid": _matching(r"[A-Za-z][\w-]+", "invalid configuration ID '{}'"),
    "pve-groupid": _matching(NAME, "group name '{}' contains invalid characters"),
    "pve-node": _matching(DNS_LABEL, "value does not look like a valid node name"),
    "pve-poolid": _pool_id,
    "pve-priv": _matching("|".join(map(re.escape, PRIVILEGES)), "invalid privilege '{}'"),
    "pve-roleid": _matching(NAME, "role name '{}' contains invalid characters"),
    "pve-storage-content": _matching(
        "images|rootdir|vztmpl|iso|backup|snippets|import|none", "invalid content type '{}'"
    ),
    "pve-storage-id": _storage_id,
    "pve-storage-path": _matching(r"/[^;()]+", "value does not look like a valid absolute path"),
    "pve-tag": _matching(r"\w[\w+.-]*", "invalid characters in tag"),
    "pve-tokenid": _matching(TOKEN_ID.pattern, "value '{}' does not look like a valid token ID"),
    "pve-userid": _user_id,
    "pve-vmid": _matching(r"[1-9][0-9]{2,8}", "value does not look like a valid VM ID"),
    "pve-volume-id-or-qm-path": _matching(rf"none|cdrom|/.*|{STORAGE_ID}:.+", "unable to parse volume ID '{}'"),
}
