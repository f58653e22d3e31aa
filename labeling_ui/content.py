"""Show an item's text or transcript as safe HTML, with the exact text always at hand."""

import json
import re
from functools import cache
from typing import TYPE_CHECKING, Any

import nh3
from markupsafe import Markup

from judgeops.model.records import Content

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_LONGEST_FORMATTED = 50_000
"""Longer text is only shown as written, since Markdown takes too long to parse."""

_MARKDOWN = re.compile(r"^(```|~~~|#{1,6} \S|\|.*\| *$|> |[-*] \S)|\*\*\w|`[^`\n]+`", re.MULTILINE)
_BOTH_VIEWS = Markup(
    '<div class="content"><button type="button" class="raw-switch quiet" data-raw-switch>'
    '<span class="formatted">Show raw</span><span class="raw">Show formatted</span></button>'
    '<div class="formatted prose">{}</div><div class="raw text">{}</div></div>'
)
_TOOL_CALLS = ("tool_use", "tool_call", "function_call", "function")
_TOOL_RESULTS = ("tool_result", "function_call_output")


def render_content(content: Content | None) -> Markup:
    if isinstance(content, list):
        return Markup('<ol class="transcript">{}</ol>').format(Markup().join(map(_turn, content)))
    return _text(content or "")


def render_markdown(text: str) -> Markup:
    """Tags stay visible as text, line breaks stay, and images are never fetched."""
    html = _parser().render(text)
    return Markup(nh3.clean(html, set_tag_attribute_values={"a": {"target": "_blank"}}))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default", {"breaks": True}).disable(["image", "reference", "entity"])
    # An item's headings are not the page's, so they stay out of a screen reader's outline.
    parser.add_render_rule("heading_open", lambda *_: "<p><strong>")
    parser.add_render_rule("heading_close", lambda *_: "</strong></p>")
    return parser


def _text(text: str) -> Markup:
    if not text:
        return Markup('<div class="text muted">(empty)</div>')
    if len(text) <= _LONGEST_FORMATTED and _MARKDOWN.search(text):
        return _BOTH_VIEWS.format(render_markdown(text), text)
    indented = "\n  " in text or "\n\t" in text
    return Markup('<div class="text{}">{}</div>').format(" code" if indented else "", text)


def _turn(message: Any) -> Markup:
    """Only what was said and done is shown: a message's model or id could unblind a rater."""
    if not isinstance(message, dict) or "role" not in message:
        return Markup('<li class="turn">{}</li>').format(_part(message))
    role, said = str(message["role"]), message.get("content", message.get("parts"))
    thoughts = [message[key] for key in ("reasoning", "reasoning_content") if message.get(key)]
    parts = [_block("Reasoning", _part(each)) for each in thoughts]
    parts += map(_part, _listed(said))
    parts += [_text(str(message[key])) for key in ("refusal",) if message.get(key)]
    calls = [*_listed(message.get("tool_calls")), *_listed(message.get("function_call"))]
    parts += map(_tool_call, calls)
    if message.get("error"):
        parts.append(_block("Error", _code(message["error"])))
    tool = (message.get("name") or message.get("function")) if role == "tool" else None
    return Markup('<li class="turn" data-role="{}"><div class="speaker">{}</div>{}</li>').format(
        role, f"{role}: {tool}" if tool else role, Markup().join(parts)
    )


def _part(part: Any) -> Markup:
    if not isinstance(part, dict):
        return _text(part) if isinstance(part, str) else _code(part)
    kind = part.get("type")
    if kind in _TOOL_CALLS:
        return _tool_call(part)
    if kind in _TOOL_RESULTS:
        result = _listed(part.get("content", part.get("output")))
        title = "Tool error" if part.get("is_error") else "Tool result"
        return _block(title, Markup().join(map(_part, result)))
    if kind in ("thinking", "reasoning") and isinstance(part.get(kind), str):
        return _block("Reasoning", _text(part[kind]))
    if kind in ("image", "image_url", "input_image", "audio", "input_audio"):
        return Markup('<div class="text muted">({} not shown)</div>').format(kind)
    return _text(part["text"]) if isinstance(part.get("text"), str) else _code(part)


def _tool_call(call: Any) -> Markup:
    if not isinstance(call, dict):
        return _block("Tool call", _code(call))
    inner = call["function"] if isinstance(call.get("function"), dict) else call
    name = inner.get("name") or inner.get("function") or ""
    given: object = next((inner[key] for key in ("arguments", "input", "args") if key in inner), {})
    return _block(f"Tool call: {name}", _code(given))


def _block(title: str, inner: Markup) -> Markup:
    return Markup('<div class="tool"><div class="speaker">{}</div>{}</div>').format(title, inner)


def _code(value: object) -> Markup:
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    return Markup('<div class="text code">{}</div>').format(text)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]
