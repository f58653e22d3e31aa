"""Graded outputs from any tool, and how they become a set's contents."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from judgeops import limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.answers import AnswerParser, holds_scores
from judgeops.files.cells import column_key, number_of, text_of
from judgeops.files.flat import made_up_definition
from judgeops.files.options import ReadOptions
from judgeops.files.scales import infer_criterion
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.records import Contents, Item, Label, LabelKind, Origin, Verdict

PARTIAL_SCALE = ("fail", "partial", "pass")


class Stars(int):
    """An answer that is known to be a rating from 1 up."""


class Foreign(BaseModel):
    """The part of another tool's JSON that is read."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True, defer_build=True)


@dataclass(slots=True)
class Answer:
    """What a judge, a rater or a rule said, as written. `value` None is a grader's failure."""

    criterion: str
    who: str | None
    value: Any
    score: float | None = None
    text: str = ""
    served_model: str | None = None
    kind: LabelKind = "rating"
    seconds: float | None = None
    time: datetime | None = None


@dataclass(slots=True)
class Graded:
    """One output. Of its verdicts, those without a `who` come from a rule and not a model."""

    item: Item
    verdicts: list[Answer] = field(default_factory=list)
    labels: list[Answer] = field(default_factory=list)
    error: str | None = None
    usage: dict[str, float | None] = field(default_factory=dict)


@dataclass(slots=True)
class ToolFile:
    """`never_run` holds the attempts that a run planned and does not record."""

    name: str
    outputs: list[Graded]
    notes: list[str]
    questions: dict[str, str] = field(default_factory=dict)
    never_run: list[Graded] = field(default_factory=list)


def tool_contents(file: ToolFile, options: ReadOptions, known: SetDefinition | None) -> Contents:
    """`known` is the definition of the set that the outputs will join."""
    if not file.outputs:
        raise InputError(f"{file.name}: there are no outputs in it. Export it again, with them.")
    notes = list(file.notes)
    labels = [(each.item, label) for each in file.outputs for label in each.labels]
    verdicts = _judged(file, options, notes)
    columns: dict[str, dict[str | None, dict[str, Origin]]] = defaultdict(dict)
    for item, answer in (*labels, *verdicts):
        seen = columns[answer.criterion].setdefault(answer.who, {})
        seen.setdefault(text_of(answer.value), item.origin)
    names = _names(file.name, list(columns), options, known, notes)
    rated = {answer.criterion for _, answer in labels if isinstance(answer.value, Stars)}
    criteria, parsers = {}, {}
    for written, name in names.items():
        criterion = criteria[name] = (known.criteria.get(name) if known else None) or _criterion(
            list(columns[written].values()), options, file.questions.get(written), written in rated
        )
        for who, answers in columns[written].items():
            threshold = options.threshold_for(written) or options.threshold_for(who or "")
            scored = holds_scores(answers) or "partial" in answers
            parsers[written, who] = AnswerParser(
                criterion, options.map, threshold if scored else None
            )

    def label(item: Item, answer: Answer) -> Label:
        value = parsers[answer.criterion, answer.who].label(answer.value, item.origin)
        return Label(
            *(item.id, names[answer.criterion], answer.who or "", value, answer.kind, answer.text),
            seconds=answer.seconds,
            time=answer.time,
            origin=item.origin,
        )

    def verdict(item: Item, answer: Answer) -> Verdict:
        parser = parsers[answer.criterion, answer.who]
        by_score = parser.threshold is not None and answer.value == "partial"
        value = parser.verdict(answer.score if by_score else answer.value, item.origin)
        return Verdict(
            *(item.id, names[answer.criterion], answer.who or "", value, answer.score),
            rationale=answer.text,
            served_model=answer.served_model,
            origin=item.origin,
        )

    read_labels = [label(*each) for each in labels if each[1].criterion in names]
    latest = {(each.item_id, each.criterion, each.rater, each.kind): each for each in read_labels}
    for each in read_labels:
        each.superseded = latest[each.item_id, each.criterion, each.rater, each.kind] is not each
    read_verdicts = [verdict(*each) for each in verdicts if each[1].criterion in names]
    items = [each.item for each in file.outputs]
    criteria = criteria or (known.criteria if known else {"correct": infer_criterion([], options)})
    return Contents(
        made_up_definition(file.name, criteria, options, answered=bool(names)),
        *(items, read_labels, read_verdicts),
        notes=[*_summary(file.name, read_labels, read_verdicts), *notes],
        declared=False,
    )


