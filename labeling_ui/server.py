"""Build the web app from its features, and serve it with waitress."""

import importlib
import logging
import pkgutil
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from types import ModuleType
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Blueprint, Flask, Response
from waitress.server import BaseWSGIServer, MultiSocketServer, create_server

import labeling_ui
from judgeops import size_limits
from judgeops.accounts.address import server_settings
from judgeops.deadlines import run_into
from judgeops.errors import InputError
from judgeops.workspace import Workspace
from labeling_ui import problems, templating
from labeling_ui.compression import compress_asset
from labeling_ui.guard import Guard
from labeling_ui.routing import TextConverter

RATER_THREADS = 16
REPORT_THREADS = 8
WAITING_REQUESTS = 104
"""Each request that waits for a report thread occupies one of waitress's threads."""


def create_app(workspace: Workspace) -> Flask:
    """Each module of a feature may define blueprints, a list of `LINKS` and `metrics()`."""
    app = Flask("labeling_ui")
    app.config["PROVIDE_AUTOMATIC_OPTIONS"] = False
    app.url_map.converters["default"] = TextConverter
    modules = list(_feature_modules())
    values = (value for module in modules for value in vars(module).values())
    for blueprint in dict.fromkeys(value for value in values if isinstance(value, Blueprint)):
        app.register_blueprint(blueprint)
    app.extensions["workspace"] = workspace
    app.extensions["metrics"] = [module.metrics for module in modules if hasattr(module, "metrics")]
    templating.install(app, [link for module in modules for link in getattr(module, "LINKS", ())])
    Guard(app, workspace)
    app.after_request(compress_asset)
    app.register_error_handler(Exception, problems.answer)
    return app


def _feature_modules() -> Iterator[ModuleType]:
    for package in pkgutil.iter_modules(labeling_ui.__path__, "labeling_ui."):
        if package.ispkg:
            folder = importlib.import_module(package.name).__path__
            for module in pkgutil.iter_modules(folder, f"{package.name}."):
                yield importlib.import_module(module.name)


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket and its URL."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another with --host or --port."
        ) from None
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    if ":" in address:
        address = f"[{address}]"
    return listener, f"http://{address}:{listener.getsockname()[1]}"


def make_server(
    workspace: Workspace, listener: socket.socket, **options: Any
) -> BaseWSGIServer | MultiSocketServer:
    """Its `run` answers requests until the process is interrupted. `options` go to waitress."""
    settings = server_settings(workspace.settings)
    if settings.trusted_proxy:
        options["trusted_proxy"] = settings.trusted_proxy
        options["trusted_proxy_headers"] = {"x-forwarded-for"}
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    return create_server(
        _RatersFirst(create_app(workspace)),
        sockets=[listener],
        threads=RATER_THREADS + REPORT_THREADS + WAITING_REQUESTS,
        ident="judgeops",
        url_scheme="https" if settings.secure else "http",
        connection_limit=900,
        asyncore_use_poll=True,
        max_request_body_size=size_limits.UPLOAD_BYTES + size_limits.MIB,
        **options,
    )


class _RatersFirst:
    """WSGI middleware that keeps threads free for raters, however many reports are requested.

    Other requests share a small pool of threads, which also bounds the memory that reports take.
    """

    def __init__(self, app: Flask) -> None:
        audiences = app.extensions["guard"].audiences
        self._app = app
        self._rater_paths = tuple(
            rule.rule.partition("<")[0]
            for rule in app.url_map.iter_rules()
            if audiences[rule.endpoint] in ("rater", "anyone")
            and not rule.rule.startswith("/sets/")
            and rule.rule != "/"
        )
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        for _ in range(REPORT_THREADS):  # a ThreadPoolExecutor would delay the exit on SIGTERM
            threading.Thread(target=_work, args=(self._jobs,), daemon=True).start()
        self._places = threading.Semaphore(REPORT_THREADS + WAITING_REQUESTS)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"].startswith(self._rater_paths):
            return self._app(environ, start_response)
        if not self._places.acquire(blocking=False):
            body = '{"error": "The server is busy. Try again in a moment."}'
            busy = Response(body, 503, {"Retry-After": "2"}, mimetype="application/json")
            return busy(environ, start_response)
        response: Future[Iterable[bytes]] = Future()
        self._jobs.put(partial(run_into, response, partial(self._app, environ, start_response)))
        try:
            return response.result()
        finally:
            self._places.release()


def _work(jobs: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        jobs.get()()
