"""`judge improve` on simulated sets whose best rule is known by construction."""

import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import judgeops
from judgeops.access import OPERATOR, Actor
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import RoundOrder
from judgeops.errors import ForbiddenError, InputError
from judgeops.holdout.check import check_set
from judgeops.holdout.ledger import read_ledger, retire_round
from judgeops.improving.improve import improve_judge
from judgeops.improving.results import ImproveRequest
from judgeops.judges.run import run_judge
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.calibration import DEVELOPER, add, answer
from tests.support.judge_server import JudgeServer
from tests.support.judged_sets import honest, number, store_set
from tests.support.sets import definition
from tests.support.web import serving, signed_in_page, token

SIZE = 600
BINARY = np.array(["pass", "fail"])


def simulated(truth, judges, *, fields=None, labelled=None, scores=None, **changes):
    """`judges` and `scores` have an array for each judge. `sealed` is an evaluation judge."""
    ids = [f"i{n}" for n in range(len(truth))]
    fields = fields or {"topic": np.full(len(truth), "a")}
    roles = {name: {"role": "evaluation"} if name == "sealed" else {} for name in judges}
    verdicts = [
        Verdict(key, "correct", judge, values[n], score=scores[judge][n] if scored else None)
        for judge, values in judges.items()
        for scored in [judge in (scores or {})]
        for n, key in enumerate(ids)
    ]
    return Contents(
        definition(**{"judges": roles, "holdout": 0.5, "strata": list(fields)} | changes),
        [
            Item(key, f"question {key}", "x", fields={f: str(v[n]) for f, v in fields.items()})
            for n, key in enumerate(ids)
        ],
        [
            Label(key, "correct", "rater-1", truth[n])
            for n, key in enumerate(ids)
            if labelled is None or labelled[n]
        ],
        verdicts,
    )


def store(workspace, *args, **options):
    import_contents(workspace, OPERATOR, simulated(*args, **options))


def specialists(seed=0, values=BINARY):
    """`cheap` is right on the topic a and `dear` on b. Elsewhere each guesses."""
    rng = np.random.default_rng(seed)
    truth, guess, other_guess = rng.choice(values, (3, SIZE))
    topic = rng.choice(["a", "b"], SIZE)
    judges = {
        "cheap": np.where(topic == "a", truth, guess),
        "dear": np.where(topic == "b", truth, other_guess),
    }
    return truth, judges, topic


def scored(failing, gap, cut, seed=0, size=SIZE):
    """Passing items score `gap` standard deviations higher, and the judge passes from `cut`."""
    rng = np.random.default_rng(seed)
    fails = rng.random(size) < failing
    scores = (rng.normal(size=size) + gap * ~fails).round(3)
    return BINARY[1 * fails], {"cheap": BINARY[1 * (scores < cut)]}, {"cheap": scores}


def improve(workspace, actor=OPERATOR, **options):
    request = ImproveRequest(**{"judge": "cheap", "save_as": "better"} | options)
    return improve_judge(workspace, actor, "tickets", request)


def held_out(workspace, judge="better"):
    """The holdout's labels, and the judge's verdicts and referrals there."""
    pool = open_pool(workspace, "tickets")
    verdicts, held = pool.verdicts(pool.version(judge, "correct")), pool.holdout
    referred = None if verdicts.referred is None else verdicts.referred[held]
    return pool.labels["correct"].reference[held], verdicts.values[held], referred


def suggested(result):
    return shlex.split(result.split("`")[1].removeprefix("judgeops "))


@pytest.mark.parametrize(
    "scale",
    [
        {},
        {"scale": "nominal", "values": ["red", "green", "blue"]},
        {"scale": "ordinal", "values": ["1", "2", "3", "4", "5"], "passing": ["4", "5"]},
    ],
)
def test_a_panel_learns_which_judge_to_trust_in_each_stratum(workspace, scale):
    truth, judges, topic = specialists(values=np.array(scale.get("values", BINARY)))
    criteria = {"correct": {"question": "Is it right?", **scale}}
    store(workspace, truth, judges, fields={"topic": topic}, criteria=criteria)

    result = improve(workspace, DEVELOPER)

    assert (result.saved, result.candidates[0].kind) == ("better", "model")
    assert result.gain.value > 0.9 and result.candidates[0].chance > 0.8
    assert not read_ledger(workspace, OPERATOR, "tickets").entries
    labels, verdicts, _ = held_out(workspace)
    assert (labels != verdicts).mean() < 0.02
    assert result.next_action.kind == "check"
    assert check_set(workspace, OPERATOR, "tickets", "better").status == "fit"


