"""`judgeops erase`, `judgeops delete` and `judgeops purge`."""

from typing import IO, Any

import click

from judgeops.cli import params
from judgeops.cli.changes import change_options, confirm_change
from judgeops.cli.root import cli, open_workspace, say


@cli.command()
@click.argument("set_name", metavar="[SET]", required=False)
@click.option("--item", "items", metavar="ID", multiple=True, help="An item's id. Repeatable.")
@click.option(
    "--items-from", type=click.File(encoding="utf-8-sig"), help="A file with an id on each line."
)
@click.option("--person", metavar="NAME", help="Erase this person from every set.")
@change_options
def erase(
    set_name: str | None,
    items: tuple[str, ...],
    items_from: IO[str] | None,
    person: str | None,
    **options: Any,
) -> None:
    """Erase items' text, or a person, for good. Labels and verdicts go on counting.

    \b
    Example: judgeops erase my-set --item 17 --item 40
             judgeops erase --person rater-1
    """
    from judgeops.operations import erasing

    ids = [*items, *filter(None, map(str.strip, items_from or ()))]
    if person is not None and not (set_name or ids):
        confirm_change(erasing.erase_person, person=person, **options)
    elif set_name and ids and person is None:
        confirm_change(erasing.erase_items, set_name, items=ids, **options)
    else:
        raise click.UsageError(
            "Give a SET with --item or --items-from. Or give --person alone: a person is erased "
            "from every set."
        )


@cli.command()
@params.set_argument
@click.option("--judge", help="Delete only this judge.")
@change_options
def delete(set_name: str, judge: str | None, **options: Any) -> None:
    """Delete a set or a judge, for good. Its tries of the holdout still count.

    \b
    Example: judgeops delete my-set
             judgeops delete my-set --judge score_1
    """
    from judgeops.operations import erasing, renaming

    if judge is None:
        confirm_change(erasing.delete_set, set_name, **options)
    else:
        confirm_change(renaming.delete_judge, set_name, judge=judge, **options)


@cli.command()
def purge() -> None:
    """Rewrite the database's files without the text that its tables no longer have.

    Use it after an erase, a delete or an undo that was cut short.

    \b
    Example: judgeops purge
    """
    from judgeops.curation.purging import finish_purges, request_purge
    from judgeops.errors import NotFoundError

    workspace = open_workspace()
    if not workspace.exists:
        raise NotFoundError(f"There is no database in {workspace.settings.home}.")
    with workspace.db.write() as session:
        request_purge(session)
    finish_purges(workspace)
    say("The database's files are rewritten.")
