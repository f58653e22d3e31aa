"""The sentences that sum up a check: what is shown, what is not, and in which scope."""

from collections.abc import Iterable, Sequence

from judgeops.calibration.results import Stratum
from judgeops.calibration.wording import FIGURE_NAMES, counted, joined, stratum_name
from judgeops.errors import shortened
from judgeops.gate import scope
from judgeops.gate.evidence import GateEvidence
from judgeops.gate.labels_needed import FIRST_LABELS, blocked_by_unresolved
from judgeops.gate.results import LimitCheck, Status
from judgeops.model.definition import DEFAULT_LIMITS
from judgeops.model.limit import Limit

WOULD_CERTIFY = "`--scope overall` would certify it"

_OBSTACLES = {
    "perfection": ("has a limit that no sample can meet", "have a limit that no sample can meet"),
    "beyond": ("seems beyond a limit", "seem beyond a limit"),
    "unresolved": (
        "is held up by ties or missing verdicts",
        "are held up by ties or missing verdicts",
    ),
    "one class": ("has labels of one class only", "have labels of one class only"),
    "no item": ("has no holdout item", "have no holdout item"),
    "few labels": ("has too few labels", "have too few labels"),
    "few ratings": ("has too few second ratings", "have too few second ratings"),
    "hidden": ("is withheld from developers", "are withheld from developers"),
}
"""Why a limit is open, said of one subject and of several. A stratum or a figure that is open for
several reasons is counted under the first."""
_OTHER_LIMITS = {"rater_alpha": "rater agreement", "drift": "drift on the items that came later"}
_LONGEST_NAME = 30


def finding(status: Status, judge: str, reason: str) -> str:
    if status == "stale":
        return f"The evidence on {judge} is out of date. {reason}"
    return f"{judge} is {status}. {reason}"


def undecided_finding(judge: str, known: str, ending: str = "") -> str:
    return f"{known} It is undecided whether {judge} is fit{ending}."


def drifted_finding(judge: str, reason: str) -> str:
    return f"The evidence on {judge} does not cover these outputs. {reason}"


def overall_finding(judge: str, unproven: Sequence[Stratum]) -> str:
    """Of a judge that is fit in the scope "overall". Any role may read it."""
    if not unproven:
        return f"{judge} is fit overall, with no stratum unproven."
    count = counted(len(unproven), "stratum", "strata")
    return f"{judge} is fit overall, with {count} unproven: {named(unproven, 6)}."


def named(strata: Iterable[Stratum], most: int) -> str:
    return joined((shortened(stratum_name(stratum), 2 * _LONGEST_NAME) for stratum in strata), most)


def seem_beyond(evidence: GateEvidence, hidden: scope.Hidden) -> list[str]:
    """A sentence on the strata whose estimate is beyond a limit that is not shown to be broken."""
    still_open = filter(scope.is_per_stratum, evidence.with_outcome("open"))
    strata = scope.unproven(
        [check for check in still_open if _is_beyond(check) and not hidden(check)]
    )
    return [f"The estimate is beyond a limit where {named(strata, 3)}."] if strata else []


def what_is_shown(evidence: GateEvidence, needed: GateEvidence, hidden: scope.Hidden) -> str:
    """Of an undecided check. `needed` is the part of the evidence that its scope requires."""
    obstacles = _Obstacles(evidence, hidden)
    own = [check for check in evidence.limits if check.limit in DEFAULT_LIMITS]
    others = [check for check in evidence.with_outcome("open") if check.limit not in DEFAULT_LIMITS]
    overall = [check for check in own if not check.stratum]
    in_strata = [check for check in own if check.stratum]
    shown, unproven = scope.shown(in_strata), scope.unproven(in_strata)
    within = "Within every limit"
    if others:
        within += " on its errors"
    if evidence.with_outcome("waived"):
        within += " that is not waived"
    share = f"{len(shown):,} of {counted(len(shown) + len(unproven), 'stratum', 'strata')}"
    where_shown = share if unproven else "every stratum"

    holds_overall = all(check.holds for check in overall)
    sentences, clauses = [] if holds_overall else [_overall_figures(overall, obstacles)], []
    if holds_overall:
        clauses.append(f"{within} over all items{f' and in {where_shown}' if shown else ''}")
    elif shown:
        clauses.append(f"{within} in {where_shown}")
    per_stratum = len(needed.limits) == len(evidence.limits)
    repeats_overall = not (holds_overall or shown) and len(unproven) == 1
    if per_stratum and unproven and not repeats_overall:
        clauses.append(_unproven_strata(in_strata, bool(shown), obstacles))
    if clauses:
        sentences.append(_sentence("; ".join(clauses)))
    if not per_stratum:
        sentences += seem_beyond(evidence, hidden)
    still_open = list(dict.fromkeys(map(_other_limit, others)))
    if not per_stratum and (
        strata := scope.unproven(list(filter(scope.is_per_stratum, needed.limits)))
    ):
        still_open.append(named(strata, 2))
    if still_open:
        sentences.append(f"Still open: {joined(still_open, 4)}.")
    return " ".join(sentences)


