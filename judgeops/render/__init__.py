"""Results as people read them.

One function turns each kind of result into an `Outline`. The writers `terminal`, `markdown` and
`html` each turn any outline into text.
"""

import io
from collections.abc import Callable
from importlib import import_module
from typing import Any

from judgeops.render.outline import Outline
from judgeops.results import Result

BUILDERS = {
    "Report": "report.report_outline",
    "JudgeComparison": "judge_comparison.comparison_outline",
    "ItemPage": "items.items_outline",
    "ErrorSlices": "errors.slices_outline",
    "Check": "check.check_outline",
    "Ledger": "check.ledger_outline",
    "Change": "changes.change_outline",
    "ChangeLog": "changes.log_outline",
    "ImportPreview": "previews.preview_outline",
    "ImportList": "imports.imports_outline",
    "Pull": "pulling.pull_outline",
    "Sources": "pulling.sources_outline",
    "DrawnRound": "campaigns.round_outline",
    "CertificationCost": "cost.cost_outline",
    "SetProgress": "campaigns.progress_outline",
    "LabelQuality": "raters.quality_outline",
    "ReviewFindings": "raters.reviews_outline",
    "JudgeRun": "judges.run_outline",
    "ProbeReport": "judges.probes_outline",
    "Grading": "judges.grading_outline",
    "Referrals": "judges.referrals_outline",
    "VersionDiff": "judge_versions.diff_outline",
    "Judges": "judges.judges_outline",
    "Improvement": "improving.improvement_outline",
    "DriftCheck": "drift.drift_check_outline",
    "Timeline": "drift.timeline_outline",
    "Monitors": "drift.monitors_outline",
    "SentAlerts": "drift.alerts_outline",
    "Score": "runs.score_outline",
    "RunComparison": "runs.run_comparison_outline",
}
"""By the result's class. They are named, not imported, so that a command loads only its own."""


def outline_of(result: Result, **options: Any) -> Outline:
    """`options` go to the builder. Pages pass `detailed=True` to those that shorten a result."""
    return _builder(type(result).__name__)(result, **options)


def builder_of(result: object) -> Callable[..., Outline] | None:
    return _builder(name) if (name := type(result).__name__) in BUILDERS else None


def _builder(name: str) -> Callable[..., Outline]:
    module, function = BUILDERS[name].split(".")
    builder: Callable[..., Outline] = getattr(import_module(f"{__name__}.{module}"), function)
    return builder


def as_text(result: object) -> str | None:
    """What `show` prints, or None if the result has no outline."""
    from judgeops.render import terminal

    if builder := builder_of(result):
        terminal.write(builder(result), file=(text := io.StringIO()))
        return text.getvalue().rstrip()
    return None


def show(result: Result, *, stderr: bool = False, **options: Any) -> None:
    """Print a result in the terminal."""
    from judgeops.render import terminal

    terminal.write(outline_of(result, **options), stderr=stderr)


def as_markdown(result: Result, **options: Any) -> str:
    from judgeops.render import markdown

    return markdown.write(outline_of(result, **options))
