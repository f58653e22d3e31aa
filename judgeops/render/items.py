"""The outline of the items that a search found."""

from judgeops.calibration.wording import counted
from judgeops.holdout.items import ItemLine, ItemPage
from judgeops.model.matches import Match
from judgeops.render.outline import Cell, Outline, Table, notes


def items_outline(page: ItemPage) -> Outline:
    unit = "check" if page.items and page.items[0].check else "item"
    finding = f"{counted(page.total, unit)} found."
    if page.items and len(page.items) < page.total:
        finding += f" These are {len(page.items):,} of them."
    rows: list[dict[str, Cell | str]] = [
        {
            "Item": _item(line),
            "Text": _text(line),
            "Label": _label(line),
            "Verdict": _verdicts(line),
        }
        for line in page.items
    ]
    if not any(line.verdicts for line in page.items):
        rows = [{key: row[key] for key in row if key != "Verdict"} for row in rows]
    left_out = page.left_out and (
        f"This leaves out {counted(page.left_out, unit)} that you may still be asked to rate. "
        "To search those too, give --no-blind, or in Python blind=False."
    )
    retired = page.retired and (
        f"It would also find {counted(page.retired, f'retired {unit}')} with --retired, or in "
        "Python with retired=True."
    )
    table = Table.of("Items", rows, text_columns=range(4))
    return Outline(finding, blocks=[table, notes(left_out or None, retired or None)])


def _item(line: ItemLine) -> Cell:
    status = ", ".join(["holdout"] * (line.split == "holdout") + ["retired"] * line.retired)
    return Cell(line.id, status=status, notes=[*filter(None, [*line.stratum.values(), line.check])])


def _text(line: ItemLine) -> Cell:
    texts = list(map(_marked, line.matches)) or [f"input: {line.input}", f"output: {line.output}"]
    first, *others = (" ".join(text.split()) for text in texts)
    return Cell(first, notes=others)


def _marked(match: Match) -> str:
    pieces = (f"«{text}»" if found else text for text, found in match.pieces())
    return f"{match.where}: {''.join(pieces)}"


def _label(line: ItemLine) -> Cell:
    text = "being rated" if line.blind else _answers(line.reference)
    return Cell(text, status="flagged" if line.flagged else "", notes=line.notes)


def _verdicts(line: ItemLine) -> str:
    return "; ".join(f"{judge}: {_answers(answers)}" for judge, answers in line.verdicts.items())


def _answers(answers: dict[str, str | None]) -> str:
    named = len(answers) > 1
    return ", ".join(f"{f'{name} ' * named}{it or 'unresolved'}" for name, it in answers.items())
