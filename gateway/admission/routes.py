# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The class of every write route of the API. One that is not listed is refused."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import partial
from itertools import product
from typing import NamedTuple

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._pve.pricing.operations import GUEST, OPERATIONS, VM
from . import translate


class RouteClass(StrEnum):
    LOGIN = "login"  # needs no credential, so nothing is known of the caller
    FREE = "free"  # adds nothing to any guest
    PRICED = "priced"
    REFUSED = "refused"  # can add something, and it cannot be known how much


_PRICED: Mapping[str, translate.Translator] = {
    **{route: partial(translate.one_request, name) for name, each in OPERATIONS.items() for route in each.routes},
    # These are an operation only under another name, with some parameters, or for several guests.
    f"PUT {VM}/unlink": translate.unlink,
    f"POST {GUEST}/status/resume": translate.resume,
    f"POST {GUEST}/status/reboot": translate.reboot,
    f"POST {VM}/status/suspend": translate.suspend,
    "POST /nodes/{node}/vzdump": translate.backup,
    "POST /nodes/{node}/startall": translate.bulk_start,
    "POST /nodes/{node}/migrateall": translate.bulk_migrate,
    "POST /nodes/{node}/suspendall": translate.bulk_suspend,
    "POST /cluster/bulk-action/guest/start": translate.bulk_start,
    "POST /cluster/bulk-action/guest/migrate": translate.bulk_migrate,
    "POST /cluster/bulk-action/guest/suspend": translate.bulk_suspend,
    "POST /cluster/ha/resources": translate.ha_add,
    "PUT /cluster/ha/resources/{sid}": translate.ha_change,
    "POST /cluster/ha/resources/{sid}/(migrate|relocate)": translate.ha_migrate,
    "PUT /pools(|/{poolid})": translate.change_pool,
}

_REFUSED = {
    f"POST {VM}/monitor": "a monitor command can plug in CPUs, memory and disks",
    f"POST {GUEST}/mtunnel": "it lets another cluster make a guest here",
    f"POST {GUEST}/remote_migrate": "it makes a guest on any cluster, this one included",
    "POST /nodes/{node}/execute": "it runs any other calls",
    "POST /nodes/{node}/storage/{storage}/content/{volume...}": "it copies a volume to any guest",
    "POST /cluster/replication": "it copies a guest's disks to another node, where they are not counted",
}

_LOGINS = "POST /access/(ticket|vncticket|openid/auth-url|openid/login)"

