"""Notices, through a real mail server."""

import itertools
import signal

import pytest

from ansible_collections.userquota.core.plugins.module_utils._host import mail
from ansible_collections.userquota.core.plugins.module_utils._pve.store.boosts import StoredBoost
from tests.support.lab import ALICE, BOB, guest
from tests.support.leases import DAY, HOUR, POLICY, Killed, Leases, kill_at, running
from tests.support.mail import PASSWORD, MailServer
from tests.support.provisioning import QUOTA

AL, BO = "alice@example.org", "bob@example.org"
LAB = POLICY | {"projects": {"lab": {"members": [ALICE], "member-groups": ["vision"]}}}
NOTHING = ([], [])
pytestmark = pytest.mark.filterwarnings("ignore:.*(login_data|Requiring AUTH)")


@pytest.fixture
def server(tmp_path):
    with MailServer(tmp_path) as server:
        yield server


def start(server, guests=None, policy=POLICY, **options):
    site = Leases(guests, policy, {"groups": {"vision": [BOB]}}, **options)
    for user, address in ((ALICE, AL), (BOB, BO)):
        site.cluster.call("PUT", f"/access/users/{user}", email=address)
    site.options = server.options
    return site


def subjects(server):
    return {address: message["Subject"] for address, message in server.take().items()}


def with_alice(**record):
    return {"name": "physics", "defaults": QUOTA, "users": {ALICE: record}}


def test_each_person_gets_one_mail_with_the_time_what_to_do_and_whom_to_ask(server):
    policy = LAB | {"defaults": POLICY["defaults"] | {"contact": "hilfe@example.org, Büro 3"}}
    site = start(server, [running(100, name="web"), running(101, "uq-lab")], policy)
    site.options |= {"timezone": "Asia/Tokyo", "page_url": "https://pve.example.org/userquota/"}
    assert (site.reclaim(55 * HOUR, check_mode=True)["mailed"], server.take()) == ([AL, BO], {})
    assert site.reclaim()["mailed"] == [AL, BO]
    mails = server.take()
    assert mails[AL]["Subject"] == "Guest 100 will be shut down at 2027-06-04 22:00 JST, and 1 more"
    assert (mails[AL]["From"], mails[AL]["To"]) == ("Quotas <quota@example.org>", AL)
    for words in ("guest 100 (web)", "guest 101", "Renew on https://pve.example.org/userquota/", "Büro 3"):
        assert words in mails[AL].get_content()
    assert "guest 100" not in mails[BO].get_content()
    assert (site.acts(600), site.writes, server.take()) == (NOTHING, [], {})
    assert len(site.requests) <= 20
    site.renew(100)
    site.acts(18 * HOUR)
    assert subjects(server) == dict.fromkeys((AL, BO), "Guest 101 was shut down")
    assert (site.acts(600), site.writes, server.take()) == (NOTHING, [], {})


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_each_kind_of_connection(tmp_path, security):
    with MailServer(tmp_path, security) as server:
        assert (start(server).acts(60 * HOUR), list(server.take())) == (([100], []), [AL])


@pytest.mark.parametrize(
    ("security", "options", "words"),
    [
        ("starttls", {"smtp_ca_path": None}, "CERTIFICATE_VERIFY_FAILED"),
        ("tls", {"smtp_ca_path": None}, "CERTIFICATE_VERIFY_FAILED"),
        ("starttls", {"smtp_ca_path": "/no/such.pem"}, "/no/such.pem"),
        ("none", {"smtp_security": None}, "STARTTLS extension not supported"),
        ("starttls", {"smtp_password": PASSWORD + "?"}, "535"),
        ("starttls", {"smtp_user": None}, "530"),
        ("starttls", {"smtp_security": "none"}, "not sent without TLS"),
        ("none", {"sender": "a@example.org\nBcc: b@example.org"}, "one sender's address"),
        ("none", {"sender": None}, "one sender's address"),
        ("none", {"timezone": "Mars/Olympus"}, "no time zone"),
    ],
)
def test_with_wrong_settings_nothing_is_sent_and_nobody_counts_as_warned(tmp_path, security, options, words):
    with MailServer(tmp_path, security) as server:
        site = start(server)
        site.options = {name: value for name, value in (server.options | options).items() if value}
        assert words in site.reclaim(60 * HOUR)["msg"]
        assert (server.take(), site.stored) == ({}, {})


