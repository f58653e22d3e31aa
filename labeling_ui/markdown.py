"""Style Markdown without converting it: every character stays on the page, in its place.

A converter cannot tell `2*3*4` from emphasis, or a diff from a list, and its mistakes change what a
rater grades. Here a mistake changes only a font. Each function returns markup whose text is its
argument, and the page keeps white space.
"""

import re
from collections.abc import Callable

from markupsafe import Markup, escape

_BLOCK = re.compile(
    r"""^(?:
        (?P<code>[ \t]*(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+)(?s:.*?)
            (?:\n[ \t]*(?P=fence)[`~]*[ \t\r]*(?:\n|\Z)|\Z))
      | (?P<table>\|.*\n\|(?=.*-)[-:| ]+\r?\n(?:\|.*(?:\n|\Z))+)
      | (?P<hashes>\#{1,6}[ ])(?P<heading>.+)
    )""",
    re.MULTILINE | re.VERBOSE,
)
_INLINE = re.compile(
    r"""(?<!`)(?P<ticks>`{1,2})(?P<code>[^`\n]{1,500})(?P=ticks)
      | (?<![\w*])(?P<stars>\*{1,2})(?P<stressed>[^\s*](?:[^*\n]{0,500}[^\s*])?)(?P=stars)(?![\w*])
      | (?<=\]\()(?P<address>(?:https?://|mailto:)[^\s()]{1,500})(?=\))""",
    re.VERBOSE,
)
_CELL = re.compile(r"\|(?:\\\||[^|])*(?:\|\s*\Z)?")
_LINE = re.compile(r".+\n?")


def styled(text: str) -> Markup:
    return _replaced(_BLOCK, text, _block, _inline)


def _replaced(
    pattern: re.Pattern[str],
    text: str,
    matched: Callable[[re.Match[str]], Markup],
    between: Callable[[str], Markup],
) -> Markup:
    pieces, end = [], 0
    for match in pattern.finditer(text):
        pieces += [between(text[end : match.start()]), matched(match)]
        end = match.end()
    return Markup().join([*pieces, between(text[end:])])


def _block(match: re.Match[str]) -> Markup:
    if match["code"]:
        return Markup("<pre><code>{}</code></pre>").format(match["code"])
    if match["table"]:
        rows = Markup().join(map(_row, _LINE.findall(match["table"])))
        return Markup('<div class="rows" tabindex="0"><table>{}</table></div>').format(rows)
    # An item's headings are not the page's, so they stay out of a screen reader's outline.
    return _mark(match["hashes"]) + Markup("<strong>{}</strong>").format(_inline(match["heading"]))


def _row(line: str) -> Markup:
    cells = (Markup("<td>{}</td>").format(_inline(cell)) for cell in _CELL.findall(line))
    return Markup("<tr>{}</tr>").format(Markup().join(cells))


def _inline(text: str) -> Markup:
    return _replaced(_INLINE, text, _span, escape)


def _span(match: re.Match[str]) -> Markup:
    if match["address"]:
        link = Markup('<a href="{0}" target="_blank" rel="noopener noreferrer">{0}</a>')
        return link.format(match["address"])
    if match["code"]:
        return Markup("{0}<code>{1}</code>{0}").format(_mark(match["ticks"]), match["code"])
    tag = "strong" if match["stars"] == "**" else "em"
    stressed = _inline(match["stressed"])
    return Markup("{0}<{1}>{2}</{1}>{0}").format(_mark(match["stars"]), tag, stressed)


def _mark(signs: str) -> Markup:
    return Markup('<span class="muted">{}</span>').format(signs)
