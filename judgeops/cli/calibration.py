"""`judgeops report`, `judgeops check` and `judgeops judge compare`."""

from pathlib import Path
from typing import Any

import click

from judgeops.cli import root
from judgeops.cli.holdout import spend_try_option
from judgeops.cli.table_options import pairs, table_options

_criterion_option = click.option(
    "--criterion", multiple=True, metavar="NAME", help="Only this criterion. Can be repeated."
)
_by_option = click.option(
    "--by",
    multiple=True,
    metavar="FIELD",
    help="The field whose values are strata. Can be repeated.",
)
_split_option = click.option(
    "--split",
    type=click.Choice(["tune", "holdout", "all"], case_sensitive=False),
    help="The items to describe. On a stored set, tune never costs a try.",
)


@root.cli.command()
@click.argument("source")
@click.option(
    "--judge",
    multiple=True,
    metavar="NAME",
    help="A judge, NAME@VERSION, or a table's column of verdicts. Can be repeated.",
)
@_by_option
@_criterion_option
@_split_option
@click.option(
    "--mix",
    multiple=True,
    metavar="VALUE=SHARE",
    callback=lambda _, __, texts: pairs(texts, "short=0.3,long=0.7"),
    help="Also give the figures at these shares of the strata.",
)
@click.option(
    "--html",
    type=root.FILE,
    metavar="FILE",
    help="Also write one self-contained page.",
)
@spend_try_option
@table_options
@root.json_option
def report(
    source: str, html: Path | None, as_json: bool, table: dict[str, Any], **options: Any
) -> None:
    """Show how well each judge agrees with people, and where it does not.

    SOURCE is a table with a row per item, a set folder, or a stored set's name.

    \b
    Examples:
      judgeops report grades.csv --human human --judge judge --by task_type
      judgeops report support --split tune --html report.html
      judgeops report support --mix refund=0.7,billing=0.3
    """
    from judgeops._api import calibrate

    if html and html.exists() and Path(source).is_file() and html.samefile(source):
        raise click.BadParameter("this is the table being read.", param_hint="--html")
    result = calibrate(source, **options, **table)
    if html:
        from judgeops.render.html import report_page

        html.parent.mkdir(parents=True, exist_ok=True)
        html.write_text(report_page(result), encoding="utf-8", errors="replace")
    root.print_result(result, as_json)
    if html:
        root.say(f"Wrote {html}.", err=as_json)


@root.cli.command()
@click.argument("source")
@click.option(
    "--judge",
    multiple=True,
    metavar="NAME",
    help="The judge, NAME@VERSION, or a table's column of verdicts.",
)
@_by_option
@_criterion_option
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


@root.judge.command()
@click.argument("source", metavar="SET")
@click.option(
    "--judge",
    multiple=True,
    required=True,
    metavar="NAME",
    help="The baseline, and again for the candidate. Alone: its last two versions.",
)
@_by_option
@_criterion_option
@_split_option
@spend_try_option
@table_options
@root.json_option
def compare(source: str, as_json: bool, table: dict[str, Any], **options: Any) -> None:
    """Compare two judges on the same items: what was fixed and what broke.

    SET is a stored set's name, a set folder or a table.

    \b
    Examples:
      judgeops judge compare support --judge old --judge new
      judgeops judge compare support --judge grader --split tune
    """
    from judgeops._api import compare_judges

    root.print_result(compare_judges(source, **options, **table), as_json)
