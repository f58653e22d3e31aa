"""Another tool's file as the contents of a set, which may already hold some of its outputs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.importers.tool_file import (
    GradedOutput,
    GraderQuestion,
    Stars,
    ToolAnswer,
    ToolFile,
)
from judgeops.files.mapping.answer_columns import column_parser, infer_criterion, require_named
from judgeops.files.mapping.answers import AnswerParser
from judgeops.files.mapping.flat_table import inferred_definition
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, number_of, text_of
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.pool import Pool
from judgeops.model.records import Content, Contents, Item, Label, Origin, Verdict
from judgeops.model.scales import Ordinal
from judgeops.model.versions import grading_tag, plain_tags

READER_VERSION = {"reader": 2}
"""Stored in each verdict's `details`. Release 0.1.0 stored none, and kept less of the evidence."""
_PARTIAL_SCALE = ("fail", "partial", "pass")

ItemAnswers = list[tuple[Item, ToolAnswer]]


class ToolImport:
    """One import of several tools' files into a set. `pool` is None while the set is new."""

    def __init__(self, pool: Pool | None) -> None:
        self._pool = pool
        self._items: dict[str, Item] = {}
        self._tags: dict[str, set[str]] = defaultdict(set)
        for version in pool.versions if pool else ():
            self._tags[version.criterion].add(version.tag)

    def contents(
        self, file: ToolFile, options: ReadOptions, known: SetDefinition | None
    ) -> Contents:
        """The file's contents, without the items that an earlier file of this import had."""
        if self._pool:
            _find_stored(file, self._pool)
        contents = tool_contents(file, options, known, self._tags)
        if file.no_output_error and known is None:
            raise InputError(file.no_output_error)
        for verdict in contents.verdicts:
            self._tags[verdict.criterion].add(verdict.version or "")
        items = [item for item in contents.items if self._items.get(item.id) != item]
        self._items |= {item.id: item for item in items}
        return replace(contents, items=items)


def _find_stored(file: ToolFile, pool: Pool) -> None:
    """Match the file's outputs to stored items, by their current ids or their former ones."""
    ids = (item_id for graded in file.outputs for item_id in (graded.item.id, *graded.former_ids))
    positions = pool.positions(ids)
    same: list[tuple[GradedOutput, int]] = []
    former: list[tuple[GradedOutput, int]] = []
    for graded in file.outputs:
        if graded.item.id in positions:
            same.append((graded, positions[graded.item.id]))
        elif file.no_output_error:
            raise InputError(file.no_output_error)
        else:
            former += [(graded, positions[key]) for key in graded.former_ids if key in positions]
    for (graded, _), stored in zip(same, pool.items(position for _, position in same), strict=True):
        if not graded.family_stated:  # a derived family depends on the file's other tasks
            graded.item.family = stored.family
        if file.no_output_error:
            graded.item.output, graded.item.output_b = stored.output, stored.output_b
    wanted = [position for _, position in former]
    complete = _read_in_full(pool, wanted)
    for (graded, position), stored in zip(former, pool.items(wanted), strict=True):
        graded.item = _completed(file, graded, stored, is_complete=position in complete)


def _read_in_full(pool: Pool, positions: Collection[int]) -> set[int]:
    """The positions of the items that a release after 0.1.0 imported."""
    return {
        position
        for version in (pool.versions if positions else ())
        for position, verdicts in pool.verdict_records(version, positions).items()
        if any(READER_VERSION.items() <= (verdict.details or {}).items() for verdict in verdicts)
    }


def _completed(file: ToolFile, graded: GradedOutput, stored: Item, *, is_complete: bool) -> Item:
    """The stored item that has one of the output's former ids, with the evidence that it lacks.

    Its texts and its labels stay. If it `is_complete` already, the output is another attempt.
    """
    item = graded.item
    fields = dict(item.fields)
    lacks_turns = (item.input, item.output) != (stored.input, stored.output)
    if lacks_turns:
        fields["evidence"] = [*_turns(item.input, "user"), *_turns(item.output, "assistant")]
        if "evidence" in item.fields:
            fields["evidence"] += _turns(str(item.fields["evidence"]), "evidence")
    questions = (file.questions.get(verdict.criterion) for verdict in graded.verdicts)
    other_rubric = item.reference != stored.reference and any(
        question.in_reference for question in questions if question
    )
    other_shape = bool(stored.family) != bool(item.family) or stored.output_b != item.output_b
    differing = [name for name, value in fields.items() if stored.fields.get(name) != value]
    if is_complete and (other_rubric or differing):
        return item
    if other_rubric or other_shape or any(name in stored.fields for name in differing):
        raise item.origin.error(
            f"the set already has this output as {quoted(stored.id)}, from an earlier release that "
            "read its rubric or evidence differently. Import the file into a new set, with --set."
        )
    return replace(stored, fields=fields, origin=item.origin)


