"""`judgeops search`."""

from typing import Any

import click

from judgeops.cli import params
from judgeops.cli.root import cli, open_client, print_result, without_none


@cli.command()
@params.set_argument
@click.argument("words", nargs=-1)
@click.option(
    "--split",
    type=click.Choice(["tune", "holdout", "all"]),
    help="Only a lead can search the holdout. [default: tune]",
)
@params.repeatable("--stratum", "FIELD=VALUE", "Only this stratum.", list)
@click.option("--label", metavar="ANSWER", help="Only items with this reference label.")
@click.option("--verdict", metavar="ANSWER", help="Only tune items with this verdict.")
@click.option("--judge", metavar="NAME", help="Show and filter on this judge's verdicts.")
@click.option("--criterion", metavar="NAME", help="Whose answers to filter on. [default: any]")
@click.option("--flagged", is_flag=True, help="Only items that a rater flagged.")
@click.option("--noted", is_flag=True, help="Only items with a rater's note.")
@click.option("--note", metavar="WORDS", help="Only items with a note that has these words.")
@click.option("--retired", is_flag=True, help="Include the items that were retired.")
@click.option(
    "--blind/--no-blind",
    default=True,
    help="Hide the answers to items that are still being rated. [default: blind]",
)
@click.option("--page", type=int, help="[default: 1]")
@click.option("--per-page", type=int, help="[default: 50]")
@params.json_option
def search(set_name: str, words: tuple[str, ...], as_json: bool, **filters: Any) -> None:
    """Find a stored set's items by their text, labels, verdicts, flags and notes.

    An item must have all the WORDS, in any case and with or without accents. An argument with
    spaces is a phrase. An ANSWER is a value of the scale, pass, fail, unresolved, given or missing.

    \b
    judgeops search support refund "gift card"
    judgeops search support --label fail --verdict pass --judge mini
    judgeops search support --flagged --stratum task_type=billing --json
    """
    from judgeops.operations.items import list_items

    terms = (f'"{it}"' if len(it.split()) > 1 and '"' not in it else it for it in words)
    found = open_client().call(
        list_items, set_name, search=" ".join(terms), **without_none(filters)
    )
    print_result(found, as_json)
