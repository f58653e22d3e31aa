"""Show an item's text or transcript as safe HTML, with every character as it was written.

Markdown is styled and never converted. A converter cannot tell `2*3*4` from emphasis, or a diff
from a list, and its mistakes change what a rater grades. Here a mistake changes only a font.

`static/reading.js` adds the outline, highlights and folds. It relies on each passage's text being
exactly its block's text, since marks and a pair's differences are offsets into that.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import blake2b

from markupsafe import Markup, escape

from judgeops.labelling.cards import parts_of
from judgeops.labelling.messages import CardText
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Item
from judgeops.model.transcript.messages import Block
from judgeops.model.transcript.steps import Step, all_blocks, steps_of
from labeling_ui.images.figures import image_html

_Style = Callable[[str], Markup]

_LONGEST_STYLED = 50_000
"""Longer text is not styled, since its many elements would be slow to paint."""
_MOST_EMPHASISED = 100_000
"""Likewise, a transcript with more prose has only its headings, code blocks and tables styled."""
_PROSE = ("text", "reasoning", "refusal")

_LONGEST_RESULT, _MOST_RESULT_LINES = 400, 20
"""A longer result is folded."""
_LONGEST_JSON_LINE = 200
"""A message that is a longer line of JSON is indented, as a tool's JSON always is."""
_SHORTEST_SHARED = 400
_LONGEST_UNWRAPPED_CELL = 24

_TURN = Markup(
    '<li class="step turn {0}" data-step="{1}" data-role="{2}" data-title="{3}">'
    '<div class="speaker" data-number="{1}">{4}</div>{5}</li>'
)
_TITLED = Markup('<div class="tool" data-kind="{}"><div class="speaker">{}</div>{}</div>')
_FOLDED = Markup(
    '<details class="tool fold" data-kind="{}"><summary class="speaker" data-size="{}" '
    'data-opening="{}">{}</summary>{}</details>'
)
_RAW_SWITCH = Markup(
    '<button type="button" class="raw-switch quiet" data-raw-switch>'
    '<span class="formatted">Show raw</span><span class="raw">Show formatted</span></button>'
)
_FORMATTED = ("<details", "<pre", "<table", "<span class=", "<a ", " data-json>")
_CRLF = Markup("&#13;\n")
_ERROR = re.compile(
    r"""\s*(?:(?i:(?:[\w.]{0,60}(?:error|exception)|fatal|failed)\s?(?::|\Z))|Traceback[ ]\(most
      | \{\s*"errors?"\s*:\s*+(?!null|false|0|""|\[\]|\{\}))""",
    re.VERBOSE,
)
_DIFF = re.compile(r"^(?:@@ -\d[^@\n]{0,50} @@|diff --git |\*\*\* Begin Patch)", re.MULTILINE)
_DIFF_LINE = re.compile(r"^(?:[-+]|@@).*", re.MULTILINE)
_SPACED_LINE = re.compile(r"[^\n]+\n*|\n+")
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
    """`earlier` is the input that an output continues, and None for what is not graded."""
    steps = steps_of(content, earlier)
    prose = (block for step in steps for block in step.blocks if block.kind in _PROSE)
    is_long = sum(len(block.text() or "") for block in prose) > _MOST_EMPHASISED
    style = partial(_styled, between=escape if is_long else _inline)
    html = Markup().join(_step(step, style, is_given=earlier is None) for step in steps)
    if not steps or steps[0].number:
        html = Markup('<ol class="transcript">{}</ol>').format(html)
    switch = _RAW_SWITCH if any(sign in html for sign in _FORMATTED) else ""
    # A browser reads a literal CR LF as one character, which would shift every later offset.
    return Markup('<div class="content">{}{}</div>').format(switch, html).replace("\r\n", _CRLF)


def stored_parts(item: Item, definition: SetDefinition) -> list[CardText]:
    """An item as raters see it, with a pair in its stored order."""
    return parts_of(item, definition, None if item.output_b is None else "ab", render_content)


def render_markdown(text: str) -> Markup:
    """Guidelines and guidance."""
    html = Markup('<div class="text">{}</div>').format(_styled(_visible(text), _inline))
    return html if text else Markup()


def _step(step: Step, style: _Style, *, is_given: bool) -> Markup:
    """What a system said or did is never taken for text that the items share."""
    offsets, at = {}, 0
    for block in all_blocks(step.blocks):
        if (text := block.text()) is not None:
            offsets[block], at = at, at + len(text) + 1
    kind, role = step.blocks[0].kind, step.message.role
    shareable = kind not in ("call", "result") and (is_given or role in ("system", "developer"))
    body = Markup().join(_block(block, offsets, style, shareable) for block in step.blocks)
    if step.number is None:
        return Markup('<div class="step">{}</div>').format(body)
    says = any(block.kind in ("text", "refusal") and block.value for block in step.blocks)
    flags = {"says": says, "failed": any(map(_is_failure, all_blocks(step.blocks)))}
    classes = " ".join(name for name, applies in flags.items() if applies)
    return _TURN.format(classes, step.number, role, step.title, step.message.speaker, body)


def _is_failure(block: Block) -> bool:
    """Many tools report an error only in their words."""
    if block.kind == "result" and not block.failed:
        return any(_ERROR.match(inner.text() or "") for inner in block.inner)
    return block.failed or block.kind == "error"


