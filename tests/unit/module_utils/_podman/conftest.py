import pytest

from tests.fakes.podman_service import stand_in
from tests.support.workspaces import WorkspaceHost


@pytest.fixture
def podman(monkeypatch):
    with stand_in(monkeypatch) as service:
        yield service


@pytest.fixture
def host(podman, tmp_path):
    """8 CPUs and 16 GiB."""
    return WorkspaceHost(tmp_path / "state/state.db", podman.server_address, "podman")
