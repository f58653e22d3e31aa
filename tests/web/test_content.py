from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labeling_ui.content import render_content


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text)


PIECES = [
    "<b>",
    "</div>",
    "```\n",
    "**x**",
    "\n",
    "  ",
    "&amp;",
    "# t",
    "![a](/x)",
    "中文🙂",
    "|a|",
]


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join))
def test_the_exact_text_is_always_on_the_page(text):
    page = Page(render_content(text))
    assert text in page.texts
    assert not page.tags & {"b", "img"}


def test_markdown_keeps_lines_and_shows_tags():
    html = render_content("**Steps**\none\ntwo <thinking>hidden?</thinking>\n\n[1]: a source")
    formatted = html.partition('<div class="raw text">')[0]
    assert "<strong>Steps</strong><br>\none<br>" in formatted
    assert "&lt;thinking&gt;hidden?" in formatted
    assert "[1]: a source" in formatted


@pytest.mark.parametrize(
    "text",
    [
        "# <script>alert(1)</script>",
        "# [x](javascript:alert(1))",
        "# ![x](https://example.org/x.png)",
        '```" onload="alert(1)\nx\n```',
        "|a|\n|:-:|\n|b|",
    ],
)
def test_markdown_can_neither_run_nor_fetch(text):
    page = Page(render_content(text))
    assert not page.tags & {"script", "img"}
    assert not [name for name, _ in page.attributes if name.startswith("on") or name == "style"]
    assert not [value for _, value in page.attributes if "javascript" in (value or "")]


@pytest.mark.parametrize(
    "messages",
    [
        [
            {
                "role": "assistant",
                "content": None,
                "model": "hidden",
                "tool_calls": [{"id": "hidden", "function": {"name": "find", "arguments": "A-17"}}],
            },
            {"role": "tool", "tool_call_id": "hidden", "content": "shipped"},
        ],
        [
            {
                "role": "assistant",
                "content": [
                    {"type": "tool_use", "id": "hidden", "name": "find", "input": {"q": "A-17"}}
                ],
            },
            {"role": "user", "content": [{"type": "tool_result", "content": "shipped"}]},
        ],
        [
            {"role": "assistant", "tool_calls": [{"function": "find", "arguments": {"q": "A-17"}}]},
            {"role": "tool", "function": "find", "content": [{"type": "text", "text": "shipped"}]},
        ],
    ],
    ids=["openai", "anthropic", "inspect"],
)
def test_a_transcript_shows_tool_calls_and_no_model_or_id(messages):
    html = render_content(messages)
    assert all(each in html for each in ("Tool call: find", "A-17", "shipped"))
    assert "hidden" not in html


KEYS = ["role", "content", "type", "text", "tool_calls", "function", "name", "arguments", "error"]
ANYTHING = st.recursive(
    st.sampled_from([None, 1, "<i>", "tool", "tool_use", "tool_result", "thinking"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
)


@given(st.lists(ANYTHING, max_size=3))
def test_any_shape_of_transcript_is_shown_as_text(messages):
    assert Page(render_content(messages)).tags <= {"ol", "li", "div"}
