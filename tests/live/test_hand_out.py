"""hand_out makes its clones on the nodes that it names, counts them, and makes none twice."""

from tests.live.sandbox import succeed


def test_a_template_is_handed_out_once(box):
    box.provision()
    template = box.vm(name=f"{box.name}-template", scsi0=f"{box.storage}:0.25")
    box.api.run("POST", f"{box.path(template)}/template")
    vmid, node = box.new_vmid(), box.target.nodes[-1]
    quota = {"cores": 2, "memory-mib": 1024, "instances": 2, "disk-gib": {box.storage: 1}}
    succeed("pve_user_quota", user=box.user, state="absent")
    record = {**quota, "vmid-range": f"{vmid}-{vmid}"}
    succeed("pve_user_quota", policy={"name": box.name, "users": {box.user: record}})
    order = {"template": template, "policies": [box.name], "name": box.name, "nodes": [node]}

    clone = {box.user: {"vmid": vmid, "node": node}}
    assert box.pipeline.module("pve_hand_out", **order)["created"] == clone
    assert (box.api.guests()[vmid]["node"], box.usage()["instances"], box.holds()) == (node, 2, [])
    again = box.pipeline.module("pve_hand_out", **order)
    assert (again["changed"], again["existing"]) == (False, clone)
