"""One verdict for each item, with a pair's two orders merged as calibration merges them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from judgeops.judges.caller import Caller
from judgeops.judges.calls import UNANSWERED, Call, CallResult, orders_of
from judgeops.model.definition import Criterion
from judgeops.model.records import Item


@dataclass(frozen=True, slots=True)
class ItemCalls:
    """An item's answers: one, or one for each order."""

    answers: Sequence[CallResult]

    @property
    def value(self) -> str | None:
        return merged_value(answer.value for answer in self.answers)

    @property
    def reason(self) -> str:
        return self.answers[0].reason

    @property
    def answered(self) -> bool:
        return not any(answer.problem in UNANSWERED for answer in self.answers)


def merged_value(values: Iterable[str | None]) -> str | None:
    """Orders that contradict each other make a tie, and an unresolved one leaves no verdict."""
    given = set(values)
    return None if None in given else given.pop() if len(given) == 1 else "tie"


def judge_items(
    caller: Caller, name: str, criterion: Criterion, items: Sequence[Item]
) -> list[ItemCalls]:
    orders = orders_of(criterion)
    answers = caller.ask([Call(item, name, order) for item in items for order in orders])
    return [ItemCalls(answers[at : at + len(orders)]) for at in range(0, len(answers), len(orders))]
