"""Assisted reviews in the terminal."""

from rich.console import Console

from judgeops.assisted.findings import Condition, ReviewFindings
from judgeops.calibration.wording import counted
from judgeops.render.terminal import UNDEFINED, figure_text, headline, show_notes, table

_ROWS = (
    "Answers",
    "Right",
    "Same as the judge when it is right",
    "Same as the judge when it is wrong",
    "Median seconds",
    "Workload, 0 to 100",
)


def show_findings(out: Console, findings: ReviewFindings) -> None:
    if not findings.reviews:
        headline(out, "The set has no assisted review. Open one with `judgeops assisted open`.")
    for review in findings.reviews:
        headline(out, review.summary)
        if not review.raters:
            continue
        title = f"Review {review.number} of {review.judge}, {counted(review.raters, 'rater')}"
        rows = table(title, "", "Rater alone", "With the verdict")
        for row in zip(_ROWS, _cells(review.alone), _cells(review.assisted), strict=True):
            rows.add_row(*row)
        rows.add_row("The judge alone is right", "", figure_text(review.judge_accuracy))
        rows.add_row("Gain over the rater alone", "", figure_text(review.over_rater))
        rows.add_row("Gain over the judge alone", "", figure_text(review.over_judge))
        out.print("", rows)
        show_notes(out, review.notes)
        out.print()


def _cells(condition: Condition) -> list[str]:
    shares = (condition.accuracy, condition.with_judge_when_right, condition.with_judge_when_wrong)
    amounts = (condition.median_seconds, condition.workload.get("overall"))
    return [
        f"{condition.answers:,}",
        *map(figure_text, shares),
        *(UNDEFINED if amount is None else f"{amount:.1f}" for amount in amounts),
    ]
