"""How often a checklist's intervals hold the truth, in simulated sets whose checks err together by
item, after adaptive rounds of whole items."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from benchmarks.harness import Row
from judgeops.calibration.estimates import estimate
from judgeops.campaigns.planning.plan import plan_round
from judgeops.files.checklists.rows import with_check_rows
from judgeops.files.runs import read_run
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import now
from judgeops.model.labels import LabelFacts, Labels
from judgeops.model.pool import Round
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item, RoundInfo
from judgeops.runs.graders import Calibration
from judgeops.runs.scoring import Terms, score_run

DEFINITION = SetDefinition(name="simulated", holdout=1, criteria={"checks": {"scale": "checklist"}})
FIGURES = ("false_pass", "false_failure", "kappa", "pass_rate")
BETTER = 1.5
"""The quality of a system that the set does not hold."""


@dataclass(frozen=True)
class World:
    """Each item has a quality and a difficulty for the judge, which all its checks share. A fifth
    of the checks have negative points. The judge is lenient about what is met, and mostly answers
    "not met" on the share `inapplicable` of the checks."""

    inapplicable: float = 0.1
    quality: float = 0.5

    def checks(self, rng, items):
        """Per check: its item, its points, people's answer and the judge's."""
        item = np.repeat(np.arange(items), rng.integers(1, 9, items))
        size = len(item)
        points = rng.integers(1, 6, size) * np.where(
            np.diff(item, prepend=-1), 1, rng.choice([1, -1], size, p=[0.75, 0.25])
        )
        good = rng.random(size) < expit(self.quality + rng.normal(0, 1.2, items)[item])
        met = good == (points > 0)
        wrong = rng.random(size) < expit(
            np.where(met, -3.3, -2.3) + rng.normal(0, 1.5, items)[item]
        )
        people, judge = (
            np.where(said, "met", "not met").astype(object) for said in (met, met ^ wrong)
        )
        out = (rng.random(size) < self.inapplicable) & (np.diff(item, prepend=-1) == 0)
        people[out] = "not applicable"
        judge[out] = rng.choice(["not met", "not applicable", "met"], out.sum(), p=[0.6, 0.3, 0.1])
        return item, points, people, judge

    def truth(self):
        """The figures of a very large set, from their definitions."""
        item, points, people, judge = self.checks(np.random.default_rng(0), 200_000)
        applies = people != "not applicable"
        good, passed = (
            (said == "met")[applies] == (points > 0)[applies] for said in (people, judge)
        )
        chance = good.mean() * passed.mean() + (1 - good.mean()) * (1 - passed.mean())
        earned = np.bincount(item, points * (people == "met"))
        return {
            "false_pass": passed[~good].mean(),
            "false_failure": 1 - passed[good].mean(),
            "kappa": ((good == passed).mean() - chance) / (1 - chance),
            "pass_rate": good.mean(),
            "score": (earned / np.bincount(item, points * (points > 0) * applies)).mean(),
        }

    def campaign(self, rng, items=200, rounds=(100, 100, 100), aim="strata"):
        """A pool after its rounds, and the judge's verdicts on it as a run."""
        item, points, people, judge = self.checks(rng, items)
        lists = [[] for _ in range(items)]
        for number, owner in enumerate(item):
            check = {"text": f"check {number}", "points": int(points[number])}
            lists[owner].append(check | {"judge": judge[number]})
        listed = [Item(f"i{n}", f"input {n}", fields={"checks": it}) for n, it in enumerate(lists)]
        pool = pool_of(with_check_rows(Contents(DEFINITION, listed)))
        good = np.where((people == "met") == (points > 0), "pass", "fail")
        stored, facts = np.where(people == "not applicable", people, good), []
        for number, labels in enumerate(rounds, start=1):
            seed = int(rng.integers(2**31))
            plan = plan_round(pool, ["checks"], pool.versions[0], labels, aim=aim, seed=seed)
            drawn_for = {"criteria": ("checks",), "judge": "judge", "aim": aim, "split": "all"}
            info = RoundInfo(
                id=str(number),
                campaign="c",
                number=number,
                time=now(),
                design=plan.design,
                **drawn_for,
            )
            facts += [
                LabelFacts(at, "rater", "rating", stored[at], False, None) for at in plan.drawn
            ]
            labelled = {"checks": Labels.of(facts, DEFINITION.criteria["checks"], pool.size)}
            pool = replace(
                pool, labels=labelled, rounds=[*pool.rounds, Round(info, plan.cells, plan.drawn)]
            )
        return pool, run_rows(item, points, judge, own=True)


def run_rows(item, points, judge, *, own):
    """With `own`, the rows name the set's items."""
    return [
        {"task": f"t{owner}", "criterion": "checks", "judge": "judge", "check": f"check {number}"}
        | {"points": int(points[number]), "verdict": judge[number]}
        | ({"item_id": f"i{owner}"} if own else {})
        for number, owner in enumerate(item)
    ]


def holds(figure, truth):
    """A figure that is refused counts as a miss."""
    return figure.value is not None and figure.low <= truth <= figure.high


def calibration_trial(pool, truth):
    overall = estimate(pool, "checks", pool.versions[0]).overall
    return {name: holds(overall.figure(name), truth[name]) for name in FIGURES}


def score_trial(rng, world, pool, own_run, truths):
    """The judge's score is corrected by labels on the run's own items, and by error rates on a
    better system's. `truths` are those of the two systems."""
    item, points, _, judge = replace(world, quality=BETTER).checks(rng, 100)
    runs = {
        "score, own labels": own_run,
        "score, error rates": run_rows(item, points, judge, own=False),
    }
    terms = Terms(calibration=Calibration(pool))
    return {
        name: holds(score_run(read_run(rows), terms).pass_rate, truth["score"])
        for (name, rows), truth in zip(runs.items(), truths, strict=True)
    }


CASES = {
    "3 rounds": (World(), "strata"),
    "3 rounds for the gate": (World(), "decision"),
    "30% not applicable": (World(inapplicable=0.3), "strata"),
}


def run(quick: bool) -> Iterator[Row]:
    repeats = 50 if quick else 400
    for name, (world, aim) in CASES.items():
        rng, trials = np.random.default_rng(1), []
        truths = world.truth(), replace(world, quality=BETTER).truth()
        for _ in range(repeats):
            pool, own_run = world.campaign(rng, aim=aim)
            trials.append(
                calibration_trial(pool, truths[0]) | score_trial(rng, world, pool, own_run, truths)
            )
        shares = {figure: np.mean([trial[figure] for trial in trials]) for figure in trials[0]}
        measured = ", ".join(f"{figure} {share:.1%}" for figure, share in shares.items())
        met = bool(min(shares.values()) >= 0.93)
        yield Row(f"Coverage of a checklist: {name}", f"{measured} of {repeats}", "", "93%", met)
