import doctest
import subprocess
import sys

import pandas as pd
import pytest

import judgeops
from judgeops import _api
from judgeops.testing import assert_fit
from tests.support.calibration import GOOD, rows, store

COLUMNS = {"human": "human", "judge": "judge"}


def test_every_exported_name_exists_and_no_other():
    assert {"calibrate", "check", "Report", "Check", "JudgeopsError"} <= set(judgeops.__all__)
    assert {"score", "compare", "Score", "RunComparison"} <= set(judgeops.__all__)
    assert dir(judgeops) == sorted(judgeops._EXPORTS) == sorted(judgeops.__all__)
    assert [getattr(judgeops, name).__name__ for name in judgeops.__all__] == judgeops.__all__
    assert not hasattr(judgeops, "open_source")


def test_the_docstrings_example_runs():
    assert doctest.testmod(_api) == (0, 2)


def test_a_path_a_dataframe_and_dicts_give_the_same_figures(tmp_path):
    table = rows(30, 30, 2, 4)
    pd.DataFrame(table).to_csv(tmp_path / "t.csv", index=False)
    sources = (table, pd.DataFrame(table), tmp_path / "t.csv", str(tmp_path / "t.csv"))
    first, *others = (judgeops.calibrate(each, **COLUMNS).result() for each in sources)
    for other in others:
        assert (other.false_pass, other.kappa) == (first.false_pass, first.kappa)


def test_a_report_on_a_file_loads_no_database_and_writes_nothing(home):
    code = (
        "import sys, judgeops; assert 'numpy' not in sys.modules; "
        f"judgeops.calibrate({rows(2, 2)}, **{COLUMNS}); "
        f"judgeops.check({rows(2, 2)}, **{COLUMNS}); "
        "heavy = {'sqlalchemy', 'sklearn', 'scipy.stats', 'flask', 'httpx'}; "
        "print(sorted(heavy & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
    assert not home.exists()


def test_assert_fit_refuses_anything_else():
    assert assert_fit(rows(**GOOD), **COLUMNS).status == "fit"
    with pytest.raises(AssertionError, match=r"(?s)undecided.*more labels"):
        assert_fit(rows(5, 5), **COLUMNS)


def test_a_check_is_true_only_if_the_judge_is_fit(workspace):
    tables = {"fit": rows(**GOOD), "unfit": rows(50, 50, 0, 40), "undecided": rows(5, 5)}
    checks = [judgeops.check(table, **COLUMNS) for table in tables.values()]
    store(workspace, rows(**GOOD))
    store(workspace, [], configured={"cheap": {"model": "another"}})
    checks.append(judgeops.check("tickets", judge="cheap"))
    assert [check.status for check in checks] == [*tables, "stale"]
    assert [bool(check) for check in checks] == [True, False, False, False]


def test_require_fit_stops_a_pytest_run_before_its_tests(tmp_path):
    (tmp_path / "conftest.py").write_text(
        "from judgeops.testing import require_fit\n"
        f"def pytest_sessionstart(): require_fit({rows(50, 50, 0, 40)}, **{COLUMNS})\n"
    )
    (tmp_path / "test_eval.py").write_text("def test_it(): open('graded', 'w').close()\n")
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"is unfit" in done.stdout + done.stderr) == (1, True)
    assert not (tmp_path / "graded").exists()


def test_listing_the_commands_loads_no_heavy_library():
    code = (
        "import sys; from judgeops.cli.root import cli; cli(['--help'], standalone_mode=False); "
        "heavy = {'numpy', 'pydantic', 'sqlalchemy', 'flask', 'rich', 'httpx'}; "
        "print(sorted(heavy & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("\n[]\n")
