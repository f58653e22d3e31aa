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
from judgeops.files.mapping.answer_columns import (
    AnswerColumn,
    column_parser,
    require_named,
    require_understood,
)
from judgeops.files.mapping.answers import AnswerParser, Answers, is_unresolved
from judgeops.files.mapping.criteria import infer_criterion
from judgeops.files.mapping.flat_table import inferred_definition
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, is_among, number_of, text_of
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.pool import Pool
from judgeops.model.records import Content, Contents, Item, Label, Origin, Verdict
from judgeops.model.scales import Ordinal
from judgeops.model.versions import grading_tag, plain_tags

_READER = {"reader": 2}
"""Stored in each verdict's `details`. Release 0.1.0 stored none, and kept less of the evidence."""
_PARTIAL_SCALE = ("fail", "partial", "pass")

_ItemAnswers = list[tuple[Item, ToolAnswer]]
_Criteria = dict[str, Criterion]
_ByCriterion = Mapping[str, Collection[str]]


class ToolImport:
    """One import of several tools' files into a set. `pool` is None while the set is new."""

    def __init__(self, pool: Pool | None) -> None:
        self._pool = pool
        self._items: dict[str, Item] = {}
        self._tags: dict[str, set[str]] = defaultdict(set)
        for version in pool.stored_versions if pool else ():
            self._tags[version.criterion].add(version.tag)

    def contents(
        self, file: ToolFile, options: ReadOptions, known: SetDefinition | None
    ) -> Contents:
        """The file's contents, without the items that an earlier file of this import had."""
        if self._pool:
            _find_stored(file, self._pool)
        contents = tool_contents(file, options, known.criteria if known else {}, self._tags)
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
    same = [graded for graded in file.outputs if graded.item.id in positions]
    new = [graded for graded in file.outputs if graded.item.id not in positions]
    if new and file.no_output_error:
        raise InputError(file.no_output_error)
    for graded, stored in zip(same, pool.items(positions[g.item.id] for g in same), strict=True):
        if not graded.family_stated:  # a derived family depends on the file's other tasks
            graded.item.family = stored.family
        if not (graded.item.input or graded.item.output or file.no_output_error):
            graded.item = replace(stored, origin=graded.item.origin)  # the file has only its id
        if file.no_output_error:
            graded.item.output, graded.item.output_b = stored.output, stored.output_b
    former = [(graded, key) for graded in new for key in graded.former_ids if key in positions]
    wanted = [positions[key] for _, key in former]
    complete = {  # the items that a release after 0.1.0 imported
        position
        for version in (pool.stored_versions if wanted else ())
        for position, verdicts in pool.verdict_records(version, wanted)
        if any(_READER.items() <= (verdict.details or {}).items() for verdict in verdicts)
    }
    for (graded, key), stored in zip(former, pool.items(wanted), strict=True):
        graded.item = _completed(file, graded, stored, is_complete=positions[key] in complete)


