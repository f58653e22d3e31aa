"""A report as plain text in tables and lists, which the terminal, Markdown and a page all show."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from judgeops.escaping import plain
from judgeops.render import terminal

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]")
_AUTOLINK = re.compile(r"(@|#|:(?=\S)|www(?=\.))")


@dataclass(frozen=True)
class Section:
    """A table, whose first `left` columns hold names, or without `headers` a list of `points`."""

    title: str
    headers: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    points: Sequence[str] = ()
    left: int = 1


@dataclass(frozen=True)
class Outline:
    status: str | None
    finding: str
    given: Sequence[Section] = field(default_factory=list)

    @property
    def sections(self) -> list[Section]:
        return [section for section in self.given if section.rows or section.points]


def show(outline: Outline) -> None:
    out = terminal.console()
    terminal.headline(out, outline.finding, outline.status)
    for section in outline.sections:
        out.print()
        if section.rows:
            table = terminal.table(section.title, *section.headers, left=section.left)
            for row in section.rows:
                table.add_row(*map(terminal.text, row))
            out.print(table)
        else:
            out.print(terminal.text(section.title, "bold"))
        terminal.bullets(out, section.points)


def markdown(outline: Outline) -> str:
    status = f"**{outline.status.upper()}**: " if outline.status else ""
    blocks = [status + _escaped(outline.finding)]
    for section in outline.sections:
        blocks.append(f"### {_escaped(section.title)}")
        blocks.append("\n".join(_table(section)))
        blocks.append("\n".join(f"- {_escaped(point)}" for point in section.points))
    return "\n\n".join(filter(None, blocks))


def _table(section: Section) -> Iterator[str]:
    if section.rows:
        yield _row(section.headers)
        yield "|" + "---|" * section.left + "---:|" * (len(section.headers) - section.left)
        yield from map(_row, section.rows)


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escaped, cells))} |"


def _escaped(text: str) -> str:
    """No markup, and no link, mention or issue reference, which escaping alone does not stop."""
    literal = _MARKUP.sub(r"\\\g<0>", " ".join(plain(text).split()))
    return _AUTOLINK.sub("\\1\u2060", literal)
