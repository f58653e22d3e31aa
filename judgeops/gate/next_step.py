"""The one next step after a check: a sentence for people, and the same as an action for buttons
and programs. A sentence fits in three lines of a terminal, unless names are very long."""

from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from judgeops.calibration.wording import command, counted, joined, stratum_name
from judgeops.gate import supply
from judgeops.gate.evidence import CheckedJudge, GateEvidence
from judgeops.gate.labels_needed import (
    FIRST_LABELS,
    blocked_by_unresolved,
    next_round,
    rounded_up,
    unattainable,
)
from judgeops.gate.results import ActionKind, LabelsWanted, LimitCheck, NextAction
from judgeops.model.definition import Scope, SetDefinition
from judgeops.model.overlap import DEFAULT_OVERLAP
from judgeops.model.pool import Pool
from judgeops.model.probes import SIGNED_PROBES
from judgeops.model.records import DEFAULT_CAMPAIGN
from judgeops.model.verdicts import UNRESOLVED
from judgeops.model.versions import SCORES_ONLY, JudgeVersion
from judgeops.stats.grouping import Mask


class Step(NamedTuple):
    text: str
    kind: ActionKind = "none"
    options: dict[str, Any] | None = None

    @property
    def fields(self) -> dict[str, Any]:
        """As a `Check` or a `JudgeStatus` holds it."""
        options = self.options or {}
        return {
            "next_step": self.text,
            "next_action": NextAction(kind=self.kind, options=options),
            "next_round": options["labels"] if self.kind == "draw" else None,
        }


_NEED_SECOND_RATINGS = ("rater_alpha", "alt_test")
FIT_STEP = Step("Use it, and monitor it for drift.")
DRIFTED_STEP = Step("Import these outputs, label a sample of them, and check again.", "import")
INCIDENT_STEP = Step(
    "See the judge's drift timeline. Recalibration certifies it again if it is fit.", "see_drift"
)


def first_check(candidate: CheckedJudge) -> Step:
    text = "Check it once you have stopped tuning it, since that check counts as a try."
    return Step(text, "check", _check_options(candidate))


def after_unfit(candidate: CheckedJudge, evidence: GateEvidence) -> Step:
    """Only a stored development judge can be improved, and not on a numeric scale."""
    definition, criterion = candidate.pool.definition, evidence.with_outcome("broken")[0].criterion
    if definition.judges[candidate.judge].role == "evaluation":
        return Step("Do not rely on it. Try another evaluation judge.")
    if candidate.pool.kind != "store" or definition.criteria[criterion].answer_scale.continuous:
        return Step("Do not rely on it. Improve it on the tune split, or try another judge.")
    options: dict[str, Any] = {"judge": candidate.judge}
    if len(definition.criteria) > 1:
        options["criterion"] = criterion
    improve = command("judge improve", definition.name, **options)
    return Step(f"Do not rely on it. Look for a better judge with {improve}.", "improve", options)


def regrade(candidate: CheckedJudge) -> Step:
    """Where the judge's current version has no verdicts, or too few."""
    if _is_callable(candidate):
        return _run_judge(candidate, retry=False)
    if combination := candidate.pool.definition.judges[candidate.judge].combination:
        members = joined(combination.members)
        text = f"Bring the holdout verdicts of its members, {members}, up to date, and check again."
        return Step(text, "import")
    if candidate.pool.kind != "store":
        return Step("Add the judge's verdicts on the holdout, and check again.", "import")
    if all(version.matches(candidate.pool.definition) for version in candidate.versions):
        return Step("Import the judge's verdicts on the holdout, and check again.", "import")
    return Step(
        "Import the verdicts that the judge gives now, with `--regraded`, and "
        "check again. If the change alters none of them, the same file will do.",
        "import",
        {"regraded": True},
    )


def grade_missing(candidate: CheckedJudge) -> Step:
    """Where the judge has not graded every criterion."""
    step = regrade(candidate)
    if candidate.versions:
        return step._replace(text=f"{step.text} Or check other criteria with `--criterion`.")
    return step


def renewal(definition: SetDefinition, judge: str, scope: Scope) -> str:
    """The command that renews a certificate of this scope."""
    options = {} if scope == (definition.limits.scope or "strata") else {"scope": scope}
    return command("check", definition.name, judge=judge, **options, renew=True)


def certify(candidate: CheckedJudge) -> Step:
    """Where a judge is fit, and has no certificate yet."""
    options = _check_options(candidate)
    return Step(f"Certify it with {_command('check', candidate, options)}.", "check", options)


