"""Filters, and what a search keeps from developers and from those who still have to rate."""

import csv
import json
import re
from contextlib import ExitStack

import pytest

from judgeops import Client
from judgeops.access import OPERATOR, Actor
from judgeops.errors import ForbiddenError, InputError
from judgeops.model.records import Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from tests.support import web
from tests.support.every_scale import Simulated
from tests.support.rating import FAIL, Rater, add_labels, draw, unlabelled
from tests.support.search import found, search
from tests.support.sets import contents

DEVELOPER = Actor("dev", "developer")


def test_filters_alone_and_together(any_workspace):
    made = contents(60)
    made.labels = made.labels[:50]
    import_contents(any_workspace, OPERATOR, made)
    tune = [n for n in range(60) if not open_pool(any_workspace, "tickets").holdout[n]]
    for filters, rule in [
        ({"label": "FAIL"}, lambda n: n < 50 and n % 3 == 0),
        ({"label": "missing"}, lambda n: n >= 50),
        ({"label": "given"}, lambda n: n < 50),
        ({"labelled": True}, lambda n: n < 50),
        ({"verdict": "pass"}, lambda n: n % 2 == 0),
        ({"verdict": "unresolved"}, lambda n: False),
        ({"stratum": ["topic=b"]}, lambda n: n % 5 == 0),
        ({"stratum": ["topic=b", "topic=A"]}, lambda n: True),
        (
            {"label": "fail", "verdict": "pass", "stratum": ["topic=a"], "search": "Answer"},
            lambda n: n < 50 and n % 6 == 0 and n % 5,
        ),
    ]:
        assert found(any_workspace, DEVELOPER, **filters) == [f"i{n}" for n in tune if rule(n)]
    sealed = search(any_workspace, judge="sealed", verdict="fail").items
    assert [line.id for line in sealed] == [f"i{n}" for n in tune if n % 3 == 0]
    assert sealed[0].verdicts == {"sealed": {"correct": "fail"}}
    with pytest.raises(InputError, match=r"'maybe'.*pass, fail, unresolved"):
        search(any_workspace, label="maybe")


def test_only_current_flags_and_notes_are_found(any_workspace):
    import_contents(any_workspace, OPERATOR, contents(9))
    add_labels(
        any_workspace,
        [
            Label("i1", "correct", "ann", "pass", note="Wrong CURRENCY,\0 100% sure"),
            Label("i2", "correct", "ann", "pass", note="wrong currency", flagged=True),
            Label("i3", "correct", "ann", "fail", flagged=True),
            Label("i4", "correct", "ann", "fail", note="通貨が違う"),
        ],
    )
    assert found(any_workspace, note='"wrong currency"') == ["i1", "i2"]
    add_labels(any_workspace, [Label("i2", "correct", "ann", "fail")])
    assert found(any_workspace, flagged=True) == ["i3"]
    assert found(any_workspace, noted=True) == ["i1", "i4"]
    assert found(any_workspace, note="currency") == found(any_workspace, note="%") == ["i1"]
    assert found(any_workspace, note="通貨", search="question") == ["i4"]
    assert found(any_workspace, search="currency") == []


@pytest.mark.parametrize(
    ("kind", "asked", "is_it"),
    [
        ("best_first", "weak", "weak".__eq__),
        ("best_first", "pass", ("great", "good").__contains__),
        ("pairs", "b", "b".__eq__),
        ("pass_mark", "fail", lambda said: float(said) < 5.5),
        ("numbers", "2 to <4", lambda said: 2 <= float(said) < 4),
        ("numbers", None, None),
    ],
)
def test_labels_are_filtered_on_every_scale(workspace, tmp_path, kind, asked, is_it):
    labels = Simulated(kind).write(tmp_path / kind, 30, 30) / "labels.csv"
    lines = labels.read_text().splitlines(keepends=True)
    labels.write_text("".join(line for line in lines if ",bob," not in line and ",cy," not in line))
    Client().import_files(labels.parent)
    rows = list(csv.DictReader(labels.read_text().splitlines()))
    asked, is_it = asked or rows[0]["label"], is_it or rows[0]["label"].__eq__
    expected = [row["item_id"] for row in rows if is_it(row["label"])]
    assert found(workspace, name=kind, label=asked) == expected != []


def test_each_check_is_found_by_its_item_and_its_own_text(workspace, tmp_path):
    Client().import_files(Simulated("checklist").write(tmp_path / "set", 6, 6))

    def checks(words):
        return [line.check for line in search(workspace, name="checklist", search=words).items]

    assert len(checks('"Reply 2"')) == len(checks("i2")) == 3
    assert checks('"Reply 2" cites') == ["Cites a source (+1)"]
    assert checks("reward") == []


