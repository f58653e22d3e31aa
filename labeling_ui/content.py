"""Show an item's text or transcript as safe HTML, with every character as it was written."""

import re

from markupsafe import Markup

from judgeops.model.transcript.formats import parse_messages
from judgeops.model.transcript.messages import Block, Message, written
from labeling_ui.markdown import styled

_LONGEST_STYLED = 50_000
"""Longer text is not styled, since its many elements would be slow to paint."""

_BOTH_VIEWS = Markup(
    '<div class="content"><button type="button" class="raw-switch quiet" data-raw-switch>'
    '<span class="formatted">Show raw</span><span class="raw">Show formatted</span></button>'
    '<div class="formatted prose text">{}</div><div class="raw text">{}</div></div>'
)
_INDENTED_CODE = re.compile(r"^(?: {2}|\t)[ \t]*+(?![-*+] |\d+[.)] )\S|^@@ ", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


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
    return Markup('<div class="text">{}</div>').format(styled(_visible(text))) if text else Markup()


def _turn(message: Message) -> Markup:
    return Markup('<li class="turn" data-role="{}"><div class="speaker">{}</div>{}</li>').format(
        message.role, message.speaker, Markup().join(map(_block, message.blocks))
    )


def _block(block: Block) -> Markup:
    """Messages are styled as Markdown. A tool's arguments and results are shown verbatim."""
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
    if not text or (_INDENTED_CODE.search(text) and "```" not in text and "**" not in text):
        return _verbatim(text)
    text = _visible(text)
    if len(text) <= _LONGEST_STYLED and "<" in (html := styled(text)):
        return _BOTH_VIEWS.format(html, text)
    return Markup('<div class="text">{}</div>').format(text)


def _verbatim(text: str) -> Markup:
    if not text:
        return Markup('<div class="text muted">(empty)</div>')
    return Markup('<div class="text code">{}</div>').format(_visible(text))


def _visible(text: str) -> str:
    """A browser drops or hides control characters, so each becomes its Unicode picture."""
    return _CONTROL.sub(lambda control: chr(0x2400 + ord(control[0])), text)
