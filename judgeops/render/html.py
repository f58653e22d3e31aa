"""Write an outline as HTML: a fragment for the app's pages, or one self-contained file.

Fragments use classes and no inline styles, so they work under a strict content security policy.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from judgeops.calibration.results import Report
from judgeops.escaping import plain
from judgeops.render import outline_of
from judgeops.render.outline import TONES, Block, Outline, Slot, as_cell, as_text

BASE_CSS = Path(__file__).parent / "static" / "base.css"
OUTLINE_CSS = BASE_CSS.with_name("outline.css")

_COMMAND = re.compile(r"`(judgeops [^`]+)`")


def write(
    *parts: Outline | Block | None, level: int = 2, caller: Callable[[Slot], str] | None = None
) -> Markup:
    """`level` is that of the top headings.

    `caller` returns the HTML for each `Slot`. Jinja passes it for `{% call(slot) html(...) %}`.
    """
    template = _environment().get_template("outline.html")
    return Markup(template.render(parts=parts, level=level, fill=caller or (lambda slot: "")))


def report_page(report: Report) -> str:
    """A whole page, which has no script and requests nothing."""
    css = "".join(path.read_text(encoding="utf-8") for path in (BASE_CSS, OUTLINE_CSS))
    body = write(outline_of(report, detailed=True))
    template = _environment().get_template("report_page.html")
    return template.render(name=report.set, body=body, css=Markup(css))


def time_tag(moment: datetime) -> Markup:
    """A time in UTC, which the app's script rewrites in the reader's own time zone."""
    utc = moment.astimezone(UTC).isoformat(timespec="seconds")
    return Markup('<time datetime="{}">{}</time>').format(utc, as_text(moment))


def _with_commands(sentence: str) -> Markup:
    """Set a suggested command as code. Other backticks may be a user's, and stay."""
    return Markup(_COMMAND.sub(r"<code>\1</code>", str(escape(_printable(sentence)))))


def _printable(value: object) -> object:
    if isinstance(value, datetime):
        return time_tag(value)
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
    environment.globals["TONES"] = TONES
    environment.filters |= {"as_cell": as_cell, "with_commands": _with_commands}
    return environment
