"""`make demo`: the README's first screen, against the simulator. `make demo-gateway` leaves the gateway running."""

import contextlib
import signal
import subprocess
import sys

from tests.pvesim import Cluster, Server
from tests.support.gateway import GatewayProcess
from tests.support.harness import BIN, SECRET, Pve, ansible_environment
from tests.support.reference import ROOT

STEPS = {
    "Provision the policy": ["userquota.core.provision", "-e", "pve_quotas_policy_file=examples/quotas.yaml"],
    "Admit one guest, and deny another": ["examples/admit.yml"],
    "Report usage": ["userquota.core.report", "-e", "quota_report_dir=build/demo"],
}
USER, PASSWORD = "alice@ldap", "demo-password"


def run_playbooks(pve, titles):
    environment = ansible_environment(**pve.environment, ANSIBLE_DISPLAY_SKIPPED_HOSTS="no")
    for title in titles:
        print(f"\n# {title}\n$ ansible-playbook {' '.join(STEPS[title])}", flush=True)
        command = [BIN / "ansible-playbook", *STEPS[title]]
        if status := subprocess.run(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL).returncode:
            sys.exit(status)
        pve.cluster.advance(10)  # Proxmox's lists take this long to show a new guest's name and status


def ask_for_too_much(gateway):
    print(f"\n# {USER} logs in through the gateway, and asks for a VM with 64 cores")
    reply = gateway.login(USER, PASSWORD).api("POST", "/nodes/node1/qemu", vmid=1003, cores=64)
    print(f"POST /api2/json/nodes/node1/qemu\n{reply.status_code} {reply.reason}\n")
    if reply.status_code != 400:
        sys.exit("The gateway should have denied that.")


def stay(gateway):
    print(f"Log in at {gateway.url}/ as {USER} with the password {PASSWORD}. Its certificate is self-signed.")
    print(f"Her quota is then at {gateway.url}/userquota/. Ctrl-C ends the gateway and the simulator.", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        gateway.process.wait()


def main(staying):
    cluster = Cluster({"users": {USER: {"password": PASSWORD}}}, token_secret=SECRET)
    with Server(cluster) as server:
        pve = Pve(cluster, server, ROOT)
        run_playbooks(pve, list(STEPS)[:2] if staying else STEPS)
        with GatewayProcess(pve) as gateway:
            ask_for_too_much(gateway)
            print("All of this ran on a simulator of Proxmox VE on 127.0.0.1, not on a real cluster.")
            if staying:
                stay(gateway)
            else:
                print(f"The report: {ROOT / 'build' / 'demo' / 'userquota-proxmox.html'}")


if __name__ == "__main__":
    main(staying=sys.argv[1:] == ["--stay"])
