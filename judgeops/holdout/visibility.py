"""What each role may learn of the holdout and of an evaluation judge.

A lead sees everything. A developer sees the tune split and development judges item by item, and
the rest only as aggregates: by the set's declared strata, and never over so few items that one of
them can be read off. `judgeops.holdout.ledger.look` decides when they get those aggregates.
"""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from judgeops.access import Actor
from judgeops.calibration.results import JudgeFigures, Stratum
from judgeops.calibration.subjects import Subject, labelled_holdout
from judgeops.calibration.wording import where
from judgeops.errors import ForbiddenError, listed, quoted
from judgeops.gate.evidence import GateEvidence
from judgeops.holdout.fingerprints import verdicts_decide_weights
from judgeops.model.definition import Judge, SetDefinition
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING, REFERRED
from judgeops.model.versions import JudgeVersion

Mask = NDArray[np.bool_]
Counts = NDArray[np.intp]

SMALLEST_STRATUM = 5
"""The figures of fewer items with a label and a verdict would give single items away."""
WITHHELD = (
    f"Only a lead sees held-out figures that rest on fewer than {SMALLEST_STRATUM} items with a "
    "label and a verdict, or from which such figures could be worked out."
)
MONITOR = Actor("drift monitor", "developer")
"""Developers read alerts and timelines, so these are written with a developer's view. The
monitor's tries enter the ledger, and have an allowance of their own."""


def sees_holdout(actor: Actor) -> bool:
    """Whether the actor may see held-out items, and figures that are grouped in any way."""
    return actor.has("lead")


def may_label_holdout(actor: Actor) -> bool:
    """Raters and leads may. A developer who read held-out items could tune a judge to them."""
    return actor.role != "developer"


def sees_judge(actor: Actor, definition: SetDefinition, judge: str) -> bool:
    """Whether the actor may see a judge's configuration, its model and its single verdicts."""
    return sees_holdout(actor) or definition.judges[judge].role == "development"


def require_judge(actor: Actor, definition: SetDefinition, judge: str, action: str) -> None:
    """Refuse unless `sees_judge`. `action` completes "Only a lead can ..."."""
    if not sees_judge(actor, definition, judge):
        actor.require("lead", action)


def visible_definition(actor: Actor, definition: SetDefinition) -> SetDefinition:
    """The definition without the configuration of judges that the actor may not see."""
    judges = {
        name: judge if sees_judge(actor, definition, name) else Judge(role="evaluation")
        for name, judge in definition.judges.items()
    }
    renamed = definition.former_names.items()
    former = {name: names for name, names in renamed if sees_judge(actor, definition, name)}
    return definition.model_copy(update={"judges": judges, "former_names": former})


def sees_items(actor: Actor, pool: Pool, items: Mask | NDArray[np.integer]) -> bool:
    """Whether the actor may read these items, or words that may quote them."""
    return sees_holdout(actor) or not pool.holdout[items].any()


def is_held_out(actor: Actor, pool: Pool, judge: str | None, split: Split) -> bool:
    """Whether the actor gets only aggregates of this judge, or of the labels, on this split."""
    if judge is not None and not sees_judge(actor, pool.definition, judge):
        return True
    return split != "tune" and not sees_holdout(actor)


def sees_verdicts(actor: Actor, subject: Subject, positions: NDArray[np.integer]) -> Mask:
    """On which of these items the actor may learn the label and the judge's verdict. A run made
    for the purpose could read them out, so its score may use no others."""
    pool = subject.pool
    sees = sees_judge(actor, pool.definition, subject.version.judge)
    return np.where(pool.holdout[positions], sees_holdout(actor), sees)


def may_group_by(actor: Actor, subject: Subject, field: str) -> bool:
    held_out = is_held_out(actor, subject.pool, subject.version.judge, subject.split)
    return not held_out or is_declared(subject.pool, field)


def is_declared(pool: Pool, field: str) -> bool:
    return fold(field) in map(fold, pool.definition.strata)


def require_declared(pool: Pool, fields: Iterable[str]) -> None:
    for field in fields:
        if not is_declared(pool, field):
            raise ForbiddenError(
                "Figures from the holdout or of an evaluation judge come only by the set's "
                f"declared strata: {listed(pool.definition.strata)}. To group by {quoted(field)}, "
                "ask for a development judge on the tune split."
            )


def withheld_strata(
    actor: Actor, pool: Pool, versions: Sequence[JudgeVersion], split: Split
) -> list[Stratum]:
    """The strata whose figures the actor may not see, of one version or of a compared pair.
    If {} is among them, not even the figures over all items may be shown."""
    if not any(is_held_out(actor, pool, version.judge, split) for version in versions):
        return []
    fields = {name: pool.field(name) for name in pool.definition.strata}
    everything: list[Stratum] = [{}]
    everything += [{name: value} for name, field in fields.items() for value in field.names]
    if split != "holdout" and _shows_evaluation_verdicts(actor, pool, versions):
        return everything
    items = _guarded_items(pool, split)
    if _withheld_groups(pool, versions, items, np.zeros(pool.size, dtype=np.int32)):
        return everything
    return [
        {name: field.names[code]}
        for name, field in fields.items()
        for code in _withheld_groups(pool, versions, items, field.codes)
    ]


