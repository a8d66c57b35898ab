"""The caller's own page, its JSON, and the button."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.gateway.campus import ALICE, BOB, CREATE, PASSWORD, QUOTA
from tests.pvesim import Fault
from tests.support.lab import GIB, creation, guest

VM = f"{CREATE}/100"
PROJECTS = {"lab": {**QUOTA, "members": [ALICE]}, "secret": {**QUOTA, "members": [BOB]}}
GUESTS = [
    guest(100, cores=2, name="web", status="running"),
    guest(101, cores=5, name="old"),
    guest(200, "uq-bob", name="bobs"),
]


@pytest.fixture
def lab(campus):
    campus.open(policy={"projects": PROJECTS})
    for each in GUESTS:
        start = int(each["status"] == "running")
        campus.cluster.call(
            "POST", "/nodes/node1/qemu", vmid=each["vmid"], pool=each["pool"], start=start, **each["config"]
        )
    campus.cluster.advance(20)
    return campus


def test_me_is_the_callers_part_of_quota_info(lab):
    whole = lab.pve.module("quota_info")
    assert lab.alice.get("/userquota/api/me").json() == {
        "users": {ALICE: whole["users"][ALICE]},
        "projects": {"lab": whole["projects"]["lab"]},
    }
    assert whole["users"][ALICE]["usage"]["cores"] == 7


def test_someone_with_no_account_or_no_sight_of_their_pool_learns_nothing(lab):
    secret = lab.cluster.call("POST", f"/access/users/{ALICE}/token/blind", privsep=1)["value"]
    for session in (lab.visitor, lab.gateway.token(f"{ALICE}!blind", secret)):
        assert session.get("/userquota/api/me").json() == {"users": {}, "projects": {}}
        assert "You have no quota" in session.get("/userquota/").text


def test_a_wrong_credential_gets_no_figures(lab):
    for session in (lab.gateway.anonymous(), lab.gateway.token(f"{ALICE}!cli", "wrong")):
        assert session.get("/userquota/api/me").status_code == 401
        page = session.get("/userquota/")
        assert (page.status_code, "Log in to Proxmox first" in page.text, "uq-alice" in page.text) == (401, True, False)


def test_the_page_says_what_is_left_and_what_would_free_room(lab):
    page = lab.gateway.login(ALICE, PASSWORD).get("/userquota/").text
    assert "<b>7</b> of 8" in page
    assert "Lower old (101) from 5 cores to 2." in page
    assert "Project lab" in page
    assert [word for word in ("bobs", "secret") if word in page] == []


@pytest.mark.parametrize(
    ("last_day", "badge", "notice", "status"),
    [("2020-01-01", "Expired", "expired after 2020-01-01", 400), ("2999-01-01", "Room left", "until 2999-01-01", 200)],
)
def test_the_page_of_an_account_that_expires_agrees_with_what_it_is_admitted(campus, last_day, badge, notice, status):
    alice = campus.open({"expires": last_day}, guests=[guest(100)]).alice

    page, start = alice.get("/userquota/").text, alice.api("POST", "/nodes/node1/qemu/100/status/start")

    assert (f">{badge}<" in page, notice in page, start.status_code) == (True, True, status)
    assert ("or be started" in start.reason) == (status == 400)


def test_usage_that_cannot_be_read_is_shown_as_unknown_and_not_as_zero(lab):
    lab.pve.server.faults.append(Fault("595", path="/pending", times=None))
    page = lab.alice.get("/userquota/").text
    assert "<b>?</b> of 8" in page
    assert "Usage cannot be read right now" in page


def test_the_start_page_gets_the_button_unless_it_is_a_console_or_turned_off(lab, start_gateway):
    script = '<script src="/userquota/button.js" defer></script></head>'
    assert script in lab.gateway.anonymous().get("/").text
    assert script not in lab.gateway.anonymous().get("/?console=kvm&vmid=100").text
    plain = start_gateway(lab.pve, "--no-button").anonymous().get("/").text
    assert "</head>" in plain
    assert "userquota" not in plain


def text_of(session):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", session.get("/userquota/").text)).split())


def tighter(session):
    rows = session.get("/userquota/api/me").json()["users"][ALICE].get("tighter_limits", [])
    return [(row["cause"], row["dimension"], row["scope"], row["room"]) for row in rows]


def in_days(campus, days):
    return str(datetime.fromtimestamp(campus.open().cluster.now, UTC).date() + timedelta(days))


@pytest.mark.parametrize(
    ("bobs", "room", "badge"), [(3, None, "Room left"), (9, 2, "Nearly full"), (11, 0, "Group full")]
)
def test_a_groups_budget_shows_where_it_binds_as_the_room_that_is_admitted(campus, bobs, room, badge):
    groups = {"class": {"members": [ALICE, BOB], "cores": 13}}
    guests = [guest(100, cores=2), guest(200, "uq-bob", name="bobs", cores=bobs)]
    alice = campus.open(policy={"groups": groups}, guests=guests).alice

    page, most = text_of(alice), 6 if room is None else room
    assert tighter(alice) == ([] if room is None else [("group", "cores", "group:class", room)])
    assert (badge in page, "shared with the group class" in page) == (True, room is not None)
    assert not re.search(rf"bob| (13|{bobs}|{bobs + 2}) ", page)
    assert [alice.api("PUT", f"{VM}/config", cores=2 + more).ok for more in (most + 1, most)] == [False, True]


def test_a_group_that_cannot_be_read_is_not_called_room_and_names_nobody(campus):
    groups = {"class": {"members": [ALICE, BOB], "cores": 13}}
    campus.open(policy={"groups": groups}, guests=[guest(200, "uq-bob", "node2")]).cluster.set_online("node2", False)

    assert tighter(campus.alice) == [("group", "cores", "group:class", None)]
    assert ("Not known" in (page := text_of(campus.alice)), "bob" in page) == (True, False)


@pytest.mark.parametrize(("own_node", "badge"), [("node1", "Node full"), ("node2", "Room left")])
def test_a_full_node_shows_and_matters_to_those_with_a_guest_there(campus, own_node, badge):
    guests = [guest(100, node=own_node), guest(200, "uq-bob", status="running", cores=64)]
    campus.open(guests=guests).pve.module("cows_host_settings", platform="proxmox", node="node1")

    assert tighter(campus.alice) == [("node", "cores", "capacity:node1", 0)]
    assert f"{badge} CPU cores" in (page := text_of(campus.alice))
    assert "CPU cores (running on node node1): none left" in page


def test_room_that_is_reserved_is_not_left(campus):
    campus.open().pve.module("quota_admit", user=ALICE, request=creation(cores=5))
    assert tighter(campus.alice)[0] == ("holds", "cores", "total", 3)
    assert "CPU cores 0 of 8 only 3 left" in text_of(campus.alice)


def test_a_private_storage_shows_the_largest_disk_that_it_takes(campus):
    policy = {"private-storage": {"parent": "tank/uq"}}
    alice = campus.open({"private-disk-gib": 10}, policy=policy, datasets={"tank/uq/uq-alice": 6}).alice

    assert "Disk on uq-alice (node node1): only 5.9 GiB left" in text_of(alice)
    created = [alice.api("POST", CREATE, vmid=200, scsi0=f"uq-alice:{gib}").ok for gib in (5.91, 5.9)]
    assert created == [False, True]


def test_a_disk_as_large_as_the_room_shown_is_admitted(campus):
    guests = [guest(100, scsi0="tank:vm-100-disk-0")]
    alice = campus.open(guests=guests, volumes={"tank:vm-100-disk-0": 95 * GIB + 4 * 2**20}).alice

    assert "95.01 of 100 GiB 4.99 GiB left" in text_of(alice)
    assert [alice.api("PUT", f"{VM}/config", scsi1=f"tank:{gib}").ok for gib in (5, 4.99)] == [False, True]


def test_a_boost_has_units_the_normal_limits_and_what_will_be_over(campus):
    boosts = [{"until": "2099-01-01", "memory-mib": 8192, "cores": 4, "reason": "thesis"}]
    page = text_of(campus.open({"boosts": boosts}, guests=[guest(100, cores=2, memory=18432)]).alice)
    assert (
        "Extra room until 2099-01-01 (thesis): 4 cores and 8 GiB of memory. The normal limit is 8 cores and 16 GiB of "
        "memory. When it ends, you will be over by 2 GiB of memory."
    ) in page


def test_usage_that_just_fits_the_normal_limit_will_not_be_over(campus):
    record = {"net-rate": 0.1, "boosts": [{"until": "2099-01-01", "net-rate": 0.2}]}
    page = text_of(campus.open(record, guests=[guest(100, net0="virtio,bridge=vmbr0,rate=0.1")]).alice)
    assert ("The normal limit is 0.1 MB/s" in page, "you will be over" in page) == (True, False), page


def test_an_expired_account_shows_no_room_and_the_day_on_which_it_is_locked(campus):
    record = {"expires": in_days(campus, -2), "grace-days": 7}
    last_day = in_days(campus, 5)
    page = campus.open(record, guests=[guest(100)]).alice.get("/userquota/").text

    assert f"After {last_day} the account will be locked" in page
    assert (set(re.findall(r'<li class="(\w+)"', page)), " left<" in page) == ({"closed"}, False)


def test_in_the_days_of_grace_the_room_to_start_a_guest_still_shows(campus):
    record = {"expires": in_days(campus, -2), "grace-days": 7, "running": {"cores": 4}}
    alice = campus.open(record, guests=[guest(100)]).alice

    assert "CPU cores (running) 0 of 4 4 left" in text_of(alice)
    assert alice.api("POST", f"{VM}/status/start").ok


@pytest.mark.parametrize(
    ("cores", "pool", "days", "state", "text"),
    [
        (1, "uq-alice", 15, "ok", ""),
        (1, "uq-alice", 14, "expiring", "Expires in 14 days"),
        (8, "uq-alice", 3, "full", "Full"),
        (9, "uq-lab", 3, "over", "lab: Over quota"),
        (9, "uq-alice", -1, "expired", "Expired"),
    ],
)
def test_the_button_shows_the_account_that_is_worst_off_and_a_poll_costs_one_request(
    campus, cores, pool, days, state, text
):
    record = {"expires": in_days(campus, days)}
    campus.open(record, policy={"projects": PROJECTS}, guests=[guest(100, pool, cores=cores)]).alice.get("/userquota/")
    campus.forget()

    assert campus.alice.get("/userquota/api/state").json() == {"state": state, "text": text}
    assert [request.path for request in campus.pve.server.requests] == ["/access/permissions"]
    assert campus.bob.get("/userquota/api/state").json()["state"] != "over"


def test_in_a_large_cluster_a_groups_guests_are_read_once_for_all_its_members(campus):
    groups = {"large": {"members": [ALICE, BOB], "cores": 62}}
    campus.open(policy={"groups": groups}, guests=[guest(200 + index, "uq-bob") for index in range(60)])

    def configs_read():
        campus.forget()
        assert "only 2 left" in text_of(campus.alice)
        return sum(request.path.endswith("/pending") for request in campus.pve.server.requests)

    assert [configs_read(), configs_read()] == [60, 0]
    assert "can be 60 seconds old" in text_of(campus.alice)


@pytest.mark.parametrize(("limit", "deleted"), [(50, []), (40, ["101", "100"]), (30, ["100", "101"])])
def test_deleting_is_advised_only_when_all_but_full_and_the_smallest_that_is_enough_first(campus, limit, deleted):
    guests = [guest(vmid, scsi0=f"tank:vm-{vmid}-disk-0,size={gib}G") for vmid, gib in ((100, 32), (101, 8))]
    page = text_of(campus.open({"disk-gib": {"tank": limit}}, guests=guests).alice)
    assert re.findall(r"delete guest \((\d+)\)", page) == deleted


def test_every_kind_of_limit_has_a_bar_with_a_title_of_its_own(campus):
    record = {"snapshots": {"total": 5, "per-guest": 2}, "pci": {"a100": 2}, "running": {"pci": {"a100": 1}}}
    guests = [guest(100, hostpci0="mapping=a100", onboot=1, snapshots={"old": {}})]
    page = campus.open(record, guests=guests, mappings={"a100": {}}).alice.get("/userquota/").text

    titles = re.findall(r'class="title">(.*?)<', page)
    assert len(titles) == len(set(titles))
    assert {"Snapshots", "Snapshots (in one guest)", "PCI device a100 (running)"} <= set(titles)


@pytest.mark.parametrize(
    ("contact", "shown"),
    [
        ("it@example.org", '<a href="mailto:it@example.org" rel="noreferrer">it@example.org</a>'),
        ('https://example.org/?a&b="', '<a href="https://example.org/?a&amp;b=&#34;" rel="noreferrer">https://'),
        ("javascript:alert('<b>')", "javascript:alert(&#39;&lt;b&gt;&#39;)."),
    ],
)
def test_the_contact_is_a_link_only_if_it_is_an_address_or_a_web_page(campus, contact, shown):
    assert f"ask {shown}" in " ".join(campus.open({"contact": contact}).alice.get("/userquota/").text.split())
