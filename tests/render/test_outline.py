import importlib
import inspect
import re
from datetime import UTC, datetime

import pytest
from markupsafe import Markup

from judgeops.render import BUILDERS, html, markdown, terminal
from judgeops.render.outline import (
    Cell,
    Example,
    Examples,
    Facts,
    Outline,
    Paragraph,
    Points,
    Section,
    Slot,
    Table,
)

TEXT = '"><i>[red]\x1b[2J|`x`'


def everywhere(text):
    """An outline with `text` in every field that can hold a user's words."""
    cell = Cell(text, text, text, [text], warning=text, link=text, hint=text)
    blocks = [
        Table(text, [text, text], [[text, cell]], footer=[text, text]),
        Paragraph(text),
        Points([text]),
        Points([text], tone="warn"),
        Facts([(text, cell)]),
        Facts([(text, cell)], large=True),
        Examples([Example(text, {text: text}, {"Output": text, text: text}, text, text, text)]),
        Section(text, [Paragraph(text)], "closed"),
    ]
    return Outline(text, "fit", blocks, [Section(text, blocks, "card", text, text, text)])


def printed(capsys, *blocks):
    terminal.write(Outline(blocks=blocks))
    return capsys.readouterr().out


@pytest.mark.parametrize("name", BUILDERS)
def test_each_builder_takes_the_result_that_it_is_listed_for(name):
    module, function = BUILDERS[name].split(".")
    builder = getattr(importlib.import_module(f"judgeops.render.{module}"), function)
    taken = next(iter(inspect.signature(builder).parameters.values())).annotation
    assert getattr(taken, "__name__", taken) == name


def test_text_stays_text_in_the_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    terminal.write(everywhere("plain"))
    expected = capsys.readouterr().out.count("plain")
    terminal.write(everywhere(TEXT))
    assert capsys.readouterr().out.count('"><i>[red]\\x1b[2J|`x`') == expected


def test_text_stays_text_in_html():
    expected = html.write(everywhere("WORD"))
    escaped = "&quot;&gt;&lt;i&gt;[red]\\x1b[2J|`x`"
    assert str(html.write(everywhere(TEXT))) == str(expected).replace("WORD", escaped)


def test_text_stays_text_in_markdown():
    escaped = r'"\>\<i\>\[red\]\\x1b\[2J\|\`x\`'
    expected = markdown.write(everywhere("WORD")).replace("WORD", escaped)
    assert markdown.write(everywhere(TEXT)) == expected


def test_empty_blocks_and_their_headings_are_left_out(capsys):
    empty = Section("Title", [None, Points([]), Table("", ["a"], []), Section("Inner", [])])
    assert printed(capsys, empty) == markdown.write(Outline(blocks=[empty])) == ""
    assert html.write(empty) == '<div class="outline"></div>'


def test_only_pages_show_bars_controls_and_help(capsys):
    row = [datetime(2026, 1, 2, tzinfo=UTC), Cell(progress=0.5), Cell(slot=Slot("go", 7)), 1200]
    blocks = [Paragraph("How", "help"), Table("", ["When", "Bar", "Action", "Items"], [row])]
    page = html.write(*blocks, caller=lambda slot: Markup("<b>{}</b>").format(slot.subject))
    assert all(part in page for part in ("How", "<progress", "<b>7</b>", "<time", "1,200"))
    for text in (printed(capsys, *blocks), markdown.write(Outline(blocks=blocks))):
        assert "1,200" in text
        assert not re.search("How|Bar|Action", text)


@pytest.mark.parametrize(("width", "headers"), [(80, "abcd"), (34, "abc"), (22, "ac")])
def test_a_narrow_terminal_drops_optional_columns_in_order(capsys, monkeypatch, width, headers):
    monkeypatch.setenv("COLUMNS", str(width))
    table = Table("", list("abcd"), [["0123456789"] * 4], optional=["d", "b"])
    assert printed(capsys, table).splitlines()[0].split() == list(headers)
