"""The real community.proxmox, in each major version that the gate supports."""

import sysconfig
from pathlib import Path

from tests.support.reference import ROOT, unavailable

COLLECTIONS = {"1.x": Path(sysconfig.get_path("purelib")), "2.x": ROOT / ".cache/community-proxmox-2"}


def collection(version):
    folder = COLLECTIONS[version] / "ansible_collections/community/proxmox"
    if not folder.is_dir():
        unavailable(f"community.proxmox {version} is not in {folder}: run `make setup`")
    return folder


def using(version):
    """The environment in which Ansible finds that version first."""
    return {"ANSIBLE_COLLECTIONS_PATH": f"{ROOT / '.collections'}:{collection(version).parents[2]}"}
