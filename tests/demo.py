"""`make demo`: the README's first screen, against the simulator."""

import subprocess
import sys

from tests.pvesim import Cluster, Server
from tests.support.harness import BIN, SECRET, Pve, ansible_environment
from tests.support.reference import ROOT

STEPS = {
    "Provision the policy": ["userquota.core.provision", "-e", "pve_quotas_policy_file=examples/quotas.yaml"],
    "Admit one guest, and deny another": ["examples/admit.yml"],
    "Report usage": ["userquota.core.report", "-e", "quota_report_dir=build/demo"],
}


def main():
    cluster = Cluster(token_secret=SECRET)
    with Server(cluster) as server:
        environment = ansible_environment(**Pve(cluster, server, ROOT).environment, ANSIBLE_DISPLAY_SKIPPED_HOSTS="no")
        for title, arguments in STEPS.items():
            print(f"\n# {title}\n$ ansible-playbook {' '.join(arguments)}", flush=True)
            command = [BIN / "ansible-playbook", *arguments]
            if status := subprocess.run(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL).returncode:
                return status
            cluster.advance(10)  # Proxmox's lists take this long to show a new guest's name and status
    print("All of this ran on a simulator of Proxmox VE on 127.0.0.1, not on a real cluster.")
    print(f"The report: {ROOT / 'build' / 'demo' / 'userquota-proxmox.html'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
