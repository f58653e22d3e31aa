"""The outline of a set's assisted reviews."""

from judgeops.assisted.findings import Findings, ReviewFindings
from judgeops.calibration.wording import counted
from judgeops.render.figures import UNDEFINED, duration, figure_cell
from judgeops.render.outline import (
    Block,
    Facts,
    Outline,
    Paragraph,
    Points,
    Section,
    Slot,
    Table,
    Value,
)

_SHARES = {
    "accuracy": "Right",
    "with_judge_when_right": "Same as the judge when it is right",
    "with_judge_when_wrong": "Same as the judge when it is wrong",
}


def reviews_outline(findings: ReviewFindings) -> Outline:
    if not findings.reviews:
        return Outline("The set has no assisted review. Open one with `judgeops assisted open`.")
    return Outline(blocks=[_review(review) for review in findings.reviews])


def _review(review: Findings) -> Section:
    size = f"{counted(review.items, 'item')}, {counted(review.raters, 'rater')} so far."
    blocks: list[Block] = [
        Paragraph(review.summary, "lede"),
        Paragraph(size, "muted"),
        Slot("invite", review),
        Points(review.notes, tone="warn"),
    ]
    if review.raters:
        gains = [
            ("The judge alone is right", figure_cell(review.judge_accuracy)),
            ("Gain over the rater alone", figure_cell(review.over_rater)),
            ("Gain over the judge alone", figure_cell(review.over_judge)),
        ]
        blocks += [Facts(gains, large=True), _conditions(review)]
    title = f"Review {review.number}: {review.judge} on {review.criterion}"
    status = "closed" if review.closed else "open"
    return Section(title, blocks, "card", status=status, slot=Slot("close", review))


def _conditions(review: Findings) -> Table:
    conditions = (review.alone, review.assisted)
    rows: list[list[Value]] = [["Answers", *(condition.answers for condition in conditions)]]
    for field, label in _SHARES.items():
        rows.append([label, *(figure_cell(getattr(condition, field)) for condition in conditions)])
    rows.append(["Median time", *(duration(condition.median_seconds) for condition in conditions)])
    for scale in review.assisted.workload or review.alone.workload:
        means = (condition.workload.get(scale) for condition in conditions)
        texts = (UNDEFINED if mean is None else f"{mean:.1f}" for mean in means)
        rows.append([f"Workload, {scale} (0 to 100)", *texts])
    headers = ["Measure", "Rater alone", "With the verdict"]
    return Table(f"The conditions of review {review.number}", headers, rows)
