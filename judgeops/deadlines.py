"""Calls with an overall deadline, and the wait before one is tried again.

httpx's timeouts apply to each read, so a server that sends slowly could hold a call for ever.
"""

import logging
import socket
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from ssl import SSLContext
from typing import Any, TypeVar

import httpx
import tenacity

CONNECT_SECONDS = 10
_MAX_BACKOFF_SECONDS = 8

_REQUEST_THREAD = "judgeops-request"

# httpx logs each request's URL, and a webhook's URL is a secret. Other callers' records pass.
logging.getLogger("httpx").addFilter(lambda record: record.threadName != _REQUEST_THREAD)

Returned = TypeVar("Returned")


def within(seconds: float, work: Callable[[], Returned], thread: str | None = None) -> Returned:
    """Return or raise what `work` does, or raise TimeoutError. Python cannot interrupt a thread,
    so late work is abandoned in a daemon thread, which is named `thread`."""
    outcome: Future[Returned] = Future()
    threading.Thread(target=run_into, args=(outcome, work), name=thread, daemon=True).start()
    try:
        return outcome.result(timeout=seconds)
    finally:
        del outcome  # an error's traceback would otherwise form a reference cycle with this frame


def run_into(outcome: Future[Returned], work: Callable[[], Returned]) -> None:
    """Call `work`, and put its result or its error in `outcome`."""
    try:
        outcome.set_result(work())
    except BaseException as error:
        outcome.set_exception(error)
        del outcome  # as in `within`


def backoff(first: float) -> Callable[[tenacity.RetryCallState], float]:
    """Waits that double from `first` seconds, with jitter."""
    doubling = tenacity.wait_exponential(first, max(_MAX_BACKOFF_SECONDS, first))
    return doubling + tenacity.wait_random(0, first / 2)


@dataclass(frozen=True, slots=True)
class Reply:
    """`content` is None if the body was larger than the caller would read."""

    status: int
    headers: httpx.Headers
    content: bytes | None


class Connection(AbstractContextManager["Connection"]):
    """Makes one request at a time, keeps its socket between them, and follows no redirect."""

    def __init__(self, verify: SSLContext | bool = True) -> None:
        self._client = httpx.Client(verify=verify, follow_redirects=False)
        self._socket: socket.socket | None = None

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._shut_down()
        self._client.close()

    def post(
        self,
        url: httpx.URL | str,
        content: bytes,
        headers: Mapping[str, str],
        *,
        seconds: float,
        largest: int = 0,
    ) -> Reply:
        return self.send("POST", url, content, headers, seconds=seconds, largest=largest)

    def send(
        self,
        method: str,
        url: httpx.URL | str,
        content: bytes | None,
        headers: Mapping[str, str],
        *,
        seconds: float,
        largest: int = 0,
    ) -> Reply:
        """Read a body of up to `largest` bytes; with 0, only the status and the headers.

        `seconds` covers all from the name lookup to the last byte. Raises httpx's errors, and its
        `TimeoutException` at the deadline.
        """
        deadline = time.monotonic() + seconds

        def note_socket(event: str, info: Mapping[str, Any]) -> None:
            if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
                if time.monotonic() > deadline:
                    info["return_value"].close()
                    raise TimeoutError
                self._socket = info["return_value"].get_extra_info("socket")

        def exchange() -> Reply:
            with self._client.stream(
                method,
                url,
                content=content,
                headers=headers,
                timeout=httpx.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS)),
                extensions={"trace": note_socket},
            ) as response:
                reply = Reply(response.status_code, response.headers, _body(response, largest))
            # The stream refers back to the response. That cycle would keep the request's body in
            # memory until the next garbage collection.
            response.stream = httpx.ByteStream(b"")
            return reply

        try:
            return within(seconds, exchange, _REQUEST_THREAD)
        except TimeoutError:
            self._shut_down()
            raise httpx.ReadTimeout(f"no whole reply within {seconds:g} s") from None

    def _shut_down(self) -> None:
        """Unlike closing a socket, this wakes a thread that is reading from it."""
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)


def _body(response: httpx.Response, largest: int) -> bytes | None:
    if not largest:
        return None
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > largest:
            return None
    return bytes(content)
