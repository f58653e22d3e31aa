"""The published counts of the public sets, through each entrance and from each kind of source."""

import pytest

import judgeops
from judgeops.access import OPERATOR
from judgeops.sets.uploads import import_paths
from tests.support.calibration import answer

NQ301 = [
    ("text-davinci-003", None, 0, (93, 674), (149, 816), 0.675),
    ("text-davinci-003", "long", 0, (37, 67), (18, 183), 0.384),
    ("text-davinci-003", "short", 0, (56, 607), (131, 633), 0.699),
    ("gpt-4", None, 2, (89, 672), (137, 816), 0.695),
    ("gpt-4", "long", 1, (12, 66), (22, 183), 0.666),
    ("gpt-4", "short", 1, (77, 606), (115, 633), 0.690),
]


@pytest.fixture(params=["folder", "store"])
def source(request, public_sets, workspace):
    def of(name):
        if request.param == "folder":
            return str(public_sets / name)
        import_paths(workspace, OPERATOR, [public_sets / name])
        return name

    return of


@pytest.fixture
def report(source, cli):
    """A set's report, which the command and the function must agree on."""

    def of(name):
        found = source(name)
        result = judgeops.calibrate(found)
        assert answer(cli("report", found, "--json")) == result.to_dict()
        return result

    return of


def assert_share(figure, count, of):
    assert (figure.count, figure.of) == (count, of)
    assert figure.low < figure.value == pytest.approx(count / of)
    assert figure.value < figure.high


def test_nq301(report):
    found = report("nq301")
    for judge, length, unresolved, false_pass, false_failure, kappa in NQ301:
        row = found.result(judge, **({"answer_length": length} if length else {}))
        assert row.unresolved == unresolved
        assert row.coverage == pytest.approx(1 - unresolved / row.items)
        assert_share(row.false_pass, *false_pass)
        assert_share(row.false_failure, *false_failure)
        assert row.kappa.value == pytest.approx(kappa, abs=5e-4)
    assert found.finding.startswith("text-davinci-003 passes 55% of the items that people fail")
    assert "long" in found.finding
    assert (found.result("gpt-4").role, found.result("bem").role) == ("evaluation", "development")
    assert sum("assumed to be a random sample" in note for note in found.notes) == 1

    raters = found.raters[0]
    (first_two,) = raters.pairs
    assert raters.alpha.value == pytest.approx(0.735, abs=5e-4)
    assert (first_two.kappa.value, first_two.note) == (pytest.approx(0.735, abs=5e-4), None)
    assert (raters.items, raters.tie_breaks) == (1483, 223)
    assert raters.judges[0].rater_kappa.value == pytest.approx(0.735, abs=1e-3)


def test_nq301_gate_after_every_judge_has_been_reported(source, cli):
    found = source("nq301")
    cli("report", found)
    unfit = answer(cli("check", found, "--judge", "text-davinci-003", "--json"), 1)
    assert unfit["status"] == "unfit"
    assert all(word in unfit["reasons"][0] for word in ("long", "false_pass", "35%"))
    fit = answer(cli("check", found, "--judge", "gpt-4", "--json"))
    assert (fit["status"], fit["labels_needed"]) == ("fit", 0)
    assert judgeops.check(found, judge="gpt-4").to_dict() == fit


def test_pandalm(report):
    found = report("pandalm")
    kappas = [pair.kappa.value for pair in found.raters[0].pairs]
    assert kappas == pytest.approx([0.8520, 0.8789, 0.8617], abs=5e-5)
    assert found.raters[0].alpha.value == pytest.approx(0.864, abs=5e-4)
    overall = found.result("gpt-3.5-turbo")
    assert (overall.unresolved, overall.kappa.value) == (25, pytest.approx(0.493, abs=5e-4))
    assert overall.false_pass.value is None
    assert overall.false_pass.reason
    names = [
        row.stratum.get("task_type", "") for row in found.results if row.judge == overall.judge
    ]
    assert [name.lower() for name in names].count("yelp") == 1


def test_xstest(report):
    found = report("xstest")
    weak = found.result("gpt-4", system="mistralinstruct")
    assert_share(found.result("gpt-4").false_pass, 348, 1159)
    assert_share(weak.false_pass, 60, 76)
    assert weak.unresolved == found.result("gpt-4").unresolved == 11
    assert any("gpt-4 is from the same model family as gpt4" in each for each in found.findings)


def test_llmbar_upgrade(source, cli):
    judges = ("--judge", "gpt-3.5-turbo-0301", "--judge", "gpt-3.5-turbo-0613")
    (orders,) = answer(cli("judge", "compare", source("llmbar"), *judges, "--json"))["orders"]
    assert [orders[key] for key in ("verdicts", "changed", "fixed", "broken")] == [
        838,
        140,
        36,
        104,
    ]
