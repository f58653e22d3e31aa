"""Call a combined judge: ask each stage's members about the items that reach it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice

import numpy as np

from judgeops.calibration.wording import counted
from judgeops.errors import InputError, quoted
from judgeops.judges.caller import Caller, Stop, Store, cause_of
from judgeops.judges.calls import UNANSWERED, Call, CallResult
from judgeops.judges.endpoint_caller import EndpointCaller
from judgeops.judges.fallbacks import MainModel
from judgeops.judges.imported_caller import ImportedCaller
from judgeops.model.categories import Categories, as_text
from judgeops.model.combined_judges import combined_reason
from judgeops.model.combining import Combined, Opinions, RuleInputs, combine, lots_of, reads_score
from judgeops.model.identity import family_hash, fold
from judgeops.model.pool import Pool
from judgeops.model.records import Item, batches, item_size
from judgeops.model.text_fields import stratum_value
from judgeops.model.verdicts import VerdictRowsBuilder, Verdicts, value_codes
from judgeops.model.versions import served_together

_NO_SCORE = "The rule needs a score, and its member gave none."
_RARELY = 0.1
"""If fewer of a member's stored verdicts lack a score, a model was not calibrated without one."""
_WAVES = 4
"""A batch has this many items for each call that a member makes at once. Its results are stored
when all of its members have answered, so this bounds what a crash loses."""


@dataclass
class _Question:
    """An item, the calls that ask about it, and each member's answer in every order."""

    calls: list[Call]
    answers: dict[str, list[CallResult]] = field(default_factory=dict)

    @property
    def item(self) -> Item:
        return self.calls[0].item


