"""Terraform's two Proxmox providers and Packer's plugin, as a pool user. docs/terraform.md names their versions.

Each test sends the writes that the tool's source makes for one configuration, in order, and the reads that need a
privilege. The tools themselves are not run.
"""

import pytest

from tests.gateway.campus import ALICE, CREATE
from tests.support.lab import guest, holds_in, usage_of

GIB = 2**30
TEMPLATE = guest(9000, None, name="golden", template=1, agent="1", scsi0="tank:base-9000-disk-0,size=4G")
VOLUMES = {"local:vztmpl/debian.tar.zst": 2**20, "local:iso/installer.iso": GIB}
VM, CT = f"{CREATE}/1000", "/nodes/node1/lxc/1000"
NIC = "model=virtio,bridge=vmbr0,firewall=0"


class Tool:
    """All the tools wait for each task, and send the next request as soon as it has ended."""

    def __init__(self, campus):
        self.campus, self.session = campus, campus.alice

    def __call__(self, method, path, /, **params):
        return self.finished(self.session.data(method, path, **params))

    def finished(self, data):
        if str(data).startswith("UPID:"):
            self.campus.cluster.finish_tasks()
            assert self.session.data("GET", f"/nodes/node1/tasks/{data}/status")["exitstatus"] == "OK"
        return data

    def refusal(self, method, path, /, **params):
        reply = self.session.api(method, path, **params)
        assert reply.status_code == 400
        # The tools take these words in an error to mean that they should try another VMID, or that a guest is gone.
        assert not [words for words in ("already exists", "does not exist") if words in reply.reason]
        return reply.reason

    def usage(self):
        self.campus.gateway.settle()
        assert holds_in(self.campus.cluster) == []
        usage = usage_of(self.campus.cluster, ALICE)
        return usage["cores"], usage["memory_mib"], round(usage["disk_gib"].get("tank", 0))


@pytest.fixture
def tool(campus):
    # The limits are just what the largest configuration takes, so a step that is charged twice is denied.
    limits = {"cores": 4, "memory-mib": 4096, "instances": 1, "disk-gib": {"tank": 21}}
    places = {"templates": [9000], "media-storages": ["local"], "vmid-range": [1000, 1000]}
    quota = {**limits, **places, "allowed-bridges": ["vmbr0"], "upload-storages": ["local"]}
    return Tool(campus.open(quota, guests=[TEMPLATE], volumes=VOLUMES, task_seconds=600))


BPG_HARDWARE = {
    "acpi": 1,
    "agent": "enabled=1,fstrim_cloned_disks=0,type=virtio",
    "balloon": 0,
    "bios": "seabios",
    "cores": 4,
    "cpu": "cputype=qemu64",
    "keyboard": "en-us",
    "memory": 4096,
    "net0": NIC,
    "numa": 0,
    "onboot": 1,
    "ostype": "l26",
    "protection": 0,
    "scsihw": "virtio-scsi-pci",
    "sockets": 1,
    "tablet": 1,
}
CLOUD_INIT = {"ide2": "file=tank:cloudinit,media=cdrom", "ciuser": "alice", "ipconfig0": "ip=dhcp"}
BPG_DISK = "aio=io_uring,backup=1,iothread=0,ssd=0,discard=ignore,cache=none,replicate=1"


def bpg_starts_reads_and_destroys(tool, expected):
    tool("POST", f"{VM}/status/start", timeout=1800)
    assert [row["vmid"] for row in tool("GET", "/cluster/resources", type="vm") if row.get("pool")] == [1000]
    assert tool("GET", f"{VM}/agent/network-get-interfaces")["result"]
    for pool in tool("GET", "/pools"):  # it finds a guest's pool by reading every one that it is shown
        tool("GET", "/pools", poolid=pool["poolid"])
    tool("GET", f"/nodes/node1/storage/tank/content/{tool('GET', f'{VM}/config')['scsi0'].partition(',')[0]}")
    assert tool.usage() == expected
    tool("POST", f"{VM}/status/shutdown", forceStop=1, timeout=1800)
    tool("DELETE", VM, **{"purge": 1, "destroy-unreferenced-disks": 1})
    assert tool.usage() == (0, 0, 0)


