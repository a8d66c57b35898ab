"""Storages, the volumes on them, and the space that those take."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

from .errors import ApiError
from .formats import GIB, KIB, MIB, round_up, split_list

DEFAULT_TOTAL = 10240 * GIB
EXTENT = 4 * MIB  # LVM's default
FILE_TYPES = {"btrfs", "cephfs", "cifs", "dir", "nfs", "pbs"}
SHARED_TYPES = {"cephfs", "cifs", "esxi", "iscsi", "nfs", "pbs", "rbd"}
GUEST_CONTENT = {"images", "rootdir"}

_DISK = r"(?:vm|base|subvol|basevol)-(?P<owner>\d+)-[^\s/]+"
_BLOCK_NAME = re.compile(rf"(?:(?P<base>base(?:vol)?-\d+-[^\s/]+)/)?(?P<name>{_DISK})")
_FILE_NAME = re.compile(r"(?:(?P<base>\d+/base-[^\s/]+)/)?(?P<name>(?P<owner>\d+)/[^\s/]+\.(?:raw|qcow2|vmdk|subvol))")
_OTHER_FILE = re.compile(r"(?P<content>iso|vztmpl|backup|snippets|import)/.+")
_BACKUP = re.compile(r"backup/(?:vzdump-(?:qemu|lxc)-|vm/|ct/)(\d+)")


@dataclass
class Volume:
    name: str
    owner: int | None
    content: str
    base: str | None = None
    size: int = 0
    # What an image to import takes as a file, which is all that a listing tells of it.
    file_size: int | None = None
    ctime: int = 0
    reserved: int = 0
    backup: object = None
    disks: dict = field(default_factory=dict)  # of an appliance to import: slot -> {volid, size}
    attributes: dict = field(default_factory=dict)

    @property
    def format(self):
        if self.content in GUEST_CONTENT and "/" not in self.name and not self.name.endswith(".qcow2"):
            return "subvol" if self.name.startswith(("subvol", "basevol")) else "raw"
        if self.content == "vztmpl":
            return "t" + self.name.rpartition(".")[2].replace("tar", "ar")
        if self.content == "backup":
            return self.name.partition(".")[2] or ("pbs-ct" if self.name.startswith("backup/ct") else "pbs-vm")
        return "snippet" if self.content == "snippets" else self.name.rpartition(".")[2]

    @property
    def is_base(self):
        return self.name.rpartition("/")[2].startswith("base")


@dataclass
class CephPool:
    metadata: dict  # application -> key -> value
    full: bool


class Storage:
    """One entry of storage.cfg."""

    def __init__(self, name, options):
        self.id = name
        self.options = options
        self.type = options["type"]
        self.holds_files = self.type in FILE_TYPES
        self.chains_snapshots = self.type == "lvm" and bool(options.get("snapshot-as-volume-chain"))
        self.approximates_sizes = True  # as from Proxmox VE 9.2 on
        self.online = True
        self.is_zfs = self.type == "zfspool"
        self.is_plain_folder = self.holds_files and self.type != "btrfs"
        # Volumes belong to the dataset or folder, so they outlive the storage and show in each one that points there.
        self.backing = options["pool"] if self.is_zfs else f"{self.type}:{options.get('path', name)}".replace("/", ":")

    @property
    def content(self):
        return split_list(self.options["content"])

    @property
    def shared(self):
        return int(self.type in SHARED_TYPES or self.options.get("shared", 0))

    def serves(self, node):
        return "nodes" not in self.options or node in split_list(self.options["nodes"])

    def enabled(self, node):
        return self.serves(node) and not self.options.get("disable")

    def parse(self, name):
        """Return what a volume's name alone tells of it."""
        if self.type in ("esxi", "iscsi"):
            return Volume(name, None, "import" if name.endswith(".vmx") else "images")
        if match := (_FILE_NAME if self.holds_files else _BLOCK_NAME).fullmatch(name):
            content = "rootdir" if re.match(r"(\d+/)?(subvol|basevol)", match["name"]) else "images"
            return Volume(match["name"], int(match["owner"]), content, match["base"])
        if self.holds_files and (match := _OTHER_FILE.fullmatch(name)):
            backup = _BACKUP.match(name)
            return Volume(name, int(backup[1]) if backup else None, match["content"])
        family = "directory" if self.holds_files else self.type.removesuffix("pool")
        raise ApiError(f"unable to parse {family} volume name '{name}'")

    def volid(self, volume):
        return f"{self.id}:{volume.base}/{volume.name}" if volume.base else f"{self.id}:{volume.name}"


