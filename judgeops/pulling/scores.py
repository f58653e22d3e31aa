"""Decide which scores are verdicts or labels, on which criterion, and how their values are read."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from judgeops.errors import InputError, listed, quoted
from judgeops.files.mapping.answer_columns import (
    AnswerColumn,
    column_parser,
    numbers_in,
    require_named,
    require_understood,
    thresholds_remedy,
    unmapped,
)
from judgeops.files.mapping.answers import AnswerParser, spelling
from judgeops.files.mapping.criteria import infer_criterion
from judgeops.files.mapping.markup import bare_answer
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, is_among, text_of
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.identity import fold
from judgeops.model.records import Origin
from judgeops.model.scales import SCALES
from judgeops.pulling.gathering import Scored
from judgeops.pulling.options import PullOptions
from judgeops.pulling.results import ScoreReading
from judgeops.pulling.state import PullState, unversioned_keys
from judgeops.pulling.traces import Score, ScoreKind
from judgeops.remedies import Remedy

PEOPLE = "human:"
"""Before a score's name, it means people's scores of that name, and not the judge's."""
_SHOWN_VALUES = 6
_READ_OPTIONS = {
    *("question", "scale", "values", "passing", "range", "pass_mark"),
    *("map", "threshold", "lower_is_better", "higher_is_better"),
}


@dataclass
class Column:
    """The scores of one name and kind. `values` counts them as written, and `numbers` with the
    number in place of a label that has one. A column without a `criterion` is left out."""

    name: str
    kind: ScoreKind
    values: Counter[str] = field(default_factory=Counter)
    numbers: Counter[str] = field(default_factory=Counter)
    models: Counter[str] = field(default_factory=Counter)
    blind: int = 0
    criterion: str | None = None
    only_failures: bool = False
    by_number: bool = False
    parser: AnswerParser | None = None
    problem: InputError | None = None

    @property
    def judged(self) -> bool:
        return self.kind != "person"

    @property
    def own_name(self) -> str:
        return self.name if self.judged else PEOPLE + self.name

    def cell(self, score: Score) -> Any:
        return score.number if self.by_number and score.number is not None else score.value

    def spellings(self) -> set[str]:
        """The keys under which a map can have its values."""
        texts = {*self.values, *self.numbers}
        return {spelling(it) for text in texts for it in (text, bare_answer(text))}

    def answers(self, source: str) -> dict[str, Origin]:
        origin = Origin(f"{source}, score {quoted(self.own_name)}", 0)
        counts = self.numbers if self.by_number else self.values
        return dict.fromkeys([""] if self.only_failures else counts, origin)


def is_blind(score: Score, blind_random: Collection[str]) -> bool:
    """Only the operator can say so. An override answers a verdict, whatever they say."""
    return not score.is_override and (score.name in blind_random or score.queue in blind_random)


def columns_of(traces: Iterable[Scored], blind_random: Collection[str]) -> list[Column]:
    columns: dict[tuple[str, ScoreKind], Column] = {}
    for trace in traces:
        for score in trace.scores:
            key = score.name, score.kind
            column = columns.get(key) or columns.setdefault(key, Column(*key))
            text = text_of(score.value)
            column.values[text] += 1
            column.numbers[text if score.number is None else text_of(score.number)] += 1
            column.blind += score.kind == "person" and is_blind(score, blind_random)
            if score.model and column.judged:
                column.models[score.model] += 1
    return [columns[key] for key in sorted(columns, key=lambda it: (it[0], it[1] != "judge", it))]


