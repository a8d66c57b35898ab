"""A class whose students each clone the template and then start the clone, all arriving within 3 s.

For a part of it: python -m tests.benchmarks.classroom --students 100 --variant group --route gateway --latency flat
"""

import argparse
import re
from collections import Counter

from tests.benchmarks import campus, crowd, proxies
from tests.benchmarks.campus import READ, READER, ROUTES, TEMPLATE, Campus, record
from tests.pvesim.latency import MODELS

STUDENTS, ARRIVAL_SECONDS, FIRST_VMID = 300, 3, 1000
VARIANTS = {
    "running": "with `running` limits",
    "group": "under one group budget",
    "project": "in one project",
    "capacity": "with node capacity",
    "half": "under a budget that fits half",
}


def running(guests):
    return {"running": {"cores": guests, "memory-mib": 1024 * guests}}


def policy_of(variant, users):
    if variant == "project":
        return {"projects": {"course": record(len(users), members=users, **running(len(users)))}}
    policy = {"defaults": record(2, **running(1)), "users": users}
    if fits := {"group": len(users), "half": len(users) // 2}.get(variant):
        policy["groups"] = {"course": {"members": users, "cores": fits, "memory-mib": 1024 * fits, **running(fits)}}
    return policy


def lesson(variant, size, routes, latency, detail):
    users = campus.students(size)
    cluster = campus.provisioned(users, policy_of(variant, users), capacity=variant == "capacity")
    logins, reader = [campus.login(cluster, user) for user in users], campus.login(cluster, READER)

    async def work(student, number):
        vmid, pool = FIRST_VMID + number, "uq-course" if variant == "project" else f"uq-s{number}"
        await student.task(f"/nodes/node1/qemu/{TEMPLATE}/clone", newid=vmid, pool=pool)
        await student.task(f"/nodes/node1/qemu/{vmid}/status/start")

    yield f"{size} students {VARIANTS[variant]}, {latency} latency:"
    direct = None
    for route in dict.fromkeys(["direct", *routes]):
        with Campus(cluster, route, latency) as site:
            outcome = crowd.arrive(site.doors, logins, work, within=ARRIVAL_SECONDS, reader=reader, read=READ)
            direct = direct or outcome
            yield from described(route, site, outcome, direct, f"{site.running()} run", detail)


def described(route, site, outcome, direct, result, detail):
    holds, requests, calls = site.holds_left(), site.take_requests(), len(outcome.waits)
    figures = [
        result,
        f"{outcome.seconds:.1f} s, {outcome.seconds / direct.seconds:.2f} times direct",
        f"95% wait {crowd.percentile(outcome.waits, 0.95):.2f} s, longest {max(outcome.waits):.2f} s",
        f"{sum(wrote for _, wrote in requests) / calls:.2f} writes and {len(requests) / calls:.1f} requests a call",
        f"95% read {crowd.percentile(outcome.reads, 0.95):.3f} s",
    ]
    if site.gateways:
        figures.append(f"{max(campus.megabytes(each.process.pid) for each in site.gateways):.0f} MB")
        figures.append(f"{holds} holds left")
    yield f"  {route}: {'; '.join(figures)}"
    alike = Counter(text[:4] + re.sub(r"\d+", "N", text[4:]) for text in outcome.refusals)
    yield from (f"    {count} were told: {text[:200]}" for text, count in alike.most_common(3))
    if detail:
        ours = sum(campus.cpu_seconds(each.process.pid) for each in site.gateways)
        yield f"    CPU: the simulator {campus.cpu_seconds(site.simulator.pid):.1f} s, gateways {ours:.1f} s"
        yield campus.by_route(requests)


def run(size=STUDENTS, variants=VARIANTS, routes=None, models=MODELS, detail=False):
    """Only the first variant goes through nginx, to which they are all the same, and only if it is installed."""
    for number, variant in enumerate(variants):
        usual = [route for route in ROUTES if route != "nginx" or (proxies.NGINX and not number)]
        for latency in models:
            yield from lesson(variant, size, routes or usual, latency, detail)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.classroom", description=__doc__.splitlines()[0])
    parser.add_argument("--students", type=int, default=STUDENTS, metavar="N")
    parser.add_argument("--variant", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--route", nargs="+", choices=ROUTES, help="direct is always measured")
    campus.add_options(parser)
    options = parser.parse_args()
    for line in run(options.students, options.variant, options.route, options.models, options.detail):
        print(line, flush=True)
