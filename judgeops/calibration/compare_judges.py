"""Two judges, or two versions of one, on the same items: what was fixed and what broke."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from judgeops.calibration.disagreements import reasons_of
from judgeops.calibration.estimates import estimate, paired
from judgeops.calibration.report import (
    ALL_WITHHELD,
    EVERYTHING,
    Withheld,
    answers_rubric,
    listing,
    old_question_note,
)
from judgeops.calibration.results import (
    ChangedItem,
    EveryOrder,
    FigureChange,
    JudgeComparison,
    PairedFigures,
    ReportRequest,
)
from judgeops.calibration.subjects import (
    Subject,
    chosen_criteria,
    chosen_fields,
    chosen_versions,
    default_split,
    version_name,
)
from judgeops.calibration.wording import FIGURE_NAMES, counted, percent, referral_sentence, where
from judgeops.errors import InputError, quoted
from judgeops.model.checks import check_line
from judgeops.model.pool import Pool, in_strata
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.stats.estimate import FigureName, Pair
from judgeops.stats.grouping import Codes, Mask
from judgeops.stats.means import Clustered
from judgeops.stats.paired import PairedTest

_LEVEL = 0.05
"""The level of the test behind "agrees more", to match the 95% intervals beside it."""
_COMPARED: tuple[FigureName, ...] = ("false_pass", "false_failure", "kappa", "agreement")
_COMPARED_IF_ORDERED: tuple[FigureName, ...] = ("weighted_kappa", "spearman", "mae")


def compare_pool(
    pool: Pool, baseline: str | None, candidate: str, request: ReportRequest = EVERYTHING
) -> JudgeComparison:
    """Without a `baseline`, the candidate is compared with its previous version."""
    return ComparisonPlan(pool, baseline, candidate, request).comparison({})


class ComparisonPlan:
    """What a comparison is about, before any figure has been computed. `pairs` has a baseline and
    a candidate for each criterion. `outdated` versions answered an earlier question."""

    def __init__(
        self, pool: Pool, baseline: str | None, candidate: str, request: ReportRequest
    ) -> None:
        self.pool, self.request = pool, request
        pairs = _version_pairs(pool, baseline, candidate, chosen_criteria(pool, request.criteria))
        self.outdated = [v for pair in pairs for v in pair if not answers_rubric(pool, v)]
        self.pairs = [pair for pair in pairs if not any(v in self.outdated for v in pair)]
        if not self.pairs:
            raise InputError(old_question_note(pool, self.outdated[0]))
        self.versions = [version for pair in self.pairs for version in pair]
        splits = {default_split(pool, version) for version in self.versions}
        self.split: Split = request.split or (splits.pop() if len(splits) == 1 else "tune")

    def validate(self) -> None:
        """Raise now what is wrong with the fields."""
        chosen_fields(self.pool, self.request.by)

    def comparison(self, withheld: Mapping[str, Withheld]) -> JudgeComparison:
        """`withheld` is by the id of the candidate's version."""
        pool = self.pool
        baseline, candidate = (version_name(pool, version) for version in self.pairs[0])
        fields = chosen_fields(pool, self.request.by)
        listable, most = listing(pool, self.request, self.split)
        results: list[PairedFigures] = []
        orders: list[EveryOrder] = []
        items: list[ChangedItem] = []
        for before, after in self.pairs:
            pair = _VersionPair(pool, before, after, self.split)
            hidden = withheld.get(after.id, Withheld())
            if not hidden.hides({}):
                results += (row for row in pair.rows(fields) if not hidden.hides(row.stratum))
                orders += pair.every_order()
            if not hidden.items:
                items += pair.items(listable, most)
        notes = [*pool.notes, *(old_question_note(pool, version) for version in self.outdated)]
        notes.append("Fixed and broken count an unresolved verdict as wrong, and are not weighted.")
        if any(pool.labels[version.criterion].scale.continuous for version in self.versions):
            notes.append(
                "A number is right if it is within an eighth of the range of people's, and on "
                "their side of any pass mark."
            )
        if pool.kind == "store":
            notes.append("Items are listed from the tune split only.")
        return JudgeComparison(
            set=pool.definition.name,
            split=self.split,
            baseline=baseline,
            candidate=candidate,
            finding=" ".join(_finding(baseline, candidate, results)) if results else ALL_WITHHELD,
            results=results,
            orders=orders,
            items=items,
            notes=notes,
        )


