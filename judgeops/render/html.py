"""Results as HTML: fragments for the app's pages, and one self-contained file.

Fragments use classes only, so they work under a strict content security policy.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from judgeops.calibration import wording
from judgeops.calibration.results import JudgeComparison, JudgeFigures, Mistake, Report
from judgeops.escaping import plain
from judgeops.gate.results import Check
from judgeops.render import layout, terminal
from judgeops.render.plots import interval_plot

REPORT_CSS = Path(__file__).parent / "templates" / "report.css"

Link = Callable[[JudgeFigures, Mistake | None], str | None]


def report_page(report: Report) -> str:
    """A page with no script, which requests nothing."""
    css = Markup(REPORT_CSS.read_text(encoding="utf-8"))
    return str(_render("report_page", report=report, body=report_body(report), css=css))


def report_body(report: Report, *, link: Link | None = None) -> Markup:
    """`link` gives the address of the items behind an error count of the tune split."""
    return _render("report", report=report, link=link)


def check_body(check: Check) -> Markup:
    return _render("check", check=check)


def comparison_body(comparison: JudgeComparison) -> Markup:
    return _render("comparison", comparison=comparison)


def _render(name: str, **values: Any) -> Markup:
    return Markup(_environment().get_template(f"{name}.html").render(values))


def _printable(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return plain(value.replace("\r\n", "\n"))
    return value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("judgeops.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.globals |= {
        "layout": layout,
        "wording": wording,
        "interval_plot": interval_plot,
        "value_text": terminal.value_text,
        "interval_text": terminal.interval_text,
    }
    environment.filters["number"] = "{:,}".format
    return environment
