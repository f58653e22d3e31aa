"""What a review found. Intervals are over items, for the raters who took part."""

from collections.abc import Callable, Sequence
from statistics import mean, median
from typing import Literal, NamedTuple

import numpy as np
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.assisted.reviews import Review, reviews_of
from judgeops.assisted.taking_part import Workload, arms_of, is_assisted, workloads_of
from judgeops.calibration.wording import counted, percent
from judgeops.campaigns.standing import standings
from judgeops.model.pool import Pool
from judgeops.results import Figure, Result
from judgeops.sets.opening import open_pool
from judgeops.stats.proportions import clustered_share, share_difference
from judgeops.store.sets import get_set
from judgeops.workspace import Workspace

Outcome = Literal["beats_both", "worse", "unclear"]


class Condition(Result):
    """`accuracy` is against the reference label, weighted to the tune split. The next two are the
    shares of answers that equal the judge's verdict when it is right and when it is wrong: with
    the verdict in view, that is accepting it. `workload` has the mean of each NASA-TLX scale and
    their `overall` mean, over `forms` forms."""

    answers: int
    accuracy: Figure
    with_judge_when_right: Figure
    with_judge_when_wrong: Figure
    median_seconds: float | None
    forms: int
    workload: dict[str, float]


class Findings(Result):
    """`over_rater` and `over_judge` are the accuracy together less that of each alone."""

    number: int
    judge: str
    criterion: str
    closed: bool
    items: int
    raters: int
    alone: Condition
    assisted: Condition
    judge_accuracy: Figure
    over_rater: Figure
    over_judge: Figure
    outcome: Outcome
    summary: str
    notes: list[str]


class ReviewFindings(Result):
    """Latest review first."""

    set: str
    reviews: list[Findings]


class _Answer(NamedTuple):
    rater: str
    assisted: bool
    family: int
    weight: float
    right: bool
    judge_right: bool
    with_judge: bool
    seconds: float | None


def review_findings(workspace: Workspace, actor: Actor, set_name: str) -> ReviewFindings:
    actor.require("lead", "see assisted reviews")
    pool = open_pool(workspace, set_name)
    with workspace.db.read() as session:
        reviews = reviews_of(session, get_set(session, set_name))
        found = [_findings(session, pool, review) for review in reversed(reviews)]
    return ReviewFindings(set=set_name, reviews=found)


def _findings(session: Session, pool: Pool, review: Review) -> Findings:
    arms = arms_of(session, review)
    answers = _answers(session, pool, review, arms)
    raters = {answer.rater for answer in answers}
    forms = [row for row in workloads_of(session, review) if row.scales and row.rater in raters]
    alone, assisted = (
        _condition(
            [answer for answer in answers if answer.assisted == condition],
            [row.scales for row in forms if row.assisted == condition],
        )
        for condition in (False, True)
    )
    aided = [answer for answer in answers if answer.assisted]
    over_rater = _gain(answers, lambda it: (it.right, not it.assisted))
    over_judge = _gain(answers, lambda it: (it.judge_right, it.assisted))
    balanced = len({arms[rater] for rater in raters}) > 1
    outcome = _outcome(over_rater, over_judge) if balanced else "unclear"
    return Findings(
        number=review.number,
        judge=review.design.judge,
        criterion=review.design.criterion,
        closed=review.closed,
        items=len(review.trials),
        raters=len(raters),
        alone=alone,
        assisted=assisted,
        judge_accuracy=_share(aided, lambda it: it.judge_right),
        over_rater=over_rater,
        over_judge=over_judge,
        outcome=outcome,
        summary=_summary(assisted, outcome) if raters else "Nobody has taken part yet.",
        notes=[] if balanced or not raters else [_UNBALANCED],
    )


_UNBALANCED = (
    "The conditions are not counterbalanced until a second rater takes part, so practice, "
    "tiredness or harder items could explain any difference."
)


def _answers(session: Session, pool: Pool, review: Review, arms: dict[str, int]) -> list[_Answer]:
    """An item whose reference label has become unsettled is left out. "Cannot tell" is neither
    right nor with the judge."""
    stored = review.stored
    found = standings(session.connection(), stored.id, stored.definition.criteria, [*review.trials])
    return [
        _Answer(
            rater=rater,
            assisted=is_assisted(arms[rater], trial),
            family=int(pool.family[at] >> np.uint64(1)),
            weight=trial.weight,
            right=label.value == standing.reference,
            judge_right=trial.verdict == standing.reference,
            with_judge=label.value == trial.verdict,
            seconds=label.seconds,
        )
        for at, trial in review.trials.items()
        if (standing := found[at][review.design.criterion]).reference is not None
        for rater, label in sorted(standing.of("assisted").items())
        if rater in arms
    ]


def _condition(answers: Sequence[_Answer], forms: Sequence[dict[str, int]]) -> Condition:
    times = [answer.seconds for answer in answers if answer.seconds]
    whole = [form for form in forms if form.keys() == Workload.model_fields.keys()]
    scales = {name: mean(form[name] for form in whole) for name in Workload.model_fields if whole}
    right, wrong = ([it for it in answers if it.judge_right == each] for each in (True, False))
    return Condition(
        answers=len(answers),
        accuracy=_share(answers, lambda it: it.right),
        with_judge_when_right=_share(right, lambda it: it.with_judge),
        with_judge_when_wrong=_share(wrong, lambda it: it.with_judge),
        median_seconds=round(median(times), 2) if times else None,
        forms=len(whole),
        workload=scales | {"overall": mean(scales.values())} if scales else {},
    )


def _share(answers: Sequence[_Answer], holds: Callable[[_Answer], bool]) -> Figure:
    if not answers:
        return Figure.undefined("There are no such answers yet.")
    columns = ([holds(it) for it in answers], [it.family for it in answers])
    return clustered_share(*columns, [it.weight for it in answers])


def _gain(answers: Sequence[_Answer], other: Callable[[_Answer], tuple[bool, bool]]) -> Figure:
    """`other` tells whether the comparison is right on an answer, and whether it covers it."""
    rows = np.array([(it.right, it.assisted, *other(it)) for it in answers], float).reshape(-1, 4)
    weights = rows[:, 1::2].T * [it.weight for it in answers]
    return share_difference(rows[:, ::2].T, weights, np.array([it.family for it in answers]))


def _outcome(*gains: Figure) -> Outcome:
    if all(gain.low is not None and gain.low > 0 for gain in gains):
        return "beats_both"
    return "worse" if any(gain.high is not None and gain.high < 0 for gain in gains) else "unclear"


def _summary(assisted: Condition, outcome: Outcome) -> str:
    right, wrong = map(_ranged, (assisted.with_judge_when_right, assisted.with_judge_when_wrong))
    if right is None or wrong is None:
        return f"{counted(assisted.answers, 'answer')} with the verdict in view: too few to tell."
    ending = {
        "beats_both": "Rater and judge together beat each alone.",
        "worse": "Together they do worse than the better of the two alone.",
        "unclear": "It is not shown that rater and judge together beat each alone.",
    }[outcome]
    return (
        f"Raters accept {right} of the judge's right verdicts and {wrong} of its wrong ones. "
        f"{ending}"
    )


def _ranged(share: Figure) -> str | None:
    """A small review has few wrong verdicts, so a share never stands without its interval."""
    if share.value is None or share.low is None or share.high is None:
        return None
    return f"{percent(share.value)} ({percent(share.low)} to {percent(share.high)})"
