"""Write an outline to the terminal. Users' text is never read as markup or as a terminal code."""

import textwrap
from collections.abc import Iterable

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from judgeops.escaping import plain
from judgeops.render.outline import (
    TONES,
    Blocks,
    Cell,
    Examples,
    Facts,
    Outline,
    Paragraph,
    Points,
    Section,
    Table,
    as_sentences,
    as_text,
)

_COLOURS = {"good": "green", "warn": "yellow", "bad": "red", "info": "cyan", "": ""}
_PARAGRAPH_STYLES = {"plain": "", "lede": "bold", "muted": "dim"}
_COLUMN_GAP = 2


def write(outline: Outline, *, stderr: bool = False) -> None:
    writer = _Writer(Console(markup=False, highlight=False, emoji=False, stderr=stderr))
    if outline.finding:
        status = _status(outline.status, f"{outline.status.upper()}  ") if outline.status else ""
        writer.line(status, _text(outline.finding, "bold"))
    writer.blocks(outline.summary)
    writer.blocks(outline.blocks)


class _Writer:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._needs_gap = False

    def blocks(self, blocks: Blocks) -> None:
        for block in filter(None, blocks):
            match block:
                case Section():
                    self._heading(block)
                    self.blocks(block.blocks)
                case Table():
                    self._gap()
                    self._console.print(_table(block, self._console.width))
                    self._needs_gap = True
                case Paragraph() if block.style != "help":
                    text = _text(block.text, _PARAGRAPH_STYLES[block.style])
                    self.line(text, wrap=block.style != "lede")
                case Points() | Facts() | Examples():
                    muted = isinstance(block, Points) and block.muted
                    self._bullets(as_sentences(block), "dim" if muted else "")

    def line(self, *parts: Text | str, wrap: bool = False) -> None:
        """In a file or a pipe it stays whole unless `wrap`, so that it can be searched for."""
        wrap = wrap or self._console.is_terminal
        self._console.print(Text.assemble(*parts), soft_wrap=not wrap)
        self._needs_gap = True

    def _gap(self) -> None:
        if self._needs_gap:
            self._console.print()

    def _heading(self, section: Section) -> None:
        if section.title:
            self._gap()
            status = _status(section.status, f" ({section.status})") if section.status else ""
            subtitle = _text(f": {section.subtitle}", "dim") if section.subtitle else ""
            self.line(_text(section.title, "bold"), status, subtitle, wrap=True)
            self._needs_gap = False

    def _bullets(self, sentences: Iterable[str], style: str) -> None:
        for sentence in sentences:
            if self._console.is_terminal:
                hanging = rich.table.Table.grid(padding=(0, 1))
                hanging.add_row("-", _text(sentence), style=style)
                self._console.print(hanging)
            else:
                self.line(_text(f"- {sentence}"))
        self._needs_gap = True


def _table(table: Table, width: int) -> rich.table.Table:
    """Each column is its header followed by its cells. Cells wrap and are never cut."""
    columns: dict[int, list[Text]] = {}
    for number, cells in table.columns().items():
        texts = [_cell(cell, stacked=table.style == "stacked") for cell in cells]
        if table.footer:
            texts.append(_text(table.footer[number], "dim"))
        header = textwrap.fill(table.headers[number], _width(texts), break_long_words=False)
        columns[number] = [_text(header), *texts]
    for header in table.optional:
        if sum(_width(texts) + _COLUMN_GAP for texts in columns.values()) - _COLUMN_GAP > width:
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


def _cell(cell: Cell, *, stacked: bool) -> Text:
    if stacked and cell.interval:
        first, small_print = as_text(cell.text), [cell.interval, *cell.notes]
    else:
        first, small_print = cell.first_line(), [*cell.notes]
    colour = _COLOURS[cell.tone or TONES.get(cell.status, "")]
    value = _text(f"! {first}", f"bold {colour}") if cell.warning else _text(first, colour)
    return Text("\n").join([value, *(_text(as_text(note), "dim") for note in small_print)])


def _width(texts: Iterable[Text]) -> int:
    return max(1, *(cell_len(line) for text in texts for line in text.plain.split("\n")))


def _status(status: str, label: str) -> Text:
    return _text(label, f"bold {_COLOURS[TONES.get(status, '')]}")


def _text(text: str, style: str = "") -> Text:
    return Text(plain(text), style=style)
