"""One entry in the registry is all that a new tool needs."""

import io

import pytest

import judgeops
from judgeops.files import importers
from judgeops.files.importers.attempts import TaskAttempt
from judgeops.files.importers.tool_file import GradedOutput, Importer, ToolAnswer, ToolFile
from judgeops.files.runs import read_run
from judgeops.sets.opening import open_pool
from tests.support.files import saved
from tests.support.web import client

QUIZ = "quiz,asked,replied,marker,teacher\n" + "".join(
    f"q{n},{n}+{n}?,{2 * n},{n % 4 > 0},{n % 2 > 0}\n" for n in range(8)
)


def read_quiz(source):
    outputs = []
    for row in source.table:
        task, texts = row.text("quiz"), (row.text("asked"), row.text("replied"), None)
        item = TaskAttempt(row.origin, task, 1, "pupil", family=task).item(texts, {})
        verdict, label = (
            ToolAnswer("right", name, row.text(name)) for name in ("marker", "teacher")
        )
        outputs.append(GradedOutput(item, [verdict], [label]))
    return ToolFile(source.file.name, outputs)


@pytest.fixture
def quiz(monkeypatch, tmp_path):
    entry = Importer("a quiz", lambda source: "quiz" in source.table.columns, read_quiz, True)
    monkeypatch.setattr(importers, "IMPORTERS", (*importers.IMPORTERS, entry))
    return saved(tmp_path / "quiz.csv", QUIZ)


def test_a_new_tool_is_reported_on_and_imported(quiz, cli, workspace):
    assert "marker" in str(judgeops.calibrate(quiz).to_dict())
    cli("import", quiz)
    pool = open_pool(workspace, "quiz")
    assert (pool.size, pool.labels["right"].raters) == (8, ("teacher",))
    assert [version.judge for version in pool.versions] == ["marker"]


def test_a_new_tool_is_read_as_a_run(quiz):
    assert [row.score for row in read_run(quiz).judgments] == [0, 1, 1, 1] * 2


def test_a_new_tool_has_a_preview_on_the_upload_page(quiz, workspace):
    form = {"file": (io.BytesIO(quiz.read_bytes()), quiz.name)}
    page = client(workspace, "lead").post("/uploads/preview", data=form).text
    assert "Read as a quiz, with 8 rows" in page
    assert 'name="criterion"' in page
