"""`judgeops serve`."""

import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from judgeops.cli.root import cli, open_workspace, say

if TYPE_CHECKING:
    from judgeops.workspace import Workspace


@cli.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes any free port.",
)
def serve(host: str, port: int) -> None:
    """Serve the pages and the API, and run the drift schedules.

    \b
    Example:
      judgeops invite lead --role lead
      judgeops serve
    """
    from judgeops.access import OPERATOR
    from judgeops.accounts.people import list_people

    workspace = open_workspace(despite_url=True)

    def announce(url: str) -> None:
        say(f"Serving on {url}")
        if not list_people(workspace, OPERATOR).people:
            say("Nobody can sign in yet. Get a link with: judgeops invite NAME --role lead")

    serve_forever(workspace, host=host, port=port, ready=announce)


def serve_forever(
    workspace: "Workspace",
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    ready: Callable[[str], None] | None = None,
) -> None:
    """Serve until interrupted or terminated. `ready` gets the address once it listens."""
    from judgeops.accounts.address import remember_address
    from judgeops.jobs.worker import start_in_background
    from labeling_ui.server import listen, make_server

    listener, url = listen(host, port)
    with listener, suppress(KeyboardInterrupt), ExitStack() as stack:
        server = make_server(workspace, listener)
        remember_address(workspace.settings, url)
        # A thread that computes a report would otherwise delay each step of a label by 5 ms.
        sys.setswitchinterval(0.0005)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(start_in_background(workspace).stop)
        if ready:
            ready(url)
        server.run()