def test_bpg_makes_a_vm_from_scratch(tool):
    vmid = tool("GET", "/cluster/nextid")
    body = {**BPG_HARDWARE, **CLOUD_INIT, "vmid": vmid, "name": "web", "template": 0, "boot": "order=scsi0;net0"}
    disk = {"scsi0": f"file=tank:20,size={20 * GIB},{BPG_DISK}"}
    assert "CPU cores" in tool.refusal("POST", CREATE, **body | disk | {"sockets": 2})
    tool("POST", CREATE, **body, **disk)
    bpg_starts_reads_and_destroys(tool, (4, 4096, 20))


def test_bpg_clones_a_vm_and_changes_it(tool):
    assert tool("GET", "/cluster/nextid", vmid=1000) == "1000"
    tool("POST", f"{CREATE}/9000/clone", newid=1000, name="web", full=1, pool="uq-alice")
    tool("PUT", f"{VM}/config", **BPG_HARDWARE, **CLOUD_INIT, tags="lab;web", delete="net1,net2")
    tool("PUT", f"{VM}/config", scsi0=f"file=tank:vm-1000-disk-0,size={4 * GIB},{BPG_DISK}")
    assert "Disk on tank" in tool.refusal("PUT", f"{VM}/resize", disk="scsi0", size="22G")
    tool("PUT", f"{VM}/resize", disk="scsi0", size="20G")
    assert "CPU cores" in tool.refusal("PUT", f"{VM}/config", **BPG_HARDWARE | {"cores": 2, "sockets": 2})
    for change in ({"cores": 2}, {"cores": 2, "sockets": 2}):
        tool("PUT", f"{VM}/config", **BPG_HARDWARE | change)
    tool("PUT", f"{VM}/cloudinit")
    bpg_starts_reads_and_destroys(tool, (4, 4096, 20))


def test_bpg_makes_a_container(tool):
    console = {"console": 1, "cmode": "tty", "tty": 2}
    system = {"arch": "amd64", "ostemplate": "local:vztmpl/debian.tar.zst", "ostype": "unmanaged", "unprivileged": 1}
    size = {"cores": 4, "cpulimit": 0, "memory": 4096, "swap": 0, "storage": "tank", "rootfs": "volume=tank:20"}
    flags = {"start": 1, "onboot": 1, "protection": 0, "template": 0}
    network = {"hostname": "box", "net0": "name=eth0,bridge=vmbr0,firewall=0,ip=dhcp"}
    tool("POST", "/nodes/node1/lxc", vmid=1000, pool="uq-alice", **console, **system, **size, **flags, **network)
    assert (tool("GET", f"{CT}/status/current")["status"], tool.usage()) == ("running", (4, 4096, 20))
    tool("POST", f"{CT}/status/shutdown", forceStop=1, timeout=60)
    tool("DELETE", CT)
    assert tool.usage() == (0, 0, 0)


SDK_HARDWARE = {
    "agent": "1",
    "bios": "seabios",
    "cores": 4,
    "cpu": "host",
    "hotplug": "network,disk,usb",
    "kvm": 1,
    "memory": 4096,
    "name": "web",
    "net0": "virtio,bridge=vmbr0",
    "numa": 0,
    "onboot": 0,
    "scsihw": "lsi",
    "sockets": 1,
}