def _turns(content: Content, role: str) -> list[dict[str, Any]]:
    return [{"role": role, "content": content}] if isinstance(content, str) else content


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


def version_tag(question: GraderQuestion | None, settings: str, criterion: Criterion) -> str:
    """The tag of the judge version under which a set keeps a grader's verdicts."""
    text = ""
    if question:
        text = criterion.question if question.is_asked_by(criterion) else question.text
    tag = grading_tag(text, settings)
    return "" if tag in plain_tags(criterion) else tag


def criterion_names(
    file: str,
    questions: Mapping[str, GraderQuestion | None],
    settings: Collection[tuple[str, str]],
    options: ReadOptions,
    known: SetDefinition | None,
    tags: Mapping[str, Collection[str]],
    notes: list[str],
) -> dict[str, str]:
    """The set's name for each of the file's criteria.

    `settings` holds pairs of a file's criterion and a grader's settings. `tags` holds the tags of
    the set's judge versions, by criterion.
    """
    criteria = known.criteria if known else {}
    by_key = {column_key(name): name for name in criteria}

    def fits(file_criterion: str, question: GraderQuestion, name: str) -> bool:
        """Whether the criterion asks this question, or already has this grader's verdicts."""
        graders = (setting for criterion, setting in settings if criterion == file_criterion)
        return question.is_asked_by(criteria[name]) or any(
            version_tag(question, setting, criteria[name]) in tags.get(name, ())
            for setting in graders
        )

    def name_of(file_criterion: str) -> str:
        name = (
            file_criterion
            if file_criterion in criteria
            else by_key.get(column_key(file_criterion), file_criterion)
        )
        question = questions[file_criterion]
        if question is None or not tags.get(name) or fits(file_criterion, question, name):
            return name
        file_keys = set(map(column_key, questions))
        others = [other for other in criteria if column_key(other) not in file_keys]
        fitting = [other for other in others if fits(file_criterion, question, other)]
        if len(fitting) == 1:
            return fitting[0]
        raise _other_question(file, name, question, criteria[name], several=len(questions) > 1)

    if options.criterion and questions:
        file_criterion, name = _chosen(file, list(questions), options.criterion)
        names = {file_criterion: by_key.get(column_key(name), name)}
        if left_out := [other for other in questions if other != file_criterion]:
            notes.append(f"Left out {listed(left_out)}.")
    else:
        names = {file_criterion: name_of(file_criterion) for file_criterion in questions}
    if criteria and (new := [name for name in names.values() if name not in criteria]):
        notes.append(
            f"Added the criterion {listed(new)}. To count the answers toward one that the set had "
            "already, import the file with --criterion NAME."
        )
    return names


def _chosen(file: str, file_criteria: list[str], choice: str) -> tuple[str, str]:
    """--criterion NAME picks one criterion or renames the only one, and OLD=NEW does both."""
    by_key = {column_key(name): name for name in file_criteria}
    if column_key(choice) in by_key:
        return by_key[column_key(choice)], choice
    old, _, new = choice.partition("=")
    if new.strip() and column_key(old) in by_key:
        return by_key[column_key(old)], new.strip()
    if len(file_criteria) > 1 or new:
        raise InputError(
            f"{file}: --criterion must be one of {listed(file_criteria)}. "
            "To rename it, add =NEW_NAME."
        )
    return file_criteria[0], choice


def _other_question(
    file: str, name: str, question: GraderQuestion, criterion: Criterion, *, several: bool
) -> InputError:
    asks = f"asks {quoted(question.text, 200)}, and the set's {quoted(criterion.question, 200)}"
    if question.text == criterion.question:
        asks = "has other instructions than the set's"
    rename = f"{name}=NEW_NAME" if several else "NEW_NAME"
    return InputError(
        f"{file}: its {quoted(name)} {asks}. If this is another question, import the file with "
        f"--criterion {rename}. If it is the same in other words, give --criterion {name}, and "
        "its verdicts become a new version of the judge."
    )
