"""The scale on which each item has its own checks."""

from dataclasses import dataclass

from judgeops.errors import listed
from judgeops.model.scales.base import (
    UNRESOLVED,
    Scale,
)
from judgeops.model.scales.classes import FLAGS

NOT_APPLICABLE = "not applicable"
"""The answer that takes a check out of the figures. Its code is UNRESOLVED."""


class Checklist(Scale):
    """A stored value says whether an answer is good for the output, so that a false pass flatters
    it on any check. People, judges and files say whether the check is met: see `CheckAnswers`."""

    name = "checklist"
    title = "Each item's own checks"
    instruction = (
        'The criterion is a check on this output. Answer "met" if what it describes is true of the '
        'output, whether that is good or bad, and "not met" if it is not. Answer "not applicable" '
        "only if the check depends on a condition that does not hold here."
    )
    fixed_values = ("pass", "fail")
    default_passing = ("pass",)
    default_criterion = "checks"
    default_question = "Is this check met?"
    spellings = {
        **{word: "met" if value == "pass" else "not met" for word, value in FLAGS.items()},
        **{"met": "met", "not met": "not met", "unmet": "not met"},
        **dict.fromkeys((NOT_APPLICABLE, "n/a", "does not apply"), NOT_APPLICABLE),
    }
    per_item = True
    unit_name = "check"
    measure = "pass rate on checks"

    @property
    def expected(self) -> str:
        return listed(CheckAnswers.values)

    def code(self, answer: str | None) -> int:
        return UNRESOLVED if answer == NOT_APPLICABLE else super().code(answer)


@dataclass(frozen=True)
class CheckAnswers(Scale):
    """How one check of a `Checklist` is put to a rater or a judge."""

    values: tuple[str, ...] = ("met", "not met", NOT_APPLICABLE)
    is_penalty: bool = False

    instruction = Checklist.instruction
    replies = Checklist.spellings
    choices = ("Met", "Not met", "Not applicable")

    def values_shown(self, order: str | None) -> tuple[str, ...]:
        met, not_met = ("fail", "pass") if self.is_penalty else ("pass", "fail")
        return met, not_met, NOT_APPLICABLE

    def said(self, stored: str | None) -> str | None:
        return stored and self.values[self.values_shown(None).index(stored)]


CHECK_SCALES = {is_penalty: CheckAnswers(is_penalty=is_penalty) for is_penalty in (False, True)}