class _Obstacles:
    """Finds the key of `_OBSTACLES` that applies to some limits."""

    def __init__(self, evidence: GateEvidence, hidden: scope.Hidden) -> None:
        self.rows, self.hidden = scope.rows_by_place(evidence), hidden
        self.blocked = set(map(scope.place, blocked_by_unresolved(evidence)))

    def grouped(self, subjects: Iterable[tuple[str, LimitCheck]]) -> dict[str, list[str]]:
        """The names that have an open limit, by their first obstacle."""
        by_name: dict[str, set[str]] = {}
        for name, check in subjects:
            if not check.holds:
                by_name.setdefault(name, set()).add(self._of(check))
        groups: dict[str, list[str]] = {obstacle: [] for obstacle in _OBSTACLES}
        for name, obstacles in by_name.items():
            groups[next(filter(obstacles.__contains__, _OBSTACLES))].append(name)
        return {obstacle: names for obstacle, names in groups.items() if names}

    def _of(self, check: LimitCheck) -> str:
        row = self.rows.get(scope.place(check))
        if row is None:
            return "no item"
        if Limit(check.limit, check.threshold).demands_perfection:
            return "perfection"
        if self.hidden(check) and row.labelled:
            return "hidden"
        if check.limit == "alt_test" and check.labels_needed and check.seems != "beyond":
            return "few ratings"
        if _is_beyond(check) and check.limit != "coverage":
            return "beyond"
        if scope.place(check) in self.blocked and not check.labels_needed:
            return "unresolved"
        one_class = check.bound is None and check.labels_needed and row.labelled >= FIRST_LABELS
        return "one class" if one_class else "few labels"


def _overall_figures(overall: Sequence[LimitCheck], obstacles: _Obstacles) -> str:
    groups = obstacles.grouped((FIGURE_NAMES[check.limit], check) for check in overall)
    unmet = {check.limit for check in overall if not check.holds}
    met = {
        check.limit: None
        for check in overall
        if check.outcome == "met" and check.limit not in unmet
    }
    criteria = {check.criterion: None for check in overall}
    open_criteria = {check.criterion: None for check in overall if not check.holds}
    clauses = [_clause(joined(names), len(names), obstacle) for obstacle, names in groups.items()]
    on = ""
    if len(criteria) > 1:
        many = f"{len(open_criteria):,} of {len(criteria):,} criteria"
        on = f"on {many if len(open_criteria) > 2 else joined(open_criteria)}, "
    if not met:
        return f"No limit is shown over all items yet: {on}{_and(clauses)}."
    limits = "limit" if len(met) == 1 else "limits"
    names = joined(FIGURE_NAMES[name] for name in met)
    return f"Within the {limits} on {names} over all items; {on}{_and(clauses)}."


def _unproven_strata(
    in_strata: Sequence[LimitCheck], some_shown: bool, obstacles: _Obstacles
) -> str:
    groups = obstacles.grouped((stratum_name(check.stratum), check) for check in in_strata)
    total = sum(map(len, groups.values()))
    clauses = []
    for obstacle, names in groups.items():
        subject = f"{len(names):,}"
        if total == 1:
            subject = shortened(names[0], _LONGEST_NAME)
        elif len(groups) == 1 and some_shown:
            subject = f"the other {total:,}"
        elif len(groups) == 1:
            subject = "both strata" if total == 2 else f"all {total:,} strata"
        clauses.append(_clause(subject, len(names), obstacle))
        if obstacle == "beyond" and total > 1:
            clauses[-1] += f" ({joined((shortened(name, _LONGEST_NAME) for name in names), 3)})"
    if len(groups) == 1:
        return clauses[0]
    return f"of the {f'other {total:,}' if some_shown else f'{total:,} strata'}, {_and(clauses)}"


def _is_beyond(check: LimitCheck) -> bool:
    return check.value is not None and check.bound is not None and not check.allows(check.value)


def _other_limit(check: LimitCheck) -> str:
    return _OTHER_LIMITS.get(check.limit, f"the {check.limit.removeprefix('probes.')} probe")


def _clause(subject: str, count: int, obstacle: str) -> str:
    return f"{subject} {_OBSTACLES[obstacle][count != 1]}"


def _and(clauses: Sequence[str]) -> str:
    return ", and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
