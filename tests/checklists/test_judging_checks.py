"""Judges that are asked an item's checks, and the scores of runs."""

from dataclasses import replace

import numpy as np
import pytest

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
    assert score.correctness.value == pytest.approx((3 / 3 + 1 / 3) / 2)
    assert graded.criteria[0].score.low == pytest.approx(score.correctness.low)
    assert (score.points.earned, score.points.possible) == (24, 36)
    assert score.complete_tasks.value == 0.5
    assert {check.criterion for check in score.failed_checks} == {"Is rude"}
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

    assert as_developer(twelve_items()).criteria[0].score.value == 0.67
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