class CombinedCaller(Caller):
    """The rules read both orders of a pair, so calls that differ only in their order get one
    answer. Its served model names those of the members whose calibrated versions have one."""

    def __init__(
        self,
        pool: Pool,
        judge: str,
        max_calls: int | None,
        caller_of: Callable[[str], EndpointCaller | ImportedCaller],
    ) -> None:
        super().__init__(judge)
        definition, combination = pool.definition, pool.definition.judges[judge].combination
        assert combination is not None
        self._pool, self._combination, self._max_calls = pool, combination, max_calls
        self._scale = definition.criteria[combination.criterion].answer_scale
        versions = (pool.version(name, combination.criterion) for name in combination.members)
        self._calibrated = {v.judge: v for v in versions if v and v.matches(definition)}
        for name, version in self._calibrated.items():
            imported = definition.can_call(name) and not version.is_called
            if imported and any(reads_score(it, name, self._scale) for it in combination.stages):
                raise InputError(
                    f"The judge {quoted(judge)} reads the imported scores of {quoted(name)}, and a "
                    f"call gives a probability instead. Run {quoted(name)} with --tag, and fit the "
                    "rule again."
                )
        models = [stage for stage in combination.stages if stage.rule == "model"]
        self._scored = {
            name
            for name, version in self._calibrated.items()
            if any(reads_score(it, name, self._scale) for it in models)
            and np.isnan(pool.verdicts(version).rows.score).mean() < _RARELY
        }
        with ExitStack() as opened:
            self._members: dict[str, EndpointCaller | ImportedCaller] = {}
            for name in combination.members:
                self._members[name] = caller_of(name)
                opened.enter_context(self._members[name])
            self._opened = opened.pop_all()
        self._served = {name: version.served_model for name, version in self._calibrated.items()}
        self._capped, self._unknown_values = False, Counter[str]()

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    @property
    def calls(self) -> int:
        return sum(member.calls for member in self._members.values())

    @property
    def notes(self) -> list[str]:
        unknown = [
            f"{counted(count, 'item has', 'items have')} a value of {quoted(name)} that the set "
            f"lacks. {self.judge} weighs its members by that field, so its figures do not apply."
            for name, count in self._unknown_values.items()
        ]
        members = self._members.items()
        return [*unknown, *(f"{name}: {note}" for name, it in members for note in it.notes)]

    @property
    def reply_ids(self) -> list[str]:
        return [reply for member in self._members.values() for reply in member.reply_ids]

    @property
    def stopped(self) -> Stop | None:
        stops = (member.stopped for member in self._members.values())
        return next(filter(None, stops), "cap" if self._capped else None)

    @property
    def failure(self) -> str | None:
        for name, member in self._members.items():
            if member.failure and (member.stopped or not (self.verdicts or self.resumes)):
                return f"for its member {quoted(name)}, {member.failure}"
        return cause_of(self.problems) if self.problems and not self.verdicts else None

    def require_fields(self, items: Iterable[Item]) -> None:
        """An item may lack a field only if some of the set's do, so that its figures cover that."""
        in_set = self._pool.columns.field
        needed = [name for name in self._combination.fields if "" not in in_set(name).names]
        for item in items if needed else ():
            for name in needed:
                if not as_text(stratum_value(item, name)).strip():
                    raise InputError(
                        f"The judge {quoted(self.judge)} weighs its members by the field "
                        f"{quoted(name)}, which item {quoted(item.id)} lacks. Give every item "
                        "that field, with the values that it has in the set."
                    )

    def _count_unknown_values(self, items: Sequence[Item]) -> None:
        for name in self._combination.fields:
            known = set(map(fold, self._pool.columns.field(name).names))
            values = Categories.of(stratum_value(item, name) for item in items)
            is_known = [fold(value) in known for value in values.names]
            self._unknown_values += Counter(name for code in values.codes if not is_known[code])

    def run(self, calls: Iterable[Call], store: Store) -> None:
        for name, member in self._members.items():
            if self.main_model and not member.main_model:
                member.main_model = MainModel.of([self._calibrated.get(name)])
        questions = (
            _Question(list(same))
            for _, same in groupby(calls, lambda call: (id(call.item), call.repeat))
        )
        for batch in self._batches(questions):
            self.require_fields(question.item for question in batch)
            self._count_unknown_values([it.item for it in batch if it.calls[0].repeat == 1])
            self._deliver(self._results(batch, self._ask_members(batch)), store)
            self.input_tokens = sum(member.input_tokens for member in self._members.values())
            self.output_tokens = sum(member.output_tokens for member in self._members.values())

    def _batches(self, questions: Iterator[_Question]) -> Iterator[list[_Question]]:
        """Each fits the cap even if every member is asked, so no call is paid for in vain."""
        most = _WAVES * max(member.concurrency for member in self._members.values())
        per_item = len(self._members) * len(self._scale.orders)
        while not self.stopped and (first := next(questions, None)):
            left = most * per_item if self._max_calls is None else self._max_calls - self.calls
            if left < per_item:
                self._capped = True
                return
            wanted = islice(chain([first], questions), min(most, left // per_item))
            yield from batches(wanted, lambda question: item_size(question.item))

    def _ask_members(self, batch: Sequence[_Question]) -> Combined:
        reaching = batch
        for number, stage in enumerate(self._combination.stages, 1):
            for name in stage.members:
                self._ask(name, [it for it in reaching if name not in it.answers])
            combined = combine(self._combination, self._inputs(batch))
            going_on = np.flatnonzero(combined.stage >= number).tolist()
            reaching = [batch[at] for at in going_on if not self._blocker(batch[at])]
        return combined

    def _ask(self, name: str, questions: Sequence[_Question]) -> None:
        member, orders = self._members[name], self._scale.orders
        if self._max_calls is not None:
            member.allow(self._max_calls - self.calls)
        calls = [replace(it.calls[0], order=order) for it in questions for order in orders]
        results = iter(member.ask(calls))
        for question in questions:
            question.answers[name] = list(islice(results, len(orders)))

    def _blocker(self, question: _Question) -> CallResult | None:
        """A member's result that leaves the item without a verdict. The rules were calibrated with
        members that fail on a hard item now and then, and not with one that is down or broken."""
        for name, results in question.answers.items():
            for result in results:
                if result.problem in (*UNANSWERED, "fallback"):
                    return result
                if result.problem and self._members[name].failure:
                    return result
                if name in self._scored and result.value and result.probability is None:
                    return replace(result, value=None, problem="unreadable", detail=_NO_SCORE)
        return None

    def _inputs(self, batch: Sequence[_Question]) -> RuleInputs:
        codes, opinions = value_codes(self._scale), {}
        for name in self._members:
            rows = VerdictRowsBuilder()
            for at, question in enumerate(batch):
                for result in question.answers.get(name, ()):
                    rows.add(at, codes[result.value], result.call.order, 1, result.probability)
            verdicts = Verdicts.of(rows.rows(), len(batch), self._scale)
            opinions[name] = Opinions.of(verdicts, self._scale, called=True)
        items = [question.item for question in batch]
        keys = np.array([family_hash(item.id, item.family) for item in items], dtype=np.uint64)

        def field(name: str) -> Categories:
            return Categories.of(stratum_value(item, name) for item in items)

        return RuleInputs(self._scale, opinions, field, lots_of(keys))

    def _results(self, batch: Sequence[_Question], combined: Combined) -> list[CallResult]:
        results = []
        for question, code, referred in zip(batch, combined.values, combined.referred, strict=True):
            first, *others = question.calls
            if blocker := self._blocker(question):
                if blocker.problem == "not_asked":
                    continue
                result = replace(blocker, call=first, served_model=None)
            else:
                value = self._scale.values[code] if code >= 0 else None
                result = self._answer(question, value, bool(referred))
            results += [result, *(replace(result, call=call) for call in others)]
        return results

    def _answer(self, question: _Question, value: str | None, referred: bool) -> CallResult:
        for name, results in question.answers.items():
            self.fingerprints |= self._members[name].fingerprints
            if self._served.get(name):
                self._served[name] = results[-1].served_model or self._served[name]
        given = [result for results in question.answers.values() for result in results]
        criterion = self._pool.definition.criteria[self._combination.criterion]
        scale = criterion.asked_of(question.item).answer_scale
        said = {
            name: (scale.said(results[0].value), results[0].probability, results[0].reason)
            for name, results in question.answers.items()
        }
        problem = next((result for result in given if result.problem), None)
        unanswered = value is None and not referred
        return CallResult(
            call=question.calls[0],
            attempts=tuple(attempt for result in given for attempt in result.attempts),
            value=value,
            referred=referred,
            reason=combined_reason(said),
            served_model=served_together(self._pool.definition, self._served),
            problem=(problem.problem if problem else "unreadable") if unanswered else None,
            detail=(problem.detail if problem else _NO_SCORE) if unanswered else "",
        )