def test_the_orders_of_a_pair_count_apart(workspace):
    """The judge is right when it sees `a` first. In the other order it picks the first shown."""
    truth = np.random.default_rng(0).choice(["a", "b"], 300)
    criteria = {"correct": {"question": "Which?", "scale": "pairwise"}}
    contents = simulated(truth, {"cheap": truth}, criteria=criteria)
    contents.items = [replace(item, output_b="y") for item in contents.items]
    contents.verdicts = [
        replace(verdict, order=order, value=value)
        for verdict in contents.verdicts
        for order, value in (("ab", verdict.value), ("ba", "b"))
    ]
    import_contents(workspace, OPERATOR, contents)

    result = improve(workspace)

    labels, verdicts, _ = held_out(workspace)
    assert (labels == verdicts).all()
    assert result.candidates[0].calls == 2


def test_the_judge_as_it_is_has_the_plain_figures_of_the_tune_split(workspace):
    truth, judges, scores = scored(failing=0.4, gap=2, cut=0)
    store(workspace, truth, judges, scores=scores)
    tune = ~open_pool(workspace, "tickets").holdout
    truth, said = truth[tune], judges["cheap"][tune]

    result = improve(workspace, only=["threshold"])

    row = next(it for it in result.candidates if it.standing == "current").results[0]
    expected = [
        (truth != said).mean(),
        (said[truth == "fail"] == "pass").mean(),
        (said[truth == "pass"] == "fail").mean(),
        cohen_kappa_score(truth, said),
    ]
    assert [row.errors, row.false_pass, row.false_failure, row.kappa] == pytest.approx(
        expected, abs=1e-5
    )
    (curve,) = result.curves
    assert curve.auc == pytest.approx(
        roc_auc_score(truth == "pass", scores["cheap"][tune]), abs=1e-5
    )
    for point in curve.points:
        passed = scores["cheap"][tune] >= point.threshold
        assert point.false_pass == pytest.approx(passed[truth == "fail"].mean(), abs=1e-5)
        assert point.false_failure == pytest.approx(1 - passed[truth == "pass"].mean(), abs=1e-5)
    assert 0.5 < result.configuration.combination.stages[0].threshold < 1.4  # 1 is halfway


def test_weighted_kappa_is_measured_where_the_gate_limits_it(workspace):
    grades = np.array(["1", "2", "3", "4"])
    truth, judges, _ = specialists(values=grades)
    criteria = {"correct": {"question": "How good?", "scale": "ordinal", "values": list(grades)}}
    store(workspace, truth, {"cheap": judges["cheap"]}, criteria=criteria)
    tune = ~open_pool(workspace, "tickets").holdout

    rows = {it.standing: it.results[0] for it in improve(workspace).candidates}

    expected = cohen_kappa_score(truth[tune], judges["cheap"][tune], weights="quadratic")
    assert rows["current"].weighted_kappa == pytest.approx(expected, abs=1e-5)


def test_labels_are_weighted_for_how_they_were_drawn(workspace):
    """Half of the labels are of the tenth that the judge fails, where it is wrong half the time."""
    numbers = np.arange(3000)
    said = BINARY[1 * (numbers % 10 == 0)]
    truth = BINARY[1 * (numbers % 20 == 0)]
    store(workspace, truth, {"cheap": said}, labelled=numbers % 10 < 2)

    current = next(it for it in improve(workspace).candidates if it.standing == "current")

    assert current.results[0].errors == pytest.approx(0.05, abs=0.012)  # unweighted, 0.25


