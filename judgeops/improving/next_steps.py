"""What to do after an attempt to improve a judge, as sentences with their commands."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

from judgeops.calibration.subjects import default_split
from judgeops.calibration.wording import command, counted
from judgeops.gate import next_step
from judgeops.gate.evidence import CheckedJudge
from judgeops.gate.next_step import Step
from judgeops.holdout.share import tune_step
from judgeops.improving.results import ImproveRequest
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING
from judgeops.sets.opening import open_pool
from judgeops.size_limits import NAME_LENGTH
from judgeops.workspace import Workspace

_ROUND = 100
_SUGGESTED_PEOPLE = 0.2
_FLAGS = {"save_as": "as", "members": "member"}


def free_name(judge: str, taken: Iterable[str]) -> str:
    """JUDGE-v2, or the next such name that is not taken."""
    used, stem = set(map(fold, taken)), re.sub(r"-v\d+$", "", judge)[: NAME_LENGTH - 10]
    return next(name for number in count(2) if fold(name := f"{stem}-v{number}") not in used)


@dataclass(frozen=True)
class NextSteps:
    """`pool` has no evaluation judge, but `judge_names` has every name that is taken."""

    set_name: str
    pool: Pool
    judge: str
    criterion: str
    request: ImproveRequest
    judge_names: Collection[str]

    def more_labels(self, workspace: Workspace) -> Step:
        unlabelled = self.pool.within("tune")
        unlabelled &= self.pool.labels[self.criterion].reference == MISSING
        if self.pool.definition.holdout == 1:
            return tune_step(workspace, open_pool(workspace, self.set_name))
        waiting = (self.pool.waiting(drawn) for drawn in self.pool.rounds if not drawn.closed)
        if drawn := sum(int(unlabelled[items].sum()) for items in waiting):
            return Step(f"Label the {counted(drawn, 'tune item')} already drawn.", "label")
        if not unlabelled.any():
            return Step("Every tune item has a label. Import more items.", "import")
        order: dict[str, Any] = {"split": "tune", "labels": min(_ROUND, int(unlabelled.sum()))}
        return Step(
            f"Draw a round with {command('sample', self.set_name, **order)}.", "draw", order
        )

    def prove(self, workspace: Workspace, name: str) -> Step:
        """It asks only whether there are held-out verdicts, which every developer may know."""
        saved = CheckedJudge.of(open_pool(workspace, self.set_name), name, [self.criterion])
        if not any(default_split(saved.pool, it) == "holdout" for it in saved.versions):
            return next_step.regrade(saved)
        step = next_step.first_check(saved)
        several = [self.criterion] if len(self.pool.definition.criteria) > 1 else []
        check = command("check", self.set_name, judge=name, criterion=several)
        return step._replace(text=f"Prove it with {check}, which counts as a try of the holdout.")

    def try_further(self, preface: str = "", *, saved: str | None = None) -> Step:
        if self.request.people >= _SUGGESTED_PEOPLE:
            text = f"Study the errors of {self.judge} on tune, and change its prompt or its model."
            options = {"judge": self.judge, "criterion": self.criterion}
            return Step(preface + text, "see_errors", options)
        preface += "Refer the least certain fifth to people"
        return self.again(preface, saved, people=_SUGGESTED_PEOPLE)

    def again(self, purpose: str, saved: str | None = None, **changes: object) -> Step:
        options, run = self.repeated(saved, **changes)
        return Step(f"{purpose} with {run}.", "improve", options)

    def repeated(self, saved: str | None, **changes: object) -> tuple[dict[str, Any], str]:
        """The options and the command of this request, with these changes and a name that is
        free. A cap is consent to spend once, so it is not carried over."""
        changes = {"max_calls": None} | changes
        name = self.request.save_as
        if saved or not name:
            name = free_name(self.judge, [*self.judge_names, saved or ""])
        again = self.request.model_copy(update={"judge": self.judge, "save_as": name, **changes})
        options = again.model_dump(mode="json", exclude_defaults=True)
        flags = {_FLAGS.get(key, key.replace("_", "-")): value for key, value in options.items()}
        return options, command("judge improve", self.set_name, **flags)
