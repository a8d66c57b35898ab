"""A seed's odd writes, sent through a gateway one by one, with a look at storage and configs after each."""

import json
from collections import Counter

from tests.live.api import RefusedError, wait_for
from tests.live.holdings import Holdings
from tests.live.odd_writes import OddWrites, Place
from tests.live.operations import as_limits, flat

GUESTS = 4
GIB = 3
BYTE = 2**-30


def place_on(api, node, vmids, storages, backup_storage, container_template, mapping=None):
    rows = api.get(f"/nodes/{node}/storage")
    with_files = [row["storage"] for row in rows if row["type"] in ("btrfs", "cifs", "dir", "nfs")]
    bridge = min((row["iface"] for row in api.get(f"/nodes/{node}/network", type="any_bridge")), default=None)
    return Place(node, vmids, storages, GIB, with_files, bridge, backup_storage, container_template, mapping)


def limits_at(place):
    """Low enough that the account is at one of them most of the time."""
    totals = {"cores": 7, "memory_mib": 1024, "instances": GUESTS - 1, "swap_mib": 512, "net_rate": 10, "backups": 2}
    running = {"cores": 4, "memory_mib": 512, "instances": 2}
    totals |= {"disk_gib": dict.fromkeys(place.storages, GIB), "snapshots": 3}
    if place.mapping:
        totals["pci"], running["pci"] = {place.mapping: 3}, {place.mapping: 1}
    return flat({**totals, "running": running, "onboot": running})


def record_at(place):
    grants = {"allowed-bridges": place.bridge, "backup-storages": place.backup_storage}
    record = as_limits(limits_at(place)) | {key: [name] for key, name in grants.items() if name}
    del record["onboot"]  # `running` stands for it
    return record


class Walk:
    def __init__(self, place, admin, user, name, gateway):
        """`admin` reads Proxmox itself. `user`, who is `name` and has `record_at(place)`, calls the gateway."""
        self.place, self.admin, self.user, self.name, self.gateway = place, admin, user, name, gateway
        self.history = []
        self.outcomes = Counter()

    def run(self, seed, length):
        """The account may never hold more than its limits, nor more than the gateway has charged it for.

        The second shows at once a wrong price that would break a limit only in an account that is full.
        """
        writes, held, usage = OddWrites(seed, self.place), Holdings.read(self.admin, self.place), self._usage()
        with (self.gateway.folder / "audit.log").open("a+") as log:  # which reads on from its end
            for _ in range(length):
                self._send(writes.next(held), log)
                if self._stopped:
                    continue
                held, paid, usage = Holdings.read(self.admin, self.place), usage + self._growth, self._usage()
                bounds = {"the limit is": limits_at(self.place), "was charged": paid, "usage shows": usage}
                problems = [
                    f"{'.'.join(path)} is {amount:g}, but {words} {bound[path]:g}"
                    for path, amount in held.figures().items()
                    for words, bound in bounds.items()
                    if path in bounds["the limit is"] and amount > bound[path] + BYTE
                ]
                assert not problems, "\n".join([f"Seed {seed}: {'; '.join(problems)}. After:", *self.history])

    def _send(self, write, log):
        try:
            self.user.run(write.method, write.path, **write.params)
            failure = ""
        except RefusedError as error:
            failure = str(error).partition(": ")[2].partition(" {")[0]
        # `start=1` leaves a task of its own.
        active = f"/nodes/{self.place.node}/tasks"
        wait_for(lambda: not self.admin.get(active, source="active", userfilter=self.name), f"the tasks of {self.name}")
        verdicts = [line for line in map(json.loads, log.readlines()) if line["event"] == "decision"]
        self._growth = sum((Counter(flat(line.get("growth") or {})) for line in verdicts), Counter())
        self._stopped = bool(failure and verdicts and verdicts[-1]["verdict"] != "admitted")
        outcome = verdicts[-1]["verdict"] if self._stopped else "failed in Proxmox" if failure else "done"
        self.outcomes[outcome] += 1
        self.history.append(f"{write} -> {outcome} {failure}")

    def _usage(self):
        account = self.user.send("GET", "/userquota/api/me").json()["users"][self.name]
        assert account["error"] is None, "\n".join([f"Usage is unknown: {account['error']}. After:", *self.history])
        return Counter(flat(account["usage"]))