def test_a_rare_class_is_not_traded_for_accuracy(workspace):
    """Passing nearly everything would halve the errors, and miss most of the failures."""
    truth, judges, scores = scored(failing=0.07, gap=2, cut=0.9, size=3000)
    store(workspace, truth, judges, scores=scores)

    result = improve(workspace)

    assert (
        result.saved is None and "better" not in open_pool(workspace, "tickets").definition.judges
    )


def test_more_errors_are_accepted_to_meet_the_limits(workspace):
    truth, judges, scores = scored(failing=0.1, gap=3, cut=0.5, size=3000)
    store(workspace, truth, judges, scores=scores, limits={"kappa": 0.4})
    assert check_set(workspace, OPERATOR, "tickets", "cheap").status == "unfit"

    improve(workspace)

    assert check_set(workspace, OPERATOR, "tickets", "better").status == "fit"


def test_judges_that_add_only_noise_are_no_better(workspace, cli):
    rng = np.random.default_rng(1)
    truth, *noise = rng.choice(BINARY, (5, SIZE))
    judges = {f"noise-{n}": values for n, values in enumerate(noise[1:])}
    judges["cheap"] = np.where(rng.random(SIZE) < 0.3, noise[0], truth)
    store(workspace, truth, judges, fields={"topic": rng.integers(8, size=SIZE)})

    result = improve(workspace)

    assert (result.outcome, result.saved, result.gain) == ("no better", None, None)
    assert "better" not in open_pool(workspace, "tickets").definition.judges
    again = answer(cli(*suggested(result.next_step), "--json"))
    # Every verdict is as sure as any other, and yet the share referred is the one asked for.
    assert again["saved"] == "better" and again["referred"] == pytest.approx(0.2, abs=0.01)
    assert held_out(workspace)[2].mean() == pytest.approx(0.2, abs=0.06)


def test_the_least_certain_items_are_referred(workspace):
    truth, judges, scores = scored(failing=0.5, gap=2.5, cut=1.25)
    store(workspace, truth, judges, scores=scores)

    result = improve(workspace, people=0.2)

    labels, verdicts, referred = held_out(workspace)
    assert (labels != verdicts)[referred].sum() > 0.5 * (labels != verdicts).sum()
    assert result.gain.value > 0.5 and "people grade count as right" in result.finding


def test_no_candidate_grades_by_the_system(workspace):
    truth, judges, topic = specialists()
    system = np.where(truth == "pass", "ours", "theirs")
    store(workspace, truth, {"cheap": judges["cheap"]}, fields={"System": system, "topic": topic})

    result = improve(workspace)

    assert min(it.results[0].errors for it in result.candidates) > 0.15
    assert any("grades by System" in note for note in result.notes)


def test_a_cascade_calls_the_second_judge_only_where_the_first_is_unsure(workspace):
    truth, judges, scores = scored(failing=0.5, gap=3, cut=1.5)
    store(workspace, truth, judges | {"dear": truth}, scores=scores)

    result = improve(workspace, first="cheap", only=["cascade"])

    assert result.candidates[0].kind == "cascade" and result.candidates[0].calls < 1.6
    labels, verdicts, _ = held_out(workspace)
    assert (labels != verdicts).mean() < 0.02


def test_a_cascade_starts_with_the_judge_whose_endpoint_is_cheaper(workspace, home):
    """`cheap` errs only on the topic a, so it passes those items on to `dear`."""

    def verdict(request):
        wrong = request.body["model"] == "small" and number(request) % 4 == 0
        return "pass" if (honest(request) == "pass") != wrong else "fail"

    judges = {
        "cheap": {"endpoint": "low", "model": "small"},
        "dear": {"endpoint": "high", "model": "large"},
    }
    with JudgeServer(verdict) as server:
        server.configure(home, "low", price={"input": 1, "output": 1})
        server.configure(home, "high", price={"input": 10, "output": 10})
        store_set(workspace, 160, judges=judges, holdout=0.3)
        with pytest.raises(InputError, match="Grade them with `judgeops judge run"):
            improve(workspace)
        for judge in judges:
            run_judge(workspace, OPERATOR, "tickets", judge)
        calls = len(server.requests)

        result = improve(workspace)

        assert len(server.requests) == calls
    best, alone = result.candidates[0], next(it for it in result.candidates if it.kind == "judge")
    assert result.configuration.combination.stages[0].members == ("cheap",)
    assert (best.kind, best.results[0].errors, alone.description) == ("cascade", 0, "dear")
    assert best.dollars == pytest.approx(alone.dollars * (0.1 + best.calls - 1), rel=0.02)
    assert result.next_action.kind == "grade"


