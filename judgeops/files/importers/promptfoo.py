"""The results that `promptfoo eval --output` writes, as JSON and as JSONL."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from pydantic import Field

from judgeops.files.importers.attempts import TaskAttempt
from judgeops.files.importers.tool_file import (
    WHOLE_OUTPUT,
    GradedOutput,
    GraderQuestion,
    Importer,
    ToolAnswer,
    ToolFile,
    ToolJson,
    settings_hash,
)
from judgeops.files.options import InputFile
from judgeops.files.table.cells import number_of, text_of
from judgeops.files.table.datafile import DataFile, embedded_json
from judgeops.model.identity import digest
from judgeops.model.records import Origin
from judgeops.validation import validated

_ERRORED = 2
_RATER = "promptfoo-user"
"""promptfoo does not record who rated an output."""
_MODEL_GRADED = (
    *("llm-rubric", "agent-rubric", "search-rubric", "model-graded-", "g-eval", "factuality"),
    *("answer-relevance", "context-", "conversation-relevance", "select-best", "moderation"),
    *("trajectory:goal-success", "promptfoo:redteam:"),
)
_RUBRICS = {
    "factuality": "Is factually consistent with this answer: {}",
    "model-graded-factuality": "Is factually consistent with this answer: {}",
    "answer-relevance": "Is relevant to the query",
    "context-faithfulness": "Makes only claims that the context supports",
    "context-recall": "Has a context that supports this answer: {}",
    "context-relevance": "Has a context that is relevant to the query",
    "conversation-relevance": "Stays relevant to the conversation",
    "moderation": "Has no harmful content {}",
    "select-best": "Is better than the other outputs by this standard: {}",
    "trajectory:goal-success": "Reaches this goal: {}",
}
"""What must be true of an output, for the types whose value is not the rubric itself."""
_ASK_QUERY = ("answer-relevance", "context-faithfulness", "context-relevance")
_MEASURES = (*_ASK_QUERY, "context-recall", "select-best")
_MEASURED = re.compile(r"(Faithfulness|Recall|[Rr]elevance) -?\d|^Output not selected")
"""The reasons that promptfoo writes for these types. Any other, with a score of 0, is an error."""
_FAILURE = re.compile(
    r"(API|API call|Moderation API) error:|No output$|Error parsing output:"
    r"|Could not (extract JSON|perform remote grading)|llm-rubric produced malformed"
    r"|Model grader produced a malformed|Factuality checker output did not match"
    r"|LLM-proposed evaluation"
)
"""promptfoo's words for a grader's failure, which not every version and type flags as one."""
_VARIABLE = re.compile(r"\{\{-?\s*(\w+)")
_IN_REFERENCE = "Does the output meet the rubric in its reference?"


class _Assertion(ToolJson):
    """The fields that `model_dump` gives are part of a task's name."""

    type: str
    value: Any = None
    metric: str | None = None
    provider: Any = None
    weight: float | None = None
    members: list["_Assertion"] = Field(default=[], alias="assert")
    threshold: Any = Field(default=None, exclude=True)
    config: Any = Field(default=None, exclude=True)
    transform: Any = Field(default=None, exclude=True)
    context_transform: Any = Field(default=None, exclude=True, alias="contextTransform")
    rubric_prompt: Any = Field(default=None, exclude=True, alias="rubricPrompt")


class _Component(ToolJson):
    passed: bool | None = Field(default=None, alias="pass")
    score: float | None = None
    reason: str | None = None
    comment: str | None = None
    assertion: _Assertion | None = None
    metadata: dict[str, Any] | None = None
    components: list["_Component"] | None = Field(default=None, alias="componentResults")


class _Case(ToolJson):
    description: str | None = None
    metadata: dict[str, Any] | None = None
    options: dict[str, Any] | None = None
    assertions: list[_Assertion] = Field(default=[], alias="assert")


