"""`judgeops imports`, `undo`, `retire` and `reinstate`."""

from typing import Any

import click

from judgeops.cli import params
from judgeops.cli.changes import change_options, confirm_change
from judgeops.cli.root import cli, open_client, print_result


@cli.command()
@params.set_argument
@params.json_option
def imports(set_name: str, as_json: bool) -> None:
    """List a set's imports and pulls, with what each added.

    \b
    Example: judgeops imports my-set
    """
    from judgeops.operations.undoing import list_imports

    print_result(open_client().call(list_imports, set_name), as_json)


@cli.command()
@params.set_argument
@click.argument("number", type=click.IntRange(min=1), required=False)
@change_options
def undo(set_name: str, **options: Any) -> None:
    """Undo a set's latest import, or the one with this NUMBER in `judgeops imports`.

    \b
    Example: judgeops undo my-set
             judgeops undo my-set 12 --preview
    """
    from judgeops.operations.undoing import undo_import

    confirm_change(undo_import, set_name, **options)


@cli.command()
@params.set_argument
@click.option("--before", metavar="DATE", help="Items from before this date, such as 2026-03-31.")
@click.option("--older-than", metavar="DAYS", type=int, help="Items older than this many days.")
@click.option("--date-field", metavar="FIELD", help="Date items by this, not by their import.")
@click.option("--where", metavar="FIELD=VALUE", multiple=True, help="Items with this value.")
@change_options
def retire(set_name: str, **options: Any) -> None:
    """Take items out of the pool, so that the figures follow today's traffic.

    They keep their labels, and `judgeops reinstate` puts them back. To move a worn-out round to
    tune, see `judgeops holdout retire`.

    \b
    Example: judgeops retire my-set --older-than 90 --date-field created
             judgeops retire my-set --where product=legacy
    """
    from judgeops.operations.undoing import retire_items

    confirm_change(retire_items, set_name, **options)


@cli.command()
@params.set_argument
@change_options
def reinstate(set_name: str, **options: Any) -> None:
    """Put the items that were retired last back in the pool.

    \b
    Example: judgeops reinstate my-set
    """
    from judgeops.operations.undoing import reinstate_items

    confirm_change(reinstate_items, set_name, **options)
