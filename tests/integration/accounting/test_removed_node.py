"""Proxmox goes on listing the guests of a node that has left the cluster. They stop no more than offline ones."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError, UnknownUsageError
from ansible_collections.userquota.core.plugins.module_utils._pve.accounting import leftovers
from ansible_collections.userquota.core.plugins.module_utils._pve.accounting.usage import Accountant
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Question
from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import Client
from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster
from ansible_collections.userquota.core.plugins.module_utils._pve.audit.info import quota_info
from ansible_collections.userquota.core.plugins.module_utils._pve.gated.intent import Guests, Intent
from ansible_collections.userquota.core.plugins.module_utils._pve.gated.tasks import admit_tasks
from ansible_collections.userquota.core.plugins.module_utils._pve.lifecycle.hand_out_plan import CloneOrder, Planner
from ansible_collections.userquota.core.plugins.module_utils._pve.store.published import published_in
from tests import pvesim
from tests.support.harness import client_for
from tests.support.lab import ALICE, GIB, ROOMY, decide, guest, operation, state_with

BACKUP = "local:backup/vzdump-qemu-100-2026_01_01-00_00_00.vma.zst"
STATE = state_with(
    {ALICE: ROOMY},
    nodes={"node1": {}, "gone": {"online": False}},
    guests=[
        guest(100, name="web", scsi0="tank:vm-100-disk-0,size=1G"),
        guest(101, node="gone"),
        guest(900, None, name="golden", template=1),
    ],
    volumes={BACKUP: GIB},
)


@pytest.fixture
def client():
    send = client_for(pvesim.Cluster(STATE))._transport

    def without_the_node(method, path, params):
        data = send(method, path, params)
        return [row for row in data if row["id"] != "node/gone"] if path == "/cluster/resources" else data

    return Client(without_the_node, sleep=lambda _seconds: None, connections=1)


def test_another_guest_can_be_deleted(client):
    cluster = Cluster(client)
    accountant, web = Accountant(cluster, published_in(cluster).record(ALICE)), cluster.guest(100)
    assert leftovers.why_in_use(accountant, web, leftovers.owned_volumes(accountant, web)) is None


def test_a_task_finds_another_guest_by_its_name(client):
    decision, (task,) = admit_tasks(client, Question(ALICE), [Intent(guests=Guests(name="web"), only_frees=True)])
    assert (decision.verdict.admitted, task.vmid) == (True, 100)


def test_a_restore_that_grows_names_the_node(client):
    with pytest.raises(UnknownUsageError, match="There is no node gone"):
        decide(client, **operation("restore", archive=BACKUP, force=1, cores=8))


def test_handing_out_fails_for_its_account_with_the_cause(client):
    cluster = Cluster(client)
    with pytest.raises(QuotaError, match="There is no node gone"):
        Planner(cluster, CloneOrder(900, [])).clone_in(cluster, "uq-alice")


def test_the_audit_of_its_account_runs(client):
    cluster = Cluster(client)
    assert "There is no node gone" in quota_info(cluster, published_in(cluster), [ALICE])["users"][ALICE]["error"]
