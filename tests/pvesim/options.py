"""The options of a guest's config, and the property strings that some of them hold."""

import re

from .formats import FORMATS
from .params import declare

NIC_MODELS = (
    "e1000|e1000-82540em|e1000-82544gc|e1000-82545em|e1000e|i82551|i82557b|i82559er|ne2k_isa|ne2k_pci|pcnet|rtl8139"
    "|virtio|vmxnet3"
)
LXC_OSTYPES = "debian|devuan|ubuntu|centos|fedora|opensuse|archlinux|alpine|gentoo|nixos|unmanaged"

_BOTH = (
    "description[..8192] hookscript onboot:b protection:b startup tags@pve-tag-list template:b nameserver searchdomain"
)
WORDS = {
    "qemu": f"""{_BOTH} acpi:b affinity agent allow-ksm:b amd-sev arch=x86_64|aarch64 args audio0 autostart:b
        balloon:i(0..) bios=seabios|ovmf boot bootdisk cdrom cicustom cipassword citype=configdrive2|nocloud|opennebula
        ciupgrade:b ciuser cores:i(1..) cpu@pve-vm-cpu-conf cpulimit:n(0..128) cpuunits:i(1..262144)
        efidisk0@efidisk freeze:b hostpci#16@pve-qm-hostpci hotplug hugepages=any|2|1024 ide#4@ide
        import-working-storage@pve-storage-id intel-tdx ipconfig#32 ivshmem keephugepages:b
        keyboard=de|de-ch|da|en-gb|en-us|es|fi|fr|fr-be|fr-ca|fr-ch|hu|is|it|ja|lt|mk|nl|no|pl|pt|pt-br|sv|sl|tr kvm:b
        localtime:b lock=backup|clone|create|migrate|rollback|snapshot|snapshot-delete|suspending|suspended machine
        memory@memory migrate_downtime:n(0..) migrate_speed:i(0..) name@dns-name net#32@qemu-net numa:b numa#8
        ostype=other|wxp|w2k|w2k3|w2k8|wvista|win7|win8|win10|win11|l24|l26|solaris parallel#3 reboot:b rng0
        sata#6@sata scsi#31@scsi scsihw=lsi|lsi53c810|virtio-scsi-pci|virtio-scsi-single|megasas|pvscsi serial#4
        shares:i(0..50000) smbios1[..512] smp:i(1..) sockets:i(1..) spice_enhancements sshkeys startdate tablet:b tdf:b
        tpmstate0@tpmstate unused#256@qemu-unused usb#14@usb vcpus:i(1..) vga virtio#16@virtio virtiofs#10 vmgenid
        vmstatestorage@pve-storage-id watchdog""",
    "lxc": f"""{_BOTH} arch=amd64|i386|arm64|armhf|riscv32|riscv64 cmode=shell|console|tty console:b cores:i(1..8192)
        cpulimit:n(0..8192) cpuunits:i(0..500000) debug:b dev#256 entrypoint env features@features
        hostname[..255]@dns-name
        lock=backup|create|destroyed|disk|fstrim|migrate|mounted|rollback|snapshot|snapshot-delete memory:i(16..)
        mp#256@mp net#32@lxc-net ostype={LXC_OSTYPES} rootfs@rootfs swap:i(0..) timezone tty:i(0..6) unprivileged:b
        unused#256@lxc-unused""",
}
OPTIONS = {kind: declare(words).params for kind, words in WORDS.items()}

_FILE = "file!*@pve-volume-id-or-qm-path"
_IMAGE = f"{_FILE} format import-from size@disk-size"
_DRIVE = f"""{_IMAGE} aio=native|threads|io_uring backup:b bps:i bps_max_length:i bps_rd:i bps_rd_length
    bps_rd_max_length:i bps_wr:i bps_wr_length bps_wr_max_length:i cache detect_zeroes:b discard=ignore|on iops:i
    iops_max:i iops_max_length:i iops_rd:i iops_rd_length iops_rd_max:i iops_rd_max_length:i iops_wr:i iops_wr_length
    iops_wr_max:i iops_wr_max_length:i mbps:n mbps_max:n mbps_rd:n mbps_rd_max:n mbps_wr:n mbps_wr_max:n
    media=cdrom|disk replicate:b rerror serial shared:b snapshot:b werror"""
