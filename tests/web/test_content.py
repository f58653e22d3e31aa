import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgeops.model.transcript.steps import steps_of
from labeling_ui.content import render_content, render_markdown
from tests.support.transcripts import Page, agent_run, calling, formatted_view, returning

PIECES = [
    *("<b>", "</div>", "&amp;", "![a](/x)", "[a](https://example.org/?a&b)", "[1]: a source"),
    *("```", "~~~", "`", "**", "*", "_", "\\", "# ", "> ", "- ", "+ ", "3. ", "---"),
    *("|", "|a|b|\n|-|:-:|\n|", "\n", "\n", "\r\n", " ", "    ", "\t", "x", "word", "中文🙂"),
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=25).map("".join))
def test_formatting_loses_and_adds_no_character(text):
    for html in (render_content(text), render_markdown(text)):
        assert formatted_view(html) == text
        assert not Page(html).tags & {"b", "img", "ul", "ol"}


@pytest.mark.parametrize(
    "text",
    [
        "**Volume** is w*h*d, so 2*3*4 is 24, and 2**3**2 is 512.",
        "The patch:\n- old = 1\n+ new = 2\n",
        "# Steps\n1. Mix\n3. Bake\n3. Cool\n7. Eat",
        "Run `del` on C:\\*.txt and C:\\_old\\#1",
        "# Set up\nclass A:\n    def __init__(self, *args, **kwargs):\n        pass",
        "|a|\n|-|\n|1|a cell too many|",
    ],
)
def test_text_that_only_looks_like_markdown_is_shown_as_written(text):
    assert formatted_view(render_content(text)) == text


def test_markdown_is_still_easy_to_read():
    html = render_content(
        "## Plan\n**Mix** *well*, run `make`, see [it](https://example.org/a).\n"
        "```sh\nrm **x**\n```\n|a|b|\n|-|-|\n|1|2|"
    )
    assert "<strong>Plan</strong>" in html and "<strong>Mix</strong>" in html
    assert "<em>well</em>" in html and "<code>make</code>" in html
    assert '<a href="https://example.org/a"' in html
    assert "<pre><code>```sh\nrm **x**\n```\n</code></pre>" in html
    assert "<tr><td>|1</td><td>|2|</td></tr>" in html


def test_a_tools_result_is_never_formatted():
    text = "# comment\n**a** `b`"
    block = {"type": "tool_result", "content": [{"type": "text", "text": text}]}
    for message in ({"role": "tool", "content": text}, {"role": "user", "content": [block]}):
        assert f'<div class="text code" data-at="0">{text}</div>' in render_content([message])


def test_control_characters_are_visible():
    assert formatted_view(render_content("a\x00b\x1b[0m")) == "a␀b␛[0m"


@pytest.mark.parametrize(
    "text",
    [
        "# <script>alert(1)</script>",
        "# [x](javascript:alert(1))",
        '[x](https://example.org/"onclick="alert)',
        "# ![x](https://example.org/x.png)",
        '```" onload="alert(1)\nx\n```',
        "|a|\n|:-:|\n|<img>|",
    ],
)
def test_markdown_can_neither_run_nor_fetch(text):
    page = Page(render_content(text))
    assert not page.tags & {"script", "img"}
    assert not [name for name, _ in page.attributes if name.startswith("on") or name == "style"]
    assert not [value for _, value in page.attributes if "javascript" in (value or "")]


@pytest.mark.parametrize("name", ["llmbar", "nq301", "pandalm"])
def test_every_text_of_the_public_sets_is_shown_as_written(public_sets, name):
    with (public_sets / name / "items.jsonl").open(encoding="utf-8") as lines:
        items = [json.loads(line) for line in lines]
    texts = [item.get(part) for item in items for part in ("input", "output", "output_b")]
    written = [text for text in texts if text and isinstance(text, str)]
    assert len(written) > 1000
    assert not [text for text in written if formatted_view(render_content(text)) != text]


def test_each_passage_is_the_slice_of_its_step_that_marks_count():
    run = [*agent_run(1), {"role": "user", "content": "a\r\nb 🙂", "extra": {"key": 1}}]
    turns = str(render_content(run)).split("<li ")[1:]
    for step, turn in zip(steps_of(run), turns, strict=True):
        passages = re.findall(r'data-at="(\d+)"[^>]*>(.*?)</div>', turn, re.S)
        assert "\n".join(Page(html).text for _, html in passages) == step.text
        assert all(step.text.startswith(Page(html).text, int(at)) for at, html in passages)
        assert "\r" not in turn


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_dividing_a_text_into_lines_that_items_may_share_changes_no_character(text):
    text = "word " * 80 + text
    assert "data-shared" in render_content(text) and formatted_view(render_content(text)) == text
    assert "data-shared" not in render_content(text, earlier="it is graded")


def test_a_diff_is_coloured_and_a_list_is_not():
    patch = "@@ -1 +1 @@\n-a = 2*3*4\n+a = 24\n"
    for content in (patch, f"Try:\n```\n{patch}```", [returning("a", patch)]):
        html = render_content(content)
        assert '<span class="removed">-a = 2*3*4</span>' in html and patch in Page(html).text
    assert "removed" not in render_content("Pros:\n- cheap\n+ fast")


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ("Error: no such user", True),
        ("Traceback (most recent call last):\n  File", True),
        ("ValueError: bad", True),
        ('{"error": {"code": 404}}', True),
        ('{"error": null, "rows": []}', False),
        ("Error rates fell in May", False),
    ],
)
def test_an_error_is_recognised_by_its_first_words(result, failed):
    html = render_content([calling("a", "f", "{}"), returning("a", result)])
    assert ("failed" in html) == failed


def test_a_transcript_of_very_much_prose_keeps_its_code_blocks_and_few_elements():
    turn = {"role": "assistant", "content": "A **bold** word.\n" * 100 + "```\nx = 1\n```"}
    assert "<strong>" in render_content([turn] * 2)
    html = render_content([turn] * 100)
    assert "<strong>" not in html and html.count("<pre>") == 100
    assert Page(html).text.count(turn["content"]) == 100
