"""Pull 100,000 simulated traces from an imitation of Langfuse, and then pull again.

A trace has 1.5 KB of text and two judges' scores with their reasons. A tenth have an annotation.
They span 100 days, so that a repeated pull reads the last week's again.
"""

import random
from collections.abc import Iterator

from benchmarks.harness import Row, duration, environment, judgeops, scratch
from judgeops.sets.opening import open_pool
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from tests.support.langfuse_server import KEYS, LangfuseServer

TARGET_MEGABYTES = 300
_DAYS = 100


def run(quick: bool) -> Iterator[Row]:
    size = 12_000 if quick else 100_000
    with scratch() as home, LangfuseServer() as server:
        server.configure(home)

        def pull(work: str, *options: str) -> Row:
            variables = environment(home) | KEYS
            done = judgeops("pull", "traffic", "--from", "prod", *options, env=variables)
            times = f"{duration(done.seconds)} ({duration(done.cpu_seconds)} of CPU)"
            met = done.megabytes < TARGET_MEGABYTES
            return Row(work, f"{done.megabytes:,.0f} MB, {times}", target="300 MB", met=met)

        _add_traces(server, range(size), size)
        yield pull(f"The first pull, of {size:,} traces", "--threshold", "0.5", "--by", "topic")
        total = size + size // _DAYS
        _add_traces(server, range(size, total), size)
        yield pull(f"The next day's, with {total - size:,} new traces")
        yield pull("A sweep of all of them, with nothing new", "--all")
        with Workspace(Settings(home)) as workspace:
            pool = open_pool(workspace, "traffic")
        if [pool.size, *(version.verdicts for version in pool.versions)] != [total] * 3:
            raise RuntimeError("The pulls lost or doubled something.")


def _add_traces(server: LangfuseServer, numbers: range, size: int) -> None:
    rng = random.Random(numbers.start)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 8))) for _ in range(5000)]

    def text(count: int) -> str:
        return " ".join(rng.choices(words, k=count))

    for number in numbers:
        trace, days_ago = f"{rng.getrandbits(128):032x}", max(_DAYS * (1 - number / size), 0)
        metadata = {"topic": f"topic-{number % 10}"}
        server.trace(trace, text(50), text(200), days_ago=days_ago, metadata=metadata)
        server.score(trace, "correct", rng.random() < 0.8, model="simulated", comment=text(30))
        server.score(trace, "clarity", round(rng.random(), 2), model="simulated", comment=text(30))
        if number % 10 == 0:
            server.annotate(trace, "correct", rng.random() < 0.8, by="simulated-1")
