"""`judgeops judge errors`, `judge pick` and `stratify`."""

from typing import Any

import click

from judgeops.cli import params
from judgeops.cli.root import cli, judge_group, open_client, print_result

_criterion_option = click.option(
    "--criterion", metavar="NAME", help="The criterion, if the set has several."
)


@judge_group.command()
@click.argument("source")
@click.option("--judge", metavar="NAME", help="The judge, or a table's column of verdicts.")
@_criterion_option
@params.table_options
@params.json_option
def errors(source: str, as_json: bool, **options: Any) -> None:
    """Find the kinds of item on which a judge makes clearly more errors.

    SOURCE is a stored set, a set folder or a table. It searches the tune split by fields,
    lengths and words, and costs no try.

    \b
    judgeops judge errors support --judge mini
    judgeops judge errors grades.csv --human human --judge judge
    """
    from judgeops._api import find_errors

    print_result(find_errors(source, **options), as_json)


@judge_group.command()
@params.set_argument
@click.argument("item")
@click.option("--example", is_flag=True, help="Use it as an example when a judge is improved.")
@click.option("--again", is_flag=True, help="Have another rater rate it, blind.")
@_criterion_option
@click.option("--undo", is_flag=True, help="Take that back.")
@params.json_option
def pick(set_name: str, example: bool, again: bool, as_json: bool, **options: Any) -> None:
    """Use a tune item as an example, or have it rated again.

    A second rating is shown beside the disagreement, and changes no figure.

    \b
    judgeops judge pick support ticket-17 --example
    judgeops judge pick support ticket-17 --again
    """
    from judgeops.operations.errors import pick_item

    if example == again:
        raise click.UsageError("Give either --example or --again.")
    picked = open_client().call(pick_item, set_name, use="again" if again else "judge", **options)
    print_result(picked, as_json, picked.finding)


@cli.command()
@params.set_argument
@click.option("--by", metavar="FIELD", required=True, help="A field, a length or a word.")
@click.option("--remove", is_flag=True, help="Take it out of the strata.")
@params.json_option
def stratify(set_name: str, as_json: bool, **options: Any) -> None:
    """Add a field, a length or a word to a stored set's strata.

    A length in characters, or a word, is read from each item's input or output, so it also
    applies to items that are imported later.

    \b
    Example: judgeops stratify support --by channel
             judgeops stratify support --by output:longer-than:200
             judgeops stratify support --by input:has-word:refund
    """
    from judgeops.operations import errors

    strata = open_client().call(errors.stratify, set_name, **options)
    print_result(strata, as_json, strata.finding)
