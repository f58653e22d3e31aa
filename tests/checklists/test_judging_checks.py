"""Judges that are asked an item's checks, and the scores of runs."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import judgeops
from benchmarks.statistics.checklists import BETTER, World, calibration_trial, score_trial
from judgeops.access import OPERATOR, Actor
from judgeops.errors import ForbiddenError, InputError
from judgeops.files.items import read_items
from judgeops.files.runs import read_run, rows_of
from judgeops.judges.grading.grade import GradeRequest, grade
from judgeops.judges.run import run_judge
from judgeops.sets.opening import open_pool
from tests.support.checklists import (
    CITES,
    NOT_APPLICABLE,
    NOT_MET,
    RUDE,
    answer_each,
    item,
    store,
    twelve_items,
    write_lines,
)
from tests.support.judge_server import JudgeServer
from tests.support.power import assert_covers
from tests.support.rating import Rater

JUDGE = '[judges.j]\nendpoint = "local"\nmodel = "m"\n'


@pytest.fixture
def server(home):
    """It finds a source in every answer, and the odd ones rude."""

    def answer(request):
        check = request.prompt.rpartition("Criterion: ")[2]
        if "case" in check:
            return "not applicable"
        return "met" if "Cites" in check or int(request.part("output")[7:]) % 2 else "not met"

    with JudgeServer(answer, model="m") as started:
        started.configure(home)
        yield started


@pytest.mark.parametrize("prompt", ["", 'prompt = "Read {{ output }}"'])
def test_each_check_costs_one_call(prompt, server, workspace, tmp_path):
    store(workspace, tmp_path, twelve_items(), f"holdout = 0\n{JUDGE}{prompt}")
    run = run_judge(workspace, OPERATOR, "tickets", "j")
    assert (run.items, run.checks, run.complete) == (12, 26, True)
    run_judge(workspace, OPERATOR, "tickets", "j")
    assert len(server.requests) == 26
    assert not any("Is rude" in it.prompt and "Cites" in it.prompt for it in server.requests)
    pool = open_pool(workspace, "tickets")
    assert pool.verdicts(pool.versions[0]).values[:8].tolist() == [0, 0, -1, 0, 1, -1, 0, 0]


def test_grade_and_score_give_points_earned_over_points_possible(server, workspace, tmp_path):
    store(workspace, tmp_path, twelve_items(), f"holdout = 0\n{JUDGE}")
    outputs = read_items(twelve_items())
    graded = grade(workspace, OPERATOR, "tickets", "j", outputs, GradeRequest(anyway=True))
    assert (graded.outputs, len(server.requests)) == (12, 26)
    score = judgeops.score(graded.run)
    assert score.correctness.value == pytest.approx((3 / 4 + 1 / 4 + 5 * (3 / 3 + 1 / 3)) / 12)
    assert graded.criteria[0].score.low == pytest.approx(score.correctness.low)
    assert (score.points.earned, score.points.possible) == (24, 38)
    assert score.complete_tasks.value == pytest.approx(5 / 12)
    assert {check.criterion for check in score.failed_checks} == {
        "Is rude",
        "Names case 0",
        "Names case 1",
    }
    run = read_run(graded.run)
    assert [it.score for it in read_run(rows_of(run)).judgments] == [
        it.score for it in run.judgments
    ]


def test_a_developers_points_cannot_spell_out_an_evaluation_judges_verdicts(
    server, workspace, tmp_path
):
    answered = [item(n, [CITES | {"human": "met"}, RUDE | {"human": n % 2}]) for n in range(120)]
    store(workspace, tmp_path, answered, f'holdout = 1\n{JUDGE}role = "evaluation"')
    run_judge(workspace, OPERATOR, "tickets", "j")

    def as_developer(outputs):
        asking = workspace, Actor("dev", "developer"), "tickets", "j"
        return grade(*asking, read_items(outputs), GradeRequest())

    assert as_developer(twelve_items()).criteria[0].score.value == 0.64
    with pytest.raises(ForbiddenError, match="One check carries"):
        as_developer([*twelve_items(), item(13, [CITES, RUDE | {"points": -900}])])


def test_people_answer_the_checks_that_a_combined_judge_refers(server, workspace, tmp_path):
    rule = 'criterion = "checks"\nstages = [{ members = ["j"], unsure_below = 0.5 }]'
    store(
        workspace,
        tmp_path,
        twelve_items(),
        f"holdout = 0\n{JUDGE}[judges.both.combination]\n{rule}",
    )
    asking = workspace, OPERATOR, "tickets", "both", list(read_items(twelve_items()))
    assert grade(*asking, GradeRequest(anyway=True)).waiting == 2
    rater = Rater(workspace)
    while card := rater.take():
        assert [question.question[:10] for question in card.questions] == ["Names case"]
        answer_each(rater, card, lambda number, _: (NOT_MET, NOT_APPLICABLE)[number])
    points = judgeops.score(grade(*asking, GradeRequest(anyway=True)).run).points
    assert (points.earned, points.possible) == (24, 37)


def test_a_monitor_notices_a_judge_that_stops_finding_faults(server, workspace, tmp_path, cli):
    store(workspace, tmp_path, [item(n, [CITES, RUDE]) for n in range(20)], f"holdout = 0\n{JUDGE}")
    run_judge(workspace, OPERATOR, "tickets", "j")
    monitor = "tickets", "--judge", "j"
    assert cli("drift", "baseline", *monitor).exit_code == 0
    assert "No change" in cli("drift", "check", *monitor).stdout
    server.answer = lambda request: "not met" if "Is rude" in request.prompt else "met"
    assert "10 of 40" in cli("drift", "check", *monitor).stdout


def run_of(*outputs):
    return [
        {"task": f"t{task}", "check": f"c{number}", "points": points, "verdict": verdict}
        for task, checks in enumerate(outputs)
        for number, (points, verdict) in enumerate(checks)
    ]


@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        ([(7, "met"), (5, "not met"), (10, "met"), (-6, "met")], 11 / 22),
        ([(2, "yes"), (6, "n/a"), (-1, "no")], 1),
        ([(1, "not met"), (-3, "met")], -3),
        ([(-1, "met"), (-3, "not met")], 3 / 4),
        ([(2, "agent failure"), (-3, "agent failure")], 0),
    ],
)
def test_an_outputs_score(checks, expected):
    figure = judgeops.score(run_of(checks, checks)).correctness
    assert figure.low <= figure.value == pytest.approx(expected)
    assert figure.value <= figure.high


def test_only_people_and_rules_take_a_check_out():
    rows = run_of(*[[(1, "met"), (3, "not applicable"), (-1, "not applicable")]] * 2)
    for judge, expected in (("human", 1), ("rule", 1), ("gpt", 1 / 4)):
        score = judgeops.score([row | {"judge": judge} for row in rows])
        assert score.correctness.value == expected
    assert "found 4 checks not applicable" in score.notes[0]
    suite = {"default": {"correctness": ["checks"]}, "release": {"never_violate": ["checks"]}}
    at_gate = judgeops.score([row | {"judge": "gpt"} for row in rows], suite=suite)
    assert (at_gate.decision, at_gate.states["unresolved"]) == ("undecided", 4)


def dodged(number, text, points, met):
    """The judge sets aside every second check that an output fails, and is otherwise right."""
    answer = "met" if met else "not met"
    fails = met == (points < 0)
    verdict = "not applicable" if fails and number % 2 else answer
    return {"text": text, "points": points, "human": answer, "judge": verdict}


@pytest.mark.parametrize("own", [False, True])
def test_a_corrected_score_is_not_raised_by_dodging_or_cut_at_zero(own, tmp_path):
    items = [
        item(n, [dodged(n, "Cites", 2, n % 12 < 6), dodged(n, "Rude", -6, n % 8 < 4)])
        for n in range(240)
    ]
    run = [
        {"task": it["id"], "check": check["text"], "weight": check["points"], "judge": "judge"}
        | {"verdict": check["judge"], "item_id": it["id"] if own else ""}
        for it in items
        for check in it["checks"]
    ]
    score = judgeops.score(run, set=str(write_lines(tmp_path / "a.jsonl", items)))
    assert score.correctness.value == pytest.approx((2 / 2 - 6 / 4) / 2)
    assert score.pass_rate.low < score.pass_rate.value == pytest.approx((2 / 2 - 6 / 2) / 2)


def test_a_difference_can_exceed_the_whole_score():
    before = run_of(*[[(1, "not met"), (-n, "met")] for n in (1, 2, 3)] * 10)
    after = run_of(*[[(1, "met"), (-n, "not met")] for n in (1, 2, 3)] * 10)
    difference = judgeops.score(after, baseline=before).baseline.difference
    values = [2, 3, 4] * 10
    expected = stats.t.interval(0.95, 29, 3, stats.sem(values))
    assert (difference.low, difference.high) == pytest.approx(expected)


def test_checks_without_points_count_alike_or_give_no_score():
    rows = run_of([(9, "met"), (1, "not met")], [(1, "met"), (1, "met")])
    plain = [{name: cell for name, cell in row.items() if name != "points"} for row in rows]
    assert judgeops.score(plain).correctness.value == 0.75
    with pytest.raises(InputError, match="no correctness criterion applies"):
        judgeops.score([row | {"points": 0} for row in rows])


def test_a_run_knows_a_check_apart_from_case_and_spacing():
    rows = run_of([(3, "met"), (1, "not met")])
    again = [row | {"trial": 2, "check": f"{row['check'].upper()} "} for row in rows]
    assert judgeops.score(rows + again).correctness.value == 0.75


def test_a_total_is_no_task_and_empty_points_are_noted():
    rows = run_of([(3, "met"), (None, "not met")])
    assert "The points are empty in 1 of the rows" in " ".join(judgeops.score(rows).notes)
    with pytest.raises(InputError, match="points and no check"):
        judgeops.score([*rows, {"task": "Total", "points": 3}])


def test_a_missing_or_ambiguous_check_gives_no_score():
    whole = run_of([(1, "met"), (-1, "met")], [(1, "met"), (-1, "not met")])
    score = judgeops.score([whole[0], *whole[2:]], baseline=whole)
    assert score.correctness.value is None
    assert (score.provisional.low, score.provisional.high) == (0.5, 1)
    with pytest.raises(InputError, match="two readings"):
        judgeops.score(run_of([(-1, "pass")]))


def test_intervals_cover_after_adaptive_rounds():
    rng, world = np.random.default_rng(3), World(inapplicable=0.2)
    truths = world.truth(), replace(world, quality=BETTER).truth()

    def trial():
        pool, own_run = world.campaign(rng, items=100, rounds=(120, 120))
        return calibration_trial(pool, truths[0]) | score_trial(rng, world, pool, own_run, truths)

    assert_covers(trial)
