"""The outlines of what changed between two versions of a judge, and of its error rates."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.wording import FIGURE_NAMES, is_share, percent
from judgeops.render import outline
from judgeops.render.figures import LIMIT_TONES, figure_cell
from judgeops.render.outline import Cell, Outline, Table
from judgeops.results import Figure

if TYPE_CHECKING:
    from judgeops.judges.history import VersionDiff


def diff_outline(result: "VersionDiff") -> Outline:
    new = f"version {result.candidate.id}" if result.candidate.id else "what is saved now"
    ends = f"version {result.baseline.id} of {result.judge} to {new}"
    finding = f"From {ends}:" if result.diff else f"No setting changes from {ends}."
    return Outline(finding, blocks=[outline.Diff(result.diff)])


def error_rate_tables(
    rows: Sequence[JudgeFigures], link: Callable[[JudgeFigures], str] | None
) -> list[Table]:
    """For each criterion, a row for each split. `link` gives the address of the tune errors."""
    records: dict[str, list[outline.Record]] = {}
    for row in rows:
        address = link(row) if link and row.split == "tune" else None
        sizes = [f"of {row.labelled:,} labelled"]
        if row.referred:
            sizes.append(f"{percent(row.referred)} referred to people")
        record: dict[str, outline.Value] = {
            "Criterion": row.criterion,
            "Split": Cell(row.split, notes=["where it errs"] if address else [], link=address),
            "Compared": Cell(f"{row.compared:,}", notes=sizes),
        }
        for name in (*row.limits, "agreement"):
            if isinstance(figure := getattr(row, name, None), Figure):
                tone = LIMIT_TONES.get(row.position(name, figure), "")
                record[FIGURE_NAMES[name].capitalize()] = figure_cell(
                    figure, is_share(name), tone=tone
                )
        records.setdefault(row.criterion, []).append(record)
    return [
        Table.of(f"Error rates on {criterion}", splits, text_columns=(0, 1))
        for criterion, splits in records.items()
    ]
