"""What a record grants and what the gateway guards, as a self-service user meets them."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.live.api import RefusedError, wait_for


@pytest.fixture
def box(new_sandbox):
    return new_sandbox()


def test_no_one_reads_anothers_pool_or_backups(new_sandbox, box, gateway):
    other, backups = new_sandbox(), box.need("backup_storage")
    other.provision()
    user = box.log_in(at=gateway, **{"backup-storages": [backups]})

    assert user.get("/pools", poolid=box.pool)[0]["poolid"] == box.pool
    for spelling in ("json/pools", "extjs//pools/", "json/pools%0A", "json/pools%2F", "html/pools"):
        assert "Pool.Audit" in user.send("GET", f"/api2/{spelling}?poolid={other.pool}").text
    with pytest.raises(RefusedError, match="403"):
        user.get(f"/nodes/{box.node}/storage/{backups}/prunebackups", **{"prune-backups": "keep-last=1"})


def test_tokens_and_their_rights_are_bounded(box, gateway):
    user, tokens = box.log_in(at=gateway), f"/access/users/{box.user}/token"
    role = {"path": f"/vms/{box.vm()}", "roles": "UQ-Template", "propagate": 0}

    with pytest.raises(RefusedError, match="may be 256 bytes"):
        user.call("POST", f"{tokens}/long", comment="x" * 300)
    for number in range(32):
        user.call("POST", f"{tokens}/t{number}", comment="For a tool")
    with pytest.raises(RefusedError, match="may have 32 API tokens"):
        user.call("POST", f"{tokens}/more")
    user.call("PUT", "/access/acl", **role, tokens=f"{box.user}!t0")
    with pytest.raises(RefusedError, match="only to your own API tokens"):
        user.call("PUT", "/access/acl", **role, users=box.user)


def test_a_user_backs_up_where_their_record_says(box, gateway):
    backups = box.need("backup_storage")
    user, vmid = box.log_in(at=gateway, **{"backup-storages": [backups]}), box.vm()
    user.run("POST", f"/nodes/{box.node}/vzdump", vmid=vmid, storage=backups)
    (backup,) = user.volumes(box.node, backups, vmid)
    user.run("DELETE", f"/nodes/{box.node}/storage/{backups}/content/{backup}")


def test_a_user_migrates_if_their_record_says_so(box, gateway):
    target, user = box.need("second_node"), box.log_in(at=gateway)
    vmid = box.vm()
    with pytest.raises(RefusedError, match=r"VM\.Migrate"):
        user.run("POST", f"{box.path(vmid)}/migrate", target=target)
    box.provision(migrate=True)
    user.run("POST", f"{box.path(vmid)}/migrate", target=target)
    assert box.api.guests()[vmid]["node"] == target


def test_a_user_attaches_a_mapping_that_their_record_names(box, gateway):
    user, vmid = box.log_in(at=gateway, pci={box.name: 1}), box.vm()
    device = f"node={box.node},path=0000:01:00.0,id=10de:20b0"
    with contextlib.ExitStack() as stack:
        box.api.call("POST", "/cluster/mapping/pci", id=box.name, map=device)
        stack.callback(box.api.call, "DELETE", f"/cluster/mapping/pci/{box.name}")
        user.call("PUT", f"{box.path(vmid)}/config", hostpci0=f"mapping={box.name}")
        assert box.usage()["pci"] == {box.name: 1}


def test_uploads_fill_a_storage_of_ones_own_and_no_more(box, gateway):
    user, storage = box.log_in(at=gateway), f"{box.pool}-media"
    path = f"/nodes/{box.node}/storage/{storage}"

    def upload(number):
        form = {"data": {"content": "vztmpl"}, "files": {"filename": (f"{number}.tar.gz", bytes(3 * 2**20))}}
        return replace(user).send("POST", f"/api2/json{path}/upload", **form).status_code

    def stored():
        box.wait_for_release()
        return user.get(f"{path}/content")

    assert upload(0) == 403
    with contextlib.ExitStack() as stack:
        place = {"type": "dir", "path": "/var/tmp/uqlive-media", "content": "iso,vztmpl", "nodes": box.node}
        box.api.call("POST", "/storage", storage=storage, **place)
        stack.callback(box.api.call, "DELETE", f"/storage/{storage}")
        stack.callback(lambda: [user.run("DELETE", f"{path}/content/{each['volid']}") for each in stored()])
        box.provision(**{"private-media-gib": "8M"})
        with ThreadPoolExecutor(5) as threads:
            assert set(threads.map(upload, range(5))) == {200, 400}
        # A file that is being copied counts beside its hold, so the race may have left room for one more.
        assert len(stored()) == 2 or upload(6) == 200
        assert [each["size"] for each in stored()] == [3 * 2**20] * 2
        user.run("DELETE", f"{path}/content/{stored()[0]['volid']}")
        assert (upload(5), box.usage()["private_media_gib"] > 0) == (200, True)


def test_a_file_on_a_shared_storage_is_not_replaced(box, gateway):
    path = f"/nodes/{box.node}/storage/{box.name}"
    with contextlib.ExitStack() as stack:
        place = {"type": "dir", "path": "/var/tmp/uqlive-media", "content": "vztmpl", "nodes": box.node}
        box.api.call("POST", "/storage", storage=box.name, **place)
        stack.callback(box.api.call, "DELETE", f"/storage/{box.name}")
        user = box.log_in(at=gateway, **{"upload-storages": [box.name]})

        def upload(name, size):
            form = {"data": {"content": "vztmpl"}, "files": {"filename": (name, bytes(size))}}
            return user.send("POST", f"/api2/htmljs{path}/upload", **form).text

        assert "UPID:" in upload("my image.tar.gz", 1000)
        (file,) = wait_for(lambda: [each for each in user.get(f"{path}/content") if each["size"]], "the file", 30)
        stack.callback(box.api.run, "DELETE", f"{path}/content/{file['volid']}")
        assert "is taken" in upload("my_image.tar.gz", 2000)
        assert [each["size"] for each in user.get(f"{path}/content")] == [1000]
