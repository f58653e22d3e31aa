"""What the commands' tables share. Users' text is never read as markup or as a terminal code."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from judgeops.calibration.wording import percent
from judgeops.escaping import plain
from judgeops.results import Figure

STYLES = {
    "fit": "green",
    "ship": "green",
    "met": "green",
    "unfit": "red",
    "hold": "red",
    "broken": "red",
    "undecided": "yellow",
    "open": "yellow",
    "stale": "magenta",
    "drifted": "magenta",
}
UNDEFINED = "–"


def console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def text(value: object, style: str = "") -> Text:
    return Text(plain(str(value)), style=style)


def table(title: str, *headers: str, left: int = 1) -> Table:
    """The first `left` columns hold names, and the rest figures. Cells wrap and are never cut."""
    made = Table(
        title=text(title, "bold") if title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        header_style="dim",
        min_width=min(len(title), 78),
    )
    for place, header in enumerate(headers):
        made.add_column(text(header), justify="left" if place < left else "right", overflow="fold")
    return made


def headline(out: Console, sentence: str, status: str | None = None) -> None:
    """The finding, on one line however long, so that it can be searched for and copied."""
    label = text(f"{status.upper()}  ", f"bold {STYLES[status]}") if status else ""
    out.print(Text.assemble(label, text(sentence, "bold")), soft_wrap=not out.is_terminal)


def bullets(out: Console, sentences: Iterable[str], style: str = "") -> None:
    for sentence in sentences:
        if out.is_terminal:
            row = Table.grid(padding=(0, 1))
            row.add_row("-", text(sentence), style=style)
            out.print(row)
        else:
            out.print(text(f"- {sentence}"), soft_wrap=True)


def show_notes(out: Console, notes: Iterable[str]) -> None:
    if shown := list(notes):
        out.print()
        bullets(out, shown, "dim")


def value_text(value: float | None, share: bool = True) -> str:
    if value is None:
        return UNDEFINED
    return percent(value, 1) if share else f"{value:z.3f}"


def interval_text(figure: Figure, share: bool = True) -> str:
    if figure.low is None or figure.high is None:
        return ""
    between = " to " if figure.low < 0 else "–"
    if share:
        return f"{figure.low * 100:z.1f}{between}{figure.high * 100:z.1f}"
    return f"{figure.low:z.2f}{between}{figure.high:z.2f}"


def figure_text(figure: Figure, share: bool = True) -> str:
    """A figure with its interval, as in "13.8% (11.2–16.7)"."""
    interval = interval_text(figure, share)
    return value_text(figure.value, share) + (f" ({interval})" if interval else "")
