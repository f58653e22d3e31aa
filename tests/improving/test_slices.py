import json
import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.stats import fisher_exact

import judgeops
from judgeops.access import OPERATOR
from judgeops.errors import ForbiddenError, InputError, NotFoundError
from judgeops.files.folder.reading import read_folder
from judgeops.holdout.strata import stratify
from judgeops.improving.slices import find_errors, search_pool
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.stats.slices import slice_p_values
from tests.support.judged_sets import DEVELOPER
from tests.support.power import assert_error_rate
from tests.support.slices import passes_long_answers, simulated

LONG = "output:longer-than:70"


def p_value(table, copies=1):
    cell = np.repeat(np.arange(4), np.ravel(table) * copies)
    families, weights = np.arange(len(cell)) // copies, np.full(len(cell), 2.5)
    return slice_p_values(csr_array([cell < 2]), cell % 2 == 0, weights, families)[0]


@pytest.mark.parametrize(
    "table", [[[9, 4], [20, 170]], [[5, 0], [0, 5]], [[90, 300], [1, 40]], [[400, 600], [3, 9]]]
)
def test_the_test_is_fishers_and_counts_copies_once(table):
    expected = fisher_exact(table, alternative="greater").pvalue
    assert p_value(table) == pytest.approx(expected, rel=0.02)
    assert p_value(table, copies=6) == pytest.approx(expected, rel=0.02)


def favours_passes_in_one_topic(item, verdict):
    return 1 if (item.fields["topic"], verdict) == ("a", "pass") else 0.25


@pytest.mark.parametrize(
    "design",
    [{"families": 60, "copies": 4}, {"families": 400, "labelled": favours_passes_in_one_topic}],
)
def test_errors_that_are_alike_everywhere_give_no_finding(design):
    rng = np.random.default_rng(1)

    def finds_something():
        return bool(search_pool(pool_of(simulated(rng, lambda *_: 0.25, **design)), "cheap").slices)

    assert_error_rate(finds_something, faulty=0.15)


def test_two_causes_are_told_apart_though_their_errors_cancel():
    def chance(item, is_good):
        has_word, is_mail = "word7" in item.output.split(), item.fields["channel"] == "mail"
        return 0.7 if (is_mail if is_good else has_word) else 0.05 if is_mail else 0.1

    made = simulated(np.random.default_rng(2), chance, families=800)
    found = search_pool(pool_of(made), "cheap").slices
    assert {(it.kind, *it.stratum.items()) for it in found} == {
        ("false_pass", ("output:has-word:word7", "yes")),
        ("false_failure", ("channel", "mail")),
    }
    (word,) = (it for it in found if it.kind == "false_pass")
    verdicts = [
        verdict.value
        for item, label, verdict in zip(made.items, made.labels, made.verdicts, strict=True)
        if label.value == "fail" and "word7" in item.output.split()
    ]
    assert (word.inside.count, word.inside.of) == (verdicts.count("pass"), len(verdicts))
    assert all("word7" in example.output and example.label == "fail" for example in word.examples)
    shuffled = replace(made, items=made.items[::-1])
    assert search_pool(pool_of(shuffled), "cheap").slices == found


def test_notes_are_searched_unless_a_verdict_prompted_them():
    made = simulated(np.random.default_rng(3), lambda *_: 0.2)
    for label, verdict in zip(made.labels, made.verdicts, strict=True):
        label.note = "Invents a source" if (label.value, verdict.value) == ("fail", "pass") else ""
    (found,) = search_pool(pool_of(made), "cheap").slices
    assert (found.source, found.stratum) == ("note", None)
    assert "cannot be a stratum" in found.advice
    picked = [replace(label, kind="picked", rater="other") for label in made.labels]
    made.labels = [replace(label, note="") for label in made.labels] + picked
    assert search_pool(pool_of(made), "cheap").slices == []


@pytest.mark.parametrize("holdout", [1, 0.7])
def test_text_davinci_passes_long_wrong_answers_on_nq301(public_sets, holdout):
    made = read_folder(public_sets / "nq301")
    made.definition = made.definition.model_copy(update={"strata": (), "holdout": holdout})
    made.items = [replace(item, fields={}) for item in made.items]
    finding = search_pool(pool_of(made), "text-davinci-003").finding
    assert "passes wrong answers more often where the output is longer than" in finding


