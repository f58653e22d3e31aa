"""A report's memory does not grow with its strata, its judges or the length of its scale."""

import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, recall_score

import judgeops
from judgeops.size_limits import MIB
from judgeops.stats import survey_draws


def table(size, strata, values, judges, *, related):
    rng = np.random.default_rng(0)
    truth = rng.integers(values, size=size)
    verdicts = np.where(rng.random((judges, size)) < 0.7, truth, rng.integers(values, size=size))
    return [
        {"input": f"q{n // related}", "output": f"a{n}", "topic": f"s{n % strata}", "human": label}
        | {f"j{judge}": int(verdicts[judge, n]) for judge in range(judges)}
        for n, label in enumerate(truth.tolist())
    ]


@pytest.mark.parametrize("related", [1, 2])
@pytest.mark.parametrize(("strata", "values", "judges"), [(30, 32, 1), (150, 2, 5)])
def test_many_strata_take_little_memory(strata, values, judges, related):
    rows = table(1500, strata, values, judges, related=related)
    scale = {"scale": "ordinal", "values": list(map(str, range(values)))} if values > 2 else {}
    names = [f"j{judge}" for judge in range(judges)]
    tracemalloc.start()
    try:
        report = judgeops.calibrate(rows, human="human", judge=names, by="topic", **scale)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 150 * MIB

    own = [row for row in rows if row["topic"] == "s7"]
    human, judge = ([row[name] for row in own] for name in ("human", "j0"))
    found = report.result("j0", topic="s7")
    assert found.kappa.value == pytest.approx(cohen_kappa_score(human, judge))
    given = str(human[0]) if values > 2 else ["fail", "pass"][human[0]]
    (recall,) = recall_score(human, judge, labels=[human[0]], average=None)
    assert found.recall[given].value == pytest.approx(recall)


def test_drawing_in_blocks_keeps_families_together(monkeypatch):
    """Relatives lie in different strata, and so in different blocks."""

    def width():
        rows = [row for row in table(200, 1, 2, 1, related=1) for _ in range(8)]
        rows = [row | {"output": f"a{n}", "topic": f"s{n % 8}"} for n, row in enumerate(rows)]
        kappa = judgeops.calibrate(rows, human="human", judge="j0", by="topic").result().kappa
        return kappa.high - kappa.low

    whole = width()
    monkeypatch.setattr(survey_draws, "_BLOCK_ENTRIES", 2)
    assert width() == pytest.approx(whole, rel=0.02)
