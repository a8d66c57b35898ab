"""Node capacity counts what a node lists, and pricing must agree with that."""

from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster
from ansible_collections.userquota.core.plugins.module_utils._pve.api.connection import (
    connect,
    options_from_environment,
)
from ansible_collections.userquota.core.plugins.module_utils._pve.api.running import sizes_on
from tests.live.sandbox import MEMORY


def test_a_node_lists_vcpus_and_no_pending_change(box):
    client, vmid = connect(options_from_environment(box.pipeline.environment)), box.vm(cores=2, vcpus=1)
    path = box.path(vmid)

    def listed():
        return sizes_on(Cluster(client), box.node).get(vmid)

    assert listed() is None
    box.api.run("POST", f"{path}/status/start")
    box.api.run("PUT", f"{path}/config", delete="vcpus", memory=2 * MEMORY)
    assert listed() == (1, MEMORY * 2**20)
    for action in ("stop", "start"):
        box.api.run("POST", f"{path}/status/{action}")
    assert listed() == (2, 2 * MEMORY * 2**20)
