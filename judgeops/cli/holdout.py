"""`judgeops holdout`: the ledger, the developers' allowance, and retiring a round."""

import sys
from typing import TYPE_CHECKING

import click

from judgeops.cli import root
from judgeops.escaping import plain

if TYPE_CHECKING:
    from judgeops.holdout.ledger_types import Ledger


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
@click.argument("name", metavar="SET")
@root.json_option
def ledger(name: str, as_json: bool) -> None:
    """List the holdout's tries and rounds, and what developers have left.

    \b
    Example:
      judgeops holdout ledger support
    """
    if remote := root.open_remote():
        _show(remote.ledger(name), as_json)
        return
    from judgeops.access import OPERATOR
    from judgeops.holdout.ledger import read_ledger

    _show(read_ledger(root.open_workspace(), OPERATOR, name), as_json)


@holdout.command()
@click.argument("name", metavar="SET")
@click.option("--tries", type=click.IntRange(0), default=0, help="More tries of the holdout.")
@click.option(
    "--gradings", type=click.IntRange(0), default=0, help="More gradings with an evaluation judge."
)
@root.json_option
def allow(name: str, as_json: bool, **more: int) -> None:
    """Add to what a set's developers have left (lead).

    \b
    Example:
      judgeops holdout allow support --tries 5 --gradings 5
    """
    if remote := root.open_remote():
        _show(remote.allow_more(name, **more), as_json)
        return
    from judgeops.access import OPERATOR
    from judgeops.holdout.ledger import allow_more

    _show(allow_more(root.open_workspace(), OPERATOR, name, **more), as_json)


@holdout.command()
@click.argument("name", metavar="SET")
@click.argument("round_id", metavar="ROUND")
@root.json_option
def retire(name: str, round_id: str, as_json: bool) -> None:
    """Move a whole round from the holdout to tune, for good.

    Developers can then study its items, and it no longer certifies anything. ROUND is
    CAMPAIGN/NUMBER, as `judgeops holdout ledger` lists it, or the round's id.

    \b
    Example:
      judgeops holdout retire support calibration/1
    """
    from judgeops.access import OPERATOR
    from judgeops.holdout.ledger import retire_round

    _show(retire_round(root.open_workspace(), OPERATOR, name, round_id), as_json)


def _show(result: "Ledger", as_json: bool) -> None:
    if as_json:
        root.print_json(result)
    else:
        from judgeops.render.check_text import show_ledger

        show_ledger(result)
