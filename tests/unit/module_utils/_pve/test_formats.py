import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.userquota.core.plugins.module_utils._core.amounts import GIB, KIB, MIB
from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._pve.api import formats
from ansible_collections.userquota.core.plugins.module_utils._pve.api.guests import Drive, drives, hardware

words = st.text("abcdefgh0123456789:/._", min_size=1)
noise = st.text("0123456789.,=:;/+-eEKMGTiB ²٣\n") | st.text()


@given(words, st.dictionaries(st.text("abcdefgh", min_size=1), words), st.randoms())
def test_properties_read_the_same_in_any_order(first, options, chance):
    parts = [first, *(f"{key}={value}" for key, value in options.items())]
    chance.shuffle(parts)
    assert formats.properties(",".join(parts), "file") == {"file": first, **options}


@given(st.integers(0, 2**40), st.sampled_from(["", "K", "M", "G", "T"]))
def test_a_size_is_exact(number, suffix):
    assert formats.size(f"{number}{suffix}", "size") == number * 1024 ** ["", "K", "M", "G", "T"].index(suffix)


@pytest.mark.parametrize(("text", "size"), [("1.5G", 1536 * MIB), ("528K", 528 * KIB), ("0T", 0), ("8GiB", 8 * GIB)])
def test_sizes_as_proxmox_writes_them(text, size):
    assert formats.size(text, "size") == size


@pytest.mark.parametrize("text", ["", "-1G", "8g", "1e999", "nan", "1.2.3G", "٣G", "9" * 5000])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(QuotaError, match="size must be"):
        formats.size(text, "size")


@pytest.mark.parametrize(
    ("text", "volume"),
    [
        ("tank:vm-7-disk-0,size=8G", "tank:vm-7-disk-0"),
        ("size=8G,file=tank:vm-7-disk-0", "tank:vm-7-disk-0"),
        ("volume=tank:subvol-7-disk-0,mp=/a=b", "tank:subvol-7-disk-0"),
        ("tank:vm-7-disk-0,media=cdrom", "tank:vm-7-disk-0"),
        ("tank:base-9-disk-0", "tank:base-9-disk-0"),
        ("tank:basevol-9-disk-0/subvol-7-disk-0", "tank:subvol-7-disk-0"),
        ("nas:9/base-9-disk-0.qcow2/7/vm-7-disk-0.qcow2", "nas:7/vm-7-disk-0.qcow2"),
        ("nas:iso/a.iso,media=disk,size=1G", None),
        ("/dev/disk/by-path/pci-0000:00:17.0-ata-1", None),
        ("none,media=cdrom", None),
        ("cdrom", None),
    ],
)
def test_the_volume_behind_a_drive(text, volume):
    found = Drive.parse("scsi0", text).volume
    assert (found and str(found)) == volume


@pytest.mark.parametrize(
    ("kind", "config", "cores"),
    [
        ("qemu", {"smp": "4", "cores": "2"}, 8),
        ("qemu", {"smp": "4", "sockets": "1", "cores": "2", "cpulimit": "1"}, 2),
        ("lxc", {"cpulimit": "1.25"}, 2),
        ("lxc", {"cpulimit": "1e1"}, 10),
        ("lxc", {"cpulimit": "8", "cores": "2"}, 2),
        ("lxc", {"cpulimit": "0"}, 0),
    ],
)
def test_cores(kind, config, cores):
    assert hardware(kind, config).cores == cores * 1000


def test_one_slot_can_pass_several_devices_through():
    assert hardware("qemu", {"hostpci0": "0A:00.0;0000:0b:00,pcie=1"}).devices == ("0000:0a:00.0", "0000:0b:00")


def test_a_config_file_ends_where_its_snapshots_begin():
    assert formats.config_file("#note: x\ncores: 2\r\nboot:  \n\n[old]\ncores: 8\n") == {"cores": "2", "boot": ""}


KEYS = ["cores", "sockets", "memory", "swap", "cpulimit", "cpu", "net0", "hostpci0", "scsi0", "rootfs"]


@given(st.sampled_from(["qemu", "lxc"]), st.dictionaries(st.sampled_from(KEYS), noise | noise.map("x,size={}".format)))
def test_any_config_gives_amounts_that_are_not_negative_or_a_clear_error(kind, config):
    with contextlib.suppress(QuotaError):
        shape = hardware(kind, config)
        sizes = [drive.claimed_size or 0 for drive in drives(config)]
        assert min(shape.cores, shape.memory, shape.swap, *sizes, *(nic.rate for nic in shape.nics)) >= 0


@pytest.mark.parametrize("user", ["ann@ldap", "ann!lab@ldap", "ann@pve!lab@ldap", "ann@example.org@oidc"])
def test_a_token_is_told_from_its_user_whatever_the_user_is_called(user):
    assert (formats.token_user(f"{user}!ci"), formats.token_user(user)) == (user, "")
