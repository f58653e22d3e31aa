"""How long one rater takes over one item."""

from collections.abc import Sequence
from statistics import mean, quantiles

from judgeops.model.pool import Pool
from judgeops.results import Result
from judgeops.store.labels import LABELS, label_history
from judgeops.workspace import Workspace

CHARACTERS_PER_SECOND = 25
SECONDS_PER_ANSWER = 4
_FEWEST_TIMES = 10


class Pace(Result):
    """`seconds` per item: `measured` on this set's latest labels, or guessed from its texts."""

    seconds: float
    measured: bool


def pace_of(workspace: Workspace, pool: Pool, positions: Sequence[int], criteria: int) -> Pace:
    timed = (
        label_history(pool.set_id or 0, LABELS.c.seconds)
        .where(LABELS.c.kind == "rating", LABELS.c.seconds > 0)
        .order_by(None)
        .order_by(LABELS.c.id.desc())
    )
    with workspace.db.read() as session:
        times = session.connection().scalars(timed.limit(500)).all()
    if len(times) >= _FEWEST_TIMES:
        return Pace(seconds=round(criteria * working_mean(times), 1), measured=True)
    lengths = [
        sum(len(str(text or "")) for text in (it.input, it.reference, it.output, it.output_b))
        for it in pool.items(positions[:50])
    ]
    reading = mean(lengths or [0]) / CHARACTERS_PER_SECOND
    return Pace(seconds=round(reading + criteria * SECONDS_PER_ANSWER, 1), measured=False)


def working_mean(seconds: Sequence[float]) -> float:
    """The mean, with the slowest tenth capped, since those are mostly breaks."""
    cap = quantiles(seconds, n=10, method="inclusive")[-1] if len(seconds) > 1 else seconds[0]
    return mean(min(each, cap) for each in seconds)
