"""Reading decimals, from people and from judges."""

import json

import numpy as np
import pytest

import judgeops
from judgeops.errors import InputError
from judgeops.files.options import read_options
from judgeops.sets.opening import open_pool
from judgeops.sets.sources import open_files
from tests.support.files import csv_text, read, saved, values

PEOPLE = [1.33, 2, 2.67, 3.5, 4.25, 4.67]
JUDGE = [1.2, 2.5, 2.4, 3.9, 4, 5]


@pytest.fixture
def table(tmp_path):
    def save(human=PEOPLE, judge=JUDGE, name="table.csv", **columns):
        columns = {"id": range(len(human)), "human": human, "judge": judge, **columns}
        return saved(tmp_path / name, csv_text([columns, *zip(*columns.values(), strict=True)]))

    return save


def numbers_of(pool):
    ((name, labels),) = pool.labels.items()
    return labels.mean.tolist(), pool.verdicts(pool.version("judge", name)).numbers.tolist()


@pytest.mark.parametrize(
    ("people", "judge", "ends"),
    [
        (PEOPLE, JUDGE, (1, 5)),
        ([0.1, 0.5, 0.9], [0, 0.25, 1], (0, 1)),
        ([10, 55, 90], [0, 60, 85], (0, 100)),
        ([-0.5, 0, 0.7], [-0.9, 0.1, 0.2], (-1, 1)),
    ],
)
def test_columns_of_scores_are_a_numeric_scale(table, people, judge, ends):
    pool = open_files(table(people, judge))
    assert pool.definition.criteria["score"].range == ends
    assert numbers_of(pool) == (people, judge)


def test_decimal_commas_and_percentages(table):
    path = table(["7,5", "12,125", "85%", "NA"], ["7.50", "1e1", "error", "100"])
    contents = read(path, range=(0, 100))
    assert values(contents.labels) == ["7.5", "12.125", "85"]
    assert values(contents.verdicts) == ["7.5", "10", None, "100"]


@pytest.mark.parametrize("options", [{}, {"range": (0, 5000)}])
def test_a_comma_that_may_separate_thousands_is_refused(table, options):
    path = table(["120", "1,250", "870", "400"], ["150", "2,100", "800", "390"])
    with pytest.raises(InputError, match=r"row 3: '1,250' .*could be 1250 or 1.250"):
        open_files(path, read_options(**options))


def test_pass_and_fail_on_a_numeric_scale_are_sent_to_a_threshold(table):
    with pytest.raises(InputError, match=r"'pass' in 'human' is pass or fail.*--threshold"):
        open_files(table(["pass", "fail", "pass"], [0.9, 0.1, 0.7]), read_options(scale="numeric"))


@pytest.mark.parametrize("stray", [-1, 45, 999, "parse error"])
@pytest.mark.parametrize("options", [{}, {"scale": "numeric"}, {"range": (1, 5)}])
def test_a_stray_cell_is_named(table, stray, options):
    path = table([*PEOPLE, 3], [*JUDGE, stray])
    with pytest.raises(InputError, match=f"row 8: '{stray}'.*\n.*'{stray}': 'unresolved'"):
        open_files(path, read_options(**options))
    assert values(read(path, map={str(stray): "unresolved"}, **options).verdicts)[-1] is None


@pytest.mark.parametrize("scale", [None, "ordinal"])
def test_a_stray_word_among_grades_is_named(table, scale):
    with pytest.raises(InputError, match=r"row 7: 'parse_error' .*\n.*map={'parse_error'"):
        read(table([1, 2, 3, 4, 5, 3], [1, 2, 3, 4, 5, "parse_error"]), scale=scale)


def test_columns_on_two_ranges_are_not_compared(table):
    with pytest.raises(InputError, match=r"one column reaches 4.67 and another only 0.9"):
        read(table(judge=[0.1, 0.3, 0.4, 0.6, 0.8, 0.9]))


