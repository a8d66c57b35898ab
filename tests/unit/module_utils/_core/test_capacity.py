import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.capacity import HostSettings
from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError


def test_factors_multiply_as_decimals():
    assert list(HostSettings(0.29, 0.29).capacity("host", 100, 100).listed.values()) == [29_000, 29]


@pytest.mark.parametrize("factor", [0.09, 1000.1, -1, float("nan"), float("inf")])
def test_a_factor_out_of_range_is_refused(factor):
    with pytest.raises(QuotaError, match="memory_overbooking_factor must be a number from"):
        HostSettings(memory_overbooking_factor=factor)
