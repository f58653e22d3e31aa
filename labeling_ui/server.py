"""Serve the app with waitress."""

import logging
import socket
import sys
from functools import partial
from typing import Any, cast

from flask import Flask
from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher
from waitress.wasyncore import close_all

from judgeops import size_limits
from judgeops.accounts.address import server_settings
from judgeops.errors import InputError
from judgeops.workspace import Workspace
from labeling_ui.app import create_app

RATER_THREADS = 16
OTHER_THREADS = 8


class Server:
    """It listens from the moment it is made, and answers once it runs."""

    def __init__(self, workspace: Workspace, host: str, port: int) -> None:
        app = create_app(workspace)
        listener = _listen(host, port)
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._sockets: dict[int, Any] = {}
        server = create_server(
            app,
            self._sockets,
            sockets=[listener],
            threads=OTHER_THREADS,
            ident="judgeops",
            connection_limit=900,
            asyncore_use_poll=True,
            max_request_body_size=size_limits.UPLOAD_BYTES + size_limits.MIB,
            **_proxy_options(workspace),
        )
        self._server = cast("Any", server)
        self._server.channel_class = _Channel
        self._server.task_dispatcher = _Lanes(app, self._server.task_dispatcher)

    def run(self) -> None:
        # A thread that computes a report would otherwise hold up each step of a label for 5 ms.
        sys.setswitchinterval(0.0005)
        self._server.run()

    def stop(self) -> None:
        """End `run` from another thread."""
        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(partial(close_all, self._sockets))


class _Lanes:
    """Raters' requests have threads of their own, so they never queue behind slow pages."""

    def __init__(self, app: Flask, others: ThreadedTaskDispatcher) -> None:
        audiences = app.extensions["guard"].audiences
        self._paths = tuple(
            rule.rule.partition("<")[0]
            for rule in app.url_map.iter_rules()
            if audiences[rule.endpoint] in ("rater", "anyone")
            and not rule.rule.startswith("/sets/")
            and rule.rule != "/"
        )
        self._raters, self._others = ThreadedTaskDispatcher(), others
        self._raters.set_thread_count(RATER_THREADS)

    def add_task(self, channel: Any) -> None:
        path = getattr(channel.requests[0], "path", "")
        (self._raters if path.startswith(self._paths) else self._others).add_task(channel)

    def shutdown(self) -> None:
        self._raters.shutdown()
        self._others.shutdown()


class _Channel(HTTPChannel):
    def writable(self) -> bool:
        """While a thread sends a short answer itself, waitress's loop would spin and slow it."""
        if not 0 < self.total_outbufs_len < size_limits.MIB:
            return bool(super().writable())
        if free := self.outbuf_lock.acquire(blocking=False):
            self.outbuf_lock.release()
        return free


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another with --host or --port."
        ) from None


def _proxy_options(workspace: Workspace) -> dict[str, Any]:
    settings = server_settings(workspace.settings)
    options: dict[str, Any] = {"url_scheme": "https" if settings.secure else "http"}
    if settings.trusted_proxy:
        options["trusted_proxy"] = settings.trusted_proxy
        options["trusted_proxy_headers"] = {"x-forwarded-for"}
    return options