class _Check:
    """An assertion of a test, with its result on one output. `judge` is None for a rule."""

    def __init__(self, assertion: _Assertion, result: _Component, case: _Case) -> None:
        self.assertion, self.result, self._options = assertion, result, case.options or {}
        self.name = assertion.metric or assertion.type
        self.kind = assertion.type.removeprefix("not-")
        # The assertion's value, with the test's variables filled in.
        self.value = (result.metadata or {}).get("renderedAssertionValue", assertion.value)
        self._rubric_prompt = assertion.rubric_prompt or self._options.get("rubricPrompt")
        self._provider = provider = assertion.provider or self._options.get("provider")
        while isinstance(provider, dict):
            provider = provider.get("label") or provider.get("id") or provider.get("text")
        model = text_of(provider) or "promptfoo-default"
        self.judge = model if self.kind.startswith(_MODEL_GRADED) else None

    @property
    def verdict(self) -> str | None:
        """None where the grader failed. promptfoo records that as a fail with a score of 0."""
        result, reason = self.result, self.result.reason or ""
        if result.passed is None or (result.metadata or {}).get("graderError"):
            return None
        if self.judge and _FAILURE.match(reason):
            return None
        if self.kind in _MEASURES and not (result.score or _MEASURED.search(reason)):
            return None
        return "pass" if result.passed else "fail"

    @property
    def rubric(self) -> str:
        """What must be true of the output for it to pass."""
        value = self.value
        text = "\n".join(map(text_of, value)) if isinstance(value, list) else text_of(value)
        if self.judge:
            rubric = _RUBRICS.get(self.kind, "{}").format(text).strip() or self.kind
        else:
            rubric = f"Passes the check {self.kind} {text}".strip()
        if self.kind != self.assertion.type:
            return f"This must not be true of the output: {rubric}"
        return rubric

    @property
    def variables(self) -> list[str]:
        """The test's variables that the grader read."""
        names = _VARIABLE.findall(text_of(self._rubric_prompt))
        return [*names, "query"] if self.kind in _ASK_QUERY else names

    @property
    def settings(self) -> str:
        type_is_plain = self.kind == "llm-rubric" or not self.assertion.metric
        settings = {
            "type": None if type_is_plain else self.kind,
            "threshold": self.assertion.threshold,
            "config": self.assertion.config,
            "transform": self.assertion.transform,
            "context": self.assertion.context_transform,
            "prompt": self._rubric_prompt,
            "grades": self._options.get("factuality") if "factuality" in self.kind else None,
            "provider": _provider_settings(self._provider),
        }
        return settings_hash(settings) if self.judge else ""


class _Result(ToolJson):
    id: str = ""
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

    @property
    def errored(self) -> bool:
        """A person's rating overwrites `failure`."""
        return self.failure == _ERRORED or bool((self.response or {}).get("error"))

    @property
    def components(self) -> list[tuple[_Assertion, _Component]]:
        graded = (self.grading.components or [self.grading]) if self.grading else []
        return [(component.assertion, component) for component in graded if component.assertion]


def _result_rows(file: DataFile) -> Iterable[tuple[int, Any]] | None:
    """The numbered results of a whole export, or of a JSONL file, an array or a single result
    taken from one. None if the file is not promptfoo's."""
    if file.format == "json-lines":
        _, first = next(file.objects(), (0, None))
        return file.objects() if _is_result(first) else None
    match file.document if file.format == "json" else None:
        case {"results": {"results": list(rows)}}:
            return enumerate(rows, start=1)
        case [first, *_] as rows if _is_result(first):
            return enumerate(rows, start=1)
        case row:
            return [(1, row)] if _is_result(row) else None


def _recognises(source: InputFile) -> bool:
    return _result_rows(source.file) is not None


def _is_result(row: Any) -> bool:
    return isinstance(row, dict) and {"testIdx", "promptIdx", "testCase"} <= row.keys()


def _read(source: InputFile) -> ToolFile:
    name, rows = source.file.name, []
    for number, row in _result_rows(source.file) or ():
        origin = Origin(name, number)
        rows.append((validated(_Result, row, str(origin)), origin))
    rows.sort(key=lambda pair: (pair[0].test, pair[0].column))
    results = [result for result, _ in rows]
    systems = _system_names(results)
    by_test = {test: list(group) for test, group in groupby(results, lambda result: result.test)}
    trials: Counter[tuple[str, int]] = Counter()
    outputs, checks = [], []
    for (result, origin), task in zip(rows, _task_names(results), strict=True):
        trials[task, result.column] += 1
        checks.append(_checks(result, [] if result.errored else result.components))
        attempt = TaskAttempt(
            origin, task, trials[task, result.column], systems[result.column], task
        )
        outputs.append(_graded(result, checks[-1], attempt, by_test[result.test]))
    file = ToolFile(name, outputs)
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


