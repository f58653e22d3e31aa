"""Asking before a command destroys or hides data, and `judgeops changes`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from judgeops.cli import params
from judgeops.cli.root import cli, open_client, print_result, say
from judgeops.errors import InputError

if TYPE_CHECKING:
    from judgeops.curation.results import Change
    from judgeops.operations import Operation

change_options = params.combined(
    click.option("--preview", is_flag=True, help="Only say what it would affect."),
    click.option("--yes", is_flag=True, help="Do not ask first."),
    params.json_option,
)
"""They are keywords of `confirm_change`."""


def confirm_change(
    operation: "Operation[Change]",
    /,
    *args: Any,
    preview: bool,
    yes: bool,
    as_json: bool,
    **fields: Any,
) -> None:
    """Say what the change affects, ask, and make exactly that change."""
    from judgeops.render import show

    client = open_client()
    if preview or yes:
        print_result(client.call(operation, *args, preview=preview, **fields), as_json)
        return
    proposed = client.call(operation, *args, preview=True, **fields)
    show(proposed, stderr=True)
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError("Nothing was changed. To go ahead, run it again with --yes.")
    if not click.confirm("Go ahead?", err=True):
        say("Nothing was changed.", err=True)
        raise click.Abort
    made = client.call(operation, *args, stamp=proposed.stamp, **fields)
    print_result(made, as_json, "Done.", *made.notes)


@cli.command()
@click.argument("set_name", metavar="[SET]", required=False)
@params.json_option
def changes(set_name: str | None, as_json: bool) -> None:
    """List what was undone, retired, erased, deleted, renamed or moved.

    \b
    Example: judgeops changes my-set
    """
    from judgeops.operations.changes import list_changes

    print_result(open_client().call(list_changes, set=set_name), as_json)