class Storages(dict):
    """Storage id -> Storage, and the disks behind them."""

    def __init__(self):
        super().__init__()
        self.quotas = {}  # dataset or folder -> bytes, or None
        self.every_dataset_exists = True
        self.volumes = defaultdict(lambda: defaultdict(dict))  # (node, backing) -> owner -> name -> Volume
        self.used = Counter()  # (node, dataset) -> bytes, with its children's
        self.ceph_pools = {}

    def __missing__(self, name):
        raise ApiError(f"storage '{name}' does not exist")

    def set_quota(self, dataset, size):
        for each in _lineage(dataset):
            self.quotas.setdefault(each, None)
        self.quotas[dataset] = size

    def set_ceph_pool(self, name, metadata, stored=0, full=False):
        """For the rbd storage of the same name. No guest ever writes, so what is stored is given."""
        self.ceph_pools[name] = CephPool(metadata, full)
        self.used[None, f"rbd:{name}"] = stored

    def has_dataset(self, dataset):
        return self.every_dataset_exists or dataset in self.quotas

    def is_active(self, storage, node):
        return storage.enabled(node) and storage.online and (not storage.is_zfs or self.has_dataset(storage.backing))

    def parse(self, volid):
        name, _, volume = volid.partition(":")
        return self[name].parse(volume)

    def open(self, name, node):
        storage = self[name]
        if storage.options.get("disable"):
            raise ApiError(f"storage '{name}' is disabled")
        if not storage.serves(node):
            raise ApiError(f"storage '{name}' is not available on node '{node}'")
        if not storage.online:
            raise ApiError(f"storage '{name}' is not online")
        if storage.is_zfs and not self.has_dataset(storage.backing):
            raise ApiError(f"zfs error: cannot open '{storage.backing}': dataset does not exist")
        return Store(self, storage, node)

    def locate(self, volid, node):
        """Return the store and the volume, which must exist."""
        name, _, volume = volid.partition(":")
        store = self.open(name, node)
        return store, store.get(volume)

    def free(self, volid, node):
        name, _, wanted = volid.partition(":")
        store = self.open(name, node)
        if volume := store.find(wanted):
            if store.has_clones(volume):
                raise ApiError(f"base volume '{volid}' is still in use by linked clones")
            if volume.attributes.get("protected"):
                raise ApiError(f"cannot remove protected volume '{wanted}' on '{name}'")
            store.remove(volume)