def test_direction_and_pass_mark(table):
    path = table(toxicity=PEOPLE)
    with pytest.raises(InputError, match=r"lower_is_better=\['toxicity'"):
        read(path, human="toxicity", pass_mark=2)
    with pytest.raises(InputError, match=r"lower_is_better=\['human'"):
        read(path, lower_is_better="judge")
    row = judgeops.calibrate(path, "toxicity", pass_mark=2.4, lower_is_better="toxicity").result()
    assert (row.false_pass.count, row.false_pass.of) == (1, 4)
    assert (row.false_failure.count, row.false_failure.of) == (1, 2)


def test_grades_keep_a_judges_decimals_and_refuse_peoples(table):
    assert numbers_of(open_files(table([1, 2, 3, 3, 4, 5])))[1] == JUDGE
    with pytest.raises(
        InputError, match=r"row 2: '1.33' in 'human' lies between .* --scale numeric"
    ):
        open_files(table(), read_options(values=list("12345")))


def test_numbers_survive_a_correction_and_an_export(table, cli, workspace, tmp_path):
    exact = [-0.1 - 0.2, 1e-7, 0.123456789012345, 2 / 3]
    path = table(exact, exact[::-1], input="abcd", output="efgh")
    assert cli("import", path, "--set", "s", "--range=-1,1", "--pass-mark", 0.5).exit_code == 0
    corrected = [*exact[:3], 0.6667]
    again = table(corrected, corrected[::-1], "new.csv", input="abcd", output="efgh")
    assert json.loads(cli("import", again, "--set", "s", "--json").stdout)["added"] == {
        "labels": 1,
        "verdicts": 1,
    }
    assert cli("export", "s", tmp_path / "out").exit_code == 0
    assert cli("import", tmp_path / "out", "--set", "copy").exit_code == 0
    for pool in (
        open_pool(workspace, "s"),
        open_pool(workspace, "copy"),
        open_files(tmp_path / "out"),
    ):
        assert numbers_of(pool) == (corrected, corrected[::-1])
        assert pool.definition.criteria["score"].pass_mark == 0.5


def test_a_range_may_be_widened_but_not_narrowed(table, cli, workspace, tmp_path):
    cli("import", table(input="abcdef", output="ghijkl"), "--set", "s")
    for ends, exit_code in [("[2, 5]", 2), ("[0, 10]", 0)]:
        text = f'name = "s"\n[criteria.score]\nquestion = "?"\nscale = "numeric"\nrange = {ends}\n'
        result = cli("import", saved(tmp_path / "set.toml", text), "--keep-labels")
        assert result.exit_code == exit_code, result.output
    assert numbers_of(open_pool(workspace, "s")) == (PEOPLE, JUDGE)


@pytest.mark.parametrize("threshold", [None, 0.5])
@pytest.mark.parametrize("lower", [(), ("judge",)])
def test_a_score_beside_pass_and_fail_is_higher_for_better(table, threshold, lower):
    scores = np.array([0.9, 0.7, 0.2, 0])
    path = table(["pass", "pass", "fail", "fail"], 1 - scores if lower else scores)
    pool = open_files(path, read_options(threshold=threshold, lower_is_better=lower))
    assert numbers_of(pool)[1] == pytest.approx(scores)


def test_a_forgotten_threshold_does_not_replace_a_judges_verdicts(table, cli, workspace):
    path = table([1, 1, 0, 0], [0.9, 0.7, 0.2, 0], input="abcd", output="efgh")
    assert cli("import", path, "--set", "s", "--threshold", 0.5).exit_code == 0
    assert cli("import", path, "--set", "s").exit_code == 0
    pool = open_pool(workspace, "s")
    [version] = pool.versions
    assert pool.verdicts(version).values.tolist() == [0, 0, 1, 1]


def test_whole_grades_may_run_from_worst_at_the_top(table, cli, workspace):
    path = table([1, 2, 3, 4, 5, 2], [1, 2, 4, 4, 5, 1.5])
    with pytest.raises(InputError, match=r"lower_is_better=\['human'"):
        open_files(path, read_options(lower_is_better="judge"))
    for _ in range(2):
        assert cli("import", path, "--lower-is-better", "human").exit_code == 0
    pool = open_pool(workspace, "table")
    assert pool.labels["grade"].scale.as_score([1, 5]).tolist() == [1, 0]
    assert numbers_of(pool) == ([1, 2, 3, 4, 5, 2], [1, 2, 4, 4, 5, 1.5])
