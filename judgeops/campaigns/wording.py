"""Sentences about rounds and campaigns, shared by the terminal and the pages."""

from __future__ import annotations

from typing import TYPE_CHECKING

from judgeops.calibration.wording import FIGURE_NAMES, counted, is_share, where

if TYPE_CHECKING:
    from judgeops.campaigns.drawing import DrawnRound
    from judgeops.campaigns.planning.savings import Savings
    from judgeops.campaigns.progress import RoundProgress

SPLITS = {"all": "the whole set", "tune": "the tune split", "holdout": "the holdout"}
AIMS = {
    "strata": "Narrow each stratum's rates",
    "strata-false-pass": "Narrow each stratum's false pass",
    "false-pass": "Narrow the overall false pass",
    "pass-rate": "Narrow the overall pass rate",
    "mean-rating": "Narrow the overall mean rating",
    "decision": "Settle fit or unfit",
}


def work(seconds: float) -> str:
    minutes = max(round(seconds / 60), 1)
    return counted(minutes, "minute") if minutes < 120 else f"{minutes / 60:,.1f} hours"


def round_sentence(drawn: DrawnRound) -> str:
    basis = "at your raters' pace" if drawn.pace.measured else "going by the items' length"
    checks = f" with {counted(drawn.checks, 'check')}" if drawn.checks else ""
    return (
        f"Round {drawn.number} {'drew' if drawn.round else 'would draw'} "
        f"{counted(drawn.size, 'item')}{checks} from {SPLITS[drawn.split]}. "
        f"With the overlap that is {counted(drawn.ratings, 'rating')}: "
        f"about {work(drawn.rater_seconds)} of work, {basis}."
    )


def stop_sentence(drawn: RoundProgress) -> str:
    spared = f"{counted(drawn.unserved, 'drawn item needs', 'drawn items need')} no label"
    if drawn.stopped == "shown":
        return f"Round {drawn.number} skips the strata where every limit is shown, so {spared}."
    return (
        f"Round {drawn.number} stopped when the gate found {drawn.judge} {drawn.stopped}, so "
        f"{spared}."
    )


def forecast_columns(drawn: DrawnRound) -> dict[str, str]:
    """The headings of the figures that the forecast covers, by name."""
    covered = {name for row in drawn.forecast for name in row.widths}
    return {name: words.capitalize() for name, words in FIGURE_NAMES.items() if name in covered}


def margin(figure: str, width: float | None) -> str:
    """Half of an interval's width."""
    if width is None:
        return "–"
    return f"±{width * 50:.1f} pts" if is_share(figure) else f"±{width / 2:.2f}"


def savings_sentence(saved: Savings) -> str:
    gain = f", {saved.times_fewer:.1f} times as many" if saved.times_fewer >= 1.05 else ""
    return (
        f"To pin down the {FIGURE_NAMES[saved.figure]} {where(saved.stratum)} as closely as these "
        f"{counted(saved.labels, 'label')} do, a uniform sample would need about "
        f"{saved.uniform_labels:,}{gain}."
    )
