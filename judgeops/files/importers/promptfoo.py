"""The results that `promptfoo eval --output` writes, as JSON and as JSONL."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import Field

from judgeops.errors import InputError
from judgeops.files.importers.attempts import WHOLE_OUTPUT, attempt_item
from judgeops.files.importers.graded import Foreign, GradedOutput, ToolAnswer, ToolFile
from judgeops.files.importers.promptfoo_assertions import (
    Assertion,
    AssertionResult,
    Case,
    Component,
    question_of,
    reference_of,
)
from judgeops.files.importers.questions import GraderQuestion
from judgeops.files.table.cells import number_of, text_of
from judgeops.files.table.datafile import parse_json
from judgeops.model.identity import digest
from judgeops.model.records import Origin
from judgeops.validation import validated

_ERRORED = 2
_RATER = "promptfoo-user"
"""promptfoo does not record who rated an output."""


class _Result(Foreign):
    id: str = ""
    vars: dict[str, Any] = {}
    prompt: dict[str, Any] = {}
    provider: dict[str, Any] = {}
    response: dict[str, Any] | None = None
    error: str | None = None
    cost: float | None = None
    case: Case = Field(default=Case(), alias="testCase")
    grading: Component | None = Field(default=None, alias="gradingResult")
    failure: int = Field(default=0, alias="failureReason")
    test: int = Field(default=0, alias="testIdx")
    column: int = Field(default=0, alias="promptIdx")
    milliseconds: float | None = Field(default=None, alias="latencyMs")

    @property
    def errored(self) -> bool:
        """A person's rating overwrites `failure`."""
        return self.failure == _ERRORED or bool((self.response or {}).get("error"))


def results_in(document: Any) -> list[Any] | None:
    """The results of a whole export, or of an array or a single one taken from it."""
    results = document.get("results") if isinstance(document, dict) else None
    if isinstance(results, dict) and isinstance(rows := results.get("results"), list):
        return rows
    rows = document if isinstance(document, list) else [document]
    return rows if rows and is_result(rows[0]) else None


def is_result(row: Any) -> bool:
    return isinstance(row, dict) and {"testIdx", "promptIdx", "testCase"} <= row.keys()


def read_results(name: str, written: Iterable[tuple[int, Any]]) -> ToolFile:
    """`written` holds the results with their row numbers."""
    rows = [(validated(_Result, row, f"{name}, row {at}"), Origin(name, at)) for at, row in written]
    rows.sort(key=lambda pair: (pair[0].test, pair[0].column))
    results = [result for result, _ in rows]
    tasks, systems = _task_names(results), _system_names(results)
    by_test: dict[int, list[_Result]] = defaultdict(list)
    for result in results:
        by_test[result.test].append(result)
    trials: Counter[tuple[str, int]] = Counter()
    outputs, checks = [], []
    for (result, origin), task in zip(rows, tasks, strict=True):
        trials[task, result.column] += 1
        checks.append(_checks(result, [] if result.errored else _components(result)))
        attempt = (task, trials[task, result.column], systems[result.column])
        outputs.append(_graded(result, checks[-1], origin, attempt, by_test[result.test]))
    file = ToolFile(name, outputs, [])
    _describe_graders(file, checks)
    if errors := sum(graded.error is not None for graded in outputs):
        file.notes.append(f"Tests that ended in an error, and stay unresolved: {errors:,}.")
    if any(assertion.weight == 0 for result in results for assertion in result.case.assertions):
        file.notes.append("Left out the assertions with a weight of 0, which always pass.")
    if any(label.criterion == WHOLE_OUTPUT for graded in outputs for label in graded.labels):
        file.notes.append(
            f"Where a test has no single model-graded assertion that a person's rating could "
            f"answer, the rating is a label on {WHOLE_OUTPUT!r}. To count such ratings toward an "
            f"assertion, give --human {WHOLE_OUTPUT} --criterion NAME."
        )
        file.questions[WHOLE_OUTPUT] = GraderQuestion("Does the output pass its test as a whole?")
    return file


