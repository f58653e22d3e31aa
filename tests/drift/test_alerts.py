import base64
import hmac
import json
import logging
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from judgeops.alerts import channels
from judgeops.alerts.channels import Alert, send
from judgeops.drift.options import MonitorOptions
from tests.support.drift import (
    SECRET,
    Mailbox,
    Receiver,
    configure_alert,
    dripping,
    erring,
    store_tickets,
    timeline,
)

HOSTILE = "<!channel> @everyone <b>x</b> [go](https://example.org)\r\nBcc: a\x1b[2J"


def hostile_alert():
    text = {"title": HOSTILE, "summary": HOSTILE, "next_step": HOSTILE}
    return Alert(id="msg_1", type="incident.opened", path="/sets/a/drift/b", **text)


def test_the_test_command_reaches_a_webhook_and_a_mail_server(home, receiver, cli):
    with Mailbox() as mailbox:
        configure_alert(home, "mail", apprise=mailbox.url)
        assert cli("alerts", "test").exit_code == 0
        assert [message["subject"] for message in mailbox.messages] == ["judgeops: test alert"]
    assert receiver.types == ["test"]
    failed = cli("alerts", "test", "mail", "--json")
    assert failed.exit_code == 2
    assert json.loads(failed.stdout)["deliveries"][0]["delivered"] is None
    assert "'team', 'mail'" in cli("alerts", "test", "nobody").stderr


def test_a_failed_delivery_keeps_its_id_and_its_place_in_line(
    workspace, home, monitored, server, receiver, run, caplog
):
    caplog.set_level(logging.DEBUG)
    monitored()
    server.answer, receiver.reply = erring(23, 1), lambda request: 500
    status, check = run("drift check")
    assert status == 4
    assert [bool(each["delivered"]) for each in check["deliveries"]] == [False, False]
    assert len(set(receiver.ids)) == 1
    receiver.reply = lambda request: 200
    assert run("drift check")[0] == 0
    assert receiver.types == ["incident.opened", "incident.ended"]
    assert receiver.accepted[0]["data"]["id"] == receiver.ids[0]
    stored = b"".join(path.read_bytes() for path in home.glob("judgeops.db*") if path.is_file())
    for secret in ("private-path", SECRET[6:]):
        assert secret.encode() not in stored
        assert secret not in caplog.text + json.dumps(check)


def test_a_receiver_that_is_gone_is_not_tried_again(workspace, monitored, server, receiver, run):
    monitored()
    server.answer, receiver.reply = erring(23, 1), lambda request: 410
    run("drift check"), run("drift check")
    assert len(receiver.requests) == 2
    assert [each.next_attempt for each in timeline(workspace).deliveries] == [None, None]


def test_a_fault_in_the_alert_settings_delays_an_alert_and_loses_none(
    home, monitored, server, receiver, run
):
    monitored()
    config = home / "config.toml"
    sound = config.read_text()
    configure_alert(home, "broken", webhok="x")
    server.answer = erring(23, 1)
    assert run("drift check")[0] == 4
    config.write_text(sound)
    run("drift check")
    assert receiver.types == ["incident.opened", "incident.ended"]


def test_a_monitor_can_be_told_which_alerts_to_use(home, monitored, server, receiver, run):
    with Receiver() as other:
        configure_alert(home, "other", webhook=other.url)
        monitored("--alert", "other")
        server.answer = erring(23, 1)
        run("drift check")
    assert (len(receiver.requests), len(other.requests)) == (0, 2)
    assert "webhook-signature" not in other.requests[0][1]


@pytest.mark.parametrize("secret", ["s3cret", "hello", "test-secret", "pass word é!", "whsec_a"])
def test_any_text_is_a_secret(receiver, monkeypatch, cli, secret):
    monkeypatch.setenv("HOOK_SECRET", secret)
    assert cli("alerts", "test").exit_code == 0
    ((body, headers),) = receiver.requests
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    expected = base64.b64encode(hmac.digest(secret.encode(), signed, "sha256")).decode()
    assert f"v1,{expected}" in headers["webhook-signature"].split()


def test_a_secret_without_its_prefix_suits_the_reference_library(receiver, monkeypatch, cli):
    monkeypatch.setenv("HOOK_SECRET", SECRET.removeprefix("whsec_"))
    cli("alerts", "test")
    assert receiver.types == ["test"]


def test_nothing_goes_unsigned_when_the_secret_is_missing(receiver, monkeypatch, cli):
    monkeypatch.delenv("HOOK_SECRET")
    assert "HOOK_SECRET" in cli("alerts", "test").stdout
    assert not receiver.requests


