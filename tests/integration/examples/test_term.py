"""examples/teaching-lab through a whole term on the simulator's clock, beside a policy that it never changes.

The README's commands go straight to the module of each playbook. test_examples.py runs the first through Ansible.
"""

import re
import shutil
from datetime import UTC, datetime

import yaml

from ansible_collections.userquota.core.plugins.modules import pve_hand_out, pve_purge, pve_reclaim, pve_user_quota
from tests.support.lab import creation, decide, guest
from tests.support.pages import code_blocks
from tests.support.provisioning import Site
from tests.support.reference import ROOT

README = "examples/teaching-lab/README.md"
LECTURER, TUTOR = "physics-lecturer@ldap", "tutor@ldap"
DEPARTMENT = {
    "users": {"s1001@ldap": {"cores": 16, "memory-mib": "32G", "instances": 4, "disk-gib": {"tank": 100}}},
    "admins": ["root@pam", "dean@ldap"],
}
STATE = {
    "nodes": {"node1": {}, "node2": {}},
    "storages": {"tank": {}, "local": {"type": "dir"}, "nas": {"type": "nfs", "shared": True, "content": ["images"]}},
    "groups": {"physics-tutors-ldap": [TUTOR]},
    "guests": [
        guest(9000, None, template=1, name="lab", cores=2, memory=2048, scsi0="tank:base-9000-disk-0,size=8G"),
        guest(9001, None, template=1, name="ros", cores=2, scsi0="nas:9001/base-9001-disk-0.qcow2,size=8G"),
        guest(100, "uq-s1001", status="running", name="lab", scsi0="tank:vm-100-disk-0,size=8G"),
    ],
}
# Playbook -> its module, and the prefix of its variables.
PLAYBOOKS = {
    "provision": (pve_user_quota, "pve_quotas_"),
    "hand_out": (pve_hand_out, "pve_hand_out_"),
    "reclaim": (pve_reclaim, "pve_reclaim_"),
    "purge": (pve_purge, "pve_purge_"),
}


class Lab(Site):
    def __init__(self, folder):
        super().__init__(STATE)
        self.folder = folder
        shutil.copytree(ROOT / "examples" / "teaching-lab", folder, dirs_exist_ok=True)

    def play(self, command):
        playbook = re.search(r"userquota\.core\.(\w+)", command)[1]
        module, prefix = PLAYBOOKS[playbook]
        variables = yaml.safe_load((self.folder / "group_vars" / "pve_nodes.yml").read_text())
        variables |= dict(re.findall(r"-e (\w+)=(\S+)", command))
        options = {name.removeprefix(prefix): value for name, value in variables.items() if name.startswith(prefix)}
        client = self.client()
        client.sleep = self.cluster.advance
        result = self.run(module, client=client, **options, **({"parallel": 1} if module is pve_hand_out else {}))
        assert not result["failed"], result["msg"]
        return result

    def change(self, what):
        """Add the entry that the README's table has for this to physics-101."""
        row = re.search(rf"^\| {what} \|.*?`(\S+@ldap: .*?)`", (ROOT / README).read_text(), re.MULTILINE)
        policy = yaml.safe_load((self.folder / "physics-101.yaml").read_text())
        policy["users"] |= yaml.safe_load(row[1])
        (self.folder / "physics-101.yaml").write_text(yaml.safe_dump(policy))

    def go_to(self, day):
        self.get("/version")
        self.cluster.advance(datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC).timestamp() - self.cluster.now)

    def fits(self, account, memory):
        return decide(self.client(), f"project {account}", hold_seconds=None, **creation(500, memory=memory)).admitted

    @property
    def guests(self):
        """By account."""
        rows = self.get("/cluster/resources", type="vm")
        return {row["pool"].removeprefix("uq-"): row["vmid"] for row in rows if row.get("pool")}

    @property
    def running(self):
        return {account for account, vmid in self.guests.items() if self.cluster.guests[vmid].running}

    def start(self, account, user):
        vm = self.cluster.guests[self.guests[account]]
        self.cluster.call("POST", f"/nodes/{vm.node}/qemu/{vm.vmid}/status/start", user)
        self.cluster.finish_tasks()

    def usable_by(self, user):
        return {name for name, vmid in self.guests.items() if "VM.PowerMgmt" in self.privileges(user, f"/vms/{vmid}")}


