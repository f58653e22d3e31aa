"""`Outline`: a result as sections, tables and lists, in no particular output format.

Every string in an outline is plain text, which each writer escapes. A block is false when it is
empty, and writers leave out such blocks and `None`, so a builder need not test for them.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from judgeops.errors import shortened

if TYPE_CHECKING:
    from judgeops.calibration.results import JudgeFigures, RatingCurve

Tone = Literal["good", "warn", "bad", "info", ""]

TONES: dict[str, Tone] = {
    **dict.fromkeys(
        ["fit", "ship", "fixed", "delivered", "finished", "done", "clear", "best"], "good"
    ),
    **dict.fromkeys(["unfit", "hold", "broken", "failed", "drifted", "weak", "false pass"], "bad"),
    **dict.fromkeys(["stale", "overdue", "outage", "pending", "incomplete", "stopped"], "warn"),
    **dict.fromkeys(["false failure", "disagreement", "trades"], "warn"),
    **dict.fromkeys(["undecided", "open", "queued", "running"], "info"),
    **dict.fromkeys(["current", "evaluation judge"], "info"),
}
"""The colour of a status word. Any other word is neutral."""

_EXCERPT = 160


class Slot(NamedTuple):
    """A place where a page may add a control or a notice about `subject`."""

    name: str
    subject: object


@dataclass(frozen=True, slots=True)
class Cell:
    """A value with its 95% `interval`, a `status` word and `notes` in small print.

    `warning` says in words why a value is marked. The fields after it show only on pages: `link`
    is the address behind the notes, `hint` a tooltip, and `progress` a bar from 0 to 1.
    """

    text: str | datetime = ""
    interval: str = ""
    status: str = ""
    notes: Sequence[str | datetime] = ()
    tone: Tone = ""
    warning: str = ""
    link: str | None = None
    hint: str | None = None
    code: bool = False
    progress: float | None = None
    slot: Slot | None = None

    def first_line(self) -> str:
        interval = f"({self.interval})" if self.interval else ""
        return " ".join(filter(None, [as_text(self.text), interval, self.status]))

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.first_line(), *map(as_text, self.notes)]))


Value = Cell | str | int | datetime
Record = Mapping[str, Value]


@dataclass(frozen=True)
class Table:
    """The first column names each row. Columns hold figures, except the `text_columns`.

    `caption` is for screen readers. The "stacked" style puts intervals below their values in the
    terminal too, and "shaded" fills each cell with its tone. A narrow terminal drops the columns
    whose headers are `optional`, in that order.
    """

    caption: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Value]]
    text_columns: Collection[int] = (0,)
    footer: Sequence[str] = ()
    optional: Sequence[str] = ()
    style: Literal["plain", "stacked", "shaded"] = "plain"

    @classmethod
    def of(cls, caption: str, records: Sequence[Record], **options: Any) -> "Table":
        """The keys are the headers, so none may be a user's word: it could repeat another."""
        headers = list(records[0]) if records else []
        return cls(caption, headers, [list(record.values()) for record in records], **options)

    def __bool__(self) -> bool:
        return bool(self.rows)

    def columns(self) -> dict[int, list[Cell]]:
        """The cells by column number, without the columns that hold only bars or controls."""
        columns = (list(map(as_cell, column)) for column in zip(*self.rows, strict=True))
        return {number: cells for number, cells in enumerate(columns) if any(map(str, cells))}


@dataclass(frozen=True)
class Paragraph:
    """A "lede" is a main sentence. "help" says how to read a table, and only pages show it."""

    text: str
    style: Literal["plain", "lede", "muted", "help"] = "plain"

    def __bool__(self) -> bool:
        return bool(self.text)


@dataclass(frozen=True)
class Points:
    """A list of sentences. With a `tone`, pages set each one off as a notice."""

    sentences: Collection[str]
    muted: bool = False
    tone: Tone | None = None

    def __bool__(self) -> bool:
        return bool(self.sentences)


