"""Stand in for a member that judgeops cannot call, with the verdicts that come with the outputs."""

from collections.abc import Iterable

from judgeops.errors import InputError, quoted
from judgeops.files.mapping.answers import AnswerParser
from judgeops.judges.caller import Caller, Store
from judgeops.judges.calls import Call, CallResult
from judgeops.model.combination import Combination
from judgeops.model.combining import reads_score
from judgeops.model.pool import Pool
from judgeops.model.records import Item, field_value


def can_stand_in(pool: Pool, member: str, combination: Combination) -> bool:
    """Whether one plain verdict for each output is all that the rule learnt from the member. An
    evaluation judge's verdicts must not pass through a developer's hands."""
    scale = pool.definition.criteria[combination.criterion].answer_scale
    version = pool.version(member, combination.criterion)
    return (
        pool.definition.judges[member].role == "development"
        and not (scale.paired or scale.per_item)
        and version is not None
        and not version.reading
        and not any(reads_score(stage, member, scale) for stage in combination.stages)
    )


class ImportedCaller(Caller):
    """Each output has the verdict in a field of the judge's name. An empty one is unresolved."""

    concurrency = 100

    def __init__(self, pool: Pool, judge: str, criterion: str, outputs: Iterable[Item]) -> None:
        super().__init__(judge)
        asked = pool.definition.criteria[criterion]
        self._parser = AnswerParser(asked, keeps_scores=asked.answer_scale.ordered)
        if not {self._verdict(item) for item in outputs} - {None}:
            raise InputError(
                f"The verdicts of {quoted(judge)} were imported, so judgeops cannot call it. "
                f"Give its verdict on each output in a column {quoted(judge)}."
            )

    def __exit__(self, *_: object) -> None:
        pass

    def _verdict(self, item: Item) -> str | None:
        return self._parser.verdict(field_value(item.fields, self.judge), item.origin)

    def run(self, calls: Iterable[Call], store: Store) -> None:
        results = []
        for call in calls:
            value = self._verdict(call.item)
            results.append(
                CallResult(call=call, attempts=(), value=value, problem=None if value else "empty")
            )
        self._deliver(results, store)

    def allow(self, calls: int) -> None:
        """It makes no requests, so no cap applies."""

    @property
    def calls(self) -> int:
        return 0

    @property
    def notes(self) -> list[str]:
        return ["its verdicts came with the outputs, and are taken to be the calibrated version's."]

    @property
    def reply_ids(self) -> list[str]:
        return []

    @property
    def stopped(self) -> None:
        return None

    @property
    def failure(self) -> None:
        return None