class ScoreRules:
    """`options` come back with the judges and criteria that were chosen, so that a score which
    appears later changes no set by itself. `criteria` are those that the set must gain.
    `programs`, `scored`, `unversioned` and `deleted` are as in `PullState`."""

    def __init__(
        self,
        source: str,
        columns: list[Column],
        options: PullOptions,
        known: SetDefinition | None,
        last: PullState | None,
        deleted: Collection[str],
    ) -> None:
        self._source, self._known, self.options = source, known, options
        self.columns = {(column.name, column.kind): column for column in columns}
        self.programs = set(last.programs if last else ())
        self.scored = set(last.scored if last else ())
        self.criteria: dict[str, Criterion] = {}
        self._choose(deleted)
        self.unversioned = {
            fold(judge): unversioned_keys(last, options, judge, self._spellings(judge))
            for judge in self.options.judge
        }
        by_criterion: dict[str, list[Column]] = {}
        for column in columns:
            if column.criterion:
                by_criterion.setdefault(column.criterion, []).append(column)
        for name, group in by_criterion.items():
            try:
                self._read(name, group)
            except InputError as error:
                for column in group:
                    column.problem = error
        self._check_shared_thresholds()

    def require_readable(self) -> None:
        for column in self.columns.values():
            if column.problem:
                raise column.problem

    def require_found(self, given: PullOptions) -> None:
        """Refuse a name that no score has, since a typo would leave a score out or reversed."""
        columns = self.columns.values()
        names = sorted({name for column in columns for name in (column.name, column.own_name)})
        by_score = (it for it in (given.threshold, given.criterion) if isinstance(it, dict))
        for name in (key for names_given in by_score for key in names_given):
            if not is_among(name, names):
                raise InputError(f"No score is called {quoted(name)}. There are: {listed(names)}.")
        require_named(_read_options(given), names)
        for asked, judged, who in ((given.judge, True, "a judge"), (given.human, False, "people")):
            found = sorted({column.name for column in columns if column.judged == judged})
            for name in asked:
                if not is_among(name, found):
                    raise InputError(
                        f"{quoted(self._source)} has no score {quoted(name)} from {who}. It has: "
                        f"{listed(found)}."
                        + ("" if judged else " A score from code or the API is never a label.")
                    )

    def readings(self) -> list[ScoreReading]:
        return [
            ScoreReading(
                name=column.name,
                kind=column.kind,
                count=column.values.total(),
                values={
                    text[:60] or "(none)": count
                    for text, count in column.values.most_common(_SHOWN_VALUES)
                },
                models=[model for model, _ in column.models.most_common(_SHOWN_VALUES)],
                read_as=("verdicts" if column.judged else "labels") if column.criterion else None,
                criterion=column.criterion,
                blind=column.blind if column.criterion else 0,
                reading=self._described(column),
                problem=column.problem and column.problem.worded(lambda it: f" {it.flags()}"),
            )
            for column in self.columns.values()
        ]

    def _choose(self, deleted: Collection[str]) -> None:
        options, columns = self.options, self.columns.values()
        stored = list(self._known.criteria) if self._known else []
        by_models = [column.name for column in columns if column.kind == "judge"]
        by_people = [column.name for column in columns if column.kind == "person"]
        stated = options.criterion if isinstance(options.criterion, dict) else {}
        chosen = {column_key(score): name for score, name in stated.items()}

        def criterion_of(score: str) -> str:
            name = chosen.get(column_key(score), score)
            return next((it for it in stored if is_among(it, [name])), name)

        def is_wanted(score: str) -> bool:
            return not self._known or criterion_of(score) in stored

        for_all = options.criterion if isinstance(options.criterion, str) else None
        judges = list(options.judge) or [
            name
            for name in by_models
            if (for_all or is_wanted(name) or is_among(name, stated))
            and not is_among(name, deleted)
        ]
        people = list(options.human) or ([] if judges or self._known else by_people)
        if for_all:
            for option, names in (("judge", judges), ("human", people)):
                if len(names) > 1 and not getattr(options, option):
                    raise InputError(
                        f"Say which of {listed(names)} answer {quoted(for_all)}.",
                        *(Remedy(f"If it is {quoted(it)}", {option: [it]}) for it in names[:5]),
                    )
            chosen |= {column_key(name): for_all for name in (*judges, *people)}
        judged = list(dict.fromkeys(map(criterion_of, judges)))
        for name in options.human:  # they answer the judge's question, unless it is unclear which
            if (
                judged
                and criterion_of(name) not in (*judged, *stored)
                and not is_among(name, chosen)
            ):
                if len(judged) > 1:
                    raise InputError(
                        f"Say which question {quoted(name)} answers.",
                        *(
                            Remedy(f"If {quoted(it)}", {"criterion": {name: it}})
                            for it in judged[:5]
                        ),
                    )
                chosen[column_key(name)] = judged[0]
        asked = {*stored, *judged, *map(criterion_of, (*people, *stated))}
        for column in columns:
            name = criterion_of(column.name)
            if not column.judged:
                column.criterion = next((it for it in sorted(asked) if is_among(it, [name])), None)
            elif is_among(column.name, judges):
                if column.name not in by_models and any(column.values):
                    self.programs.add(column.name)
                # MLflow records a judge's failure as code's.
                column.only_failures = column.kind != "judge" and column.name not in self.programs
                if not column.only_failures or "" in column.values:
                    column.criterion = name
        renamed = {it: criterion_of(it) for it in (*stated, *judges, *people)}
        self.options = options.model_copy(
            update={
                "judge": tuple(judges),
                "criterion": {old: new for old, new in renamed.items() if old != new} or None,
            }
        )

    def _read(self, name: str, group: list[Column]) -> None:
        criterion = self._known.criteria.get(name) if self._known else None
        names = [it for column in group for it in (column.name, column.own_name)]
        options = _read_options(self.options, names)
        is_new = criterion is None
        is_numeric = SCALES[options.scale].continuous if options.scale else options.states_numbers
        if criterion:
            is_numeric = criterion.answer_scale.continuous
        for column in group:
            column.by_number = is_numeric or _threshold_key(column, options) is not None
        answers = [column.answers(self._source) for column in group]
        if len(group) > 1:  # the message then names each value's score
            answers = [dict.fromkeys(texts, Origin(self._source, 0)) for texts in answers]
        criterion = criterion or infer_criterion(answers, options)
        if criterion.answer_scale.paired or criterion.answer_scale.per_item:
            raise InputError(
                f"{quoted(name)} is on the scale {criterion.scale}, and a trace has one output and "
                "no checks. Pull the scores as another criterion."
            )
        read = []
        for column, texts in zip(group, answers, strict=True):
            own = options
            if is_among(column.own_name, options.higher_is_better):
                own = options.model_copy(update={"lower_is_better": ()})
            parser = column.parser = self._parser(column, criterion, own, texts)
            read.append(AnswerColumn(column.own_name, texts, parser, column.judged))
            if parser.threshold is not None:
                self.scored.add(column.own_name)
        require_understood(read, options, new_scale=is_new)
        if is_new:
            self.criteria[name] = criterion

    def _spellings(self, judge: str) -> set[str]:
        own = (it for it in self.columns.values() if it.judged and is_among(it.name, [judge]))
        return {key for column in own for key in column.spellings()}

    def _parser(
        self, column: Column, criterion: Criterion, options: ReadOptions, texts: dict[str, Origin]
    ) -> AnswerParser:
        """A reading is part of a judge's version. A meaning for another score's value, or for a
        new one that would have been refused, changes no earlier verdict. So it stays out."""

        def without(keys: Collection[str]) -> AnswerParser:
            kept = {key: it for key, it in options.map.items() if spelling(key) not in keys}
            return column_parser(
                criterion,
                options.model_copy(update={"map": kept}),
                list(dict.fromkeys([column.own_name, column.name])),
                {text: origin for text, origin in texts.items() if spelling(text) not in keys},
                judged=column.judged,
                scored=column.own_name in self.scored,
            )

        parser = without(())
        keys: Collection[str] = set(map(spelling, options.map)) - column.spellings()
        if column.judged:
            keys = self.unversioned.get(fold(column.name), ())
        if keys:
            plain = without(keys)
            refused = [key for key in keys if not plain.understands(key, judged=column.judged)]
            parser.reading = without(refused).reading
        return parser

    def _check_shared_thresholds(self) -> None:
        """Scores from 0 to 1, 1 to 5 and 0 to 100 cannot share a threshold."""
        options = _read_options(self.options)
        sharing: dict[str | None, dict[str, list[float]]] = {}
        for column in self.columns.values():
            if column.parser and column.parser.threshold is not None and not column.problem:
                numbers = list(numbers_in(unmapped(column.answers(self._source), options)))
                if numbers:
                    key = _threshold_key(column, options)
                    sharing.setdefault(key, {})[column.own_name] = numbers
        for scores in sharing.values():
            if len({(max(it) > 1) + (max(it) > 10) for it in scores.values()}) > 1:
                problem = InputError(
                    f"{listed(scores)} have different ranges, and cannot share a threshold.",
                    thresholds_remedy(scores, options),
                )
                for column in self.columns.values():
                    if column.own_name in scores:
                        column.problem = problem

    def _described(self, column: Column) -> str:
        if not column.criterion:
            if column.only_failures:
                return "A judge has this name too, and only its scores are taken."
            if column.kind == "person":
                return "To take them as labels, use --human."
            if column.kind == "judge":
                return "To take them as verdicts, use --judge."
            return "Never labels. If a judge gave them, use --judge."
        if column.only_failures:
            return "only the failures, as unresolved"
        if column.parser is None or column.problem:
            return ""
        known = self._known.criteria if self._known else {}
        criterion = known.get(column.criterion) or self.criteria[column.criterion]
        if criterion.answer_scale.continuous:
            best = "low" if criterion.lower_is_better else "high"
            return f"{criterion.answer_scale.expected}, where {best} is good"
        return column.parser.reading or f"as {', '.join(criterion.values)}"


def _read_options(options: PullOptions, names: Collection[str] | None = None) -> ReadOptions:
    """With `names`, only what is said of those scores, since each criterion has its own scale."""
    stated = options.model_dump(include=_READ_OPTIONS)
    if names is not None:
        for option in ("lower_is_better", "higher_is_better"):
            stated[option] = [name for name in stated[option] if is_among(name, names)]
        if isinstance(thresholds := options.threshold, dict):
            stated["threshold"] = {
                k: it for k, it in thresholds.items() if is_among(k, names)
            } or None
    return ReadOptions.model_validate(stated)


def _threshold_key(column: Column, options: ReadOptions) -> str | None:
    """The name under which the column has a threshold: empty if there is one for all."""
    if not isinstance(options.threshold, dict):
        return None if options.threshold is None else ""
    names = (column.own_name, column.name)
    return next((name for name in names if options.threshold_for(name) is not None), None)