def _judged(file: ToolFile, options: ReadOptions, notes: list[str]) -> list[tuple[Item, Answer]]:
    """Model judges' verdicts, and those of the rules that --judge names."""
    wanted = {column_key(name) for name in options.judge}
    pairs = [(each.item, verdict) for each in file.outputs for verdict in each.verdicts]
    for _, verdict in pairs:
        if verdict.who is None and column_key(verdict.criterion) in wanted:
            verdict.who = verdict.criterion
    if rules := sorted({verdict.criterion for _, verdict in pairs if verdict.who is None}):
        notes.append(
            f"Left out {listed(rules)}: no model judge. To import one, name it with --judge."
        )
    return [(item, verdict) for item, verdict in pairs if verdict.who is not None]


def _names(
    file: str,
    written: list[str],
    options: ReadOptions,
    known: SetDefinition | None,
    notes: list[str],
) -> dict[str, str]:
    """The set's name for each criterion. --criterion picks one, or renames the only one."""
    names = {name: name for name in written}
    if options.criterion and written:
        picked = [name for name in written if column_key(name) == column_key(options.criterion)]
        if len(picked or written) > 1:
            raise InputError(f"{file}: --criterion must be one of {listed(written)}.")
        names = {(picked or written)[0]: options.criterion}
        if left := [name for name in written if name not in names]:
            notes.append(f"Left out {listed(left)}.")
    stored = {column_key(name): name for name in known.criteria} if known else {}
    if stored and (new := [name for name in names.values() if column_key(name) not in stored]):
        notes.append(
            f"Added the criterion {listed(new)}. To count the answers toward one that the set had "
            "already, import the file with --criterion NAME."
        )
    return {name: stored.get(column_key(to), to) for name, to in names.items()}


def _criterion(
    columns: list[dict[str, Origin]], options: ReadOptions, question: str | None, rated: bool
) -> Criterion:
    stated: dict[str, Any] = {"question": options.question or question}
    answers = {answer for column in columns for answer in column} - {""}
    undecided = not (
        options.values or options.scale or options.threshold or "partial" in options.map
    )
    if undecided and "partial" in answers and answers <= set(PARTIAL_SCALE):
        passing = options.passing or ("pass",)
        stated |= {"scale": "ordinal", "values": PARTIAL_SCALE, "passing": passing}
    elif undecided and rated:
        top = int(min(max(5, *(number_of(answer) or 0 for answer in answers)), limits.SCALE_VALUES))
        stated |= {"scale": "ordinal", "values": tuple(map(str, range(1, top + 1)))}
    return infer_criterion(columns, options.model_copy(update=stated))


def _summary(file: str, labels: list[Label], verdicts: list[Verdict]) -> list[str]:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    raters = listed(sorted({label.rater for label in labels}))
    for label in labels:
        source = f"labels on {quoted(label.criterion)} by {raters}"
        tallies[source][label.value or "cannot tell"] += 1
    for verdict in verdicts:
        served = f", served as {quoted(verdict.served_model)}" if verdict.served_model else ""
        source = f"verdicts on {quoted(verdict.criterion)} by {quoted(verdict.judge)}{served}"
        tallies[source][verdict.value or "unresolved"] += 1
    return [
        f"{Path(file).name} has {source}: "
        f"{', '.join(f'{count:,} {value}' for value, count in tally.most_common())}."
        for source, tally in tallies.items()
    ]