def test_an_unknown_certificate_can_be_accepted(server):
    assert start(server).reclaim(60 * HOUR, smtp_ca_path=None, smtp_validate_certs=False)["mailed"] == [AL]


def test_a_server_that_is_down_loses_no_notice_and_stops_no_guest_early(server):
    site = start(server)
    server.stop()
    for after in (60 * HOUR, 7 * DAY):
        assert ("Cannot send mail" in site.reclaim(after)["msg"], site.up) == (True, [100])
    server.start()
    assert site.acts() == ([100], [])
    assert subjects(server) == {AL: "Guest 100 will be shut down at 2027-06-11 18:00 UTC"}
    assert site.acts(18 * HOUR - 1) == NOTHING
    server.stop()
    result = site.reclaim(1)
    assert (result["failed"], result["ended"]) == (True, [100])
    server.start()
    site.acts(DAY)
    assert "shut down at 2027-06-11 18:00 UTC" in server.take()[AL].get_content()
    assert site.stored == {}


@pytest.mark.parametrize("reply", ["451 4.7.1 Greylisted", "550 relay not permitted", "554 5.7.1 Access denied"])
def test_a_warning_that_one_member_has_not_got_is_sent_again_to_that_one_alone(server, reply):
    site = start(server, [running(100, "uq-lab")], LAB)
    server.replies[BO] = reply
    for after, mailed in ((60 * HOUR, [AL]), (DAY, [])):
        result = site.reclaim(after)
        assert (result["failed"], result["warned"], list(server.take())) == (True, [], mailed)
    server.replies.clear()
    assert (site.acts(), list(server.take())) == (([100], []), [BO])


@pytest.mark.parametrize("address", ["", AL])
def test_no_address_or_an_unknown_one_holds_up_no_lease(server, address):
    site = start(server)
    site.cluster.call("PUT", f"/access/users/{ALICE}", email=address)
    server.replies[AL] = "550 5.1.1 User unknown in relay recipient table"
    result = site.reclaim(60 * HOUR)
    assert (result["warned"], "nly the page" in result["warnings"][0]) == ([100], True)
    assert (site.acts(18 * HOUR), server.take()) == (([], [100]), {})


def test_expiry_the_lock_and_the_purge_are_each_announced_once(server):
    site = start(server, policy=with_alice(**{"expires": "2027-06-17", "grace-days": 2}))
    site.options |= {"purge_policies": ["physics"], "purge_after_days": 10}
    told = {}
    for day in range(2, 31):
        site.acts(DAY)
        told |= {day: mails[AL]} if (mails := server.take()) else {}
    assert {day: message["Subject"] for day, message in told.items()} == {
        **dict.fromkeys((3, 10, 16), f"The account {ALICE} expires on 2027-06-17"),
        20: f"The account {ALICE} is locked",
        23: f"The guests of {ALICE} will be deleted from 2027-06-30",
    }
    assert "expires at 2027-06-17 23:59 UTC" in told[3].get_content()
    assert "After 2027-06-19 23:59 UTC its guests are shut down" in told[3].get_content()
    assert all("deleted for good after 2027-06-29 23:59 UTC" in told[day].get_content() for day in (3, 20, 23))