def _completed(file: ToolFile, graded: GradedOutput, stored: Item, *, is_complete: bool) -> Item:
    """The stored item that has one of the output's former ids, with the evidence that it lacks.

    Its texts and its labels stay. If it `is_complete` already, the output is another attempt.
    """
    item = graded.item
    fields = dict(item.fields)
    if (item.input, item.output) != (stored.input, stored.output):
        fields["evidence"] = [*_turns(item.input, "user"), *_turns(item.output, "assistant")]
        if "evidence" in item.fields:
            fields["evidence"] += _turns(str(item.fields["evidence"]), "evidence")
    questions = (file.questions.get(verdict.criterion) for verdict in graded.verdicts)
    has_rubric = any(question.in_reference for question in questions if question)
    other_rubric = has_rubric and item.reference != stored.reference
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
    file: ToolFile, options: ReadOptions, known: _Criteria, tags: _ByCriterion
) -> Contents:
    """`known` are the criteria of the set that the outputs will join, and `tags` are the tags of
    its judge versions."""
    if not file.outputs:
        raise InputError(f"{file.name}: there are no outputs in it. Export it again, with them.")
    tool_labels, tool_verdicts = _answers(file, options, known)
    # Each author's answers on a criterion are read like one column of a table.
    columns: dict[str, dict[str | None, dict[str, Origin]]] = defaultdict(lambda: defaultdict(dict))
    for item, answer in (*tool_labels, *tool_verdicts):
        columns[answer.criterion][answer.author].setdefault(text_of(answer.value), item.origin)
    graders = {(answer.criterion, answer.settings) for _, answer in tool_verdicts}
    settings = {key: [setting for name, setting in graders if name == key] for key in columns}
    names = _criterion_names(file, settings, options.criterion, known, tags)
    rated = {answer.criterion for _, answer in tool_labels if isinstance(answer.value, Stars)}
    judges = {(answer.criterion, answer.author) for _, answer in tool_verdicts}
    authors = {author for by_author in columns.values() for author in by_author if author}
    require_named(options, sorted({*columns, *authors}))

    criteria, parsers, versions = {}, {}, {}
    for key, name in names.items():
        question, answer_columns = file.questions.get(key), columns[key].values()
        criterion = known.get(name) or _criterion(answer_columns, options, question, key in rated)
        criteria[name] = criterion
        for setting in settings[key]:
            versions[key, setting] = _version_tag(question, setting, criterion)
        read = []
        for author, answers in columns[key].items():
            judged, scored = (key, author) in judges, "partial" in answers
            parsers[key, author] = column_parser(
                criterion, options, (key, author or ""), answers, judged=judged, scored=scored
            )
            if not (scored or criterion.answer_scale.continuous):  # else a score may stand in
                read.append(AnswerColumn(author or key, answers, parsers[key, author], judged))
        require_understood(read, options, new_scale=name not in known)
    labels, verdicts = [], []
    for item, answer in tool_labels:
        if (key := answer.criterion) in names:
            labels.append(_label(item, answer, names[key], parsers[key, answer.author]))
    latest = {(label.item_id, label.criterion, label.rater, label.kind): label for label in labels}
    for label in labels:
        last = latest[label.item_id, label.criterion, label.rater, label.kind]
        label.superseded = label is not last
    for item, answer in tool_verdicts:
        if (key := answer.criterion) in names:
            parser, version = parsers[key, answer.author], versions[key, answer.settings]
            verdicts.append(_verdict(item, answer, names[key], parser, version))

    items = [graded.item for graded in file.outputs]
    _require_pairs(items, [*labels, *verdicts], criteria)
    criteria = criteria or known or {"correct": infer_criterion([], options)}
    definition = inferred_definition(file.name, criteria, options, answered=bool(names))
    notes = _summary(file.name, labels, verdicts) + file.notes
    return Contents(definition, items, labels, verdicts, notes=notes, declared=False)


def _answers(
    file: ToolFile, options: ReadOptions, known: _Criteria
) -> tuple[_ItemAnswers, _ItemAnswers]:
    """The labels, and the verdicts of model judges and of the rules that --judge names."""
    labels, verdicts, rules = [], [], set()
    # Criteria that ask the same question become one, unless the set has them apart.
    shared = {key: first for key, first in file.same_question.items() if not is_among(key, known)}

    def merged(answer: ToolAnswer) -> ToolAnswer:
        first = shared.get(answer.criterion)
        return answer if first is None else replace(answer, criterion=first)

    for graded in file.outputs:
        labels += [(graded.item, merged(label)) for label in graded.labels]
        for verdict in graded.verdicts:
            if verdict.author is not None:
                verdicts.append((graded.item, merged(verdict)))
            elif options.judge and is_among(verdict.criterion, options.judge):
                verdicts.append((graded.item, replace(verdict, author=verdict.criterion)))
            else:
                rules.add(verdict.criterion)
    if rules:
        file.notes.append(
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
        parser.label(answer.cell(parser.threshold), item.origin),
        kind=answer.kind,
        note=answer.text,
        seconds=answer.seconds,
        time=answer.time,
        origin=item.origin,
    )


