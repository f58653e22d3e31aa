"""Judges made from judges are ordinary judges, which change when a member does."""

import itertools
import json
from collections import Counter

import numpy as np
import pytest

from judgeops.access import OPERATOR
from judgeops.errors import ForbiddenError, InputError
from judgeops.files.items import read_items
from judgeops.holdout.check import check_set
from judgeops.holdout.ledger import read_ledger
from judgeops.judges.editing import save_judge
from judgeops.judges.grading.grade import GradeRequest, grade
from judgeops.judges.history import diff_versions, revert_judge
from judgeops.judges.run import run_judge
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.drift import add
from tests.support.judge_server import Raw, Say
from tests.support.judged_sets import (
    DEVELOPER,
    PAIRWISE,
    honest,
    judged_contents,
    number,
    outputs,
    store_set,
)
from tests.support.sets import definition

MEMBERS = {name: {"endpoint": "local", "model": name} for name in ("one", "two", "three")}
VOTE = [{"members": list(MEMBERS)}]
CASCADE = [{"members": ["one", "two"], "unsure_below": 0.9}, {"members": ["three"]}]
OTHER = {"pass": "fail", "fail": "pass", "a": "b", "b": "a"}


def combined(stages, criterion="correct", **changes):
    return {"combination": {"criterion": criterion, "stages": stages}} | changes


def each_errs_alone(request):
    """Each member is wrong about a fifth of the items, and no two about the same one."""
    wrong = number(request) % 5 == list(MEMBERS).index(request.body["model"])
    return OTHER[honest(request)] if wrong else honest(request)


def calls_by_model(server):
    requests, server.requests = server.requests, []
    return Counter(request.body["model"] for request in requests)


@pytest.fixture
def panel(workspace, server):
    def prepare(stages=VOTE, size=240, **changes):
        criterion = "better" if changes.get("pairs") else "correct"
        judges = MEMBERS | {"panel": combined(stages, criterion)}
        store_set(workspace, size, **{"holdout": 1, "judges": judges} | changes)
        server.answer = each_errs_alone
        return run_judge(workspace, OPERATOR, "tickets", "panel")

    return prepare


@pytest.fixture
def graded(workspace, tmp_path):
    def grading(count=20, **request):
        source = tmp_path / "outputs.jsonl"
        source.write_text("".join(json.dumps(row) + "\n" for row in outputs(count)))
        items = read_items(source)
        return grade(workspace, OPERATOR, "tickets", "panel", items, GradeRequest(**request))

    return grading


def status(workspace, judge="panel"):
    return check_set(workspace, OPERATOR, "tickets", judge).status


def verdicts_of(stages, given, criteria=None):
    """`given` has, for each item, the members' verdicts as (judge, value, other fields)."""
    criterion = next(iter(criteria or ["correct"]))
    judges = {name: {} for name in MEMBERS} | {"panel": combined(stages, criterion)}
    stated = definition(judges=judges, strata=(), **({"criteria": criteria} if criteria else {}))
    items = [Item(f"i{n}", f"q{n}", "x", output_b="y") for n in range(len(given))]
    verdicts = [
        Verdict(f"i{n}", criterion, judge, value, **fields)
        for n, answers in enumerate(given)
        for judge, value, fields in answers
    ]
    pool = pool_of(Contents(stated, items, verdicts=verdicts))
    names = (*stated.criteria[criterion].values, "missing", None)
    verdicts = pool.verdicts(pool.version("panel", criterion))
    return [names[code] for code in verdicts.values], verdicts.referred


def test_a_vote_is_the_majority_of_those_who_answered_and_a_tie_goes_to_the_first():
    ballots = list(itertools.product(["pass", "fail", None], repeat=3))
    given = [
        [(name, value, {}) for name, value in zip(MEMBERS, row, strict=True)] for row in ballots
    ]
    cast = [[value for value in row if value] for row in ballots]
    expected = [max(votes, key=votes.count, default=None) for votes in cast]
    assert verdicts_of(VOTE, [*given, given[0][:2]])[0] == [*expected, "missing"]


def test_each_order_of_a_pair_is_a_vote():
    def both(judge, first, second):
        return [(judge, first, {"order": "ab"}), (judge, second, {"order": "ba"})]

    given = [both("one", "a", "b") + both("two", *second) for second in ("bb", "aa", "ba")]
    assert verdicts_of([{"members": ["one", "two"]}], given, PAIRWISE)[0] == ["b", "a", "tie"]


