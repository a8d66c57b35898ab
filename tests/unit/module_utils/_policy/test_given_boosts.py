"""How much of the boosts that people give counts."""

import random
from datetime import date, timedelta

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.dimensions import CORES
from ansible_collections.userquota.core.plugins.module_utils._core.meters import Meter
from ansible_collections.userquota.core.plugins.module_utils._policy.given_boosts import BoostRules, GivenBoost
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_record

TODAY, METER = date(2027, 3, 1), Meter(CORES)
RULES = BoostRules(TODAY, ["boss@pve"], lambda _group: [])
KEYS = {"cores": 2, "managers": ["a@pve", "b@pve", "ann@pve"], "manager-boosts": {"cores": 8, "days": 14}}
RECORD = parse_record("Ann@pve", KEYS)


def on(day, boosts):
    return sum(boost.amounts[METER] for boost in boosts if boost.first <= day <= boost.last)


@pytest.mark.parametrize(
    ("author", "ahead", "counts"),
    [("a", 14, True), ("a", 15, False), ("a", 0, True), ("a", -1, False), ("ann", 1, False), ("other", 1, False)],
)
def test_a_managers_boost_counts_within_its_days_and_not_for_themselves(author, ahead, counts):
    boost = GivenBoost(date.min, TODAY + timedelta(ahead), {METER: 1000}, author=f"{author}@pve")
    assert RULES.counted(RECORD, [boost]) == [boost] * counts


def test_the_sum_passes_the_cap_on_no_day_and_boosts_that_fit_count_whole():
    rng, days, fitting = random.Random(1), [TODAY + timedelta(ahead) for ahead in range(15)], 0
    for _ in range(300):
        given = [
            GivenBoost(
                *sorted(rng.choices(days, k=2)), {METER: rng.randint(1, 6) * 1000}, author=rng.choice("ab") + "@pve"
            )
            for _ in range(rng.randint(1, 6))
        ]
        counted = RULES.counted(RECORD, given)
        assert max(on(day, counted) for day in days) <= 8000
        if max(on(day, given) for day in days) <= 8000:
            assert counted == given
            fitting += 1
    assert 50 < fitting < 250