def test_neither_the_holdout_nor_an_evaluation_judge_affects_the_result(workspace):
    """With unequal sampling and a retired round, since both make the weights read more."""
    truth, judges, topic = specialists()
    rng = np.random.default_rng(2)
    scores, labelled = rng.random(SIZE), rng.random(SIZE) < np.where(topic == "a", 0.7, 0.4)
    judges["sealed"] = rng.choice(BINARY, SIZE)
    options = {"fields": {"topic": topic}, "labelled": labelled}
    store(workspace, truth, judges, scores={"cheap": scores}, **options)
    order = RoundOrder(labels=40, split="holdout", overlap=0, seed=1)
    drawn = draw_round(workspace, OPERATOR, "tickets", order).items
    add(workspace, labels=[Label(it, "correct", "rater-1", truth[int(it[1:])]) for it in drawn])
    retire_round(workspace, OPERATOR, "tickets", "calibration/1")
    request = {"people": 0.1, "first": "cheap", "save_as": None}
    before, held_before = improve(workspace, DEVELOPER, **request), held_out(workspace, "cheap")

    held = open_pool(workspace, "tickets").holdout
    flipped = {
        name: np.where(held, BINARY[1 * (values == "pass")], values)
        for name, values in (judges | {"people": truth}).items()
    }
    flipped["sealed"], scores = rng.choice(BINARY, SIZE), np.where(held, 1 - scores, scores)
    changed = simulated(flipped.pop("people"), flipped, scores={"cheap": scores}, **options)
    add(workspace, labels=changed.labels, verdicts=changed.verdicts)

    labels, verdicts, _ = held_out(workspace, "cheap")
    assert (labels != held_before[0])[labels >= 0].all() and (verdicts != held_before[1]).all()
    assert before.configuration and improve(workspace, DEVELOPER, **request) == before


def test_no_judge_is_overwritten_by_accident(workspace):
    truth, judges, topic = specialists()
    store(workspace, truth, judges | {"sealed": truth}, fields={"topic": topic})
    assert improve(workspace, save_as=None).saved is None
    first = improve(workspace).configuration

    for name, asked in [("better", False), ("BETTER", True), ("dear", True), ("sealed", True)]:
        with pytest.raises(InputError, match="already has a judge"):
            improve(workspace, save_as=name, replace=asked, people=0.1)
    assert open_pool(workspace, "tickets").definition.judges["better"] == first

    second = improve(workspace, replace=True, people=0.1).configuration
    assert open_pool(workspace, "tickets").definition.judges["better"] == second != first


def test_bad_requests_are_refused(workspace):
    truth, judges, topic = specialists()
    contents = simulated(truth, judges | {"sealed": truth}, fields={"topic": topic})
    contents.verdicts = [
        it for n, it in enumerate(contents.verdicts) if it.judge != "dear" or n % 2
    ]
    import_contents(workspace, OPERATOR, contents)

    for options in ({"judge": "sealed"}, {"members": ["sealed"]}, {"first": "sealed"}):
        with pytest.raises(InputError, match="evaluation judge"):
            improve(workspace, **options)
    with pytest.raises(InputError, match=r"dear has graded \d+ of"):
        improve(workspace, members=["dear"])
    assert any("dear has graded" in note for note in improve(workspace, save_as=None).notes)
    with pytest.raises(ForbiddenError):
        improve(workspace, Actor("rater-1", "rater"))
    with pytest.raises(InputError, match="people"), judgeops.Client() as client:
        client.improve_judge("tickets", judge="cheap", people=20)


