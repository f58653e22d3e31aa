"""Another tool's file as the contents of a set."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.importers.questions import GraderQuestion, criterion_names, version_tag
from judgeops.files.importers.tool_file import Stars, ToolAnswer, ToolFile
from judgeops.files.mapping.answer_columns import column_parser, require_named
from judgeops.files.mapping.answers import AnswerParser
from judgeops.files.mapping.flat_table import inferred_definition
from judgeops.files.mapping.scale_detection import infer_criterion
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, number_of, text_of
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.records import Contents, Item, Label, Origin, Verdict
from judgeops.model.scales import Ordinal

READER_VERSION = {"reader": 2}
"""Stored in each verdict's `details`. Release 0.1.0 stored none, and kept less of the evidence."""
_PARTIAL_SCALE = ("fail", "partial", "pass")

ItemAnswers = list[tuple[Item, ToolAnswer]]


def tool_contents(
    file: ToolFile,
    options: ReadOptions,
    known: SetDefinition | None,
    tags: Mapping[str, Collection[str]] | None = None,
) -> Contents:
    """`known` is the definition of the set that the outputs will join, and `tags` holds the tags
    of its judge versions, by criterion."""
    if not file.outputs:
        raise InputError(f"{file.name}: there are no outputs in it. Export it again, with them.")
    notes = list(file.notes)
    tool_labels, tool_verdicts = _answers(file, options, known, notes)
    # Each author's answers on a criterion are read like one column of a table.
    columns: dict[str, dict[str | None, dict[str, Origin]]] = defaultdict(lambda: defaultdict(dict))
    for item, answer in (*tool_labels, *tool_verdicts):
        columns[answer.criterion][answer.author].setdefault(text_of(answer.value), item.origin)
    questions = {key: file.questions.get(key) for key in columns}
    settings = {(answer.criterion, answer.settings) for _, answer in tool_verdicts}
    names = criterion_names(file.name, questions, settings, options, known, tags or {}, notes)
    rated = {answer.criterion for _, answer in tool_labels if isinstance(answer.value, Stars)}
    judges = {(answer.criterion, answer.author) for _, answer in tool_verdicts}
    authors = {author for by_author in columns.values() for author in by_author if author}
    require_named(options, {*columns, *authors})

    criteria, parsers = {}, {}
    for key, name in names.items():
        if known and name in known.criteria:
            criteria[name] = known.criteria[name]
        else:
            criteria[name] = _criterion(
                columns[key].values(), options, questions[key], key in rated
            )
        for author, answers in columns[key].items():
            parsers[key, author] = column_parser(
                criteria[name],
                options,
                (key, author or ""),
                answers,
                judged=(key, author) in judges,
                scored="partial" in answers,
            )
    versions = {
        (key, setting): version_tag(questions[key], setting, criteria[names[key]])
        for key, setting in settings
        if key in names
    }
    labels = [
        _label(item, answer, names[answer.criterion], parsers[answer.criterion, answer.author])
        for item, answer in tool_labels
        if answer.criterion in names
    ]
    latest = {(label.item_id, label.criterion, label.rater, label.kind): label for label in labels}
    for label in labels:
        label.superseded = (
            latest[label.item_id, label.criterion, label.rater, label.kind] is not label
        )
    verdicts = []
    for item, answer in tool_verdicts:
        if (key := answer.criterion) in names:
            parser, version = parsers[key, answer.author], versions[key, answer.settings]
            verdicts.append(_verdict(item, answer, names[key], parser, version))

    items = [graded.item for graded in file.outputs]
    _require_pairs(items, [*labels, *verdicts], criteria)
    criteria = criteria or (known.criteria if known else {"correct": infer_criterion([], options)})
    definition = inferred_definition(file.name, criteria, options, answered=bool(names))
    notes = _summary(file.name, labels, verdicts) + notes
    return Contents(definition, items, labels, verdicts, notes=notes, declared=False)