@dataclass(frozen=True)
class Facts:
    """Named values. Pages show `large` ones as a row of big figures."""

    pairs: Sequence[tuple[str, Value]]
    large: bool = False

    def __bool__(self) -> bool:
        return bool(self.pairs)


class Example(NamedTuple):
    """An item, with `answers` by who gave them and `texts` by their titles. Pages show the `slot`
    below it."""

    item_id: str
    answers: dict[str, str]
    texts: dict[str, str | None]
    status: str = ""
    note: str = ""
    link: str | None = None
    slot: Slot | None = None

    def __str__(self) -> str:
        answers = (f"{who} {answer}" for who, answer in self.answers.items())
        check = " ".join((self.texts.get("Check") or "").split())
        about = f"{self.item_id}, {shortened(check, _EXCERPT)}" if check else self.item_id
        line = f"Item {about} ({'; '.join(filter(None, [self.status, *answers]))})"
        output = " ".join((self.texts.get("Output") or "").split())
        return f"{line}: {shortened(output, _EXCERPT)}" if output else line


class Examples(list[Example]):
    """Items that illustrate a figure."""


class Diff(list[str]):
    """The lines of a unified diff."""

    def toned(self) -> Iterator[tuple[str, Tone]]:
        tones: dict[str, Tone] = {"+": "good", "-": "bad", "@": "info"}
        return ((line, tones.get(line[:1], "")) for line in self)


class Plots(list["JudgeFigures"]):
    """A judge's intervals against their limits. Only pages draw them, so add a table too."""


class Curve(NamedTuple):
    """A plot of people's rating against a judge's. Only pages draw it."""

    curve: "RatingCurve"


@dataclass(frozen=True)
class Section:
    """Blocks under an optional heading.

    `style`, the heading's `link` and the `slot` beside it matter only on pages. The reader can
    unfold a "closed" section and fold an "open" one, and a "row" sets its blocks side by side.
    """

    title: str
    blocks: "Blocks"
    style: Literal["plain", "card", "closed", "open", "row"] = "plain"
    subtitle: str = ""
    status: str = ""
    link: str | None = None
    slot: Slot | None = None

    def __bool__(self) -> bool:
        return any(self.blocks)


Block = Section | Table | Paragraph | Points | Facts | Examples | Diff | Plots | Curve | Slot
Blocks = Sequence[Block | None]


@dataclass(frozen=True)
class Outline:
    """The `finding` leads, with its `status` and the `summary` that goes with it."""

    finding: str = ""
    status: str | None = None
    summary: Blocks = ()
    blocks: Blocks = ()

    @property
    def head(self) -> "Outline":
        """Without its blocks, for a page that puts something between the two."""
        return Outline(self.finding, self.status, self.summary)


def notes(*sentences: str | None) -> Points:
    """Small print, without blanks or repeats."""
    return Points(dict.fromkeys(filter(None, sentences)), muted=True)


def notes_section(*sentences: str | None) -> Section:
    return Section("Notes", [notes(*sentences)])


def as_cell(value: Value) -> Cell:
    if isinstance(value, Cell):
        return value
    return Cell(f"{value:,}" if isinstance(value, int) else value)


def as_text(value: str | datetime) -> str:
    if isinstance(value, str):
        return value
    return f"{value.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def text_blocks(blocks: Blocks, depth: int = 0) -> Iterator[tuple[int, Block]]:
    """The blocks that are not only for pages, in reading order, with the number of headings above
    each. A section comes before its blocks, if it has a title."""
    for block in filter(None, blocks):
        match block:
            case Plots() | Curve() | Slot() | Paragraph(style="help"):
                continue
            case Section(title=""):
                yield from text_blocks(block.blocks, depth)
            case Section():
                yield from [(depth, block), *text_blocks(block.blocks, depth + 1)]
            case _:
                yield depth, block


def as_sentences(block: Points | Facts | Examples) -> Collection[str]:
    """A list's entries, for the writers that give each one line."""
    if isinstance(block, Facts):
        return [f"{name}: {as_cell(value)}" for name, value in block.pairs]
    return block.sentences if isinstance(block, Points) else list(map(str, block))
