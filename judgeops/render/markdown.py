"""Write an outline as Markdown, as for a pull request."""

import re
from collections.abc import Iterable, Iterator

from judgeops.escaping import plain
from judgeops.render import outline

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]")
_AUTOLINK = re.compile(r"(@|#|:(?=\S)|www(?=\.))")
_WORD_JOINER = "\u2060"


def write(result: outline.Outline) -> str:
    status = f"**{result.status.upper()}**: " if result.status else ""
    parts = [status + _escaped(result.finding)]
    for depth, block in outline.text_blocks([*result.summary, *result.blocks]):
        match block:
            case outline.Section():
                status = f"({block.status})" if block.status else ""
                heading = _escaped(f"{block.title} {status} {block.subtitle}")
                parts.append(f"###{'#' * depth} {heading}")
            case outline.Table():
                parts.append("\n".join(_table(block)))
            case outline.Paragraph():
                parts.append(_escaped(block.text))
            case outline.Diff():
                lines = plain("\n".join(block))
                fence = "```" + max(re.findall("`*", lines), key=len)  # so that no line closes it
                parts.append(f"{fence}diff\n{lines}\n{fence}")
            case outline.Points() | outline.Facts() | outline.Examples():
                bullets = (f"- {_escaped(sentence)}" for sentence in outline.as_sentences(block))
                parts.append("\n".join(bullets))
    return "\n\n".join(filter(None, parts))


def _table(table: outline.Table) -> Iterator[str]:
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
