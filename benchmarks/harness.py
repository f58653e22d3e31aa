"""What the benchmarks share: the public sets' folder, result rows, timers and peers."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "benchmarks" / ".work"
PUBLIC_SETS = (ROOT / (os.environ.get("JUDGEOPS_PUBLIC_SETS") or "public-sets")).resolve()
PUBLIC_SETS_ABSENT = f"the public sets are not in {PUBLIC_SETS}: run `python3 scripts/run.py sets`"
ANSWERED = (0, 1, 3, 4)
"""The exit statuses of a command that did its work."""


@dataclass(frozen=True)
class Row:
    """One measurement. `met` is None where there is no target."""

    work: str
    measured: str
    baseline: str = ""
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Finished:
    seconds: float
    megabytes: float
    cpu_seconds: float


def median_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def judgeops(*args: object, env: Mapping[str, str] | None = None) -> Finished:
    """Run a command as a whole process, and measure its time and peak memory."""
    command = [sys.executable, "-m", "judgeops", *map(str, args)]
    done = subprocess.run(
        [sys.executable, "-I", Path(__file__).with_name("harness_timer.py"), *command],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        check=True,
    )
    status, seconds, kilobytes, cpu_seconds = map(float, done.stdout.split())
    if status not in ANSWERED or "Traceback" in done.stderr:  # a crash has the status 1 too
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    return Finished(seconds, kilobytes / 1024, cpu_seconds)


def environment(home: Path, database_url: str = "") -> dict[str, str]:
    """The variables that keep a command away from the user's own database and server."""
    return {"JUDGEOPS_HOME": str(home), "JUDGEOPS_DATABASE_URL": database_url, "JUDGEOPS_URL": ""}


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder on the repository's disk, since the system's own may be in memory."""
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        yield Path(folder)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def peer_environment(name: str, packages: Sequence[str], python: str = sys.executable) -> Path:
    """The `bin` folder of a peer's own environment, which is installed on first use."""
    folder = WORK / "peers" / name
    done = folder / "installed"
    if not done.exists():
        subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
        subprocess.run(
            [folder / "bin" / "python", "-m", "pip", "install", "-q", *packages], check=True
        )
        done.touch()
    return folder / "bin"
