"""Forecast the labels and the hours that certifying a good judge takes on a stored set.

It counts items, families, verdicts and labels. It reads no label's value, so it costs no try.
"""

from functools import cached_property, partial
from math import ceil
from zlib import crc32

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.results import Stratum
from judgeops.calibration.subjects import labelled_holdout
from judgeops.calibration.wording import FIGURE_NAMES, amount, joined, where
from judgeops.campaigns.costs.model import ASSUMED_FAILING, CriterionModel, HoldoutModel
from judgeops.campaigns.costs.remedies import Remedies
from judgeops.campaigns.costs.results import (
    CertificationCost,
    CostRequest,
    GoodJudge,
    ScopeCost,
    StratumCost,
)
from judgeops.campaigns.progress import Pace, pace_of
from judgeops.errors import InputError
from judgeops.gate.error_budget import risk_of_try
from judgeops.holdout import visibility
from judgeops.holdout.ledger import read_ledger, stored_id
from judgeops.model.definition import AGREEMENT_LIMITS, RATE_LIMITS
from judgeops.model.limit import Limit
from judgeops.model.overlap import Overlap
from judgeops.model.pool import Pool, in_holdout
from judgeops.model.versions import JudgeVersion
from judgeops.sets.opening import open_pool
from judgeops.stats.grouping import Codes, Families, Floats, Mask
from judgeops.store.holdout import ledger_size
from judgeops.workspace import Workspace

_PRIOR_VERDICTS = 10
"""A stratum's verdict shares are shrunk towards those of all items, as if by this many verdicts.
With fewer than this in all, the shares are assumed."""
_TEXTS_READ = 50
_ROOM = np.array([[1e-6], [1e-6], [-1]]), np.array([[1], [1], [1 - 1e-6]])
"""Keeps the formulas finite for a limit that allows no error and is not tested."""


def forecast_cost(
    workspace: Workspace, actor: Actor, set_name: str, request: CostRequest | None = None
) -> CertificationCost:
    actor.require("developer", "forecast a set's cost")
    pool, request = open_pool(workspace, set_name), request or CostRequest()
    with workspace.db.read() as session:
        tries = ledger_size(session, stored_id(pool))
    return workspace.figures.get(
        ("cost", pool.set_id, visibility.sees_holdout(actor), request.model_dump_json()),
        (pool.stamp, tries),
        lambda: _CostForecast(workspace, actor, pool, request).result(),
    )


