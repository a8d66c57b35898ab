"""A manager's boost, which Proxmox lets them write beneath their own pool alone."""

from datetime import UTC, datetime, timedelta

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.store.boosts import StoredBoost, parent_of
from tests.live.api import RefusedError
from tests.live.sandbox import succeed


def test_a_boost_counts_within_the_cap_however_it_is_written(live, new_sandbox, gateway, request):
    student, manager = new_sandbox(), new_sandbox()
    live.api.call("POST", "/access/users", userid=manager.user, password=manager.password)
    student.provision(cores=2, managers=[manager.user], **{"manager-boosts": {"cores": 4}})
    request.addfinalizer(lambda: succeed("pve_user_quota", user=student.user, state="absent"))
    portal, direct = gateway.login(manager.user, manager.password), live.api.log_in(manager.user, manager.password)
    keys = {"cores": 3, "until": str(datetime.now(UTC).date() + timedelta(2))}

    def cores():
        return portal.get("/userquota/api/managed").json()["users"][student.user]["limits"]["cores"]

    first, second = (portal.post("/userquota/api/boosts", json={"user": student.user, **keys}) for _ in range(2))
    assert (first.status_code, second.status_code, cores()) == (200, 400, 5)

    raw = StoredBoost(manager.user, "raw", student.user, keys)
    assert portal.api("POST", "/pools", poolid=raw.poolid, comment=raw.line).status_code == 403
    with pytest.raises(RefusedError, match="Permission check failed"):
        direct.call("POST", "/pools", poolid=parent_of(student.user))
    direct.call("POST", "/pools", poolid=raw.poolid, comment=raw.line)
    assert cores() == 6
    assert portal.delete(f"/userquota/api/boosts/{first.json()['id']}").ok
    assert cores() == 5

    student.provision(cores=2)
    assert not [pool for pool in live.api.pools() if manager.name in pool]
    assert not [entry for entry in live.api.get("/access/acl") if entry["ugid"] == manager.user]
