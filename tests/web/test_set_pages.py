import html
import io
import re

from judgeops.access import OPERATOR
from judgeops.holdout.check import standings
from judgeops.holdout.ledger import read_ledger
from judgeops.model.verdicts import MISSING
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool, stored_set
from tests.support.needs import ROOT
from tests.support.routes import plant, readable
from tests.support.sets import contents
from tests.support.web import client


def tried(workspace):
    return [entry.judge for entry in read_ledger(workspace, OPERATOR, "tickets").entries]


def test_an_error_page_links_to_a_control_and_sets_names_as_text(workspace):
    page = client(workspace, "lead").get("/sets/<b>").text
    assert "Add one on <a href=" in page
    assert "&lt;b&gt;" in page


def test_a_raters_first_page_is_small(workspace):
    plant(workspace)
    rater = client(workspace, "rater")
    rater.post("/api/v1/rating/consent", json={})
    page = rater.get("/", follow_redirects=True).text
    files = [readable(rater.get(path)) for path in set(re.findall(r'"(/static/[^"]+)"', page))]
    assert len(files) >= 3
    assert sum(len(each.encode()) for each in (page, *files)) < 100_000


def test_no_script_nests_template_literals_which_the_minifier_misreads():
    scripts = list((ROOT / "labeling_ui").rglob("*.js"))
    assert scripts
    assert [path for path in scripts if re.search(r"\$\{[^}]*`", path.read_text("utf-8"))] == []


def test_a_rater_goes_straight_to_rating(workspace):
    assert client(workspace, "rater").get("/").location == "/rate"


def test_opening_pages_spends_no_try_and_the_button_spends_one(workspace):
    import_contents(workspace, OPERATOR, contents(90))
    lead = client(workspace, "lead")
    for path in ("", "?split=holdout", "?judge=cheap&split=all", "/report.html", "/holdout"):
        assert lead.get(f"/sets/tickets{path}").status_code == 200
    pair = "/sets/tickets/compare?baseline=cheap&candidate=sealed"
    assert 'class="outline"' in lead.get(pair).text
    assert "costs 2 tries" in lead.get(f"{pair}&split=holdout").text
    assert "not checked" in lead.get("/").text
    assert tried(workspace) == []
    shown = lead.post(
        "/sets/tickets/reveal", data={"judges": "cheap", "spend_try": "true"}, follow_redirects=True
    )
    assert "Show the holdout" not in shown.text
    assert tried(workspace) == ["cheap"]
    assert ">unfit<" in lead.get("/").text


def test_a_finding_is_said_once_on_each_page(workspace):
    import_contents(workspace, OPERATOR, contents(90))
    lead = client(workspace, "lead")
    lead.post("/sets/tickets/reveal", data={"judges": ["cheap", "sealed"], "spend_try": "true"})
    (unfit, *_) = (s for s in standings(workspace, OPERATOR, "tickets") if s.status == "unfit")
    status, _, reason = unfit.finding.partition(". ")
    home, report = (html.unescape(lead.get(path).text) for path in ("/", "/sets/tickets"))
    assert reason in home and status not in home
    assert ">unfit<" in report and reason not in report


def test_a_link_from_another_site_cannot_spend_a_try(workspace):
    import_contents(workspace, OPERATOR, contents(90))
    followed = {"Sec-Fetch-Site": "cross-site"}
    lead = client(workspace, "lead")
    assert lead.get("/api/v1/sets/tickets/report", headers=followed).status_code == 403
    assert lead.get("/sets/tickets", headers=followed).status_code == 200
    assert tried(workspace) == []


def test_each_error_count_on_tune_links_to_exactly_its_items(workspace):
    import_contents(workspace, OPERATOR, contents(150))
    developer, held = client(workspace, "developer"), open_pool(workspace, "tickets").holdout
    report = developer.get("/sets/tickets?judge=cheap&split=tune").text
    links = {html.unescape(each) for each in re.findall(r'href="([^"]*/errors[^"]*)"', report)}
    assert len([link for link in links if "kind=" in link]) == 6
    for link in links:
        wrong = {"false_pass": {0}, "false_failure": {1, 5}}
        remainders = set().union(*(wrong[k] for k in wrong if k in link or "kind=" not in link))
        topic = re.search(r"topic(?:=|%3D)(\w)", link)
        expected = {
            f"i{n}"
            for n in range(150)
            if not held[n] and n % 6 in remainders and (not topic or topic[1] == "ab"[n % 5 == 0])
        }
        assert set(re.findall(r"/items/(i\d+)", developer.get(link).text)) == expected, link


