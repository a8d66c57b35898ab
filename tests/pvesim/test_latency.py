"""The loaded model against the figures measured on Proxmox, on a clock that only its own sleeps move."""

from statistics import median
from types import SimpleNamespace

import pytest

from tests.pvesim import Cluster, latency
from tests.pvesim.routing import TREE

TOKEN = "ci@pve!pipeline"


class Site:
    def __init__(self, monkeypatch, accounts, guests):
        self.now = 1e9
        monkeypatch.setattr(latency, "time", SimpleNamespace(sleep=self.sleep))
        state = {
            "users": {"ci@pve": {"tokens": {"pipeline": {}}}},
            "guests": [{"vmid": 100 + number, "pool": f"p{number % accounts}"} for number in range(guests)],
            "acl": [
                *({"path": f"/pool/p{n}", "user": f"u{n}@pve", "role": "PVEVMAdmin"} for n in range(accounts)),
                {"path": "/", "user": "ci@pve", "role": "Administrator"},
                {"path": "/", "token": TOKEN, "role": "Administrator"},
            ],
        }
        self.cluster, self.model = Cluster(state, task_seconds=1, clock=lambda: self.now), latency.Loaded()

    def sleep(self, seconds):
        self.now += seconds

    def seconds(self, method, path, status=200, **params):
        started = self.now
        reply = self.model.answer(self.cluster, TREE.find(method, path)[0], (method, path, params, TOKEN))
        assert reply.status == status, reply.reason
        return self.now - started

    def start_clone(self, newid):
        self.seconds("POST", "/nodes/node1/qemu/100/clone", newid=newid, pool="p0")


@pytest.mark.parametrize(
    ("method", "path", "params", "measured"),
    [
        ("GET", "/nodes/node1/qemu/100/config", {}, 0.032 - 0.0038),
        ("GET", "/access/permissions", {}, 0.187 - 0.013),
        ("PUT", "/pools", {"poolid": "p0", "comment": "new"}, 0.108 - 0.025),
    ],
)
def test_requests_slow_down_as_pools_fill(monkeypatch, method, path, params, measured):
    def seconds(accounts, guests):
        site = Site(monkeypatch, accounts, guests)
        return median(site.seconds(method, path, **params) for _ in range(3 * latency.WORKERS))

    assert seconds(300, 1500) - seconds(4, 20) == pytest.approx(measured, rel=0.2)


@pytest.mark.parametrize(
    ("method", "path", "params", "status", "waits"),
    [
        ("POST", "/pools", {"poolid": "new"}, 200, True),
        ("POST", "/pools", {"poolid": "new", "colour": "red"}, 400, False),
        ("POST", "/nodes/node1/qemu/101/status/start", {}, 200, False),
        ("POST", "/nodes/node1/qemu/101/clone", {"newid": 300, "pool": "p0"}, 200, False),
    ],
)
def test_only_a_write_to_user_cfg_loses_a_second_to_a_task_that_joins_a_pool(
    monkeypatch, method, path, params, status, waits
):
    site = Site(monkeypatch, 4, 4)
    site.start_clone(200)
    site.now = site.cluster.tasks.next_due()
    assert site.seconds(method, path, status, **params) == pytest.approx(int(waits), abs=0.05)


def test_tasks_that_end_together_join_their_pool_in_turn(monkeypatch):
    site = Site(monkeypatch, 4, 4)
    monkeypatch.setattr(site.cluster, "_clock", lambda now=site.now: now)
    for newid in (200, 201):
        site.start_clone(newid)
    site.cluster.advance(1.5)
    assert site.cluster.config.pools["p0"].vms == {100, 200}
    site.cluster.advance(1)
    assert site.cluster.config.pools["p0"].vms == {100, 200, 201}


def test_a_writer_tries_ever_sooner_and_gives_up_within_ten_seconds():
    pauses = list(latency.lock_pauses())
    assert pauses[:4] == [1, 0.9, 0.9, 0.8]
    assert 9.8 < sum(pauses) < 10


def test_listing_a_zfs_storage_is_slow_even_when_it_is_empty(monkeypatch):
    site = Site(monkeypatch, 4, 4)
    slow, fast = (site.seconds("GET", f"/nodes/node1/storage/{name}/content") for name in ("tank", "local"))
    assert slow - fast == pytest.approx(0.173, abs=0.01)
