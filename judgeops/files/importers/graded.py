"""Graded outputs from any tool, and how they become a set's contents."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from judgeops import size_limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.importers.questions import GraderQuestion, criterion_names, version_tag
from judgeops.files.mapping.flat_table import made_up_definition
from judgeops.files.mapping.scale_detection import infer_criterion
from judgeops.files.mapping.thresholds import column_parser, require_named
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, number_of, text_of
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.records import Contents, Item, Label, LabelKind, Origin, Verdict

PARTIAL_SCALE = ("fail", "partial", "pass")
READER = {"reader": 2}
"""A verdict's `details`. They tell an item with all its evidence from one that release 0.1.0
stored."""


class Stars(int):
    """An answer that is known to be a rating from 1 up."""


class Foreign(BaseModel):
    """The part of another tool's JSON that is read."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True, defer_build=True)


@dataclass(slots=True)
class ToolAnswer:
    """What a judge, a rater or a rule said, as written. `value` None is a grader's failure.

    `settings` is a hash of a grader's settings, and is empty for the defaults. `status` is what an
    operator ruled that a run must count instead of the verdict.
    """

    criterion: str
    who: str | None
    value: Any
    score: float | None = None
    text: str = ""
    served_model: str | None = None
    kind: LabelKind = "rating"
    seconds: float | None = None
    time: datetime | None = None
    settings: str = ""
    status: str | None = None


@dataclass(slots=True)
class GradedOutput:
    """One output. Of its verdicts, those without a `who` come from a rule and not a model.

    `former_ids` are those under which release 0.1.0 may have stored it.
    """

    item: Item
    verdicts: list[ToolAnswer] = field(default_factory=list)
    labels: list[ToolAnswer] = field(default_factory=list)
    error: str | None = None
    usage: dict[str, float | None] = field(default_factory=dict)
    former_ids: tuple[str, ...] = ()
    family_stated: bool = False


@dataclass(slots=True)
class ToolFile:
    """`never_run` holds the attempts that a run planned and does not record. `shared` maps a
    criterion to an earlier one that asks another grader the same question. `no_output` is the
    refusal to give when the file does not show what was graded."""

    name: str
    outputs: list[GradedOutput]
    notes: list[str]
    questions: dict[str, GraderQuestion] = field(default_factory=dict)
    never_run: list[GradedOutput] = field(default_factory=list)
    shared: dict[str, str] = field(default_factory=dict)
    no_output: str = ""


def tool_contents(
    file: ToolFile,
    options: ReadOptions,
    known: SetDefinition | None,
    tags: Mapping[str, Collection[str]] | None = None,
) -> Contents:
    """`known` is the definition of the set that the outputs will join, and `tags` those of the
    judge versions that it has on each criterion."""
    if not file.outputs:
        raise InputError(f"{file.name}: there are no outputs in it. Export it again, with them.")
    notes = list(file.notes)
    labels, verdicts = _answers(file, options, known, notes)
    columns: dict[str, dict[str | None, dict[str, Origin]]] = defaultdict(dict)
    for item, answer in (*labels, *verdicts):
        seen = columns[answer.criterion].setdefault(answer.who, {})
        seen.setdefault(text_of(answer.value), item.origin)
    questions = {written: file.questions.get(written) for written in columns}
    settings = {(answer.criterion, answer.settings) for _, answer in verdicts}
    names = criterion_names(file.name, questions, settings, options, known, tags or {}, notes)
    rated = {answer.criterion for _, answer in labels if isinstance(answer.value, Stars)}
    judges = {(answer.criterion, answer.who) for _, answer in verdicts}
    require_named(
        options, {*columns, *(who for column in columns.values() for who in column if who)}
    )
    criteria, parsers = {}, {}
    for written, name in names.items():
        criterion = criteria[name] = (known.criteria.get(name) if known else None) or _criterion(
            list(columns[written].values()), options, questions[written], written in rated
        )
        for who, answers in columns[written].items():
            parsers[written, who] = column_parser(
                *(criterion, options, (written, who or ""), answers),
                judged=(written, who) in judges,
                scored="partial" in answers,
            )
    versions = {
        (written, setting): version_tag(questions[written], setting, criteria[names[written]])
        for written, setting in settings
        if written in names
    }

    def to_parse(answer: ToolAnswer) -> Any:
        has_threshold = parsers[answer.criterion, answer.who].threshold is not None
        return answer.score if has_threshold and answer.value == "partial" else answer.value

    def label(item: Item, answer: ToolAnswer) -> Label:
        value = parsers[answer.criterion, answer.who].label(to_parse(answer), item.origin)
        return Label(
            *(item.id, names[answer.criterion], answer.who or "", value, answer.kind, answer.text),
            seconds=answer.seconds,
            time=answer.time,
            origin=item.origin,
        )

    def verdict(item: Item, answer: ToolAnswer) -> Verdict:
        parser = parsers[answer.criterion, answer.who]
        value = parser.verdict(to_parse(answer), item.origin)
        return Verdict(
            *(item.id, names[answer.criterion], answer.who or "", value, answer.score),
            rationale=answer.text,
            version=versions[answer.criterion, answer.settings] or None,
            served_model=answer.served_model,
            reading=parser.reading,
            details=READER,
            time=answer.time,
            origin=item.origin,
        )

    read_labels = [label(item, answer) for item, answer in labels if answer.criterion in names]
    latest = {(each.item_id, each.criterion, each.rater, each.kind): each for each in read_labels}
    for each in read_labels:
        each.superseded = latest[each.item_id, each.criterion, each.rater, each.kind] is not each
    read_verdicts = [verdict(item, one) for item, one in verdicts if one.criterion in names]
    items = [graded.item for graded in file.outputs]
    _require_pairs(items, [*read_labels, *read_verdicts], criteria)
    criteria = criteria or (known.criteria if known else {"correct": infer_criterion([], options)})
    return Contents(
        made_up_definition(file.name, criteria, options, answered=bool(names)),
        *(items, read_labels, read_verdicts),
        notes=[*_summary(file.name, read_labels, read_verdicts), *notes],
        declared=False,
    )


