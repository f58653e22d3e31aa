"""The outline of a set's imports."""

from judgeops.calibration.wording import counted
from judgeops.curation.import_results import ImportList, added_words
from judgeops.render.outline import Outline, Record, Table


def imports_outline(listed: ImportList) -> Outline:
    finding = f"{listed.set} has {counted(len(listed.imports), 'recorded import')}."
    if listed.unrecorded_items:
        finding += (
            f" {counted(listed.unrecorded_items, 'item')} came before judgeops 0.5.0, and can be "
            "retired but not undone."
        )
    records: list[Record] = [
        {
            "Number": it.number,
            "When": it.time,
            "By": it.by,
            "From": it.source,
            "Added": added_words(it.added),
        }
        for it in listed.imports
    ]
    tables = [Table.of("Imports", records, text_columns=(1, 2, 3, 4))] if records else []
    return Outline(finding, blocks=[*tables])
