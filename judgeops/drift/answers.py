"""Get a canary's answers: from the judge, or from a team that calls it themselves.

They are never stored as verdicts: canary items are picked for difficulty, and would bias a figure.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from judgeops.access import OPERATOR
from judgeops.drift.canary import Baseline, CanaryQuestion
from judgeops.drift.results import MIN_ANSWERED, Canary
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.errors import InputError, quoted
from judgeops.files.mapping.answers import AnswerParser
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import text_of
from judgeops.files.table.reading import read_table
from judgeops.judges.calling import caller_for
from judgeops.judges.calls import UNANSWERED, Call, CallResult, JudgeStopped
from judgeops.judges.providers.base import read_verdict
from judgeops.judges.uses import logged
from judgeops.model.checks import Check
from judgeops.model.identity import digest, fold
from judgeops.model.pool import Pool
from judgeops.model.records import NOWHERE, Origin
from judgeops.model.scales import Order, Scale
from judgeops.model.spec import Spec
from judgeops.model.verdicts import MISSING, REFERRED
from judgeops.validation import validated

_FALLBACK_SHARE = 0.1
"""A model that gives less of the answers is a router's fallback. The canary's test covers it."""


class SentVerdict(Spec):
    """A team's own verdict on a canary item: a value of the scale, or null if it is unresolved.
    Leave out a call that did not reach the judge. `response_id` is the id of the model's reply."""

    item_id: str
    verdict: str | None
    criterion: str | None = None
    order: Order | None = None
    repeat: int = 1
    served_model: str | None = None
    response_id: str | None = None


@dataclass(frozen=True)
class Answers:
    """`codes[question, repeat]` is MISSING where no model answered, for the reasons in `problems`.

    `cause` may quote an item, a prompt or an address, so only a lead sees it and it is not stored.
    `reply_ids` let a later check recognise these replies if a cache replays them. `unidentified`
    counts the verdicts that a team sent without an id, any of which may be a replay.
    `numbers` has the answers on ordered scales from 0 to 1, and is otherwise NaN.
    """

    codes: NDArray[np.int8]
    served_models: Counter[str] = field(default_factory=Counter)
    fingerprints: Collection[str] = ()
    calls: int = 0
    problems: Sequence[str] = ()
    cause: str | None = None
    reply_ids: Sequence[str] = ()
    unidentified: int = 0
    numbers: NDArray[np.float64] | None = None

    @property
    def complete_rows(self) -> NDArray[np.int8]:
        """The codes of the questions that were answered in every repeat."""
        return np.asarray(self.codes[(self.codes != MISSING).all(axis=1)])

    def more_than_fallback(self, models: Collection[str]) -> bool:
        """Whether these models together gave a real share of the answers, and more than one."""
        replies = sum(self.served_models[name] for name in models)
        return replies > 1 and replies >= _FALLBACK_SHARE * self.served_models.total()


def answered_baseline(baseline: Baseline, answers: Answers) -> Baseline | None:
    """The baseline with these answers, or None if too few were answered or none is a verdict."""
    too_few = len(answers.complete_rows) < MIN_ANSWERED * len(answers.codes)
    if too_few or not (answers.codes >= 0).any():
        return None
    served = {name for name in answers.served_models if answers.more_than_fallback([name])}
    served.update(baseline.served_models)
    rows = [] if answers.numbers is None else answers.numbers.tolist()
    update = {
        "answers": answers.codes.tolist(),
        "numbers": [[None if np.isnan(it) else it for it in row] for row in rows] or None,
        "salted": answers.calls > 0,
        "served_models": sorted(served),
        "fallback_models": sorted(set(answers.served_models) - served),
    }
    return baseline.model_copy(update=update)