def test_a_numeric_scale_is_refused(workspace):
    numbers = np.arange(60).astype(str)
    criteria = {"correct": {"question": "How good?", "scale": "numeric", "range": [0, 100]}}
    store(workspace, numbers, {"cheap": numbers}, criteria=criteria)
    with pytest.raises(InputError, match="is numeric"):
        improve(workspace)


@pytest.mark.parametrize("tried", [False, True])
def test_a_table_without_a_tune_split_gets_a_step_that_works(cli, tmp_path, tried):
    truth, judges, topic = specialists()
    rows = map(",".join, zip(map(str, range(SIZE)), truth, *judges.values(), topic, strict=True))
    table = tmp_path / "grades.csv"
    table.write_text("\n".join(["id,human,cheap,dear,topic", *rows]))
    importing = ("import", table, "--human", "human", "--judge", "cheap", "--judge", "dear")
    cli(*importing, "--by", "topic")
    if tried:
        cli("check", "grades", "--judge", "cheap")

    first = answer(cli("judge", "improve", "grades", "--judge", "cheap", "--json"), 3)

    assert first["outcome"] == "too few labels"
    if tried:
        options = " ".join(re.findall("`(.*?)`", first["next_step"])).split()
        assert cli(*importing, "--by", "topic", *options).exit_code == 0
    else:
        assert cli(*suggested(first["next_step"]), "--yes").exit_code == 0
    name = "grades-split" if tried else "grades"
    printed = cli("judge", "improve", name, "--judge", "cheap", "--as", "v2").stdout
    assert "Saved v2: a logistic model of cheap and dear" in printed


def test_too_few_tune_labels_lead_to_a_round_on_tune(workspace, cli):
    truth, judges, _ = specialists()
    store(workspace, truth, judges, labelled=np.arange(SIZE) < 20)

    assert cli(*suggested(improve(workspace).next_step)).exit_code == 0

    assert improve(workspace).next_step == "Label the 100 tune items already drawn."


def test_an_unfit_judge_leads_to_a_better_one_over_http(workspace, cli, monkeypatch):
    truth, judges, topic = specialists()
    store(workspace, truth, judges, fields={"topic": topic})
    with serving(workspace) as url:
        monkeypatch.setenv("JUDGEOPS_URL", url)
        monkeypatch.setenv("JUDGEOPS_TOKEN", token(workspace, "lead"))
        result = answer(cli("check", "tickets", "--judge", "cheap", "--json"), 1)
        for _ in ("compare", "save", "check"):
            result = answer(cli(*suggested(result["next_step"]), "--json"))

    assert (result["judge"], result["status"]) == ("cheap-v2", "fit")


def test_a_rule_grades_with_the_imported_verdicts_that_come_with_the_outputs(
    workspace, cli, tmp_path
):
    truth, judges, topic = specialists()
    store(workspace, truth, judges, fields={"topic": topic})
    cli("judge", "improve", "tickets", "--judge", "cheap", "--as", "v2")
    truth, judges, topic = specialists(seed=1)
    new = pd.DataFrame({"topic": topic, **judges})[:30]
    new = new.assign(id=[f"n{n:02}" for n in range(30)], output=[f"text {n}" for n in range(30)])
    source, run = tmp_path / "new.csv", tmp_path / "run.csv"

    def graded(table):
        table.to_csv(source, index=False)
        return cli("grade", source, "--set", "tickets", "--judge", "v2", "--out", run)

    assert "in a column 'dear'" in graded(new.drop(columns="dear")).stderr
    assert "'maybe so'" in graded(new.assign(dear="maybe so")).stderr
    assert graded(new).exit_code == 0
    assert pd.read_csv(run).verdict.tolist() == truth[:30].tolist()


def test_a_rule_on_an_imported_score_says_that_it_needs_an_endpoint(workspace, cli, tmp_path):
    truth, judges, scores = scored(0.4, 4, 0)
    store(workspace, truth, judges, scores=scores)
    cli("judge", "add", "tickets", "--judge", "cut", "--member", "cheap", "--threshold", "2")
    (source := tmp_path / "new.csv").write_text("output,cheap\ntext,pass\n")
    options = ("--set", "tickets", "--judge", "cut", "--out", tmp_path / "run.csv", "--anyway")
    assert "Give that an endpoint" in cli("grade", source, *options).stderr


