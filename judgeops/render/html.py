"""Write an outline as HTML: a fragment for the app's pages, or one self-contained file.

Every string of the outline is escaped, by `_text`, by `wording` or in `plots`. Fragments use
classes and no inline styles, so they work under a strict content security policy.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from judgeops.calibration.results import Report
from judgeops.escaping import plain
from judgeops.gate.results import JudgeStatus
from judgeops.render import outline, outline_of, plots
from judgeops.render.standings import standing_outline

Part = outline.Outline | outline.Block | None
SlotFiller = Callable[[outline.Slot], str]

BASE_CSS = Path(__file__).parent / "static" / "base.css"
OUTLINE_CSS = BASE_CSS.with_name("outline.css")

_COMMAND = re.compile(r"`((?:judgeops |--[a-z])[^`]+)`")
_CLASSES = {"muted": "muted small", "help": "muted small", "row": "side-by-side"}
"""The CSS classes of the styles that are not classes themselves."""
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{css}</style>
</head>
<body><main><h1>{title}</h1>{body}</main></body>
</html>
"""


def write(
    *parts: Part,
    level: int = 2,
    caller: SlotFiller | None = None,
    wording: Callable[[str], str] | None = None,
) -> Markup:
    """`level` is that of the top headings.

    `caller` returns the HTML for each `Slot`. Jinja passes it for `{% call(slot) html(...) %}`.
    `wording` returns the HTML for each sentence, and by default sets its commands as code.
    """
    fragment = "".join(_Writer(caller, wording or _with_code).blocks(parts, level))
    return Markup(f'<div class="outline">{fragment}</div>')


def report_page(report: Report, standings: Sequence[JudgeStatus] = ()) -> str:
    """A whole page, which has no script and requests nothing. It opens with the `standings` of
    the judges that it reports on."""
    css = "".join(path.read_text(encoding="utf-8") for path in (BASE_CSS, OUTLINE_CSS))
    reported = {row.judge for row in report.results}
    gate = [standing_outline(row) for row in standings if row.judge in reported or not reported]
    body = write(*gate, outline_of(report, detailed=True))
    return _PAGE.format(title=_text(f"Calibration report: {report.set}"), css=css, body=body)


def time_tag(moment: datetime) -> Markup:
    """A time in UTC, which the app's script rewrites in the reader's own time zone."""
    utc = moment.astimezone(UTC).isoformat(timespec="seconds")
    return Markup(f'<time datetime="{utc}">{outline.as_text(moment)}</time>')