def renew(candidate: CheckedJudge, *, after_change: bool) -> Step:
    options = _check_options(candidate) | {"renew": True}
    who = "Once the change is known to be right, a lead" if after_change else "A lead"
    again = _command("check", candidate, options)
    return Step(f"{who} can certify it again with {again}.", "renew", options)


def fresh_evidence(candidate: CheckedJudge) -> Step:
    """Where a certificate has expired, and nothing has been learnt of the judge since."""
    step = _plain_round(candidate, candidate.criteria[0], "It needs fresh evidence. ")
    return step or Step(
        "It needs fresh evidence: import recent outputs with their verdicts.", "import"
    )


def while_undecided(
    candidate: CheckedJudge,
    evidence: GateEvidence,
    wanted: Sequence[LabelsWanted],
    needed: int | None,
) -> Step:
    """What labels cannot settle comes first, then a round that is open, and then a new one."""
    still_open, stored = evidence.with_outcome("open"), candidate.pool.kind == "store"
    if perfect := unattainable(evidence):
        limit = f"{perfect[0].limit} limit of {perfect[0].threshold:g}"
        return Step(f"No number of labels can show a {limit}. State a looser one.")
    if step := _rubric_step(candidate, still_open):
        return step
    blocked = blocked_by_unresolved(evidence)
    if any(row.unresolved_verdicts > row.unresolved_labels for row in blocked):
        return _verdicts_step(candidate)
    places = [(limit.criterion, limit.stratum) for limit in still_open]
    if stored and (waiting := supply.open_rounds(candidate, places)):
        return _label_step(waiting)
    if blocked:
        pool = candidate.pool
        if _only_erased(
            pool, (pool.labels[it].reference == UNRESOLVED for it in candidate.criteria)
        ):
            return _erased_step("a label")
        return Step("Adjudicate the tied labels, and check again.", "adjudicate")
    if not needed:
        return _probe_step(candidate, still_open)
    unit = candidate.pool.definition.unit
    if all(limit.limit in _NEED_SECOND_RATINGS for limit in still_open):
        if stored and (items := supply.awaiting_second_rating(candidate)):
            drawn = counted(items, f"drawn {unit}")
            text = f"Have another rater label the {drawn} with one rating"
            return Step(f"{text} too few, and check again.", "label")
        can_add = all(limit.limit == "rater_alpha" or limit.value is None for limit in still_open)
        if can_add and (not stored or any(want.available < want.labels for want in wanted)):
            text = f"Have a second rater label about {needed:,} of the labelled {unit}s"
            return Step(f"{text}, chosen at random, and import those labels.", "import")
    if stored:
        return _round_step(candidate, evidence, wanted, needed)
    return _table_step(still_open, wanted, needed, unit)


def _rubric_step(candidate: CheckedJudge, still_open: Sequence[LimitCheck]) -> Step | None:
    """Where the set's definition stands in the way."""
    pool = candidate.pool
    criteria = (pool.definition.criteria[name] for name in candidate.criteria)
    if pool.kind == "store" and any(criterion.awaits for criterion in criteria):
        return Step(
            "Say whether the labels from before the rewording still count: import set.toml again "
            "with `--keep-labels` or `--relabel`.",
            "edit_rubric",
        )
    if pool.kind == "store" and not pool.definition.holdout:
        return Step("This set has no holdout. Import it under a new name, with `--holdout 0.7`.")
    for limit in still_open:
        if limit.limit == "rater_alpha" and not limit.labels_needed:
            text = "Clarify the criterion's guidance, and have the disputed items rated again."
            return Step(text, "edit_rubric")
        if any(value not in pool.field(field).names for field, value in limit.stratum.items()):
            name = stratum_name(limit.stratum)
            return Step(
                f"No item has {name}. Correct that name in the limits of set.toml.", "import"
            )
    return None


def _verdicts_step(candidate: CheckedJudge) -> Step:
    if any(version.reading.startswith(SCORES_ONLY) for version in candidate.versions):
        text = "It has scores and no verdicts. Read them again with `--threshold`, and check again."
        return Step(text, "import")
    pool = candidate.pool
    if _only_erased(pool, (pool.verdicts(it).routed < 0 for it in candidate.versions)):
        return _erased_step("a verdict")
    if not _is_callable(candidate):
        if pool.kind == "store" and any(_has_only_scores(pool, it) for it in candidate.versions):
            options = {
                "judge": f"{candidate.judge}-cut",
                "member": candidate.judge,
                "threshold": 0.5,
            }
            add = command("judge add", pool.definition.name, **options)
            return Step(f"It has scores and no verdicts. Give it a threshold with {add}.")
        return Step("Add the judge's missing verdicts on the holdout, and check again.", "import")
    verdicts = (pool.verdicts(version).routed[pool.holdout] for version in candidate.versions)
    return _run_judge(candidate, retry=any((values == UNRESOLVED).any() for values in verdicts))


