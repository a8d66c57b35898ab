"""Expiry beside a create that has begun and not ended."""

from tests.live.sandbox import succeed


def test_a_guest_that_is_still_being_created_is_stopped_too(new_sandbox):
    box = new_sandbox()
    user, vmid = box.log_in(expires="2020-01-01"), box.new_vmid()
    disks = {f"scsi{slot}": f"{box.storage}:0.01" for slot in range(24)}  # enough to take a while
    config = box.vm_config(vmid=vmid, pool=box.pool, onboot=1, start=1, **disks)
    user.call("POST", f"/nodes/{box.node}/qemu", **config)

    changes = succeed("pve_expiry", users=[box.user], shutdown_timeout=5)["changes"][box.user]
    assert {f"turn onboot off for guest {vmid}", f"shut down guest {vmid}"} <= set(changes)
    assert box.api.get(f"{box.path(vmid)}/status/current")["status"] == "stopped"