class _Writer(NamedTuple):
    caller: SlotFiller | None
    wording: Callable[[str], str]

    def blocks(self, blocks: Iterable[Part], level: int) -> Iterator[str]:
        for block in filter(None, blocks):
            match block:
                case outline.Outline():
                    if block.finding:
                        finding = f"{_badge(block.status)} {self._sentence(block.finding)}"
                        summary = "".join(self.blocks(block.summary, level))
                        yield f'<div class="card"><p class="finding">{finding}</p>{summary}</div>'
                    yield from self.blocks(block.blocks, level)
                case outline.Section():
                    yield from self._section(block, level)
                case outline.Table():
                    yield from self._table(block)
                case outline.Paragraph():
                    style = _CLASSES.get(block.style, block.style)
                    yield f'<p class="{style}">{self._sentence(block.text)}</p>'
                case outline.Points():
                    yield self._points(block)
                case outline.Facts():
                    yield self._facts(block)
                case outline.Examples():
                    items = (_example(item, self._control(item.slot)) for item in block)
                    yield from ('<ol class="examples">', *items, "</ol>")
                case outline.Diff():
                    lines = (f'<p class="{tone}">{_text(text)}</p>' for text, tone in block.toned())
                    yield from ('<div class="diff code text">', *lines, "</div>")
                case outline.Plots():
                    yield plots.draw(block)
                case outline.Curve():
                    yield plots.draw_curve(block.curve)
                case outline.Slot():
                    yield self._control(block)

    def _sentence(self, text: str) -> str:
        return str(self.wording(_printable(text)))

    def _points(self, points: outline.Points) -> str:
        sentences = map(self._sentence, points.sentences)
        if points.tone is not None:
            return "".join(f'<p class="notice {points.tone}">{text}</p>' for text in sentences)
        items = "".join(f"<li>{text}</li>" for text in sentences)
        return f'<ul class="muted small">{items}</ul>' if points.muted else f"<ul>{items}</ul>"

    def _control(self, slot: outline.Slot | None) -> str:
        return str(self.caller(slot)) if slot and self.caller else ""

    def _section(self, section: outline.Section, level: int) -> Iterator[str]:
        if section.style in ("closed", "open"):
            yield "<details open>" if section.style == "open" else "<details>"
            yield f"<summary>{_text(section.title)}</summary>"
            yield from self.blocks(section.blocks, level)
            yield "</details>"
            return
        yield f'<section class="{_CLASSES.get(section.style, section.style)}">'
        if section.title:
            title = f"{_linked(section.title, section.link)} {_badge(section.status)}"
            heading = f'<h{level}>{title} <span class="subtitle">{_text(section.subtitle)}</span>'
            yield f'<header class="spread">{heading}</h{level}>'
            yield f"{self._control(section.slot)}</header>"
        yield from self.blocks(section.blocks, level + 1 if section.title else level)
        yield "</section>\n"

    def _table(self, table: outline.Table) -> Iterator[str]:
        """The wrapper scrolls sideways on a phone, so it takes the keyboard's focus."""
        caption = _text(table.caption)
        kinds = ["words" if n in table.text_columns else "num" for n in range(len(table.headers))]
        style = "table shaded" if table.style == "shaded" else "table"
        yield f'<div class="{style}" role="group" aria-label="{caption}" tabindex="0">'
        yield f'<table><caption class="visually-hidden">{caption}</caption><thead><tr>'
        for kind, header in zip(kinds, table.headers, strict=True):
            yield f'<th scope="col" class="{kind}">{_text(header)}</th>'
        yield "</tr></thead><tbody>"
        for row in table.rows:
            yield self._row(row, kinds)
        yield "</tbody>"
        if table.footer:
            yield f"<tfoot>{self._row(table.footer, kinds)}</tfoot>"
        yield "</table></div>"

    def _row(self, values: Sequence[outline.Value], kinds: Sequence[str]) -> str:
        row = f'<tr><th scope="row">{_content(outline.as_cell(values[0]))}</th>'
        for kind, cell in zip(kinds[1:], map(outline.as_cell, values[1:]), strict=True):
            hint = f' title="{_text(cell.hint)}"' if cell.hint else ""
            content = _content(cell) + self._control(cell.slot)
            row += f'<td class="{kind} {cell.tone}"{hint}>{content}</td>'
        return f"{row}</tr>\n"

    def _facts(self, facts: outline.Facts) -> str:
        pairs = [(_text(name), outline.as_cell(value)) for name, value in facts.pairs]
        if not facts.large:
            rows = "".join(f"<dt>{name}</dt><dd>{_content(cell)}</dd>" for name, cell in pairs)
            return f'<dl class="facts">{rows}</dl>'
        stats = "".join(
            f'<div class="stat"><b>{_content(cell)}</b>{name}{self._control(cell.slot)}</div>'
            for name, cell in pairs
        )
        return f'<div class="grid">{stats}</div>'


def _content(cell: outline.Cell) -> str:
    html = _text(cell.text)
    if cell.code:
        html = f"<code>{html}</code>"
    elif cell.warning:
        html = f'<span class="value marked">{html}</span>'
        html += f'<span class="visually-hidden">, {_text(cell.warning)}</span>'
    elif cell.interval or cell.tone:
        html = f'<span class="value">{html}</span>'
    elif cell.hint and html:
        html = f'<abbr title="{_text(cell.hint)}">{html}</abbr>'
    if cell.status:
        html += f" {_badge(cell.status)}"
    if cell.interval:
        html += f" <small>{_text(cell.interval)}</small>"
    for note in cell.notes:
        html += f" <small>{_linked(note, cell.link)}</small>"
    if cell.progress is not None:
        html += f'<progress value="{cell.progress:.3f}" max="1" aria-hidden="true"></progress>'
    return html


def _example(item: outline.Example, controls: str) -> str:
    head = f"{_badge(item.status)} <b>{_linked(item.item_id, item.link)}</b>"
    for who, answer in item.answers.items():
        head += f" <span>{_text(who)}: <b>{_text(answer)}</b></span>"
    texts = "".join(
        f'<dt>{_text(title)}</dt><dd class="text">{_text(text)}</dd>'
        for title, text in item.texts.items()
        if text
    )
    body = f'<dl class="facts">{texts}</dl>' if texts else ""
    head += f" <small>{_text(item.note)}</small>"
    return f'<li><p class="example">{head}</p>{body}{controls}</li>\n'


def _badge(status: str | None) -> str:
    tone = outline.TONES.get(status or "", "")
    return f'<span class="badge {tone}">{_text(status)}</span>' if status else ""


def _linked(text: str | datetime, link: str | None) -> str:
    return f'<a href="{_text(link)}">{_text(text)}</a>' if link else _text(text)


def _with_code(text: str) -> str:
    """Set a suggested command as code. Other backticks may be a user's, and stay."""
    return _COMMAND.sub(r"<code>\1</code>", escape(text))


def _text(value: str | datetime) -> str:
    if isinstance(value, datetime):
        return str(time_tag(value))
    return escape(_printable(value))


def _printable(text: str) -> str:
    return plain(text.replace("\r\n", "\n"))
