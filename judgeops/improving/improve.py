"""Improve a stored set's judge on the tune split, save the best candidate, and say what is next.

No held-out label or verdict, and nothing of an evaluation judge, affects the result.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.wording import command, counted, joined, percent, simulated_notes
from judgeops.errors import InputError, quoted
from judgeops.gate.error_budget import risk_of_try
from judgeops.gate.next_step import Step
from judgeops.holdout.ledger import count_tries
from judgeops.holdout.visibility import withheld_counts
from judgeops.improving.candidates import Candidate, TuneLabels, development_pool
from judgeops.improving.combinations import MOSTLY
from judgeops.improving.next_steps import NextSteps
from judgeops.improving.prompt_candidates import try_prompts
from judgeops.improving.prompt_trial import adopt_replies
from judgeops.improving.results import Improvement, ImproveRequest, PromptTrials, RankedCandidate
from judgeops.improving.search import Search
from judgeops.judges.calls import Progress
from judgeops.judges.editing import configuration_stamp, save_judge
from judgeops.judges.prices import Cost, cost_like, cost_per_item
from judgeops.judges.prompt_diff import prompt_diff, prompt_text
from judgeops.model.combination import MAX_MEMBERS
from judgeops.model.definition import Judge, SetDefinition
from judgeops.model.identity import fold
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace

_FEWEST_LABELS, _FEWEST_FAMILIES, _FEWEST_OF_CLASS = 30, 10, 5
"""With fewer on tune, cross-validation cannot tell one candidate from another."""


def improve_judge(
    workspace: Workspace,
    actor: Actor,
    name: str,
    request: ImproveRequest,
    progress: Progress | None = None,
) -> Improvement:
    actor.require("developer", "improve a judge")
    return _Improver(workspace, actor, name, request).result(progress)


class _Improver:
    def __init__(self, workspace: Workspace, actor: Actor, name: str, request: ImproveRequest):
        self.workspace, self.actor, self.name, self.request = workspace, actor, name, request
        whole = open_pool(workspace, name)
        self.pool, self.all_judges = development_pool(whole), whole.definition
        self.definition = self.pool.definition
        self.judge = self._development_judge(request.judge)
        criteria = self.definition.criteria_of(self.judge)
        wanted = request.criterion or (criteria[0] if len(criteria) == 1 else None)
        self.criterion = self.definition.criterion_name(wanted)
        self.scale = self.definition.criteria[self.criterion].answer_scale
        if self.scale.continuous:
            raise InputError(
                f"The criterion {quoted(self.criterion)} is numeric, and judges can be improved "
                "only on a list of values. Use an ordinal scale, or change the prompt yourself."
            )
        self.replaced = _replaced(whole.definition, request)
        self.steps = NextSteps(
            name, self.pool, self.judge, self.criterion, request, list(whole.definition.judges)
        )
        self.tune = TuneLabels.of(self.pool, self.criterion)
        self.notes: list[str] = []
        self.costs: dict[str, Cost] = {}
        self.trials: PromptTrials | None = None

    def _development_judge(self, name: str | None) -> str:
        judge = (self.all_judges if name else self.definition).judge_name(name)
        if judge not in self.definition.judges:
            raise InputError(
                f"{quoted(judge)} is an evaluation judge, and nothing may be tuned on its "
                "verdicts. Choose a development judge."
            )
        return judge

    def result(self, progress: Progress | None) -> Improvement:
        if shortage := self._shortage(self.tune):
            finding = f"The tune split has {shortage}, too few to improve a judge."
            return self._answer("too few labels", finding, self.steps.more_labels(self.workspace))
        version, members = self._graded(self.judge), self._members()
        graded = [self.pool.verdicts(it).values != MISSING for it in (version, *members)]
        tune = self.tune.only(np.all(graded, axis=0)[self.tune.positions])
        if shortage := self._shortage(tune):
            raise InputError(f"The items that all of these judges have graded have {shortage}.")
        self.tune = tune
        _, tries = count_tries(self.workspace, self.pool, "development", [self.criterion])
        for member in members:
            if cost := cost_per_item(self.workspace.settings, self.pool, member):
                self.costs[member.judge] = cost
        names = [member.judge for member in members]
        first = self._first(members, self._prices(names))
        prompts = self._new_prompts(version, progress)
        search = Search.of(
            self.pool,
            version,
            members,
            self.tune,
            risk=risk_of_try(tries),
            withheld=withheld_counts(self.actor, self.pool),
            people=self.request.people,
            first=first,
            prices=self._prices([*names, *(it.description for it in prompts)]),
            prompts=prompts,
            kinds=self.request.only,
            strata_only=self.request.strata_only,
        )
        self.tune = search.yardstick.tune
        return self._conclude(search)

    def _new_prompts(self, version: JudgeVersion, progress: Progress | None) -> list[Candidate]:
        request = self.request
        if not self.definition.judges[self.judge].endpoint:
            if (
                request.writer
                or request.max_calls
                or {"examples", "instructions"} & {*request.only}
            ):
                raise InputError(
                    f"New prompts need a judge with an endpoint, and {self.judge} has none."
                )
            return []
        if "instructions" in request.only and not request.writer:
            raise InputError("New instructions need a writer. Name its endpoint.")
        if not (request.tries("examples") or request.tries("instructions")):
            return []
        prompts, self.trials = try_prompts(
            self.workspace, self.actor, self.pool, version, self.tune, request, progress
        )
        settings, calls = self.workspace.settings, len(self.scale.orders)
        for it in prompts:
            if cost := cost_like(settings, it.judge, it.replies, calls):
                self.costs[it.description] = cost
        return prompts

    def _shortage(self, tune: TuneLabels) -> str | None:
        families = len(np.unique(tune.families))
        if len(tune) < _FEWEST_LABELS:
            return counted(len(tune), "label")
        if families < _FEWEST_FAMILIES:
            return f"labels from {counted(families, 'family', 'families')}"
        classes = np.array(self.scale.passes)[tune.labels] if self.scale.passing else tune.labels
        unusual = classes != np.bincount(classes).argmax()
        if (families := len(np.unique(tune.families[unusual]))) < _FEWEST_OF_CLASS:
            return f"labels that all agree but for {counted(families, 'family', 'families')}"
        return None

    def _graded(self, judge: str) -> JudgeVersion:
        """The judge's version as it is configured today, if that has graded the tune labels."""
        version, graded = self.pool.version(judge, self.criterion), 0
        if version and version.matches(self.definition):
            graded = int((self.pool.verdicts(version).values[self.tune.positions] != MISSING).sum())
            if graded >= MOSTLY * len(self.tune):
                return version
        remedy = "Import its verdicts on them"
        if self.definition.can_call(judge):
            run = command("judge run", self.name, judge=judge, split="tune", labelled=True)
            remedy = f"Grade them with {run}"
        raise _UngradedError(
            f"As it is today, {judge} has graded {graded:,} of the "
            f"{counted(len(self.tune), 'labelled tune item')}. {remedy}."
        )

    def _members(self) -> list[JudgeVersion]:
        """The judge or its own members, and then the others."""
        definition, request = self.definition, self.request
        named = [self.judge, *request.members, *filter(None, [request.first])]
        wanted = (definition.members_of(self._development_judge(name)) for name in named)
        members = {name: self._graded(name) for names in wanted for name in names}
        if len(members) > MAX_MEMBERS:
            raise InputError(f"At most {MAX_MEMBERS} judges can be combined.")
        for name in () if request.members else sorted(definition.judges.keys() - members.keys()):
            if definition.judges[name].combination:
                continue
            if len(members) == MAX_MEMBERS:
                self.notes.append(f"Only the first {MAX_MEMBERS} judges were combined.")
            elif definition.can_call(self.judge) and not definition.can_call(name):
                self.notes.append(f"{name} was left out: it has no endpoint to grade new outputs.")
            else:
                try:
                    members[name] = self._graded(name)
                except _UngradedError as reason:
                    self.notes.append(f"A judge was left out. {reason}")
        return list(members.values())

    def _prices(self, members: Iterable[str]) -> dict[str, float] | None:
        """What each member takes to grade an item, in dollars. None unless all have a price."""
        prices = {
            name: cost.dollars for name, cost in self.costs.items() if cost.dollars is not None
        }
        return prices if prices.keys() >= set(members) else None

    def _first(self, members: list[JudgeVersion], prices: dict[str, float] | None) -> str | None:
        if self.request.first:
            return self.definition.members_of(self._development_judge(self.request.first))[0]
        if prices:
            return min(prices, key=prices.__getitem__)
        if len(members) > 1 and "cascade" in (self.request.only or ["cascade"]):
            self.notes.append(
                "No cascade was tried, since not every judge has a price. Name the cheapest as "
                "the one to ask first."
            )
        return None

    def _conclude(self, search: Search) -> Improvement:
        candidates = [self._ranked(search, at) for at in search.shown()]
        self.notes += self._caveats(search)
        found: dict[str, Any] = {"candidates": candidates, "curves": list(search.curves())}
        if self.request.max_calls and self.trials and not self.trials.complete:
            finding = "Not every new prompt has been tried, so nothing was saved."
            step = Step(self.steps.again("Go on", max_calls=self.trials.suggested_cap).text)
            return self._answer("unfinished", finding, step, **found)
        if (best := search.best) is None:
            finding = f"No candidate is clearly better than {self.judge}, so nothing was saved."
            step = self.steps.try_further()
            if self.trials and self.trials.needed.calls:
                finding += " New prompts have not been tried."
                step = Step("Try the new prompts, which needs a cap on their calls.")
            return self._answer("no better", finding, step, **found)

        name, gain = self.request.save_as, search.ranking.gain()
        found |= {"configuration": best.judge, "gain": gain, "referred": candidates[0].referred}
        finding = f"{best.description}. {self._gain_text(gain, best.referred)}"
        if name is None:
            return self._answer(
                "better", f"The best is {finding}", self.steps.again("Save it"), **found
            )
        self._save(name, best)
        if best.replies:
            adopt_replies(self.workspace, self.actor, self.name, name, best.replies)
        step = self.steps.prove(self.workspace, name)
        if candidates[0].chance < 0.5 and any(row.beyond for row in candidates[0].results):
            preface = "It is still beyond a limit on tune, so a check would likely waste a try. "
            step = self.steps.try_further(preface, saved=name)
        elif candidates[0].chance < 0.5:
            self.notes.append(
                "The best is within every limit on tune. Its chance is low because tune has too "
                "few labels to be sure of that, or the holdout too few items to show it."
            )
        return self._answer("better", f"Saved {name}: {finding}", step, saved=name, **found)

    def _gain_text(self, gain: Figure, referred: float) -> str:
        assert gain.value is not None and gain.low is not None and gain.high is not None
        interval = f"95% interval {gain.low:z.0%} to {gain.high:z.0%}"
        text = f"It should make {gain.value:z.0%} fewer errors than {self.judge} ({interval})"
        if gain.value < 0:
            text = f"It should make {-gain.value:.0%} more errors than {self.judge}, but comes "
            text += "nearer to passing the gate"
        if referred:
            text += f", if the {percent(referred)} of items that people grade count as right"
        return f"{text}."

    def _save(self, name: str, best: Candidate) -> None:
        save_judge(
            self.workspace,
            self.actor,
            self.name,
            name,
            best.judge.model_dump(mode="json"),
            task_fields=best.fields,
            must_be_new=self.replaced is None,
            based_on=configuration_stamp(self.replaced) if self.replaced else None,
        )

    def _ranked(self, search: Search, at: int) -> RankedCandidate:
        candidate, ranking = search.candidates[at], search.ranking
        standing = "trades" if ranking.trades[at, 0] else "no better"
        if ranking.better[at, 0]:
            standing = "current" if at == 0 else "best" if at == ranking.best else "better"
        asked, tokens, dollars = candidate.asked, None, None
        if asked.keys() <= self.costs.keys():
            tokens = round(sum(share * self.costs[name].tokens for name, share in asked.items()))
        if prices := self._prices(asked):
            dollars = sum(share * prices[name] for name, share in asked.items())
        return RankedCandidate(
            kind=candidate.kind,
            description=candidate.description,
            standing=standing,
            results=search.errors(at),
            referred=round(candidate.referred, 4),
            calls=round(len(self.scale.orders) * sum(asked.values()), 3),
            tokens=tokens,
            dollars=dollars,
            chance=round(float(search.measures[at].chance[0]), 3),
            diff=self._diff(candidate.judge) if candidate.replies else [],
        )

    def _diff(self, new: Judge) -> list[str]:
        judges = self.definition.judges[self.judge], new
        return prompt_diff(
            *(prompt_text(it.prompt, it.additions.get(self.criterion)) for it in judges)
        )

    def _caveats(self, search: Search) -> list[str]:
        notes = []
        if blinded := [it for it in self.definition.strata if it not in search.combinations.fields]:
            notes.append(f"No candidate grades by {joined(blinded)}, which names the system.")
        read = search.best.fields if search.best else ()
        for field in (it for it in read if it in search.combinations.undeclared):
            notes.append(
                f"The best reads {field}, which is no stratum, so every output that it grades "
                "needs that field. If yours lack it, ask for models that read only the strata."
            )
        if self.definition.judges[self.judge].combination:
            notes.append(f"If {self.judge} was fitted on these labels, its figures flatter it.")
        labels = self.pool.labels[self.criterion]
        return notes + simulated_notes(labels.raters)

    def _answer(self, outcome: str, finding: str, step: Step, **fields: Any) -> Improvement:
        if (trials := self.trials) and trials.needed.calls:
            _, run = self.steps.repeated(fields.get("saved"), max_calls=trials.suggested_cap)
            trials = trials.model_copy(update={"command": run.strip("`")})
        return Improvement(
            prompts=trials,
            failure=trials.failure if trials else None,
            set=self.name,
            judge=self.judge,
            criterion=self.criterion,
            outcome=outcome,
            finding=finding,
            labelled=len(self.tune),
            next_step=step.text,
            next_action=step.fields["next_action"],
            notes=list(dict.fromkeys(self.notes)),
            **fields,
        )


class _UngradedError(InputError):
    """A judge lacks verdicts on too many of the tune labels."""


def _replaced(definition: SetDefinition, request: ImproveRequest) -> Judge | None:
    """The judge that saving will replace. One with verdicts of its own never is."""
    for name, judge in definition.judges.items():
        if fold(name) != fold(request.save_as or ""):
            continue
        replaceable = judge.role == "development" and judge.combination is not None
        if replaceable and request.replace and name == request.save_as:
            return judge
        remedy = ", or ask to replace it" if replaceable and name == request.save_as else ""
        raise InputError(f"The set already has a judge {quoted(name)}. Choose a new name{remedy}.")
    return None
