"""`judgeops demo`."""

import threading

import click

from judgeops.access import OPERATOR
from judgeops.cli.root import cli, open_workspace, say
from judgeops.cli.serve import serve_forever


@cli.command()
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any free port]")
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

    serve_forever(workspace, port=port, ready=announce)
