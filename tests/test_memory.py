"""Memory does not grow with the length of a set's texts. The benchmark has the full size."""

import shutil
import tracemalloc

import pytest

from benchmarks.speed.memory import write_set
from judgeops.model.records import batches
from judgeops.spool import Spool
from tests.support.judge_server import configure_endpoint

COUNT, SIZE = 60, 400_000
STORED = (
    "report {folder} --judge stored",
    "import {folder}",
    "import {folder}",
    "sample long --judge stored --split tune --labels 20",
    "report long --judge stored",
    "export long {home}/export",
    "backup {home}/backup.db",
)
CALLING = (
    "import {folder}",
    "judge run long --judge live",
    "judge probe long --judge live --probe formatting",
    "grade {folder}/items.jsonl --set long --judge live --anyway --out {home}/run.csv",
    "drift baseline long --judge live",
    "check long --judge live --run {folder}/items.jsonl",
)


def passes(*args, **kwargs):
    return "pass"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("judgeops.model.records.BATCH_BYTES", SIZE)
    monkeypatch.setattr("judgeops.judges.throttle.BACKLOG_BYTES", SIZE)
    monkeypatch.setattr("judgeops.spool.MEMORY_BYTES", SIZE)


def peak_bytes(cli, words):
    tracemalloc.start()
    try:
        done = cli(*words)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert done.exit_code in (0, 1, 3, 4), done.output
    return peak


@pytest.mark.parametrize(
    ("place", "commands"),
    [("output", STORED), ("context", STORED), ("rationale", STORED), ("output", CALLING)],
    ids=["outputs", "fields", "rationales", "calls"],
)
def test_no_command_holds_every_text(cli, home, tmp_path, place, commands):
    folder = tmp_path / "folder"

    def begin(size):
        for path in (folder, home):
            shutil.rmtree(path, ignore_errors=True)
        write_set(folder, place, COUNT, size)
        configure_endpoint(home, "local", api="python", function=f"{__name__}:passes")
        return [command.format(folder=folder, home=home).split() for command in commands]

    for words in begin(100):  # so that importing modules is not measured
        cli(*words)
    peaks = [(words[0], peak_bytes(cli, words)) for words in begin(SIZE)]
    assert not [(name, peak) for name, peak in peaks if peak > 0.75 * COUNT * SIZE]


def test_a_batch_ends_at_its_rows_or_its_bytes():
    sizes = [1, 1, 1, 1, SIZE - 1, 1, 5 * SIZE, 1]
    assert list(batches(sizes, int, 3)) == [[1, 1, 1], [1, SIZE - 1], [1, 5 * SIZE], [1]]


def test_a_spool_reads_like_the_list_that_it_was_given():
    texts = [f"{n}\N{SNOWMAN}\0" * (SIZE // 10) for n in range(12)]
    spool = Spool(len, texts)
    assert (list(spool), len(spool)) == (texts, 12)
    assert (spool[-1], spool[2], spool[9:1:-2]) == (texts[-1], texts[2], texts[9:1:-2])
