"""The page's advice: what it says first, what it never says, and that whoever follows its words gets the room."""

import html
import random
import re
from collections import Counter
from urllib.parse import quote

import pytest

from tests.gateway.campus import ALICE, BOB
from tests.support.lab import GIB, guest

STORAGES = {"tank": {}, "fast": {}, "nas": {"type": "dir", "shared": 1, "content": "images,backup"}}
TWO = {"disk-gib": {"tank": 20, "fast": 100}}


def advice(session):
    found = re.findall(
        r'<li><span>(.*?)</span> <span class="faint">Frees (.*?)\.</span>', session.get("/userquota/").text
    )
    return [(html.unescape(text), frees) for text, frees in found]


def disk(vmid, number, gib, storage="tank"):
    return f"{storage}:vm-{vmid}-disk-{number},size={gib}G"


def backup(vmid, day):
    return f"nas:backup/vzdump-qemu-{vmid}-2026_01_{day:02}-00_00_00.vma.zst"


SPARE = guest(101, name="spare", scsi0=disk(101, 0, 50, "fast"))
DETACHED = {"name": "web", "scsi0": disk(100, 0, 11), "unused0": "tank:vm-100-disk-1"}
CASES = {
    "a detached disk comes instead of its guest": (
        TWO,
        [guest(100, **DETACHED), SPARE],
        [("Remove Unused Disk 0 of web (100), which is detached.", "9 GiB on storage tank")],
    ),
    "a guest with nothing on the full storage is not named": (
        TWO,
        [guest(100, name="web", scsi0=disk(100, 0, 20)), SPARE],
        [("If it is no longer needed, delete web (100). All that is on it is lost.", "20 GiB on storage tank")],
    ),
    "an only guest is not deleted": (TWO, [guest(100, scsi0=disk(100, 0, 20))], []),
    "one core is not shrunk": ({"cores": 1}, [guest(100, cores=1)], []),
    "a template is not deleted": (
        TWO,
        [guest(100, template=1, scsi0="tank:base-100-disk-0,size=20G"), SPARE, guest(102)],
        [],
    ),
    "a reboot comes before shrinking, and three are the most": (
        {"cores": 12},
        [guest(100, name="web", status="running", cores=4, pending={"cores": 1})]
        + [guest(vmid, name="db", cores=cores) for vmid, cores in ((101, 2), (102, 4), (103, 2))],
        [
            ("Reboot web (100) from Proxmox, so that its pending changes apply.", "3 cores"),
            ("Lower db (102) from 4 cores to 2.", "2 cores"),
            ("Lower db (101) from 2 cores to 1.", "1 core"),
        ],
    ),
    "a gated user is told only what they may do": (
        {"access": "gated", "running": {"cores": 8}},
        [guest(100, name="web", status="running", cores=8), guest(101, cores=1)],
        [("Shut down web (100).", "8 cores")],
    ),
    "a guest that need not start at boot": (
        {"running": {"cores": 2}},
        [guest(100, name="web", cores=1, onboot=1), guest(101, name="db", cores=1, onboot=1)],
        [(f'Turn "Start at boot" off for {name}.', "1 core") for name in ("web (100)", "db (101)")],
    ),
    "a snapshot, where their number is limited": (
        {"snapshots": 1},
        [guest(100, name="web", snapshots={"old": {}})],
        [("Remove the snapshot old of web (100).", "1 snapshot")],
    ),
    "an expired account has no use for room": ({"expires": "2020-01-01"}, [guest(100, cores=8)], []),
}


@pytest.mark.parametrize(("record", "guests", "expected"), CASES.values(), ids=CASES)
def test_what_is_advised(campus, record, guests, expected):
    volumes = {"tank:vm-100-disk-1": 9 * GIB} if "unused0" in guests[0]["config"] else {}
    assert advice(campus.open(record, guests=guests, storages=STORAGES, volumes=volumes).alice) == expected


def test_no_guest_is_deleted_for_what_others_have_filled(campus):
    groups = {"class": {"members": [ALICE, BOB], "cores": 10}}
    guests = [guest(100, name="web", cores=2), guest(101), guest(200, "uq-bob", cores=12)]
    assert advice(campus.open(policy={"groups": groups}, guests=guests).alice) == [
        ("Lower web (100) from 2 cores to 1.", "1 core")
    ]


