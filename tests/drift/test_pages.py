import re

from tests.support.drift import add, configure_alert, erring, store_tickets, tickets, timeline
from tests.support.web import assert_accessible, client, serving, signed_in_page, token

PAGE, API = "/sets/tickets/drift/cheap", "/api/v1/sets/tickets/drift/cheap"


def test_a_stopped_monitor_is_overdue_on_its_page_in_the_metrics_and_in_check(
    workspace, monitored, run, cli, days_pass
):
    monitored()
    lead, gauge = client(workspace, "lead"), 'monitor_overdue{judge="cheap",set="tickets"} '
    bearer = {"Authorization": f"Bearer {token(workspace, 'lead')}"}
    assert f"{gauge}0" in lead.get("/metrics", headers=bearer).text
    days_pass(3)
    assert f"{gauge}1" in lead.get("/metrics", headers=bearer).text
    assert "is overdue" in lead.get(PAGE).text
    assert "is overdue" in " ".join(run("check")[1]["notes"])
    cli("drift", "pause", "tickets", "--judge", "cheap")
    assert timeline(workspace).status == "paused"


def test_a_developer_sees_no_item_of_the_canary(workspace, monitored, server, receiver, run):
    judges = {"cheap": {"role": "evaluation", "endpoint": "local", "model": "secret-model"}}
    monitored(judges=judges)
    server.answer, server.model = erring(23, 1), "secret-successor"
    run("drift check")
    developer = client(workspace, "developer")
    shown = [developer.get(path).text for path in (PAGE, API, "/sets/tickets/drift")]
    assert "Incident ended" in shown[0]
    for text in (*shown, str(receiver.accepted)):
        assert not re.search(r"\bi\d+\b|question \d|answer \d|because|private-path|secret-", text)
    assert "secret-successor" in client(workspace, "lead").get(PAGE).text
    assert developer.get(f"{API}/canary").status_code == 403
    for action in ("baseline", "check", "options", "pause"):
        assert developer.post(f"{API}/{action}", json={}).status_code == 403


def test_the_choice_of_alerts_that_a_lead_just_made_is_saved(workspace, home, server, receiver):
    configure_alert(home, "other", webhook=receiver.url)
    store_tickets(workspace, 20, 20)
    lead = client(workspace, "lead")
    for form, saved in [
        ({"told": "all"}, None),
        ({"told": "all", "alerts": "other"}, ("other",)),
        ({"told": "all", "alerts": "other"}, None),
        ({"told": "chosen"}, ()),
    ]:
        assert lead.post(PAGE, data=form).status_code == 303
        assert timeline(workspace).options.alerts == saved


def test_a_lead_sets_up_pauses_and_acknowledges_in_a_browser(
    workspace, server, receiver, run, browser
):
    store_tickets(workspace)
    run("judge run", "--split", "all")
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "lead")
        page.goto("/sets/tickets/drift")
        assert_accessible(page)
        page.get_by_role("link", name="Set up").click()
        page.get_by_label("Time zone").fill("Paris")
        page.get_by_label("Calls per check").fill("40")
        page.get_by_role("button", name="Start monitoring").click()
        page.get_by_text("is not a time zone").wait_for()
        page.get_by_label("Time zone").fill("Europe/Paris")
        page.get_by_role("button", name="Start monitoring").click()
        page.get_by_role("button", name="Pause").click()
        page.get_by_role("button", name="Resume").click()
        page.get_by_role("button", name="Send a test alert").click()
        page.get_by_text("The test alert was delivered.").wait_for()
        options = timeline(workspace).options
        assert (options.timezone, options.canary, options.alerts) == ("Europe/Paris", 40, None)
        run("drift check"), run("drift check")
        add(workspace, items=tickets(range(200, 300), topic=lambda n: "<img src=x>"))
        run("drift check")
        page.reload()
        page.get_by_role("button", name="Acknowledge").click()
        page.get_by_text("Acknowledged by lead.").wait_for()
        assert "topic = <img src=x> is new" in page.inner_text("main")
        assert_accessible(page)
    assert run("check")[0] == 4


def test_an_incident_that_ended_unfit_stays_in_view_and_can_be_acknowledged(
    workspace, monitored, server, run
):
    monitored()
    honest, server.answer = server.answer, lambda request: "pass"
    assert run("drift check")[1]["incident"]["stage"] == "unfit"
    run("drift check")
    developer = client(workspace, "developer")
    assert timeline(workspace).status == "unfit"
    assert '<span class="badge bad">unfit</span></h2>' in developer.get(PAGE).text
    assert f"{PAGE}/acknowledge" in developer.get(PAGE).text
    page = developer.post(f"{PAGE}/acknowledge", follow_redirects=True).text
    assert "Acknowledged by developer." in page
    server.answer = honest
    assert run("drift check")[1]["incident"]["stage"] == "fit"
    assert timeline(workspace).status == "watching"
