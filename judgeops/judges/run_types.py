"""What a judge run is asked, and what it answers."""

from typing import Annotated, Self

from pydantic import Field

from judgeops.calibration.wording import counted
from judgeops.judges.endpoints import MOST_CONCURRENT
from judgeops.judges.uses import Totals
from judgeops.model.definition import JudgeRole, Name, Spec
from judgeops.model.records import Split
from judgeops.results import Figure
from judgeops.size_limits import REPEATS


class RunRequest(Spec):
    """The options of `run_judge` that a command, a form or an API request may give."""

    criteria: tuple[str, ...] = ()
    split: Split | None = None
    labelled: bool = False
    tag: Name | None = None
    repeats: Annotated[int, Field(ge=1, le=REPEATS)] = 1
    both_orders: bool = True
    max_calls: Annotated[int, Field(ge=0)] | None = None
    concurrency: Annotated[int, Field(ge=1, le=MOST_CONCURRENT)] | None = None
    dry_run: bool = False
    retry_unresolved: bool = False


class JudgeRun(Totals):
    """Of the `planned` verdicts, `reused` were already stored, `graded` and `unresolved` were asked
    for now, and `remaining` are what another run would ask for. `outages` are part of `unresolved`.

    In a dry run, `calls` is the number of calls that the run would make before any retry.
    `flip_rate` and `contradictions` are by criterion, for repeats and for pairs in both orders.
    """

    set: str
    judge: str
    role: JudgeRole
    finding: str = ""
    split: Split
    tag: str
    dry_run: bool
    items: int
    planned: int
    reused: int
    graded: int = 0
    unresolved: int = 0
    outages: int = 0
    remaining: int
    complete: bool
    versions: dict[str, str]
    served_models: list[str] = []
    fingerprints: list[str] = []
    flip_rate: dict[str, Figure] = {}
    contradictions: dict[str, Figure] = {}
    notes: list[str] = []

    def described(self) -> Self:
        """With its `finding`."""
        items = counted(self.items, "item" if self.split == "all" else f"{self.split} item")
        unresolved = f", and left {self.unresolved:,} unresolved" if self.unresolved else ""
        sentences = [f"{self.judge} gave {counted(self.graded, 'verdict')} on {items}{unresolved}."]
        if self.dry_run:
            sentences = [f"{self.judge} would make {counted(self.calls, 'call')} for {items}."]
        elif self.failure:
            sentences.insert(0, f"The run failed: {self.failure}.")
        elif self.complete and not self.calls:
            sentences = [f"{self.judge} had nothing left to grade on {items}."]
        if self.reused:
            sentences.append(
                f"{counted(self.reused, 'verdict was', 'verdicts were')} already stored."
            )
        if self.remaining and not self.dry_run:
            missing = counted(self.remaining, "verdict is", "verdicts are")
            if self.stopped == "cap":
                sentences.append("It stopped at the cap on calls.")
            sentences.append(f"{missing} missing: run it again to go on.")
        return self.model_copy(update={"finding": " ".join(sentences)})
