import time
from datetime import date

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.amounts import GIB
from ansible_collections.userquota.core.plugins.module_utils._core.dimensions import CORES, DISK, PCI
from ansible_collections.userquota.core.plugins.module_utils._core.meters import Meter
from ansible_collections.userquota.core.plugins.module_utils._core.scopes import on_node
from ansible_collections.userquota.core.plugins.module_utils._policy.model import DamagedRecordError, Pins
from ansible_collections.userquota.core.plugins.module_utils._pve.store.published import (
    Published,
    cluster_line,
    kept_line,
    record_line,
)

# Clusters hold lines like these. Never change them: they must load for ever.
VERSION_1_RECORD = (
    'userquota/1 alice@ldap {"access":"gated","allowed-bridges":["vmbr0"],"allowed-nodes":["n1"],'
    '"allowed-storages":["tank","uq-alice"],"backups":{"per-guest":2,"total":6},"cores":16,"cpu-types":["host"],'
    '"created":["pool","storage"],"disk-gib":{"tank":0.5,"uq-alice":200},"expires":"2027-06-30",'
    '"headroom-percent":2.5,"instances":"unlimited","media-storages":["local"],"memory-mib":32768,"net-rate":12.5,'
    '"nodes":{"n1":{"cores":8,"cpu-types":{"host":1},"pci":{"0000:01:00.0":1}}},"per-guest":{"cores":4,"disk-gib":50},'
    '"running":{"instances":2},"swap-mib":512,"templates":[9000],"vmid-range":[1000,1099]}'
)
VERSION_1_CLUSTER = (
    'userquota/1 cluster {"admins":["root@pam"],"groups":{"lab":{"cores":24,"members":["alice@ldap","bob@ldap"]}}}'
)
VERSION_1_KEPT = 'userquota/1 kept {"created":["pool"],"user":"root@pam"}'
ROOT_LINE = 'userquota/1 root@pam {"cores":1}'
HEALTHY = {"uq": VERSION_1_CLUSTER, "uq-alice": VERSION_1_RECORD, "other": "Not ours"}


def test_version_1_lines_load_for_ever():
    published = Published(HEALTHY)
    record, [group] = published.record("alice@ldap"), published.groups
    assert (record.pool, record.private_storage, record.gated) == ("uq-alice", "uq-alice", True)
    assert (record.expires, record.templates) == (date(2027, 6, 30), (9000,))
    assert record.document["media-storages"] == ["local"]
    assert record.pins == Pins(("n1",), ("tank", "uq-alice"), ("vmbr0",), range(1000, 1100))
    assert record.limits.of(Meter(DISK, "tank")) == GIB // 2
    assert record.limits.of(Meter(PCI, "0000:01:00.0", on_node("n1"))) == 1
    assert (group.members, group.limits.listed) == (("alice@ldap", "bob@ldap"), {Meter(CORES): 24000})
    assert (published.owners, list(published.users)) == ({"uq-alice": "alice@ldap"}, ["alice@ldap"])
    again = Published({"uq": cluster_line(published.admins, published.groups), "uq-alice": record_line(record)})
    assert (again.record("alice@ldap"), again.admins, again.groups) == (record, ("root@pam",), (group,))


def test_a_kept_pool_is_neither_a_record_nor_damage():
    published = Published({**HEALTHY, "uq-root": VERSION_1_KEPT})
    assert (published.kept, published.record("root@pam")) == ({"uq-root": "root@pam"}, None)
    assert kept_line("root@pam", published.created("uq-root")).endswith(VERSION_1_KEPT.replace("/1", "/3"))


def test_an_empty_cluster():
    published = Published({"uq": "", "other": ""})
    assert (published.admins, published.groups, published.record("a@pve")) == ((), (), None)
    assert published.created("other") == published.created("missing") == frozenset()


@pytest.mark.parametrize(
    ("comments", "words"),
    [
        ({"p": ROOT_LINE[:-2]}, "Pool p: .* is damaged"),
        ({"p": ROOT_LINE.replace("/1", "/4")}, "newer release"),
        ({"p": ROOT_LINE.replace("cores", "gpus")}, "gpus: unknown key"),
        ({"p": ROOT_LINE.replace(":1", ":NaN")}, "cores: must be"),
        ({"p": ROOT_LINE.replace('"cores":1', '"headroom-percent":-1')}, "headroom-percent: "),
        ({"p": "userquota/1 kept"}, "may be that of root@pam"),
        ({"p": ROOT_LINE, "q": ROOT_LINE}, "more than one pool: p, q"),
        ({"p": 'userquota/1 {"cores":1}'}, "may be that of root@pam"),
        ({"p": ROOT_LINE.replace("@", "")}, "may be that of root@pam"),
        ({"p": f"userquota/1 bob@pve {{}}\n{ROOT_LINE}"}, "may be that of root@pam"),
    ],
)
def test_damage_is_an_error_for_that_user_alone_and_frees_no_admin(comments, words):
    published = Published({**HEALTHY, **comments})
    with pytest.raises(DamagedRecordError, match=words):
        published.record("root@pam")
    assert published.record("alice@ldap").pool == "uq-alice"
    assert published.record("carol@ldap") is None


def test_a_line_cut_short_anywhere_frees_no_admin():
    for end in range(len("userquota/1"), len(ROOT_LINE)):
        with pytest.raises(DamagedRecordError):
            Published({**HEALTHY, "p": ROOT_LINE[:end]}).record("root@pam")


@pytest.mark.parametrize("head", ["serquota/1 ", "userquota1 ", "userquota/ ", "userquota/1", ""])
def test_a_line_that_lost_its_head_frees_no_admin(head):
    with pytest.raises(DamagedRecordError):
        Published({**HEALTHY, "p": ROOT_LINE.replace("userquota/1 ", head)}).record("root@pam")


def test_the_damage_of_another_user_does_not_stop_an_admin():
    assert Published({**HEALTHY, "uq-alice": VERSION_1_RECORD[:-1]}).record("root@pam") is None


def test_nothing_is_removed_on_the_word_of_a_damaged_line():
    assert Published({"uq-alice": VERSION_1_RECORD[:-1]}).created("uq-alice") == frozenset()


def test_what_a_pipeline_can_write_is_never_a_record():
    published = Published({**HEALTHY, "uq/holds/a": ROOT_LINE, "uq/holds/b": "userquota/1"})
    assert published.record("root@pam") is None


@pytest.mark.parametrize("line", [VERSION_1_CLUSTER[:-1], VERSION_1_CLUSTER.replace("24", "-1"), ROOT_LINE])
@pytest.mark.parametrize("part", ["admins", "groups"])
def test_a_damaged_cluster_line(line, part):
    with pytest.raises(DamagedRecordError, match="ool uq"):
        getattr(Published({"uq": line}), part)


def test_one_record_among_thousands_is_quick():
    comments = {f"uq-u{number}": VERSION_1_RECORD.replace("alice", f"u{number}") for number in range(5000)}
    start = time.process_time()
    assert Published(comments).record("u7@ldap").pool == "uq-u7"
    assert time.process_time() - start < 0.25
