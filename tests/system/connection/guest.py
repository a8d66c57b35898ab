"""Ansible's way into the QEMU guest. The controller stays on the host, where it is not slowed by emulation."""

import subprocess
from pathlib import Path

from ansible.errors import AnsibleError
from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: guest
short_description: Run tasks in the QEMU guest of the system tests
description: Runs them as root, through guest-exec.
author: The userquota.core maintainers
extends_documentation_fragment: [connection_pipelining]
options:
  job:
    description: The folder that the guest serves.
    vars: [{name: ansible_guest_job}]
"""
GUEST_EXEC = Path(__file__).parents[1] / "guest-exec"


class Connection(ConnectionBase):
    transport = "guest"
    has_pipelining = True

    def _connect(self):
        self._connected = True
        return self

    def exec_command(self, cmd, in_data=None, sudoable=True):
        return self._run("sh", "-c", cmd, data=in_data)

    def put_file(self, in_path, out_path):
        self._transfer("dd", f"of={out_path}", "bs=1M", data=Path(in_path).read_bytes())

    def fetch_file(self, in_path, out_path):
        Path(out_path).write_bytes(self._transfer("cat", in_path))

    def close(self):
        self._connected = False

    def _transfer(self, *command, data=None):
        status, output, errors = self._run(*command, data=data)
        if status:
            raise AnsibleError(errors.decode())
        return output

    def _run(self, *command, data=None):
        done = subprocess.run([GUEST_EXEC, self.get_option("job"), *command], input=data or b"", capture_output=True)
        return done.returncode, done.stdout, done.stderr
