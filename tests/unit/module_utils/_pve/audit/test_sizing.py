from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.userquota.core.plugins.module_utils._core.amounts import GIB, MIB, MILLI, add
from ansible_collections.userquota.core.plugins.module_utils._core.dimensions import guest_amounts, summed_amounts
from ansible_collections.userquota.core.plugins.module_utils._core.footprint import Footprint, Nic, VolumeId
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_record
from ansible_collections.userquota.core.plugins.module_utils._pve.accounting.status import QuotaStatus
from ansible_collections.userquota.core.plugins.module_utils._pve.audit.adoption.sizing import covering

few = st.integers(0, 4)
footprints = st.builds(
    Footprint,
    instances=st.just(1),
    cores=few.map(lambda count: count * MILLI),
    memory=few.map(lambda count: count * MIB),
    swap=few.map(lambda count: count * MIB),
    cpu_model=st.sampled_from([None, "host", "kvm64"]),
    nics=st.tuples(st.builds(Nic, st.none(), st.integers(1, 3_000_000))),
    devices=st.lists(st.sampled_from(["gpu", "0000:01:00.0"]), max_size=2).map(tuple),
    volumes=st.dictionaries(
        st.builds(VolumeId, st.sampled_from(["tank", "ssd"]), st.just("a")), st.integers(1, 4 * GIB)
    ),
    backups=few,
    snapshots=few,
    onboot=st.booleans(),
)
guests = st.lists(st.tuples(footprints, st.sampled_from(["node1", "node2"]), st.booleans()), max_size=3)
on_a_node = {
    "cores": few,
    "swap-mib": few,
    "net-rate": few,
    "disk-gib": st.sampled_from([0, {"tank": 1}]),
    "cpu-types": st.sampled_from([["host"], {"kvm64": 1}]),
    "pci": st.sampled_from([0, {"gpu": 1}]),
}
documents = st.fixed_dictionaries(
    {},
    optional={
        **on_a_node,
        "backups": st.sampled_from([1, {"per-guest": 1}]),
        "snapshots": st.sampled_from([1, {"per-guest": 1}]),
        "nodes": st.fixed_dictionaries({"node1": st.fixed_dictionaries({}, optional=on_a_node)}),
        "per-guest": st.fixed_dictionaries({}, optional={"cores": few, "disk-gib": st.sampled_from([1, {"ssd": 1}])}),
        "running": st.fixed_dictionaries({}, optional={"instances": few, "pci": on_a_node["pci"]}),
    },
)


@given(documents, guests, st.sampled_from([0, 25]))
def test_any_record_is_raised_to_cover_any_usage_and_one_that_covers_it_is_kept(written, placed, spare_percent):
    def status_under(document):
        summed = add(summed_amounts(*guest) for guest in placed)
        each = {vmid: guest_amounts(guest[0]) for vmid, guest in enumerate(placed)}
        return QuotaStatus("alice@ldap", parse_record("alice@ldap", document), None, summed, each)

    raised = covering(status_under(written).document, status_under, spare_percent)
    assert list(raised.violations()) == []
    assert covering(raised.document, status_under, spare_percent).document == raised.document
    assert [key for key in ("cores", "memory-mib", "disk-gib") if raised.document.get(key) == "unlimited"] == []
