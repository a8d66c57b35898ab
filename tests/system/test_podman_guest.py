"""Workspaces where Podman enforces limits. pytest runs the checks inside the guest."""

from tests.system import podman_host

SUITE = "tests/system/podman_in_guest.py"


def test_with_cgroup_v2(vm):
    podman_host.require()
    problems = vm.pytest(SUITE)[SUITE]
    assert list(problems.values()) == ["", ""], "\n".join(problems.values())
