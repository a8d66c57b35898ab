import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._pve.api.listings import guests_in, volumes_in
from ansible_collections.userquota.core.plugins.module_utils._pve.api.observation import Observation, once


def test_an_answer_or_a_failure_is_read_once_for_each_observation():
    asked = []

    @once
    def read(_observation, node):
        asked.append(node)
        if node == "down":
            raise QuotaError("offline")
        return node

    for observation in (first := Observation(), first, Observation()):
        assert read(observation, "up") == "up"
        with pytest.raises(QuotaError, match="offline"):
            read(observation, "down")
    assert asked == ["up", "down", "up", "down"]


def test_a_programming_error_is_not_taken_for_a_malformed_reply():
    with pytest.raises(AttributeError):
        once(lambda observation: observation.no_such_thing)(Observation())


@pytest.mark.parametrize(
    ("parse", "row", "field"),
    [
        (guests_in, {"type": "qemu", "vmid": "abc", "node": "a"}, "vmid"),
        (guests_in, {"type": "qemu", "vmid": 100}, "node"),
        (guests_in, {"type": "qemu", "vmid": 100, "node": "a", "pool": ["x"]}, "pool"),
        (volumes_in, {"volid": "a:b", "content": "images", "size": {}}, "size"),
    ],
)
def test_a_malformed_reply_names_its_field(parse, row, field):
    with pytest.raises(QuotaError, match=f"malformed: its {field} is"):
        parse([row])
