"""How often a checklist's intervals hold the truth, in simulated sets whose checks err together by
item, after adaptive rounds of whole items."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from benchmarks.harness import Row
from judgeops.calibration.check_tags import tag_groups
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
TAG = "odd"
BETTER = 1.5
"""The quality of a system that the set does not hold."""


@dataclass(frozen=True)
class World:
    """Each item has a quality and a difficulty for the judge, which all its checks share. A fifth
    of the checks have negative points. The judge is lenient about what is met, and mostly answers
    "not met" on the share `inapplicable` of the checks. It also finds the share `dodged` of the
    failed checks not applicable. The items of a `family` share their quality and difficulty."""

    inapplicable: float = 0.1
    quality: float = 0.5
    dodged: float = 0
    family: int = 1

    def checks(self, rng, items):
        """Per check: its item, its points, people's answer and the judge's."""
        item = np.repeat(np.arange(items), rng.integers(1, 9, items))
        size, family = len(item), item // self.family
        points = rng.integers(1, 6, size) * np.where(
            np.diff(item, prepend=-1), 1, rng.choice([1, -1], size, p=[0.75, 0.25])
        )
        good = rng.random(size) < expit(self.quality + rng.normal(0, 1.2, items)[family])
        met = good == (points > 0)
        wrong = rng.random(size) < expit(
            np.where(met, -3.3, -2.3) + rng.normal(0, 1.5, items)[family]
        )
        people, judge = (
            np.where(said, "met", "not met").astype(object) for said in (met, met ^ wrong)
        )
        judge[~good & (rng.random(size) < self.dodged)] = "not applicable"
        out = (rng.random(size) < self.inapplicable) & (np.diff(item, prepend=-1) == 0)
        people[out] = "not applicable"
        judge[out] = rng.choice(["not met", "not applicable", "met"], out.sum(), p=[0.6, 0.3, 0.1])
        return item, points, people, judge

    def truth(self):
        """The figures of a very large set, from their definitions."""
        item, points, people, judge = self.checks(np.random.default_rng(0), 200_000)
        applies = people != "not applicable"
        all_good, all_passed = ((said == "met") == (points > 0) for said in (people, judge))
        compared = applies & (judge != "not applicable")
        good, passed = all_good[compared], all_passed[compared]
        by_judge = np.bincount(item, points * (judge == "met"))
        chance = good.mean() * passed.mean() + (1 - good.mean()) * (1 - passed.mean())
        earned = np.bincount(item, points * (people == "met"))
        return {
            "false_pass": passed[~good].mean(),
            "false_failure": 1 - passed[good].mean(),
            "kappa": ((good == passed).mean() - chance) / (1 - chance),
            "pass_rate": all_good[applies].mean(),
            "judge's score": (by_judge / np.bincount(item, points * (points > 0))).mean(),
            "score": (earned / np.bincount(item, points * (points > 0) * applies)).mean(),
        }

    def campaign(self, rng, items=200, rounds=(100, 100, 100), aim="strata"):
        """A pool after its rounds, and the judge's verdicts on it as a run."""
        item, points, people, judge = self.checks(rng, items)
        lists = [[] for _ in range(items)]
        for number, owner in enumerate(item):
            check = {"text": f"check {number}", "points": int(points[number])}
            check["tags"] = [TAG] if points[number] % 2 else []
            lists[owner].append(check | {"judge": judge[number]})
        listed = [
            Item(f"i{n}", f"input {n // self.family}", f"output {n}", fields={"checks": checks})
            for n, checks in enumerate(lists)
        ]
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
        return pool, run_rows(item, points, judge, self.family, own=True)


def run_rows(item, points, judge, family, *, own):
    """With `own`, the rows name the set's items."""
    return [
        {"task": f"t{owner}", "criterion": "checks", "judge": "judge", "check": f"check {number}"}
        | {"points": int(points[number]), "verdict": judge[number]}
        | {"family": f"f{owner // family}"}
        | ({"item_id": f"i{owner}"} if own else {})
        for number, owner in enumerate(item)
    ]


def holds(figure, truth):
    """A figure that is refused counts as a miss."""
    return figure.value is not None and figure.low <= truth <= figure.high


def calibration_trial(pool, truth):
    """A tag says nothing of a check's answers, so its figures have the same truth."""
    estimates = estimate(pool, "checks", pool.versions[0])
    tagged = estimates.by(dict(tag_groups(pool))[TAG])["with"]
    trial = {name: holds(estimates.overall.figure(name), truth[name]) for name in FIGURES}
    return trial | {"false_pass of a tag": holds(tagged.figure("false_pass"), truth["false_pass"])}


def score_trial(rng, world, pool, own_run, truths):
    """The judge's score is corrected by labels on the run's own items, and by error rates on a
    better system's. `truths` are those of the two systems."""
    item, points, _, judge = replace(world, quality=BETTER).checks(rng, 100)
    runs = {
        "score, own labels": own_run,
        "score, error rates": run_rows(item, points, judge, world.family, own=False),
    }
    terms = Terms(calibration=Calibration(pool))
    trial = {}
    for (name, rows), truth in zip(runs.items(), truths, strict=True):
        score = score_run(read_run(rows), terms)
        trial[name] = holds(score.pass_rate, truth["score"])
    return trial | {"judge's score": holds(score.correctness, truths[1]["judge's score"])}


CASES = {
    "3 rounds": (World(), "strata"),
    "3 rounds for the gate": (World(), "decision"),
    "30% not applicable": (World(inapplicable=0.3), "strata"),
    "families of 3 items": (World(family=3), "strata"),
    "a judge that dodges": (World(dodged=0.3), "strata"),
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
