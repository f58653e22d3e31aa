"""`judgeops report` and `judgeops judge compare`."""

from pathlib import Path
from typing import Any

import click

from judgeops.cli import root
from judgeops.cli.holdout import spend_try_option
from judgeops.cli.table_options import pairs, table_options

criterion_option = click.option(
    "--criterion", multiple=True, metavar="NAME", help="Only this criterion. Can be repeated."
)
by_option = click.option(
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
@by_option
@criterion_option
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


@root.judge.command()
@click.argument("source", metavar="SET")
@click.option(
    "--judge",
    multiple=True,
    required=True,
    metavar="NAME",
    help="The baseline, and again for the candidate. Alone: its last two versions.",
)
@by_option
@criterion_option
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