def test_on_a_full_node_only_what_runs_now_frees_room(campus):
    guests = [guest(100, name="web", status="running", cores=2, pending={"cores": 4}), guest(101, cores=2)]
    campus.open(guests=[*guests, guest(200, "uq-bob", status="running", cores=62)])
    campus.pve.module("cows_host_settings", platform="proxmox", node="node1")
    assert advice(campus.alice) == [("Shut down web (100).", "2 cores")]


def test_the_oldest_backup_that_can_be_removed_is_named_and_the_newest_is_spared(campus):
    record = {"backups": {"total": 3}, "disk-gib": {"nas": 1}}
    volumes = {backup(100, day): GIB for day in (3, 1, 2)}
    campus.open(record, guests=[guest(100, name="web"), guest(101)], storages=STORAGES, volumes=volumes)
    campus.cluster.storages.open("nas", "node1").get(backup(100, 1).partition(":")[2]).attributes["protected"] = 1

    assert advice(campus.alice) == [
        ("Remove the backup vzdump-qemu-100-2026_01_02-00_00_00.vma.zst of web (100) from nas.", "1 backup")
    ]


def random_guest(rng, vmid, volumes):
    def sometimes(share=0.25):
        return rng.random() < share

    storage, status = rng.choice(["tank", "fast"]), rng.choice(["running", "stopped"])
    config = {"cores": rng.choice([1, 1, 2, 5]), "memory": rng.choice([512, 1024, 3000, 8192])}
    if sometimes(0.2):
        rootfs = f"{storage}:subvol-{vmid}-disk-0,size=4G"
        return guest(vmid, kind="lxc", status=status, hostname=f"g{vmid}", rootfs=rootfs, **config)
    config |= {"name": f"g{vmid}", "sockets": rng.choice([1, 1, 2]), "scsi0": disk(vmid, 0, rng.randint(1, 9), storage)}
    config["net0"] = f"virtio=BC:24:11:00:00:{vmid % 100:02},bridge=vmbr0,rate={rng.choice([1, 50])}"
    if sometimes(0.1):
        return guest(vmid, **config | {"template": 1, "scsi0": f"{storage}:base-{vmid}-disk-0,size=9G"})
    config |= {"protection": 1} if sometimes(0.1) else {}
    snapshots = {"old": dict(config)} if sometimes() else {}
    if sometimes():
        config["unused0"] = f"{storage}:vm-{vmid}-disk-1"
        volumes[config["unused0"]] = 3 * GIB
        if snapshots and sometimes(0.7):
            snapshots["old"]["scsi1"] = disk(vmid, 1, 3, storage)
    if sometimes():
        snapshots["ram"] = {key: value for key, value in config.items() if key != "unused0"}
        snapshots["ram"]["vmstate"] = f"{storage}:vm-{vmid}-state-ram"
        volumes[snapshots["ram"]["vmstate"]] = 2 * GIB
    if sometimes(0.1):
        volumes[f"{storage}:vm-{vmid}-disk-7"] = GIB
    volumes |= {backup(vmid, day): GIB for day in range(1, rng.choice([1, 1, 2, 4]))}
    if status == "stopped" and sometimes():
        config |= {"lock": "suspended", "vmstate": f"{storage}:vm-{vmid}-state-suspend-2026-01-01"}
        volumes[config["vmstate"]] = 2 * GIB
    pending = {"cores": rng.choice([1, 6])} if status == "running" and sometimes(0.4) else {}
    return guest(vmid, status=status, snapshots=snapshots, pending=pending, **config)


def meters(campus):
    rows = campus.alice.get("/userquota/api/me").json()["users"][ALICE]["meters"]
    return {(row["dimension"], row["scope"]): row for row in rows}


def crowded(campus, seed):
    """A record and a state in which one or two limits are reached, or passed."""
    rng, volumes = random.Random(seed), {}
    guests = [random_guest(rng, 100 + index, volumes) for index in range(rng.randint(1, 4))]
    state = {"guests": guests, "volumes": volumes, "storages": STORAGES}
    record = {"cores": 99, "memory-mib": 2**20, "instances": 99, "net-rate": 9999, "backups": {"total": 99}}
    record |= {"disk-gib": dict.fromkeys(STORAGES, 999), "running": {"cores": 99}, "allowed-bridges": ["vmbr0"]}
    used = {key: int(row["used"]) for key, row in meters(campus.open(record, **state)).items()}
    places = {
        ("cores", "total"): (record, "cores"),
        ("memory", "total"): (record, "memory-mib"),
        ("instances", "total"): (record, "instances"),
        ("net-rate", "total"): (record, "net-rate"),
        ("backups", "total"): (record["backups"], "total"),
        ("cores", "running"): (record["running"], "cores"),
        **{(f"disk.{name}", "total"): (record["disk-gib"], name) for name in ("tank", "fast")},
    }
    short = rng.sample([key for key in places if used[key]], 2)[: rng.randint(1, 2)]
    for key in short:
        section, name = places[key]
        section[name] = max(used[key] - rng.choice([0, 0, 1]), 1)
    return record, state, short


