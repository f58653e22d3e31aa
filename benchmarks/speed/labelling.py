"""How fast raters work in judgeops, beside Label Studio and Potato on the same simulated items.

Every tool runs as one process on its default storage, and raters sign in as a browser does.
judgeops commits each label to disk before it answers. A quick run leaves the peers out.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.harness import WORK, Row, median_seconds, scratch
from benchmarks.speed.labelling_peers import label_studio, potato
from benchmarks.speed.labelling_screen import Screen, measure_screen
from benchmarks.speed.labelling_tools import FAILURES, Cycle, Tool, own_server
from benchmarks.speed.labelling_transcripts import STEPS, write_transcripts
from benchmarks.speed.large_set import write_large_set

RATERS = 16
TEXT_BYTES = 1500

Start = Callable[[Path, Path], AbstractContextManager[Tool]]


@dataclass(frozen=True)
class Measured:
    screen: Screen
    cycle_seconds: float
    labels_per_second: float
    errors: int


def run(quick: bool) -> list[Row]:
    own = _measure(partial(own_server, drawn=10_000), 5 if quick else 10)
    studio = None if quick else _measure(label_studio, 20)
    spud = None if quick else _measure(potato, 10)
    return [
        *_beside_peers(own, studio, spud),
        _long_transcript(),
        *_large_import(quick),
        _flatness(quick),
    ]


def _beside_peers(own: Measured, studio: Measured | None, spud: Measured | None) -> Iterator[Row]:
    def peers(figure: Callable[[Measured], str]) -> str:
        named = (("Label Studio", studio), ("Potato", spud))
        return "; ".join(f"{name} {figure(peer)}" for name, peer in named if peer)

    def row(work: str, figure: Callable[[Measured], str], target: str, met: bool | None) -> Row:
        return Row(work, figure(own), peers(figure), target, met)

    key = own.screen.key_seconds
    yield row(
        "Key press to next item, painted",
        lambda each: _ms(each.screen.key_seconds),
        "one frame at 60 Hz; 10 times Label Studio",
        key < 1 / 60 and (not studio or studio.screen.key_seconds >= 10 * key),
    )
    yield row(
        "First labelling page",
        lambda each: f"{each.screen.page_bytes / 1000:,.0f} KB",
        "under 100 KB",
        own.screen.page_bytes < 100_000,
    )
    yield row(
        "Submit and fetch the next, 10,000 items",
        lambda each: _ms(each.cycle_seconds),
        "5 times Potato",
        spud.cycle_seconds >= 5 * own.cycle_seconds if spud else None,
    )
    yield row(
        f"Labels a second, {RATERS} raters",
        lambda each: f"{each.labels_per_second:.1f}, {each.errors} errors",
        "10 times Potato, no errors",
        own.labels_per_second >= 10 * spud.labels_per_second and not own.errors if spud else None,
    )


def _long_transcript() -> Row:
    with scratch() as folder:
        source = write_transcripts(folder / "transcripts", 12)
        with own_server(source, folder, drawn=12) as tool:
            seconds = measure_screen(tool, 9).key_seconds
    work = f"Key press to a transcript of {STEPS} steps and 1 MB, painted"
    return Row(work, _ms(seconds), "", "under 100 ms", seconds < 0.1)


def _large_import(quick: bool) -> Iterator[Row]:
    size = 10_000 if quick else 100_000
    with _started(partial(own_server, drawn=2000), size, TEXT_BYTES) as tool:
        seconds, cycle = tool.import_seconds, _cycle_seconds(tool)
    imported = cycled = ""
    met = None
    if not quick:
        with _started(label_studio, size, TEXT_BYTES) as peer:
            imported = f"Label Studio {peer.import_seconds:.1f} s"
            cycled = f"Label Studio {_ms(_cycle_seconds(peer))}"
            met = peer.import_seconds >= 3 * seconds
    yield Row(f"Import {size:,} items", f"{seconds:.1f} s", imported, "3 times Label Studio", met)
    work = f"Submit and fetch the next, on those {size:,} items"
    yield Row(work, _ms(cycle), cycled, "under 10 ms", cycle < 0.01)


def _flatness(quick: bool) -> Row:
    sizes = (1000, 100_000) if quick else (1000, 100_000, 1_000_000)
    times = []
    for size in sizes:
        with _started(partial(own_server, drawn=min(size, 10_000)), size, 120) as tool:
            times.append(_cycle_seconds(tool))
    work = f"The same with {' / '.join(f'{size:,}' for size in sizes)} short items"
    measured = " / ".join(map(_ms, times))
    return Row(work, measured, "", "flat: within 25%", max(times) < 1.25 * times[0])


@contextmanager
def _started(start: Start, size: int, text_bytes: int) -> Iterator[Tool]:
    """Every tool gets the items alone."""
    whole = write_large_set(WORK / "labelling" / f"{size}x{text_bytes}", size, 0, text_bytes)
    (whole / "verdicts.csv").unlink(missing_ok=True)
    with scratch() as folder, start(whole, folder) as tool:
        yield tool


def _measure(start: Start, seconds: float) -> Measured:
    with _started(start, 10_000, TEXT_BYTES) as tool:
        screen, cycle = measure_screen(tool, 15), _cycle_seconds(tool)
        cycles = [tool.begin(tool.sign_in()) for _ in range(RATERS)]
        started = time.perf_counter()
        with ThreadPoolExecutor(RATERS) as threads:
            counts = list(threads.map(partial(_without_pause, until=started + seconds), cycles))
        labels, errors = map(sum, zip(*counts, strict=True))
        return Measured(screen, cycle, labels / (time.perf_counter() - started), errors)


def _cycle_seconds(tool: Tool) -> float:
    """The median over about three seconds, after a warm-up."""
    cycle = tool.begin(tool.sign_in())
    return median_seconds(cycle, min(max(round(3 / median_seconds(cycle, 10)), 20), 500))


def _without_pause(cycle: Cycle, until: float) -> tuple[int, int]:
    labels = errors = 0
    while time.perf_counter() < until and labels < 500:
        try:
            cycle()
            labels += 1
        except FAILURES:
            errors += 1
    return labels, errors


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms"