def test_rewording_a_criterion_asks_whether_labels_stand(workspace):
    import_contents(workspace, OPERATOR, contents())
    lead, path = client(workspace, "lead"), "/sets/tickets/rubric/criteria/correct"

    def labelled():
        return (open_pool(workspace, "tickets").labels["correct"].reference != MISSING).sum()

    asked = lead.post(path, data={"question": "Is it true?"})
    assert asked.status_code == 400
    assert "Is it true?</textarea>" in asked.text
    lead.post(path, data={"question": "Is it true?", "labels_stand": "true"})
    assert labelled() == 30
    lead.post(path, data={"question": "Is it kind?", "labels_stand": "false"})
    assert labelled() == 0


def test_a_lead_edits_guidelines_and_limits(workspace):
    import_contents(workspace, OPERATOR, contents())
    lead, path = client(workspace, "lead"), "/sets/tickets/rubric"
    lead.post(f"{path}/guidelines", data={"guidelines": "One\r\nTwo"})
    lead.post(f"{path}/limits", data={"false_pass": "0.1", "kappa": ""})
    lead.post(f"{path}/limits", data={"field": "topic", "value": "b", "false_pass": "0"})
    assert lead.post(f"{path}/limits", data={"false_pass": "10"}).status_code == 400
    edited = stored_set(workspace, "tickets").definition
    assert edited.guidelines == "One\nTwo"
    assert [edited.limit("false_pass", "correct", {"topic": each}).threshold for each in "ab"] == [
        0.1,
        0,
    ]
    assert edited.limit("kappa", "correct", {}).threshold == 0.6


def test_a_lead_retires_a_round_on_the_page(workspace):
    plant(workspace)
    lead, before = client(workspace, "lead"), open_pool(workspace, "tickets").holdout.sum()
    lead.post(re.search(r'action="([^"]+/retire)"', lead.get("/sets/tickets/holdout").text)[1])
    assert open_pool(workspace, "tickets").holdout.sum() < before


def test_a_simulated_rater_is_named_as_simulated(workspace):
    item_id = plant(workspace).values["item_id"]
    assert (
        "sim-2 (simulated)" in client(workspace, "lead").get(f"/sets/tickets/items/{item_id}").text
    )


def test_a_column_kept_as_a_field_gets_no_role_from_its_name(workspace):
    table = io.BytesIO(b"id,output,human,judge\n1,a,pass,fail\n")
    form = {"set": "s", "role": ["keep:human", "judge:judge"], "file": (table, "t.csv")}
    client(workspace, "lead").post("/new-set", data=form)
    pool = open_pool(workspace, "s")
    assert pool.items([0])[0].fields == {"human": "pass"}
    assert pool.labels["correct"].raters == ()


def test_an_export_can_be_uploaded_again(workspace):
    import_contents(workspace, OPERATOR, contents())
    lead = client(workspace, "lead")
    with lead.get("/api/v1/sets/tickets/export") as response:
        export = response.data

    def upload(path, name):
        return lead.post(path, data={"set": name, "file": (io.BytesIO(export), "tickets.zip")})

    assert "already a set" in upload("/new-set", "tickets").text
    assert upload("/new-set", "copy").json == {"url": "/sets/copy"}
    original, copy = (lead.get(f"/api/v1/sets/{name}/report").json for name in ("tickets", "copy"))
    assert copy["results"] == original["results"]


def test_with_several_judges_only_their_comparison_is_unfolded(workspace):
    import_contents(workspace, OPERATOR, contents(90))
    lead = client(workspace, "lead")
    lead.post("/sets/tickets/reveal", data={"spend_try": "true"})
    both, one = (lead.get(f"/sets/tickets{query}").text for query in ("", "?judge=cheap"))
    assert both.index("The judges side by side") < both.index("<details><summary>cheap (on")
    assert "<details><summary>sealed (on" in both
    assert "<summary>cheap" not in one
    assert "<summary>cheap" not in lead.get("/sets/tickets/report.html").text
