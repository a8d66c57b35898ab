"""Thirty separate processes against one cluster."""

import contextlib
import json
import os
import random
import subprocess
import sys
from collections import Counter

import pytest

from tests.support.lab import ALICE, BOB, ROOMY, check, creation, denied_on, holds_in, state_with, usage_of
from tests.support.reference import ROOT

RECORDS = {user: {**ROOMY, "cores": 16} for user in (ALICE, BOB)}


@pytest.fixture(scope="module")
def racers():
    options = {
        "cwd": ROOT,
        "env": {**os.environ, "PYTHONPATH": str(ROOT / ".collections")},
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "text": True,
    }
    with contextlib.ExitStack() as stack:
        command = [sys.executable, "-m", "tests.support.racer"]
        processes = [stack.enter_context(subprocess.Popen(command, **options)) for _each in range(30)]
        assert {process.stdout.readline() for process in processes} == {"ready\n"}
        yield processes


def race(racers, pve, wishes, project=None):
    for vmid, (process, (user, cores)) in enumerate(zip(racers, wishes, strict=True), start=100):
        order = {"connection": pve.connection, "user": user, "vmid": vmid, "cores": cores, "project": project}
        print(json.dumps(order), file=process.stdin, flush=True)
    outcomes = [json.loads(process.stdout.readline()) for process in racers]
    assert holds_in(pve.cluster) == []
    return outcomes


def test_two_core_creates_against_sixteen_cores_end_with_exactly_eight_guests(racers, start_pve):
    for _round in range(20):
        pve = start_pve(state_with(RECORDS), task_seconds=0.5)
        assert Counter(race(racers, pve, [(ALICE, 2)] * 30)) == {"created": 8, "denied": 22}
        used = usage_of(pve.cluster)
        assert (used["instances"], used["cores"]) == (8, 16)


@pytest.mark.parametrize("seed", range(2))
def test_mixed_sizes_and_users_never_overshoot_and_are_denied_only_what_does_not_fit(racers, start_pve, seed):
    chance = random.Random(seed)
    wishes = [(chance.choice([ALICE, BOB]), chance.randint(1, 6)) for _racer in racers]
    pve = start_pve(state_with(RECORDS), task_seconds=0.5)
    outcomes = race(racers, pve, wishes)
    used = {user: usage_of(pve.cluster, user)["cores"] for user in RECORDS}
    assert max(used.values()) <= 16
    for (user, cores), outcome in zip(wishes, outcomes, strict=True):
        assert outcome == "created" or (outcome == "denied" and used[user] + cores > 16)


def test_a_group_budget_is_as_safe_as_a_users_own(racers, start_pve):
    policy = {"groups": {"lab": {"members": [ALICE, BOB], "cores": 20}}}
    pve = start_pve(state_with(RECORDS, policy), task_seconds=0.5)
    assert Counter(race(racers, pve, [(ALICE, 2), (BOB, 2)] * 15)) == {"created": 10, "denied": 20}


def test_two_members_fill_a_project_exactly_and_their_own_quotas_not_at_all(racers, start_pve):
    policy = {"projects": {"lab": {**ROOMY, "members": [ALICE, BOB], "cores": 16}}}
    pve = start_pve(state_with({**RECORDS, "carol@ldap": ROOMY}, policy), task_seconds=0.5)
    assert denied_on(check(pve, "carol@ldap", project="lab", request=creation())) == ["members total"]
    assert Counter(race(racers, pve, [(ALICE, 2), (BOB, 2)] * 15, "lab")) == {"created": 8, "denied": 22}
    assert [usage_of(pve.cluster, account)["cores"] for account in ("project lab", ALICE, BOB)] == [16, 0, 0]