class _VersionPair:
    """Two versions on one criterion. `gain` is 1 for an item on which only the later one is right,
    and -1 where only the earlier one is."""

    def __init__(self, pool: Pool, before: JudgeVersion, after: JudgeVersion, split: Split) -> None:
        self.pool, self.before, self.after, self.split = pool, before, after, split
        self.label = pool.labels[after.criterion].reference
        was, now = pool.verdicts(before), pool.verdicts(after)
        self.was, self.now = was.with_people(self.label), now.with_people(self.label)
        asked_both = (was.values != MISSING) & (now.values != MISSING)
        self.changed = asked_both & (was.routed != now.routed) & pool.within(split)
        self.subjects = Subject(pool, before, split), Subject(pool, after, split)
        self.scale = self.subjects[0].scale
        if self.scale.continuous:
            same = np.isclose(was.numbers, now.numbers, equal_nan=True)
            self.changed |= asked_both & ~same & pool.within(split)
        right = [(it.verdicts >= 0) & (self.label >= 0) & ~it.wrong for it in self.subjects]
        self.gain = (right[1].astype(np.int8) - right[0]) * asked_both

    def rows(self, fields: Sequence[str]) -> Iterator[PairedFigures]:
        pool, criterion = self.pool, self.after.criterion
        sample = estimate(pool, criterion, None, self.split)
        names = [*_COMPARED, *(name for name in _COMPARED_IF_ORDERED if name in self.scale.figures)]
        for field in (None, *fields):
            pairs = paired(pool, criterion, self.before, self.after, self.split, field)
            for value, pair in pairs.items():
                stratum = {} if field is None else {field: value}
                inside = in_strata(pool, [stratum])
                sampled = inside[sample.positions]
                positions, weights = sample.positions[sampled], sample.weights[sampled]
                gain, mean_gain, p = self.gain[positions], None, None
                if len(gain):
                    mean_gain = round(np.average(gain, weights=weights), 9)
                    weighted = np.round(gain * weights, 6)  # so that equal sums tie
                    p = PairedTest(Clustered.of(weighted, pool.family[positions])).sign_flip_p
                yield PairedFigures(
                    criterion=criterion,
                    stratum=stratum,
                    items=pair.first.items,
                    labelled=pair.first.labelled,
                    changed=int(np.count_nonzero(self.changed & inside)),
                    fixed=int((gain > 0).sum()),
                    broken=int((gain < 0).sum()),
                    gain=mean_gain,
                    p=p,
                    referred=pair.second.referred,
                    baseline_referred=pair.first.referred,
                    **{str(name): _change(pair, name) for name in names},
                )

    def every_order(self) -> Iterator[EveryOrder]:
        """The counts with each order of a pair as a verdict of its own, in the first repeat."""
        was, now = self.pool.verdicts(self.before).rows, self.pool.verdicts(self.after).rows
        if not (was.order.any() and now.order.any()):
            return
        _, first, second = np.intersect1d(was.keys(), now.keys(), return_indices=True)
        was, now = was.take(first), now.take(second)
        first_repeat = was.repeat == was.repeat.min(initial=1)
        compared = first_repeat & self.pool.within(self.split)[was.position]
        was, now = was.take(compared), now.take(compared)
        gain = _gain(was.value, now.value, self.label[was.position])
        yield EveryOrder(
            criterion=self.after.criterion,
            verdicts=len(was),
            changed=int((was.value != now.value).sum()),
            fixed=int((gain > 0).sum()),
            broken=int((gain < 0).sum()),
        )

    def items(self, within: Mask, most: int | None) -> list[ChangedItem]:
        """The items that only one version gets right, the broken ones first."""
        moved = np.flatnonzero(within & (self.gain != 0))
        moved = moved[np.lexsort((self.pool.family[moved], self.gain[moved]))][:most]
        (before, after), answer = self.subjects, self.scale.answer
        reasons = reasons_of(self.pool, self.after, moved)
        items = [
            ChangedItem(
                criterion=self.after.criterion,
                item_id=item.id,
                change="fixed" if self.gain[at] > 0 else "broken",
                label=self.scale.label(self.label[at], after.means[at]) or "",
                baseline=answer(self.was[at], round(before.numbers[at], 6)),
                candidate=answer(self.now[at], round(after.numbers[at], 6)),
                reason=reasons[at],
                check=check_line(item) if self.scale.per_item else None,
            )
            for at, item in zip(moved.tolist(), self.pool.items(moved), strict=True)
        ]
        return sorted(items, key=lambda item: (item.change, item.item_id))


