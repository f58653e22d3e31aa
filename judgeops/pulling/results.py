"""What a pull reports."""

from datetime import datetime
from typing import Literal

from judgeops.pulling.options import PullOptions
from judgeops.pulling.traces import ScoreKind
from judgeops.results import Result


class PullCounts(Result):
    items: int = 0
    verdicts: int = 0
    labels: int = 0


class ScoreReading(Result):
    """How the scores of one name and kind are read. `values` counts the commonest as they were
    written. `blind` counts the labels that can certify. `reading` gives the threshold, direction
    and map, or else why the scores are left out. A preview has a `problem` where a pull stops."""

    name: str
    kind: ScoreKind
    count: int
    values: dict[str, int]
    models: list[str] = []
    read_as: Literal["verdicts", "labels"] | None = None
    criterion: str | None = None
    blind: int = 0
    reading: str = ""
    problem: str | None = None


class Pull(Result):
    """`traces` counts those that were read, which started from `since` on, and `new` those that
    the set lacked. `fields` are the names that their metadata has. A `preview` reads only the
    newest traces, and stores nothing."""

    set: str
    source: str
    preview: bool
    created: bool
    since: datetime | None
    traces: int
    new: int
    added: PullCounts
    scores: list[ScoreReading]
    fields: list[str]
    options: PullOptions
    notes: list[str]


class SourceStatus(Result):
    """A set's last pull from a source. `error` is from a later one, which `failed` then. `api` is
    None if `config.toml` no longer has the source."""

    name: str
    api: str | None
    pulled: datetime | None = None
    options: PullOptions | None = None
    failed: datetime | None = None
    error: str | None = None


class Sources(Result):
    set: str
    sources: list[SourceStatus]