def physics(*students):
    return {f"physics-101.{student}" for student in students}


def test_a_term(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab, robotics = Lab(tmp_path), {"robotics-201.s1001", "robotics-201.s2001"}
    lab.provision(policy=DEPARTMENT)
    own = lab.pools["uq-s1001"]
    start, (reclaim,) = (block.splitlines() for block in code_blocks(README, "sh", "Start the term"))
    listing, purge = code_blocks(README, "sh", "End the term")[0].splitlines()
    provision, _robotics, hand_out, _robotics = start
    roster = tmp_path / "physics-101.csv"
    roster.write_text(roster.read_text() + "old,,,,,,\n")

    lab.go_to("2099-02-01")
    assert [warning for command in start for warning in lab.play(command)["warnings"] if "s100" in warning] == []
    first = lab.guests
    assert first.keys() == {"s1001", *physics("s1001", "s1002", "s1003", "old"), *robotics}
    assert {lab.cluster.guests[first[account]].node for account in robotics} == {"node1", "node2"}
    assert lab.usable_by("s1001@ldap") == {"s1001", "physics-101.s1001", "robotics-201.s1001"}
    assert lab.usable_by(LECTURER) == lab.usable_by(TUTOR) == physics("s1001", "s1002", "s1003", "old")
    assert lab.usable_by("s1003@ldap") == {"physics-101.s1003", *robotics}
    assert not any(lab.play(command)["changed"] for command in start)

    # A forgotten VM is warned of and then shut down, in the course that has leases.
    for account in ("physics-101.s1001", "robotics-201.s1001"):
        lab.start(account, "s1001@ldap")
    for day, key in (("2099-02-04", "warned"), ("2099-02-05", "ended")):
        lab.go_to(day)
        assert lab.play(reclaim)[key] == [first["physics-101.s1001"]]
    assert lab.running == {"s1001", "robotics-201.s1001"}

    lab.go_to("2099-02-20")
    roster.write_text(roster.read_text().replace("old,", "new,") + "late,,,,,,\n")
    for what in ("More than staff may give", "A dropout", "A new user id"):
        lab.change(what)
    lab.play(provision)
    assert list(lab.play(hand_out)["created"]) == ["project physics-101.late"]
    assert (lab.usable_by("new@ldap"), lab.usable_by("old@ldap")) == (physics("old"), set())
    assert (lab.fits("physics-101.s1001", 30720), lab.fits("robotics-201.s1001", 30720)) == (True, False)
    lab.go_to("2099-03-14")
    assert (lab.fits("physics-101.s1001", 6144), lab.fits("physics-101.s1001", 6145)) == (True, False)
    lab.cluster.call("PUT", f"/access/users/{TUTOR}", groups="")
    assert lab.usable_by(TUTOR) == set()

    lab.go_to("2099-07-06")
    lab.start("physics-101.late", "late@ldap")
    lab.go_to("2099-07-08")
    lab.play(reclaim)
    assert (lab.running, lab.usable_by("s1002@ldap")) == ({"s1001", "robotics-201.s1001"}, set())
    lab.start("physics-101.late", LECTURER)
    lab.play(reclaim)
    assert "physics-101.late" in lab.running
    lab.change("An extension")
    lab.play(provision)
    assert lab.usable_by("s1002@ldap") == physics("s1002")
    for day in ("2099-07-11", "2099-07-12"):  # the lease of the guest that was marked
        lab.go_to(day)
        lab.play(reclaim)

    lab.go_to("2099-08-07")
    guests = lab.guests
    assert (lab.play(listing)["changed"], lab.guests) == (False, guests)
    lab.play(purge)
    assert lab.guests == {account: guests[account] for account in ("s1001", "physics-101.s1002", *robotics)}
    assert lab.usable_by("s1002@ldap") == lab.usable_by(LECTURER) == physics("s1002")

    lab.go_to("2099-10-08")
    lab.play(reclaim)
    lab.go_to("2099-11-07")
    lab.play(purge)
    assert (lab.guests, lab.running, lab.pools["uq-s1001"]) == ({"s1001": 100}, {"s1001"}, own)
    assert [name for name in (*lab.pools, *lab.storages) if "uq-" in name] == ["uq-s1001"]
    assert (lab.grants(LECTURER), lab.cluster.guests.keys()) == (set(), {100, 9000, 9001})
