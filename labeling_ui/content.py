"""Show an item's text or transcript as safe HTML, with every character as it was written.

Markdown is styled and never converted. A converter cannot tell `2*3*4` from emphasis, or a diff
from a list, and its mistakes change what a rater grades. Here a mistake changes only a font.
"""

import re
from collections.abc import Callable

from markupsafe import Markup, escape

from judgeops.model.transcript.formats import parse_messages
from judgeops.model.transcript.messages import Block, Message, written
from labeling_ui.images.figures import image_html

_LONGEST_STYLED = 50_000
"""Longer text is not styled, since its many elements would be slow to paint."""

_TEXT = Markup('<div class="text">{}</div>')
_BOTH_VIEWS = Markup(
    '<div class="content"><button type="button" class="raw-switch quiet" data-raw-switch>'
    '<span class="formatted">Show raw</span><span class="raw">Show formatted</span></button>'
    '<div class="formatted prose text">{}</div><div class="raw text">{}</div></div>'
)
_INDENTED_CODE = re.compile(r"\n(?:(?: {2}|\t)[ \t]*+(?![-*+] |\d+[.)] )\S|@@ )")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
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
_MARKS = ("`", "~~~", "|", "# ", "*", "](")
"""Every match of `_BLOCK` or `_INLINE` holds one of these, which are far quicker to look for."""
_CELL = re.compile(r"\|(?:\\\||[^|])*(?:\|\s*\Z)?")
_LINE = re.compile(r".+\n?")


def render_content(content: object, earlier: object = None) -> Markup:
    """`earlier` is the input that an output's transcript continues."""
    messages = parse_messages(content, earlier)
    if messages is not None:
        return Markup('<ol class="transcript">{}</ol>').format(Markup().join(map(_turn, messages)))
    if content is None or isinstance(content, str):
        return _prose(content or "")
    return _verbatim(written(content, indent=2))


def render_markdown(text: str) -> Markup:
    """Guidelines and guidance."""
    return _TEXT.format(_styled(_visible(text))) if text else Markup()


def _turn(message: Message) -> Markup:
    return Markup('<li class="turn" data-role="{}"><div class="speaker">{}</div>{}</li>').format(
        message.role, message.speaker, Markup().join(map(_block, message.blocks))
    )


def _block(block: Block) -> Markup:
    """Messages are styled as Markdown. A tool's arguments and results are shown verbatim."""
    if block.image:
        return image_html(block.image) + Markup().join(map(_block, block.inner))
    body, text = Markup(), block.text(indent=2)
    if text is not None:
        body = _prose(text) if block.kind in ("text", "reasoning", "refusal") else _verbatim(text)
    body += Markup().join(map(_block, block.inner))
    if not block.title:
        return body
    return Markup('<div class="tool" data-kind="{}"><div class="speaker">{}</div>{}</div>').format(
        block.kind, block.title, body
    )


def _prose(text: str) -> Markup:
    if not text or (_INDENTED_CODE.search(f"\n{text}") and "```" not in text and "**" not in text):
        return _verbatim(text)
    text = _visible(text)
    if len(text) <= _LONGEST_STYLED and "<" in (html := _styled(text)):
        return _BOTH_VIEWS.format(html, text)
    return _TEXT.format(text)


def _verbatim(text: str) -> Markup:
    if not text:
        return Markup('<div class="text muted">(empty)</div>')
    return Markup('<div class="text code">{}</div>').format(_visible(text))


def _visible(text: str) -> str:
    """A browser drops or hides control characters, so each becomes its Unicode picture."""
    return _CONTROL.sub(lambda control: chr(0x2400 + ord(control[0])), text)


def _styled(text: str) -> Markup:
    """Markup whose text is `text`, for a page that keeps white space."""
    if not any(mark in text for mark in _MARKS):
        return escape(text)
    return _replaced(_BLOCK, text, _styled_block, _inline)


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


def _styled_block(match: re.Match[str]) -> Markup:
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
