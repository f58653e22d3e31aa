"""The outline of the slices in which a judge errs."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from judgeops.calibration.wording import FIGURE_NAMES, counted
from judgeops.render import outline
from judgeops.render.figures import figure_text
from judgeops.render.outline import Outline, Paragraph, Section
from judgeops.render.report import disagreement_examples
from judgeops.results import Figure

if TYPE_CHECKING:
    from judgeops.improving.slices import ErrorSlice, ErrorSlices


def slices_outline(
    result: "ErrorSlices", *, detailed: bool = False, link: Callable[[str], str] | None = None
) -> Outline:
    """`detailed` is for pages, which have controls in place of the advice. `link` gives the address
    of an item from its id."""
    notes = list(result.notes)
    if not result.slices:
        return Outline(result.finding, summary=[outline.notes(*notes)])
    notes.append(
        f"{counted(result.searched, 'slice')} of {counted(result.labelled, 'labelled item')} were "
        "searched. If errors were alike everywhere, at most 1 search in 20 would find any."
    )
    sections = [_slice(found, detailed, link) for found in result.slices]
    stand_out = counted(len(sections), "slice stands", "slices stand")
    finding = "" if detailed else f"{stand_out} out among the errors of {result.judge}."
    return Outline(finding, blocks=[*sections, outline.notes(*notes)])


def _slice(found: "ErrorSlice", detailed: bool, link: Callable[[str], str] | None) -> Section:
    examples = disagreement_examples(found.examples, link)
    shown = outline.Examples(example._replace(slot=None) for example in examples)
    blocks: list[outline.Block | None] = [
        Paragraph(found.finding),
        outline.Facts([("There", _rate(found.inside)), ("Elsewhere", _rate(found.outside))]),
        Section(counted(len(shown), "example"), [shown], "closed") if detailed else shown,
        None if detailed and found.stratum else outline.notes(found.advice),
    ]
    status, slot = FIGURE_NAMES.get(found.kind, "disagreement"), outline.Slot("slice", found)
    return Section(f"Where {found.condition}", blocks, "card", status=status, slot=slot)


def _rate(figure: Figure) -> str:
    return f"{figure_text(figure)}, {figure.count:,} of {figure.of:,}"
