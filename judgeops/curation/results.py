"""What a change would do or has done, and how one is asked for."""

from datetime import datetime
from typing import Literal

from judgeops.model.spec import Spec
from judgeops.results import Result, optional

Action = Literal["undo", "retire", "reinstate", "erase", "delete", "rename", "move"]


class ChangeRequest(Spec):
    """With `preview`, nothing changes. With a preview's `stamp`, the change is made only if it
    still has those effects, and only once."""

    preview: bool = False
    stamp: str | None = None


class Change(Result):
    """`summary` says what is asked for, and `effects` what that affects. A preview is not `done`,
    and has a `stamp`. `notes` say what the operator must still do."""

    action: Action
    set: str | None
    summary: str
    effects: list[str]
    done: bool
    stamp: str | None = optional()
    notes: list[str] = []


class LoggedChange(Result):
    time: datetime
    by: str
    action: Action
    set: str | None
    summary: str
    effects: list[str]


class ChangeLog(Result):
    """Newest first."""

    changes: list[LoggedChange]
