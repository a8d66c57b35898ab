"""examples/teaching-lab through a whole term on the simulator's clock, beside a staff policy that it never changes."""

import shutil
from datetime import UTC, datetime

import yaml

from tests.support.examples import run_example
from tests.support.lab import creation, decide, guest
from tests.support.pages import code_blocks
from tests.support.provisioning import Site
from tests.support.reference import ROOT

README = "examples/teaching-lab/README.md"
LECTURER = "lecturer@ldap"
STAFF = {
    "users": {LECTURER: {"cores": 16, "memory-mib": "32G", "instances": 4, "disk-gib": {"tank": 100}}},
    "admins": ["root@pam", "dean@ldap"],
    "groups": {"staff": {"members": [LECTURER], "cores": 16}},
}
# The others of the 200 are of a tier that gets no VM: Ansible needs seconds for each clone.
STUDENTS, LISTENERS = ["ann", "bo", "cy"], [f"s{number}" for number in range(196)]


class Course:
    def __init__(self, pve):
        shutil.copytree(ROOT / "examples" / "teaching-lab", pve.folder, dirs_exist_ok=True)
        self.pve, self.site = pve, Site(cluster=pve.cluster)
        self.variables = yaml.safe_load((pve.folder / "group_vars" / "pve_nodes.yml").read_text())
        self.variables["pve_quotas_defaults"]["templates"] = [self.variables["lab_template"]]
        self.exceptions = self.variables["pve_quotas_users"]

    def enrol(self, *students, **arguments):
        """What provision.yml does, without Ansible and the datasets. test_examples.py runs it whole."""
        rows = [f"{name};Name, {name};" for name in (*students, "lecturer")] + [f"{name};;tutor" for name in LISTENERS]
        (self.pve.folder / "roster.csv").write_text("\ufeffEnrolment;;\r\nUsername;Name;Tier\r\n" + "\r\n".join(rows))
        keys = ("name", "rosters", "users", "private_storage", "defaults", "tiers")
        options = {key: self.variables[f"pve_quotas_{key}"] for key in ("exclusive", "max_removals")}
        policy = {key: self.variables[f"pve_quotas_{key}"] for key in keys}
        return self.site.provision(policy=policy, roster_dirs=[str(self.pve.folder)], **options, **arguments)

    def play(self, playbook, *arguments, succeeds=True):
        result = run_example(self.pve, "-i", "inventory.yml", playbook, *arguments)
        assert (result.returncode == 0) == succeeds, result.stdout[-4000:]
        return result.stdout

    def go_to(self, day):
        self.site.get("/version")
        self.pve.cluster.advance(
            datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC).timestamp() - self.pve.cluster.now
        )

    def fits(self, user, memory):
        return decide(self.site.client(), user, hold_seconds=None, **creation(500, memory=memory)).admitted

    @property
    def guests(self):
        return {row.get("pool"): row["vmid"] for row in self.site.get("/cluster/resources", type="vm")}

    @property
    def data(self):
        guests = self.pve.cluster.guests
        storages = {volume.partition(":")[0] for each in guests.values() for volume in [each.config["scsi0"]]}
        return {row["volid"] for name in storages for row in self.site.get(f"/nodes/node1/storage/{name}/content")}

    def running(self, pool):
        return self.pve.cluster.guests[self.guests[pool]].running

    @property
    def staff(self):
        pools = self.site.pools
        return pools["uq"], pools["uq-lecturer"], self.site.grants(LECTURER), self.running("uq-lecturer")


def test_a_term(start_pve):
    template = guest(9000, None, template=1, cores=2, memory=2048, scsi0="tank:base-9000-disk-0,size=8G")
    own = guest(
        100, "uq-lecturer", status="running", cores=12, name="physics-101-uq-demo", scsi0="tank:vm-100-disk-0,size=8G"
    )
    course = Course(start_pve({"guests": [template, own]}))
    site = course.site
    site.provision(policy=STAFF)
    staff = course.staff

    course.go_to("2099-02-01")
    [warning] = course.enrol(*STUDENTS)["warnings"]
    assert warning.startswith(f"{LECTURER}: left alone")
    assert len(site.published.users) == 200
    course.play("guests.yml")
    first = course.guests
    assert first.keys() == {None, "uq-lecturer", "uq-ann", "uq-bo", "uq-cy"}

    # Dee joins late, Cy drops out, Ann gets a new id, and Bo more until Friday.
    course.go_to("2099-03-09")
    course.exceptions["ann.new@ldap"] = {"tier": "student", "formerly": "ann@ldap", "pool": "uq-ann"}
    course.exceptions["bo@ldap"] = {"tier": "student", "boosts": [{"until": "2099-03-13", "memory-mib": "8G"}]}
    roster = ["ann.new", "bo", "dee"]
    course.enrol(*roster)
    course.play("guests.yml")
    guests, data = course.guests, course.data
    assert (guests == {**first, "uq-dee": guests["uq-dee"]}, len(site.cluster.guests), len(data)) == (True, 6, 6)
    assert site.grants("cy@ldap") == site.grants("ann@ldap") == set()
    assert "VM.Console" in site.privileges("ann.new@ldap", f"/vms/{first['uq-ann']}")
    assert course.fits("bo@ldap", 14336)
    course.go_to("2099-03-14")
    assert (course.fits("bo@ldap", 14336), course.fits("bo@ldap", 6144)) == (False, True)

    for pool in ("uq-ann", "uq-bo", "uq-dee"):
        site.cluster.call("POST", f"/nodes/node1/qemu/{guests[pool]}/status/start")
    course.go_to("2099-07-07")
    assert not course.fits("bo@ldap", 512)
    assert (course.pve.module("pve_expiry")["changed"], course.running("uq-bo")) == (False, True)
    course.go_to("2099-07-08")
    course.play("userquota.core.expire")
    assert [course.running(pool) for pool in ("uq-ann", "uq-bo", "uq-dee")] == [False] * 3

    course.exceptions["dee@ldap"] = {"tier": "student", "expires": "2099-09-30"}
    assert list(course.enrol(*roster)["changes"]) == ["dee@ldap"]
    site.cluster.call("POST", f"/nodes/node1/qemu/{guests['uq-dee']}/status/start", "dee@ldap")
    assert (course.pve.module("pve_expiry")["changed"], course.running("uq-dee")) == (False, True)
    assert site.grants("bo@ldap") == {("UQ-Viewer", "/pool/uq-bo")}

    course.go_to("2099-08-07")
    listing, purge = (command.split()[3:] for command in code_blocks(README, "sh", "End the term")[0].splitlines())
    listed = course.play(*listing)
    assert [pool for pool, vmid in guests.items() if f"delete guest {vmid} " in listed] == ["uq-ann", "uq-bo"]
    assert f"Pool uq-cy has guest {guests['uq-cy']}" in " ".join(listed.split())
    assert (course.guests, course.data, course.staff) == (guests, data, staff)
    course.play(*purge)
    assert course.guests.keys() == {None, "uq-lecturer", "uq-cy", "uq-dee"}
    assert (course.running("uq-dee"), set(site.published.users)) == (True, {LECTURER, "dee@ldap"})

    course.go_to("2099-10-08")
    course.pve.module("pve_expiry")
    course.go_to("2099-11-07")
    course.pve.module("pve_purge", policies=["physics-101"], confirm=True)
    assert (course.guests.keys(), course.staff) == ({None, "uq-lecturer", "uq-cy"}, staff)
    assert [name for name in (*site.pools, *site.storages) if "uq-" in name] == ["uq-cy", "uq-lecturer", "uq-cy"]
