import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.dimensions import DIMENSIONS
from ansible_collections.userquota.core.plugins.module_utils._report import units


@pytest.mark.parametrize(
    ("value", "unit", "room", "amount"),
    [
        (5 - 2**-20, "GiB", "4.99 GiB", "5 GiB"),
        (5 + 2**-20, "GiB", "5 GiB", "5.01 GiB"),
        (6143, "MiB", "5.99 GiB", "6 GiB"),
        (1023, "MiB", "1023 MiB", "1023 MiB"),
        (0.29, "MB/s", "0.29 MB/s", "0.29 MB/s"),
        (100, "", "100", "100"),
    ],
)
def test_room_is_rounded_down_and_usage_up(value, unit, room, amount):
    assert (units.room(value, unit), units.amount(value, unit)) == (room, amount)


@pytest.mark.parametrize(
    ("dimension", "scope", "value", "title", "named"),
    [
        ("cores", "total", 1, "CPU cores", "1 core"),
        ("memory", "group:lab/running", 16384, "Memory (running)", "16 GiB of memory"),
        ("memory", "capacity:n1", 512, "Memory (running on node n1)", "512 MiB of memory"),
        ("disk.a.b", "group:lab", 32, "Disk on a.b", "32 GiB on storage a.b"),
        ("disk", "per-guest", 32, "Disk (in one guest)", "32 GiB of disk"),
        ("pci.a100", "node:n1", 2, "PCI device a100 (node n1)", "2 PCI devices a100"),
    ],
)
def test_titles_and_named_amounts(dimension, scope, value, title, named):
    assert (units.title(dimension, scope), units.named(dimension, value)) == (title, named)


@pytest.mark.parametrize("dimension", DIMENSIONS, ids=str)
def test_every_dimension_has_words(dimension):
    name = f"{dimension.name}.x" if dimension.itemised else dimension.name
    assert not {"{", "-", "_"} & set(units.title(name) + units.named(name, 2))
