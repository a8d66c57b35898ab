import pytest

from ansible_collections.containers.podman.plugins.module_utils.podman.podman_container_lib import (
    ARGUMENTS_SPEC_CONTAINER,
)
from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.plugin_utils import podman
from tests.support.workspaces import MIB

SHAPE = {"name": "web", "image": "image", "cpus": "1.5", "memory": "1g"}
LABELS = {"cows.managed": "true", "cows.owner": "alice", "cows.cpus": "1.5", "cows.memory_bytes": "1073741824"}


def translate(**arguments):
    return podman.translate({**SHAPE, **arguments}, "alice")


@pytest.mark.parametrize(
    ("arguments", "size"),
    [
        ({"cpus": 0.29, "memory": "512M"}, [290, 512 * MIB]),
        ({"cpus": ".0005", "memory": "1.5GiB"}, [1, 1536 * MIB]),
        ({"cpus": 2, "memory": 4096 * MIB}, [2000, 4096 * MIB]),
        ({"cpus": None, "cpu_quota": "50000", "memory": "8192 kb"}, [500, 8 * MIB]),
        ({"cpus": None, "cpu_quota": 10000, "cpu_period": 30000, "memory": "8388608b"}, [334, 8 * MIB]),
        ({"image": None, "cpus": None}, None),
        ({"state": "absent", "cpus": None, "generate_systemd": {"path": "/units"}}, None),
    ],
)
def test_sizes(arguments, size):
    assert translate(**arguments).admission["task"]["size"] == size


@pytest.mark.parametrize(
    "own", [{"label": {"team": "a"}}, {"labels": "team=a"}, {"label": {"team": "a", "cows.managed": True}}]
)
def test_labels_are_added_to_the_tasks_own(own):
    passed = {"env": {"TOKEN": "secret"}, "cmd_args": ["--init=true"], "network": "my-container:alias=web"}
    gated = translate(**own, **passed)
    assert gated.arguments({}) == {**SHAPE, **passed, "label": {"team": "a", **LABELS}}
    assert "secret" not in str(gated.admission)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"name": None}, "needs the name"),
        ({"cpus": None}, "needs a CPU limit"),
        ({"cpus": "0"}, "must be above 0"),
        ({"cpus": "1,5"}, "must be a number"),
        ({"cpus": None, "cpu_quota": -1}, "negative"),
        ({"cpu_quota": 1000}, "either cpus, or cpu_quota"),
        ({"memory": None}, "needs a memory limit"),
        ({"memory": "lots"}, "such as 512m"),
        ({"memory": 512}, "only 512 bytes"),
        ({"memory": "0g"}, "only 0 bytes"),
        ({"state": "quadlet"}, "state quadlet cannot be admitted"),
        ({"generate_systemd": {"new": True}}, "systemd would start"),
        ({"requires": ["db"]}, "start those containers"),
        ({"network": ["container:db"]}, "start that container too"),
        ({"network_mode": "container:db"}, "start that container too"),
        ({"pid_mode": "container:db"}, "start that container too"),
        ({"cmd_args": ["--net=container:db"]}, "start that container too"),
        ({"name": "/web", "state": "absent"}, "no name for a workspace"),
        ({"name": "-l", "state": "absent"}, "no name for a workspace"),
        ({"cgroups": "disabled"}, "undoes its limits"),
        ({"cgroup_conf": "memory.max=max"}, "undoes its limits"),
        ({"cmd_args": ["--memory=9g"]}, "--memory in cmd_args"),
        ({"cmd_args": "--init=true,--label=cows.owner=bob"}, "--label in cmd_args"),
        ({"cmd_args": ["-m9g"]}, "--flag=value"),
        ({"cmd_args": ["--cpus", "9"]}, "--flag=value"),
        ({"label": {"cows.owner": "bob"}}, "not the task's to set"),
        ({"labels": {"cows.owner=bob": "x"}}, "not the task's to set"),
        ({"label": {}, "labels": {}}, "both label and its alias"),
        ({"label": ["a"]}, "cannot be read"),
        ({"restart": "perhaps"}, "cannot be read"),
    ],
)
def test_what_cannot_be_priced(arguments, reason):
    with pytest.raises(QuotaError, match=reason):
        translate(**arguments)


def test_the_real_module_has_no_alias_or_state_that_is_overlooked():
    read = (
        "name state image executable cpus cpu_quota cpu_period memory label force_restart cmd_args cgroups cgroup_conf"
    )
    names = [*read.split(), *podman._UNPRICED, *podman._NAMESPACES]
    aliases = {alias: name for name in names for alias in ARGUMENTS_SPEC_CONTAINER[name].get("aliases", ())}
    assert aliases == podman._ALIASES
    assert set(ARGUMENTS_SPEC_CONTAINER["state"]["choices"]) == {*podman._STATES, "quadlet"}
