"""What other people keep or do on the cluster neither slows an admission nor fails it."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.api import client as api_client
from tests.pvesim import Cluster, Fault, latency
from tests.support.harness import client_for
from tests.support.lab import ALICE, BOB, GIB, ROOMY, check, creation, decide, denied_on, guest, operation, state_with

NAS = {"nas": {"type": "nfs", "content": "images,rootdir,backup"}}
ON_NAS = {**ROOMY, "instances": "unlimited", "disk-gib": {"nas": 10}, "backups": 2}


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr(api_client, "BACKOFF_SECONDS", (0, 0))


def on_nas(vmid, pool, disks=1):
    images = {f"scsi{n}": f"nas:{vmid}/vm-{vmid}-disk-{n}.qcow2,size=1G" for n in range(disks)}
    return guest(vmid, pool, **images)


def crowded(images):
    others = [on_nas(vmid, "uq-bob", 20) for vmid in range(1000, 1000 + images // 20)]
    records = {ALICE: ON_NAS, BOB: {**ON_NAS, "cores": "unlimited", "disk-gib": {"nas": 2000}}}
    return state_with(
        records, storages=NAS, guests=[on_nas(100, "uq-alice"), *others], volumes={"nas:100/vm-100-lost.raw": 2 * GIB}
    )


def images_inspected(cluster, **request):
    replies = []

    def watch(method, path, params):
        replies.append(cluster.handle(method, path, dict(params)).data if method == "GET" else None)

    assert decide(client_for(cluster, before_call=watch), **request).admitted
    return sum(getattr(reply, "inspected", 0) for reply in replies)


@pytest.mark.parametrize(
    "asked",
    [
        {"node": "node1", "vmid": 200, "params": {"scsi0": "nas:1"}},
        {"node": "node1", "vmid": 200, "params": {"scsi0": "nas:100/vm-100-disk-0.qcow2"}},
        operation("resize", disk="scsi0", size="+1G"),
        operation("backup", storage="nas"),
    ],
    ids=["create", "attach", "resize", "backup"],
)
def test_an_admission_has_proxmox_inspect_only_the_accounts_own_images(asked):
    alone, among_many = (images_inspected(Cluster(crowded(others)), **asked) for others in (0, 300))
    assert alone == among_many
    assert alone in (2, 4)  # both of her images, for the verdict, and for the price if that needs them


@pytest.fixture
def quick_latency(monkeypatch):
    """The simulator gives up on a listing where pveproxy does, but a thousand times sooner."""
    monkeypatch.setattr(latency, "QEMU_IMG", latency.QEMU_IMG / 1000)
    monkeypatch.setattr(latency, "PROXY_PATIENCE", latency.PROXY_PATIENCE / 1000)
    return latency.Flat()


def test_a_report_works_at_2000_images(start_pve, quick_latency):
    pve = start_pve(crowded(2000))
    pve.server.latency = quick_latency
    info = pve.module("quota_info")
    assert {user: info["users"][user]["usage"]["disk_gib"] for user in (ALICE, BOB)} == {
        ALICE: {"nas": 3},
        BOB: {"nas": 2000},
    }
    assert all(request.status == 200 for request in pve.server.requests)
    assert any("nas:100/vm-100-lost.raw" in finding["message"] for finding in info["findings"])


def test_a_report_lists_a_storage_with_few_images_once(start_pve):
    pve = start_pve(crowded(100))
    assert pve.module("quota_info")["users"][BOB]["usage"]["disk_gib"] == {"nas": 100}
    listings = [request.params for request in pve.server.requests if request.path.endswith("/nas/content")]
    assert sorted(listings, key=len) == [{}, {"content": "backup"}]


def test_a_report_gives_up_once_on_a_storage_full_of_orphans(start_pve, quick_latency):
    state = crowded(0)
    state["volumes"] |= {f"nas:{vmid}/vm-{vmid}-disk-0.raw": GIB for vmid in range(3000, 5000)}
    pve = start_pve(state)
    pve.server.latency = quick_latency
    assert pve.module("quota_info")["users"][ALICE]["usage"]["disk_gib"] == {"nas": 3}
    assert [request.status for request in pve.server.requests if request.status != 200] == [596]


RUNNING = state_with(
    {ALICE: {**ROOMY, "running": {"cores": 4}}},
    guests=[guest(100, status="running", cores=3), guest(101, cores=1), guest(102, cores=2), guest(300, "uq-bob")],
)


def test_no_admission_fails_while_another_users_vm_is_destroyed():
    cluster = Cluster(RUNNING, task_seconds=60)
    cluster.call("DELETE", "/nodes/node1/qemu/300")
    assert "300.conf' does not exist" in cluster.handle("GET", "/nodes/node1/qemu").reason

    def vanish_again(*_request):
        cluster.guests[300].vanishing = True

    client = client_for(cluster, before_call=vanish_again)
    assert not decide(client, **operation("start", 102)).admitted
    assert decide(client, **operation("start", 101)).admitted


def test_a_nodes_capacity_is_known_without_its_list_of_guests(start_pve):
    pve = start_pve({**RUNNING, "nodes": {"node1": {"cpus": 4}}})
    assert pve.module("cows_host_settings", platform="proxmox", node="node1")["changed"]
    pve.server.faults.append(Fault("500", path="^/nodes/node1/qemu$", times=None))
    assert denied_on(check(pve, request=creation(cores=1))) == []
    assert denied_on(check(pve, request=creation(cores=2))) == ["cores capacity:node1"]


def test_only_what_needs_backups_fails_while_a_backup_storage_is_down(start_pve):
    storages = {"tank": {}, "pbs": {"type": "pbs", "content": "backup", "online": False}}
    record = {**ROOMY, "disk-gib": {"tank": 10, "pbs": 0}, "backups": 2}
    pve = start_pve(state_with({ALICE: record}, storages=storages, guests=[guest(100, cores=2)]))
    assert check(pve, request=creation(scsi0="tank:1"))["admitted"]
    assert "storage 'pbs' is not online" in check(pve, request=operation("backup", storage="local"))["msg"]
    info = pve.module("quota_info")
    usage = info["users"][ALICE]["usage"]
    assert (usage["cores"], usage["backups"]) == (2, None)
    assert any("storage 'pbs' is not online" in finding["message"] for finding in info["findings"])


def test_errors_are_recognised_behind_a_proxy_that_replaces_the_reason_phrase(start_pve):
    pve = start_pve(RUNNING)
    pve.server.behind_proxy = True
    pve.server.faults += [Fault("lock-timeout", method="POST"), Fault("596-applied", method="POST")]
    hold = check(pve, request=creation(), state="held")["hold"]  # waits for the lock, then meets its own pool
    assert check(pve, state="released", hold=hold)["changed"]
    again = check(pve, state="released", hold=hold)
    assert (again["failed"], again["changed"]) == (False, False)
