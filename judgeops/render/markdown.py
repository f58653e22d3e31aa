"""Write an outline as Markdown, as for a pull request."""

import re
from collections.abc import Iterable, Iterator

from judgeops.escaping import plain
from judgeops.render.outline import (
    Blocks,
    Examples,
    Facts,
    Outline,
    Paragraph,
    Points,
    Section,
    Table,
    as_sentences,
)

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]")
_AUTOLINK = re.compile(r"(@|#|:(?=\S)|www(?=\.))")
_WORD_JOINER = "\u2060"


def write(outline: Outline) -> str:
    status = f"**{outline.status.upper()}**: " if outline.status else ""
    blocks = _blocks([*outline.summary, *outline.blocks], level=3)
    return "\n\n".join(filter(None, [status + _escaped(outline.finding), *blocks]))


def _blocks(blocks: Blocks, level: int) -> Iterator[str]:
    for block in filter(None, blocks):
        match block:
            case Section(title=""):
                yield from _blocks(block.blocks, level)
            case Section():
                status = f"({block.status})" if block.status else ""
                yield f"{'#' * level} {_escaped(f'{block.title} {status} {block.subtitle}')}"
                yield from _blocks(block.blocks, level + 1)
            case Table():
                yield "\n".join(_table(block))
            case Paragraph() if block.style != "help":
                yield _escaped(block.text)
            case Points() | Facts() | Examples():
                yield "\n".join(f"- {_escaped(sentence)}" for sentence in as_sentences(block))


def _table(table: Table) -> Iterator[str]:
    columns = table.columns()
    yield _row(table.headers[number] for number in columns)
    yield "|" + "".join("---|" if number in table.text_columns else "---:|" for number in columns)
    for cells in zip(*columns.values(), strict=True):
        yield _row(f"{cell}, {cell.warning}" if cell.warning else str(cell) for cell in cells)
    if table.footer:
        yield _row(table.footer[number] for number in columns)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escaped, cells))} |"


def _escaped(text: str) -> str:
    """Escape markup. An invisible joiner also stops links, mentions and issue references."""
    literal = _MARKUP.sub(r"\\\g<0>", " ".join(plain(text).split()))
    return _AUTOLINK.sub(rf"\1{_WORD_JOINER}", literal)
