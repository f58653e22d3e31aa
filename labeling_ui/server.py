"""Serve the app with waitress."""

import logging
import socket
from typing import Any

from waitress.server import create_server

from judgeops import limits
from judgeops.accounts.address import server_settings
from judgeops.errors import InputError
from judgeops.workspace import Workspace
from labeling_ui.app import create_app

THREADS = 24


class Server:
    """It listens from the moment it is made, and answers once it runs."""

    def __init__(self, workspace: Workspace, host: str, port: int) -> None:
        app = create_app(workspace)
        listener = _listen(host, port)
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._server: Any = create_server(
            app,
            sockets=[listener],
            threads=THREADS,
            ident="judgeops",
            connection_limit=900,
            asyncore_use_poll=True,
            max_request_body_size=limits.UPLOAD_BYTES + limits.MIB,
            **_proxy_options(workspace),
        )

    def run(self) -> None:
        self._server.run()

    def stop(self) -> None:
        """End `run` from another thread."""
        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(
            lambda: self._server.asyncore.close_all(self._server._map)
        )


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
