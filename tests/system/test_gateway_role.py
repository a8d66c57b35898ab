"""The role pve_gateway with the real systemd, nftables and Debian's aiohttp, in the QEMU guest, which plays a node."""

import json
import re

import pytest
import yaml

from tests.pvesim.certificate import tls_context
from tests.support.harness import SECRET, run_playbook
from tests.support.lab import ALICE, ROOMY, state_with

NODE_UP = """
mkdir -p /etc/pve/local
cp node/certificate.pem /etc/pve/local/pve-ssl.pem
cp node/key.pem /etc/pve/local/pve-ssl.key
echo '{"nodelist": {"node1": {"ip": "192.0.2.1"}}}' >/etc/pve/.members
cd "$CHECKOUT"
"$PYTHON" -m tests.pvesim --port 8006 --state /job/node/state.json --ca-file /etc/pve/pve-root-ca.pem &>/job/node/log &
echo $! >/job/node/pid
"$PYTHON" -m tests.system.warm_python &>/job/node/warm.log &
echo $! >>/job/node/pid
tests/system/systemd-up
until grep -q https /job/node/log && [ -x /run/warm-python ]; do kill -0 $(cat /job/node/pid); sleep 0.5; done
chmod -R o= /etc/pve
"""
CURL = "curl --silent --show-error --insecure --max-time 900"
GATEWAY = "https://127.0.0.1:8443"
INSTANCES = "systemctl list-units --plain --no-legend --state active,deactivating 'userquota-gateway@*'"
# Half of a request, and the rest once the test says so.
SLOW_WRITE = f"""
cat >node/slow.py <<'END'
import pathlib, socket, ssl, time
with ssl._create_unverified_context().wrap_socket(socket.create_connection(("127.0.0.1", 8443))) as tls:
    tls.sendall(b"POST /api2/json/nodes/node1/storage/local/upload HTTP/1.1\\r\\nHost: node\\r\\n"
        b"Authorization: PVEAPIToken=root@pam!demo={SECRET}\\r\\nContent-Type: multipart/form-data; boundary=cut\\r\\n"
        b"Content-Length: 2000000\\r\\n\\r\\n")
    head = (b'--cut\\r\\nContent-Disposition: form-data; name="content"\\r\\n\\r\\niso\\r\\n--cut\\r\\n'
        b'Content-Disposition: form-data; name="filename"; filename="slow.iso"\\r\\n\\r\\n')
    tail, sent = b"\\r\\n--cut--\\r\\n", 0
    tls.sendall(head)
    while not pathlib.Path("/job/node/finish").exists():
        sent += tls.send(b"x" * 1000)
        time.sleep(1)
    tls.sendall(b"x" * (2000000 - len(head) - len(tail) - sent) + tail)
    print(tls.recv(12).decode(), flush=True)
END
/usr/bin/python3 node/slow.py &>node/slow.log &
"""


@pytest.fixture(scope="module")
def node(vm):
    folder = vm.job / "node"
    folder.mkdir()
    tls_context(folder)
    (folder / "state.json").write_text(json.dumps(state_with({ALICE: ROOMY})))
    vm.run(NODE_UP)
    yield vm
    vm.run("kill $(cat node/pid); systemctl exit --force || true; rm /usr/sbin/systemctl")


def play(node, playbook="gateway", *arguments, fails=False, env=(), **variables):
    """Returns the run's output."""
    own = {
        "ansible_python_interpreter": "/run/warm-python",
        "pve_gateway_listen": "127.0.0.1:8443",
        "pve_gateway_user": "root@pam",
        "pve_gateway_token_name": "demo",
        "pve_gateway_token_secret": SECRET,
    }
    hosts = {"hosts": {"node1": {**node.host_vars, **own, **variables}}}
    inventory = node.job / "node" / "inventory.yml"
    inventory.write_text(yaml.safe_dump({"pve_gateways": hosts, "pve_nodes": {"hosts": {"node1": {}}}}))
    environment = {**node.ansible_environment, "HOME": str(inventory.parent), **dict(env)}
    run = run_playbook(
        f"userquota.core.{playbook}", f"-i{inventory}", "--diff", *arguments, folder=inventory.parent, env=environment
    )
    assert bool(run.returncode) == fails, run.stdout
    assert SECRET not in run.stdout
    return run.stdout


