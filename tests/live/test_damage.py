"""A pool's comment is replaced, as in Proxmox's own dialog."""

import pytest

from tests.live.api import RefusedError
from tests.live.sandbox import succeed


def test_a_replaced_comment_is_named_until_provisioning_repairs_it(new_sandbox, gateway):
    box = new_sandbox()
    user, config = box.log_in(at=gateway), f"{box.path(box.vm())}/config"
    assert box.api.pools()[box.pool].startswith(f"Quota of {box.user}. Do not edit. ")
    box.api.call("PUT", "/pools", poolid=box.pool, comment="Room 4")

    with pytest.raises(RefusedError, match="lost its quota record"):
        user.run("PUT", config, cores=2)
    assert "lost its quota record" in box.admit(resources={"cores": 1}, state="checked")["violations"][0]["message"]
    assert "damaged_record" in [finding["code"] for finding in succeed("quota_info", users=[box.user])["findings"]]

    box.provision()
    user.run("PUT", config, cores=2)
    assert box.api.pools()[box.pool].startswith("Room 4\nQuota of")