def _graded(
    result: _Result,
    checks: dict[str, AssertionResult],
    origin: Origin,
    attempt: tuple[str, int, str],
    same_test: list[_Result],
) -> GradedOutput:
    """`attempt` is the task, the trial and the system."""
    response, (task, trial, system) = result.response or {}, attempt
    cause = (result.error or "The test failed.").partition("\n    at ")[0]
    error = cause if result.errored else None
    by_model = {criterion: check for criterion, check in checks.items() if check.judge}
    given = result.vars | (result.case.metadata or {})
    metadata = {key: value for key, value in given.items() if key != "id" and key[:1] != "_"}
    item_of = partial(attempt_item, origin, task=task, trial=trial, system=system, family=task)
    texts = (_prompt(result.prompt.get("raw")), response.get("output"))
    shown = _with_context(metadata, result, list(by_model.values()), same_test)
    item = item_of(texts=(*texts, reference_of(by_model)), metadata=shown)
    graded = GradedOutput(item, error=error, family_stated=bool(metadata.get("family")))
    # Release 0.1.0 joined the bare values, and read JSONL as plain items under the rows' ids.
    recorded = _checks(result, _components(result)) if error else checks
    joined = "\n".join(text_of(check.value) for check in recorded.values() if check.judge)
    graded.former_ids = (result.id,) if result.id else ()
    if (joined or None, metadata) != (item.reference, shown):
        graded.former_ids += (item_of(texts=(*texts, joined), metadata=metadata).id,)
    for criterion, check in checks.items():
        score = None if check.verdict is None else number_of(check.result.score)
        reason = check.result.reason or error or ""
        graded.verdicts.append(ToolAnswer(criterion, check.judge, check.verdict, score, reason))
    graded.labels = _rating(result, checks)
    tokens = response.get("tokenUsage")
    graded.usage = {
        "tokens": number_of(tokens.get("total")) if isinstance(tokens, dict) else None,
        "cost": number_of(result.cost),
        "seconds": result.milliseconds and result.milliseconds / 1000,
    }
    return graded


def _with_context(
    metadata: dict[str, Any],
    result: _Result,
    checks: list[AssertionResult],
    same_test: list[_Result],
) -> dict[str, Any]:
    """The item's fields, with what its graders read besides the prompt and the output."""
    prompt = text_of(result.prompt.get("raw"))
    read = (name for check in checks for name in check.variables if name in result.vars)
    evidence = {name: result.vars[name] for name in read}
    evidence = {name: value for name, value in evidence.items() if text_of(value) not in prompt}
    for check in checks:
        context = (check.result.metadata or {}).get("context")
        if context and not metadata.get("context"):
            metadata = metadata | {"context": context}
        elif context and context != metadata["context"]:
            evidence[f"context of {check.name}"] = context
        if check.kind == "select-best":
            rivals = [other for other in same_test if other is not result]
            for number, rival in enumerate(rivals, start=1):
                evidence[f"other output {number}"] = (rival.response or {}).get("output")
    if not evidence.keys() - {"context", "evidence"}:  # raters and judges get these two fields
        return metadata
    evidence |= {"context": None, "evidence": metadata.get("evidence")}
    parts = (f"{name}:\n{text_of(value)}" for name, value in evidence.items() if value is not None)
    return metadata | {"evidence": "\n\n".join(parts)}


def _components(result: _Result) -> list[tuple[Assertion, Component]]:
    graded = (result.grading.components or [result.grading]) if result.grading else []
    return [(component.assertion, component) for component in graded if component.assertion]


