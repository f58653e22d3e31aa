"""The judge changed: its configuration, the model that serves it, or what it answers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.wording import joined, percent, where
from judgeops.drift.answers import Answers
from judgeops.drift.canary import Baseline
from judgeops.drift.findings import Finding, Kind
from judgeops.drift.results import CanaryResult, CanaryStratum
from judgeops.drift.selections import withheld_from_alerts
from judgeops.errors import LimitError, listed, quoted
from judgeops.holdout.visibility import MONITOR, sees_judge
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING, UNRESOLVED
from judgeops.model.versions import JudgeVersion
from judgeops.stats.drift.canary import (
    JITTER,
    CanaryTest,
    changed_answers,
    more_unresolved,
    moved_numbers,
)
from judgeops.stats.drift.false_alerts import alert_level
from judgeops.stats.grouping import Codes, Mask

_SUMMARIES = {
    "behaviour": "The judge answers differently: {} changed, where repeat noise explains about {}.",
    "unresolved": "The judge leaves more unresolved: {} are, against about {} in the baseline.",
}


def declared_changes(pool: Pool, judge: str, baseline: Baseline) -> list[Finding]:
    """Changes that the stored set shows, with no call to the judge."""
    calibrated = {version.id for version in baseline.versions.values()}
    stored = [version for version in pool.versions if version.id in calibrated]
    edited = dict.fromkeys(
        name
        for version in (*baseline.configured.values(), *stored)
        for name in version.differences(pool.definition)
    )
    if edited:
        summary = f"The judge's configuration changed: its {joined(edited)}."
        return [Finding(kind="configuration", summary=summary)]
    for criterion, old in baseline.versions.items():
        current = pool.version(judge, criterion) or old
        if _markings(current) != _markings(old):
            named = current.tag and sees_judge(MONITOR, pool.definition, judge)
            name = current.tag if named else current.id
            summary = f"The set has verdicts from a new version, {quoted(name)}."
            if current.members:
                summary = "One of the judges that it is made from has a new version."
            return [Finding(kind="version", summary=summary)]
        if current.id != old.id and baseline.is_other_model(current.served_model):
            return [_served_by(pool, judge, [str(current.served_model)], baseline)]
    return []


def _markings(version: JudgeVersion) -> list[tuple[str, str]]:
    return [(part.tag, part.reading) for part in version.members or [version]]


def served_changes(pool: Pool, judge: str, baseline: Baseline, answers: Answers) -> list[Finding]:
    """New models count once they give a tenth of the answers. A fallback that the baseline saw
    gives that many now and then by chance, so it counts once it gives most of them."""
    served = answers.served_models
    others = [
        name
        for name, count in served.items()
        if baseline.is_other_model(name)
        and (name not in baseline.fallback_models or 2 * count > served.total())
    ]
    if answers.more_than_fallback(others):
        return [_served_by(pool, judge, others, baseline)]
    return []


def compare_answers(
    pool: Pool, baseline: Baseline, answers: Answers, earlier: int
) -> tuple[CanaryResult, list[Finding]]:
    """Test a check's answers, after `earlier` such tests in the last year. A call that reached no
    model is left out, so an outage cannot look like a change.

    The repeats of an unsalted baseline may be a cache's replays, and so understate the noise. The
    check then has three answers, and the roles swap: the baseline's first answer is the one tested.
    """
    before, new = np.array(baseline.answers, dtype=np.int8), answers.codes[:, 0]
    in_baseline = (before != MISSING).all(axis=1)
    usable = in_baseline & (answers.codes != MISSING).all(axis=1)
    before, new = before[usable], new[usable]
    positions = np.array([question.position for question in baseline.questions])[usable]
    changed, moved = _changes(pool, baseline, answers, usable)
    unresolved = more_unresolved(before == UNRESOLVED, new == UNRESOLVED)
    result = CanaryResult(
        questions=int(in_baseline.sum()),
        answered=len(new),
        changed=changed.count,
        expected=changed.expected,
        unresolved=unresolved.count,
        p=changed.p,
        level=alert_level("verdicts", earlier),
        calls=answers.calls,
        strata=_by_stratum(pool, baseline, positions, changed.flagged),
    )
    findings = []
    level = alert_level("unresolved", earlier)
    only_unresolved = unresolved.p <= level and not (changed.flagged & (new != UNRESOLVED)).any()
    if changed.p <= result.level and not only_unresolved:
        findings.append(_finding("behaviour", changed, result.strata, result.level, moved))
    if unresolved.p <= level:
        strata = _by_stratum(pool, baseline, positions, unresolved.flagged)
        findings.append(_finding("unresolved", unresolved, strata, level))
    return result, findings


def _changes(
    pool: Pool, baseline: Baseline, answers: Answers, usable: Mask
) -> tuple[CanaryTest, float]:
    """The test of the `usable` answers, and the mean change of those that are numbers.

    Classes are tested for equality and numbers by rank. Grades are both, and then the two tests
    share the level. A numeric scale's bands are not tested, since jitter can cross their edges.
    """
    criteria = [pool.definition.criteria[question.criterion] for question in baseline.questions]
    has_classes = usable & [not criterion.answer_scale.continuous for criterion in criteria]
    tests: list[tuple[Callable[..., CanaryTest], NDArray[Any], NDArray[Any], Mask]] = [
        (changed_answers, np.array(baseline.answers), answers.codes, has_classes)
    ]
    moved = 0.0
    if baseline.numbers and answers.numbers is not None:
        before, after = np.array(baseline.numbers, dtype=np.float64), answers.numbers
        has_numbers = usable & ~np.isnan(before.sum(axis=1) + after.sum(axis=1))
        tests.append((moved_numbers, before, after, has_numbers))
        moved = after[has_numbers].mean() - before[has_numbers].mean() if has_numbers.any() else 0
    results = []
    for test, before, after, rows in tests:
        if rows.any():
            repeated, single = (after, before) if after.shape[1] > 1 else (before, after)
            result, flagged = test(repeated[rows], single[rows, 0]), np.zeros_like(usable)
            flagged[rows] = result.flagged
            results.append(replace(result, flagged=flagged[usable]))
    least = min(results, key=lambda it: it.p, default=CanaryTest(~usable[usable], 0.0, 1.0))
    return replace(least, p=min(least.p * max(len(results), 1), 1.0)), float(moved)


def _served_by(pool: Pool, judge: str, models: list[str], baseline: Baseline) -> Finding:
    if not sees_judge(MONITOR, pool.definition, judge):
        return Finding(kind="served_model", summary="The server now answers as another model.")
    summary = (
        f"The server now answers as {listed(models, 3)}, "
        f"and answered as {listed(baseline.served_models, 3)} before."
    )
    return Finding(kind="served_model", summary=summary)


def _by_stratum(
    pool: Pool, baseline: Baseline, positions: Codes, flagged: Mask
) -> list[CanaryStratum]:
    """Empty for a set with more strata than the limit, whose judge must still be watched."""
    try:
        fields = {field: pool.field(field) for field in pool.definition.strata}
    except LimitError:
        return []
    earlier = [version for version in pool.versions if version.id in baseline.earlier]
    withheld = withheld_from_alerts(pool, baseline.versions.values() or earlier[-1:])
    rows = []
    for field, strata in fields.items():
        codes = strata.codes[positions]
        for code, answered in zip(*np.unique(codes, return_counts=True), strict=True):
            stratum, changed = {field: strata.names[code]}, int(flagged[codes == code].sum())
            if stratum not in withheld:
                rows.append(CanaryStratum(stratum=stratum, answered=int(answered), changed=changed))
    return rows


def _finding(
    kind: Kind, test: CanaryTest, strata: list[CanaryStratum], level: float, moved: float = 0
) -> Finding:
    """It names the stratum with the largest share. Adding 5 to each size keeps tiny ones out."""
    total = len(test.flagged)
    share = test.count / total
    counted = f"{test.count} of {total} canary verdicts ({percent(share)})"
    summary = _SUMMARIES[kind].format(counted, f"{test.expected:.0f}")
    if abs(moved) > JITTER:
        side = "better" if moved > 0 else "worse"
        summary += f" Its ratings are {side} by {percent(abs(moved))} of their range, on average."
    worst = max(strata, key=lambda row: row.changed / (row.answered + 5), default=None)
    if worst:
        summary += f" It shows most {where(worst.stratum)}: {worst.changed} of {worst.answered}."
    stratum = worst.stratum if worst else {}
    return Finding(kind=kind, summary=summary, stratum=stratum, size=share, p=test.p, level=level)
