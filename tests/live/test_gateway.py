"""A self-service user with their own ticket and token, through a gateway in front of the cluster."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.live.api import RefusedError
from tests.live.operations import CASES, flat, limits_around, one_guest, perform, request, rise
from tests.live.sandbox import skip_if_unsupported


@pytest.fixture
def box(new_sandbox):
    return new_sandbox()


@pytest.fixture
def browser(box, gateway):
    """The user as the web interface calls: with a ticket, in the format `extjs`."""
    return replace(box.log_in(at=gateway), format="extjs")


@pytest.fixture
def script(box, browser):
    """The user with a token that they made themselves, in the format `json`."""
    made = browser.call("POST", f"/access/users/{box.user}/token/own", privsep=0)
    return replace(browser, format="json").with_token(made["full-tokenid"], made["value"])


def verdicts(gateway, box):
    return [line for line in gateway.audit if line["event"] == "decision" and line["user"] == box.user]


def denied(box):
    return pytest.raises(RefusedError, match=": 400 This does not fit in your quota")


@pytest.mark.parametrize("scene", CASES, ids=lambda scene: scene.__name__)
def test_operation(box, gateway, browser, script, scene):
    with skip_if_unsupported():
        wish, growth = scene(box)
    # No role of the collection's lets a user migrate, change a pool's members, or use a backup storage.
    if wish["operation"] in ("migrate", "transfer"):
        box.grant(f"/vms/{wish['vmid']}", "PVEVMAdmin")
    if wish["operation"] == "transfer":
        box.grant(f"/pool/{box.pool}", "PVEPoolAdmin")
    if wish["operation"] in ("backup", "restore"):
        box.grant(f"/storage/{box.target.backup_storage}", "PVEDatastoreUser")
    before, growth = flat(box.usage()), flat(growth)
    short, enough = limits_around(before, growth)

    box.provision(**short)
    for user in (browser, script):
        with denied(box):
            perform(box, wish, user)
    assert (flat(box.usage()), box.holds()) == (before, [])

    box.provision(**enough)
    with skip_if_unsupported():
        perform(box, wish, (browser, script)[CASES.index(scene) % 2])
    box.wait_for_release()
    assert flat(verdicts(gateway, box)[-1]["growth"]) == rise(before, flat(box.usage()))


def test_a_guest_lands_in_the_users_pool_and_on_their_page(box, browser, script):
    vmid = box.new_vmid()
    box.provision(cores=4, **{"vmid-range": f"{vmid}-{vmid}"})
    assert int(browser.get("/cluster/nextid")) == vmid
    browser.run("POST", f"/nodes/{box.node}/qemu", **box.vm_config(vmid=vmid, cores=3))
    box.wait_for_release()

    assert box.api.guests()[vmid]["pool"] == box.pool
    accounts = script.send("GET", "/userquota/api/me").json()
    assert (list(accounts["users"]), accounts["users"][box.user]["usage"]) == ([box.user], box.usage())
    assert "<b>3</b> of 4" in browser.send("GET", "/userquota/").text
    assert '<script src="/userquota/button.js"' in browser.send("GET", "/").text
    assert browser.send("GET", "/userquota/health").json()["status"] == "ok"


def test_the_dialogs_for_a_vm(box, browser):
    """As the web interface sends them: with its own digest, and with deletes of options that are not set."""
    box.provision(cores=2, **{"disk-gib": {box.storage: 1}})
    config = f"{box.path(box.vm())}/config"

    def edit(method, **params):
        browser.run(method, config, **params, digest=browser.get(config)["digest"])

    processors = {"sockets": 1, "numa": 0, "cpu": "x86-64-v2-AES", "delete": "vcpus,cpuunits,cpulimit"}
    with denied(box):
        edit("PUT", **processors, cores=3)
    edit("PUT", **processors, cores=2)
    with denied(box):
        edit("POST", scsi1=f"{box.storage}:2,iothread=on", background_delay=5)
    edit("POST", scsi1=f"{box.storage}:1,iothread=on", background_delay=5)
    box.wait_for_release()
    assert (box.usage()["cores"], box.usage()["disk_gib"]) == (2, {box.storage: 1})


def test_the_dialogs_for_a_container(box, browser):
    """The wizard sends an empty field too, and an emptied field becomes a `delete` of its own."""
    vmid, form = box.new_vmid(), {"features": "nesting=1", "password": "a&b=c; +1x", "ssh-public-keys": ""}
    browser.run("POST", f"/nodes/{box.node}/lxc", **box.container_config(vmid=vmid, **form))
    for caller in (box.api, browser):  # the gateway answers this itself, in Proxmox's words
        with pytest.raises(RefusedError, match=f"500 .*CT {vmid} already exists on node"):
            caller.run("POST", f"/nodes/{box.node}/lxc", **box.container_config(vmid=vmid))
    config = f"{box.path(vmid)}/config"
    with pytest.raises(RefusedError, match=r"400 .* Enter a number of cores"):
        browser.run("PUT", config, delete=["cores", "cpuunits", "cpulimit"])
    browser.run("PUT", config, cores=2, delete=["cpuunits", "cpulimit"])
    assert box.usage()["cores"] == 2


def test_a_user_over_quota_can_stop_shrink_and_delete(box, browser):
    guest = box.path(box.vm(kvm=0, cores=2, scsi0=f"{box.storage}:0.25"))
    browser.run("POST", f"{guest}/status/start")
    box.provision(cores=1, running={"cores": 1})
    browser.run("POST", f"{guest}/status/stop")
    browser.run("PUT", f"{guest}/unlink", idlist="scsi0", force=1)
    assert flat(box.usage()["disk_gib"]) == {}
    browser.run("DELETE", guest, purge=0)
    box.wait_for_release()
    assert box.usage()["instances"] == 0


@pytest.mark.parametrize("kind", ["qemu", "lxc"])
def test_a_guest_gets_its_tags_and_is_in_its_pool_already(box, browser, kind):
    vmid, config = box.new_vmid(), box.vm_config() if kind == "qemu" else box.container_config()
    browser.run("POST", f"/nodes/{box.node}/{kind}", vmid=vmid, **config, tags="web;db")
    assert box.api.get(f"{box.path(vmid)}/config")["tags"] == "db;web"
    browser.run("PUT", "/pools", poolid=box.pool, vms=vmid)


def test_two_changes_that_fit_only_alone_do_not_both_happen(box, script):
    box.provision(cores=4)
    config = f"{box.path(box.vm())}/config"
    with ThreadPoolExecutor(2) as threads:
        changes = [threads.submit(replace(script).run, "PUT", config, **{name: 4}) for name in ("cores", "sockets")]
    with denied(box):
        for change in changes:
            change.result()
    assert box.usage()["cores"] == 4


def test_a_stale_digest_changes_nothing(box, script):
    config = f"{box.path(box.vm())}/config"
    digest = script.get(config)["digest"]
    script.run("PUT", config, cores=2, digest=digest)
    with pytest.raises(RefusedError, match="checksum mismatch"):
        script.run("PUT", config, cores=3, digest=digest)
    assert (box.usage()["cores"], box.holds()) == (2, [])


def test_no_spelling_gets_past_the_limit(box, script):
    box.provision(cores=2)
    config = f"/api2/json{box.path(box.vm())}/config"
    spellings = [
        (config, {"json": {"cores": 3}}),
        (f"{config}?cores=3", {}),
        (f"{config}?cores=3", {"data": {"cores": 1}}),
        (f"{config}?cores=1", {"data": {"cores": 3}}),
        (config, {"data": {"cores": [1, 3]}}),
        (config.replace("/qemu/", "//qemu/") + "/", {"data": {"cores": 3}}),
        (config.replace(f"/{box.node}/", "/localhost/"), {"data": {"cores": 3}}),
    ]
    for address, options in spellings:
        script.send("PUT", address, **options)
    assert box.usage()["cores"] == 1
    assert script.send("PUT", config, json={"cores": 2}).ok
    assert box.usage()["cores"] == 2


@pytest.mark.parametrize("scope", ["node", "cluster"])
def test_a_bulk_start_is_priced_whole(box, browser, scope):
    vmids = [box.vm(kvm=0), box.vm(kvm=0)]
    if scope == "node":
        path, start = f"/nodes/{box.node}/startall", {"vms": ",".join(map(str, vmids)), "force": 1}
    elif float(browser.get("/version")["release"]) >= 9.1:
        path, start = "/cluster/bulk-action/guest/start", {"vms": vmids}
    else:
        pytest.skip("bulk actions for the whole cluster need Proxmox VE 9.1")
    box.provision(running={"instances": 1})
    with denied(box):
        browser.run("POST", path, **start)
    box.provision(running={"instances": 2})
    browser.run("POST", path, **start)
    box.wait_for_release()
    assert box.usage()["running"]["instances"] == 2


def test_whoever_may_not_create_causes_no_hold(box, new_sandbox, gateway, browser, script):
    other = new_sandbox()
    other.provision()
    create, config = f"/nodes/{box.node}/qemu", box.vm_config(vmid=box.new_vmid(), cores=99)
    for user, pool, refusal in (
        (script.with_token(f"{box.user}!own", "wrong"), box.pool, "401"),
        (replace(browser, headers={"Cookie": browser.headers["Cookie"]}), box.pool, "401"),  # no CSRF token
        (script, other.pool, "403 Permission check failed"),
    ):
        with pytest.raises(RefusedError, match=f": {refusal}"):
            user.run("POST", create, **config, pool=pool)
    assert [line["verdict"] for line in verdicts(gateway, box)] == ["refused"]
    assert box.holds() == other.holds() == []


def test_a_pipeline_that_goes_through_the_gateway_pays_once(box, gateway):
    box.provision(cores=1)
    address = {"api_host": "127.0.0.1", "api_port": gateway.port, "ca_path": gateway.ca_path}
    wish = request(box, "create", box.new_vmid(), **box.vm_config())
    admission = box.admit(request=wish, **address)
    assert admission["admitted"], admission["msg"]
    perform(box, wish, box.pipeline.api.through(gateway))
    box.release(admission)
    box.wait_for_release()
    assert flat(one_guest()).items() <= flat(box.usage()).items()