def withheld_counts(actor: Actor, pool: Pool) -> list[Stratum]:
    """The strata whose counts of held-out items and labels the actor may not see, with {} for all
    items. Neither a verdict nor a label's value decides it, so asking costs no try."""
    if sees_holdout(actor):
        return []
    fields = {name: pool.field(name) for name in pool.definition.strata}
    withheld: list[Stratum] = []
    for criterion in pool.definition.criteria:
        labelled = labelled_holdout(pool, criterion)
        too_small = partial(_too_small, pool.within("holdout"), labelled, labelled)
        if too_small(np.zeros(pool.size, dtype=np.int32)):
            return [{}, *({name: v} for name, field in fields.items() for v in field.names)]
        for name, field in fields.items():
            withheld += [{name: field.names[code]} for code in too_small(field.codes)]
    return withheld


def withheld_results(actor: Actor, results: Sequence[JudgeFigures]) -> list[JudgeFigures]:
    """Of a certificate's results, those that were withheld when they were stored. They stay so,
    since labels that came later do not make them rest on more items."""
    if sees_holdout(actor):
        return []
    by_field: dict[tuple[str, ...], list[JudgeFigures]] = {}
    for row in results:
        by_field.setdefault((row.criterion, *row.stratum), []).append(row)
    withheld = []
    for rows in by_field.values():
        counts = np.array([(row.items, row.labelled, row.compared) for row in rows])
        withheld += [rows[at] for at in _suppressed(counts[:, 0], counts[:, 1], counts[:, 2])]
    return withheld


def visible_verdicts(actor: Actor, pool: Pool, version: JudgeVersion) -> NDArray[np.int8]:
    """A version's verdicts, with MISSING for those that the actor may not see."""
    if not sees_judge(actor, pool.definition, version.judge):
        return np.full(pool.size, MISSING, dtype=np.int8)
    verdicts = pool.verdicts(version).values
    return verdicts if sees_holdout(actor) else np.where(pool.holdout, np.int8(MISSING), verdicts)


def may_group(actor: Actor, subject: Subject, groups: NDArray[np.integer]) -> bool:
    """Whether the actor may get a subject's figures for each group of the pool's items, such as
    the cells of several declared strata."""
    pool, versions, split = subject.pool, [subject.version], subject.split
    if not is_held_out(actor, pool, subject.version.judge, split):
        return True
    items = _guarded_items(pool, split)
    return not _withheld_groups(pool, versions, items, groups)


def safe_reasons(evidence: GateEvidence, outcome: str) -> list[str]:
    """Why limits have this outcome on a subset of the holdout, as developers may read it. If one
    stratum is too small, no stratum's figure is given, since the total less those would show it."""
    too_small = [
        row.stratum for row in evidence.results if row.labelled and row.compared < SMALLEST_STRATUM
    ]
    reasons = []
    for check in evidence.with_outcome(outcome):
        if {} in too_small or (too_small and check.stratum):
            reasons.append(f"The limit {check.limit} {where(check.stratum)} is {check.outcome}.")
        else:
            reasons.append(check.reason)
    return list(dict.fromkeys(reasons))


def _guarded_items(pool: Pool, split: Split) -> Mask:
    """Tune items do not count towards a held-out group's size, as they can be subtracted."""
    return pool.within("tune" if split == "tune" else "holdout")


def _withheld_groups(
    pool: Pool, versions: Sequence[JudgeVersion], items: Mask, groups: NDArray[np.integer]
) -> list[int]:
    reference = pool.labels[versions[0].criterion].reference
    # A referred item is never wrong, so it hides nothing of the others.
    routed = (pool.verdicts(version).routed for version in versions)
    answered = [(values >= 0) & (values != REFERRED) for values in routed]
    usable = items & (reference >= 0) & np.all(answered, axis=0)
    labelled = items & (reference != MISSING)
    return _too_small(items, labelled, usable, groups, compared=len(versions) > 1)


def _too_small(
    items: Mask,
    labelled: Mask,
    usable: Mask,
    groups: NDArray[np.integer],
    *,
    compared: bool = False,
) -> list[int]:
    sizes, labels, usable_counts = (
        np.bincount(groups[mask], minlength=groups.max(initial=0) + 1)
        for mask in (items, labelled, usable)
    )
    return _suppressed(sizes, labels, usable_counts, compared=compared)


def _suppressed(
    sizes: Counts, labels: Counts, usable_counts: Counts, *, compared: bool = False
) -> list[int]:
    """The groups that are too small. The total less the other groups would show them again, so
    the next smallest are withheld too, until they are large enough together. This is the
    complementary suppression of statistical disclosure control."""
    # One judge's figures say nothing of a large group without labels. A comparison still counts
    # the verdicts that differ there.
    revealing = (sizes > 0) & ((labels > 0) | (sizes < SMALLEST_STRATUM) | compared)
    withheld = np.flatnonzero(revealing & (usable_counts < SMALLEST_STRATUM)).tolist()
    if labels[withheld].any() and usable_counts[withheld].sum() < SMALLEST_STRATUM:
        large = np.flatnonzero(usable_counts >= SMALLEST_STRATUM)
        withheld += large[np.argsort(usable_counts[large], kind="stable")[:1]].tolist()
    return list(withheld)


def _shows_evaluation_verdicts(actor: Actor, pool: Pool, versions: Sequence[JudgeVersion]) -> bool:
    """On tune a developer changes verdicts at no cost. Figures of an evaluation judge that move
    with those would give its verdicts away one by one."""
    visible = [sees_judge(actor, pool.definition, version.judge) for version in versions]
    if all(visible):
        return False
    return any(visible) or verdicts_decide_weights(pool, versions[0].criterion, "tune")