def _only_erased(pool: Pool, lacking: Iterable[Mask]) -> bool:
    """Whether some held-out items lack an answer, and all of them are erased."""
    erased = pool.erased[np.any(list(lacking), axis=0) & pool.within("holdout")]
    return bool(len(erased) and erased.all())


def _erased_step(answer: str) -> Step:
    return Step(
        f"The held-out items without {answer} were erased, and count against the judge. Import "
        "newer items, retire the older ones by age, and label a fresh round.",
        "import",
    )


def _has_only_scores(pool: Pool, version: JudgeVersion) -> bool:
    rows, scale = pool.verdicts(version).rows, pool.labels[version.criterion].scale
    return bool(scale.pass_fail and (rows.value < 0).all() and np.isfinite(rows.score).any())


def _run_judge(candidate: CheckedJudge, *, retry: bool) -> Step:
    options: dict[str, Any] = {"judge": candidate.judge, "split": "holdout"}
    if not retry:
        run = _command("judge run", candidate, options)
        return Step(f"Grade the holdout with {run}, and check again.", "grade", options)
    options["retry_unresolved"] = True
    run = _command("judge run", candidate, options)
    text = (
        f"Ask again for the missing verdicts with {run}. If they stay unreadable, fix its settings."
    )
    return Step(text, "grade", options)


def _probe_step(candidate: CheckedJudge, still_open: Sequence[LimitCheck]) -> Step:
    """What the first open probe rests on: labels, repeated verdicts, or calls of its own."""
    limit = next((limit for limit in still_open if limit.limit.startswith("probes.")), None)
    if limit is None:
        return _verdicts_step(candidate)
    name, is_measured = limit.limit.removeprefix("probes."), limit.value is not None
    options: dict[str, Any] = {"judge": candidate.judge}
    if name in (*SIGNED_PROBES, "position") or (name == "flip_rate" and is_measured):
        if not is_measured:
            return Step(
                f"These items cannot measure the {name} probe. Remove its limit from set.toml."
            )
        step = None
        if name in SIGNED_PROBES and candidate.pool.kind == "store":
            step = _plain_round(candidate, limit.criterion, f"The {name} probe needs labels. ")
        return step or Step(
            f"Add items with the judge's verdicts, to settle the {name} probe.", "import"
        )
    if not _is_callable(candidate):
        return Step(
            f"The {name} probe needs further calls of the judge. Give it an endpoint in a stored "
            "set, and probe it with `judgeops judge probe`; or remove that limit from set.toml."
        )
    if name == "flip_rate":
        options |= {"split": "holdout", "repeats": 2}
        run = _command("judge run", candidate, options)
        return Step(f"Measure the flip rate with {run}, and check again.", "grade", options)
    run = _command("judge probe", candidate, options)
    if name == "cases":
        return Step(f"Probe it with {run}, giving more `--cases`.", "probe", options)
    if is_measured:
        return Step(f"Settle the {name} probe with {run}, giving more `--items`.", "probe", options)
    return Step(f"Probe it with {run}, and check again.", "probe", options)


def _plain_round(candidate: CheckedJudge, criterion: str, preface: str) -> Step | None:
    """More held-out labels, where the gate has no open error limit to aim them at."""
    if waiting := supply.open_rounds(candidate, [(criterion, {})]):
        return _label_step(waiting)
    if left := supply.drawable(candidate, criterion)[str({})]:
        order = {"judge": candidate.judge, "labels": min(left, FIRST_LABELS), "split": "holdout"}
        return _draw_step(candidate, order, preface)
    return None


def _label_step(waiting: supply.OpenRounds) -> Step:
    rounds = "round" if len(waiting.numbers) == 1 else "rounds"
    numbers = joined(map(str, waiting.numbers), 3)
    left = counted(waiting.items, "item that is", "items that are")
    return Step(f"Label the {left} left in {rounds} {numbers}, and check again.", "label")


