"""The README's path through the real ansible-playbook: provision, a gated create, a denial, the report."""

import yaml

from tests.live.sandbox import connection_variables
from tests.support.harness import run_playbook


def test_provision_create_deny_report(new_sandbox, tmp_path):
    box = new_sandbox()
    node, storage = box.node, box.storage

    def play(*arguments, env=box.pipeline.environment):
        return run_playbook(*arguments, folder=tmp_path, env=env)

    def create(vmid, **options):
        module = {"community.proxmox.proxmox_kvm": {"node": node, "vmid": vmid, "memory": 128, **options}}
        return {"userquota.core.quota_admit": {"user": box.user, "task": module}}

    record = {"cores": 16, "memory-mib": 1024, "instances": 8, "disk-gib": {storage: 4}, "nodes": {node: {"cores": 8}}}
    policy = {"version": 0, "name": box.name, "users": {box.user: record}}
    box.skip_unless_harmless("pve_user_quota", policy=policy)
    (tmp_path / "quotas.yaml").write_text(yaml.safe_dump(policy))
    provisioned = play(
        "userquota.core.provision", "-e", "pve_quotas_policy_file=quotas.yaml", env=connection_variables()
    )
    assert provisioned.returncode == 0, provisioned.stdout

    fits, too_large = box.new_vmid(), box.new_vmid()
    first = create(fits, name=box.name, cores=6, scsi={"scsi0": f"{storage}:1"})
    created = play([first, create(too_large, name=f"{box.name}-2", cores=4)])
    assert created.returncode == 2, created.stdout
    assert f"{box.user}: 4 more cores do not fit on node {node}: 6 of 8 are in use" in " ".join(created.stdout.split())
    guests = box.api.guests()
    assert (guests[fits]["pool"], too_large in guests, box.holds()) == (box.pool, False, [])

    options = {"quota_report_dir": str(tmp_path), "quota_report_outputs": ["table", "page"], "quota_report_rows": 10**6}
    reported = play("userquota.core.report", "-e", yaml.safe_dump(options, default_flow_style=True))
    assert reported.returncode == 0, reported.stdout
    assert f"{box.user} 6/16 128/1024 1/8 1/4 {storage} ok 75% cores (node:{node})" in " ".join(reported.stdout.split())
    assert box.user in (tmp_path / "userquota-proxmox.html").read_text()
