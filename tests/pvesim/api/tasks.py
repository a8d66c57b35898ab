"""Reading tasks."""

import re
from collections import Counter

from ..errors import invalid
from ..formats import split_list, split_token
from ..routing import VMID, Page, route

TASK = "/nodes/{node}/tasks/{upid}"
RECENT_PER_NODE = 25


def _describe(task):
    userid, token = split_token(task.identity)
    entry = {"upid": task.upid, "node": task.node, "type": task.type, "id": task.id, "user": userid}
    return entry | {"starttime": int(task.started)} | ({"tokenid": token} if token else {})


def _process(task):
    return {"pid": task.pid, "pstart": task.pstart}


def _outcome(task):
    return {"status": task.status, "endtime": int(task.ended)}


def _owns(call, task):
    return call.identity in (task.identity, split_token(task.identity)[0])


def _task(call):
    if not re.fullmatch(r"UPID:[^:]+(:[0-9A-Fa-f]{8,9}){3}:[^:\s]+:[^:\s]*:[^:\s]+:", call["upid"]):
        raise invalid({"upid": "unable to parse worker upid"})
    task = call.cluster.tasks.by_upid.get(call["upid"])
    if task is None or task.node != call["node"]:
        raise invalid({"upid": "no such task"})
    if not _owns(call, task):
        call.require(f"/nodes/{task.node}", "Sys.Audit")
    return task


@route(f"GET {TASK}/status")
def task_status(call):
    task = _task(call)
    status = {"status": "stopped", "exitstatus": task.status} if task.status else {"status": "running"}
    return _describe(task) | _process(task) | status


@route(f"GET {TASK}/log", "download:b limit:i(0..) start:i(0..)")
def task_log(call):
    lines = [{"n": number, "t": text} for number, text in enumerate(_task(call).log or ["no content"], 1)]
    return Page(lines, call.get("start", 0), call.get("limit", 50) or len(lines))


def _status_type(task):
    if task.status is None:
        return "unknown"
    return {"OK": "ok", "WARNINGS": "warning"}.get(task.status.partition(":")[0], "error")


def _is_wanted(call, task):
    types = ["warning", "error", "unknown"] if call.get("errors") else split_list(call.get("statusfilter", "").lower())
    return (
        task.node == call["node"]
        and call.get("source", "archive") in ("all", "archive" if task.status else "active")
        and str(call.get("vmid", task.id)) == task.id
        and call.get("typefilter", task.type) == task.type
        and call.get("userfilter", "").lower() in task.identity.lower()
        and call.get("since", 0) <= int(task.started) <= call.get("until", task.started)
        and (not types or _status_type(task) in types)
        and (call.can(f"/nodes/{task.node}", "Sys.Audit") or _owns(call, task))
    )


def _newest_first(call):
    return sorted(call.cluster.tasks.by_upid.values(), key=lambda task: (task.status is not None, -task.pid))


@route(
    "GET /nodes/{node}/tasks",
    f"""errors:b limit:i(0..) since:i source=archive|active|all start:i(0..) statusfilter typefilter until:i userfilter
    vmid{VMID}""",
)
def list_node_tasks(call):
    page = Page(
        [task for task in _newest_first(call) if _is_wanted(call, task)], call.get("start", 0), call.get("limit", 50)
    )
    page[:] = [_listed(task) | _process(task) for task in page]
    return page


def _listed(task):
    if task.status:
        return _describe(task) | _outcome(task)
    # Only here does a token's name stay in `user`.
    entry = _describe(task) | {"status": "RUNNING", "saved": "0", "user": task.identity}
    entry.pop("tokenid", None)
    return entry


@route("GET /cluster/tasks")
def list_cluster_tasks(call):
    auditor, listed, entries = call.can("/", "Sys.Audit"), Counter(), []
    for task in _newest_first(call):
        listed[task.node] += 1
        if (not task.status or listed[task.node] <= RECENT_PER_NODE) and (auditor or _owns(call, task)):
            state = _outcome(task) | {"saved": "1"} if task.status else {"pid": task.pid, "saved": "0"}
            entries.append(_describe(task) | state)
    return entries
