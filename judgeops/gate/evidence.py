"""The judge that a check is about, and the evidence on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from judgeops.calibration.results import JudgeFigures, Stratum
from judgeops.calibration.subjects import chosen_criteria, chosen_versions, plain_name, version_name
from judgeops.gate.results import Check, LimitCheck, Outcome, Status
from judgeops.model.definition import Scope
from judgeops.model.limit import Limit
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.stats.estimate import Estimate

OpenCause = Literal[
    "bound_beyond",  # the estimate is within the limit, and its bound is not
    "estimate_beyond",  # the estimate is beyond the limit, but not significantly
    "unresolved",  # only ties and missing verdicts put it beyond
    "no_label",
    "no_item",  # the stratum has tune items only
    "unknown_stratum",  # set.toml states limits for a stratum that no item has
    "one_class",  # people gave every item the same label, so the figure is undefined
    "no_estimate",  # no figure of the stratum can be estimated
    "undefined",  # this figure cannot
    "low_coverage",
    "raters_disagree",
    "drift",
]


class LimitTest(NamedTuple):
    """The numbers behind a `LimitCheck`. `cause` says why a limit is open. `best_bound` is the
    bound on the judge's good side, and `items` the number that the raters' alpha rests on."""

    limit: Limit
    stratum: Stratum
    outcome: Outcome
    cause: OpenCause | None = None
    value: float | None = None
    bound: float | None = None
    worst_bound: float | None = None
    best_bound: float | None = None
    seems: Literal["within", "beyond"] | None = None
    labels_needed: int | None = None
    estimate: Estimate | None = None
    items: int = 0


@dataclass(frozen=True)
class GateEvidence:
    """`unrepresented` has each criterion's strata that its overall figures lack labels from.
    The criteria in `per_stratum` need every stratum, whatever the scope."""

    limits: list[LimitCheck] = field(default_factory=list)
    results: list[JudgeFigures] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unrepresented: list[tuple[str, Stratum]] = field(default_factory=list)
    per_stratum: Sequence[str] = ()

    def with_outcome(self, outcome: str) -> list[LimitCheck]:
        return [check for check in self.limits if check.outcome == outcome]


@dataclass(frozen=True)
class CheckedJudge:
    """A judge as it was asked for, with its version on each criterion that it has graded."""

    pool: Pool
    judge: str
    criteria: list[str]
    versions: list[JudgeVersion]
    scope: Scope = "strata"

    @classmethod
    def of(
        cls, pool: Pool, judge: str | None, criteria: Sequence[str], scope: Scope | None = None
    ) -> "CheckedJudge":
        """The scope is by default that of set.toml, and else "strata"."""
        plain = plain_name(pool, judge)
        chosen = chosen_criteria(pool, criteria or pool.definition.criteria_of(plain))
        versions = chosen_versions(pool, judge or plain, chosen)
        return cls(pool, plain, chosen, versions, scope or pool.definition.limits.scope or "strata")

    @property
    def name(self) -> str:
        names = (version_name(self.pool, version) for version in self.versions)
        return max(names, key=len, default=self.judge)

    def answer(self, status: Status, finding: str, reasons: Sequence[str], **fields: Any) -> Check:
        return Check(
            status=status,
            reasons=list(dict.fromkeys(reasons)),
            finding=finding,
            set=self.pool.definition.name,
            judge=self.name,
            role=self.pool.definition.judges[self.judge].role,
            scope=self.scope,
            **{"labels_needed": None} | fields,
        )
