"""`judgeops holdout`: the ledger, and retiring a round."""

from typing import TYPE_CHECKING

import click

from judgeops.cli import root

if TYPE_CHECKING:
    from judgeops.calibration.check_types import Ledger


@root.cli.group()
def holdout() -> None:
    """See what has been tried against a holdout, and retire its rounds."""


@holdout.command()
@click.argument("name", metavar="SET")
@root.json_option
def ledger(name: str, as_json: bool) -> None:
    """List the judge versions whose holdout figures were shown, and the holdout's rounds.

    \b
    Example:
      judgeops holdout ledger support
    """
    from judgeops.access import OPERATOR
    from judgeops.holdout.ledger import read_ledger

    _show(read_ledger(root.open_workspace(), OPERATOR, name), as_json)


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
        from judgeops.reports.check_text import show_ledger

        show_ledger(result)