def _version_pairs(
    pool: Pool, baseline: str | None, candidate: str, criteria: Sequence[str]
) -> list[tuple[JudgeVersion, JudgeVersion]]:
    later = chosen_versions(pool, candidate, criteria)
    if baseline is None:
        histories = (pool.versions_of(version.judge, version.criterion) for version in later)
        pairs = [pair for history in histories for pair in pairwise(history) if pair[1] in later]
        if not pairs:
            raise InputError(
                f"{quoted(candidate)} has no earlier version with verdicts. To compare two "
                "judges, give --judge twice: the baseline, then the candidate."
            )
        return pairs
    earlier = {version.criterion: version for version in chosen_versions(pool, baseline, criteria)}
    if pairs := [(earlier[new.criterion], new) for new in later if new.criterion in earlier]:
        return pairs
    raise InputError(
        f"{quoted(baseline)} and {quoted(candidate)} have no criterion on which both gave verdicts."
    )


def _gain(was: Codes, now: Codes, label: Codes) -> Codes:
    return np.where(label >= 0, (now == label).astype(np.int8) - (was == label), 0)


def _change(pair: Pair, name: FigureName) -> FigureChange:
    return FigureChange(
        baseline=pair.first.figure(name),
        candidate=pair.second.figure(name),
        difference=pair.difference(name),
    )


def _evidence(row: PairedFigures) -> tuple[float | None, bool, str]:
    """The candidate's gain, whether it is clear, and the same in words. On an ordered scale a near
    miss is not a full error, so the scale's own figure decides."""
    name = "weighted_kappa" if row.weighted_kappa else "spearman"
    change: FigureChange | None = getattr(row, name)
    if change is None:
        if row.labelled and None in (row.agreement.baseline.value, row.agreement.candidate.value):
            return None, False, "one of them has no verdict on any labelled item"
        fixes = f"of the labelled items it fixes {row.fixed:,} and breaks {row.broken:,}"
        detail = f"it changes {counted(row.changed, 'verdict')}, and {fixes}"
        return row.gain, row.p is not None and row.p < _LEVEL, detail
    value, low, high = change.difference.value, change.difference.low, change.difference.high
    if value is None or low is None or high is None:
        return None, False, f"one of them has no {FIGURE_NAMES[name]}"
    detail = (
        f"its {FIGURE_NAMES[name]} is {change.candidate.value:z.2f} against "
        f"{change.baseline.value:z.2f}, a difference of {value:+z.2f} ({low:z.2f} to {high:z.2f})"
    )
    return value, low > 0 or high < 0, detail


def _finding(baseline: str, candidate: str, rows: Sequence[PairedFigures]) -> Iterator[str]:
    overall = [row for row in rows if not row.stratum]
    for row in overall:
        opening = f"On {row.criterion}, {candidate}" if len(overall) > 1 else candidate
        gain, is_clear, detail = _evidence(row)
        outcome = f"is not clearly better or worse than {baseline}"
        if gain is None:
            outcome = f"cannot be compared with {baseline}"
        elif is_clear:
            outcome = f"agrees with people {'more' if gain > 0 else 'less'} than {baseline}"
        yield f"{opening} {outcome}: {detail}."
        for judge, share in ((baseline, row.baseline_referred), (candidate, row.referred)):
            if share:
                yield referral_sentence(judge, share)
    rises = [
        (change.difference.low or 0, name, row, change)
        for row in rows
        for name, change in (("false_pass", row.false_pass), ("false_failure", row.false_failure))
    ]
    least_rise, name, row, change = max(rises, key=lambda rise: rise[0])
    if least_rise > 0:
        yield (
            f"Its {FIGURE_NAMES[name]} {where(row.stratum)} rises from "
            f"{percent(change.baseline.value or 0)} to {percent(change.candidate.value or 0)}."
        )