def ask(
    monitor: StoredMonitor, pool: Pool, questions: Sequence[CanaryQuestion], repeats: int
) -> Answers:
    """Call the judge. One whose key or settings are refused gives no answers, as if down."""
    definition, items = pool.definition, pool.items(question.position for question in questions)
    rows: dict[tuple[str, Order | None], int] = {}

    def calls() -> Iterator[Call]:
        for repeat in range(1, repeats + 1):
            for row, (question, item) in enumerate(zip(questions, items, strict=True)):
                rows[item.id, question.order] = row
                yield Call(item, question.criterion, question.order, repeat)

    codes = np.full((len(questions), repeats), MISSING, dtype=np.int8)
    numbers = np.full(codes.shape, np.nan)
    served: Counter[str] = Counter()
    problems: dict[str, str] = {}

    def record(batch: list[CallResult]) -> None:
        for answer in batch:
            if answer.problem in UNANSWERED:
                problems.setdefault(str(answer.problem).replace("_", " "), answer.detail)
                continue
            call = answer.call
            cell = rows[call.item.id, call.order], call.repeat - 1
            scale = definition.criteria[call.criterion].answer_scale
            code, numbers[cell] = _read(scale, answer.value, answer.number)
            code = REFERRED if answer.referred else code  # referring other items is a change too
            codes[cell] = code
            if answer.served_model:
                served[answer.served_model] += 1

    try:
        settings, earlier = monitor.workspace.settings, monitor.earlier_replies
        caller = caller_for(settings, pool, monitor.judge, salted=True, earlier_replies=earlier)
        with caller, logged(monitor.workspace, OPERATOR, monitor.row.set_id, caller, "drift"):
            caller.run(calls(), record)
    except (InputError, JudgeStopped) as error:
        codes[:] = MISSING
        return Answers(codes, problems=["its key or settings were refused"], cause=str(error))
    cause = next(filter(None, problems.values()), caller.failure)
    return Answers(
        codes,
        served,
        caller.fingerprints,
        caller.calls,
        sorted(problems),
        cause,
        caller.reply_ids,
        numbers=numbers,
    )


def received(
    pool: Pool,
    questions: Sequence[CanaryQuestion],
    sent: Sequence[SentVerdict],
    repeats: int,
    earlier_replies: Collection[str] = (),
) -> Answers:
    """The first `repeats` repeats that a team sent. A verdict with the `response_id` of an
    earlier one on its question was replayed, and is left out. If all are empty, that is an outage.
    """
    given = sorted({verdict.repeat for verdict in sent})
    if len(given) < repeats:
        wanted = f"{repeats} times, and number them in `repeat`" if repeats > 1 else "once"
        raise InputError(f"There are too few verdicts. Grade each item of the canary {wanted}.")
    ids, checks = [], []
    for item in pool.items(question.position for question in questions):
        ids.append(item.id)
        checks.append(Check.of(item.fields) if pool.definition.has_checklists else None)
    rows = {(ids[row], question.order): row for row, question in enumerate(questions)}
    columns = {number: column for column, number in enumerate(given[:repeats])}
    codes = np.full((len(questions), repeats), MISSING, dtype=np.int8)
    numbers = np.full(codes.shape, np.nan)
    response_ids: dict[tuple[int, int], str] = {}
    for verdict in sent:
        row = rows.get((verdict.item_id, verdict.order or "ab"), rows.get((verdict.item_id, None)))
        if row is None:
            raise NOWHERE.error(_not_in_canary(verdict.item_id))
        criterion = questions[row].criterion
        named = pool.definition.criterion_name(verdict.criterion or criterion)
        if named != criterion or verdict.repeat not in columns:
            continue
        cell = row, columns[verdict.repeat]
        value = (
            check.stored(verdict.verdict, NOWHERE) if (check := checks[row]) else verdict.verdict
        )
        code, number = _read(pool.definition.criteria[criterion].answer_scale, value)
        if codes[cell] not in (MISSING, code) or abs(numbers[cell] - number) > 0:
            raise InputError(
                f"The item {quoted(verdict.item_id)} has two different verdicts for repeat "
                f"{verdict.repeat}. Give each its own number in `repeat`."
            )
        codes[cell], numbers[cell] = code, number
        if verdict.response_id:
            response_ids[cell] = verdict.response_id
    problems = []
    if (codes == MISSING).any() or not (codes >= 0).any():
        problems.append("no verdict was sent")
    known, reply_ids = set(earlier_replies), []
    for (row, column), response_id in response_ids.items():
        reply_ids.append(digest(questions[row], response_id))
        if reply_ids[-1] in known:
            codes[row, column] = MISSING
        known.add(reply_ids[-1])
    if any(codes[cell] == MISSING for cell in response_ids):
        problems.append("replayed, with the `response_id` of an earlier reply")
    if not (codes >= 0).any():
        codes[:] = MISSING
    served = Counter(verdict.served_model for verdict in sent if verdict.served_model)
    answered = np.flatnonzero(codes[:, 0] != MISSING).tolist()
    unidentified = sum((row, 0) not in response_ids for row in answered)
    return Answers(
        codes,
        served,
        problems=problems,
        reply_ids=reply_ids,
        unidentified=unidentified,
        numbers=numbers,
    )


