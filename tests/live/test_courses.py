"""A course whose accounts share their keys, and its manager at the gateway."""

import pytest

from tests.live.api import RefusedError
from tests.live.sandbox import succeed


def test_a_manager_marks_an_expired_accounts_guest_and_the_course_leaves_nothing(live, new_sandbox, gateway, request):
    student, manager, name = new_sandbox(), new_sandbox(), live.new_name()
    sessions = []
    for box in (student, manager):
        live.api.call("POST", "/access/users", userid=box.user, password=box.password)
        sessions.append(live.api.through(gateway).log_in(box.user, box.password))
    as_student, as_manager = sessions
    limits = {"cores": 2, "memory-mib": 512, "instances": 1, "managers": [manager.user], "expires": "2020-01-01"}
    users = {student.user: {"pool": student.pool}, **{f"s{number}@pve": {} for number in range(9)}}
    course = {"name": name, "separate-accounts": True, "defaults": limits, "users": users}
    student.skip_unless_harmless("pve_user_quota", policy=course, create_users=False)
    request.addfinalizer(lambda: succeed("pve_user_quota", state="absent", policies=[name]))
    succeed("pve_user_quota", policy=course, create_users=False)
    assert not succeed("pve_user_quota", policy=course, create_users=False)["changed"]
    assert '"shared"' in live.api.pools()[student.pool]
    path = student.path(student.vm())
    succeed("pve_expiry", policies=[name], shutdown_timeout=5)

    with pytest.raises(RefusedError, match="expired"):
        as_student.run("POST", f"{path}/status/start")
    as_manager.run("POST", f"{path}/status/start")
    assert live.api.get(f"{path}/status/current")["status"] == "running"
    with pytest.raises(RefusedError, match="expired"):
        as_manager.run("PUT", f"{path}/config", cores=2)

    live.api.run("POST", f"{path}/status/stop")
    live.api.run("DELETE", path)
    succeed("pve_user_quota", state="absent", policies=[name])
    assert not [pool for pool, comment in live.api.pools().items() if name in pool + comment]
    assert not [entry for entry in live.api.get("/access/acl") if entry["ugid"] == manager.user]