_FREE_ON_GUESTS = f"""
    DELETE {GUEST}(|/snapshot/{{snapname}})
    PUT {GUEST}/snapshot/{{snapname}}/config
    POST {GUEST}/(status/stop|status/shutdown|template|vncproxy|termproxy|spiceproxy)
    POST /nodes/{{node}}/lxc/{{vmid}}/status/suspend
    POST {VM}/(status/reset|dbus-vmstate|agent)
    POST {VM}/agent/(exec|file-write|fsfreeze-freeze|fsfreeze-status|fsfreeze-thaw|fstrim|ping|set-user-password)
    POST {VM}/agent/(shutdown|suspend-disk|suspend-hybrid|suspend-ram)
    PUT {VM}/(cloudinit|sendkey)
    POST {GUEST}/firewall/(aliases|ipset|rules)
    PUT {GUEST}/firewall/options
    PUT,DELETE {GUEST}/firewall/(aliases/{{name}}|ipset/{{name}}/{{cidr...}}|rules/{{pos}})
    POST,DELETE {GUEST}/firewall/ipset/{{name}}
"""
_FREE = """
    PUT /access/(acl|password|users/{userid}/unlock-tfa)
    POST /access/(domains|groups|roles|users|domains/{realm}/sync|tfa/{userid})
    PUT,DELETE /access/(domains/{realm}|groups/{groupid}|roles/{roleid}|users/{userid}|tfa/{userid}/{id})
    POST,PUT,DELETE /access/users/{userid}/token/{tokenid}
    POST,DELETE /pools
    DELETE /pools/{poolid}
    POST /storage
    PUT,DELETE /storage/{storage}

    POST /cluster/(acme/account|acme/plugins|backup|ha/groups|ha/rules|qemu/custom-cpu-models)
    PUT,DELETE /cluster/(acme/account|acme/plugins|backup|ha/groups|ha/rules|qemu/custom-cpu-models|replication)/{id}
    POST /cluster/(bulk-action/guest/shutdown|ceph/restart-bulk|config|config/join|ha/status/arm-ha|ha/status/disarm-ha)
    PUT /cluster/(options|ceph/flags|ceph/flags/{flag}|firewall/options|sdn)
    DELETE /cluster/ha/resources/{sid}
    POST,DELETE /cluster/(config/nodes/{node}|firewall/groups/{group}|firewall/ipset/{name}|sdn/lock)
    POST /cluster/firewall/(aliases|groups|ipset|rules)
    PUT,DELETE /cluster/firewall/(aliases/{name}|groups/{group}/{pos}|ipset/{name}/{cidr...}|rules/{pos})
    POST,PUT,DELETE /cluster/(jobs/realm-sync|metrics/server)/{id}
    POST /cluster/mapping/(dir|pci|usb)
    PUT,DELETE /cluster/mapping/(dir|pci|usb)/{id}
    POST /cluster/notifications/(matchers|targets/{name}/test)
    PUT,DELETE /cluster/notifications/matchers/{name}
    POST /cluster/notifications/endpoints/(gotify|sendmail|smtp|webhook)
    PUT,DELETE /cluster/notifications/endpoints/(gotify|sendmail|smtp|webhook)/{name}
    POST /cluster/sdn/(controllers|dns|ipams|vnets|zones|fabrics/fabric|fabrics/node/{fabric}|rollback)
    PUT,DELETE /cluster/sdn/(controllers|dns|ipams|vnets|zones|fabrics/fabric|fabrics/node/{fabric})/{id}
    POST /cluster/sdn/vnets/{vnet}/(subnets|firewall/rules)
    PUT,DELETE /cluster/sdn/vnets/{vnet}/(subnets|firewall/rules)/{id}
    PUT /cluster/sdn/vnets/{vnet}/firewall/options
    POST,PUT,DELETE /cluster/sdn/vnets/{vnet}/ips

    POST /nodes/{node}/(aplinfo|apt/update|hosts|status|stopall|wakeonlan|termproxy|vncshell|spiceshell)
    PUT /nodes/{node}/(config|dns|time|firewall/options|disks/wipedisk)
    POST,PUT /nodes/{node}/apt/repositories
    POST,PUT,DELETE /nodes/{node}/(network|subscription|certificates/acme/certificate)
    POST,DELETE /nodes/{node}/(certificates/custom|ceph/fs/{id}|ceph/mds/{id}|ceph/mgr/{id}|ceph/mon/{id})
    POST /nodes/{node}/ceph/(init|osd|pool|restart|restart-bulk|start|stop|osd/{id}/in|osd/{id}/out|osd/{id}/scrub)
    PUT,DELETE /nodes/{node}/(ceph/pool|firewall/rules|network)/{id}
    POST /nodes/{node}/(firewall/rules|replication/{id}/schedule_now)
    POST /nodes/{node}/disks/(directory|initgpt|lvm|lvmthin|zfs)
    DELETE /nodes/{node}/(ceph/osd|disks/directory|disks/lvm|disks/lvmthin|disks/zfs|tasks)/{id}
    POST /nodes/{node}/services/{service}/(reload|restart|start|stop)
    POST /nodes/{node}/storage/{storage}/(upload|download-url|oci-registry-pull)
    DELETE /nodes/{node}/storage/{storage}/prunebackups
    PUT,DELETE /nodes/{node}/storage/{storage}/content/{volume...}
"""
_LINE = re.compile(r"((?:POST|PUT|DELETE)(?:,(?:POST|PUT|DELETE))*) +(/(?!api2/)\S+)")


class WriteRoute(NamedTuple):
    method: str
    template: tuple[str, ...]
    route_class: RouteClass
    translator: translate.Translator | None = None
    why: str = ""  # it is refused

    def values_in(self, segments: Sequence[str]) -> dict[str, str] | None:
        """The path's variables, or None if it is another route's."""
        size = len(self.template)
        if len(segments) > size and self.template[-1].endswith("...}"):
            segments = [*segments[: size - 1], "/".join(segments[size - 1 :])]
        pairs = list(zip(self.template, segments, strict=False))
        if len(segments) != size or any(part != segment and part[:1] != "{" for part, segment in pairs):
            return None
        return {part.strip("{.}"): segment for part, segment in pairs if part[:1] == "{"}


UNKNOWN = WriteRoute("", (), RouteClass.REFUSED, why="it does not know this route")


class RouteTable:
    def __init__(self, more_free: Iterable[str] = ()) -> None:
        """An operator's free routes win over those that are refused, and never over those that are priced."""
        free = [*more_free, *filter(str.strip, (_FREE_ON_GUESTS + _FREE).splitlines())]
        self.routes = [
            *(route for line, how in _PRICED.items() for route in _routes(line, RouteClass.PRICED, translator=how)),
            *_routes(_LOGINS, RouteClass.LOGIN),
            *(route for line in free for route in _routes(line, RouteClass.FREE)),
            *(route for line, why in _REFUSED.items() for route in _routes(line, RouteClass.REFUSED, why=why)),
        ]

    def find(self, method: str, segments: Sequence[str]) -> tuple[WriteRoute, dict[str, str]]:
        for route in self.routes:
            if route.method == method and (values := route.values_in(segments)) is not None:
                return route, values
        return UNKNOWN, {}


def _routes(
    line: str, route_class: RouteClass, translator: translate.Translator | None = None, why: str = ""
) -> Iterator[WriteRoute]:
    match = _LINE.fullmatch(line.strip())
    if match is None:
        raise QuotaError(f"{line!r} is no route. Write it like 'POST /nodes/{{node}}/qemu/{{vmid}}/monitor'")
    choices = [piece.split("|") for piece in re.split(r"[()]", match[2])]
    for method, *pieces in product(match[1].split(","), *choices):
        yield WriteRoute(method, tuple("".join(pieces).strip("/").split("/")), route_class, translator, why)