def test_a_score_that_equals_the_threshold_passes_and_one_near_it_goes_to_people():
    given = [[("one", "pass", {"score": score})] for score in (0.7, 0.69, 0.1, 0.95, None)]
    stage = {"rule": "threshold", "members": "one", "threshold": 0.7, "unsure_below": 0.1}
    values, referred = verdicts_of([stage], given)
    assert values == ["pass", "fail", "fail", "pass", None]
    assert referred.tolist() == [True, True, False, False, True]


def test_a_vote_of_unfit_members_is_fit_and_grades_for_score(
    workspace, server, panel, graded, cli, tmp_path
):
    ran = panel(limits={"false_pass": 0.12, "false_failure": 0.12})
    assert (ran.graded, ran.calls, ran.complete) == (240, 720, True)
    assert (status(workspace), status(workspace, "one")) == ("fit", "unfit")
    assert run_judge(workspace, OPERATOR, "tickets", "panel").calls == 0
    grading = graded()
    assert grading.calls == 60 and graded().calls == 0
    assert [row["verdict"] for row in grading.run] == ["fail", "pass", "pass", "pass"] * 5
    (tmp_path / "run.jsonl").write_text("".join(json.dumps(row) + "\n" for row in grading.run))
    scored = json.loads(cli("score", tmp_path / "run.jsonl", "--set", "tickets", "--json").stdout)
    assert scored["correctness"]["value"] == pytest.approx(0.75)
    assert scored["pass_rate"]["value"] == pytest.approx(0.75, abs=0.01)


def test_a_cascade_asks_its_last_member_only_where_the_others_disagree(server, panel, graded):
    assert panel(CASCADE).graded == 240
    assert calls_by_model(server) == {"one": 240, "two": 240, "three": 96}
    assert [row["verdict"] for row in graded().run] == ["fail", "pass", "pass", "pass"] * 5
    assert calls_by_model(server) == {"one": 20, "two": 20, "three": 8}


def test_a_pair_costs_each_member_one_call_in_each_order(workspace, server, panel, cli):
    panel(size=30, pairs=True)
    pool = open_pool(workspace, "tickets")
    values = pool.verdicts(pool.version("panel", "better")).values
    assert np.array_equal(values, pool.labels["better"].reference)
    assert calls_by_model(server) == dict.fromkeys(MEMBERS, 60)
    assert cli("drift", "baseline", "tickets", "--judge", "panel", "--canary", 40).exit_code == 0
    assert calls_by_model(server) == dict.fromkeys(MEMBERS, 20 * 2 * 3)


def test_capped_gradings_pay_for_nothing_twice(server, panel, graded):
    panel()
    calls_by_model(server)
    gradings = [graded(max_calls=20) for _ in range(4)]
    assert [(it.calls, it.remaining) for it in gradings] == [(18, 14), (18, 8), (18, 2), (6, 0)]


@pytest.mark.parametrize("broken", [Raw(500, {}), Say(text="I would rather not.")])
def test_the_other_members_do_not_grade_in_place_of_a_broken_one(server, panel, graded, broken):
    panel()
    server.answer = lambda request: broken if request.body["model"] == "two" else honest(request)
    grading = graded(8)
    assert "'two'" in grading.failure
    assert {row["verdict"] for row in grading.run} == {None}


def test_a_member_that_another_model_serves_makes_a_grading_stale(server, panel, graded):
    panel()
    server.answer = lambda it: Say(honest(it), model="m-2" if it.body["model"] == "two" else None)
    grading = graded(40)
    assert (grading.status, grading.run) == ("stale", None)


def test_editing_a_member_makes_it_stale_and_undoing_that_restores_it(workspace, panel):
    panel()
    assert status(workspace) == "fit"
    save_judge(workspace, DEVELOPER, "tickets", "two", {"prompt": "Be strict."})
    assert status(workspace) == "stale"
    save_judge(workspace, DEVELOPER, "tickets", "two", {"prompt": ""})
    assert status(workspace) == "fit"


def test_a_members_new_verdicts_are_a_new_version_and_another_try(workspace, panel):
    before = panel().versions["correct"]
    assert status(workspace) == "fit"
    for judge in ("one", "two"):
        lenient = [Verdict(f"i{n}", "correct", judge, "pass", version="v2") for n in range(240)]
        add(workspace, verdicts=lenient)
    assert status(workspace) == "unfit"
    tried = [entry.version for entry in read_ledger(workspace, OPERATOR, "tickets").entries]
    assert len(set(tried)) == 2 and tried[0] == before
    assert open_pool(workspace, "tickets").version(f"panel@{before}", "correct").id == before


