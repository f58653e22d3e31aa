"""`judgeops backup` and `judgeops restore`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgeops.access import OPERATOR
from judgeops.cli.root import EXISTING_FILE, FILE, cli, json_option, open_workspace, print_result

if TYPE_CHECKING:
    from judgeops.backup import Copied


@cli.command()
@click.argument("file", type=FILE)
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
@click.argument("file", type=EXISTING_FILE)
@json_option
def restore(file: Path, as_json: bool) -> None:
    """Fill an empty database from a backup, on SQLite or PostgreSQL.

    \b
    Example: JUDGEOPS_DATABASE_URL=postgresql://... judgeops restore judgeops-2027-01.db
    """
    from judgeops import backup

    _show(backup.restore(open_workspace(), OPERATOR, file), "Restored {} from {}.", as_json)


def _show(copied: "Copied", sentence: str, as_json: bool) -> None:
    main = ", ".join(f"{copied.rows[name]:,} {name}" for name in ("items", "labels", "verdicts"))
    rows = f"{sum(copied.rows.values()):,} rows ({main})"
    print_result(copied, as_json, sentence.format(rows, copied.file))