def _verdict(
    item: Item, answer: ToolAnswer, criterion: str, parser: AnswerParser, version: str
) -> Verdict:
    cell, score = answer.cell(parser.threshold), answer.score
    if parser.continuous:  # a tool's pass or fail is only its reading of the score
        cell, score = cell if score is None or is_unresolved(cell) else score, None
    return Verdict(
        item.id,
        criterion,
        answer.author or "",
        parser.verdict(cell, item.origin),
        score=parser.score(cell) if score is None and parser.keeps_scores else score,
        rationale=answer.text,
        version=version or None,
        served_model=answer.served_model,
        reading=parser.reading,
        details=_READER,
        time=answer.time,
        origin=item.origin,
    )


def _require_pairs(items: list[Item], answers: list[Label | Verdict], criteria: _Criteria) -> None:
    paired = {name for name, criterion in criteria.items() if criterion.answer_scale.paired}
    compared = {a.item_id: a.criterion for a in answers if a.criterion in paired}
    for item in items:
        if item.id in compared and item.output_b is None:
            raise item.origin.error(
                f"{quoted(compared[item.id])} compares two outputs, and the file does not say "
                "which they are. Name the first (left) with --output and the second (right) with "
                f"--output-b. It has: {listed(item.fields)}."
            )


def _criterion(
    columns: Collection[Answers], options: ReadOptions, question: GraderQuestion | None, rated: bool
) -> Criterion:
    stated: dict[str, Any] = {"question": options.question or (question and question.text)}
    answers = {answer for column in columns for answer in column} - {""}
    scale_stated = options.values or options.scale or options.threshold or options.states_numbers
    if not (scale_stated or "partial" in options.map):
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


def _version_tag(question: GraderQuestion | None, settings: str, criterion: Criterion) -> str:
    """The tag of the judge version under which a set keeps a grader's verdicts."""
    text = ""
    if question:
        text = criterion.question if question.is_asked_by(criterion) else question.text
    tag = grading_tag(text, settings)
    return "" if tag in plain_tags(criterion) else tag


def _criterion_names(
    file: ToolFile, settings: _ByCriterion, choice: str | None, known: _Criteria, tags: _ByCriterion
) -> dict[str, str]:
    """The set's name for each of the file's criteria, whose graders have these `settings`."""
    by_key = {column_key(name): name for name in known}
    unused = [name for name in known if not is_among(name, settings)]

    def fits(key: str, question: GraderQuestion, name: str) -> bool:
        """Whether the criterion asks this question, or already has this grader's verdicts."""
        versions = {_version_tag(question, setting, known[name]) for setting in settings[key]}
        return question.is_asked_by(known[name]) or not versions.isdisjoint(tags.get(name, ()))

    def name_of(key: str) -> str:
        name = key if key in known else by_key.get(column_key(key), key)
        question = file.questions.get(key)
        if question is None or not tags.get(name) or fits(key, question, name):
            return name
        fitting = [other for other in unused if fits(key, question, other)]
        if len(fitting) == 1:
            return fitting[0]
        theirs = known[name].question
        asks = f"asks {quoted(question.text, 200)}, and the set's {quoted(theirs, 200)}"
        if question.text == theirs:
            asks = "has other instructions than the set's"
        rename = f"{name}=NEW_NAME" if len(settings) > 1 else "NEW_NAME"
        raise InputError(
            f"{file.name}: its {quoted(name)} {asks}. If this is another question, import the file "
            f"with --criterion {rename}. If it is the same in other words, give --criterion "
            f"{name}, and its verdicts become a new version of the judge."
        )

    if choice and settings:
        key, name = _chosen(file.name, list(settings), choice)
        names = {key: by_key.get(column_key(name), name)}
        if left_out := [other for other in settings if other != key]:
            file.notes.append(f"Left out {listed(left_out)}.")
    else:
        names = {key: name_of(key) for key in settings}
    if known and (new := [name for name in names.values() if name not in known]):
        file.notes.append(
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
