"""Write an outline to the terminal. Users' text is never read as markup or as a terminal code."""

import textwrap
from collections.abc import Iterable
from typing import TextIO

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from judgeops.escaping import plain
from judgeops.render import outline

_COLOURS = {"good": "green", "warn": "yellow", "bad": "red", "info": "cyan", "": ""}
_PARAGRAPH_STYLES = {"plain": "", "lede": "bold", "muted": "dim"}
_COLUMN_GAP = 2
_NARROWEST_HEADER = len("pass rate")


def write(result: outline.Outline, *, stderr: bool = False, file: TextIO | None = None) -> None:
    console = Console(
        markup=False, highlight=False, emoji=False, stderr=stderr, file=file, force_jupyter=False
    )
    if result.finding:
        status = _status(result.status, f"{result.status.upper()}  ") if result.status else ""
        _line(console, status, _text(result.finding, "bold"))
    needs_gap = bool(result.finding)
    for _, block in outline.text_blocks([*result.summary, *result.blocks]):
        if needs_gap and isinstance(block, outline.Section | outline.Table):
            console.print()
        needs_gap = not isinstance(block, outline.Section)
        match block:
            case outline.Section():
                status = _status(block.status, f" ({block.status})") if block.status else ""
                subtitle = _text(f": {block.subtitle}", "dim") if block.subtitle else ""
                _line(console, _text(block.title, "bold"), status, subtitle, wrap=True)
            case outline.Table():
                console.print(_table(block, console.width))
            case outline.Paragraph():
                text = _text(block.text, _PARAGRAPH_STYLES[block.style])
                _line(console, text, wrap=block.style != "lede")
            case outline.Diff():
                for line, tone in block.toned():
                    _line(console, _text(line, _COLOURS[tone]))
            case outline.Points() | outline.Facts() | outline.Examples():
                muted = isinstance(block, outline.Points) and block.muted
                for sentence in outline.as_sentences(block):
                    _bullet(console, sentence, "dim" if muted else "")


def _line(console: Console, *parts: Text | str, wrap: bool = False) -> None:
    """In a file or a pipe it stays whole unless `wrap`, so that it can be searched for."""
    console.print(Text.assemble(*parts), soft_wrap=not (wrap or console.is_terminal))


def _bullet(console: Console, sentence: str, style: str) -> None:
    if console.is_terminal:
        hanging = rich.table.Table.grid(padding=(0, 1))
        hanging.add_row("-", _text(sentence), style=style)
        console.print(hanging)
    else:
        _line(console, _text(f"- {sentence}"))


def _table(table: outline.Table, width: int) -> rich.table.Table:
    """Each column is its header followed by its cells. Cells wrap and are never cut."""
    columns: dict[int, list[Text]] = {}
    for number, cells in table.columns().items():
        texts = [_cell(cell, stacked=table.style == "stacked") for cell in cells]
        if table.footer:
            texts.append(_text(table.footer[number], "dim"))
        columns[number] = [_text(table.headers[number]), *texts]
    if _table_width(columns.values()) > width:
        for texts in columns.values():
            room = max(_width(texts[1:]), _NARROWEST_HEADER)
            texts[0] = Text(textwrap.fill(texts[0].plain, room, break_long_words=False))
    for header in table.optional:
        if header in table.headers and _table_width(columns.values()) > width:
            columns.pop(table.headers.index(header), None)
    grid = rich.table.Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        header_style="dim",
    )
    for number, texts in columns.items():
        is_text = number in table.text_columns
        grid.add_column(texts[0], justify="left" if is_text else "right", overflow="fold")
    for row in zip(*(texts[1:] for texts in columns.values()), strict=True):
        grid.add_row(*row)
    return grid


def _cell(cell: outline.Cell, *, stacked: bool) -> Text:
    if stacked and cell.interval:
        first, small_print = outline.as_text(cell.text), [cell.interval, *cell.notes]
    else:
        first, small_print = cell.first_line(), [*cell.notes]
    colour = _COLOURS[cell.tone or outline.TONES.get(cell.status, "")]
    value = _text(f"! {first}", f"bold {colour}") if cell.warning else _text(first, colour)
    return Text("\n").join([value, *(_text(outline.as_text(note), "dim") for note in small_print)])


def _table_width(columns: Iterable[list[Text]]) -> int:
    return sum(_width(texts) + _COLUMN_GAP for texts in columns) - _COLUMN_GAP


def _width(texts: Iterable[Text]) -> int:
    return max(1, *(cell_len(line) for text in texts for line in text.plain.split("\n")))


def _status(status: str, label: str) -> Text:
    return _text(label, f"bold {_COLOURS[outline.TONES.get(status, '')]}")


def _text(text: str, style: str = "") -> Text:
    return Text(plain(text), style=style)
