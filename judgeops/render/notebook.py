"""A result in a notebook: its outline as HTML, with styles that reach nothing around it."""

import inspect
import re
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import BaseModel

from judgeops.errors import shortened
from judgeops.render import builder_of, frames, html, outline

_MOST_ROWS, _MOST_EXAMPLES, _LONGEST_CELL = 200, 20, 300
_SCOPE = ".judgeops.judgeops.judgeops"
"""Repeated, so that these rules win against the notebook's own for tables and headings."""
_LIGHT = "[data-jp-theme-light=true], .vscode-light, html[theme=light]"
_DARK = "[data-jp-theme-light=false], .vscode-dark, html[theme=dark]"
"""How JupyterLab, VS Code and Colab mark their theme. Elsewhere the system's is followed."""


def as_html(result: BaseModel) -> str:
    """The last two classes stop MathJax from taking users' dollar signs for formulas."""
    whole = outline_for(result, detailed=True)
    body = html.write(replace(whole, blocks=_bounded(whole.blocks)), level=3)
    return (
        f'<div class="judgeops tex2jax_ignore mathjax_ignore"><style>{_css()}</style>{body}</div>'
    )


def outline_for(result: BaseModel, *, detailed: bool) -> outline.Outline:
    """The result's own outline, or else its fields and tables as they are."""
    if builder := builder_of(result):
        has_details = "detailed" in inspect.signature(builder).parameters
        return builder(result, **{"detailed": detailed} if has_details else {})
    facts = frames.row_of(result)
    finding, status = facts.pop("finding", ""), facts.get("status")
    pairs = [(_title(name), _text(it)) for name, it in facts.items() if it not in (None, "", [])]
    blocks: list[outline.Block] = [outline.Facts(pairs)]
    for part in frames.record_lists(type(result)):
        if part not in facts:
            columns, rows = frames.table_of(result, part)
            cells = [[_text(row.get(name)) for name in columns] for row in rows]
            table = outline.Table(part, list(map(_title, columns)), cells, range(len(columns)))
            blocks.append(outline.Section(_title(part), [table]))
    if not (finding or any(blocks)):
        finding = "There are none."
    return outline.Outline(finding, status, blocks=blocks)


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _text(value: Any) -> str | datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, list):
        value = "; ".join(str(_text(it)) for it in value[:_LONGEST_CELL])
    return "" if value is None else shortened(str(value), _LONGEST_CELL)


def _bounded(blocks: outline.Blocks) -> list[outline.Block | None]:
    """A notebook's file keeps every output, so long lists are cut."""
    kept: list[outline.Block | None] = []
    for block in blocks:
        left = 0
        if isinstance(block, outline.Section):
            block = replace(block, blocks=_bounded(block.blocks))
        elif isinstance(block, outline.Examples):
            block, left = outline.Examples(block[:_MOST_EXAMPLES]), len(block) - _MOST_EXAMPLES
        elif isinstance(block, outline.Table):
            block, left = replace(block, rows=block.rows[:_MOST_ROWS]), len(block.rows) - _MOST_ROWS
        kept.append(block)
        if left > 0:
            kept.append(outline.Paragraph(f"And {left:,} more, which to_frame gives.", "muted"))
    return kept


@cache
def _css() -> str:
    """The app's style sheets, nested in the output's own element."""
    sheets = "".join(path.read_text(encoding="utf-8") for path in (html.BASE_CSS, html.OUTLINE_CSS))
    sheets = re.sub(r"/\*.*?\*/", "", sheets, flags=re.DOTALL)
    light, dark = re.findall(r":root \{(.*?)\}", sheets, re.DOTALL)
    rules = re.sub(r"(:root|(?<![\w-])body) \{", "& {", sheets)
    css = f"""{_SCOPE} {{
      :where(:not(svg, svg *)) {{ all: revert; }}
      {rules}
      & {{ padding: 1rem; border-radius: var(--radius); font-size: 14px; text-align: left; }}
      .outline > :last-child {{ margin-bottom: 0; }}
      :is({_LIGHT}) & {{ {light} }}
      :is({_DARK}) & {{ {dark} }}
    }}"""
    return " ".join(css.split())
