"""What the ledger reports."""

from datetime import datetime

from judgeops.calibration.wording import counted
from judgeops.model.definition import JudgeRole
from judgeops.results import Result


class LedgerEntry(Result):
    """One try. `risk` is the chance that it may spend of calling an unfit judge fit, and 0 for a
    further view of a version that was tried before. A try no longer `counts` once every label
    that it was shown on has been retired."""

    judge: str
    role: JudgeRole
    criterion: str
    version: str
    by: str
    time: datetime
    looks: int
    risk: float
    counts: bool


class Allowance(Result):
    """Tries of the holdout, and gradings with an evaluation judge."""

    tries: int
    gradings: int

    def sentence(self) -> str:
        return (
            f"Developers have {counted(self.tries, 'try', 'tries')} left, and "
            f"{counted(self.gradings, 'grading')} with an evaluation judge."
        )


class HoldoutRound(Result):
    id: str
    campaign: str
    number: int
    items: int
    retired: bool


class Ledger(Result):
    """`allowance` is what developers have left. Only a lead sees the `rounds`."""

    set: str
    finding: str
    worn_out: bool
    allowance: Allowance
    entries: list[LedgerEntry]
    rounds: list[HoldoutRound]