def test_an_earlier_rule_can_be_compared_and_restored_with_its_certificate(workspace, panel):
    first = panel().versions["correct"]
    certificate = check_set(workspace, OPERATOR, "tickets", "panel").certificate
    save_judge(workspace, DEVELOPER, "tickets", "panel", combined(CASCADE))
    change = diff_versions(workspace, DEVELOPER, "tickets", "panel")
    assert change.baseline.id == first and "+unsure_below = 0.9" in change.diff
    revert_judge(workspace, DEVELOPER, "tickets", "panel", first)
    assert check_set(workspace, OPERATOR, "tickets", "panel").certificate.id == certificate.id


def test_an_earlier_rule_over_evaluation_judges_is_not_shown_to_developers(workspace, server):
    sealed = {"role": "evaluation", "endpoint": "local", "model": "secret"}
    panel = combined([{"members": "sealed"}], role="evaluation")
    store_set(workspace, judges=MEMBERS | {"sealed": sealed, "panel": panel})
    run_judge(workspace, OPERATOR, "tickets", "panel")
    save_judge(workspace, OPERATOR, "tickets", "panel", combined(VOTE, role="development"))
    assert open_pool(workspace, "tickets").versions_of("panel", "correct") == []


def test_the_monitor_catches_members_that_change_silently(workspace, server, panel, cli):
    panel()
    assert status(workspace) == "fit"
    named = ("tickets", "--judge", "panel", "--json")
    assert cli("drift", "baseline", *named, "--canary", 60).exit_code == 0
    assert json.loads(cli("drift", "check", *named).stdout)["status"] == "clear"
    server.answer = lambda it: each_errs_alone(it) if it.body["model"] == "one" else "pass"
    checked = json.loads(cli("drift", "check", *named).stdout)
    assert [finding["kind"] for finding in checked["findings"]] == ["behaviour"]
    assert checked["incident"]["stage"] == "unfit" and checked["incident"]["outcome"]["comparison"]
    assert status(workspace) == "unfit"


def test_a_members_own_incident_makes_it_stale(workspace, server, panel, cli):
    panel()
    named = ("tickets", "--judge", "two")
    assert cli("drift", "baseline", *named, "--canary", 60).exit_code == 0
    assert status(workspace) == "fit"
    asked = itertools.count()
    server.answer = lambda request: "pass" if next(asked) < 60 else Raw(401, {})
    cli("drift", "check", *named)
    checked = check_set(workspace, OPERATOR, "tickets", "panel")
    assert checked.status == "stale" and "Its member two has changed" in checked.reasons[0]


def test_it_survives_export_and_import(workspace, panel, cli, tmp_path):
    version = panel(CASCADE).versions["correct"]
    assert cli("export", "tickets", tmp_path / "out").exit_code == 0
    assert cli("import", tmp_path / "out", "--set", "copy").exit_code == 0
    assert open_pool(workspace, "copy").version("panel", "correct").id == version


def test_the_command_makes_a_vote_or_a_threshold(workspace, cli):
    store_set(workspace, judges=MEMBERS)
    adding = ("judge", "add", "tickets", "--judge")
    assert cli(*adding, "panel", "--member", "one", "--member", "two").exit_code == 0
    assert cli(*adding, "strict", "--member", "one", "--threshold", 0.9).exit_code == 0
    judges = open_pool(workspace, "tickets").definition.judges
    assert judges["panel"].combination.description == "a vote of one and two"
    assert judges["strict"].combination.stages[0].threshold == 0.9
    assert "no judge 'four'" in cli(*adding, "panel", "--member", "four").stderr


@pytest.mark.parametrize(
    ("judge", "cause"),
    [
        (combined([{"members": ["one", "sealed"]}]), "must be development judges"),
        (combined([{"members": ["one", "sealed"]}], role="evaluation"), "must be evaluation"),
        (combined([{"members": ["one", "panel"]}]), "itself made from judges"),
        (combined([{"members": "one"}, {"members": "two"}]), "needs `unsure_below`"),
        (combined([{"members": "one", "rule": "threshold"}]), "`threshold` goes with"),
        (combined(VOTE, endpoint="local"), "no endpoint"),
    ],
)
def test_a_combination_that_would_leak_or_cannot_work_is_refused(workspace, judge, cause):
    store_set(workspace, judges=MEMBERS | {"sealed": {"role": "evaluation"}})
    with pytest.raises(InputError, match=cause):
        save_judge(workspace, OPERATOR, "tickets", "panel", judge)


def test_verdicts_cannot_be_imported_under_its_name(workspace, panel):
    panel(size=6)
    with pytest.raises(InputError, match="takes its verdicts from theirs"):
        add(workspace, verdicts=[Verdict("i0", "correct", "panel", "pass")])