def test_a_phone_shows_every_figure_of_the_candidates(browser, workspace):
    truth, judges, topic = specialists()
    store(workspace, truth, judges, fields={"topic": topic})
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "developer")
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto("/sets/tickets/improve")
        page.get_by_role("button", name="Only compare").click()
        table = page.get_by_role("group", name="Candidates, the best first")
        assert table.evaluate("table => table.scrollWidth <= table.clientWidth")
        page.context.close()


def test_a_score_on_which_low_is_good_gets_a_threshold_in_its_own_units(workspace):
    truth, judges, scores = scored(0.4, 4, 0)
    toxicity = 50 - 10 * scores["cheap"]
    contents = simulated(truth, judges, scores={"cheap": toxicity})
    for verdict in contents.verdicts:
        verdict.reading = "pass if <= 50"
    import_contents(workspace, OPERATOR, contents)
    result = improve(workspace, only="threshold")
    (curve,), tune = result.curves, ~open_pool(workspace, "tickets").holdout
    assert curve.auc == pytest.approx(
        roc_auc_score(truth[tune] == "fail", toxicity[tune]), abs=1e-5
    )
    assert curve.lower_passes and curve.points[0].threshold < curve.points[-1].threshold
    threshold = result.configuration.combination.stages[0].threshold
    assert threshold == pytest.approx(30, abs=5)
    assert np.array_equal(held_out(workspace)[1] == 0, toxicity[~tune] <= threshold)


def test_an_imported_confidence_guides_referral_and_gets_no_curve(workspace):
    rng = np.random.default_rng(0)
    fails, confidence = rng.random(SIZE) < 0.5, rng.uniform(0.5, 1, SIZE).round(3)
    wrong = (confidence < 0.58) & (rng.random(SIZE) < 0.5)
    store(
        workspace,
        BINARY[1 * fails],
        {"cheap": BINARY[1 * (fails ^ wrong)]},
        scores={"cheap": confidence},
    )
    assert improve(workspace, people=0.2).curves == []
    labels, verdicts, referred = held_out(workspace)
    assert referred[labels != verdicts].mean() > 0.9


def test_a_model_may_read_a_field_of_the_task_and_none_that_follows_the_label(workspace):
    """Four outputs answer each question. `cheap` is mostly wrong about poems."""
    rng = np.random.default_rng(0)
    fails, poem = rng.random(SIZE) < 0.5, np.arange(SIZE) // 4 % 3 == 0
    wrong = rng.random(SIZE) < np.where(poem, 0.9, 0.1)
    fields = {"genre": np.where(poem, "poem", "prose"), "audit": BINARY[1 * fails]}
    fields |= {"system": np.where(poem, "s1", np.array(["s1", "s2"])[np.arange(SIZE) % 2])}
    fields |= {"patchy": np.where(poem, "poem", "")}
    contents = simulated(
        BINARY[1 * fails], {"cheap": BINARY[1 * (fails ^ wrong)]}, fields=fields, strata=[]
    )
    for n, item in enumerate(contents.items):
        item.family = f"q{n // 4}"
    import_contents(workspace, OPERATOR, contents)
    assert improve(workspace, strata_only=True).outcome == "no better"
    result = improve(workspace, DEVELOPER)
    assert result.configuration.combination.fields == ("genre",)
    assert not any(
        "audit" in it.description or "patchy" in it.description for it in result.candidates
    )
    assert any("needs that field" in note for note in result.notes)
    labels, verdicts, _ = held_out(workspace)
    assert (labels != verdicts).mean() < 0.15


def test_no_undeclared_field_is_read_where_it_could_be_a_copy_of_the_label(workspace):
    truth, judges, _ = specialists()
    store(workspace, truth, judges, fields={"audit": truth}, strata=[])
    assert not any("audit" in it.description for it in improve(workspace).candidates)
