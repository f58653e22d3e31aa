"""What examples and a writer's instructions gain for a real model, on held-out answers of nq301.

    python benchmarks/small_model_server.py MODEL 8080     # or any server of OpenAI's API
    JUDGEOPS_TEST_MODEL_URL=http://127.0.0.1:8080/v1 JUDGEOPS_TEST_MODEL=MODEL \\
        python -m benchmarks prompts

The model is both judge and writer. Each new prompt grades the holdout, whether or not it won on
tune. Replies are kept in benchmarks/.work, so a second run resumes.
"""

import os
from collections.abc import Iterator

import numpy as np
import tomli_w
from numpy.typing import NDArray
from sklearn.metrics import cohen_kappa_score

from benchmarks.harness import PUBLIC_SETS, WORK, Row
from judgeops.access import OPERATOR
from judgeops.improving.candidates import TuneLabels
from judgeops.improving.improve import improve_judge
from judgeops.improving.prompt_candidates import try_prompts
from judgeops.improving.results import ImproveRequest
from judgeops.judges.editing import save_judge
from judgeops.judges.run import run_judge
from judgeops.model.definition import Judge, SetDefinition
from judgeops.model.identity import digest
from judgeops.model.records import Contents, Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.sets.sources import open_files
from judgeops.settings import Settings
from judgeops.workspace import Workspace

_REQUEST = ImproveRequest(
    judge="plain", only=("examples", "instructions"), examples=2, writer="real", proposals=1
)


def _contents(model: str, size: int) -> Contents:
    """One labelled answer to each of `size` questions."""
    pool = open_files(PUBLIC_SETS / "nq301")
    labels = pool.labels["correct"]
    labelled = np.random.default_rng(0).permutation(np.flatnonzero(labels.reference >= 0))
    chosen = labelled[np.sort(np.unique(pool.family[labelled], return_index=True)[1])[:size]]
    items = list(pool.items(chosen))
    judge = Judge(endpoint="real", model=model)
    definition = SetDefinition(
        name="nq", holdout=0.6, criteria=pool.definition.criteria, judges={"plain": judge}
    )
    references = [
        Label(item.id, "correct", "reference", labels.answer(at))
        for item, at in zip(items, chosen, strict=True)
    ]
    return Contents(definition, items, references)


def _on_holdout(workspace: Workspace, judge: str) -> tuple[NDArray[np.bool_], str]:
    """Which verdicts are wrong or unresolved, and the judge's figures as text."""
    run_judge(workspace, OPERATOR, "nq", judge, split="holdout")
    pool = open_pool(workspace, "nq")
    version = pool.version(judge, "correct")
    assert version
    verdicts = pool.verdicts(version).values[pool.holdout]
    labels = pool.labels["correct"].reference[pool.holdout]
    wrong, kappa = verdicts != labels, cohen_kappa_score(labels, verdicts)
    passed = (verdicts == pool.labels["correct"].scale.code("pass")).sum()
    return wrong, f"{wrong.sum()} of {len(wrong)} wrong, {passed} passed, kappa {kappa:z.2f}"


def _gain(before: NDArray[np.bool_], after: NDArray[np.bool_]) -> str:
    """With a paired bootstrap interval. Every item is a family of its own."""
    drawn = np.random.default_rng(0).integers(len(before), size=(10_000, len(before)))
    low, high = np.quantile(1 - after[drawn].sum(1) / before[drawn].sum(1), [0.025, 0.975])
    return f"{1 - after.sum() / before.sum():z.0%} fewer errors ({low:z.0%} to {high:z.0%})"


def run(quick: bool) -> Iterator[Row]:
    if not (url := os.environ.get("JUDGEOPS_TEST_MODEL_URL")):
        yield Row("New prompts", "not run: JUDGEOPS_TEST_MODEL_URL names no model server")
        return
    model, size = os.environ.get("JUDGEOPS_TEST_MODEL", "default"), 100 if quick else 240
    settings = Settings(WORK / f"prompts-{digest(url, model, size)}")
    settings.home.mkdir(parents=True, exist_ok=True)
    endpoint = {"url": url, "concurrency": 1, "timeout": 1800}
    settings.config_path.write_text(tomli_w.dumps({"endpoints": {"real": endpoint}}))
    with Workspace(settings) as workspace:
        import_contents(workspace, OPERATOR, _contents(model, size))
        run_judge(workspace, OPERATOR, "nq", "plain")
        price = improve_judge(workspace, OPERATOR, "nq", _REQUEST).prompts
        assert price
        capped = _REQUEST.model_copy(update={"max_calls": price.suggested_cap})
        result = improve_judge(workspace, OPERATOR, "nq", capped)
        assert result.prompts
        yield Row(f"{model}, on {result.labelled} tune labels", result.finding)
        if spent := result.prompts.spent.input_tokens:
            yield Row("Input tokens, priced and used", f"{price.needed.input_tokens}", f"{spent}")

        pool = open_pool(workspace, "nq")
        base, tune = pool.version("plain", "correct"), TuneLabels.of(pool, "correct")
        assert base
        before, baseline = _on_holdout(workspace, "plain")
        for it in try_prompts(workspace, OPERATOR, pool, base, tune, _REQUEST)[0]:
            save_judge(workspace, OPERATOR, "nq", it.kind, it.judge.model_dump(mode="json"))
            after, figures = _on_holdout(workspace, it.kind)
            yield Row(f"Held out, with {it.kind}", f"{_gain(before, after)}: {figures}", baseline)