def test_no_search_of_a_developer_depends_on_the_holdout_or_an_evaluation_judge(tmp_path):
    questions = [
        *("", "search=question", "search=zebra", "search=i0", "search=i1", "search=i2"),
        *("label=fail", "label=zebra", "verdict=fail", "verdict=missing", "judge=cheap"),
        *("judge=sealed", "judge=sealed&verdict=pass", "judge=cheap@zebra", "split=all"),
        *("flagged=true", "noted=true", "note=zebra", "blind=false&label=pass"),
        *("stratum=topic=zebra", "stratum=topic=a", "split=holdout&search=zebra"),
    ]
    with ExitStack() as stack:
        one, other = (stack.enter_context(Workspace(Settings(tmp_path / it))) for it in "ab")
        import_contents(one, OPERATOR, contents(60))
        held, made = open_pool(one, "tickets").holdout, contents(60)
        for item, label in (it for n, it in enumerate(zip(made.items, made.labels)) if held[n]):  # noqa: B905
            item.output, item.fields = "zebra", {"topic": "zebra"}
            label.value, label.note, label.flagged = "fail", "zebra", True
        for verdict in made.verdicts:
            if verdict.judge == "sealed" or held[int(verdict.item_id[1:])]:
                verdict.value = None
        import_contents(other, OPERATOR, made)
        assert len(found(other, search="zebra", note="zebra")) == held.sum() > 10
        developers = [web.client(it, "developer") for it in (one, other)]
        for path in (f"{at}/sets/tickets/items?{it}" for at in ("", "/api/v1") for it in questions):
            replies = [developer.get(path) for developer in developers]
            first, second = ((it.status_code, re.sub("csrf.*", "", it.text)) for it in replies)
            assert first == second, path
            assert first[0] < 500
        with pytest.raises(ForbiddenError):
            search(one, DEVELOPER, judge="sealed")


def test_a_lead_never_gets_a_holdout_items_verdict(workspace):
    import_contents(workspace, OPERATOR, contents(30))
    shown = {(line.split, bool(line.verdicts)) for line in search(workspace, judge="cheap").items}
    assert shown == {("tune", True), ("holdout", False)}
    for split in ("holdout", "all"):
        with pytest.raises(InputError, match="never shown beside its verdicts"):
            search(workspace, split=split, verdict="pass")


def test_an_open_round_stays_blind_for_whoever_has_yet_to_rate(any_workspace):
    unlabelled(any_workspace, 20, holdout=0)
    (drawn,) = draw(any_workspace, 1, split="tune", overlap=1)
    first, lead = Rater(any_workspace), Rater(any_workspace, "lee", "lead")
    first.answer(first.take(), FAIL, note="plainly wrong", flagged=True)

    (line,) = search(any_workspace, lead.actor, flagged=True, judge="cheap").items
    assert (line.id, line.blind) == (drawn, True)
    assert not (line.reference or line.verdicts or line.notes)
    for filters in ({"label": "fail"}, {"label": "pass"}, {"note": "wrong"}, {"verdict": "given"}):
        page = search(any_workspace, lead.actor, search=drawn, **filters)
        assert (page.total, page.left_out) == (0, 1)
    assert found(any_workspace, lead.actor, label="given") == [drawn]
    assert found(any_workspace, lead.actor, note="wrong", blind=False) == [drawn]
    assert found(any_workspace, Actor("rater-1", "lead"), note="wrong") == [drawn]
    pages = web.client(any_workspace, "lead", "lee")
    assert "plainly" not in pages.get("/sets/tickets/items?flagged=true").text
    assert "Show the answers anyway" in pages.get(f"/sets/tickets/items/{drawn}").text

    lead.answer(lead.take(), FAIL)
    assert found(any_workspace, lead.actor, label="fail", note="wrong") == [drawn]


def test_the_command_gives_the_same_here_and_through_a_server(workspace, cli, monkeypatch):
    import_contents(workspace, OPERATOR, contents(30, holdout=0))
    command = ("search", "tickets", "answer 12", "QUESTION", "--label", "fail", "--judge", "cheap")
    local = cli(*command, "--json").stdout
    assert [line["id"] for line in json.loads(local)["items"]] == ["i12"]
    assert "«answer 12»" in cli(*command).stdout
    with web.serving(workspace) as url:
        monkeypatch.setenv("JUDGEOPS_URL", url)
        monkeypatch.setenv("JUDGEOPS_TOKEN", web.token(workspace, "developer"))
        assert cli(*command, "--json").stdout == local
        assert cli("search", "tickets", "--split", "holdout").exit_code == 2


def test_searching_in_a_browser(workspace, browser):
    made = contents(120, holdout=0)
    made.items[6].output = "<img src=x onerror=alert(1)> Un café & 100%"
    import_contents(workspace, OPERATOR, made)
    with web.serving(workspace) as url:
        page = web.signed_in_page(browser, workspace, url, "lead")
        page.goto("/sets/tickets/items")
        page.get_by_label("quoted phrase").fill('<img CAFE "100%"')
        page.get_by_label("People's label").select_option("fail")
        page.get_by_role("button", name="Search").click()
        page.wait_for_url("**label=fail**")
        page.reload()
        assert page.locator("mark").all_inner_texts() == ["<img", "café", "100%"]
        assert page.get_by_label("quoted phrase").input_value() == '<img CAFE "100%"'
        web.assert_accessible(page)
        page.goto("/sets/tickets/items?search=question&verdict=pass")
        page.get_by_role("link", name="Next").click()
        page.wait_for_url("**page=2")
        assert page.locator("tbody tr").count() == 10
