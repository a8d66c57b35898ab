"""Run an example's playbooks with this machine as the node, and a fake ZFS."""

import json
import os
import sys

from tests.support.reference import ROOT


def run_example(pve, *arguments):
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    fake_zfs = {
        "PATH": os.pathsep.join([str(ROOT / "tests" / "fakes"), os.environ["PATH"]]),
        "FAKE_ZFS_STATE": str(pve.folder / "zfs.json"),
        "PROXMOX_VALIDATE_CERTS": "true",
    }
    return pve.playbook(*arguments, "-e", json.dumps(local), env=fake_zfs)
