"""The bundled data matches its generator and shows what the demo says it shows."""

import csv
import json
import tomllib
from collections import Counter

import pytest

from calibration_sets import DEMO, STARTER_CASES
from calibration_sets.build import formats
from calibration_sets.build.graders import grade_by_overlap
from calibration_sets.build.items import TASK_TYPES, generate_items
from calibration_sets.build.raters import label_incidents, simulate_labels

ITEMS = generate_items()
STRATA = [kind.name for kind in TASK_TYPES]
WEAK_STRATUM = "change_request"


def read(name: str) -> str:
    return (DEMO / name).read_text(encoding="utf-8")


def rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(read(name).splitlines()))


def verdicts_of(judge: str) -> dict[str, str]:
    return {row["item_id"]: row["verdict"] for row in rows("verdicts.csv") if row["judge"] == judge}


def confusion(judge: str, stratum: str | None = None) -> Counter[tuple[str, str]]:
    """Count (reference label, verdict) pairs. An adjudication is its item's last row."""
    labels = {row["item_id"]: row["label"] for row in rows("labels.csv")}
    verdicts = verdicts_of(judge)
    return Counter(
        (labels[item.id], verdicts[item.id])
        for item in ITEMS
        if item.id in labels and stratum in (None, item.task_type)
    )


def false_pass(table: Counter[tuple[str, str]]) -> float:
    return table["fail", "pass"] / (table["fail", "pass"] + table["fail", "fail"])


def agreement(table: Counter[tuple[str, str]]) -> float:
    return (table["pass", "pass"] + table["fail", "fail"]) / table.total()


def test_generator_reproduces_the_items() -> None:
    assert formats.items_jsonl(ITEMS).splitlines() == read("items.jsonl").splitlines()


@pytest.mark.parametrize(
    ("name", "simulate"), [("labels.csv", simulate_labels), ("incidents.csv", label_incidents)]
)
def test_generator_reproduces_the_labels(name, simulate) -> None:
    rebuilt = formats.labels_csv(simulate(ITEMS))
    assert rebuilt.splitlines() == read(name).splitlines()


def test_string_rule_reproduces_its_verdicts() -> None:
    rebuilt = formats.verdicts_csv({"word-overlap": grade_by_overlap(ITEMS)})
    recorded = [row for row in rows("verdicts.csv") if row["judge"] == "word-overlap"]
    assert list(csv.DictReader(rebuilt.splitlines())) == recorded


def test_every_declared_judge_graded_every_item() -> None:
    judges = tomllib.loads(read("set.toml"))["judges"]
    assert Counter((row["judge"], row["item_id"]) for row in rows("verdicts.csv")) == Counter(
        (judge, item.id) for judge in judges for item in ITEMS
    )


@pytest.mark.parametrize("name", ["verdicts.csv", "upgrade.csv"])
def test_verdicts_follow_their_scores(name: str) -> None:
    for row in rows(name):
        # A score that was rounded to 0.5 may have been on either side of it.
        if row["score"] and float(row["score"]) != 0.5:
            assert (row["verdict"] == "pass") == (float(row["score"]) > 0.5)


def test_raters_and_systems_are_named_as_simulated() -> None:
    names = {row["rater"] for row in rows("labels.csv")} | {item.system for item in ITEMS}
    assert all(name.startswith("simulated-") for name in names)


def test_flan_looks_good_overall() -> None:
    table = confusion("flan-t5-base")
    assert agreement(table) > 0.85
    assert false_pass(table) < 0.15


@pytest.mark.parametrize("stratum", STRATA)
def test_flan_passes_wrong_answers_only_in_the_weak_stratum(stratum: str) -> None:
    rate = false_pass(confusion("flan-t5-base", stratum))
    assert rate > 0.45 if stratum == WEAK_STRATUM else rate < 0.1


@pytest.mark.parametrize("stratum", STRATA)
def test_evaluation_judge_is_accurate_on_both_classes(stratum: str) -> None:
    table = confusion("bart-mnli", stratum)
    assert min(table["pass", "pass"], table["fail", "fail"]) >= 35
    assert agreement(table) > 0.95


def test_upgrade_changes_enough_verdicts_to_be_caught() -> None:
    before = verdicts_of("flan-t5-base")
    after = {row["item_id"]: row["verdict"] for row in rows("upgrade.csv")}
    assert after.keys() == before.keys()
    assert sum(after[key] != before[key] for key in before) > 0.1 * len(before)


def test_starter_cases_cover_each_kind_both_ways() -> None:
    cases = [json.loads(line) for line in STARTER_CASES.read_text(encoding="utf-8").splitlines()]
    kinds = ["paraphrase", "other_valid_remedy", "right_without_evidence", "broken_constraint"]
    assert len({case["id"] for case in cases}) == len(cases)
    assert {(case["kind"], case["expected"]) for case in cases} == {
        (kind, expected) for kind in kinds for expected in ("pass", "fail")
    }
    for case in cases:
        assert case["labelled_by"] == "model-labelled"
        assert all(case[field] for field in ("input", "output", "reference", "why"))
