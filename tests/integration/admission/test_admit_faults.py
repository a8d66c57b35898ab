"""Each kind of fault at each request of an admission and its release, over real HTTPS."""

import json

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.api import client
from tests.pvesim import Fault
from tests.support.harness import SECRET
from tests.support.lab import ALICE, ROOMY, check, creation, denied_on, guest, holds_in, state_with

KINDS = ["500", "595", "596-applied", "596-lost", "drop", "drop-applied", "truncated", "html", "lock-timeout"]
STATE = state_with(
    {ALICE: {**ROOMY, "disk-gib": {"tank": 10}}}, guests=[guest(100, scsi0="tank:vm-100-disk-0,size=8G")]
)
FITS, TOO_BIG = creation(scsi0="tank:2"), creation(scsi0="tank:3")


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr(client, "BACKOFF_SECONDS", (0, 0))


def pipeline(pve, request):
    """Whether it was admitted, or None after an error."""
    results = [check(pve, request=request, state="held", api_timeout=1)]
    if hold := results[0].get("hold"):
        assert '"granted":true' in pve.cluster.call("GET", "/pools", poolid=f"uq/holds/{hold}")[0]["comment"]
        results.append(check(pve, state="released", hold=hold, api_timeout=1))
    assert SECRET not in json.dumps(results)
    assert all("Traceback" not in json.dumps(result) for result in results)
    assert bool(hold) == bool(results[0].get("admitted"))
    return results[0].get("admitted")


def each_request(pve, request, kind, times):
    pve.server.requests.clear()
    pipeline(pve, request)
    for skip in range(len(pve.server.requests)):
        fault = Fault(kind, skip=skip, times=times)
        pve.server.faults[:] = [fault]
        outcome = pipeline(pve, request)
        pve.server.faults.clear()
        assert fault.fired
        yield outcome
        pve.cluster.advance(1000)
        assert denied_on(check(pve, request=TOO_BIG, state="held")) == ["disk.tank total"]
        assert holds_in(pve.cluster) == []


@pytest.mark.parametrize("kind", [*KINDS, "timeout"])
def test_one_fault_anywhere_changes_no_verdict(start_pve, kind):
    outcomes = list(each_request(start_pve(STATE), FITS, kind, times=1))
    # A write that Proxmox plainly refused is not sent again: the hold and its grant.
    assert outcomes.count(None) == (2 if kind == "500" else 0)
    assert False not in outcomes


@pytest.mark.parametrize("kind", [*KINDS, "no-quorum"])
def test_a_fault_that_lasts_admits_nothing_wrongly_and_the_next_run_converges(start_pve, kind):
    pve = start_pve(STATE)
    assert set(each_request(pve, TOO_BIG, kind, times=None)) <= {None, False}
    assert False not in set(each_request(pve, FITS, kind, times=None))
    assert pipeline(pve, FITS)


def test_without_quorum_nothing_is_held(start_pve):
    pve = start_pve(STATE)
    pve.cluster.quorate = False
    assert "no quorum" in check(pve, request=FITS, state="held")["msg"]