@pytest.mark.parametrize("cloned", [True, False])
def test_telmate_makes_a_vm(tool, cloned):
    # `pm_minimum_permission_check` wants this on `/`, among others.
    assert "Sys.Modify" not in tool("GET", "/access/permissions", path="/").get("/", {})
    vmid = tool("GET", "/cluster/nextid")
    if cloned:
        tool.campus.cluster.advance(10)
        (source,) = [row for row in tool("GET", "/cluster/resources", type="vm") if row["name"] == "golden"]
        tool(
            "POST", f"{CREATE}/{source['vmid']}/clone", newid=vmid, name="web", full=1, target="node1", pool="uq-alice"
        )
        tool("PUT", f"{VM}/resize", disk="scsi0", size=f"{20 * 2**20}K")
        tool("PUT", f"{VM}/config", **SDK_HARDWARE, scsi0="tank:vm-1000-disk-0,replicate=0", ide2="tank:cloudinit")
        tool("GET", f"{VM}/pending")
        tool("POST", f"{VM}/status/start")
    else:  # a size that is no whole GiB is made tiny, and then grown
        tool("POST", CREATE, vmid=vmid, pool="uq-alice", **SDK_HARDWARE, scsi0="tank:0.001,replicate=0", start=1)
        tool("PUT", f"{VM}/resize", disk="scsi0", size=f"{20 * 2**20 + 1024}K")
    assert tool("GET", f"{VM}/agent/network-get-interfaces")["result"]
    assert tool.usage() == (4, 4096, 20)
    tool("POST", f"{VM}/status/stop")
    tool("DELETE", VM)
    assert tool.usage() == (0, 0, 0)


@pytest.mark.parametrize("builder", ["proxmox-iso", "proxmox-clone"])
def test_packer_builds_a_template(tool, builder):
    vmid = tool("GET", "/cluster/nextid")
    hardware = {**SDK_HARDWARE, "description": "Packer ephemeral build VM", "ostype": "l26"}
    if builder == "proxmox-iso":
        form = {"data": {"content": "iso"}, "files": {"filename": ("packer.iso", b"answers")}}
        tool.finished(tool.session.post("/api2/json/nodes/node1/storage/local/upload", **form).json()["data"])
        media = {"ide2": "local:iso/installer.iso,media=cdrom", "ide3": "local:iso/packer.iso,media=cdrom"}
        tool("POST", CREATE, vmid=vmid, pool="uq-alice", **hardware, **media, scsi0="tank:20,replicate=0")
    else:
        tool("GET", f"{CREATE}/9000/config")
        tool("POST", f"{CREATE}/9000/clone", newid=vmid, name="web", full=1, target="node1", pool="uq-alice")
        tool("PUT", f"{VM}/config", **hardware, vmid=vmid, ciuser="packer", scsi1="tank:16,replicate=0")
    tool("POST", f"{VM}/status/start")
    tool("PUT", f"{VM}/sendkey", key="ret")
    assert tool("GET", f"{VM}/agent/network-get-interfaces")["result"]
    tool("POST", f"{VM}/status/shutdown")
    tool("POST", f"{VM}/template")
    ejected = {"ide2": "none,media=cdrom", "delete": "ide3"} if builder == "proxmox-iso" else {"delete": "ciuser"}
    tool("POST", f"{VM}/config", name="debian", description="Built by Packer", ide0="tank:cloudinit", **ejected)
    assert (tool.campus.config(1000)["template"], tool.usage()) == (1, (4, 4096, 20))


def open_for_go_tools(campus, grants, **record):
    """These tools ask for more than a record grants, so the operator adds the roles in `grants`, by path."""
    limits = {"cores": 4, "memory-mib": 4096, "instances": 2, "vmid-range": [1000, 1001], "templates": [9000]}
    policy = {"private-storage": {"parent": "tank/uq", "sparse": True}, "private-media": {"path": "/mnt/pve/nas/uq"}}
    campus.open({**limits, **record}, policy=policy, guests=[TEMPLATE], volumes=VOLUMES, task_seconds=600)
    for path, role in grants.items():
        campus.cluster.call("PUT", "/access/acl", path=path, users=ALICE, roles=role)
    return Tool(campus)


