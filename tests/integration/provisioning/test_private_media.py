"""A storage of one's own for ISO images and templates."""

import pytest

from tests.support.provisioning import QUOTA, Site

ALICE, STORAGE = "alice@ldap", "uq-alice-media"


def policy(users=(ALICE,), **place):
    return {
        "private-media": {"path": "/mnt/pve/nas/uq/", **place},
        "users": {user: {**QUOTA, "private-media-gib": 20} for user in users},
    }


def options(site):
    row = site.get(f"/storage/{STORAGE}")
    return {key: row[key] for key in ("type", "path", "shared", "nodes", "is_mountpoint") if row.get(key)}


def test_it_is_made_granted_changed_and_removed():
    site = Site()
    assert site.provision(policy=policy(shared=True, nodes=["node1"]))["warnings"] == []
    fixed = {"type": "dir", "path": f"/mnt/pve/nas/uq/{STORAGE}", "is_mountpoint": "/mnt/pve/nas"}
    assert options(site) == {**fixed, "shared": 1, "nodes": "node1"}
    assert ("UQ-PrivateMedia", f"/storage/{STORAGE}") in site.grants(ALICE)
    assert not site.provision(policy=policy(shared=True, nodes=["node1"]))["changed"]

    assert list(site.provision(policy=policy())["changes"]) == [ALICE]
    assert (options(site), site.provision(policy=policy())["changed"]) == (fixed, False)

    site.provision(users=[ALICE], state="absent")
    assert (STORAGE in site.storages, "uq-alice" in site.pools) == (False, False)


def test_offboarding_keeps_one_that_holds_a_file():
    site = Site()
    site.provision(policy=policy())
    store = site.cluster.storages.open(STORAGE, "node1")
    store.add(store.storage.parse("iso/mine.iso"))

    (warning,) = site.provision(users=[ALICE], state="absent")["warnings"]

    assert f"storage {STORAGE} is kept" in warning
    site.cluster.call("DELETE", f"/nodes/node1/storage/{STORAGE}/content/iso/mine.iso")
    site.cluster.finish_tasks()
    site.provision(users=[ALICE], state="absent")
    assert (STORAGE in site.storages, "uq-alice" in site.pools) == (False, False)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"users": policy()["users"]}, "needs a top-level `private-media`"),
        (policy(path="uq"), "an absolute path"),
        (policy(path="/srv/../etc"), "an absolute path"),
        (policy(mountpoint="/mnt/pve/na"), "does not hold the `path`"),
        (policy(nodes=["node9"]), "private-media: the cluster has no node node9"),
        (policy([f"u{number}@ldap" for number in range(26)]), "26 accounts have one, and the most is 25"),
        (policy() | {"projects": {"lab": {"media-storages": [STORAGE]}}}, f"is the private storage of {ALICE}"),
    ],
)
def test_a_policy_that_cannot_work_is_refused(given, words):
    assert words in Site().refusal(policy=given)


def test_the_most_holds_over_all_policies():
    site = Site()
    site.provision(policy=policy([f"u{number}@ldap" for number in range(25)]) | {"name": "first"})
    assert "the most is 25" in site.refusal(policy=policy() | {"name": "second"})


def test_another_storage_of_that_name_is_not_handed_over():
    site = Site()
    site.cluster.call("POST", "/storage", storage=STORAGE, type="dir", path="/srv/isos", content="iso")
    assert "exists on /srv/isos" in site.refusal(policy=policy())


def test_check_mode_names_an_account_that_has_too_many_files_and_no_guest():
    site = Site()
    site.provision(policy=policy())
    store = site.cluster.storages.open(STORAGE, "node1")
    image = store.storage.parse("iso/mine.iso")
    image.size = 5 * 2**30
    store.add(image)

    lowered = {**policy(), "users": {ALICE: {**QUOTA, "private-media-gib": 4}}}

    assert list(site.provision(policy=lowered, check_mode=True)["over_quota"]) == [ALICE]
