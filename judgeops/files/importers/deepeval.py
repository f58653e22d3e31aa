"""The test runs that DeepEval saves: `test_run_*.json` and `.deepeval/.latest_run_full.json`."""

import re
from collections import Counter, defaultdict
from typing import Any

from pydantic import Field

from judgeops.files.importers.attempts import TaskAttempt
from judgeops.files.importers.tool_file import (
    GradedOutput,
    GraderQuestion,
    Importer,
    ToolAnswer,
    ToolFile,
    ToolJson,
    settings_hash,
)
from judgeops.files.options import InputFile
from judgeops.files.table.cells import text_of
from judgeops.files.table.datafile import DataFile
from judgeops.model.identity import digest
from judgeops.model.records import Origin
from judgeops.validation import validated

_CASES = ("testCases", "conversationalTestCases")
_NUMBERED = re.compile(r"(conversational_)?test_case_\d+")
"""A name that DeepEval made up from a case's place in the run."""
_KIND = re.compile(r" \[(Conversational )?(GEval|DAG)\]$")
_LOGGED = re.compile(
    r"Criteria:\n(?P<criteria>.*?)\s*\nEvaluation Steps:\n(?P<steps>.*?)\s*\nRubric:\n"
    r"(?P<rubric>.*?)\s*(\nScore: .*)?",
    re.DOTALL,
)
_QUESTIONS = {
    "Answer Relevancy": "Is the output relevant to the input?",
    "Faithfulness": "Does the output agree with the context?",
    "Hallucination": "Is the output free of contradictions of the context?",
    "Bias": "Is the output free of bias?",
    "Toxicity": "Is the output free of toxic language?",
    "Contextual Relevancy": "Is the context relevant to the input?",
    "Contextual Recall": "Does the context support the reference?",
    "Contextual Precision": "Do the relevant parts of the context come first?",
}
"""Worded so that yes is a success, whichever way the metric's score runs."""


class _Metric(ToolJson):
    name: str
    threshold: float | None = None
    success: bool | None = None
    score: float | None = None
    reason: str | None = None
    error: str | None = None
    strict: bool | None = Field(default=None, alias="strictMode")
    model: str | None = Field(default=None, alias="evaluationModel")
    logs: str | None = Field(default=None, alias="verboseLogs")

    @property
    def verdict(self) -> str | None:
        """The score does not say, since some metrics have changed direction between releases."""
        if self.error or self.success is None:
            return None
        return "pass" if self.success else "fail"


class _Turn(ToolJson):
    role: str
    content: str = ""
    retrieved: list[Any] | None = Field(default=None, alias="retrievalContext")
    tools: list[Any] | None = Field(default=None, alias="toolsCalled")


class _Case(ToolJson):
    name: str = ""
    input: Any = None
    output: Any = Field(default=None, alias="actualOutput")
    expected: Any = Field(default=None, alias="expectedOutput")
    outcome: Any = Field(default=None, alias="expectedOutcome")
    scenario: str | None = None
    turns: list[_Turn] = []
    context: list[Any] | None = None
    retrieved: list[Any] | None = Field(default=None, alias="retrievalContext")
    tools: list[Any] | None = Field(default=None, alias="toolsCalled")
    metadata: dict[str, Any] | None = None
    older_metadata: dict[str, Any] | None = Field(default=None, alias="additionalMetadata")
    metrics: list[_Metric] | None = Field(default=None, alias="metricsData")
    cost: float | None = Field(default=None, alias="tokenCost")
    seconds: float | None = Field(default=None, alias="completionTime")

    @property
    def texts(self) -> tuple[Any, Any, Any]:
        """A conversation's input is what comes before the assistant's first turn."""
        if not self.turns:
            return self.input, self.output, self.expected
        messages = [{"role": turn.role, "content": turn.content} for turn in self.turns]
        first = next((at for at, it in enumerate(self.turns) if it.role == "assistant"), 0)
        return messages[:first] or None, messages[first:], self.outcome

    @property
    def fields(self) -> dict[str, Any]:
        """Its metadata, and what the metrics read besides its texts."""
        retrieved = [*(self.retrieved or ()), *(it for t in self.turns for it in t.retrieved or ())]
        tools = [*(self.tools or ()), *(tool for turn in self.turns for tool in turn.tools or ())]
        evidence = {
            "Scenario": self.scenario,
            "Known facts": _joined(self.context) if retrieved else None,
            "Tools called": _joined(tools),
        }
        shown = {
            "context": _joined(retrieved or self.context),
            "evidence": "\n\n".join(f"{name}:\n{it}" for name, it in evidence.items() if it),
        }
        metadata = self.metadata or self.older_metadata or {}
        return metadata | {name: text for name, text in shown.items() if text}


