import pytest

from judgeops.access import OPERATOR, Actor
from judgeops.errors import ForbiddenError, InputError
from judgeops.holdout.exporting import exported
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.sets import contents, definition

DEVELOPER = Actor("developer-1", "developer")
REWORDED = {"correct": {"question": "Is it right and polite?"}}


@pytest.fixture
def stored(workspace):
    judges = {"cheap": {"model": "small"}, "sealed": {"role": "evaluation", "prompt": "secret"}}
    import_contents(workspace, OPERATOR, contents(judges=judges))
    return workspace


def redefine(workspace, actor=OPERATOR, labels_stand=None, **changes):
    given = Contents(definition(**{"judges": {}} | changes))
    import_contents(workspace, actor, given, labels_stand=labels_stand)
    return open_pool(workspace, "tickets")


@pytest.mark.parametrize(("labels_stand", "count"), [(True, 30), (False, 0)])
def test_the_lead_says_whether_labels_outlive_a_rewording(stored, labels_stand, count):
    pool = redefine(stored, criteria=REWORDED, labels_stand=labels_stand)
    assert len(pool.labels["correct"].value) == count
    assert not pool.version("cheap", "correct").matches(pool.definition)


@pytest.mark.parametrize(("labels_stand", "count"), [(True, 30), (False, 0)])
def test_labels_are_set_aside_until_the_lead_says(stored, labels_stand, count):
    redefine(stored, criteria={"correct": {"question": "A first rewording?"}})
    pool = redefine(stored, criteria=REWORDED)
    assert not len(pool.labels["correct"].value)
    assert "--keep-labels" in pool.definition.notes()[0]
    with pytest.raises(ForbiddenError):
        redefine(stored, DEVELOPER, criteria=REWORDED, labels_stand=labels_stand)
    pool = redefine(stored, criteria=REWORDED, labels_stand=labels_stand)
    assert (len(pool.labels["correct"].value), pool.definition.notes()) == (count, [])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"holdout": 0.5}, "cannot become 0.5"),
        ({"judges": {"cheap": {"role": "evaluation"}}}, "cannot become an evaluation judge"),
        ({"judges": {"twin": {"role": "evaluation", "model": "small"}}}, "both roles"),
        (
            {
                "judges": {
                    "cheap": {"model": "big"},
                    "old": {"role": "evaluation", "model": "small"},
                }
            },
            "both roles",
        ),
        ({"criteria": {"correct": {"question": "?", "scale": "pairwise"}}}, "cannot change"),
    ],
)
def test_changes_that_would_break_the_holdout_are_refused(stored, changes, message):
    with pytest.raises(InputError, match=message):
        redefine(stored, **changes)


def test_a_file_that_is_silent_on_the_role_does_not_expose_an_evaluation_judge(stored):
    assert redefine(stored, judges={"sealed": {}}).definition.judges["sealed"].role == "evaluation"


@pytest.mark.parametrize(
    "given",
    [
        Contents(definition(judges={}, limits={"false_pass": 1})),
        Contents(definition(judges={"sealed": {"role": "development"}})),
        Contents(definition(judges={}), labels=[Label("i0", "correct", "developer-1", "pass")]),
        Contents(definition(judges={}), verdicts=[Verdict("i0", "correct", " Sealed", "pass")]),
    ],
)
def test_a_developer_cannot_touch_what_certifies(stored, given):
    with pytest.raises(ForbiddenError):
        import_contents(stored, DEVELOPER, given)


def test_a_developer_adds_items_and_development_verdicts(stored):
    given = Contents(
        definition(judges={}), [Item("new")], verdicts=[Verdict("new", "correct", "mine", "pass")]
    )
    added = import_contents(stored, DEVELOPER, given).added
    assert (added["items"], added["verdicts"]) == (1, 1)


def test_a_developer_exports_only_tune_and_development_judges(stored):
    pool = open_pool(stored, "tickets")
    tune = {f"i{n}" for n in range(30) if not pool.holdout[n]}
    with exported(stored, DEVELOPER, "tickets") as seen:
        assert {item.id for item in seen.items} == {each.item_id for each in seen.labels} == tune
        assert {(v.item_id, v.judge) for v in seen.verdicts} == {(each, "cheap") for each in tune}
        assert "secret" not in repr(seen)


def test_old_verdicts_do_not_vouch_for_a_new_prompt(stored):
    edited = {"cheap": {"model": "small", "prompt": "Be strict."}}
    again = contents(judges=edited)
    done = import_contents(stored, OPERATOR, again)
    pool = open_pool(stored, "tickets")
    assert (done.added, "stay with that version" in done.notes[0]) == ({"definitions": 1}, True)
    assert not pool.version("cheap", "correct").matches(pool.definition)
    with pytest.raises(InputError, match="30 verdicts of 'cheap' equal those"):
        import_contents(stored, OPERATOR, contents(35, judges=edited))

    again.verdicts[0].value = "fail"
    assert import_contents(stored, OPERATOR, again).added == {"verdicts": 30}
    pool = open_pool(stored, "tickets")
    assert pool.version("cheap", "correct").prompt == "Be strict."


def test_labels_given_afresh_after_a_rewording_are_all_counted_or_none(stored):
    rubric = (
        redefine(stored, criteria=REWORDED, labels_stand=False)
        .definition.criteria["correct"]
        .rubric
    )
    afresh = Contents(definition(judges={}, criteria=REWORDED), labels=contents().labels)
    assert import_contents(stored, OPERATOR, afresh).added == {}
    afresh.labels[0].value = "pass"
    with pytest.raises(InputError, match=f"add a column `rubric` that holds {rubric}"):
        import_contents(stored, OPERATOR, afresh)
    for label in afresh.labels:
        label.rubric = rubric
    assert import_contents(stored, OPERATOR, afresh).added == {"labels": 30}
    assert len(open_pool(stored, "tickets").labels["correct"].value) == 30
