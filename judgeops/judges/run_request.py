"""What a run of a judge is asked to do, and what it reports."""

from typing import Annotated

from pydantic import Field

from judgeops.judges.caller import CallOptions
from judgeops.judges.prices import Cost
from judgeops.judges.uses import Totals
from judgeops.model.definition import JudgeRole
from judgeops.model.records import Split
from judgeops.model.spec import Name
from judgeops.results import Figure, optional
from judgeops.size_limits import REPEATS


class RunRequest(CallOptions):
    """The options of `run_judge` that a command, a form or an API request may give."""

    split: Split | None = None
    labelled: bool = False
    tag: Name | None = None
    repeats: Annotated[int, Field(ge=1, le=REPEATS)] = 1
    both_orders: bool = True
    retry_unresolved: bool = False


class JudgeRun(Totals):
    """Of the `planned` verdicts, `reused` were already stored, `graded` and `unresolved` were asked
    for now, and `remaining` are what another run would ask for. `outages` are part of `unresolved`.

    In a dry run, `calls` is the number of calls that the run would make before any retry, and
    `cost` is their estimated cost.
    On a checklist, `checks` counts those of the `items`, and each takes one call.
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
    checks: int | None = optional()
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
    cost: Cost | None = optional()
