"""What a review found. Intervals are over items, for the raters who took part."""

from statistics import mean, median
from typing import Literal, NamedTuple

import numpy as np
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.assisted.blocks import Workload, arms_of, is_assisted, labels_of, workloads_of
from judgeops.assisted.reviews import Review, reviews_of
from judgeops.calibration.wording import counted, percent
from judgeops.model.pool import Pool
from judgeops.results import Figure, Result
from judgeops.sets.opening import open_pool
from judgeops.stats.proportions import clustered_share, share_difference
from judgeops.store.sets import get_set
from judgeops.store.tables.labelling import WorkloadRow
from judgeops.workspace import Workspace

Outcome = Literal["beats_both", "worse", "unclear"]
_CONCLUSIONS = {
    "beats_both": "Rater and judge together beat each alone.",
    "worse": "Together they do worse than the better of the two alone.",
    "unclear": "It is not shown that rater and judge together beat each alone.",
}
_UNBALANCED = (
    "The conditions are not counterbalanced until a second rater takes part, so practice, "
    "tiredness or harder items could explain any difference."
)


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
        findings = [_findings(session, pool, review) for review in reversed(reviews)]
    return ReviewFindings(set=set_name, reviews=findings)


def _findings(session: Session, pool: Pool, review: Review) -> Findings:
    arms = arms_of(session, review)
    answers = _answers(session, pool, review, arms)
    raters = {answer.rater for answer in answers}
    forms = [form for form in workloads_of(session, review) if form.rater in raters]
    assisted = _condition(answers, forms, assisted=True)
    over_rater = _gain(answers, [(answer.right, not answer.assisted) for answer in answers])
    over_judge = _gain(answers, [(answer.judge_right, answer.assisted) for answer in answers])
    counterbalanced = len({arms[rater] for rater in raters}) > 1
    outcome = _outcome(over_rater, over_judge) if counterbalanced else "unclear"
    return Findings(
        number=review.number,
        judge=review.design.judge,
        criterion=review.design.criterion,
        closed=review.closed,
        items=len(review.items),
        raters=len(raters),
        alone=_condition(answers, forms, assisted=False),
        assisted=assisted,
        judge_accuracy=_share([answer for answer in answers if answer.assisted], "judge_right"),
        over_rater=over_rater,
        over_judge=over_judge,
        outcome=outcome,
        summary=_summary(assisted, outcome) if raters else "Nobody has taken part yet.",
        notes=[_UNBALANCED] if raters and not counterbalanced else [],
    )


def _answers(session: Session, pool: Pool, review: Review, arms: dict[str, int]) -> list[_Answer]:
    """An item that no longer has a reference label is left out. "Cannot tell" is neither right nor
    with the judge."""
    labels = labels_of(session, review)
    return [
        _Answer(
            rater=rater,
            assisted=is_assisted(arms[rater], item),
            family=int(pool.family[position] >> np.uint64(1)),  # To fit a signed integer.
            weight=item.weight,
            right=labels[position].confirms(label.value),
            judge_right=labels[position].confirms(item.verdict),
            with_judge=labels[position].scale.agree(label.value, item.verdict),
            seconds=label.seconds,
        )
        for position, item in review.items.items()
        for rater, label in sorted(labels[position].of("assisted").items())
        if rater in arms and labels[position].reference is not None
    ]


def _condition(answers: list[_Answer], forms: list[WorkloadRow], *, assisted: bool) -> Condition:
    answers = [answer for answer in answers if answer.assisted == assisted]
    times = [answer.seconds for answer in answers if answer.seconds]
    names = Workload.model_fields.keys()
    filled = [f.scales for f in forms if f.assisted == assisted and f.scales.keys() == names]
    scales = {name: mean(form[name] for form in filled) for name in names if filled}
    return Condition(
        answers=len(answers),
        accuracy=_share(answers, "right"),
        with_judge_when_right=_share([a for a in answers if a.judge_right], "with_judge"),
        with_judge_when_wrong=_share([a for a in answers if not a.judge_right], "with_judge"),
        median_seconds=round(median(times), 2) if times else None,
        forms=len(filled),
        workload=scales | {"overall": mean(scales.values())} if scales else {},
    )


def _share(answers: list[_Answer], event: Literal["right", "judge_right", "with_judge"]) -> Figure:
    if not answers:
        return Figure.undefined("There are no such answers yet.")
    events = [getattr(answer, event) for answer in answers]
    return clustered_share(events, [a.family for a in answers], [a.weight for a in answers])


def _gain(answers: list[_Answer], other: list[tuple[bool, bool]]) -> Figure:
    """Assisted accuracy less the `other`, which says of each answer: is it right, does it count?"""
    together = [(answer.right, answer.assisted) for answer in answers]
    right, counts = np.array([together, other], float).reshape(2, -1, 2).transpose(2, 0, 1)
    weights = counts * [answer.weight for answer in answers]
    return share_difference(right, weights, np.array([answer.family for answer in answers]))


def _outcome(*gains: Figure) -> Outcome:
    if all(gain.low is not None and gain.low > 0 for gain in gains):
        return "beats_both"
    return "worse" if any(gain.high is not None and gain.high < 0 for gain in gains) else "unclear"


def _summary(assisted: Condition, outcome: Outcome) -> str:
    """A small review has few wrong verdicts, so a share is never given without its interval."""
    shares = []
    for share in (assisted.with_judge_when_right, assisted.with_judge_when_wrong):
        if share.value is None or share.low is None or share.high is None:
            answers = counted(assisted.answers, "answer")
            return f"{answers} with the verdict in view: too few to tell."
        shares.append(f"{percent(share.value)} ({percent(share.low)} to {percent(share.high)})")
    return (
        f"Raters accept {shares[0]} of the judge's right verdicts and {shares[1]} of its wrong "
        f"ones. {_CONCLUSIONS[outcome]}"
    )