@pytest.mark.parametrize(
    "entry",
    [
        'team = "https://example.org/private"',
        'team.webhook = ["https://example.org/private"]',
        'team.webhook = "example.org/private"',
        'team.apprise = "private://example.org"',
        'team = {webhook = "http://127.0.0.1/", secret_env = "whsec_private"}',
    ],
)
def test_a_bad_entry_is_named_without_its_address(workspace, home, cli, entry):
    workspace.make_home()
    (home / "config.toml").write_text(f"[alerts]\n{entry}\n")
    done = cli("alerts", "test")
    assert done.exit_code == 2
    assert "team" in done.output
    assert "private" not in done.output.replace(str(home), "")


def test_text_stays_text_in_mail_chat_and_webhooks(workspace, home, receiver):
    with Mailbox() as mailbox, Receiver() as chat:
        configure_alert(home, "mail", apprise=mailbox.url)
        configure_alert(home, "chat", apprise=chat.url.replace("http", "json"))
        for name in ("team", "mail", "chat"):
            assert send(workspace.settings, name, hostile_alert()) is None
    assert receiver.accepted[0]["data"]["summary"] == HOSTILE
    (message,) = mailbox.messages
    assert message["bcc"] is None
    texts = [part.get_content() for part in message.walk() if not part.is_multipart()]
    for text in (*texts, message["subject"], json.loads(chat.requests[0][0])["message"]):
        assert "channel" in text
        assert not [live for live in ("<!c", "@e", "<b>", "](", "s://", "\x1b") if live in text]


def test_a_schedule_keeps_its_time_zone_across_a_change_of_the_clocks():
    options = MonitorOptions(schedule="0 6 * * *", timezone="Europe/Paris")
    assert options.due_after(datetime(2027, 3, 26, 12, tzinfo=UTC)).hour == 5
    assert options.due_after(datetime(2027, 3, 27, 12, tzinfo=UTC)).hour == 4


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/London", "Australia/Lord_Howe"])
@pytest.mark.parametrize("schedule", ["30 1 * * *", "30 2 * * *", "0 45 1 * * *"])
def test_a_daily_check_runs_once_on_each_day_of_a_year(zone, schedule):
    options, local = MonitorOptions(schedule=schedule, timezone=zone), ZoneInfo(zone)
    moment, days = datetime(2027, 1, 1, tzinfo=local), []
    while (moment := options.due_after(moment + timedelta(seconds=40))).astimezone(
        local
    ).year < 2028:
        days.append(moment.astimezone(local).date())
    assert days == [date(2027, 1, 1) + timedelta(days=n) for n in range(365)]


@pytest.mark.parametrize("start", [(2027, 11, 7, 3, 30), (2027, 3, 14, 4, 30)])
def test_an_hourly_check_keeps_its_pace_when_the_clocks_change(start):
    options = MonitorOptions(schedule="30 * * * *", timezone="America/New_York")
    hours = [datetime(*start, tzinfo=UTC) + timedelta(hours=n) for n in range(7)]
    assert [options.due_after(hour) for hour in hours[:-1]] == hours[1:]


@pytest.mark.parametrize("scheme", ["webhook", "json", "mailto"])
def test_a_receiver_that_never_finishes_its_answer_is_given_up(
    workspace, home, monkeypatch, scheme
):
    monkeypatch.setattr(channels, "WEBHOOK_SECONDS", 1)
    monkeypatch.setattr(channels, "APPRISE_SECONDS", 3)
    with dripping(b"220 " if scheme == "mailto" else b"HTTP/1.1 200 OK\r\nx-slow: ") as address:
        if scheme == "webhook":
            configure_alert(home, "slow", webhook=f"http://{address}/")
        else:
            configure_alert(home, "slow", apprise=f"{scheme}://{address}?from=a@example.org")
        failure = send(workspace.settings, "slow", hostile_alert())
    assert not failure.final
    assert ("Timeout" if scheme == "webhook" else "within 3 s") in failure.problem


def test_a_daily_cron_at_another_hour_is_not_overdue():
    checked = datetime(2027, 1, 4, 5, tzinfo=UTC)
    assert MonitorOptions().overdue_after(checked) == datetime(2027, 1, 5, 6, tzinfo=UTC)


@pytest.mark.parametrize(
    "option", [("--schedule", "daily"), ("--schedule", "0 0 31 2 *"), ("--timezone", "../Mars")]
)
def test_a_bad_schedule_is_refused_before_any_call(workspace, server, cli, option):
    store_tickets(workspace, 20, 20)
    done = cli("drift", "baseline", "tickets", "--judge", "cheap", *option)
    assert done.exit_code == 2
    assert option[1] in done.stderr
    assert not server.requests
