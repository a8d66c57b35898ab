import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.userquota.core.plugins.module_utils._core.amounts import GIB, UNLIMITED, add, excess
from ansible_collections.userquota.core.plugins.module_utils._core.dimensions import CORES, DISK, MEMORY, PCI
from ansible_collections.userquota.core.plugins.module_utils._core.holds import Claim, held
from ansible_collections.userquota.core.plugins.module_utils._core.meters import ANY, Limits, Meter
from ansible_collections.userquota.core.plugins.module_utils._core.rule import Budget, overruns, violations
from ansible_collections.userquota.core.plugins.module_utils._core.scopes import on_node

CPU, TANK = Meter(CORES), Meter(DISK, "tank")
meters = st.sampled_from([CPU, Meter(MEMORY), TANK, Meter(CORES, scope=on_node("node1"))])
amounts = st.dictionaries(meters, st.integers(0, 20))
limits = st.dictionaries(meters, st.integers(0, 40) | st.just(UNLIMITED)).map(Limits)
claims = st.builds(Claim.to_create, st.sampled_from(["alice", "bob"]), amounts, st.sampled_from([None, "100", "101"]))


def judge(limit, used, growth, holds=()):
    return list(violations(Claim("alice", growth), growth, [Budget(limit, used, {"alice"})], holds))


@given(limits, amounts, amounts)
def test_a_request_is_denied_on_exactly_the_meters_that_it_takes_past_their_limit(limit, used, growth):
    past = {(v.dimension, v.scope) for v in overruns("alice", limit, add([used, growth]))}
    grown = {(meter.name, str(meter.scope)) for meter, more in growth.items() if more}
    assert {(v.dimension, v.scope) for v in judge(limit, used, growth)} == past & grown


@given(meters, st.integers(0, 10**15), st.integers(0, 10**15), st.integers(1, 10**15))
def test_exactly_at_the_limit_passes_and_one_unit_over_fails(meter, used, taken, more):
    limit, holds = Limits({meter: used + taken + more}), [Claim("alice", {meter: taken})]
    assert judge(limit, {meter: used}, {meter: more}, holds) == []
    assert len(judge(limit, {meter: used}, {meter: more + 1}, holds)) == 1


@given(limits, amounts, amounts, st.lists(claims))
def test_other_users_holds_do_not_count(limit, used, growth, holds):
    own = [claim for claim in holds if claim.account == "alice"]
    assert judge(limit, used, growth, holds) == judge(limit, used, growth, own)


@given(st.lists(claims), claims, claims, st.dictionaries(st.sampled_from(["100", "101"]), amounts))
def test_one_more_hold_never_frees_room(holds, extra, own, guests):
    assert excess(held(holds, own, guests), held([*holds, extra], own, guests)) == {}


@given(st.lists(st.integers(1, 20), min_size=1), st.integers(0, 20))
def test_claims_for_one_guest_count_once_with_the_guest_at_the_largest_size(sizes, now):
    holds = [Claim.to_create("alice", {CPU: size}, "100") for size in sizes]
    assert now + held(holds, Claim("alice", {}), {"100": {CPU: now}}).get(CPU, 0) == max(*sizes, now)


def test_a_retry_is_not_blocked_by_its_own_earlier_hold_but_an_update_adds_up():
    retry = Claim.to_create("alice", {CPU: 4}, "100")
    assert held([retry], retry, {}) == {}
    assert held([Claim("alice", {CPU: 4})] * 2, retry, {}) == {CPU: 8}


def test_a_denial_names_the_user_and_the_figures():
    (denial,) = judge(Limits({CPU: 16_000}), {CPU: 14_000}, {CPU: 4000})
    assert denial.message == "alice: 4 more cores do not fit: 14 of 16 are in use"
    assert (denial.limit, denial.used, denial.held, denial.requested) == (16, 14, 0, 4)


def test_an_amount_that_is_just_over_is_not_shown_as_whole():
    (denial,) = judge(Limits({TANK: 10 * GIB}), {}, {TANK: 10 * GIB + 1024})
    assert "10.000000953674 more GiB on storage tank" in denial.message


@pytest.mark.parametrize(
    ("meter", "expected"),
    [
        (Meter(PCI, "gpu", on_node("node1")), 2),
        (Meter(PCI, "gpu", on_node("node2")), 0),
        (Meter(PCI, "nic"), 0),
        (CPU, UNLIMITED),
    ],
)
def test_a_limit_of_its_own_comes_before_one_for_any_item_or_node(meter, expected):
    listed = {Meter(PCI, "gpu", on_node("node1")): 2, Meter(PCI, "gpu", on_node(ANY)): 0, Meter(PCI, ANY): 0}
    assert Limits(listed).of(meter) == expected
