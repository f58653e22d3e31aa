"""`judgeops import`, `cost`, `export` and `sets`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from judgeops.cli import params
from judgeops.cli.root import cli, open_client, print_result, without_none
from judgeops.errors import InputError


@cli.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--set", metavar="NAME", help="The set to create or add to.")
@click.option("--judge", multiple=True, metavar="COLUMN", help="A table's column of verdicts.")
@click.option("--by", multiple=True, metavar="FIELD", help="A table's column of strata.")
@click.option("--criterion", metavar="NAME", help="The criterion that a table is about.")
@click.option("--holdout", type=float, metavar="SHARE", help="A new set's holdout share.")
@click.option(
    "--keep-labels/--relabel",
    "labels_stand",
    default=None,
    help="Whether earlier labels still count, if a criterion was reworded.",
)
@click.option(
    "--regraded",
    is_flag=True,
    help="The verdicts hold for today's rubric and judge, even where they equal earlier ones.",
)
@click.option("--preview", is_flag=True, help="Only show how it is read, and what it would add.")
@params.table_options
@params.json_option
def import_(paths: tuple[Path, ...], preview: bool, as_json: bool, **options: Any) -> None:
    """Store a set folder, one of its files, a table, or another tool's file.

    An import is all or nothing, and repeating it changes nothing. For a new set, it forecasts
    the labels and the hours that certifying a judge takes. A set remembers how its tables were
    read, so a later one needs no options.

    \b
    Example: judgeops import my-set/
             judgeops import labels.csv --set my-set
             judgeops import grades.csv --human human --judge judge --by task_type
    """
    if preview:
        shown = open_client().preview_import(*paths, **options)
        print_result(shown, as_json, with_problem=False)
        if shown.problem:
            raise InputError(shown.problem, *shown.remedies)
        return
    imported = open_client().import_files(*paths, **options)
    if imported.created:
        lines = [f"Created the set {imported.set} with {_counted(imported.added, 'no items')}."]
    else:
        lines = [f"Added {_counted(imported.added)} to the set {imported.set}."]
    if imported.known:
        lines.append(f"It already had {_counted(imported.known)}.")
    lines += imported.notes
    if imported.cost:
        from judgeops.render.cost import cost_lines

        lines += ["", *cost_lines(imported.cost)]
    print_result(imported, as_json, *lines)


@cli.command()
@params.set_argument
@click.option("--judge", help="The judge whose verdicts and tries count. [default: the first]")
@click.option(
    "--failing",
    type=float,
    metavar="SHARE",
    help="The share of items that people fail. [default: what the verdicts imply, or else 0.3]",
)
@click.option("--overlap", type=float, help="The share that gets a second rater. [default: 0.2]")
@params.json_option
def cost(set_name: str, as_json: bool, **options: Any) -> None:
    """Forecast the labels and the hours that certifying a good judge takes.

    It says what to change if the holdout is too small. It reads no label, and costs no try.

    \b
    Example: judgeops cost my-set
             judgeops cost my-set --failing 0.1
    """
    from judgeops.operations.campaigns import forecast_cost

    print_result(open_client().call(forecast_cost, set_name, **without_none(options)), as_json)


@cli.command()
@params.set_argument
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace a set's files that no export wrote.")
@params.json_option
def export(set_name: str, folder: Path, force: bool, as_json: bool) -> None:
    """Write a stored set as a folder, which `import` reads back whole.

    A developer's token gets only the tune split and the development judges.

    \b
    Example: judgeops export my-set my-set/
    """
    exported = open_client().export(set_name, folder, force=force)
    print_result(exported, as_json, f"Wrote {_counted(exported.rows)} to {exported.folder}.")


@cli.command()
@params.json_option
def sets(as_json: bool) -> None:
    """List the stored sets.

    \b
    Example: judgeops sets
    """
    from judgeops.operations.sets import list_sets

    listing = open_client().call(list_sets)
    lines = []
    for summary in listing.sets:
        judges = ", ".join(f"{judge} ({role})" for judge, role in summary.judges.items()) or "none"
        sizes = summary.model_dump(include={"items", "checks"}, exclude_none=True)
        lines.append(f"{summary.name}: {_counted(sizes)}; judges: {judges}")
    print_result(
        listing, as_json, *lines or ["No set is stored yet. Add one with `judgeops import`."]
    )


def _counted(counts: Mapping[str, int], empty: str = "nothing") -> str:
    from judgeops.render.previews import records

    return records(counts) or empty