def mode(node):
    return json.loads(node.run(f"{CURL} {GATEWAY}/userquota/health"))["mode"]


def serves(node, certificate):
    shown = node.run("openssl s_client -connect 127.0.0.1:8443 </dev/null 2>/dev/null | openssl x509")
    return shown == certificate.read_text()


def test_install_upgrade_renew_close_the_port_and_remove(node, start_pve):
    play(node, pve_gateway_mode="observe")
    assert mode(node) == "observe"
    assert "My quota" in node.run(f"{CURL} {GATEWAY}/userquota/button.js")
    assert serves(node, node.job / "node" / "certificate.pem")
    status = node.run("cat /proc/$(pgrep -f '^/usr/bin/python3 -m ansible_collections')/status")
    assert not re.search(r"^Uid:\s+0\s", status, re.MULTILINE)
    assert re.search(r"CapBnd:\s+0+\n.*NoNewPrivs:\s+1\nSeccomp:\s+2\n", status, re.DOTALL)

    refused = play(node, fails=True, pve_gateway_token_secret="wrong")
    assert "The gateway cannot admit requests" in refused
    assert mode(node) == "observe"

    closing = {"pve_gateway_api_port": "closed", "pve_gateway_controller_address": "192.0.2.9"}
    node.run(SLOW_WRITE)
    play(node, **closing, pve_gateway_allow_from=["192.0.2.0/24"])
    assert (mode(node), len(node.run(INSTANCES).splitlines())) == ("enforce", 2)
    assert (
        node.run("touch node/finish; until [ -s node/slow.log ]; do sleep 0.5; done; cat node/slow.log")
        == "HTTP/1.1 200\n"
    )
    assert "tcp dport 8006 reject" in node.run("nft list table inet userquota")
    assert "changed=0" in play(node, **closing, pve_gateway_allow_from=["192.0.2.0/24"])
    assert len(node.run(INSTANCES).splitlines()) == 1

    renewed = node.job / "node" / "renewed"
    renewed.mkdir()
    tls_context(renewed)
    node.run(
        "cp node/renewed/certificate.pem /etc/pve/local/pveproxy-ssl.pem; "
        "cp node/renewed/key.pem /etc/pve/local/pveproxy-ssl.key; "
        "systemctl is-active userquota-gateway-certificate.timer; systemctl start userquota-gateway-certificate"
    )
    assert any(serves(node, renewed / "certificate.pem") for _try in range(10))

    node.run("logrotate --force --state /run/logrotate.state /etc/logrotate.d/userquota-gateway")
    assert json.loads(node.run(f"{CURL} {GATEWAY}/userquota/health"))["audit_log"] == "ok"

    # The controller cannot reach the guest's simulator, so the records are those of another.
    pve = start_pve(state_with({ALICE: ROOMY}))
    timers = {f"{role}_unit_dir": str(pve.folder) for role in ("quota_audit_timer", "pve_reclaim_timer")}
    play(node, "uninstall", "-e", json.dumps(timers), env=pve.environment)
    assert pve.cluster.call("GET", "/pools", poolid="uq-alice")[0].get("comment", "") == ""
    left = node.run(f"{INSTANCES}; nft list tables; find /etc /opt -maxdepth 4 -name 'userquota*'")
    assert left == ""
    assert "changed=0" in play(node, pve_gateway_state="absent", pve_gateway_api_port="open")
    assert "upload" in node.run("cat /var/log/userquota-gateway/audit.jsonl.1")