_MOUNT = "volume!* acl:b idmap mountoptions quota:b replicate:b ro:b shared:b size@disk-size"
_NIC = "bridge firewall:b link_down:b mtu:i rate:n tag:i trunks"
PROPERTY_STRINGS = {
    name: declare(words)
    for name, words in {
        "efidisk": f"{_IMAGE} efitype=2m|4m ms-cert pre-enrolled-keys:b",
        "features": "force_rw_sys:b fuse:b keyctl:b mknod:b mount nesting:b",
        "ide": f"{_DRIVE} model ssd:b wwn",
        "lxc-net": f"{_NIC} name! gw gw6 host-managed:b hwaddr ip ip6 type",
        "lxc-unused": "volume!*",
        "memory": "current!*:i(16..)",
        "mp": f"{_MOUNT} mp! backup:b keepattrs:b",
        "pve-qm-hostpci": "host* mapping device-id driver legacy-igd:b mdev pcie:b rombar:b romfile sub-device-id"
        " sub-vendor-id vendor-id x-vga:b",
        "pve-vm-cpu-conf": "cputype* flags guest-phys-bits hidden:b hv-vendor-id level phys-bits reported-model",
        "qemu-net": f"{_NIC} model!*={NIC_MODELS} host-tunnel:b macaddr queues:i",
        "qemu-unused": _FILE,
        "rootfs": _MOUNT,
        "sata": f"{_DRIVE} ssd:b wwn",
        "scsi": f"{_DRIVE} iothread:b product queues:i ro:b scsiblock:b ssd:b vendor wwn",
        "tpmstate": f"{_IMAGE} version=v1.2|v2.0",
        "usb": "host* mapping usb3:b",
        "virtio": f"{_DRIVE} iothread:b ro:b",
    }.items()
}
_BOOLEANS = {"on": "1", "yes": "1", "true": "1", "off": "0", "no": "0", "false": "0"}


def properties(name, text):
    """Split a property string, without judging its values."""
    params = PROPERTY_STRINGS[name].params
    found = {}
    for part in filter(str.strip, str(text).split(",")):
        key, equals, value = part.partition("=")
        if not equals:
            key, value = next((each for each, param in params.items() if param.default_key), None), part
            if key is None:
                raise ValueError("value without key, but schema does not define a default key")
        elif key == "volume" and "file" in params:
            key = "file"
        elif name == "qemu-net" and re.fullmatch(NIC_MODELS, key):
            found["model"], key = key, "macaddr"
        if key in found:
            raise ValueError(f"duplicate key in comma-separated list property: {key}")
        is_boolean = key in params and params[key].type == "boolean"
        found[key] = _BOOLEANS.get(value.lower(), value) if is_boolean else value
    return found


def later_volume_wins(text):
    """Before libpve-common-perl 9.1.9, a drive's `volume=` replaced what the value began with."""
    first, *rest = text.split(",")
    volumes = [first, *(part.removeprefix("volume=") for part in rest if part.startswith("volume="))]
    return ",".join([volumes[-1], *(part for part in rest if not part.startswith("volume="))])


def join(found, *leading):
    """Write a property string as Proxmox does: the leading keys, then the others in order."""
    keys = [*(key for key in leading if key in found), *sorted(set(found) - set(leading))]
    return ",".join(f"{key}={found[key]}" for key in keys)


def _checker(name):
    def check(text):
        _, errors = PROPERTY_STRINGS[name].check(properties(name, text))
        if errors:
            raise ValueError("format error\n" + "\n".join(f"{{option}}.{key}: {why}" for key, why in errors.items()))

    return check


FORMATS.update({name: _checker(name) for name in PROPERTY_STRINGS})