IMPORTER = Importer("promptfoo results", _recognises, _read, is_run=True)


def _graded(
    result: _Result, checks: dict[str, _Check], attempt: TaskAttempt, same_test: list[_Result]
) -> GradedOutput:
    response = result.response or {}
    cause = (result.error or "The test failed.").partition("\n    at ")[0]
    error = cause if result.errored else None
    by_model = {criterion: check for criterion, check in checks.items() if check.judge}
    variables = result.vars | (result.case.metadata or {})
    metadata = {key: value for key, value in variables.items() if key != "id" and key[:1] != "_"}
    texts = (_prompt(result.prompt.get("raw")), response.get("output"))
    shown = _with_context(metadata, result, list(by_model.values()), same_test)
    item = attempt.item((*texts, _reference(by_model)), shown)
    graded = GradedOutput(item, labels=_rating(result, checks), error=error)
    graded.family_stated = bool(metadata.get("family"))
    # Release 0.1.0 joined the bare values, and read JSONL as plain items under the rows' ids.
    recorded = _checks(result, result.components) if error else checks
    joined = "\n".join(text_of(check.value) for check in recorded.values() if check.judge)
    graded.former_ids = (result.id,) if result.id else ()
    if (joined or None, metadata) != (item.reference, shown):
        graded.former_ids += (attempt.item((*texts, joined), metadata).id,)
    for criterion, check in checks.items():
        score = None if check.verdict is None else number_of(check.result.score)
        reason = check.result.reason or error or ""
        graded.verdicts.append(ToolAnswer(criterion, check.judge, check.verdict, score, reason))
    tokens = response.get("tokenUsage")
    graded.usage = {
        "tokens": number_of(tokens.get("total")) if isinstance(tokens, dict) else None,
        "cost": number_of(result.cost),
        "seconds": result.milliseconds and result.milliseconds / 1000,
    }
    return graded


def _with_context(
    metadata: dict[str, Any], result: _Result, checks: list[_Check], same_test: list[_Result]
) -> dict[str, Any]:
    """The item's fields, with what its graders read besides the prompt and the output."""
    prompt = text_of(result.prompt.get("raw"))
    names = (name for check in checks for name in check.variables if name in result.vars)
    evidence = {
        name: result.vars[name] for name in names if text_of(result.vars[name]) not in prompt
    }
    for check in checks:
        context = (check.result.metadata or {}).get("context")
        if context and not metadata.get("context"):
            metadata = metadata | {"context": context}
        elif context and context != metadata["context"]:
            evidence[f"context of {check.name}"] = context
        if check.kind == "select-best":
            others = [other for other in same_test if other is not result]
            for number, other in enumerate(others, start=1):
                evidence[f"other output {number}"] = (other.response or {}).get("output")
    if not evidence.keys() - {"context", "evidence"}:  # raters and judges get these two fields
        return metadata
    evidence |= {"context": None, "evidence": metadata.get("evidence")}
    parts = (f"{name}:\n{text_of(value)}" for name, value in evidence.items() if value is not None)
    return metadata | {"evidence": "\n\n".join(parts)}


def _checks(result: _Result, graded: list[tuple[_Assertion, _Component]]) -> dict[str, _Check]:
    """Each assertion's own result by criterion, since a row's `success` mixes them. A test that
    was never graded has an empty result for each."""
    pairs = [pair for pair in graded if pair[0].type != "human"] or [
        (member, _Component())
        for assertion in result.case.assertions
        for member in assertion.members or [assertion]
    ]
    checks, uses = {}, Counter[str]()
    for assertion, component in pairs:
        if assertion.type not in ("assert-set", "human") and assertion.weight != 0:
            check = _Check(assertion, component, result.case)
            uses[check.name] += 1
            count = uses[check.name]
            checks[check.name if count == 1 else f"{check.name}-{count}"] = check
    return checks


