"""Examples and second ratings, picked from a judge's errors."""

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import InputError, NotFoundError
from judgeops.holdout.report import report_set
from judgeops.labelling.adjudication import Ruling, docket, rule
from judgeops.labelling.guide import open_guides
from judgeops.labelling.picks import pick_item, picks_of
from judgeops.model.records import Label
from judgeops.operations.items import ErrorsQuery, list_disagreements
from judgeops.render.html import report_page
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.judged_sets import DEVELOPER
from tests.support.rating import FAIL, PASS, Rater, draw, id_of, number_in, unlabelled
from tests.support.sets import contents
from tests.support.web import client


@pytest.fixture
def errors(workspace):
    """Lists `cheap`'s errors by id. People fail i0, which it passes."""
    made = contents(30, holdout=0)
    made.labels[0].note = "<b>No</b> source"
    made.labels += [Label(it.item_id, "correct", "rater-2", it.value) for it in made.labels[1:]]
    import_contents(workspace, OPERATOR, made)

    def listed():
        page = list_disagreements.function(
            workspace, DEVELOPER, "tickets", ErrorsQuery(judge="cheap")
        )
        return {error.item_id: error for error in page.disagreements}

    return listed


def pick(workspace, item, use="again", **options):
    return pick_item(workspace, DEVELOPER, "tickets", item, use, **options)


def figures(workspace):
    report = report_set(workspace, OPERATOR, "tickets")
    return report.results, report.raters, docket(workspace, OPERATOR, "tickets").counts


def test_a_raters_note_is_beside_the_judges_reason_everywhere(workspace, errors):
    assert [(it.rater, it.note) for it in errors()["i0"].notes] == [("rater-1", "<b>No</b> source")]
    page = client(workspace, "developer").get("/sets/tickets/errors?judge=cheap").text
    for html in (page, report_page(report_set(workspace, DEVELOPER, "tickets"))):
        assert "rater-1 (fail): &lt;b&gt;No&lt;/b&gt; source" in html


def test_second_ratings_that_all_side_with_the_judge_change_no_figure(workspace, errors):
    before, wrong = figures(workspace), set(errors())
    for item in wrong:
        pick(workspace, item)
    assert len(open_guides(workspace)) == 1
    assert Rater(workspace, "rater-1").take() is None
    assert Rater(workspace, "dev", "developer").take() is None
    assert Rater(workspace, "boss", "lead").take() is None

    def as_the_judge(card):
        assert card.suggestion is None
        return FAIL if number_in(card.parts[0].content) % 2 else PASS

    assert sorted(Rater(workspace, "rater-3").work(as_the_judge)) == sorted(wrong)
    assert Rater(workspace, "rater-4").take() is None
    assert all([it.value for it in error.again] == [error.verdict] for error in errors().values())
    assert figures(workspace) == before
    with pytest.raises(InputError, match="already"):
        pick(workspace, "i0")


def test_one_rater_holds_a_request_and_a_cancelled_one_is_not_served(workspace, errors):
    pick(workspace, "i0")
    pick(workspace, "i6")
    pick(workspace, "i6", undo=True)
    assert [errors()[item].uses for item in ("i0", "i6")] == [["again"], []]
    assert [id_of(card) for card in Rater(workspace, "rater-3").send(want=6).cards] == ["i0"]
    assert Rater(workspace, "rater-4").take() is None


def test_an_item_that_a_campaign_still_needs_gets_its_ordinary_rating_first(workspace):
    unlabelled(workspace, holdout=0)
    (item,) = draw(workspace, 1, overlap=1, split="tune")
    assert Rater(workspace, "rater-1").work() == [item]
    pick(workspace, item)
    second = Rater(workspace, "rater-2")
    card = second.take()
    assert Rater(workspace, "rater-3").take() is None
    second.answer(card, PASS if int(item[1:]) % 3 else FAIL)
    assert len(open_pool(workspace, "tickets").labels["correct"].position) == 2
    assert Rater(workspace, "rater-3").work() == [item]


def test_an_example_lasts_until_it_is_undone_or_its_label_changes(workspace, errors):
    for item in ("i0", "i1", "i6"):
        pick(workspace, item, "judge")
    pick(workspace, "i1", "judge", undo=True)
    rule(workspace, OPERATOR, "tickets", Ruling(position=0, value="fail", uses=["precedent"]))
    rule(workspace, OPERATOR, "tickets", Ruling(position=6, value="pass"))
    assert picks_of(workspace, "tickets") == {("i0", "correct"): ["judge"]}
    with pytest.raises(InputError, match="precedent"):
        pick(workspace, "i0")


def test_a_holdout_item_cannot_be_picked_even_by_a_lead(workspace):
    import_contents(workspace, OPERATOR, contents(holdout=1))
    with pytest.raises(NotFoundError, match="tune split has no item"):
        pick_item(workspace, OPERATOR, "tickets", "i0", "judge")
