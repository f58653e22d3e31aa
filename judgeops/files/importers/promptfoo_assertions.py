"""What one of promptfoo's assertions asks, who grades it, and whether the grader answered."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from judgeops.files.importers.graded import Foreign
from judgeops.files.importers.questions import GraderQuestion
from judgeops.files.importers.settings import settings_hash
from judgeops.files.table.cells import text_of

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
"""promptfoo words these types' reasons itself. Any other beside a score of 0 is an error's text."""
_FAILURE = re.compile(
    r"(API|API call|Moderation API) error:|No output$|Error parsing output:"
    r"|Could not (extract JSON|perform remote grading)|llm-rubric produced malformed"
    r"|Model grader produced a malformed|Factuality checker output did not match"
    r"|LLM-proposed evaluation"
)
"""promptfoo's words for a grader's failure, which not every version and type flags as one."""
_VARIABLE = re.compile(r"\{\{-?\s*(\w+)")
_IN_REFERENCE = "Does the output meet the rubric in its reference?"


class Assertion(Foreign):
    """The fields that `model_dump` gives are part of a task's name."""

    type: str
    value: Any = None
    metric: str | None = None
    provider: Any = None
    weight: float | None = None
    members: list["Assertion"] = Field(default=[], alias="assert")
    threshold: Any = Field(default=None, exclude=True)
    config: Any = Field(default=None, exclude=True)
    transform: Any = Field(default=None, exclude=True)
    context_transform: Any = Field(default=None, exclude=True, alias="contextTransform")
    rubric_prompt: Any = Field(default=None, exclude=True, alias="rubricPrompt")


class Component(Foreign):
    passed: bool | None = Field(default=None, alias="pass")
    score: float | None = None
    reason: str | None = None
    comment: str | None = None
    assertion: Assertion | None = None
    metadata: dict[str, Any] | None = None
    components: list["Component"] | None = Field(default=None, alias="componentResults")


class Case(Foreign):
    description: str | None = None
    metadata: dict[str, Any] | None = None
    options: dict[str, Any] | None = None
    assertions: list[Assertion] = Field(default=[], alias="assert")


@dataclass(frozen=True, slots=True)
class AssertionResult:
    """An assertion of a test, with its result on one output."""

    assertion: Assertion
    result: Component
    case: Case

    @property
    def name(self) -> str:
        return self.assertion.metric or self.assertion.type

    @property
    def kind(self) -> str:
        return self.assertion.type.removeprefix("not-")

    @property
    def judge(self) -> str | None:
        """None for a rule."""
        if not self.kind.startswith(_MODEL_GRADED):
            return None
        provider = self._provider
        while isinstance(provider, dict):
            provider = provider.get("label") or provider.get("id") or provider.get("text")
        return text_of(provider) or "promptfoo-default"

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
    def value(self) -> Any:
        """With the test's variables filled in."""
        return (self.result.metadata or {}).get("renderedAssertionValue", self.assertion.value)

    @property
    def rubric(self) -> str:
        """What a pass says of the output."""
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
        if not self.judge:
            return ""
        assertion, options = self.assertion, self.case.options or {}
        type_is_plain = self.kind == "llm-rubric" or not assertion.metric
        return settings_hash(
            {
                "type": None if type_is_plain else self.kind,
                "threshold": assertion.threshold,
                "config": assertion.config,
                "transform": assertion.transform,
                "context": assertion.context_transform,
                "prompt": self._rubric_prompt,
                "grades": options.get("factuality") if "factuality" in self.kind else None,
                "provider": _provider_settings(self._provider),
            }
        )

    @property
    def _provider(self) -> Any:
        return self.assertion.provider or (self.case.options or {}).get("provider")

    @property
    def _rubric_prompt(self) -> Any:
        return self.assertion.rubric_prompt or (self.case.options or {}).get("rubricPrompt")


def reference_of(checks: Mapping[str, AssertionResult]) -> str:
    """An output's rubric, or each of several under the name of its criterion."""
    if len(checks) == 1:
        return next(iter(checks.values())).rubric
    return "\n\n".join(f"[{criterion}]\n{check.rubric}" for criterion, check in checks.items())


def question_of(
    criterion: str, checks: Sequence[AssertionResult], *, headed: bool
) -> GraderQuestion:
    """The rubric where it is the same for every test, and otherwise a pointer to each item's own.
    `headed` says that some of those items have several."""
    pointers = [f"Does the output meet its rubric for [{criterion}], given in its reference?"]
    if not headed:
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
