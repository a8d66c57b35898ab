"""Workspaces where Podman enforces limits: one boot of the guest, in which pytest runs the checks."""

from tests.system import guest, podman_host

# Plugins and conftest.py would only be slow to import. With CI set, a check that cannot run fails.
SCRIPT = """
cd "$CHECKOUT"
CI=true PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$PYTHON" -m pytest --noconftest -v tests/system/podman_in_guest.py
"""


def test_with_cgroup_v2(tmp_path):
    guest.require()
    podman_host.require()
    assert "2 passed" in guest.run(tmp_path, SCRIPT, timeout=1800)
