"""`judgeops report`, `check`, `judge compare` and `holdout`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from judgeops.cli import params
from judgeops.cli.changes import change_options, confirm_change
from judgeops.cli.root import cli, exit_as, judge_group, open_client, print_result, say

_mix = partial(params.pairs, example="short=0.3,long=0.7")
_scope_options = params.combined(
    params.repeatable("--by", "FIELD", "The field whose values are strata. Can be repeated."),
    params.repeatable("--criterion", "NAME", "Only this criterion. Can be repeated."),
)
_split_option = click.option(
    "--split",
    type=click.Choice(["tune", "holdout", "all"], case_sensitive=False),
    help="The items to describe. On a stored set, tune never costs a try.",
)


@cli.command()
@click.argument("source")
@params.repeatable(
    "--judge", "NAME", "A judge, NAME@VERSION, or a table's column of verdicts. Can be repeated."
)
@_scope_options
@_split_option
@params.repeatable(
    "--mix", "VALUE=SHARE", "Also give the figures at these shares of the strata.", _mix
)
@click.option(
    "--html", type=params.FILE, metavar="FILE", help="Also write one self-contained page."
)
@click.option("--detail", is_flag=True, help="Print every table, with a row for every stratum.")
@params.spend_try_option
@params.table_options
@params.json_option
def report(source: str, html: Path | None, as_json: bool, detail: bool, **options: Any) -> None:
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
    result = calibrate(source, **options)
    if html:
        from judgeops.operations.holdout import get_standings
        from judgeops.render.html import report_page

        is_stored = result.source == "store"
        standings = open_client().call(get_standings, result.set).judges if is_stored else []
        html.parent.mkdir(parents=True, exist_ok=True)
        html.write_text(report_page(result, standings), encoding="utf-8", errors="replace")
    print_result(result, as_json, in_full=detail or options["epsilon"] is not None)
    if html:
        say(f"Wrote {html}.", err=as_json)


@cli.command()
@click.argument("source")
@params.repeatable("--judge", "NAME", "The judge, NAME@VERSION, or a table's column of verdicts.")
@_scope_options
@click.option(
    "--scope",
    type=click.Choice(["strata", "overall"], case_sensitive=False),
    help="Where the limits must hold: in every stratum (the default, unless set.toml states "
    "another), or over all items with no stratum shown to be beyond one.",
)
@click.option(
    "--run",
    type=click.Path(path_type=Path),
    metavar="OUTPUTS",
    help="Outputs about to be graded. If they are unlike the set's items, the answer is stale.",
)
@click.option("--renew", is_flag=True, help="Discard the certificate and decide again (lead).")
@click.option("--detail", is_flag=True, help="Print every limit, reason and note.")
@params.spend_try_option
@params.table_options
@params.json_option
def check(source: str, as_json: bool, detail: bool, **options: Any) -> None:
    """Decide whether a judge is fit, in every stratum or over all items.

    SOURCE is a table with a row per item, a set folder, or a stored set's name.
    Exits 0 for fit, 1 for unfit, 3 for undecided and 4 for stale.

    \b
    Examples:
      judgeops check grades.csv --human human --judge judge --by task_type
      judgeops check support --judge grader --scope overall
      judgeops check support --judge grader --run outputs.jsonl
    """
    from judgeops import _api

    result = _api.check(source, **options)
    print_result(result, as_json, in_full=detail)
    exit_as(result.status)


@judge_group.command()
@click.argument("source", metavar="SET")
@click.option(
    "--judge",
    multiple=True,
    required=True,
    metavar="NAME",
    help="The baseline, and again for the candidate. Alone: its last two versions.",
)
@_scope_options
@_split_option
@params.spend_try_option
@params.table_options
@params.json_option
def compare(source: str, as_json: bool, **options: Any) -> None:
    """Compare two judges on the same items: what was fixed and what broke.

    SET is a stored set's name, a set folder or a table.

    \b
    Examples:
      judgeops judge compare support --judge old --judge new
      judgeops judge compare support --judge grader --split tune
    """
    from judgeops._api import compare_judges

    print_result(compare_judges(source, **options), as_json)


@cli.group()
def holdout() -> None:
    """See what has been tried against a holdout, allow more, and give items to tune."""


@holdout.command()
@params.set_argument
@params.json_option
def ledger(set_name: str, as_json: bool) -> None:
    """List the holdout's tries and rounds, and what developers have left.

    \b
    Example:
      judgeops holdout ledger support
    """
    from judgeops.operations.holdout import get_ledger

    print_result(open_client().call(get_ledger, set_name), as_json)


@holdout.command()
@params.set_argument
@click.option("--tries", type=click.IntRange(0), default=0, help="More tries of the holdout.")
@click.option(
    "--gradings", type=click.IntRange(0), default=0, help="More gradings with an evaluation judge."
)
@params.json_option
def allow(set_name: str, as_json: bool, **more: int) -> None:
    """Add to what a set's developers have left (lead).

    \b
    Example:
      judgeops holdout allow support --tries 5 --gradings 5
    """
    from judgeops.operations.holdout import allow_more

    print_result(open_client().call(allow_more, set_name, **more), as_json)


@holdout.command()
@params.set_argument
@click.argument("round_id", metavar="ROUND")
@params.json_option
def retire(set_name: str, round_id: str, as_json: bool) -> None:
    """Move a whole round from the holdout to tune, permanently.

    Developers can then study its items, and it no longer certifies anything. ROUND is
    CAMPAIGN/NUMBER, as `judgeops holdout ledger` lists it, or the round's id.

    \b
    Example:
      judgeops holdout retire support calibration/1
    """
    from judgeops.operations.holdout import retire_round

    print_result(open_client().call(retire_round, set_name, round_id), as_json)


@holdout.command()
@params.set_argument
@click.option(
    "--share", type=float, default=0.7, show_default=True, help="The share that stays held out."
)
@change_options
def reduce(set_name: str, **options: Any) -> None:
    """Give a random part of the holdout to tune, permanently.

    It is refused once a judge has been tried against the holdout.

    \b
    Example:
      judgeops holdout reduce support --share 0.7
    """
    from judgeops.operations.holdout import reduce_holdout

    confirm_change(reduce_holdout, set_name, **options)