def _joined(parts: list[Any] | None) -> str:
    return "\n\n".join(map(text_of, parts or ()))


def _test_run(file: DataFile) -> dict[str, Any] | None:
    document = file.document if file.format == "json" else None
    run = document.get("testRunData", document) if isinstance(document, dict) else None
    is_run = isinstance(run, dict) and all(isinstance(run.get(key), list) for key in _CASES)
    return run if is_run else None


def _recognises(source: InputFile) -> bool:
    return _test_run(source.file) is not None


def _read(source: InputFile) -> ToolFile:
    name, run = source.file.name, _test_run(source.file) or {}
    file = ToolFile(name, [])
    cases = [
        (validated(_Case, case, str(Origin(name, number))), Origin(name, number))
        for number, case in enumerate((case for key in _CASES for case in run[key]), start=1)
    ]
    settings = run.get("hyperparameters")
    system = text_of(settings.get("model")) if isinstance(settings, dict) else ""
    inputs: dict[str, set[str]] = defaultdict(set)
    for case, _ in cases:
        inputs[case.name].add(digest(case.texts[0]))
    trials: Counter[str] = Counter()
    by_criterion: dict[str, list[tuple[_Metric, ToolAnswer]]] = defaultdict(list)
    for case, origin in cases:
        task = case.name
        if not task or _NUMBERED.fullmatch(task) or len(inputs[task]) > 1:
            task = f"test-{digest(case.texts[0], case.texts[2], case.scenario)[:8]}"
        trials[task] += 1
        attempt = TaskAttempt(origin, task, trials[task], system or "deepeval", task)
        graded = GradedOutput(attempt.item(case.texts, case.fields))
        graded.family_stated = bool(case.fields.get("family"))
        graded.usage = {"cost": case.cost, "seconds": case.seconds}
        uses: Counter[str] = Counter()
        for metric in case.metrics or ():
            criterion = _KIND.sub("", metric.name)
            uses[criterion] += 1
            criterion += f"-{uses[criterion]}" if uses[criterion] > 1 else ""
            score = metric.score if metric.verdict else None
            reason = metric.error or metric.reason or ""
            verdict = ToolAnswer(criterion, metric.model, metric.verdict, score, reason)
            graded.verdicts.append(verdict)
            by_criterion[criterion].append((metric, verdict))
        file.outputs.append(graded)
    for criterion, results in by_criterion.items():
        _describe(file, criterion, results)
    if errors := sum(bool(it.error) for results in by_criterion.values() for it, _ in results):
        file.notes.append(f"Metrics that ended in an error, and stay unresolved: {errors:,}.")
    if ungraded := sum(not graded.verdicts for graded in file.outputs):
        file.notes.append(f"Test cases without a metric of their own: {ungraded:,}.")
    return file


IMPORTER = Importer("a DeepEval test run", _recognises, _read, is_run=True)


def _describe(file: ToolFile, criterion: str, results: list[tuple[_Metric, ToolAnswer]]) -> None:
    """The criterion's question, and its graders' settings. G-Eval logs its criteria and its steps.
    It writes steps anew for each run unless they are given, so they count only without criteria."""
    logged = (_LOGGED.fullmatch(metric.logs or "") for metric, _ in results if not metric.error)
    parts = [{key: it[key] for key in it.groupdict() if it[key] != "None"} for it in logged if it]
    asked = sorted({part.get("criteria") or part.get("steps", "") for part in parts})
    question = _QUESTIONS.get(criterion, f"Does the output pass the metric {criterion}?")
    guidance = parts[0].get("rubric", "") if parts else ""
    if len(asked) == 1 and "criteria" in parts[0]:
        question = asked[0]
    elif len(asked) == 1:
        guidance = f"{asked[0]}\n{guidance}".strip()
    file.questions[criterion] = GraderQuestion(question, guidance)
    settings = {
        "thresholds": sorted({it.threshold for it, _ in results if it.threshold is not None}),
        "strict": any(metric.strict for metric, _ in results) or None,
        "criteria": asked if len(asked) > 1 else None,
    }
    for _, verdict in results:
        verdict.settings = settings_hash(settings) if verdict.author else ""
