"""`judgeops import`, `judgeops export` and `judgeops sets`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from judgeops.access import OPERATOR
from judgeops.cli.root import cli, json_option, open_remote, open_workspace, print_json, say
from judgeops.cli.table_options import table_options

_KINDS = {
    "items": "item",
    "labels": "label",
    "verdicts": "verdict",
    "rounds": "round",
    "fields": "item's new field",
    "history": "history row",
    "versions": "version change",
    "definitions": "definition change",
}


@cli.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--set", "name", metavar="NAME", help="The set to create or add to.")
@click.option("--judge", multiple=True, metavar="COLUMN", help="A table's column of verdicts.")
@click.option("--by", multiple=True, metavar="FIELD", help="A table's column of strata.")
@click.option("--criterion", metavar="NAME", help="The criterion that a table is about.")
@click.option("--holdout", type=float, metavar="SHARE", help="A new set's holdout share.")
@click.option(
    "--keep-labels/--relabel",
    "labels_stand",
    default=None,
    help="Whether earlier labels still stand, if a criterion was reworded.",
)
@table_options
@json_option
def import_(
    paths: tuple[Path, ...],
    name: str | None,
    labels_stand: bool | None,
    table: dict[str, Any],
    as_json: bool,
    **columns: Any,
) -> None:
    """Store a set folder, one of its files, a table, or another tool's file.

    An import is all or nothing, and repeating it changes nothing. With JUDGEOPS_URL it goes to
    that server.

    \b
    Example: judgeops import my-set/
             judgeops import labels.csv --set my-set
             judgeops import grades.csv --human human --judge judge --by task_type
    """
    from judgeops.files.options import read_options

    options = read_options(**table, **columns)
    if remote := open_remote():
        done = remote.import_paths(paths, name=name, labels_stand=labels_stand, options=options)
    else:
        from judgeops.sets.uploads import import_paths

        done = import_paths(
            open_workspace(), OPERATOR, paths, name=name, options=options, labels_stand=labels_stand
        )
    if as_json:
        print_json(done)
        return
    if done.created:
        say(f"Created the set {done.set} with {_counted(done.added, 'no items')}.")
    else:
        say(f"Added {_counted(done.added)} to the set {done.set}.")
    if done.known:
        say(f"It already had {_counted(done.known)}.")
    for note in done.notes:
        say(note)


@cli.command()
@click.argument("name", metavar="SET")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace a set's files that no export wrote.")
@json_option
def export(name: str, folder: Path, force: bool, as_json: bool) -> None:
    """Write a stored set as a folder, which `import` reads back whole.

    \b
    Example: judgeops export my-set my-set/
    """
    from judgeops.holdout.exporting import export_folder

    done = export_folder(open_workspace(), OPERATOR, name, folder, replace=force)
    if as_json:
        print_json(done)
    else:
        say(f"Wrote {_counted(done.rows)} to {done.folder}.")


@cli.command()
@json_option
def sets(as_json: bool) -> None:
    """List the stored sets.

    \b
    Example: judgeops sets
    """
    if remote := open_remote():
        listing = remote.sets()
    else:
        from judgeops.sets.browsing import summarise_sets

        listing = summarise_sets(open_workspace(), OPERATOR)
    if as_json:
        print_json(listing)
        return
    for each in listing.sets:
        judges = ", ".join(f"{judge} ({role})" for judge, role in each.judges.items()) or "none"
        say(f"{each.name}: {_counted({'items': each.items})}; judges: {judges}")
    if not listing.sets:
        say("No set is stored yet. Add one with `judgeops import`.")


def _counted(counts: Mapping[str, int], empty: str = "nothing") -> str:
    from judgeops.calibration.wording import counted

    parts = [counted(counts[kind], word) for kind, word in _KINDS.items() if counts.get(kind)]
    return ", ".join(parts) or empty
