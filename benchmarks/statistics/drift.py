"""How often the monitor catches two real upgrades, and how often it alerts on no change.

The verdicts are the public sets' own. The repeat noise, the traffic and the years are simulated.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from benchmarks.harness import PUBLIC_SETS, Row
from judgeops.drift.answers import Answers
from judgeops.drift.canary import REPEATS, Baseline, CanaryQuestion, choose_questions, new_baseline
from judgeops.drift.findings import Finding
from judgeops.drift.incidents import Scope
from judgeops.drift.recalibration import FIRST_ROUND, check_scope
from judgeops.drift.triggers.fresh_labels import contradictions, fresh_figures
from judgeops.drift.triggers.judge_changes import compare_answers
from judgeops.drift.triggers.traffic import (
    Traffic,
    changed_styles,
    moved_mixes,
    new_strata,
    shifted_verdicts,
)
from judgeops.files.folder.reading import read_folder
from judgeops.gate.error_budget import RISK, try_share
from judgeops.model.definition import SetDefinition
from judgeops.model.pool import Pool
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.model.scales import Order
from judgeops.model.verdicts import UNRESOLVED
from judgeops.stats.drift.false_alerts import alert_level

CALLS = 200
UPGRADES = {
    "nq301": ("text-davinci-003", "gpt-4"),
    "llmbar": ("gpt-3.5-turbo-0301", "gpt-3.5-turbo-0613"),
}


@dataclass(frozen=True)
class Noise:
    """The chance that a call flips. `uneven` puts all of it on a fifth of the items: those that
    the judge gets wrong or its successor changes, and others at random."""

    flips: float
    uneven: bool = False

    def __str__(self) -> str:
        return f"{self.flips:.0%} {'uneven' if self.uneven else 'even'} noise"


@cache
def public_set(name: str) -> Contents:
    read = read_folder(PUBLIC_SETS / name)
    return replace(
        read, items=list(read.items), labels=list(read.labels), verdicts=list(read.verdicts)
    )


class NoisyJudge:
    """A recorded judge, calibrated once with noise, with no other judge's votes as hints."""

    def __init__(self, name: str, noise: Noise, rng: np.random.Generator) -> None:
        contents, self._rng = public_set(name), rng
        self.old, self.new = UPGRADES[name]
        self._values = next(iter(contents.definition.criteria.values())).values
        self._ids = [item.id for item in contents.items]
        self._said = {(v.judge, v.item_id, v.order): v.value for v in contents.verdicts}
        own = [verdict for verdict in contents.verdicts if verdict.judge == self.old]
        self._chance = self._chances(own, contents, noise)
        noisy = [replace(v, value=self._say(self.old, v.item_id, v.order)) for v in own]
        self.pool = pool_of(replace(contents, verdicts=noisy))

    def baseline(self) -> Baseline:
        questions = choose_questions(self.pool, self.old, CALLS, int(self._rng.integers(2**32)))
        answers = self.answers(self.old, questions, REPEATS).tolist()
        return new_baseline(self.pool, self.old, questions).model_copy(update={"answers": answers})

    def answers(
        self, judge: str, questions: Sequence[CanaryQuestion], repeats: int
    ) -> NDArray[np.int8]:
        ids = [self._ids[question.position] for question in questions]
        said = [
            self._said[judge, key, each.order] for key, each in zip(ids, questions, strict=True)
        ]
        codes = np.array(
            [[self._values.index(v) if v else UNRESOLVED] for v in said], dtype=np.int8
        )
        flips = self._rng.random((len(ids), repeats)) < [[self._chance[key]] for key in ids]
        return np.where(flips & (codes >= 0), 1 - codes, codes).astype(np.int8)

    def _say(self, judge: str, item_id: str, order: Order | None) -> str | None:
        value = self._said[judge, item_id, order]
        if value and self._rng.random() < self._chance[item_id]:
            return self._values[1 - self._values.index(value)]
        return value

    def _chances(self, own: list[Verdict], contents: Contents, noise: Noise) -> dict[str, float]:
        if not noise.uneven:
            return dict.fromkeys(self._ids, noise.flips)
        people = {label.item_id: label.value for label in contents.labels}
        hard = {
            v.item_id
            for v in own
            if not v.value == people[v.item_id] == self._said[self.new, v.item_id, v.order]
        }
        ranked = sorted(self._ids, key=lambda key: (key not in hard, self._rng.random()))
        return dict.fromkeys(self._ids, 0.0) | dict.fromkeys(
            ranked[: len(ranked) // 5], 5 * noise.flips
        )


def caught(name: str, noise: Noise, trials: int) -> float:
    """The share of upgrades that the first check catches, each with its own baseline."""
    rng, found = np.random.default_rng(1), 0
    for _ in range(trials):
        judge = NoisyJudge(name, noise, rng)
        baseline = judge.baseline()
        answers = Answers(judge.answers(judge.new, baseline.questions, 1))
        found += bool(compare_answers(judge.pool, baseline, answers, 0)[1])
    return found / trials


def canary_year(rng: np.random.Generator, checks: int = 400) -> Iterator[Finding]:
    """Daily checks and some unscheduled ones, all against one baseline. One call in fifty is
    unresolved."""
    judge = NoisyJudge("nq301", Noise(0.05, uneven=bool(rng.integers(2))), rng)
    baseline = judge.baseline()
    codes = judge.answers(judge.old, baseline.questions, REPEATS + checks)
    codes[rng.random(codes.shape) < 0.02] = UNRESOLVED
    baseline.answers = codes[:, :REPEATS].tolist()
    for earlier in range(checks):
        answers = Answers(codes[:, [REPEATS + earlier]])
        yield from compare_answers(judge.pool, baseline, answers, earlier)[1]


def traffic_year(rng: np.random.Generator, checks: int = 52) -> Iterator[Finding]:
    """Weekly traffic of whole families, from the population that the reference came from. With
    fewer `checks`, each gets a higher level, so that together they spend as much."""
    families: dict[str | None, list[Item]] = {}
    for item in public_set("nq301").items:
        families.setdefault(item.family, []).append(item)
    population = list(families.values())

    def sample(size: int, name: str) -> list[Item]:
        return [
            replace(item, id=f"{name}-{number}-{item.id}", family=f"{name}-{number}")
            for number, chosen in enumerate(rng.integers(len(population), size=size))
            for item in population[chosen]
        ]

    pool = pool_of(Contents(public_set("nq301").definition, sample(150, "reference")))
    for earlier in range(checks):
        recent = sample(int(rng.integers(10, 120)), f"week-{earlier}")
        yield from _traffic_findings(pool, recent, earlier, 52 / checks)


def top_up_year(rng: np.random.Generator, false_pass: float = 0.2) -> Iterator[Finding]:
    """Twenty fresh labels a month. By default the judge is exactly at its limit of false passes,
    which is the worst case."""
    contents, truth = _simulated_set(rng, 1000, false_pass, strata=["topic"])
    for month in range(12):
        pool = pool_of(replace(contents, labels=truth[: 20 * (month + 1)]))
        yield from contradictions(
            fresh_figures(pool, "j", pool.within("all")), alert_level("top_up", month)
        )


def verdicts_year(rng: np.random.Generator, checks: int = 12) -> Iterator[Finding]:
    """Each month, 200 graded items without labels, from the population of 300 labelled ones.
    With fewer `checks`, each gets a higher level, so that together they spend as much."""
    contents, truth = _simulated_set(rng, 300 + 200 * checks, 0.1, strata=["topic"])
    items, verdicts = list(contents.items), list(contents.verdicts)
    for month in range(checks):
        size = 500 + 200 * month
        pool = pool_of(Contents(contents.definition, items[:size], truth[:300], verdicts[:size]))
        pool = replace(pool, batch=(np.arange(size) >= 300).astype(np.int32))
        level = 12 / checks * alert_level("verdict_shift", month)
        if shifted := shifted_verdicts(pool, "j", [size - 200, 0], level):
            yield shifted[0]


def cleared_on_recent_traffic(rng: np.random.Generator, false_pass: float) -> tuple[bool, int]:
    """Whether 1,500 recent items are found to meet the limits, with a look after each round that
    the monitor asks for, and the number of labels. The limit of false passes is 20%."""
    contents, truth = _simulated_set(rng, 1500, false_pass)
    scope, labels = Scope(since=0), FIRST_ROUND
    while True:
        pool = pool_of(replace(contents, labels=truth[:labels]))
        risks = {pool.versions[0].id: RISK * try_share(0)}
        check = check_scope(pool, "j", scope, pool.within("all"), risks)
        if check.position != "open" or not check.labels_wanted or labels == len(truth):
            return check.position == "met", labels
        labels = min(labels + check.labels_wanted, len(truth))


def year_has_alert(
    rng: np.random.Generator, *triggers: Callable[[np.random.Generator], Iterator[Finding]]
) -> bool:
    return any(finding for trigger in triggers for finding in trigger(rng))


def style_changes(reference: Sequence[Item], recent: Sequence[Item]) -> list[Finding]:
    pool = pool_of(Contents(public_set("nq301").definition, reference))
    return [each for each in _traffic_findings(pool, recent, 0) if each.kind == "style"]


def from_source(source: str) -> list[Item]:
    return [item for item in public_set("nq301").items if item.fields["source"] == source]


def random_halves(seed: int) -> tuple[list[Item], list[Item]]:
    items = list(public_set("nq301").items)
    shuffled = [items[at] for at in np.random.default_rng(seed).permutation(len(items))]
    return shuffled[::2], shuffled[1::2]


def run(quick: bool) -> list[Row]:
    trials, years, halves = (40, 30, 20) if quick else (200, 100, 100)
    rows = []
    for name, (old, new) in UPGRADES.items():
        for noise in (Noise(0.02), Noise(0.05), Noise(0.03, uneven=True)):
            share = caught(name, noise, trials)
            work = f"Catch {old} to {new} at once, {CALLS} calls, {noise}"
            rows.append(Row(work, f"{share:.1%} of {trials}", "", "95%", share >= 0.95))
    hardest = caught("nq301", Noise(0.05, uneven=True), trials)
    work = "The same on nq301, where every borderline item flips a quarter of the time"
    rows.append(Row(work, f"{hardest:.1%} of {trials}"))
    triggers = canary_year, traffic_year, top_up_year, verdicts_year
    alerts = sum(year_has_alert(np.random.default_rng([2, n]), *triggers) for n in range(years))
    work = "Simulated years with a false alert, all triggers together"
    clearly_under_a_tenth = bool(binom.cdf(alerts, years, 0.10) <= 0.05)
    rows.append(Row(work, f"{alerts} of {years}", "", "5%", clearly_under_a_tenth))

    def cleared(false_pass: float) -> tuple[int, float]:
        generators = (np.random.default_rng([3, n]) for n in range(trials))
        passes, labels = np.sum([cleared_on_recent_traffic(g, false_pass) for g in generators], 0)
        return int(passes), labels / trials

    wrong, _ = cleared(0.205)
    work = "Cleared on changed traffic, with false pass at 20.5% against a limit of 20%"
    rows.append(Row(work, f"{wrong} of {trials}", "", "5%", wrong <= 0.05 * trials))
    right, labels = cleared(0.05)
    rows.append(Row("The same at 5%", f"{right} of {trials}, on {labels:.0f} labels"))
    fired = style_changes(from_source("retrieval"), from_source("llm-zero-shot"))
    measured = f"fires, AUC {fired[0].size:.2f}" if fired else "quiet"
    rows.append(
        Row("Style: zero-shot against retrieval answers", measured, "", "fires", bool(fired))
    )
    noisy = sum(bool(style_changes(*random_halves(seed))) for seed in range(halves))
    rows.append(
        Row("Style: random halves", f"fires on {noisy} of {halves}", "", "quiet", not noisy)
    )
    return rows


def _traffic_findings(
    pool: Pool, recent: Sequence[Item], earlier: int, scale: float = 1
) -> list[Finding]:
    traffic = Traffic(pool, pool.size, None, list(recent))
    return [
        *new_strata(pool, traffic),
        *moved_mixes(traffic, scale * alert_level("mix", earlier), lambda *_: []),
        *(changed_styles(traffic, scale * alert_level("style", earlier)) or ()),
    ]


def _simulated_set(
    rng: np.random.Generator, size: int, false_pass: float, strata: Sequence[str] = ()
) -> tuple[Contents, list[Label]]:
    """Items of which 60% are good, with a judge's verdicts, and apart from them the true labels."""
    good = rng.random(size) < 0.6
    passed = rng.random(size) < np.where(good, 0.9, false_pass)
    stated = {"criteria": {"c": {"question": "?"}}, "judges": {"j": {}}, "strata": strata}
    contents = Contents(
        SetDefinition.model_validate(stated | {"name": "simulated", "holdout": 1}),
        items=[Item(str(n), fields={"topic": n % 3}) for n in range(size)],
        verdicts=[Verdict(str(n), "c", "j", _word(passed[n])) for n in range(size)],
    )
    return contents, [Label(str(n), "c", "simulated", _word(good[n])) for n in range(size)]


def _word(passes: np.bool_) -> str:
    return "pass" if passes else "fail"
