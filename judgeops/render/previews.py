"""The preview of an import."""

from collections.abc import Mapping

from judgeops.calibration.wording import counted, joined
from judgeops.errors import InputError, shortened
from judgeops.files.mapping.preview import NO_ANSWER, Answers, Column, FilePreview
from judgeops.files.table.cells import number_of
from judgeops.remedies import Remedy
from judgeops.render.outline import Cell, Facts, Outline, Paragraph, Section, Table, notes
from judgeops.sets.previews import ImportPreview

ROLES = {
    "field": "Field",
    "id": "Item id",
    "input": "Input",
    "output": "Output to grade",
    "output_b": "Second output of a pair",
    "reference": "Reference answer",
    "checks": "The item's checks",
    "points": "A check's points",
    "human": "People's labels",
    "rater": "Raters' names",
    "judge": "A judge's verdicts",
    "by": "Stratum",
    "skip": "Leave out",
}
"""The roles that a user can give a column."""
FOLLOWING = {
    "family": "Family",
    "reason": "A judge's reasons",
    "score": "A judge's scores",
    "note": "A rater's notes",
    "left_out": "Left out",
    "of_check": "A check's tags or id",
    "criterion": "A stratum for each criterion",
}
"""The roles that follow from a column's name, or from another choice."""
_FILES = {"table": "a table", "items": "a table", "definition": "a set's definition"}
_SHOWN_VALUES, _EXAMPLE = 6, 40
_RECORDS = {
    "items": "item",
    "checks": "check",
    "labels": "label",
    "verdicts": "verdict",
    "rounds": "round",
    "fields": "item's new field",
    "changes": "changed check",
    "history": "history row",
    "versions": "version change",
    "definitions": "definition change",
}


def records(counts: Mapping[str, int]) -> str:
    """Counts by kind of record, in words."""
    return ", ".join(
        counted(counts[kind], word) for kind, word in _RECORDS.items() if counts.get(kind)
    )


def preview_outline(preview: ImportPreview, *, with_problem: bool = True) -> Outline:
    """The command line shows the problem itself, with a command for each remedy."""
    problem = str(InputError(preview.problem, *preview.remedies)) if preview.problem else ""
    suggestion = Remedy("", preview.suggested)
    written = suggestion.keywords() if with_problem else suggestion.flags()
    return Outline(
        finding(preview),
        summary=[Paragraph(problem if with_problem else "")],
        blocks=[
            *map(_file_section, preview.files),
            facts(preview),
            Paragraph(f"The names of its columns suggest: {written}" if written else ""),
            notes(*preview.notes),
        ],
    )


def finding(preview: ImportPreview) -> str:
    if preview.problem:
        return "As it is read now, it would be refused."
    if preview.creates:
        return (
            f"It would create the set {preview.set}, with {records(preview.added) or 'no items'}."
        )
    added = f"It would add {records(preview.added) or 'nothing'} to the set {preview.set}."
    return f"{added} The set already has {known}." if (known := records(preview.known)) else added


def facts(preview: ImportPreview) -> Facts:
    """What the set would be."""
    if not preview.criteria:
        return Facts([])
    pairs = []
    for name, criterion in preview.criteria.items():
        scale = criterion.answer_scale
        answers = scale.title if scale.fixed_values or scale.per_item else scale.expected
        if not scale.fixed_values and scale.passing and not scale.continuous:
            answers += f", of which {joined(scale.passing)} pass"
        elif criterion.pass_mark is not None:
            answers += f", with a pass mark of {criterion.pass_mark:g}"
        several = f" {name}" if len(preview.criteria) > 1 else ""
        pairs += [(f"Question{several}", criterion.question), (f"Answers{several}", answers)]
    share = f"{100 * (preview.holdout or 0):g}% of the families"
    return Facts([*pairs, ("Strata", joined(preview.strata) or "None"), ("Holdout", share)])


def read_as(file: FilePreview) -> str:
    rows = f", with {counted(file.rows, 'row')}" if file.kind != "definition" else ""
    return f"Read as {file.tool or _FILES.get(file.kind, file.kind)}{rows}."


def readings(answers: Answers) -> list[str]:
    """How a column's answers are read, with their counts."""
    totals = [f"{meant} ({count:,})" for meant, count in answers.counts.items()]
    span = "{:g} to {:g}".format(*answers.span) if answers.span else ""
    if answers.threshold is not None and span:
        side = "less" if answers.lower_is_better else "more"
        return [f"{span}, where {answers.threshold:g} or {side} passes", *totals]
    if answers.has_scores and span and list(answers.counts) == [NO_ANSWER]:
        return [f"{span}, kept as scores that neither pass nor fail"]
    if answers.distinct > _SHOWN_VALUES and span:
        return [span, *totals[: 2 * _SHOWN_VALUES]]
    values = [
        f"{shortened(it.text, _EXAMPLE) or 'empty'}"
        f"{f' → {it.read_as}' if it.read_as not in (None, it.text) else ''} ({it.count:,})"
        for it in sorted(answers.values, key=lambda it: number_of(it.text) or 0)
    ]
    more = answers.distinct - len(values)
    return [*values, f"{more:,} more"] if more else values


def _file_section(file: FilePreview) -> Section:
    rows = [(column.name, _role(column), _cells(column)) for column in file.columns]
    table = Table("Its columns", ["Column", "Read as", "Values"], rows, text_columns=(0, 1, 2))
    return Section(file.file, [Paragraph(read_as(file), "muted"), table])


def _role(column: Column) -> Cell:
    remarks = {"as before": column.remembered, "may hold answers": column.may_hold_answers}
    return Cell((ROLES | FOLLOWING)[column.role], notes=[it for it in remarks if remarks[it]])


def _cells(column: Column) -> str:
    if column.answers:
        return "; ".join(readings(column.answers))
    return "; ".join(shortened(" ".join(text.split()), _EXAMPLE) for text in column.examples[:2])
