"""Erase and delete in simulated sets of 1,000 and 100,000 items, while a rater works."""

from collections.abc import Iterator

from benchmarks.harness import WORK, Finished, Row, duration, environment, judgeops, scratch
from benchmarks.speed.labelling_tools import own_server
from benchmarks.speed.large_set import write_large_set
from benchmarks.speed.store import SET, labelling_meanwhile
from tests.support.postgres import private_postgres


def run(quick: bool) -> list[Row]:
    large = 20_000 if quick else 100_000
    with private_postgres() as server:
        return [
            *_on("SQLite", "", 1000),
            *_on("SQLite", "", large),
            *_on("PostgreSQL", server.url, large),
        ]


def _on(database: str, url: str, size: int) -> Iterator[Row]:
    source = write_large_set(WORK / "store" / f"{size}", size, size // 100)
    with scratch() as home:
        env, done = environment(home, url), list[Finished]()

        def timed(*command: object) -> None:
            done.append(judgeops(*command, env=env))

        def row(work: str) -> Row:
            last = done[-1]
            cost = f"{duration(last.seconds)} ({duration(last.cpu_seconds)} of CPU)"
            return Row(f"{database}, {size:,} items: {work}", f"{cost}, {last.megabytes:,.0f} MB")

        with own_server(source, home, drawn=min(size // 2, 10_000), database_url=url) as tool:
            erase, cycle = ("erase", SET, "--item", "item-7"), tool.begin(tool.sign_in())
            timed(*erase, "--preview")
            yield row("`erase --preview`")
            waits = labelling_meanwhile("meanwhile", cycle, lambda: timed(*erase, "--yes"))
            yield row("`erase --item`")
            yield Row(waits.work, waits.measured)
        ids = home / "ids.txt"
        ids.write_text("".join(f"item-{n}\n" for n in range(0, size, size // 500)))
        timed("erase", SET, "--items-from", ids, "--yes")
        yield row("`erase` of 500 items")
        timed("erase", "--person", "simulated-1", "--yes")
        yield row("`erase --person`")
        timed("delete", SET, "--yes")
        yield row("`delete`")