def _answers(
    file: ToolFile, options: ReadOptions, known: SetDefinition | None, notes: list[str]
) -> tuple[ItemAnswers, ItemAnswers]:
    """The labels, and the verdicts of model judges and of the rules that --judge names."""
    wanted_rules = set(map(column_key, options.judge))
    set_criteria = set(map(column_key, known.criteria if known else ()))
    labels, verdicts, rules = [], [], set()

    def merged(answer: ToolAnswer) -> ToolAnswer:
        """Criteria that ask the same question become one, unless the set has them apart."""
        if (
            answer.criterion in file.same_question
            and column_key(answer.criterion) not in set_criteria
        ):
            return replace(answer, criterion=file.same_question[answer.criterion])
        return answer

    for graded in file.outputs:
        labels += [(graded.item, merged(label)) for label in graded.labels]
        for verdict in graded.verdicts:
            if verdict.author is not None:
                verdicts.append((graded.item, merged(verdict)))
            elif column_key(verdict.criterion) in wanted_rules:
                verdicts.append((graded.item, replace(verdict, author=verdict.criterion)))
            else:
                rules.add(verdict.criterion)
    if rules:
        notes.append(
            f"Left out {listed(sorted(rules))}: no model judge. To import one, name it with "
            "--judge, or with --human if it holds people's ratings."
        )
    rules -= {verdict.criterion for _, verdict in verdicts}
    return [(item, label) for item, label in labels if label.criterion not in rules], verdicts


def _label(item: Item, answer: ToolAnswer, criterion: str, parser: AnswerParser) -> Label:
    return Label(
        item.id,
        criterion,
        answer.author or "",
        parser.label(_cell(answer, parser), item.origin),
        kind=answer.kind,
        note=answer.text,
        seconds=answer.seconds,
        time=answer.time,
        origin=item.origin,
    )


def _verdict(
    item: Item, answer: ToolAnswer, criterion: str, parser: AnswerParser, version: str
) -> Verdict:
    return Verdict(
        item.id,
        criterion,
        answer.author or "",
        parser.verdict(_cell(answer, parser), item.origin),
        score=answer.score,
        rationale=answer.text,
        version=version or None,
        served_model=answer.served_model,
        reading=parser.reading,
        details=READER_VERSION,
        time=answer.time,
        origin=item.origin,
    )


def _cell(answer: ToolAnswer, parser: AnswerParser) -> Any:
    """With a threshold, partial credit passes or fails by its score."""
    if parser.threshold is not None and answer.value == "partial":
        return answer.score
    return answer.value


def _require_pairs(
    items: list[Item], answers: list[Label | Verdict], criteria: Mapping[str, Criterion]
) -> None:
    paired = {name for name, criterion in criteria.items() if criterion.answer_scale.paired}
    compared = {
        answer.item_id: answer.criterion for answer in answers if answer.criterion in paired
    }
    for item in items:
        if item.id in compared and item.output_b is None:
            raise item.origin.error(
                f"{quoted(compared[item.id])} compares two outputs, and the file does not say "
                "which they are. Name the first (left) with --output and the second (right) with "
                f"--output-b. It has: {listed(item.fields)}."
            )


def _criterion(
    columns: Collection[dict[str, Origin]],
    options: ReadOptions,
    question: GraderQuestion | None,
    rated: bool,
) -> Criterion:
    stated: dict[str, Any] = {"question": options.question or (question and question.text)}
    answers = {answer for column in columns for answer in column} - {""}
    if not (options.values or options.scale or options.threshold or "partial" in options.map):
        if "partial" in answers and answers <= set(_PARTIAL_SCALE):
            passing = options.passing or ("pass",)
            stated |= {"scale": Ordinal.name, "values": _PARTIAL_SCALE, "passing": passing}
        elif rated:  # a rating control has five stars, unless an answer shows more
            stars = max(5, *(number_of(answer) or 0 for answer in answers))
            grades = range(1, int(min(stars, size_limits.SCALE_VALUES)) + 1)
            stated |= {"scale": Ordinal.name, "values": tuple(map(str, grades))}
    criterion = infer_criterion(columns, options.model_copy(update=stated))
    if question is None:
        return criterion
    return Criterion(**dict(criterion) | {"guidance": question.guidance, "show": question.show})


def _summary(file: str, labels: list[Label], verdicts: list[Verdict]) -> list[str]:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    raters: dict[str, set[str]] = defaultdict(set)
    for label in labels:
        raters[label.criterion].add(label.rater)
    rater_names = {criterion: listed(sorted(names)) for criterion, names in raters.items()}
    for label in labels:
        source = f"labels on {quoted(label.criterion)} by {rater_names[label.criterion]}"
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
