"""Where a judge errs: the slices of the tune split in which it makes clearly more errors."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from judgeops import size_limits
from judgeops.access import Actor
from judgeops.calibration.disagreements import described
from judgeops.calibration.report import answers_rubric, old_question_note
from judgeops.calibration.results import Disagreement, Mistake, Stratum
from judgeops.calibration.subjects import Subject, plain_name
from judgeops.calibration.wording import command, counted, joined, percent, stratum_name
from judgeops.errors import InputError, quoted
from judgeops.holdout.share import tune_step
from judgeops.holdout.visibility import is_declared, require_judge
from judgeops.improving.candidates import TuneLabels
from judgeops.model.categories import Categories, as_text, grouped
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.spec import is_name
from judgeops.model.text_fields import PARTS, TextField, text_of, words_of
from judgeops.results import Figure, Result
from judgeops.sets.opening import open_pool
from judgeops.stats.grouping import Codes, Mask
from judgeops.stats.proportions import clustered_share
from judgeops.stats.slices import slice_p_values
from judgeops.workspace import Workspace

Source = Literal["field", "length", "word", "note"]

LEVEL = 0.05
"""The chance that a search finds anything where errors are alike everywhere."""
_FEWEST_FAMILIES = 5
"""On each side of a slice. Smaller ones could hardly be significant, and would use up the level."""
_CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)
"""The quantiles at which lengths are cut."""
_MOST_WORDS, _LONGEST_WORD = 2000, 40
"""Of each text, the commonest words are searched. Longer ones are hashes and the like."""
_BLIND = ("rating", "adjudication", "surplus")
"""The labels whose notes are searched. The others were asked for because of a verdict."""
_MOST_FINDINGS, _EXAMPLES, _MOST_ALIKE = 10, 3, 3
_SENTENCES: dict[Mistake, tuple[str, str]] = {
    "false_pass": ("passes wrong answers", "that people fail"),
    "false_failure": ("fails right answers", "that people pass"),
    "other": ("disagrees with people", "there"),
}


class ErrorSlice(Result):
    """The items that meet `condition`, with the rate of this `kind` of error `inside` them and
    `outside`. `p` is corrected for the whole search. `alike` are other conditions that pick out
    much the same errors.

    `stratum` is the slice as a field and a value, and null for a word of raters' notes. `advice`
    says how to make it one of the set's strata, unless it is `declared` already.
    """

    kind: Mistake
    source: Source
    condition: str
    finding: str
    inside: Figure
    outside: Figure
    p: float
    alike: list[str]
    stratum: Stratum | None
    declared: bool
    advice: str
    examples: list[Disagreement]


class ErrorSlices(Result):
    """Of `searched` slices of the `labelled` items that have a verdict, the clearest first."""

    set: str
    judge: str
    criterion: str
    finding: str
    labelled: int = 0
    searched: int = 0
    slices: list[ErrorSlice] = []
    notes: list[str] = []


class _Slice(NamedTuple):
    """`rows` index the tune labels."""

    source: Source
    condition: str
    stratum: Stratum | None
    rows: Codes

    @property
    def topic(self) -> str:
        """Of the slices that overlap, one is named for each field and each other source."""
        return str(list(self.stratum or ())) if self.source == "field" else self.source


def find_errors(
    workspace: Workspace, actor: Actor, name: str, judge: str | None, criterion: str | None = None
) -> ErrorSlices:
    """Search a stored set's tune split. It costs no try."""
    actor.require("developer", "see where a judge errs")
    pool = open_pool(workspace, name)
    require_judge(actor, pool.definition, plain_name(pool, judge), "see its errors")
    key = ("error slices", pool.set_id, judge, criterion)
    found = workspace.figures.get(key, pool.stamp, lambda: search_pool(pool, judge, criterion))
    if pool.definition.holdout == 1:
        finding = f"{found.finding} {tune_step(workspace, pool).text}"
        return found.model_copy(update={"finding": finding})
    return found


