"""Requests to a source, with deadlines and retries.

No error quotes a reply or the HTTP library, since either could hold the key or a user's text.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

import httpx
import tenacity

from judgeops import size_limits
from judgeops.deadlines import Connection, Reply, backoff
from judgeops.errors import InputError, UnavailableError, quoted
from judgeops.judges.providers.http import MAX_WAIT, retry_after
from judgeops.pulling.sources import Source

MAX_REPLY_BYTES = 32 * size_limits.MIB

Query = Mapping[str, Any]


class SourceError(UnavailableError):
    """A source could not be read. The message is safe to store."""

    def __init__(self, source: str, problem: str, status: int | None = None) -> None:
        super().__init__(f"Nothing was pulled from {quoted(source)}: {problem}")
        self.status = status


class TooLargeError(SourceError):
    """A reply was beyond MAX_REPLY_BYTES."""


class _TransientError(SourceError):
    """Trying again may help: after `wait` seconds, if the server says so."""

    wait: float | None = None


class SourceApi(AbstractContextManager["SourceApi"]):
    def __init__(self, name: str, source: Source) -> None:
        self.name, self.source = name, source
        try:
            self._headers = {"accept": "application/json"} | source.authorization()
        except InputError as error:
            raise SourceError(name, f"{error.problem[:1].lower()}{error.problem[1:]}") from None
        self._connection = Connection(httpx.create_ssl_context())

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def get(self, path: str, query: Query) -> Any:
        return self._with_retries("GET", path, query, None)

    def post(self, path: str, body: Query) -> Any:
        return self._with_retries("POST", path, {}, json.dumps(body).encode())

    def pages(
        self, path: str, query: Query, cursor_in: Callable[[Any], str | None]
    ) -> Iterator[list[Any]]:
        """The `data` of each page. Only a missing cursor ends them: an empty page does not."""
        cursor, used = None, set[object]()
        while True:
            page = self.get(path, {**query, "cursor": cursor})
            yield page["data"]
            if not (cursor := cursor_in(page)):
                return
            self.require_progress(cursor, used)

    def require_progress(self, cursor: object, used: set[object]) -> None:
        if cursor in used:
            raise SourceError(self.name, "it sends the same page again and again.")
        used.add(cursor)

    def _with_retries(self, method: str, path: str, query: Query, content: bytes | None) -> Any:
        def wait(state: tenacity.RetryCallState) -> float:
            asked = getattr(state.outcome and state.outcome.exception(), "wait", None)
            return asked or backoff(self.source.backoff)(state)

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_TransientError),
            stop=tenacity.stop_after_attempt(1 + self.source.retries),
            wait=wait,
            reraise=True,
        )(self._request, method, path, query, content)

    def _request(self, method: str, path: str, query: Query, content: bytes | None) -> Any:
        headers = self._headers | ({"content-type": "application/json"} if content else {})
        given = {name: value for name, value in query.items() if value is not None}
        seconds = self.source.timeout
        try:
            base = httpx.URL(self.source.url)
            url = base.copy_with(path=base.path.rstrip("/") + path).copy_merge_params(given)
            reply = self._connection.send(
                method, url, content, headers, seconds=seconds, largest=MAX_REPLY_BYTES
            )
        except httpx.InvalidURL:
            raise SourceError(self.name, "its url is not valid.") from None
        except httpx.TimeoutException:
            raise _TransientError(self.name, f"it gave no reply within {seconds:g} s.") from None
        except httpx.RequestError as error:
            problem = "the connection failed. Check that the server is up, and the source's url."
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                problem = "its certificate is not trusted. Name the authority's in SSL_CERT_FILE."
            raise _TransientError(self.name, problem) from None
        if not httpx.codes.is_success(reply.status):
            raise self._refusal(reply)
        if reply.content is None:
            raise TooLargeError(self.name, "a reply is too large. Lower the source's page_size.")
        try:
            return json.loads(reply.content)
        except (ValueError, RecursionError):
            raise _TransientError(
                self.name, "its reply is not JSON. Check that url is the server's own address."
            ) from None

    def _refusal(self, reply: Reply) -> SourceError:
        status, variable = reply.status, self.source.key_env
        if status in (408, 429) or status >= 500:
            why = "it is limiting the rate of requests" if status == 429 else "its server failed"
            error = _TransientError(self.name, f"{why} (HTTP {status}). Try again later.", status)
            error.wait = retry_after(reply.headers)
            if (error.wait or 0) <= MAX_WAIT:
                return error
            problem = f"{why} (HTTP {status}), and asks for a wait of {error.wait:,.0f} s."
        elif status in (401, 403) and variable:
            problem = f"it refused the key (HTTP {status}). Put a valid one in {variable}."
        elif status in (401, 403):
            problem = f"it asks for a key (HTTP {status}). Name the key's variable in key_env."
        elif 300 <= status < 400:
            problem = "it redirects, and a key is never forwarded. Put the final address in url."
        else:
            problem = f"it answered HTTP {status}. Check the source's api, url and project."
        return SourceError(self.name, problem, status)