class _CostForecast:
    """Arrays have an entry for each group: all items, then the strata of each field."""

    def __init__(self, workspace: Workspace, actor: Actor, pool: Pool, request: CostRequest):
        self.workspace, self.actor, self.pool, self.request = workspace, actor, pool, request
        self.definition = definition = pool.definition
        self.named = None if request.judge is None else definition.judge_name(request.judge)
        self.tries = read_ledger(workspace, actor, definition.name).entries
        self.overlap = Overlap(**request.model_dump(include={"overlap"}, exclude_none=True))

        fields = {name: pool.remaining_field(name) for name in definition.strata}
        self.strata: list[Stratum] = [{}]
        self.strata += [{name: value} for name, field in fields.items() for value in field.names]
        self.columns = [(np.zeros(pool.size, dtype=np.int32), 1)]
        self.columns += [(field.codes, len(field.names)) for field in fields.values()]
        self.field = np.repeat(np.arange(len(self.columns)), [count for _, count in self.columns])
        withheld = visibility.withheld_counts(actor, pool)
        self.withheld = np.array([stratum in withheld for stratum in self.strata])

    def result(self) -> CertificationCost:
        guides = {name: self._guide(name) for name in self.definition.criteria}
        criteria = {name: self._criterion(name, *guide) for name, guide in guides.items()}
        per_stratum = HoldoutModel(
            self.strata,
            self.field,
            *self._sizes(self.pool.within("holdout")),
            criteria=list(criteria.values()),
            second_ratings=[self._second_ratings(name, criteria[name]) for name in criteria],
            covered=np.ones(len(self.strata), dtype=np.bool_),
        )
        overall = per_stratum.over_all_items([self._stated(name) for name in criteria])
        remedies = partial(
            Remedies,
            self.definition,
            chance_overall=overall.chance,
            withheld=self.withheld,
            sizes_at=None if self.tries or self.pool.rounds else self._sizes_at,
        )
        return CertificationCost(
            set=self.definition.name,
            scope=self.definition.limits.scope or "strata",
            items=int(overall.items[0]),
            labelled=int(self._labelled[:, 0].min()),
            overall=self._scope(overall, remedies(overall)),
            per_stratum=self._scope(per_stratum, remedies(per_stratum)),
            strata=self._strata(per_stratum, remedies(per_stratum).items_to_add()),
            good_judge=[_good_judge(name, criteria[name], guides[name][0]) for name in criteria],
            seconds_per_item=round(self._pace.seconds * (self._checks_per_item or 1), 1),
            checks_per_item=self._checks_per_item,
            pace_measured=self._pace.measured,
            notes=self._notes(overall),
        )

    def _count(self, positions: Codes) -> Floats:
        counts = [np.bincount(codes[positions], minlength=count) for codes, count in self.columns]
        return np.concatenate(counts).astype(np.float64)

    def _disclosed(self, counts: Floats) -> Floats:
        """With a field's withheld strata at their mean, which the other counts imply anyway."""
        counts = counts.copy()
        for field in set(self.field[self.withheld]):
            hidden = self.withheld & (self.field == field)
            counts[hidden] = counts[hidden].mean()
        return counts

    def _sizes(self, holdout: Mask) -> tuple[Floats, Floats]:
        """The items and the families. They are kept while only labels and verdicts change."""
        arrays = (holdout, self.pool.family, *(codes for codes, _ in self.columns[1:]))
        sizes = self.workspace.figures.get(
            ("holdout sizes", self.pool.set_id, int(np.count_nonzero(holdout))),
            [len(self.strata), *(crc32(np.ascontiguousarray(array).data) for array in arrays)],
            partial(self._count_families, np.flatnonzero(holdout)),
        )
        return self._disclosed(sizes[0]), self._disclosed(sizes[1])

    def _count_families(self, positions: Codes) -> tuple[Floats, Floats]:
        """The items, and Kish's effective number of families: (Σ m)² / Σ m² for sizes m."""
        items, families = self._count(positions), Families.of(self.pool.family[positions])
        if not len(families.members):
            return items, items
        indices, ones = np.arange(len(positions)), np.ones(len(positions))
        squares = [
            families.squared_weights(indices, ones, codes[positions], count)
            for codes, count in self.columns
        ]
        return items, items**2 / np.maximum(np.concatenate(squares), 1)

    def _sizes_at(self, holdout_share: float) -> tuple[Floats, Floats]:
        return self._sizes(in_holdout(self.pool.split_key, holdout_share))

    @cached_property
    def _labelled(self) -> Floats:
        """[criterion, group]."""
        masks = (labelled_holdout(self.pool, name) for name in self.definition.criteria)
        counts = np.array([self._disclosed(self._count(np.flatnonzero(mask))) for mask in masks])
        return 0 * counts if self.withheld[0] else counts

    def _guide(self, criterion: str) -> tuple[JudgeVersion | None, Floats | None]:
        """The first judge with enough verdicts that the actor may see, and their shares."""
        scale = self.definition.criteria[criterion].answer_scale
        if scale.passing and self.request.failing:
            return None, None
        for judge in [self.named] if self.named else self.definition.judges:
            if not (version := self.pool.version(judge, criterion)):
                continue
            verdicts = visibility.visible_verdicts(self.actor, self.pool, version)
            given = (np.flatnonzero(verdicts == code) for code in range(len(scale.values)))
            counts = np.array([self._count(positions) for positions in given])
            if counts[:, 0].sum() >= _PRIOR_VERDICTS:
                counts[:, 0] += 0.5  # Jeffreys's prior, so that no class is impossible
                counts[:, self.withheld & (self.field > 0)] = 0
                counts += _PRIOR_VERDICTS * counts[:, :1] / counts[:, 0].sum()
                return version, counts / counts.sum(axis=0)
        return None, None

    def _criterion(
        self, name: str, guide: JudgeVersion | None, shares: Floats | None
    ) -> CriterionModel:
        definition = self.definition
        passes = np.array(definition.criteria[name].answer_scale.passes)
        limits, tested = np.empty((3, len(self.strata))), np.empty((3, len(self.strata)), np.bool_)
        for row, figure in enumerate((*RATE_LIMITS, "kappa")):
            for group, stratum in enumerate(self.strata):
                limit = definition.limit(figure, name, stratum)
                if figure == "kappa":
                    limit = definition.agreement_limit(name, stratum)
                applies = figure == "kappa" or passes.any()
                tested[row, group] = applies and not definition.waived(figure, name, stratum)
                limits[row, group] = limit.threshold
                if tested[row, group]:
                    _require_room(limit, stratum)
        failing = self.request.failing or ASSUMED_FAILING
        risk, agreement = self._risk(name, guide), definition.agreement_limit(name, {}).name
        return CriterionModel(passes, shares, failing, limits.clip(*_ROOM), tested, risk, agreement)

    def _risk(self, criterion: str, guide: JudgeVersion | None) -> float:
        """That of the judge's try if its current version has had one, and else of the next try."""
        judges = self.definition.judges
        judge = self.named or (guide.judge if guide else next(iter(judges), None))
        role = judges[judge].role if judge else "development"
        version = self.pool.version(judge, criterion) if judge else None
        tries = [
            entry
            for entry in self.tries
            if entry.counts and entry.risk and (entry.role, entry.criterion) == (role, criterion)
        ]
        own = [entry.risk for entry in tries if version and entry.version == version.id]
        return own[-1] if own else risk_of_try(len(tries))

    @cached_property
    def _sampled(self) -> list[int]:
        return list(range(0, self.pool.size, max(self.pool.size // _TEXTS_READ, 1)))

    @cached_property
    def _pace(self) -> Pace:
        """For one label. A check has its share of the time that reading its item takes."""
        checks = self._checks_per_item or 1
        pace = pace_of(
            self.workspace, self.pool, self._sampled, len(self.definition.criteria) * checks
        )
        return Pace(seconds=pace.seconds / checks, measured=pace.measured)

    @cached_property
    def _checks_per_item(self) -> float | None:
        rows = np.flatnonzero(self.pool.within("all"))
        if not (self.definition.has_checklists and len(rows)):
            return None
        return len(rows) / self.pool.count_items(rows)

    def _stated(self, criterion: str) -> Mask:
        """[limit, group]: the limits that set.toml states for the very stratum."""
        stated = [self.definition.stratum_limits(criterion, stratum) for stratum in self.strata]
        rows = [*({name} for name in RATE_LIMITS), set(AGREEMENT_LIMITS)]
        return np.array([[bool(row & names) for names in stated] for row in rows])

    @cached_property
    def _rated_twice(self) -> dict[str, int]:
        """Held-out items, by criterion."""
        counts = {}
        for name in self.definition.criteria:
            rated = self.pool.labels[name].position
            held = rated[self.pool.within("holdout")[rated]]
            counts[name] = 0 if self.withheld[0] else len(np.unique(held[1:][np.diff(held) == 0]))
        return counts

    def _second_ratings(self, name: str, criterion: CriterionModel) -> float:
        """The raters' own limit is tested once any item has been rated twice."""
        if not (self.overlap.overlap or self._rated_twice[name]):
            return 0
        limit = self.definition.rater_limit(name)
        _require_room(limit, {})
        return criterion.second_ratings(limit.threshold)

    def _left(self, model: HoldoutModel) -> Floats:
        return np.asarray(np.maximum(model.labels - self._labelled, 0).max(axis=0))

    def _scope(self, model: HoldoutModel, remedies: Remedies) -> ScopeCost:
        left = model.total(self._left(model))
        second_ratings = self.overlap.ratings(left) - left
        for needed, twice in zip(model.second_ratings, self._rated_twice.values(), strict=True):
            if left or twice:
                second_ratings = max(second_ratings, ceil(needed) - twice)
        extra = max(second_ratings - left, 0)  # only a new item can be drawn for two raters
        return ScopeCost(
            labels=model.total(model.labels.max(axis=0)) + extra,
            labels_left=left + extra,
            second_ratings=second_ratings,
            rater_seconds=round((left + extra + second_ratings) * self._pace.seconds),
            chance=round(model.chance, 3),
            too_small=model.chance < 0.5,
            remedies=remedies.all(),
        )

    def _strata(self, model: HoldoutModel, to_add: Floats) -> list[StratumCost]:
        judge, labels_left = model.criteria[0].judge, self._left(model)
        labels = model.labels.max(axis=0)
        return [
            StratumCost(
                stratum=self.strata[group],
                items=int(model.items[group]),
                failing=round(float(judge.failing[group]), 3) if judge else None,
                labels=int(labels[group]),
                labelled=int(self._labelled[:, group].min()),
                labels_left=int(labels_left[group]),
                rater_seconds=round(
                    self.overlap.ratings(int(labels_left[group])) * self._pace.seconds
                ),
                chance=round(float(model.chances[group]), 3),
                items_to_add=int(to_add[group]),
            )
            for group in np.flatnonzero((self.field > 0) & ~self.withheld)
        ]

    def _notes(self, model: HoldoutModel) -> list[str]:
        notes = []
        if not self.pool.size:
            notes.append("The set has no items yet, so these are the figures for one stratum.")
        elif not (
            self._pace.measured or any(it.output for it in self.pool.items(self._sampled[:5]))
        ):
            notes.append("The items have no text here, so the hours leave out reading it.")
        if model.families[0] < 0.9 * model.items[0]:
            unit = f"{self.definition.unit}s"
            notes.append(
                f"Related {unit} count as one, so the {model.items[0]:,.0f} held-out {unit} "
                f"are worth {model.families[0]:,.0f} unrelated ones."
            )
        if self.withheld.any():
            notes.append(
                f"Only a lead sees counts under {visibility.SMALLEST_STRATUM}, so some strata or "
                "labels are left out. A lead's forecast may be higher."
            )
        if probed := [
            name for name in self.definition.criteria if self.definition.probe_limits(name)
        ]:
            notes.append(f"The limits on probes of {joined(probed)} are not forecast.")
        if any(
            "alt_test" in self.definition.limits_of(name, {}) for name in self.definition.criteria
        ):
            notes.append(
                "The limit alt_test is not forecast. A judge that is just as good as a rater needs "
                "a thousand or more items that several raters label, and a better one far fewer."
            )
        return notes


def _require_room(limit: Limit, stratum: Stratum) -> None:
    if limit.threshold == (1 if limit.is_minimum else 0):
        raise InputError(
            f"No number of labels can show that {FIGURE_NAMES[limit.name]} is "
            f"{limit.at_most_or_least} {amount(limit.name, limit.threshold)} {where(stratum)}. "
            "State a limit that allows some error in set.toml."
        )


def _good_judge(name: str, criterion: CriterionModel, guide: JudgeVersion | None) -> GoodJudge:
    judge = criterion.judge
    rates = {
        figure: round(float(getattr(judge, figure)[0]), 4) if judge else None
        for figure in ("false_pass", "false_failure", "failing")
    }
    return GoodJudge(
        criterion=name,
        **rates,
        kappa=round(float(criterion.kappa[0]), 3),
        agreement=criterion.agreement,
        verdicts_of=guide.judge if guide else None,
        risk=criterion.risk,
    )