def calls(text):
    """What a reader would do, from the words alone: a method, a path beneath the guest's, and parameters."""
    if found := re.match(r"Remove the snapshots? (.+?)(?:, and then| of )", text):
        yield from (("DELETE", f"/snapshot/{name}", {}) for name in found[1].split(", "))
    readings = {
        r"Unused Disk (\d+)": lambda number: ("PUT", "/config", {"delete": f"unused{number}"}),
        r"remove (\w+):(\S+), which": lambda storage, name: ("DELETE", content(storage, name), {}),
        r"backup (\S+) .* from (\w+)": lambda name, storage: ("DELETE", content(storage, f"backup/{name}"), {}),
        r"^Resume": lambda: ("POST", "/status/start", {}),
        r"[Ss]hut down": lambda: ("POST", "/status/shutdown", {}),
        r"^Revert": lambda: ("PUT", "/config", {"revert": "cores"}),
        r"cores to (\d+)(?! on one|\d)": lambda cores: ("PUT", "/config", {"cores": cores}),
        r"cores to (\d+) on one socket": lambda cores: ("PUT", "/config", {"cores": cores, "sockets": 1}),
        r"the (memory|swap) .* to (\d+)": lambda key, mib: ("PUT", "/config", {key: mib}),
        r"limit of (net\d) .* to (\d+)": lambda nic, rate: (
            "PUT",
            "/config",
            {nic: f"virtio,bridge=vmbr0,rate={rate}"},
        ),
        r"[Rr]eboot": lambda: ("POST", "/status/reboot", {}),
        r"delete g": lambda: ("DELETE", "", {"destroy-unreferenced-disks": int("unreferenced" in text)}),
    }
    yield from (call(*found.groups()) for pattern, call in readings.items() if (found := re.search(pattern, text)))


def content(storage, name):
    return f"/nodes/node1/storage/{storage}/content/{quote(f'{storage}:{name}', safe='')}"


def follow(campus, text):
    vmid = int(re.search(r"\((\d+)\)", text)[1])
    path = f"/nodes/node1/{campus.cluster.guests[vmid].kind}/{vmid}"
    for method, beneath, params in calls(text):
        session = campus.boss if text.startswith("Ask an administrator") else campus.alice
        session.data(method, beneath if beneath.startswith("/nodes") else path + beneath, **params)
        campus.cluster.finish_tasks()


def promised(frees):
    """By dimension, in the unit of its meter."""
    for figure, noun in re.findall(r"([\d.]+) (.+?)(?: and |$)", frees):
        if storage := re.fullmatch(r"GiB on storage (\w+)", noun):
            yield f"disk.{storage[1]}", float(figure)
        else:
            nouns = {"core": "cores", "guest": "instances", "memory": "memory", "rate": "net-rate"}
            name = noun.split()[-1].removesuffix("s")
            yield nouns.get(name, f"{name}s"), float(figure) * (1024 if noun.startswith("GiB") else 1)


def test_each_piece_of_advice_can_be_followed_and_frees_what_it_says(campus):
    followed = Counter()
    for seed in range(60):
        record, state, short = crowded(campus, seed)
        pieces, before = advice(campus.open(record, **state).alice), meters(campus)
        assert len(pieces) <= 3
        for text, frees in pieces:
            follow(campus.open(record, **state), text)
            after, promises = meters(campus), dict(promised(frees))
            assert promises, (seed, text)
            for name, figure in promises.items():
                freed = [before[key]["used"] - after[key]["used"] for key in short if key[0] == name]
                assert max(freed, default=0) >= figure > 0, (seed, text, frees)
            followed.update(kind for kind in KINDS if kind in text)
    assert followed.keys() == set(KINDS)


KINDS = ("Remove Unused", "and then Unused", "Ask an", "the backup", "Resume", "Shut down", "Reboot", "Revert")
KINDS += ("cores to", "the memory", "rate limit", "delete", "which has saved RAM")