def search_pool(pool: Pool, judge: str | None, criterion: str | None = None) -> ErrorSlices:
    """Files without a tune split are searched whole, since their user already holds them."""
    if not pool.definition.judges:
        raise InputError("There are no verdicts to search. Name a table's column with --judge.")
    definition, name, notes = pool.definition, plain_name(pool, judge), list(pool.notes)
    if definition.judges[name].role == "evaluation":
        raise InputError(
            f"{quoted(name)} is an evaluation judge, and nothing may be tuned to its errors. "
            "Choose a development judge."
        )
    if pool.kind != "store" and pool.holdout.all():
        pool = replace(pool, definition=definition.model_copy(update={"holdout": 0}))
        notes.append(
            "There is no tune split, so all items were searched. A judge that is changed because "
            "of them has to be checked on other items."
        )
    if criterion is None and len(answered := definition.criteria_of(name)) == 1:
        (criterion,) = answered
    criterion = definition.criterion_name(criterion)
    version = pool.version(judge or name, criterion)
    result = ErrorSlices(set=definition.name, judge=name, criterion=criterion, finding="")
    if version and not answers_rubric(pool, version):
        return result.model_copy(update={"finding": old_question_note(pool, version)})
    tune = TuneLabels.of(pool, criterion)
    subject = Subject(pool, version, "tune") if version else None
    if subject is None or not (labelled := int((subject.verdicts[tune.positions] >= 0).sum())):
        finding = f"No tune item has both a label and a verdict of {name}."
        return result.model_copy(update={"finding": finding})

    search = _Search(subject, tune, list(_slices(pool, criterion, tune)))
    findings = search.findings()
    searched = counted(labelled, f"labelled {definition.unit}")
    finding = f"No slice stands out among the {searched} searched."
    if findings:
        finding = findings[0].finding
        notes.append("A slice that a search picks tends to look worse than it will on new items.")
    else:
        notes.append("The errors may be spread evenly, or too few to show a pattern.")
    fields = {"judge": subject.name, "finding": finding, "slices": findings, "notes": notes}
    return result.model_copy(update=fields | {"labelled": labelled, "searched": search.searched})


def _slices(pool: Pool, criterion: str, tune: TuneLabels) -> Iterator[_Slice]:
    """Every slice to test. They are made from the tune items alone, and without the verdicts."""
    lengths: dict[str, list[int]] = defaultdict(list)
    words: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    fields: dict[str, dict[int, str]] = defaultdict(dict)
    for row, item in enumerate(pool.items(tune.positions)):
        for part in PARTS:
            text = text_of(item, part)
            lengths[part].append(len(text))
            for word in words_of(text):
                words[part][word].append(row)
        for field, value in item.fields.items():
            fields[fold(field)][row] = as_text(value)[: size_limits.NAME_LENGTH + 1]
    remarks = pool.remarks(criterion, tune.positions)
    for row, position in enumerate(tune.positions.tolist()):
        blind = (label.note for label in remarks.get(position, ()) if label.kind in _BLIND)
        for word in words_of(" ".join(blind)):
            words["note"][word].append(row)

    for field in filter(is_name, pool.field_names):
        texts = fields.get(fold(field), {})
        if max(map(len, texts.values()), default=0) <= size_limits.NAME_LENGTH:
            values = Categories.of(texts.get(row) for row in range(len(tune)))
            groups = grouped(values.codes, len(values.names))
            for name, rows in zip(values.names, groups, strict=True):
                yield _Slice("field", stratum_name({field: name}), {field: name}, rows)
    for part in PARTS:
        for cut in np.unique(np.quantile(lengths[part], _CUTS, method="lower")).tolist():
            longer, name = np.array(lengths[part]) > cut, TextField(part, cut).name
            for value, rows, than in (("yes", longer, "longer"), ("no", ~longer, "no longer")):
                condition = f"the {part} is {than} than {counted(cut, 'character')}"
                yield _Slice("length", condition, {name: value}, np.flatnonzero(rows))
    for part, index in words.items():
        short = (word for word in index if len(word) <= _LONGEST_WORD)
        for word in sorted(short, key=lambda word: (-len(index[word]), word))[:_MOST_WORDS]:
            rows = np.array(index[word])
            if part == "note":
                yield _Slice("note", f'a rater\'s note has the word "{word}"', None, rows)
            else:
                stratum = {TextField(part, word).name: "yes"}
                yield _Slice("word", f'the {part} has the word "{word}"', stratum, rows)