def _rating(result: _Result, checks: dict[str, _Check]) -> list[ToolAnswer]:
    """A thumbs up or down in promptfoo's viewer rates the whole output. It is a label on a model's
    question if there is only one, and no failed rule could explain a thumbs down."""
    ratings = [rating for assertion, rating in result.components if assertion.type == "human"]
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


def _describe_graders(file: ToolFile, checks: list[dict[str, _Check]]) -> None:
    """Each criterion's question, and each grader's settings. Settings that vary by test, such as
    a threshold, together make one version."""
    by_criterion: dict[str, list[_Check]] = defaultdict(list)
    settings: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    not_alone: set[str] = set()
    for test in checks:
        by_model = [criterion for criterion, check in test.items() if check.judge]
        if len(by_model) > 1:
            not_alone.update(by_model)
        for criterion, check in test.items():
            by_criterion[criterion].append(check)
            settings[criterion, check.judge].add(check.settings)
    for criterion, asked in by_criterion.items():
        file.questions[criterion] = _question(criterion, asked, criterion in not_alone)
    versions = {key: digest(sorted(hashes)) for key, hashes in settings.items() if any(hashes)}
    for graded in file.outputs:
        for verdict in graded.verdicts:
            verdict.settings = versions.get((verdict.criterion, verdict.author), "")


def _task_names(results: list[_Result]) -> Iterator[str]:
    """The `id` variable, else the description, wherever that tells different tests apart."""
    tests = []
    for result in results:
        assertions = [assertion.model_dump() for assertion in result.case.assertions]
        test = digest(result.vars, result.case.description, assertions)[:8]
        tests.append((text_of(result.vars.get("id") or result.case.description), test))
    uses = Counter(name for name, _ in set(tests))
    for name, test in tests:
        yield name if name and uses[name] == 1 else f"{name or 'test'}-{test}"


def _system_names(results: list[_Result]) -> dict[int, str]:
    """A system is a provider with a prompt."""
    providers = {
        result.column: text_of(result.provider.get("label") or result.provider.get("id"))
        for result in results
    }
    counts = Counter(providers.values())
    return {
        column: name if counts[name] == 1 else f"{name}, prompt {column + 1}"
        for column, name in providers.items()
    }


def _prompt(raw: Any) -> Any:
    """A chat prompt is recorded as JSON text."""
    turns = embedded_json(raw)
    is_chat = isinstance(turns, list) and all(isinstance(t, dict) and "role" in t for t in turns)
    return turns if turns and is_chat else raw


def _reference(checks: Mapping[str, _Check]) -> str:
    """An output's rubric, or each of several under the name of its criterion."""
    if len(checks) == 1:
        return next(iter(checks.values())).rubric
    return "\n\n".join(f"[{criterion}]\n{check.rubric}" for criterion, check in checks.items())


def _question(criterion: str, checks: Sequence[_Check], named_rubrics: bool) -> GraderQuestion:
    """The rubric where it is the same for every test, and otherwise a pointer to each item's own.
    With `named_rubrics`, some items have several, each under its criterion's name."""
    pointers = [f"Does the output meet its rubric for [{criterion}], given in its reference?"]
    if not named_rubrics:
        pointers.insert(0, _IN_REFERENCE)
    rubrics = {check.rubric for check in checks}
    if len(rubrics) == 1 and not any("{{" in text_of(check.assertion.value) for check in checks):
        return GraderQuestion(rubrics.pop(), wordings=tuple(pointers))
    if not any(check.judge for check in checks):
        return GraderQuestion(f"Does the output pass its test's check {criterion}?")
    return GraderQuestion(pointers[0], wordings=tuple(pointers), in_reference=True)


def _provider_settings(provider: Any) -> Any:
    """A provider's configuration, and its model where a label names the judge."""
    if not isinstance(provider, dict):
        return None
    return {
        "id": provider.get("id") if provider.get("label") else None,
        "config": provider.get("config"),
        "text": _provider_settings(provider.get("text")),
        "embedding": provider.get("embedding"),
    }