def _round_step(
    candidate: CheckedJudge,
    evidence: GateEvidence,
    wanted: Sequence[LabelsWanted],
    needed: int,
) -> Step:
    """A round, guided by the neediest criterion that has items left. Otherwise more items."""
    still_open, definition = evidence.with_outcome("open"), candidate.pool.definition
    by_need = sorted(wanted, key=lambda want: -want.labels)
    criteria = list(dict.fromkeys(want.criterion for want in by_need))
    drifted = {limit.criterion for limit in still_open if limit.limit == "drift"}
    left = {name: supply.drawable(candidate, name, only_new=name in drifted) for name in criteria}
    available = [left[want.criterion][str(want.stratum)] for want in by_need]
    short = [want for want, items in zip(by_need, available, strict=True) if items < want.labels]
    guide = next((w.criterion for w, items in zip(by_need, available, strict=True) if items), None)
    if guide is None:
        return _more_items_step(candidate, short, needed)

    guided = [want for want in by_need if want.criterion == guide]
    size = min(next_round(evidence) or needed, supply.round_limit(guided, left[guide]))
    order: dict[str, Any] = {"judge": candidate.judge, "labels": size, "aim": "decision"}
    order |= _scope_option(candidate)
    if guide != next(iter(definition.criteria)) or len(criteria) < len(definition.criteria):
        order["criteria"] = list(dict.fromkeys([guide, *criteria]))
    second_ratings = (c.labels_needed or 0 for c in still_open if c.limit in _NEED_SECOND_RATINGS)
    overlap = min(round(max(second_ratings, default=0) / needed, 1), 1)
    if overlap > DEFAULT_OVERLAP:
        order["overlap"] = overlap
    return _draw_step(candidate, order, "The holdout may be too small to finish. " if short else "")


def _draw_step(candidate: CheckedJudge, order: dict[str, Any], preface: str) -> Step:
    # A draw reopens its campaign, which would serve the items that a lead has put aside.
    closed = {round_.info.campaign for round_ in candidate.pool.rounds if round_.closed}
    if DEFAULT_CAMPAIGN in closed:
        names = (f"{DEFAULT_CAMPAIGN}-{number}" for number in range(2, len(closed) + 2))
        order = order | {"campaign": next(name for name in names if name not in closed)}
    draw = _command("sample", candidate, order)
    return Step(f"{preface}Draw a round with {draw}, and label it.", "draw", order)


def _more_items_step(candidate: CheckedJudge, short: Sequence[LabelsWanted], needed: int) -> Step:
    """Only a share of new items joins the holdout, and tune items never can."""
    share = candidate.pool.definition.holdout
    text = f"No held-out item is left to label{_in_strata(short)}"
    if share < 1:
        text += ", and tune items cannot certify"
    items = counted(rounded_up(ceil(needed / share)), f"more {candidate.pool.definition.unit}")
    return Step(f"{text}. Import about {items} with the judge's verdicts.", "import")


def _table_step(
    still_open: Sequence[LimitCheck], wanted: Sequence[LabelsWanted], needed: int, unit: str
) -> Step:
    if any(limit.limit == "drift" for limit in still_open):
        return Step(
            f"Label {FIRST_LABELS} of the items that came without labels, chosen at random."
        )
    raters = ", with two raters or more" if any(it.limit == "alt_test" for it in still_open) else ""
    if short := [want for want in wanted if want.available < want.labels]:
        text = f"Too few items are left unlabelled{_in_strata(short)}. Add items, and label about"
        return Step(f"{text} {needed:,} more, at random within each stratum{raters}.", "import")
    more = counted(needed, f"more {unit}")
    text = f"Label about {more}, at random within each stratum{raters}."
    return Step(text, "draw", {"labels": needed})


def _in_strata(wanted: Sequence[LabelsWanted]) -> str:
    names = list(dict.fromkeys(stratum_name(want.stratum) for want in wanted if want.stratum))
    if len(names) > 1:
        return f" where {names[0]} or in {counted(len(names) - 1, 'other stratum', 'other strata')}"
    return f" where {names[0]}" if names else ""


def _check_options(candidate: CheckedJudge) -> dict[str, Any]:
    options = {"judge": candidate.judge, **_scope_option(candidate)}
    if len(candidate.criteria) < len(candidate.pool.definition.criteria):
        options["criteria"] = candidate.criteria
    return options


def _scope_option(candidate: CheckedJudge) -> dict[str, Any]:
    stated = candidate.pool.definition.limits.scope
    return {"scope": candidate.scope} if "overall" in (candidate.scope, stated) else {}


def _is_callable(candidate: CheckedJudge) -> bool:
    pool = candidate.pool
    return pool.kind == "store" and pool.definition.can_call(candidate.judge)


def _command(words: str, candidate: CheckedJudge, options: dict[str, Any]) -> str:
    """`options` have the names of the API, which the command line spells a little differently."""
    flags = {name.replace("_", "-"): value for name, value in options.items()}
    flags["criterion"] = flags.pop("criteria", [])
    return command(words, candidate.pool.definition.name, **flags)
