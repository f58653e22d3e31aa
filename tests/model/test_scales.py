import re
from itertools import product
from pathlib import Path

import krippendorff
import pytest
from pydantic import ValidationError

import judgeops
from judgeops.judges.calls import Call
from judgeops.judges.prompts import Prompter
from judgeops.model.definition import Criterion
from judgeops.model.records import Item
from judgeops.model.scales import SCALES, Scale
from judgeops.model.verdicts import VerdictRowsBuilder, Verdicts, value_codes
from judgeops.sets.opening import stored_set
from tests.support.calibration import answer
from tests.support.rating import Rater, draw, stored_labels


def criterion_of(name, **stated):
    if SCALES[name].continuous:
        return Criterion(question="How is it?", scale=name, range=(0, 10), **stated)
    values = () if SCALES[name].fixed_values else ("low", "mid", "high")
    return Criterion(question="How is it?", scale=name, values=values, **stated)


@pytest.mark.parametrize(
    ("name", "rubric"),
    [
        ("binary", "d71ba7459d8c1ef4"),
        ("pairwise", "978495aaf31c33a6"),
        ("ordinal", "3e79baebc9f912d7"),
        ("nominal", "29712ca2e099923e"),
    ],
)
def test_a_rubrics_hash_is_that_of_earlier_releases(name, rubric):
    assert criterion_of(name).rubric == rubric


def test_an_unknown_scale_is_refused_with_the_choices():
    with pytest.raises(ValidationError, match="no scale 'stars'; use 'binary', 'pairwise'"):
        Criterion(question="How is it?", scale="stars", values=("1", "2"))


@pytest.mark.parametrize("name", [name for name in SCALES if not SCALES[name].continuous])
def test_arrays_merge_two_orders_as_the_scale_does(name):
    scale, builder = criterion_of(name).answer_scale, VerdictRowsBuilder()
    codes = value_codes(scale)
    pairs = list(product(codes, repeat=2))
    for position, (ab, ba) in enumerate(pairs):
        builder.add(position, codes[ba], "ba", 1, None)
        builder.add(position, codes[ab], "ab", 1, None)
        builder.add(position, 0, "ab", 2, None)
    merged = Verdicts.of(builder.rows(), len(pairs), scale).values
    assert merged.tolist() == [codes[scale.merge_orders(pair)] for pair in pairs]


def test_contradicting_orders_are_a_tie_only_where_the_scale_has_one():
    merge = criterion_of("pairwise").answer_scale.merge_orders
    assert [merge("aa"), merge("ab"), merge(["a", None])] == ["a", "tie", None]
    assert criterion_of("binary").answer_scale.merge_orders(["pass", "fail"]) is None


def test_no_other_module_branches_on_a_scales_name():
    names = "|".join(SCALES)
    branch = re.compile(rf"""["']({names})["']|(==|!=) \(?({names.title()})\.name""")
    root = Path(judgeops.__file__).parents[1]
    offenders = [
        f"{path.relative_to(root)}: {line.strip()}"
        for package in ("judgeops", "labeling_ui")
        for path in (root / package).rglob("*")
        # `stats` knows no scales. There, these words are Krippendorff's levels of measurement.
        if path.suffix in (".py", ".html", ".js") and path.parent.name != "scales"
        if path.parent.name != "stats"
        for line in path.read_text().splitlines()
        if branch.search(line)
    ]
    assert offenders == []


class TrafficLight(Scale):
    """A made-up scale on which the strictest rater decides."""

    name = "light"
    title = "Red, amber or green"
    instruction = "Answer with a colour: {values}."
    fixed_values = ("red", "amber", "green")
    default_passing = ("green",)
    default_criterion = "safe"
    default_question = "Is it safe to send?"
    spellings = {"stop": "red", "go": "green"}
    ordered = True
    alpha_level = "ordinal"
    figures = (*Scale.figures, "weighted_kappa")
    choices = ("Stop", "Careful", "Go")

    def combine(self, answers):
        return min(filter(None, answers), key=self.values.index, default=None)


@pytest.fixture
def lights(monkeypatch, tmp_path):
    """Two raters' answers and a judge's, and ten items that nobody has labelled."""
    monkeypatch.setitem(SCALES, TrafficLight.name, TrafficLight)
    answers = ["go,green,GO"] * 20 + ["stop,red,red"] * 10 + ["green,amber,green"] * 10
    answers += [",,green"] * 10
    lines = [f"question {n},answer {n},{row}" for n, row in enumerate(answers)]
    (tmp_path / "lights.csv").write_text("\n".join(["input,output,ann,bob,judge", *lines]))
    return tmp_path / "lights.csv"


def test_a_new_scale_is_read_and_reported(lights):
    report = judgeops.calibrate(lights, human=["ann", "bob"], judge="judge", scale="light")
    row = report.result("judge", "safe")
    assert report.criteria["safe"].question == "Is it safe to send?"
    assert row.confusion.counts == [[10, 0, 0], [0, 0, 10], [0, 0, 20]]
    assert (row.false_pass.count, row.false_pass.of) == (10, 20)
    assert row.weighted_kappa.value > row.kappa.value
    ratings = [[2] * 20 + [0] * 10 + [2] * 10, [2] * 20 + [0] * 10 + [1] * 10]
    expected = krippendorff.alpha(ratings, level_of_measurement="ordinal")
    assert report.raters[0].alpha.value == pytest.approx(expected)


def test_a_new_scale_is_stored_rated_exported_and_judged(lights, workspace, cli, tmp_path):
    folder = tmp_path / "tickets"
    folder.mkdir()
    (folder / "set.toml").write_text(
        'holdout = 0\n[criteria.safe]\nquestion = "Is it safe?"\nscale = "light"\n'
    )
    assert cli("import", folder).exit_code == 0
    columns = ["--human", "ann", "--human", "bob", "--judge", "judge"]
    imported = cli("import", lights, "--set", "tickets", *columns)
    assert imported.exit_code == 0, imported.output
    assert answer(cli("report", "tickets", "--json"))["results"][0]["labelled"] == 40

    draw(workspace, 5, split="tune")
    rater = Rater(workspace, "cat")
    card = rater.take()
    assert card.questions[0].choices == ["Stop", "Careful", "Go"]
    rater.answer(card, 1)
    assert [label.value for label in stored_labels(workspace) if label.rater == "cat"] == ["amber"]

    assert cli("export", "tickets", tmp_path / "copy").exit_code == 0
    assert judgeops.calibrate(tmp_path / "copy").result().labelled == 41

    criterion = stored_set(workspace, "tickets").definition.criteria["safe"]
    prompt = Prompter(None).prompt(Call(Item("i"), "safe"), criterion)
    assert 'Answer with a colour: ["red", "amber", "green"].' in prompt.system
