"""The results that `promptfoo eval --output results.json` writes."""

from collections import Counter, defaultdict
from contextlib import suppress
from typing import Any

from pydantic import Field

from judgeops.errors import InputError
from judgeops.files.cells import number_of, text_of
from judgeops.files.datafile import parse_json
from judgeops.files.importers.attempts import attempt_item
from judgeops.files.importers.graded import Answer, Foreign, Graded, ToolFile
from judgeops.model.identity import digest
from judgeops.model.records import Origin
from judgeops.validation import validated

_MODEL_GRADED = (
    *("llm-rubric", "agent-rubric", "search-rubric", "model-graded-", "g-eval", "factuality"),
    *("answer-relevance", "context-", "conversation-relevance", "select-best", "moderation"),
    *("trajectory:goal-success", "promptfoo:redteam:"),
)
_ERRORED = 2


class _Assertion(Foreign):
    type: str
    value: Any = None
    metric: str | None = None
    provider: Any = None
    weight: float | None = None
    members: list["_Assertion"] = Field(default=[], alias="assert")


class _Component(Foreign):
    passed: bool | None = Field(default=None, alias="pass")
    score: float | None = None
    reason: str | None = None
    assertion: _Assertion | None = None
    metadata: dict[str, Any] | None = None
    components: list["_Component"] | None = Field(default=None, alias="componentResults")


class _Case(Foreign):
    description: str | None = None
    metadata: dict[str, Any] | None = None
    options: dict[str, Any] | None = None
    assertions: list[_Assertion] = Field(default=[], alias="assert")


class _Result(Foreign):
    vars: dict[str, Any] = {}
    prompt: dict[str, Any] = {}
    provider: dict[str, Any] = {}
    response: dict[str, Any] | None = None
    error: str | None = None
    cost: float | None = None
    case: _Case = Field(default=_Case(), alias="testCase")
    grading: _Component | None = Field(default=None, alias="gradingResult")
    failure: int = Field(default=0, alias="failureReason")
    test: int = Field(default=0, alias="testIdx")
    column: int = Field(default=0, alias="promptIdx")
    milliseconds: float | None = Field(default=None, alias="latencyMs")


def is_results(document: Any) -> bool:
    results = document.get("results") if isinstance(document, dict) else None
    return isinstance(results, dict) and isinstance(results.get("results"), list)


def read_results(name: str, document: dict[str, Any]) -> ToolFile:
    numbered = enumerate(document["results"]["results"], start=1)
    rows = [
        (validated(_Result, row, f"{name}, row {at}"), Origin(name, at)) for at, row in numbered
    ]
    rows.sort(key=lambda pair: (pair[0].test, pair[0].column))
    results = [result for result, _ in rows]
    tasks, systems = _task_names(results), _system_names(results)
    trials: Counter[tuple[str, int]] = Counter()
    outputs = []
    for (result, origin), task in zip(rows, tasks, strict=True):
        trials[task, result.column] += 1
        outputs.append(_graded(result, origin, task, trials[task, result.column], systems))
    file = ToolFile(name, outputs, [], questions=_questions(results))
    if errors := sum(each.error is not None for each in outputs):
        file.notes.append(f"Tests that ended in an error, and stay unresolved: {errors:,}.")
    if any(each.weight == 0 for result in results for each in result.case.assertions):
        file.notes.append("Left out the assertions with a weight of 0, which always pass.")
    return file


def _graded(
    result: _Result, origin: Origin, task: str, trial: int, systems: dict[int, str]
) -> Graded:
    response = result.response or {}
    cause = (result.error or "The test failed.").partition("\n    at ")[0]
    error = cause if result.failure == _ERRORED else None
    components = _components(result)
    rubrics = [
        text_of((each.metadata or {}).get("renderedAssertionValue", assertion.value))
        for assertion, each in components.values()
        if _judge(assertion, result.case)
    ]
    metadata = result.vars | (result.case.metadata or {})
    item = attempt_item(
        origin,
        task=task,
        trial=trial,
        system=systems[result.column],
        family=task,
        texts=(_prompt(result.prompt.get("raw")), response.get("output"), "\n".join(rubrics)),
        metadata={key: v for key, v in metadata.items() if key != "id" and key[:1] != "_"},
    )
    verdicts = []
    for criterion, (assertion, each) in components.items():
        resolved = each.passed is not None and not (each.metadata or {}).get("graderError")
        value = ("pass" if each.passed else "fail") if resolved else None
        score = number_of(each.score) if resolved else None
        judge = _judge(assertion, result.case)
        verdicts.append(Answer(criterion, judge, value, score, each.reason or error or ""))
    tokens = response.get("tokenUsage")
    usage = {
        "tokens": number_of(tokens.get("total")) if isinstance(tokens, dict) else None,
        "cost": number_of(result.cost),
        "seconds": result.milliseconds and result.milliseconds / 1000,
    }
    return Graded(item, verdicts, error=error, usage=usage)


def _components(result: _Result) -> dict[str, tuple[_Assertion, _Component]]:
    """Each assertion's own result by criterion, since a row's `success` mixes them. A test that
    was never graded has an empty result for each."""
    graded = (result.grading.components or [result.grading]) if result.grading else []
    pairs = [(each.assertion, each) for each in graded if each.assertion] or [
        (member, _Component())
        for assertion in result.case.assertions
        for member in assertion.members or [assertion]
    ]
    named, seen = {}, Counter[str]()
    for assertion, each in pairs:
        if assertion.type != "assert-set" and assertion.weight != 0:
            name = assertion.metric or assertion.type
            seen[name] += 1
            named[name if seen[name] == 1 else f"{name}-{seen[name]}"] = (assertion, each)
    return named


def _judge(assertion: _Assertion, case: _Case) -> str | None:
    if not assertion.type.removeprefix("not-").startswith(_MODEL_GRADED):
        return None
    provider = assertion.provider or (case.options or {}).get("provider")
    while isinstance(provider, dict):  # its configuration, which may hold a key, is not read
        provider = provider.get("label") or provider.get("id") or provider.get("text")
    return text_of(provider) or "promptfoo-default"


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


def _questions(results: list[_Result]) -> dict[str, str]:
    """The rubric where it is the same for every test. Each item's own is its reference."""
    rubrics: dict[str, set[str]] = defaultdict(set)
    for result in results:
        for criterion, (assertion, _) in _components(result).items():
            rubrics[criterion].add(text_of(assertion.value))
    return {
        criterion: min(texts)
        if len(texts) == 1 and min(texts) and "{{" not in min(texts)
        else "Does the output meet the rubric in its reference?"
        for criterion, texts in rubrics.items()
    }


def _prompt(raw: Any) -> Any:
    """A chat prompt is recorded as JSON text."""
    if isinstance(raw, str) and raw.lstrip().startswith("["):
        with suppress(InputError):
            messages = parse_json(raw, "")
            if messages and all(isinstance(each, dict) and "role" in each for each in messages):
                return messages
    return raw
