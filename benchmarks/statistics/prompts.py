"""What examples and a writer's instructions gain for a real model, on answers from nq301.

    llama-server --model MODEL.gguf --port 8080
    JUDGEOPS_TEST_MODEL_URL=http://127.0.0.1:8080/v1 JUDGEOPS_TEST_MODEL=NAME \\
        python -m benchmarks prompts

The model is both judge and writer. Replies are kept in benchmarks/.work, so a second run resumes.
"""

import os
from collections.abc import Iterator

import numpy as np
import tomli_w

from benchmarks.harness import PUBLIC_SETS, WORK, Row
from judgeops.access import OPERATOR
from judgeops.improving.improve import improve_judge
from judgeops.improving.results import ImproveRequest, RankedCandidate
from judgeops.judges.run import run_judge
from judgeops.model.definition import Judge, SetDefinition
from judgeops.model.identity import digest
from judgeops.model.records import Contents, Label
from judgeops.sets.importing import import_contents
from judgeops.sets.sources import open_files
from judgeops.settings import Settings
from judgeops.workspace import Workspace


def _contents(model: str, size: int) -> Contents:
    """One labelled answer to each of `size` questions, all on tune."""
    pool = open_files(PUBLIC_SETS / "nq301")
    labels = pool.labels["correct"]
    labelled = np.random.default_rng(0).permutation(np.flatnonzero(labels.reference >= 0))
    chosen = labelled[np.sort(np.unique(pool.family[labelled], return_index=True)[1])[:size]]
    items = list(pool.items(chosen))
    judge = Judge(endpoint="real", model=model, parameters={"max_tokens": 150})
    definition = SetDefinition(
        name="nq", holdout=0, criteria=pool.definition.criteria, judges={"plain": judge}
    )
    references = [
        Label(item.id, "correct", "reference", labels.answer(at))
        for item, at in zip(items, chosen, strict=True)
    ]
    return Contents(definition, items, references)


def _errors(candidate: RankedCandidate) -> str:
    overall = candidate.results[0]
    wrong = f"{overall.errors * overall.labelled:.0f} of {overall.labelled} wrong or unresolved"
    return f"{wrong}, kappa {overall.kappa or 0:.2f}, {candidate.tokens} tokens a call"


def run(quick: bool) -> Iterator[Row]:
    if not (url := os.environ.get("JUDGEOPS_TEST_MODEL_URL")):
        yield Row("New prompts", "not run: JUDGEOPS_TEST_MODEL_URL names no model server")
        return
    model, size = os.environ.get("JUDGEOPS_TEST_MODEL", "default"), 40 if quick else 80
    settings = Settings(WORK / f"prompts-{digest(url, model, size)}")
    settings.home.mkdir(parents=True, exist_ok=True)
    endpoint = {"url": url, "concurrency": 1, "timeout": 1800}
    settings.config_path.write_text(tomli_w.dumps({"endpoints": {"real": endpoint}}))
    with Workspace(settings) as workspace:
        import_contents(workspace, OPERATOR, _contents(model, size))
        run_judge(workspace, OPERATOR, "nq", "plain")
        for kind in ("instructions", "examples"):
            request = ImproveRequest(only=(kind,), examples=2, writer="real", proposals=1)
            price = improve_judge(workspace, OPERATOR, "nq", request).prompts
            request = request.model_copy(update={"max_calls": 2 * size})
            result = improve_judge(workspace, OPERATOR, "nq", request)
            assert price and result.prompts
            ranked = {candidate.kind: candidate for candidate in result.candidates}
            measured = _errors(ranked[kind]) if kind in ranked else " ".join(result.prompts.notes)
            yield Row(f"{model} with {kind}: {result.outcome}", measured, _errors(ranked["judge"]))
            if spent := result.prompts.spent.input_tokens:
                yield Row(
                    "Input tokens, priced and used", f"{price.needed.input_tokens}", f"{spent}"
                )
