"""Read the verdicts that a team's own judge gave on the canary."""

from pathlib import Path

from judgeops.drift.answers import SentVerdict, not_in_canary
from judgeops.drift.monitors import Canary
from judgeops.errors import InputError, quoted
from judgeops.files.mapping.answers import AnswerParser
from judgeops.files.options import ReadOptions
from judgeops.files.table.reading import read_table
from judgeops.model.identity import fold
from judgeops.validation import validated


def read_sent_verdicts(path: Path, canary: Canary, options: ReadOptions) -> list[SentVerdict]:
    """A file with the columns of `verdicts.csv`, of which only the id and verdict are required."""
    table = read_table(path, expect=("verdict",), encoding=options.encoding, sheet=options.sheet)
    item, answer = table.require("item_id", "id"), table.require("verdict")
    threshold = options.threshold
    if isinstance(threshold, dict):
        threshold = threshold.get(answer, threshold.get(canary.judge))
    parsers = {
        name: AnswerParser(criterion, options.map, threshold)
        for name, criterion in canary.criteria.items()
    }
    criteria = {entry["id"]: entry["criterion"] for entry in canary.items}
    sent = []
    for row in table:
        criterion = criteria.get(row.text(item))
        if criterion is None:
            raise row.origin.error(not_in_canary(row.text(item)))
        row_judge = row.text(table.column("judge")) or canary.judge
        row_criterion = row.text(table.column("criterion")) or criterion
        if fold(row_judge) != fold(canary.judge) or fold(row_criterion) != fold(criterion):
            continue
        repeat = row.integer(table.column("repeat"))
        values = {
            "item_id": row.text(item),
            "verdict": parsers[criterion].verdict(row.value(answer), row.origin),
            "order": fold(row.text(table.column("order"))) or None,
            "repeat": 1 if repeat is None else repeat,
            "served_model": row.text(table.column("served_model")) or None,
            "response_id": row.text(table.column("response_id")) or None,
        }
        sent.append(validated(SentVerdict, values, str(row.origin)))
    if not sent:
        raise InputError(f"{path} has no verdict of {quoted(canary.judge)} on the canary.")
    return sent
