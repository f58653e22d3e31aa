"""The operator's commands, which work only on the local database: serving, accounts and backups."""

import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgeops.access import OPERATOR, ROLES, Role
from judgeops.cli import params
from judgeops.cli.root import cli, open_workspace, print_result, say

if TYPE_CHECKING:
    from judgeops.backup import Copied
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
        say(f"Improve its unfit judge, and certify that: {url}/sets/{SET}/improve")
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


@cli.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), help="Required for a new person.")
@click.option("--days", type=float, default=7, show_default=True, help="How long the link lasts.")
@params.json_option
def invite(name: str, role: Role | None, days: float, as_json: bool) -> None:
    """Print a single-use sign-in link. It replaces the person's unused one, and keeps their role.

    \b
    Example:
      judgeops invite rater-1 --role rater
    """
    from judgeops.accounts import people

    invitation = people.invite(open_workspace(), OPERATOR, name, role, days)
    if not as_json:
        person, until = f"{invitation.name} as a {invitation.role}", invitation.expires
        say(f"This link signs in {person}, once, until {until:%Y-%m-%d %H:%M} UTC:", err=True)
    print_result(invitation, as_json, invitation.url)


@cli.group("people")
def people_group() -> None:
    """List people, change their roles and disable them."""


@people_group.command("list")
@params.json_option
def list_people(as_json: bool) -> None:
    """List everyone who has been invited.

    \b
    Example:
      judgeops people list
    """
    from judgeops.accounts import people

    everyone = people.list_people(open_workspace(), OPERATOR)
    lines = [
        f"{person.role:<10} {person.name}{' (disabled)' if person.disabled else ''}"
        f"{' (withdrawn)' if person.withdrawn else ''}"
        for person in everyone.people
    ]
    print_result(everyone, as_json, *lines or ["Nobody yet. Add someone with `judgeops invite`."])


@people_group.command("change")
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), help="Their new role.")
@click.option(
    "--disable/--enable",
    default=None,
    help="Disabling ends their sessions, links and tokens, and keeps their labels.",
)
def change_person(name: str, role: Role | None, disable: bool | None) -> None:
    """Change a person's role, or disable or enable them.

    \b
    Example:
      judgeops people change rater-1 --disable
    """
    from judgeops.accounts import people

    if role is None and disable is None:
        raise click.UsageError("Give --role, --disable or --enable.")
    people.change_person(open_workspace(), OPERATOR, name, role=role, disabled=disable)
    say(f"Changed {name}.")


@cli.group()
def token() -> None:
    """Create, list and revoke API tokens."""


@token.command("create")
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), help="Required for a new name.")
@click.option("--label", default="", help="What the token is for.")
@params.json_option
def create_token(name: str, role: Role | None, label: str, as_json: bool) -> None:
    """Print a new API token, which acts as NAME. It is shown only once.

    \b
    Example:
      judgeops token create ci --role developer
    """
    from judgeops.accounts import people

    created = people.create_token(open_workspace(), OPERATOR, name, role, label)
    if not as_json:
        say(f"Token {created.id} acts as {created.name}, a {created.role}:", err=True)
    print_result(created, as_json, created.token)


@token.command("list")
@params.json_option
def list_tokens(as_json: bool) -> None:
    """List the API tokens by id.

    \b
    Example:
      judgeops token list
    """
    from judgeops.accounts import people

    listing = people.list_tokens(open_workspace(), OPERATOR)
    lines = [
        f"{entry.id}  {entry.created:%Y-%m-%d}  {entry.role:<10} {entry.name}  {entry.label}"
        for entry in listing.tokens
    ]
    print_result(
        listing, as_json, *lines or ["No tokens yet. Add one with `judgeops token create`."]
    )


@token.command("revoke")
@click.argument("token_id", metavar="ID")
def revoke_token(token_id: str) -> None:
    """Revoke an API token at once. `judgeops token list` shows the ids.

    \b
    Example:
      judgeops token revoke 3f9c2a7b41d0
    """
    from judgeops.accounts import people

    people.revoke_token(open_workspace(), OPERATOR, token_id)
    say(f"Revoked {token_id}.")


@cli.command()
@click.argument("file", type=params.FILE)
@params.json_option
def backup(file: Path, as_json: bool) -> None:
    """Write the whole database to one file, even while it serves.

    The file holds the holdout and every account, so keep it as safe as the database.

    \b
    Example: judgeops backup judgeops-2027-01.db
    """
    from judgeops.backup import back_up

    _print_copied(back_up(open_workspace(), OPERATOR, file), "Backed up {} to {}.", as_json)


@cli.command()
@click.argument("file", type=params.EXISTING_FILE)
@params.json_option
def restore(file: Path, as_json: bool) -> None:
    """Fill an empty database from a backup, on SQLite or PostgreSQL.

    \b
    Example: JUDGEOPS_DATABASE_URL=postgresql://... judgeops restore judgeops-2027-01.db
    """
    from judgeops import backup

    _print_copied(backup.restore(open_workspace(), OPERATOR, file), "Restored {} from {}.", as_json)


def _print_copied(copied: "Copied", sentence: str, as_json: bool) -> None:
    main = ", ".join(f"{copied.rows[name]:,} {name}" for name in ("items", "labels", "verdicts"))
    rows = f"{sum(copied.rows.values()):,} rows ({main})"
    print_result(copied, as_json, sentence.format(rows, copied.file))
