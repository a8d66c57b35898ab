"""What single calls cost through the gateway, and whether people who ask for `nextid` together all get a guest.

For a part of it: python -m tests.benchmarks.calls create start clone nextid --detail
"""

import argparse
import statistics

from tests.benchmarks import campus, classroom, crowd
from tests.benchmarks.campus import READ, READER, TEMPLATE, Campus, record, vm
from tests.pvesim.latency import MODELS

ROUNDS, USERS, GUESTS, TOGETHER = 5, 300, 3000, 30
VMS = "/nodes/node1/qemu"


def alone(title, cluster, call, latency, detail):
    """One person makes `call(number)`, a path and its parameters, a few times over. The first time warms up."""
    logins, reader = [campus.login(cluster, "s0@pve")], campus.login(cluster, READER)
    seconds = {}
    for route in ("direct", "gateway"):
        with Campus(cluster, route, latency) as site:
            counted = []

            async def work(person, _number, site=site, counted=counted):
                for number in range(ROUNDS + 1):
                    path, params = call(number)
                    await person.task(path, **params)
                    assert not site.holds_left()
                    counted.append(site.take_requests())

            outcome = crowd.arrive(site.doors, logins, work, within=0, reader=reader, read=READ)
        assert not outcome.refusals, outcome.refusals[0]
        seconds[route] = statistics.median(outcome.waits[1:])
    requests = counted[1]
    sent_on = next(index for index, (name, _) in enumerate(requests) if name.startswith("POST /nodes"))
    before = requests[: sent_on + 1]
    yield (
        f"{title}, {latency} latency: {seconds['gateway'] * 1000:.0f} ms, "
        f"{seconds['gateway'] / seconds['direct']:.1f} times direct; "
        f"{len(before)} requests and {sum(wrote for _, wrote in before)} writes until it is sent on, "
        f"{len(requests)} and {sum(wrote for _, wrote in requests)} until its task has ended"
    )
    if detail:
        yield campus.by_route(before)


def with_guests(count):
    """The first of many users has that many, the first of which is 200."""
    users = campus.students(USERS)
    guests = [vm(200 + number, "uq-s0") for number in range(count)]
    return campus.provisioned(users, {"defaults": record(40), "users": users}, guests)


def create(latency, detail):
    def call(number):
        return VMS, {"vmid": 500 + number, "pool": "uq-s0", "scsi0": "tank:1"}

    return alone("One create beside 20 guests", with_guests(19), call, latency, detail)  # and the one that warms up


def start(latency, detail):
    def call(number):
        return f"{VMS}/{200 + number}/status/start", {}

    return alone("A start that no limit concerns", with_guests(20), call, latency, detail)


def crowded():
    """Every guest runs but the first user's, which are 1000, 1300 and so on."""
    users = campus.students(USERS)
    guests = [
        vm(1000 + n, f"uq-s{n % USERS}", *([f"node{1 + n // USERS % 3}", "running"] if n % USERS else []))
        for n in range(GUESTS)
    ]
    return campus.provisioned(users, {"defaults": record(40), "users": users}, guests, capacity=True)


def clone(latency, detail):
    def call(number):
        return f"{VMS}/{TEMPLATE}/clone", {"newid": 500 + number, "pool": "uq-s0"}

    return alone(f"One clone among {GUESTS:,} guests, with node capacity", crowded(), call, latency, detail)


def capacity(latency, detail):
    def call(number):
        return f"{VMS}/{1000 + number * USERS}/status/start", {}

    return alone(f"One start among {GUESTS:,} guests, with node capacity", crowded(), call, latency, detail)


def nextid(latency, detail):
    async def work(person, number):
        vmid = await person.call("GET", "/cluster/nextid")
        await person.task(VMS, vmid=vmid, pool=f"uq-s{number}", scsi0="tank:1")

    users = campus.students(TOGETHER)
    cluster = campus.provisioned(users, {"defaults": record(2), "users": users})
    logins, reader = [campus.login(cluster, user) for user in users], campus.login(cluster, READER)
    yield f"{TOGETHER} take `nextid` and create, {latency} latency:"
    direct = None
    for route in ("direct", "gateway", "two-gateways"):
        with Campus(cluster, route, latency) as site:
            outcome = crowd.arrive(site.doors, logins, work, within=classroom.ARRIVAL_SECONDS, reader=reader, read=READ)
            direct = direct or outcome
            result = f"{TOGETHER - len(outcome.refusals)} succeed"
            yield from classroom.described(route, site, outcome, direct, result, detail)


ROWS = {row.__name__: row for row in (create, start, clone, capacity, nextid)}


def run(rows=ROWS, models=MODELS, detail=False):
    for row in rows:
        for latency in models:
            yield from ROWS[row](latency, detail)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.calls", description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="+", choices=ROWS)
    campus.add_options(parser)
    for line in run(**vars(parser.parse_args())):
        print(line, flush=True)
