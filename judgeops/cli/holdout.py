"""`judgeops holdout`: the ledger, the developers' allowance, and retiring a round."""

import sys

import click

from judgeops.cli import root
from judgeops.escaping import plain


def _ask_before_a_try(context: click.Context, _: click.Parameter, agreed: bool) -> None:
    from judgeops.remote import consent

    def confirm(cost: str) -> bool:
        return click.confirm(f"{plain(cost)} Go ahead?", err=True)

    if agreed:
        context.with_resource(consent.spend_tries())
    elif sys.stdin and sys.stdin.isatty():
        context.with_resource(consent.asking(confirm))


spend_try_option = click.option(
    "--spend-try",
    is_flag=True,
    expose_value=False,
    callback=_ask_before_a_try,
    help="On a team's server, spend a developer's try of the holdout without asking.",
)


@root.cli.group()
def holdout() -> None:
    """See what has been tried against a holdout, allow more, and retire its rounds."""


@holdout.command()
@root.set_argument
@root.json_option
def ledger(set_name: str, as_json: bool) -> None:
    """List the holdout's tries and rounds, and what developers have left.

    \b
    Example:
      judgeops holdout ledger support
    """
    from judgeops.operations.holdout import get_ledger

    root.print_result(root.open_client().call(get_ledger, set_name), as_json)


@holdout.command()
@root.set_argument
@click.option("--tries", type=click.IntRange(0), default=0, help="More tries of the holdout.")
@click.option(
    "--gradings", type=click.IntRange(0), default=0, help="More gradings with an evaluation judge."
)
@root.json_option
def allow(set_name: str, as_json: bool, **more: int) -> None:
    """Add to what a set's developers have left (lead).

    \b
    Example:
      judgeops holdout allow support --tries 5 --gradings 5
    """
    from judgeops.operations.holdout import allow_more

    root.print_result(root.open_client().call(allow_more, set_name, **more), as_json)


@holdout.command()
@root.set_argument
@click.argument("round_id", metavar="ROUND")
@root.json_option
def retire(set_name: str, round_id: str, as_json: bool) -> None:
    """Move a whole round from the holdout to tune, permanently.

    Developers can then study its items, and it no longer certifies anything. ROUND is
    CAMPAIGN/NUMBER, as `judgeops holdout ledger` lists it, or the round's id.

    \b
    Example:
      judgeops holdout retire support calibration/1
    """
    from judgeops.operations.holdout import retire_round

    root.print_result(root.open_client().call(retire_round, set_name, round_id), as_json)