def _not_in_canary(item_id: str) -> str:
    return (
        f"the item {quoted(item_id)} is not in the canary. "
        "Export the current one with `judgeops drift canary`, and grade that."
    )


def _read(scale: Scale, value: str | None, number: float | None = None) -> tuple[int, float]:
    """A verdict's code, and on an ordered scale its number from 0 to 1."""
    if value is not None and scale.code(value) == MISSING:
        between = read_verdict(value, scale, rounds=True) if scale.ordered else None
        if between is None:
            raise InputError(
                f"The verdict {quoted(value)} is not on the scale. Use {scale.expected}."
            )
        value, number = between.value, between.number
    if not scale.ordered:
        return scale.code(value), np.nan
    (code,), (own,) = scale.read([value])
    return int(code), float(scale.as_score(own if number is None else number))


def _sent(parser: AnswerParser, cell: object, origin: Origin) -> str | None:
    """A number between two grades stays that number."""
    value = parser.verdict(cell, origin)
    is_rounded = value and parser.keeps_scores and not parser.continuous
    return text_of(parser.score(cell)) or value if is_rounded else value


def read_sent_verdicts(path: Path, canary: Canary, options: ReadOptions) -> list[SentVerdict]:
    """A file with the columns of `verdicts.csv`, of which only the id and verdict are required."""
    table = read_table(path, expect=("verdict",), encoding=options.encoding, sheet=options.sheet)
    item, answer = table.require("item_id", "id"), table.require("verdict")
    threshold = options.threshold
    if isinstance(threshold, dict):
        threshold = threshold.get(answer, threshold.get(canary.judge))
    parsers = {
        name: AnswerParser(
            criterion, options.map, threshold, keeps_scores=criterion.answer_scale.ordered
        )
        for name, criterion in canary.criteria.items()
    }
    criteria = {entry["id"]: entry["criterion"] for entry in canary.items}
    sent = []
    for row in table:
        criterion = criteria.get(row.text(item))
        if criterion is None:
            raise row.origin.error(_not_in_canary(row.text(item)))
        row_judge = row.text(table.column("judge")) or canary.judge
        row_criterion = row.text(table.column("criterion")) or criterion
        if fold(row_judge) != fold(canary.judge) or fold(row_criterion) != fold(criterion):
            continue
        repeat = row.integer(table.column("repeat"))
        values = {
            "item_id": row.text(item),
            "verdict": _sent(parsers[criterion], row.value(answer), row.origin),
            "order": fold(row.text(table.column("order"))) or None,
            "repeat": 1 if repeat is None else repeat,
            "served_model": row.text(table.column("served_model")) or None,
            "response_id": row.text(table.column("response_id")) or None,
        }
        sent.append(validated(SentVerdict, values, str(row.origin)))
    if not sent:
        raise InputError(f"{path} has no verdict of {quoted(canary.judge)} on the canary.")
    return sent