def _block(block: Block, offsets: dict[Block, int], style: _Style, shareable: bool) -> Markup:
    body, text = Markup(), block.text()
    if text is not None:
        is_prose = block.kind in _PROSE
        body = _passage(text, offsets[block], style, is_prose=is_prose, shareable=shareable)
    body += Markup().join(_block(inner, offsets, style, shareable) for inner in block.inner)
    if block.image:
        return image_html(block.image) + body
    if not block.title:
        return body
    kind = "error" if _is_failure(block) else block.kind
    if block.kind == "result" and all(inner.kind != "media" for inner in all_blocks(block.inner)):
        returned = "\n".join(inner.text() or "" for inner in all_blocks(block.inner))
        if len(returned) > _LONGEST_RESULT or returned.count("\n") > _MOST_RESULT_LINES:
            opening = _visible(" ".join(returned[:200].split()))
            return _FOLDED.format(kind, f"{len(returned):,} characters", opening, block.title, body)
    return _TITLED.format(kind, block.title, body)


def _passage(text: str, at: int, style: _Style, *, is_prose: bool, shareable: bool) -> Markup:
    """An element whose text is `text`, which begins `at` that offset of its step's text. Messages
    are styled as Markdown. A tool's arguments and results are not, and the page indents JSON."""
    if not text:
        return Markup('<div class="text muted">(empty)</div>')
    shareable = shareable and len(text) >= _SHORTEST_SHARED
    if _is_unindented_json(text) and (not is_prose or len(text) > _LONGEST_JSON_LINE):
        html = Markup('<div class="text code" data-at="{}" data-json>{}</div>').format(at, text)
        return _shared(text, html, "div") if shareable else html
    text = _visible(text)
    is_code = not is_prose or _is_code(text)
    if len(text) > _LONGEST_STYLED:
        html = _shared(text, escape(text)) if shareable else escape(text)
    elif is_code and _DIFF.search(text):
        html = _diff(text)
    else:
        style = escape if is_code else style
        lines = (_shared(line, style(line)) for line in _lines(text))
        html = Markup().join(lines) if shareable else style(text)
    look = "code" if is_code else "prose"
    return Markup('<div class="text {}" data-at="{}">{}</div>').format(look, at, html)


def _is_unindented_json(text: str) -> bool:
    if not text.startswith(("{", "[")) or "\n" in text.rstrip():
        return False
    try:
        json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return False
    return True


def _is_code(text: str) -> bool:
    if "```" in text:
        return False
    return bool(_DIFF.search(text) or ("**" not in text and _INDENTED_CODE.search(f"\n{text}")))


def _diff(text: str) -> Markup:
    def line(match: re.Match[str]) -> Markup:
        look = {"+": "added", "-": "removed", "@": "muted"}[match[0][0]]
        return Markup('<span class="{}">{}</span>').format(look, match[0])

    return _replaced(_DIFF_LINE, text, line, escape)


def _lines(text: str) -> Iterator[str]:
    """A block of code or a table counts as one line."""
    end = 0
    for match in _BLOCK.finditer(text):
        if not match["heading"]:
            yield from (*_SPACED_LINE.findall(text, end, match.start()), match[0])
            end = match.end()
    yield from _SPACED_LINE.findall(text, end)


def _shared(text: str, html: Markup, tag: str = "span") -> Markup:
    """The page finds what all items share by these digests, and folds it once it has been read."""
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()
    return Markup('<{0} data-shared="{1}">{2}</{0}>').format(tag, digest, html)


def _visible(text: str) -> str:
    """A browser drops or hides control characters, so each becomes its Unicode picture."""
    return _CONTROL.sub(lambda control: chr(0x2400 + ord(control[0])), text)


def _styled(text: str, between: _Style) -> Markup:
    """Markup whose text is `text`, for a page that keeps white space."""
    if not any(mark in text for mark in _MARKS):
        return escape(text)
    return _replaced(_BLOCK, text, _styled_block, between)


def _replaced(
    pattern: re.Pattern[str],
    text: str,
    matched: Callable[[re.Match[str]], Markup],
    between: _Style,
) -> Markup:
    pieces, end = [], 0
    for match in pattern.finditer(text):
        pieces += [between(text[end : match.start()]), matched(match)]
        end = match.end()
    return Markup().join([*pieces, between(text[end:])])


def _styled_block(match: re.Match[str]) -> Markup:
    if match["code"]:
        code = match["code"]
        is_diff = code.lstrip(" \t`~").startswith(("diff", "patch")) or _DIFF.search(code)
        return Markup("<pre><code>{}</code></pre>").format(_diff(code) if is_diff else code)
    if match["table"]:
        rows = Markup().join(map(_row, _LINE.findall(match["table"])))
        return Markup('<div class="rows" tabindex="0"><table>{}</table></div>').format(rows)
    # An item's headings are not the page's, so they stay out of a screen reader's outline.
    return _mark(match["hashes"]) + Markup("<strong>{}</strong>").format(_inline(match["heading"]))


def _row(line: str) -> Markup:
    return Markup("<tr>{}</tr>").format(Markup().join(map(_cell, _CELL.findall(line))))


def _cell(text: str) -> Markup:
    html = '<td class="long">{}</td>' if len(text) > _LONGEST_UNWRAPPED_CELL else "<td>{}</td>"
    return Markup(html).format(_inline(text))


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