@pytest.mark.parametrize(("cores", "until", "told"), [(9, "06-03", True), (4, "06-03", False), (9, "06-30", False)])
def test_a_boosts_end_is_announced_only_if_it_leaves_the_account_over_quota(server, cores, until, told):
    site = start(server, [guest(100, cores=cores)], with_alice(boosts=[{"until": f"2027-{until}", "cores": 8}]))
    site.acts()
    assert ["9 cores" in message.get_content() for message in server.take().values()] == [True] * told
    assert (site.acts(DAY), site.writes, server.take()) == (NOTHING, [], {})


def test_the_end_of_a_managers_boost_is_announced_and_it_is_then_deleted(server):
    site = start(server, [guest(100, cores=9)], with_alice(**{"managers": [BOB], "manager-boosts": {"cores": 8}}))
    boost = StoredBoost(BOB, "b1", ALICE, {"until": "2027-06-03", "cores": 8})
    site.cluster.call("POST", "/pools", poolid=boost.poolid, comment=boost.line)
    site.acts()
    assert (subjects(server), boost.poolid in site.pools) == ({AL: f"A boost of {ALICE} ends on 2027-06-03"}, True)
    assert (site.reclaim(3 * DAY, check_mode=True)["changed"], site.writes) == (True, [])
    assert (site.reclaim()["changed"], boost.poolid in site.pools) == (True, False)


def test_text_adds_no_header_and_no_recipient(server):
    options = server.options
    settings = (options[key] for key in ("smtp_security", "smtp_user", "smtp_password", "smtp_ca_path"))
    mailer = mail.Mailer(mail.MailServer("127.0.0.1", server.port, options["sender"], *settings))
    text = "x\r\nBcc: eve@example.org\u2028Cc: eve@example.org\r\n.\r\nRCPT TO:<eve@example.org>"
    mailer.send(AL, text, text)
    with pytest.raises(mail.NoMailboxError):
        mailer.send(f"{AL}, eve@example.org", "x", "x")
    mailer.close()
    [(address, message)] = server.inbox
    assert (address, message["Bcc"], message["Cc"], "RCPT TO" in message.get_content()) == (AL, None, None, True)


def test_a_killed_run_loses_no_mail_and_repeats_at_most_one(tmp_path):
    with MailServer(tmp_path, "none") as server:
        for number in itertools.count():
            site = start(server, [running(100), running(101, "uq-bob")])
            try:
                site.acts(60 * HOUR, before_call=kill_at(number))
                break
            except Killed:
                site.acts(1200)
            addresses, server.inbox = [address for address, _message in server.inbox], []
            assert (set(addresses), len(addresses) <= 3) == ({AL, BO}, True)
    assert number > 15


def test_a_run_that_is_told_to_stop_repeats_no_mail_and_leaves_no_lock(server):
    site = start(server, [running(100), running(101, "uq-bob")])
    result = site.reclaim(60 * HOUR, before_call=lambda *_request: server.inbox and signal.raise_signal(signal.SIGTERM))
    assert ("SIGTERM" in result["msg"], list(server.take())) == (True, [AL])
    assert (site.acts(), list(server.take())) == (([101], []), [BO])


def test_a_record_that_is_damaged_for_a_while_loses_no_notice_and_repeats_none(server):
    policy = POLICY | {"users": {ALICE: {"expires": "2027-06-14"}, BOB: {}}}
    site = start(server, [running(100), running(101, "uq-bob", status="stopped")], policy)
    site.acts(55 * HOUR)
    assert list(server.take()) == [AL]
    site.power("start", 101)
    assert site.reclaim(18 * HOUR, smtp_password="wrong")["ended"] == [100]
    line = site.pools["uq-alice"]
    site.cluster.call("PUT", "/pools", poolid="uq-alice", comment=line[:-1])
    assert (site.acts(40 * HOUR), list(server.take())) == (([101], []), [BO])
    site.cluster.call("PUT", "/pools", poolid="uq-alice", comment=line)
    site.acts()
    assert subjects(server) == {AL: "Guest 100 was shut down"}
