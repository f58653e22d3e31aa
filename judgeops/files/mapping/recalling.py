"""Read a table as a set's earlier tables were read, and doubt that where it has changed.

A set may be fed by several kinds of file, in which one name means different things. So a column's
role comes from the earlier table that is most like this one, or from a later one of its kind. Its
threshold, direction and map come from the latest table in which it had that role.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

from judgeops.errors import InputError, listed, quoted
from judgeops.files.items import TEXTS, find_parts
from judgeops.files.mapping.answers import (
    binary_answer,
    holds_scores,
    is_unresolved,
    pairwise_answer,
    spelling,
)
from judgeops.files.mapping.columns import ColumnMapping, likely_text_columns, usual_answers
from judgeops.files.mapping.ranges import other_scale
from judgeops.files.mapping.remembered import (
    ANSWER_ROLES,
    ROLES,
    SINGLE_ROLES,
    Assignment,
    Content,
    Mapping,
    Reading,
    answers_in,
    column_names,
    sampled,
)
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, is_among, number_of
from judgeops.files.table.nesting import with_nested
from judgeops.files.table.reading import Table
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.remedies import Remedy

_NEEDED = {
    "id": "the ids",
    "input": "the input",
    "output": "the output",
    "output_b": "the second output",
    "family": "the family",
    "rater": "the raters' names",
    "checks": "the checks",
    "points": "the points",
    "reference": "the reference",
}
_ANSWERS = {"human": "people's labels", "judge": "a judge's verdicts"}
_MOST_REMEDIES = 3
_SAMPLED_IDS, _MOST_ROWS_OF_AN_ITEM = 2000, 5


@dataclass(frozen=True)
class Recalled:
    """`options` are the stated ones with the remembered ones, which are for `columns`. An import
    is refused while there are `doubts`. A table that is `answers_only` may bring no new item.
    `scored` is as in `ColumnMapping`."""

    options: ReadOptions
    columns: Sequence[str] = ()
    doubts: Sequence[InputError] = ()
    notes: Sequence[str] = ()
    answers_only: bool = False
    scored: tuple[str, ...] = ()


def recalled(
    table: Table,
    stated: ReadOptions,
    earlier: Sequence[Mapping],
    definition: SetDefinition,
    raters: Callable[[], Collection[str]],
) -> Recalled:
    """`earlier` are the mappings of the set with this definition and these raters, newest first."""
    return _Recall(table, stated, earlier, definition).result(raters)


class _Recall:
    def __init__(
        self,
        table: Table,
        stated: ReadOptions,
        earlier: Sequence[Mapping],
        definition: SetDefinition,
    ) -> None:
        self._table, self._stated = table, stated
        self._earlier, self._definition = earlier, definition
        self._keys = keys = set(map(column_key, self._table.columns))
        self._named = {column_key(name) for role in ROLES for name in column_names(stated, role)}
        self._doubts: list[InputError] = []
        self._notes: list[str] = []
        self._scored: list[str] = []

        def likeness(mapping: Mapping) -> float:
            return len(keys & set(mapping.columns)) / max(len(keys | set(mapping.columns)), 1)

        closest = max(earlier, key=likeness)
        self._kind = [mapping for mapping in earlier if _same_kind(mapping, closest)]
        self._known = {key for mapping in self._kind for key in mapping.columns}

    def result(self, raters: Callable[[], Collection[str]]) -> Recalled:
        assignments = self._for_one_criterion(list(self._still_meant(self._assignments())))
        options = self._with_roles(assignments)
        try:
            mapping = ColumnMapping(self._table, options)
        except InputError:  # the import names the problem, unless a renamed column is its cause
            self._doubts += self._missing_answers(self._new(self._table.columns))
            return Recalled(options, doubts=self._doubts)
        options = options.model_copy(update=self._readings(mapping))
        new = self._new(mapping.unassigned())
        has_texts = any(mapping.parts[part] for part in TEXTS)
        answers_only = bool(mapping.parts["id"]) and not has_texts
        self._doubts += self._missing_parts(mapping, new, answers_only=answers_only)
        self._doubts += self._missing_answers(new)
        self._doubts += self._further_answers(mapping, new)
        self._doubts += self._people_or_judges(mapping, raters)
        self._doubts += self._missing_skipped(new)
        if has_texts:
            self._doubts += self._missing_strata(new)
        columns = [it.name for it in assignments]
        if options != self._stated and columns:
            self._notes.insert(0, f"Read {listed(dict.fromkeys(columns))} as in earlier imports.")
        expects_texts = any(any(it.texts) for it in self._earlier)
        expects_texts &= not any(map(self._stated.lacks, TEXTS))
        answers_only &= expects_texts
        return Recalled(options, columns, self._doubts, self._notes, answers_only, (*self._scored,))

    def _has(self, name: str) -> bool:
        return is_among(name, with_nested(self._table, [name]).columns) or self._rates(name)

    def _rates(self, name: str) -> bool:
        """Whether this is a judge whose verdicts are rows among people's ratings."""
        earlier = [it for mapping in self._earlier for it in mapping.assignments]
        if not any(it.role == "judge" and it.key == column_key(name) for it in earlier):
            return False
        raters = column_names(self._stated, "rater") or [
            it.name for it in earlier if it.role == "rater"
        ]
        table = with_nested(self._table, raters)
        columns = [column for rater in raters if (column := table.column(rater))]
        return any(fold(row.text(column)) == fold(name) for column in columns for row in table)

    def _assignments(self) -> list[Assignment]:
        """The remembered roles of the columns that this table has and the options do not name. A
        column that is new to this kind of table takes the role on which other kinds agree."""
        chosen: dict[str, list[Assignment]] = {}
        for mapping in self._kind:
            for key in {it.key for it in mapping.assignments} - chosen.keys():
                chosen[key] = [it for it in mapping.assignments if it.key == key]
        others: dict[str, dict[str, Assignment]] = {}
        for it in (it for mapping in self._earlier for it in mapping.assignments):
            if it.key not in self._known and it.key not in chosen:
                others.setdefault(it.key, {}).setdefault(it.role, it)
        chosen |= {key: [*roles.values()] for key, roles in others.items() if len(roles) == 1}
        order = [it for mapping in (*self._kind, *self._earlier) for it in mapping.assignments]
        grouping = {
            column_key(it) for role in ("by", "family") for it in column_names(self._stated, role)
        }
        found = [
            it
            for key, roles in chosen.items()
            for it in roles
            if key not in self._named or (key in grouping and it.role in SINGLE_ROLES)
        ]
        return sorted((it for it in found if self._has(it.name)), key=order.index)

    def _still_meant(self, assignments: list[Assignment]) -> Iterator[Assignment]:
        """A stratum that the set has given up is a field, and a deleted judge is left out."""
        definition = self._definition
        for it in assignments:
            if it.deleted:
                self._notes.append(f"Left out {quoted(it.name)}, since that judge was deleted.")
                taken = self._named | {other.key for other in assignments}
                remarks = [name for name in it.remarks if column_key(name) not in taken]
                for name in filter(self._has, [it.name, *remarks]):
                    yield Assignment(role="skip", name=name)
            elif it.role != "by" or is_among(it.name, definition.strata):
                yield it

    def _for_one_criterion(self, assignments: list[Assignment]) -> list[Assignment]:
        """A table answers one criterion. Its columns about any other are left out."""
        answered = {it.key: it.reading.criterion for it in assignments if it.reading}
        for role in ANSWER_ROLES:
            for name in getattr(self._stated, role):
                if reading := self._reading(role, name, None):
                    answered[column_key(name)] = reading.criterion
        stated = [answered[key] for key in answered if key in self._named]
        criteria = list(dict.fromkeys(stated or answered.values()))
        self._criterion = self._stated.criterion or next(iter(criteria), None)
        if len(criteria) > 1 and not self._stated.criterion:
            self._doubts.append(
                InputError(
                    f"{self._table.name}: it has answers on {listed(criteria)}, and an import "
                    "takes one criterion of a table.",
                    *(Remedy(f"To import {quoted(it)}", {"criterion": it}) for it in criteria),
                )
            )
        other = [
            it
            for it in assignments
            if it.reading and fold(it.reading.criterion) != fold(self._criterion or "")
        ]
        names_answers = self._stated.human or self._stated.judge
        if not names_answers and len(other) == len(answered):
            return assignments  # the same columns, for the criterion that is stated
        return [Assignment(role="skip", name=it.name) if it in other else it for it in assignments]

    def _with_roles(self, assignments: list[Assignment]) -> ReadOptions:
        """A stated column replaces a remembered one where a role has one column, and otherwise
        joins them. What a column's usual name says anyway is not put in an option."""
        stated, usual = self._stated, find_parts(self._table)
        changes: dict[str, Any] = {}
        decided = self._named | {it.key for it in assignments}
        for role in ROLES:
            names = [it.name for it in assignments if it.role == role]
            if role in SINGLE_ROLES:
                if getattr(stated, role) is None and names:
                    is_usual = is_among(usual.get(role) or "", names[:1])
                    changes |= {} if is_usual else {role: names[0]}
                elif getattr(stated, role) is None and self._lacked(role):
                    changes[role] = "none"
            elif role in ANSWER_ROLES and not getattr(stated, role):
                by_name = usual_answers(self._table, role)
                new = [it for it in by_name if column_key(it) not in decided | self._known]
                if names and sorted([*names, *new]) != sorted(by_name):
                    changes[role] = (*names, *new)
            elif names:
                changes[role] = (*getattr(stated, role), *names)
        options = stated.model_copy(update=changes)
        if options.column("rater"):  # its ratings are in one column
            humans = stated.human or [it.name for it in assignments if it.role == "human"][:1]
            options = options.model_copy(update={"human": tuple(humans)})
        if self._criterion and not stated.criterion and len(self._definition.criteria) > 1:
            options = options.model_copy(update={"criterion": self._criterion})
        return options

    def _lacked(self, role: str) -> bool:
        """A new column may be the input or the output that the table used to lack."""
        is_same_table = self._keys <= self._known
        return role in self._kind[0].lacks and (is_same_table or role in ("family", "rater", "id"))

    def _reading(self, role: str, name: str, criterion: str | None) -> Reading | None:
        """The latest. A day with no scores, or only zeros and ones, does not show their scale, so
        its content is that of an earlier day with the same threshold."""
        found: list[Reading] = []
        for it in (it for mapping in self._earlier for it in mapping.assignments):
            reading = it.reading if (it.role, it.key) == (role, column_key(name)) else None
            if reading and it.deleted:
                break
            if reading and (criterion is None or fold(reading.criterion) == fold(criterion)):
                found.append(reading)
        if not found or found[0].threshold is None:
            return next(iter(found), None)
        alike = takewhile(lambda it: it.threshold == found[0].threshold, found)
        scored = next((it for it in alike if holds_scores(it.content.span or ())), found[0])
        return found[0].model_copy(update={"content": scored.content})

    def _readings(self, mapping: ColumnMapping) -> dict[str, Any]:
        """The thresholds, directions and map that still fit their columns."""
        stated, table = self._stated, mapping.table
        columns = mapping.humans | mapping.judges
        before = [it.reading for earlier in self._earlier for it in earlier.assignments]
        converts = any(it and (it.map or it.threshold is not None) for it in before)
        texts = answers_in(table, columns.values(), whole=converts)
        thresholds = dict(stated.threshold) if isinstance(stated.threshold, dict) else {}
        changes: dict[str, Any] = {}
        meanings: dict[str, str] = {}
        readings = {}
        for role, names in (("human", mapping.humans), ("judge", mapping.judges)):
            for name in getattr(mapping.options, role) or names:
                own = [column for column in texts if is_among(column, [name])] or names.values()
                seen = {text for column in own for text in texts[column]}
                readings[name] = self._reading(role, name, self._criterion), seen
        for name, (reading, seen) in readings.items():
            if reading is None:
                continue
            meanings = reading.map | meanings
            if reading.direction and not is_among(
                name, (*stated.lower_is_better, *stated.higher_is_better)
            ):
                given = changes.get(reading.direction, getattr(stated, reading.direction))
                changes[reading.direction] = (*given, name)
            if reading.threshold is not None and stated.threshold_for(name) is None:
                scores = {
                    it for it in seen if spelling(it) not in map(spelling, reading.map | stated.map)
                }
                if self._threshold_fits(name, reading, Content.of(scores)):
                    thresholds[name] = reading.threshold
            by_name = stated.threshold_for(name) if isinstance(stated.threshold, dict) else None
            if (
                reading.threshold is not None
                and thresholds.get(name, by_name) == reading.threshold
                and holds_scores(reading.content.span or ())
                and not any(binary_answer(it) and number_of(it) is None for it in seen)
            ):
                self._scored.append(name)
        restated = set(map(spelling, stated.map))
        meanings = {
            text: meant for text, meant in meanings.items() if spelling(text) not in restated
        }
        for name, (reading, seen) in readings.items():
            for text in self._unfit_meanings(name, reading, seen, meanings):
                del meanings[text]
        changes |= {"threshold": thresholds} if thresholds else {}
        return changes | {"map": meanings | stated.map}

    def _threshold_fits(self, name: str, reading: Reading, today: Content) -> bool:
        before, threshold = reading.content, reading.threshold
        if not (before.span and today.span and threshold is not None):
            return True
        if not other_scale(before.span, today.span, threshold, fractions=today.fractions):
            return True
        self._doubts.append(
            InputError(
                f"{self._table.name}: {quoted(name)} runs from {today.span[0]:g} to "
                f"{today.span[1]:g}, unlike the scores that its threshold of {threshold:g} was "
                "given for.",
                Remedy("Give the score that passes now", {"threshold": {name: None}}),
                Remedy(f"If it is still {threshold:g}", {"threshold": {name: threshold}}),
            )
        )
        return False

    def _unfit_meanings(
        self, name: str, reading: Reading | None, seen: set[str], meanings: dict[str, str]
    ) -> list[str]:
        """A word means the same anywhere. A number, or a word with a usual meaning, does not in a
        column that is new, or that has other numbers than it had."""
        spelt = set(map(spelling, seen))
        codes = {
            text: meant
            for text, meant in meanings.items()
            if spelling(text) in spelt
            and not is_unresolved(meant)
            and (number_of(text) is not None or binary_answer(text) or pairwise_answer(text))
            and (binary_answer(text) or pairwise_answer(text)) != meant
        }
        if reading and codes.keys() <= reading.map.keys():
            explained = set(map(spelling, meanings | self._stated.map))
            rest = Content.of(text for text in seen if spelling(text) not in explained).span
            low, high = reading.content.span or rest or (0, 0)
            if rest is None or reading.threshold is not None or low <= rest[0] <= rest[1] <= high:
                return []
        if codes:
            said = ", ".join(f"{quoted(text)} meant {meant}" for text, meant in codes.items())
            self._doubts.append(
                InputError(
                    f"{self._table.name}: in earlier tables {said}, but {quoted(name)} has other "
                    f"answers than they had: {listed(sorted(filter(None, seen)))}.",
                    Remedy("Say what each means now", {"map": dict.fromkeys(codes)}),
                    Remedy("If that still holds", {"map": codes}),
                )
            )
        return list(codes)

    def _new(self, columns: Sequence[str]) -> list[str]:
        """Those that this kind of table has never had, and that the options do not name."""
        new = self._keys - self._known - self._named
        return [column for column in columns if column_key(column) in new]

    def _missing(self, mappings: Sequence[Mapping]) -> list[Assignment]:
        """What these tables had, and this one lacks."""
        had = {(it.role, it.key): it for mapping in mappings[::-1] for it in mapping.assignments}
        return [it for it in had.values() if not self._has(it.name)]

    def _missing_parts(
        self, mapping: ColumnMapping, new: list[str], *, answers_only: bool
    ) -> Iterator[InputError]:
        found = mapping.parts | {
            role: mapping.options.column(role) for role in ("checks", "points")
        }
        found["rater"] = mapping.rater
        of_any_kind = [it for it in self._missing(self._earlier) if it.role in TEXTS and new]
        ids = [column for column in new if _could_be_ids(mapping.table, column)]
        gone = {
            it.role: it.name
            for it in (*of_any_kind, *self._missing(self._kind[:1]))
            if it.role in _NEEDED and not found[it.role] and not mapping.options.lacks(it.role)
            if not answers_only or it.role == "rater"
            if new or it.role != "reference"
            if ids or it.role != "id"  # without ids, rows are known by their content
            if it.role != "rater" or mapping.humans
        }
        if not gone:
            return
        likely = likely_text_columns(mapping.table, [it for it in TEXTS if it in gone], new)
        if "id" in gone and (free := [it for it in ids if it not in likely.values()]):
            likely["id"] = free[0]
        others = [column for column in new if column not in likely.values()]
        likely |= dict(zip([it for it in gone if it not in likely], others, strict=False))
        held = " and ".join(f"{quoted(name)} held {_NEEDED[role]}" for role, name in gone.items())
        now = " and ".join(f"{quoted(name)} holds {_NEEDED[role]}" for role, name in likely.items())
        yield InputError(
            f"{self._table.name}: in earlier imports {held}, and this table has no such column."
            + (f" New to it: {listed(new)}." if new else ""),
            *([Remedy(f"If {now}", dict(likely))] if likely else []),
            Remedy("If it is meant to have none", dict.fromkeys(gone, "none")),
        )

    def _missing_answers(self, new: list[str]) -> Iterator[InputError]:
        """Answers under a new name would become a field: lost as answers, and shown to raters."""
        gone = [
            it for it in self._missing(self._kind) if it.reading and not self._names_anew(it.role)
        ]
        gone = [it for it in gone if not it.deleted]
        contents = {name: Content.of(seen) for name, seen in sampled(self._table, new).items()}
        for it in gone:
            assert it.reading is not None
            alike = [name for name in new if _alike(it.reading.content, contents[name])]
            if alike:
                yield InputError(
                    f"{self._table.name}: {quoted(it.name)} held {_ANSWERS[it.role]} in earlier "
                    f"imports. This table lacks it, and has {listed(alike)}, which is new.",
                    *(
                        Remedy(f"If {quoted(name)} holds them", {it.role: [name]})
                        for name in alike[:_MOST_REMEDIES]
                    ),
                    Remedy("If that is a field of the items", {"keep": alike}),
                )
            elif it in self._kind[0].assignments:
                self._notes.append(
                    f"It has no column {quoted(it.name)}, which held {_ANSWERS[it.role]}."
                )

    def _further_answers(self, mapping: ColumnMapping, new: list[str]) -> Iterator[InputError]:
        """A new rater's or judge's column would become a field. It is told by having the words of
        another column of answers."""
        answers = sampled(mapping.table, (mapping.humans | mapping.judges).values() if new else ())
        words = {word for seen in answers.values() for word in Content.of(seen).words or ()}
        for name, seen in sampled(mapping.table, new if words else ()).items():
            if (own := Content.of(seen).words) and words.issuperset(own):
                people = (
                    [] if mapping.rater else [Remedy("If they are a person's", {"human": [name]})]
                )
                yield InputError(
                    f"{self._table.name}: {quoted(name)} is new, and seems to hold answers.",
                    *people,
                    Remedy("If they are a judge's", {"judge": [name]}),
                    Remedy("If it is a field of the items", {"keep": [name]}),
                )

    def _people_or_judges(
        self, mapping: ColumnMapping, raters: Callable[[], Collection[str]]
    ) -> Iterator[InputError]:
        """A judge whose verdicts are stored as labels would be compared with its own answers."""
        had = {(it.role, it.key) for earlier in self._kind for it in earlier.assignments}
        for name in mapping.judges:
            was_person = mapping.rater or ("human", column_key(name)) in had
            if was_person and ("judge", column_key(name)) not in had and is_among(name, raters()):
                yield InputError(
                    f"{self._table.name}: earlier imports stored {quoted(name)} as a person's "
                    "labels, so this judge would be compared with its own answers. Undo those "
                    "imports first: `judgeops imports` lists them. If it is not that rater, give "
                    "the judge another name."
                )
        has_judges = any(role == "judge" and key not in self._known for role, key in had)
        if has_judges and mapping.rater and not self._stated.rater:
            names, people = {row.text(mapping.rater) for row in mapping.table}, raters()
            known = [*people, *mapping.judges, *self._definition.judges, ""]
            if unknown := sorted(name for name in names if not is_among(name, known)):
                yield InputError(
                    f"{self._table.name}: {quoted(mapping.rater)} names both people and judges, "
                    f"and has {listed(unknown)}, which is new.",
                    *(
                        Remedy(f"If {quoted(name)} is a judge", {"judge": [name]})
                        for name in unknown[:_MOST_REMEDIES]
                    ),
                    Remedy("If each is a person", {"rater": mapping.rater}),
                )

    def _names_anew(self, role: str) -> bool:
        return any(column_key(name) not in self._known for name in getattr(self._stated, role))

    def _missing_skipped(self, new: list[str]) -> Iterator[InputError]:
        """Under a new name, personal data that was left out would be stored."""
        gone = [it.name for it in self._missing(self._kind[:1]) if it.role == "skip"]
        if gone and new:
            yield InputError(
                f"{self._table.name}: earlier imports left out {listed(gone)}. This table lacks "
                f"that column, and has {listed(new)}, which is new.",
                Remedy("To leave that out too", {"skip": new}),
                Remedy("If that is a field of the items", {"keep": new}),
            )

    def _missing_strata(self, new: list[str]) -> Iterator[InputError]:
        strata = self._definition.strata
        gone = [
            it.name
            for it in self._missing(self._kind)
            if it.role == "by" and is_among(it.name, strata)
        ]
        if gone and new:
            yield InputError(
                f"{self._table.name}: the set has strata by {listed(gone)}. This table lacks that "
                f"column, and has {listed(new)}, which is new. If it was renamed, give it its "
                "earlier name.",
                Remedy("If these items have no stratum", {"keep": new}),
            )
        elif gone:
            self._notes.append(
                f"It has no column {listed(gone)}, so its items have no such stratum."
            )


def _could_be_ids(table: Table, column: str) -> bool:
    """Its cells may repeat a few times, since an item may have a row for each rating."""
    cells = [row.text(column) for row in islice(table, _SAMPLED_IDS)]
    return all(cells) and len(set(cells)) * _MOST_ROWS_OF_AN_ITEM > len(cells)


def _same_kind(one: Mapping, other: Mapping) -> bool:
    """One is the other with columns added, and they do not differ in having texts."""
    first, second = set(one.columns), set(other.columns)
    return one.texts == other.texts and (first <= second or second <= first)


def _alike(before: Content, today: Content) -> bool:
    """Whether a column could hold the answers that another one held."""
    if today.words is None or not (today.words or today.span):
        return False
    if today.span:
        return before.span is not None and today.span[1] <= 10 * max(map(abs, before.span))
    return any(word in (before.words or ()) or binary_answer(word) for word in today.words)
