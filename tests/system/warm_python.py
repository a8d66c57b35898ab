"""In the QEMU guest: an interpreter for Ansible's modules that has imported their common code already.

Under emulation a module spends some ten seconds on imports. This serves CLIENT, which stands in for `python`: for each
call it forks, and runs the module with the caller's files, folder and environment.
"""

import os
import sys
from pathlib import Path

import ansible.module_utils.basic  # noqa: F401

CALLS, CLIENT = Path("/run/warm-python.calls"), Path("/run/warm-python")
SCRIPT = f"""#!/bin/sh
mkfifo /run/warm-python.$$
echo $$ "$1" >{CALLS}
read -r status </run/warm-python.$$
exit "$status"
"""


def run(pid, script="/dev/stdin"):
    caller = Path("/proc", pid)
    for number, flags in enumerate((os.O_RDONLY, os.O_WRONLY | os.O_APPEND, os.O_WRONLY | os.O_APPEND)):
        os.dup2(os.open(caller / "fd" / str(number), flags), number)
    os.chdir(caller / "cwd")
    os.environ.clear()
    os.environ.update(pair.split("=", 1) for pair in (caller / "environ").read_text().split("\0") if pair)
    sys.argv = [script]
    exec(compile(Path(script).read_bytes(), script, "exec"), {"__name__": "__main__"})


os.mkfifo(CALLS)
with CALLS.open("r+b", buffering=0) as calls:
    CLIENT.write_text(SCRIPT)
    CLIENT.chmod(0o755)
    for line in calls:
        words = line.decode().split()
        if (child := os.fork()) == 0:
            run(*words)
            sys.exit()
        Path(f"{CLIENT}.{words[0]}").write_text(f"{os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}\n")
