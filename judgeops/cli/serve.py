"""`judgeops serve`, `worker` and `demo`, which run until they are stopped."""

import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from judgeops.access import OPERATOR
from judgeops.cli.root import cli, open_workspace, say

if TYPE_CHECKING:
    from judgeops.workspace import Workspace

_PORT = click.IntRange(0, 65535)


@cli.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=_PORT, default=8000, show_default=True, help="0 takes any free port.")
def serve(host: str, port: int) -> None:
    """Serve the pages and the API, and run the drift schedules.

    \b
    Example:
      judgeops invite lead --role lead
      judgeops serve
    """
    from judgeops.accounts.people import list_people

    workspace = open_workspace(despite_url=True)

    def announce(url: str) -> None:
        say(f"Serving on {url}")
        if not list_people(workspace, OPERATOR).people:
            say("Nobody can sign in yet. Get a link with: judgeops invite NAME --role lead")

    _serve(workspace, host, port, announce)


@cli.command()
def worker() -> None:
    """Run scheduled checks, alerts and queued judge runs, with no pages.

    `judgeops serve` does this too. Workers on other machines need PostgreSQL
    and the same config.toml.

    \b
    Example:
      JUDGEOPS_DATABASE_URL=postgresql://HOST/judgeops judgeops worker
    """
    from judgeops.jobs.worker import Worker

    workspace = open_workspace(despite_url=True)
    place = "SQLite" if workspace.db.is_sqlite else "PostgreSQL"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        say(f"Working on {place}. Stop with Ctrl-C.")
        Worker(workspace).run()


@cli.command()
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.option("--port", type=_PORT, default=0, help="[default: any free port]")
@click.option("--load-only", is_flag=True, help="Store the bundled set, and stop.")
def demo(no_browser: bool, port: int, load_only: bool) -> None:
    """Try judgeops on a bundled set. It needs no key, model or network.

    It stores the set in JUDGEOPS_HOME, prints its report, and serves the report, a labelling page
    and a caught model upgrade on 127.0.0.1.

    \b
    Example: judgeops demo --no-browser --port 8000
    """
    import webbrowser

    from judgeops.accounts.people import invite
    from judgeops.demo import JUDGE, SET, UPGRADED_SET, load_set, stage
    from judgeops.holdout.report import report_set
    from judgeops.render import show

    workspace = open_workspace(despite_url=True)
    load_set(workspace)
    if load_only:
        say(f"The set {SET} is stored in {workspace.settings.home}.")
        return
    stage(workspace)
    show(report_set(workspace, OPERATOR, SET))

    def announce(url: str) -> None:
        link = f"{url}{invite(workspace, OPERATOR, 'demo', 'lead').path}?next=/sets/{SET}"
        say(f"\nSign in, and see this report: {link}")
        say(f"Label items, which changes it: {url}/rate")
        say(f"See a model upgrade caught: {url}/sets/{UPGRADED_SET}/drift/{JUDGE}")
        say("Press Ctrl-C to stop.")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    _serve(workspace, "127.0.0.1", port, announce)


def _serve(workspace: "Workspace", host: str, port: int, ready: Callable[[str], None]) -> None:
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
        ready(url)
        server.run()