class _Search:
    """Each kind of error is tested among the items that could have it.

    The level is shared equally among the sources, and within each among its tests, which is a
    weighted Bonferroni correction. So thousands of words do not drown a handful of fields.
    """

    def __init__(self, subject: Subject, tune: TuneLabels, slices: Sequence[_Slice]) -> None:
        from scipy.sparse import csr_array

        self._subject, self._tune, self._slices = subject, tune, slices
        rows = np.concatenate([one.rows for one in slices])
        starts = np.cumsum([0, *(len(one.rows) for one in slices)])
        self._members = csr_array((np.ones(len(rows)), rows, starts), (len(slices), len(tune)))
        self._kinds = dict(_kinds(subject, tune))
        self._tested = {kind: self._testable(among) for kind, (among, _) in self._kinds.items()}
        tested = np.concatenate(list(self._tested.values()))
        tests = Counter(slices[index].source for index in tested)
        self._correction = np.array([len(tests) * tests[one.source] for one in slices])
        self.searched = len(np.unique(tested))

    def findings(self) -> list[ErrorSlice]:
        findings = [finding for kind in self._kinds for finding in self._findings(kind)]
        return sorted(findings, key=lambda finding: finding.p)[:_MOST_FINDINGS]

    def _testable(self, among: Mask) -> Codes:
        from scipy.sparse import csr_array

        families = self._tune.families
        in_family = csr_array((among.astype(float), (np.arange(len(among)), families)))
        inside, sizes = self._members @ in_family, np.bincount(families, among)
        is_whole = inside.copy()
        is_whole.data = (inside.data == sizes[inside.indices]) & (inside.data > 0)
        outside = np.count_nonzero(sizes) - is_whole.sum(axis=1)
        return np.flatnonzero(np.minimum((inside > 0).sum(axis=1), outside) >= _FEWEST_FAMILIES)

    def _significant(self, slices: Iterable[int], among: Mask, errors: Mask) -> dict[int, float]:
        """The corrected p-values that are within the level, smallest first."""
        tune, tested, rows = self._tune, np.fromiter(slices, np.intp), np.flatnonzero(among)
        members = self._members[tested][:, rows]
        p_values = slice_p_values(members, errors[rows], tune.weights[rows], tune.families[rows])
        p_values *= self._correction[tested]
        order = np.argsort(p_values, kind="stable")
        return {int(tested[at]): float(p_values[at]) for at in order if p_values[at] <= LEVEL}

    def _findings(self, kind: Mistake) -> Iterator[ErrorSlice]:
        """The clearest slice explains its items. Another is a finding of its own only if it is
        still significant without them."""
        (among, errors), unexplained = self._kinds[kind], self._kinds[kind][0].copy()
        significant = remaining = self._significant(self._tested[kind], among, errors)
        wrong = {index: self._mask(index) & errors for index in significant}
        for _ in range(_MOST_FINDINGS):
            if not remaining:
                return
            best = next(iter(remaining))
            unexplained &= ~self._mask(best)
            others = [index for index in remaining if index != best]
            remaining = self._significant(others, unexplained, errors)
            alike: dict[str, str] = {}
            for index in (best, *(index for index in others if index not in remaining)):
                if 2 * (wrong[index] & wrong[best]).sum() >= (wrong[index] | wrong[best]).sum():
                    alike.setdefault(self._slices[index].topic, self._slices[index].condition)
            yield self._finding(kind, best, significant[best], [*alike.values()][1:][:_MOST_ALIKE])

    def _mask(self, index: int) -> Mask:
        return np.bincount(self._slices[index].rows, minlength=len(self._tune)) > 0

    def _finding(self, kind: Mistake, index: int, p: float, alike: list[str]) -> ErrorSlice:
        subject, tune, found = self._subject, self._tune, self._slices[index]
        (among, errors), members = self._kinds[kind], self._mask(index)
        inside, outside = (
            clustered_share(errors[rows], tune.families[rows], tune.weights[rows]).model_copy(
                update={"count": int(errors[rows].sum()), "of": int(rows.sum())}
            )
            for rows in (among & members, among & ~members)
        )
        does, items = _SENTENCES[kind]
        finding = (
            f"{subject.name} {does} more often where {found.condition}: "
            f"{percent(inside.value or 0)} of the items {items}, against "
            f"{percent(outside.value or 0)} elsewhere."
        )
        if alike:
            finding += f" Much the same errors are where {joined(alike)}."
        wrong = np.flatnonzero(members & errors)
        one_per_family = wrong[np.unique(tune.families[wrong], return_index=True)[1]]
        field = next(iter(found.stratum)) if found.stratum else None
        return ErrorSlice(
            kind=kind,
            source=found.source,
            condition=found.condition,
            finding=finding,
            inside=inside,
            outside=outside,
            p=float(f"{p:.3g}"),
            alike=alike,
            stratum=found.stratum,
            declared=field is not None and is_declared(subject.pool, field),
            advice=_advice(subject.pool, field),
            examples=described(subject, tune.positions[one_per_family[:_EXAMPLES]], ()),
        )


def _kinds(subject: Subject, tune: TuneLabels) -> Iterator[tuple[Mistake, tuple[Mask, Mask]]]:
    """For each kind of error, the items that could have it, and those that do."""
    verdicts = subject.verdicts[tune.positions]
    judged = verdicts >= 0
    if not subject.criterion.passing:
        yield "other", (judged, subject.wrong[tune.positions])
        return
    passes = np.array(subject.scale.passes)
    good, passed = passes[tune.labels], passes[np.maximum(verdicts, 0)]
    yield "false_pass", (judged & ~good, judged & ~good & passed)
    yield "false_failure", (judged & good, judged & good & ~passed)


def _advice(pool: Pool, field: str | None) -> str:
    if field is None:
        return "This cannot be a stratum, since an item has notes only once it is labelled."
    if is_declared(pool, field):
        return "This is a stratum already."
    if pool.kind == "store":
        stratify = command("stratify", pool.definition.name, by=field)
        return f"A lead can make it a stratum with {stratify}."
    if pool.kind == "folder":
        return f"To make it a stratum, add {quoted(field, 200)} to `strata` in set.toml."
    return f"To make it a stratum, give --by {shlex.quote(field)} to `report` or `check`."