def _checks(
    result: _Result, graded: list[tuple[Assertion, Component]]
) -> dict[str, AssertionResult]:
    """Each assertion's own result by criterion, since a row's `success` mixes them. A test that
    was never graded has an empty result for each."""
    pairs = [pair for pair in graded if pair[0].type != "human"] or [
        (member, Component())
        for assertion in result.case.assertions
        for member in assertion.members or [assertion]
    ]
    checks, seen = {}, Counter[str]()
    for assertion, component in pairs:
        if assertion.type not in ("assert-set", "human") and assertion.weight != 0:
            check = AssertionResult(assertion, component, result.case)
            seen[check.name] += 1
            count = seen[check.name]
            checks[check.name if count == 1 else f"{check.name}-{count}"] = check
    return checks


def _rating(result: _Result, checks: dict[str, AssertionResult]) -> list[ToolAnswer]:
    """A thumb in promptfoo's viewer rates the whole output, beside its verdicts. It answers a
    model's question if there is only one, and no failed rule explains a thumb down."""
    ratings = [rating for assertion, rating in _components(result) if assertion.type == "human"]
    if not ratings or ratings[-1].passed is None:
        return []
    rating = ratings[-1]
    by_model = [criterion for criterion, check in checks.items() if check.judge]
    broke_rule = any(check.verdict == "fail" and not check.judge for check in checks.values())
    answers_one = len(by_model) == 1 and (rating.passed or not broke_rule)
    criterion = by_model[0] if answers_one else WHOLE_OUTPUT
    comment = (result.grading and result.grading.comment) or rating.comment or ""
    value = "pass" if rating.passed else "fail"
    return [ToolAnswer(criterion, _RATER, value, text=comment, kind="assisted")]


def _describe_graders(file: ToolFile, checks: list[dict[str, AssertionResult]]) -> None:
    """Each criterion's question, and each grader's settings. Settings that vary by test, such as
    a threshold, together make one version."""
    by_criterion: dict[str, list[AssertionResult]] = defaultdict(list)
    settings: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    crowded: set[str] = set()
    for test in checks:
        by_model = [criterion for criterion, check in test.items() if check.judge]
        if len(by_model) > 1:
            crowded.update(by_model)
        for criterion, check in test.items():
            by_criterion[criterion].append(check)
            settings[criterion, check.judge].add(check.settings)
    for criterion, asked in by_criterion.items():
        file.questions[criterion] = question_of(criterion, asked, headed=criterion in crowded)
    versions = {key: digest(sorted(seen)) if any(seen) else "" for key, seen in settings.items()}
    for graded in file.outputs:
        for verdict in graded.verdicts:
            verdict.settings = versions[verdict.criterion, verdict.who]


def _task_names(results: list[_Result]) -> list[str]:
    """The `id` variable, else the description, wherever that tells different tests apart."""
    hashes = [
        digest(each.vars, each.case.description, [a.model_dump() for a in each.case.assertions])[:8]
        for each in results
    ]
    names = [text_of(each.vars.get("id") or each.case.description) for each in results]
    tests: dict[str, set[str]] = defaultdict(set)
    for name, test in zip(names, hashes, strict=True):
        tests[name].add(test)
    return [
        name if name and len(tests[name]) == 1 else f"{name or 'test'}-{test}"
        for name, test in zip(names, hashes, strict=True)
    ]


def _system_names(results: list[_Result]) -> dict[int, str]:
    """A system is a provider with a prompt."""
    providers = {
        each.column: text_of(each.provider.get("label") or each.provider.get("id"))
        for each in results
    }
    counts = Counter(providers.values())
    return {
        column: name if counts[name] == 1 else f"{name}, prompt {column + 1}"
        for column, name in providers.items()
    }


def _prompt(raw: Any) -> Any:
    """A chat prompt is recorded as JSON text."""
    if isinstance(raw, str) and raw.lstrip().startswith("["):
        with suppress(InputError):
            messages = parse_json(raw, "")
            if messages and all(isinstance(each, dict) and "role" in each for each in messages):
                return messages
    return raw