class Store:
    """A storage as one node sees it."""

    def __init__(self, storages, storage, node):
        self._storages = storages
        self.storage = storage
        self._node = None if storage.shared else node
        self._owners = storages.volumes[self._node, storage.backing]

    def volumes(self, owner=None):
        groups = [self._owners.get(owner, {})] if owner else self._owners.values()
        return [volume for group in groups for volume in group.values()]

    def find(self, name):
        wanted = self.storage.parse(name)
        return self._owners.get(wanted.owner, {}).get(wanted.name)

    def get(self, name):
        if volume := self.find(name):
            return volume
        if self.storage.is_zfs:
            raise ApiError(f"zfs error: cannot open '{self.storage.backing}/{name}': dataset does not exist")
        raise ApiError(f"volume '{self.storage.id}:{name}' does not exist")

    @property
    def used(self):
        return self._storages.used[self._node, self.storage.backing]

    @property
    def available(self):
        """The least that any quota leaves, from the dataset up to its pool."""
        names = _lineage(self.storage.backing)
        quotas = {name: self._storages.quotas.get(name) for name in names}
        quotas[names[0]] = quotas[names[0]] or DEFAULT_TOTAL
        return max(0, min(quota - self._storages.used[self._node, name] for name, quota in quotas.items() if quota))

    def format_for(self, wanted, kind, size):
        """The format that a copy gets here: the wanted one if the storage has it."""
        if kind == "lxc":
            return "subvol" if self.storage.is_zfs or (self.storage.holds_files and not size) else "raw"
        if self.storage.chains_snapshots:
            return "raw" if wanted == "raw" else "qcow2"
        return wanted if self.storage.holds_files and wanted in ("qcow2", "vmdk") else "raw"

    def free_name(self, owner, image_format, label=None):
        if label is None:
            taken = {re.sub(r".*-disk-(\d+).*", r"\1", volume.name) for volume in self.volumes(owner)}
            label = next(f"disk-{number}" for number in count() if str(number) not in taken)
        name = f"{'subvol' if image_format == 'subvol' else 'vm'}-{owner}-{label}"
        if self.storage.holds_files:
            return f"{owner}/{name}.{image_format}"
        return f"{name}.qcow2" if image_format == "qcow2" else name

    def allocate(self, owner, size, image_format="raw", *, label=None, name=None, base=None):
        if not (self.storage.holds_files or self.storage.chains_snapshots) and image_format not in ("raw", "subvol"):
            raise ApiError(f"unsupported format '{image_format}'")
        if self.storage.is_plain_folder and image_format == "subvol" and size:
            raise ApiError("storage does not support subvol quotas")
        volume = self.storage.parse(name or self.free_name(owner, image_format, label))
        volume.base = base
        if self.find(volume.name):
            raise self._cannot("create", volume, "dataset already exists" if self.storage.is_zfs else "already exists")
        if self._is_zvol(volume) and not size:
            raise self._cannot("create", volume, "volume size cannot be zero")
        volume.size = self._rounded(volume, size)
        if self._reservation(volume, volume.size) > self.available or not self.available:
            raise self._cannot("create", volume, "out of space")
        self.add(volume)
        return volume

    def resize(self, volume, size):
        size = self._rounded(volume, size)
        if self._reservation(volume, size) - volume.reserved > self.available:
            raise self._cannot("set property for", volume, "size is greater than available space")
        self.remove(volume)
        volume.size = size
        self.add(volume)

    def rename(self, volume, name):
        self.remove(volume)
        volume.name, volume.owner = name, self.storage.parse(name).owner
        self.add(volume)

    def add(self, volume):
        self._owners[volume.owner][volume.name] = volume
        volume.reserved = self._reservation(volume, volume.size)
        self._charge(volume.reserved)

    def remove(self, volume):
        if self._owners[volume.owner].pop(volume.name, None):
            self._charge(-volume.reserved)

    def has_clones(self, volume):
        return volume.is_base and any(other.base == volume.name for other in self.volumes())

    def _charge(self, size):
        for name in _lineage(self.storage.backing):
            self._storages.used[self._node, name] += size

    def _is_zvol(self, volume):
        return self.storage.is_zfs and volume.format == "raw"

    def _rounded(self, volume, size):
        if self.storage.type in ("lvm", "lvmthin") and volume.format != "qcow2":
            return round_up(size, EXTENT)
        return round_up(size, MIB if self._is_zvol(volume) or self.storage.type == "rbd" else KIB)

    def _reservation(self, volume, size):
        """No guest ever writes, so only thick volumes take space."""
        if self._is_zvol(volume) and not volume.base and not self.storage.options.get("sparse"):
            return int(size * 1.016) + 3 * MIB
        if self.storage.type != "lvm":
            return 0
        # `qemu-img measure`: 8 bytes of mapping and 2 of reference count for each 64 KiB, and five clusters besides.
        return round_up(size + size * 10 // (64 * KIB) + 320 * KIB, EXTENT) if volume.format == "qcow2" else size

    def _cannot(self, verb, volume, why):
        if self.storage.is_zfs:
            return ApiError(f"zfs error: cannot {verb} '{self.storage.backing}/{volume.name}': {why}")
        return ApiError(f"cannot {verb} '{self.storage.volid(volume)}': {why}")


def _lineage(dataset):
    parts = dataset.split("/")
    return ["/".join(parts[: depth + 1]) for depth in range(len(parts))]
