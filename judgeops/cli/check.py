"""`judgeops check`."""

from pathlib import Path
from typing import Any

import click

from judgeops.cli import root
from judgeops.cli.holdout import spend_try_option
from judgeops.cli.report import by_option, criterion_option
from judgeops.cli.table_options import table_options


@root.cli.command()
@click.argument("source")
@click.option(
    "--judge",
    multiple=True,
    metavar="NAME",
    help="The judge, NAME@VERSION, or a table's column of verdicts.",
)
@by_option
@criterion_option
@click.option(
    "--run",
    type=click.Path(path_type=Path),
    metavar="OUTPUTS",
    help="Outputs about to be graded. If they are unlike the set's items, the answer is stale.",
)
@click.option("--renew", is_flag=True, help="Discard the certificate and decide again (lead).")
@spend_try_option
@table_options
@root.json_option
def check(source: str, as_json: bool, table: dict[str, Any], **options: Any) -> None:
    """Decide whether a judge is fit in every stratum.

    SOURCE is a table with a row per item, a set folder, or a stored set's name.
    Exits 0 for fit, 1 for unfit, 3 for undecided and 4 for stale.

    \b
    Examples:
      judgeops check grades.csv --human human --judge judge --by task_type
      judgeops check support --judge grader --run outputs.jsonl
    """
    from judgeops import _api

    result = _api.check(source, **options, **table)
    root.print_result(result, as_json)
    click.get_current_context().exit(root.EXIT_STATUS[result.status])