def test_a_model_reads_a_stratum_by_word_from_the_outputs_that_it_grades(panel, graded):
    field = "output:has-word:right"
    weights = {f"{field} = yes": [5, 0], f"{field} = no": [0, 5]}
    stage = {"rule": "model", "members": ["one"], "fields": [field], "weights": weights}
    panel([stage], 30, strata=[field])
    rows = graded(4, anyway=True).run
    expected = [("no", "fail"), ("yes", "pass"), ("yes", "pass"), ("yes", "pass")]
    assert sorted((row[field], row["verdict"]) for row in rows) == expected


def test_a_confidence_that_equals_the_cut_off_is_not_below_it():
    ballots = (["pass", "pass"], ["pass", "fail"])
    given = [
        [(name, value, {}) for name, value in zip(MEMBERS, row, strict=False)] for row in ballots
    ]
    for below, expected in ((1, [False, True]), (0.5, [False, False])):
        stage = {"members": ["one", "two"], "unsure_below": below}
        assert verdicts_of([stage], given)[1].tolist() == expected


def test_outputs_that_lack_a_models_field_are_refused_before_any_call(workspace, server, panel):
    weights = {"one: its verdict": [3], "topic = a": [1, 0]}
    panel(
        [{"rule": "model", "members": "one", "fields": "topic", "weights": weights}], 30, strata=[]
    )
    rows, server.requests = outputs(200), []
    rows[-1]["topic"] = " "
    with pytest.raises(InputError, match="by the field 'topic', which item 'o199' lacks"):
        grade(workspace, OPERATOR, "tickets", "panel", read_items(rows), GradeRequest(anyway=True))
    assert server.requests == []

    rows[-1]["topic"] = "new"
    request = GradeRequest(anyway=True)
    graded = grade(workspace, OPERATOR, "tickets", "panel", read_items(rows[-12:]), request)
    assert "1 item has a value of 'topic' that the set lacks" in graded.notes[0]


@pytest.mark.parametrize("field", ["topics", "output:has-word:right"])
def test_a_model_cannot_read_a_misspelt_field_or_an_undeclared_word(workspace, field):
    store_set(workspace, judges=MEMBERS)
    stage = {"rule": "model", "members": "one", "fields": field, "weights": {"constant": [0]}}
    with pytest.raises(InputError, match="neither a stratum nor a field"):
        save_judge(workspace, OPERATOR, "tickets", "panel", combined([stage]))


def test_only_a_lead_lets_a_rule_read_a_field_that_could_hold_a_label(workspace):
    store_set(workspace, judges=MEMBERS, strata=[])
    stage = {"rule": "model", "members": "one", "fields": "topic", "weights": {"constant": [0]}}
    judges = MEMBERS | {"panel": combined([stage])}
    with pytest.raises(ForbiddenError, match="let a rule read 'topic'"):
        save_judge(workspace, DEVELOPER, "tickets", "panel", judges["panel"])
    with pytest.raises(ForbiddenError, match="let a rule read 'topic'"):
        import_contents(
            workspace, DEVELOPER, Contents(definition(judges=judges, strata=[], holdout=0))
        )
    assert save_judge(workspace, OPERATOR, "tickets", "panel", judges["panel"]).created


def test_a_threshold_on_imported_scores_is_not_put_on_a_calls_probability(
    workspace, server, graded
):
    stage = {"rule": "threshold", "members": "one", "threshold": 7}
    store_set(workspace, 240, holdout=1, judges=MEMBERS | {"panel": combined([stage])})
    marks = [(f"i{n}", *(("pass", 9) if n % 3 else ("fail", 2))) for n in range(240)]
    reading = "pass if >= 5"
    add(
        workspace,
        verdicts=[
            Verdict(key, "correct", "one", value, score=mark, reading=reading)
            for key, value, mark in marks
        ],
    )
    assert status(workspace) == "fit"
    with pytest.raises(InputError, match="reads the imported scores of 'one'"):
        graded()


def test_saving_a_combined_judge_does_not_charge_for_another_judges_view(workspace, server):
    """Where only some items have imported labels, other judges' verdicts decide the weights."""
    contents = judged_contents(240, holdout=1, judges=MEMBERS)
    contents.labels = contents.labels[:150]
    import_contents(workspace, OPERATOR, contents)
    server.answer = honest
    run_judge(workspace, OPERATOR, "tickets", "one")
    before = check_set(workspace, DEVELOPER, "tickets", "one").results
    save_judge(workspace, DEVELOPER, "tickets", "panel", combined([{"members": "one"}]))
    assert check_set(workspace, DEVELOPER, "tickets", "one").results == before
    assert len(read_ledger(workspace, OPERATOR, "tickets").entries) == 1
