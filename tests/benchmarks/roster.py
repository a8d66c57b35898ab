"""The playbook `provision` with a roster of 300 and nothing to change, against a play that only calls /version."""

import json
import statistics
import time

from tests.benchmarks import stopwatch
from tests.support.provisioning import Site

USERS, ROUNDS = 300, 7
POLICY = {
    "name": "course",
    "tiers": {"student": {"cores": 4, "memory-mib": "8G", "instances": 2, "disk-gib": {"tank": 50}}},
    "rosters": [{"file": "roster.csv", "realm": "ldap", "ignore-columns": ["name"], "tier": "student"}],
}


def seconds(pve, *arguments):
    environment = {"ANSIBLE_PIPELINING": "0", "ANSIBLE_LIBRARY": str(stopwatch.HERE / "library")}
    started = time.monotonic()
    done = pve.playbook(*arguments, env=environment)
    assert done.returncode == 0, done.stdout
    assert "changed=0" in done.stdout, done.stdout
    return time.monotonic() - started


def run():
    with stopwatch.simulated() as pve:
        (pve.folder / "quotas.yaml").write_text(json.dumps(POLICY))
        (pve.folder / "roster.csv").write_text("user,name\n" + "".join(f"s{n},Student {n}\n" for n in range(USERS)))
        Site(cluster=pve.cluster).provision(policy_file=str(pve.folder / "quotas.yaml"))
        playbook = ["userquota.core.provision", "-e", "pve_quotas_policy_file=quotas.yaml"]
        rounds = [(seconds(pve, *playbook), seconds(pve, [{"pve_version": {}}])) for _round in range(ROUNDS)]
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    yield (
        f"The playbook provision, a roster of {USERS}, nothing to change: {ours:.2f} s; "
        f"a play that calls /version {bare:.2f} s; {ours / bare:.2f} times"
    )


if __name__ == "__main__":
    print(*run())
