"""`judgeops rename`."""

from typing import Any

import click

from judgeops.cli import params
from judgeops.cli.changes import change_options, confirm_change
from judgeops.cli.root import cli


@cli.command()
@params.set_argument
@click.argument("to", metavar="NAME")
@click.option("--judge", help="Rename this judge, and not the set.")
@change_options
def rename(set_name: str, **options: Any) -> None:
    """Rename a set or a judge. No figure, try or certificate changes.

    \b
    Example: judgeops rename grades support
             judgeops rename support careful --judge score_1
    """
    from judgeops.operations import renaming

    confirm_change(renaming.rename, set_name, **options)
