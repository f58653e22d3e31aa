"""`judgeops backup` and `judgeops restore`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgeops.access import OPERATOR
from judgeops.cli.root import cli, json_option, open_workspace, print_json, say

if TYPE_CHECKING:
    from judgeops.backup import Copied


@cli.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def backup(file: Path, as_json: bool) -> None:
    """Write the whole database to one file, even while it serves.

    The file holds the holdout and every account, so keep it as safe as the database.

    \b
    Example: judgeops backup judgeops-2027-01.db
    """
    from judgeops.backup import back_up

    _show(back_up(open_workspace(), OPERATOR, file), "Backed up {} to {}.", as_json)


@cli.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@json_option
def restore(file: Path, as_json: bool) -> None:
    """Fill an empty database from a backup, on SQLite or PostgreSQL.

    \b
    Example: JUDGEOPS_DATABASE_URL=postgresql://... judgeops restore judgeops-2027-01.db
    """
    from judgeops import backup

    _show(backup.restore(open_workspace(), OPERATOR, file), "Restored {} from {}.", as_json)


def _show(copied: "Copied", sentence: str, as_json: bool) -> None:
    if as_json:
        print_json(copied)
        return
    main = ", ".join(f"{copied.rows[name]:,} {name}" for name in ("items", "labels", "verdicts"))
    say(sentence.format(f"{sum(copied.rows.values()):,} rows ({main})", copied.file))