def _answers(
    file: ToolFile, options: ReadOptions, known: SetDefinition | None, notes: list[str]
) -> tuple[list[tuple[Item, ToolAnswer]], list[tuple[Item, ToolAnswer]]]:
    """The labels and the verdicts: those of model judges, and of the rules that --judge names."""
    wanted = set(map(column_key, options.judge))
    apart = set(map(column_key, known.criteria if known else ()))
    labels, verdicts, rules = [], [], set()

    def filed(answer: ToolAnswer) -> ToolAnswer:
        if answer.criterion in file.shared and column_key(answer.criterion) not in apart:
            return replace(answer, criterion=file.shared[answer.criterion])
        return answer

    for graded in file.outputs:
        labels += [(graded.item, filed(label)) for label in graded.labels]
        for verdict in graded.verdicts:
            if verdict.who is not None:
                verdicts.append((graded.item, filed(verdict)))
            elif column_key(verdict.criterion) in wanted:
                verdicts.append((graded.item, replace(verdict, who=verdict.criterion)))
            else:
                rules.add(verdict.criterion)
    if rules:
        notes.append(
            f"Left out {listed(sorted(rules))}: no model judge. To import one, name it with "
            "--judge, or with --human if it holds people's ratings."
        )
    rules -= {verdict.criterion for _, verdict in verdicts}
    return [(item, label) for item, label in labels if label.criterion not in rules], verdicts


def _require_pairs(
    items: list[Item], answers: list[Label | Verdict], criteria: Mapping[str, Criterion]
) -> None:
    compared = {
        a.item_id: a.criterion for a in answers if criteria[a.criterion].scale == "pairwise"
    }
    for item in items:
        if item.id in compared and item.output_b is None:
            raise item.origin.error(
                f"{quoted(compared[item.id])} compares two outputs, and the file does not say "
                "which they are. Name the first (left) with --output and the second (right) with "
                f"--output-b. It has: {listed(item.fields)}."
            )


def _criterion(
    columns: list[dict[str, Origin]],
    options: ReadOptions,
    question: GraderQuestion | None,
    rated: bool,
) -> Criterion:
    stated: dict[str, Any] = {"question": options.question or (question and question.text)}
    answers = {answer for column in columns for answer in column} - {""}
    undecided = not (
        options.values or options.scale or options.threshold or "partial" in options.map
    )
    if undecided and "partial" in answers and answers <= set(PARTIAL_SCALE):
        passing = options.passing or ("pass",)
        stated |= {"scale": "ordinal", "values": PARTIAL_SCALE, "passing": passing}
    elif undecided and rated:
        top = int(
            min(max(5, *(number_of(answer) or 0 for answer in answers)), size_limits.SCALE_VALUES)
        )
        stated |= {"scale": "ordinal", "values": tuple(map(str, range(1, top + 1)))}
    criterion = infer_criterion(columns, options.model_copy(update=stated))
    if question is None:
        return criterion
    return Criterion(**dict(criterion) | {"guidance": question.guidance, "show": question.show})


def _summary(file: str, labels: list[Label], verdicts: list[Verdict]) -> list[str]:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    raters: dict[str, set[str]] = defaultdict(set)
    for label in labels:
        raters[label.criterion].add(label.rater)
    named = {criterion: listed(sorted(names)) for criterion, names in raters.items()}
    for label in labels:
        source = f"labels on {quoted(label.criterion)} by {named[label.criterion]}"
        if label.kind == "assisted":
            source += ", given with the verdict in view"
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
