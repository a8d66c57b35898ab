"""The playbook audit on workspace hosts, against real rootless Podman."""

import json

from tests.system.podman_host import owned_by, rootless


def test_each_host_gets_its_files_and_one_failure_stops_no_other(start_pve, tmp_path):
    hosts = {}
    with rootless() as podman:
        for name, workspaces in ("roomy", 2), ("tight", 1):
            with podman.host(tmp_path / f"{name}.db") as host:
                host.settings(allow_unenforced_limits=True)
                host.users(alice={"cpus": 4, "workspaces": workspaces})
            hosts[name] = {"cows_quotas_state_path": str(host.state_path)}
        shared = {
            "ansible_connection": "local",
            "ansible_python_interpreter": "{{ ansible_playbook_python }}",
            "quota_report_podman_socket": str(podman.socket),
        }
        (tmp_path / "hosts.json").write_text(json.dumps({"workspace_hosts": {"hosts": hosts, "vars": shared}}))
        for name in "web", "db":
            podman.run(name, owned_by("alice"), "--cpus=1", "--memory=64m", verb="create")
        run = start_pve().playbook("userquota.core.audit", "-i", "hosts.json", "-e", "quota_report_dir=out")

    assert run.returncode == 2, run.stdout
    assert "No finding at or above warning on roomy." in run.stdout
    assert "No finding at or above warning on proxmox." in run.stdout
    assert "Findings at or above warning on tight: 1." in run.stdout
    assert "200% workspaces" in run.stdout
    out = tmp_path / "out"
    assert {path.stem for path in out.glob("*.html")} == {"userquota-proxmox", "userquota-roomy", "userquota-tight"}
    assert 'userquota_user_over_quota{source="tight",user="alice"} 1\n' in (out / "userquota-tight.prom").read_text()
    assert '"web"' in (out / "userquota-roomy.guests.csv").read_text()