def test_neither_the_holdout_nor_an_evaluation_judge_is_read(workspace):
    made = passes_long_answers(900, holdout=0.5)
    import_contents(workspace, OPERATOR, made)
    found = find_errors(workspace, DEVELOPER, "tickets", "cheap")
    for position in np.flatnonzero(open_pool(workspace, "tickets").holdout):
        made.labels[position].value, made.items[position].output = "fail", "secret " * 90
    import_contents(workspace, OPERATOR, made, name="changed")
    other = find_errors(workspace, DEVELOPER, "changed", "cheap")
    assert found.slices
    assert str(other.to_dict()).replace("changed", "tickets") == str(found.to_dict())
    with pytest.raises(InputError, match="evaluation judge"):
        find_errors(workspace, OPERATOR, "tickets", "sealed")


def test_the_suggested_command_makes_a_stratum_that_later_items_join(workspace, cli, tmp_path):
    made = passes_long_answers(900, holdout=0.5)
    import_contents(workspace, OPERATOR, made)
    printed = cli("judge", "errors", "tickets", "--judge", "cheap").stdout
    command = shlex.split(re.search(r"`judgeops (stratify.*?)`", printed, re.DOTALL)[1])
    assert cli(*command).exit_code == cli(*command).exit_code == 0
    field, cut = command[-1], int(command[-1].split(":")[-1])
    later = [Item("short", "q", "x" * cut, fields={field: "yes"}), Item("long", "r", "x" * 999)]
    import_contents(workspace, OPERATOR, Contents(made.definition, later, declared=False))
    assert cli("export", "tickets", tmp_path / "copy").exit_code == 0
    assert cli("import", tmp_path / "copy", "--set", "copy").exit_code == 0
    for name in ("tickets", "copy"):
        pool = open_pool(workspace, name)
        assert pool.definition.strata == ("topic", field)
        is_long = [len(item.output) > cut for item in pool.items(range(pool.size))]
        assert pool.field(field).equals("yes").tolist() == is_long
    check = json.loads(cli("check", "tickets", "--judge", "cheap", "--json").stdout)
    assert {field: "yes"} in [it["stratum"] for it in check["limits"] if it["outcome"] == "broken"]
    assert find_errors(workspace, OPERATOR, "tickets", "cheap").slices[0].declared
    assert stratify(workspace, OPERATOR, "tickets", field, remove=True).strata == ["topic"]


def test_only_a_lead_cuts_the_holdout_and_never_around_a_few_items(workspace):
    made = passes_long_answers(100, holdout=1)
    made.items[0].output = "x" * 71
    made.items[1:] = [item for item in made.items[1:] if len(item.output) != 71]
    import_contents(workspace, OPERATOR, replace(made, labels=made.labels[:1], verdicts=()))
    import_contents(workspace, OPERATOR, passes_long_answers(200, start=100, holdout=1))
    with pytest.raises(ForbiddenError):
        stratify(workspace, DEVELOPER, "tickets", LONG)
    with pytest.raises(NotFoundError, match="No item has a field"):
        judgeops.calibrate("tickets", by=LONG, split="tune")
    with pytest.raises(NotFoundError, match="longer-than:200"):
        stratify(workspace, OPERATOR, "tickets", "output:longer-than:many")
    stratify(workspace, OPERATOR, "tickets", LONG)
    with pytest.raises(InputError, match="work out"):
        stratify(workspace, OPERATOR, "tickets", "output:longer-than:71")


def test_a_table_is_searched_whole_and_takes_the_stratum_from_by():
    made = passes_long_answers()
    table = pd.DataFrame(
        {"prompt": item.input, "response": item.output, "me": label.value, "bot": verdict.value}
        for item, label, verdict in zip(made.items, made.labels, made.verdicts, strict=True)
    )
    found = judgeops.find_errors(table, "me", "bot").slices[0]
    row = judgeops.calibrate(table, "me", "bot", by=list(found.stratum)).result(**found.stratum)
    assert (row.false_pass.count, row.false_pass.of) == (found.inside.count, found.inside.of)