def test_the_fleeting_plugin_runs_an_instance(campus):
    tool = open_for_go_tools(campus, {"/nodes/node1": "PVEAuditor"}, **{"allowed-bridges": ["vmbr0"]})
    campus.cluster.call("PUT", "/pools", poolid="uq-alice", vms=9000)  # it looks for its template in its pool
    assert [member["vmid"] for member in tool("GET", "/pools/uq-alice")["members"]] == [9000]
    tool("GET", "/nodes/node1/status")
    vmid = tool("GET", "/cluster/nextid")
    tool("POST", f"{CREATE}/9000/clone", newid=vmid, name="fleeting-creating", pool="uq-alice")
    tool("POST", f"{CREATE}/{vmid}/status/start")
    tool("POST", f"{CREATE}/{vmid}/config", name="fleeting-running")
    assert tool("GET", f"{CREATE}/{vmid}/agent/network-get-interfaces")["result"]
    other = tool("GET", "/cluster/nextid")
    assert "Guests: 2 of 2 in use" in tool.refusal("POST", f"{CREATE}/9000/clone", newid=other, pool="uq-alice")
    tool("POST", f"{CREATE}/{vmid}/status/stop")
    tool("DELETE", f"{CREATE}/{vmid}")


def test_the_csi_plugin_makes_attaches_grows_and_removes_a_volume(campus):
    tool = open_for_go_tools(campus, {"/storage/uq-alice": "PVEDatastoreAdmin"}, **{"private-disk-gib": 10})
    content, volume = "/nodes/node1/storage/uq-alice/content", "uq-alice:vm-9999-pvc-1"
    tool("POST", CREATE, vmid=1000)
    tool("POST", content, vmid=9999, filename="vm-9999-pvc-1", size="6G")
    assert "at most 4 GiB" in tool.refusal("POST", content, vmid=9999, filename="vm-9999-pvc-2", size="6G")
    tool("POST", f"{VM}/config", scsi1=f"{volume},backup=0,wwn=0x5056432d49443031")
    tool("PUT", f"{VM}/resize", disk="scsi1", size="10240M")
    tool("PUT", f"{VM}/unlink", idlist="scsi1", force=0)
    assert [row["volid"] for row in tool("GET", content)] == [volume]
    tool("DELETE", f"{content}/{volume}")
    assert tool("GET", content) == []


def test_the_cluster_api_provider_makes_and_removes_a_machine(campus):
    tool = open_for_go_tools(campus, {"/nodes": "PVEAuditor"}, **{"private-media-gib": 1, "disk-gib": {"tank": 20}})
    tool("GET", "/nodes/node1/status")
    tool("GET", "/cluster/nextid", vmid=1000)
    tool("POST", f"{CREATE}/9000/clone", newid=1000, name="worker", full=1, target="node1", pool="uq-alice")
    tool("POST", f"{VM}/config", cores=2, sockets=2, memory=4096)
    tool("PUT", f"{VM}/resize", disk="scsi0", size="20G")
    storage = next(row["storage"] for row in tool("GET", "/nodes/node1/storage") if "iso" in row["content"])
    form = {"data": {"content": "iso"}, "files": {"filename": ("user-data-1000.iso", b"cloud-init")}}
    tool.finished(tool.session.post(f"/api2/json/nodes/node1/storage/{storage}/upload", **form).json()["data"])
    image = f"{storage}:iso/user-data-1000.iso"
    tool("POST", f"{VM}/config", tags="go-proxmox+cloud-init")
    tool("POST", f"{VM}/config", ide0=f"{image},media=cdrom")
    tool("POST", f"{VM}/status/start")
    assert tool.usage() == (4, 4096, 20)
    assert "VM 1000 already exists" in tool.session.api("GET", "/cluster/nextid", vmid=1000).text
    tool("POST", f"{VM}/status/stop")
    tool("DELETE", f"/nodes/node1/storage/{storage}/content/{image}")
    tool("DELETE", VM)
    assert tool.usage() == (0, 0, 0)
