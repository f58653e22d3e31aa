"""How far long work has come. The work reports here, which costs nothing unless someone watches.

The CLI and `judgeops.Client` watch, through `shown`. A server's requests and jobs do not.
"""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from html import escape
from typing import Any, Protocol, TypeVar

from judgeops.escaping import plain

Element = TypeVar("Element")

DELAY_SECONDS = 1.0
"""Work that ends sooner shows nothing."""
_REDRAW_SECONDS = 0.25


@dataclass(eq=False)
class Task:
    """Any thread may update it, as often as it likes."""

    label: str
    total: int | None = None
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    def advance(self, by: int = 1) -> None:
        self.done += by

    def update(self, done: int, total: int | None = None) -> None:
        self.done, self.total = done, self.total if total is None else total

    def line(self) -> str:
        seconds = time.monotonic() - self.started
        if not self.total:
            return f"{self.label}{f': {self.done:,}' if self.done else ''} ({_clock(seconds)})"
        counts = f"{self.label}: {self.done:,} of {self.total:,}"
        if not 0 < self.done < self.total:
            return counts
        return f"{counts} ({_clock(seconds * (self.total / self.done - 1))} left)"


@contextmanager
def task(label: str, total: int | None = None) -> Iterator[Task]:
    """A step of long work, such as "Pulling traces". Of nested steps, the innermost is shown."""
    step, watcher = Task(label, total), _watcher.get()
    if watcher is None:
        yield step
        return
    watcher.add(step)
    try:
        yield step
    finally:
        watcher.remove(step)


def counted(elements: Iterable[Element], label: str, total: int | None = None) -> Iterable[Element]:
    """The elements, as a task that lasts while they are gone through."""
    return elements if _watcher.get() is None else _counted(elements, label, total)


def _counted(elements: Iterable[Element], label: str, total: int | None) -> Iterator[Element]:
    with task(label, total) as step:
        for step.done, element in enumerate(elements):
            yield element


@contextmanager
def shown() -> Iterator[None]:
    """Show the tasks of this block: in a notebook, or on standard error if that is a terminal."""
    display = None if _watcher.get() else _display()
    if display is None:
        yield
        return
    watcher = _Watcher(display)
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
        watcher.close()


@contextmanager
def hidden() -> Iterator[None]:
    """Clear the display for this block, so that it can ask the user a question."""
    watcher = _watcher.get()
    if watcher is None:
        yield
        return
    with watcher.lock:
        watcher.display.clear()
        yield


class _Display(Protocol):
    def draw(self, step: Task) -> None: ...

    def clear(self) -> None: ...


class _Watcher:
    """Draws from a thread of its own, so that a step that only waits is seen to go on."""

    def __init__(self, display: _Display) -> None:
        self.display, self.lock = display, threading.RLock()
        self._tasks: list[Task] = []
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._redraw, daemon=True)

    def add(self, step: Task) -> None:
        with self.lock:
            self._tasks.append(step)
            if self._thread.ident is None:
                self._thread.start()

    def remove(self, step: Task) -> None:
        with self.lock:
            self._tasks.remove(step)
            if not self._tasks:
                self.display.clear()

    def close(self) -> None:
        with self.lock:
            self._closed.set()
            self.display.clear()

    def _redraw(self) -> None:
        while not self._closed.wait(_REDRAW_SECONDS):
            with self.lock:
                is_open = self._tasks and not self._closed.is_set()
                if is_open and time.monotonic() - self._tasks[0].started >= DELAY_SECONDS:
                    self.display.draw(self._tasks[-1])


_watcher: ContextVar[_Watcher | None] = ContextVar("watcher", default=None)


def _display() -> _Display | None:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _Notebook(ipython)
    return _Terminal() if sys.stderr and sys.stderr.isatty() else None


class _Terminal:
    def __init__(self) -> None:
        self._live: Any = None

    def draw(self, step: Task) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        if self._live is None:
            self._live = Live(
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
            )
            self._live.start()
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(step.total or None, step.done, width=20), Text(plain(step.line())))
        self._live.update(row, refresh=True)

    def clear(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None


class _Notebook:
    """One output that is rewritten in place, which needs no widgets."""

    def __init__(self, ipython: Any) -> None:
        self._handle, self._is_placed = ipython.display.DisplayHandle(), False

    def draw(self, step: Task) -> None:
        share = f' value="{step.done}" max="{step.total}"' if step.total else ""
        html = f"<label><progress{share}></progress> {escape(step.line())}</label>"
        show = self._handle.update if self._is_placed else self._handle.display
        show({"text/html": html, "text/plain": step.line()}, raw=True)
        self._is_placed = True

    def clear(self) -> None:
        if self._is_placed:
            self._handle.update({"text/html": "", "text/plain": ""}, raw=True)


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))
