"""Results as people read them: in a terminal, as Markdown and as HTML."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from judgeops.results import Result

if TYPE_CHECKING:
    from judgeops.render.outline import Outline

_PRINTERS = {
    "Report": "report_text.show_report",
    "JudgeComparison": "report_text.show_comparison",
    "Check": "check_text.show_check",
    "Ledger": "check_text.show_ledger",
    "DrawnRound": "campaigns.show_round",
    "SetProgress": "campaigns.show_progress",
    "LabelQuality": "campaigns.show_quality",
    "ReviewFindings": "assisted.show_findings",
    "JudgeRun": "judges.show_run",
    "ProbeReport": "judges.show_probes",
    "Grading": "judges.show_graded",
    "Judges": "judges.show_judges",
    "DriftCheck": "drift.show_drift_check",
    "Timeline": "drift.show_timeline",
    "Monitors": "drift.show_monitors",
    "SentAlerts": "drift.show_deliveries",
    "Score": "runs.score_outline",
    "RunComparison": "runs.comparison_outline",
}


def outline_of(result: Result) -> "Outline":
    outline: Outline = _printer(result)(result)
    return outline


def show(result: Result, *, stderr: bool = False) -> None:
    """Print a result in the terminal."""
    from judgeops.render import outline, terminal

    name, printer = type(result).__name__, _printer(result)
    if name in ("Score", "RunComparison"):
        outline.show(printer(result))
    elif name in ("DrawnRound", "SetProgress", "LabelQuality", "ReviewFindings"):
        out = terminal.console()
        out.stderr = stderr
        printer(out, result)
    elif name == "Grading":
        printer(result, None)
    elif name in ("Monitors", "SentAlerts"):
        printer(getattr(result, "monitors" if name == "Monitors" else "deliveries"))
    else:
        printer(result)


def as_markdown(result: Result) -> str:
    from judgeops.render.outline import markdown

    return markdown(outline_of(result))


def _printer(result: Result) -> Any:
    module, function = _PRINTERS[type(result).__name__].split(".")
    return getattr(import_module(f"judgeops.render.{module}"), function)
