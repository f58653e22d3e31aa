"""What passes between a rater and the server. Nothing here can name an item, a system, a judge,
a cell or another rater."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from judgeops.model.marks import MOST_MARKS, Mark
from judgeops.results import Result, optional

Mode = Literal["rating", "practice", "assisted"]
Token = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Choice = int | float

HAND = 6
"""A rater's hand is the items leased to them: usually one on screen, and the rest loaded ahead."""
RESERVE = 40
"""The most that a rater holds while items are plentiful, to go on with when offline."""
NOTE_LENGTH = 10_000
BATCH = 100


class RaterMessage(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class RaterAnswer(RaterMessage):
    """`choice` counts the card's choices from 0, or is the number itself for a question with a
    `range`. It is null for "cannot tell". `rubric` is the one on the card that the rater read."""

    choice: Choice | None
    rubric: Token | None = None


class Remark(RaterMessage):
    """A rater's own note, flag and marks on an item. A mark's `part` is a `key` on the card."""

    note: str = ""
    flagged: bool = False
    marks: list[Mark] | None = optional()


class StoredRemark(Remark):
    """On a checklist each check has its own flag, and `flagged_checks` names those that are set."""

    flagged_checks: list[str] | None = optional()


class Submission(RaterMessage):
    """Answers by criterion. An empty `answers` takes the earlier ones back, and without `answers`
    only the note, flag and marks change. Those change only where they differ from `seen`, which is
    what the sender started from, so a stale tab erases nothing. The rater's browser makes up the
    `uid`, and sending it again changes nothing. On a checklist, `flagged` and `seen.flagged` are
    about the check `question`, or else the first."""

    uid: Token
    handle: Token
    answers: dict[str, RaterAnswer] | None = None
    note: Annotated[str, Field(max_length=NOTE_LENGTH)] | None = None
    flagged: bool | None = None
    marks: Annotated[list[Mark], Field(max_length=MOST_MARKS)] | None = None
    question: str | None = None
    seen: Remark = Remark()
    seconds: Annotated[float, Field(ge=0, le=1e6)] | None = None


class Exchange(RaterMessage):
    """Submit labels and fetch more items. Cards are not sent again for the handles in `have`,
    unless the rubric has changed since `edition`. Asking for more than the default also returns
    items to the queue if other raters need them."""

    submissions: Annotated[list[Submission], Field(max_length=BATCH)] = []
    have: Annotated[list[Token], Field(max_length=BATCH)] = []
    edition: Token | None = None
    want: Annotated[int, Field(ge=0, le=RESERVE)] = HAND
    mode: Mode = "rating"
    progress: bool = False


class CardText(Result):
    """One text of an item. Over HTTP its content is safe HTML. A mark names it by its `key`, which
    for a pair's outputs is "first" or "second". Where those have much in common, `differences` has
    the step, start and end of each stretch that the other lacks."""

    key: str
    title: str
    content: JsonValue
    graded: bool
    differences: list[tuple[int | None, int, int]] | None = optional()


class Question(Result):
    """It has either `choices`, or the `range` of the number that it asks for."""

    criterion: str
    question: str
    guidance: str
    choices: list[str]
    rubric: str
    about: str | None = optional()
    range: tuple[float, float] | None = optional()
    lower_is_better: bool | None = optional()


class Suggestion(Result):
    """The verdict that an assisted review shows. Its labels never enter calibration."""

    choice: Choice
    reason: str


class Card(Result):
    """An item as a rater sees it. `guide` says whose guidelines apply. The questions of a
    `checklist` are flagged one by one."""

    handle: str
    guide: int
    parts: list[CardText]
    questions: list[Question]
    suggestion: Suggestion | None = optional()
    checklist: bool | None = optional()


class Feedback(Result):
    """The expected answer to a practice item. A number `agrees` with it if it is near enough."""

    criterion: str
    choice: Choice
    note: str
    agrees: bool | None = optional()


class RaterProgress(Result):
    """`left` is this rater's likely share of the work. `held` items are with other raters, and
    may come back."""

    done: int
    left: int
    held: int


class Hand(Result):
    """`hand` lists the handles that the rater holds, and `cards` those that are new to them.
    `remarks` has, by handle, what the rater has already noted, flagged or marked on those cards.

    `saved` uids are durably stored. `refused` ones never will be, and say why. With an empty hand,
    `state` says whether other raters hold the remaining work, or none remains. `stopped_early`
    says that their last round ended before its last item, having enough labels.
    """

    saved: list[str]
    refused: dict[str, str]
    hand: list[str]
    cards: list[Card]
    remarks: dict[str, StoredRemark]
    edition: str
    state: Literal["working", "held", "finished"]
    feedback: dict[str, list[Feedback]]
    progress: RaterProgress | None = optional()
    stopped_early: bool | None = optional()
