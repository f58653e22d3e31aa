"""`judgeops grade`."""

from pathlib import Path
from typing import Any

import click

from judgeops.cli.holdout import spend_try_option
from judgeops.cli.judge import calling_options, judge_option, judges_of
from judgeops.cli.root import EXIT_STATUS, cli, print_json
from judgeops.cli.table_options import file_options


@cli.command()
@click.argument("outputs", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--set", "set_name", metavar="NAME", required=True, help="The set that calibrates the judge."
)
@judge_option
@click.option(
    "--out",
    metavar="RUN",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The run file to write: .csv or .jsonl.",
)
@click.option("--anyway", is_flag=True, help="Grade with a development judge that is not fit.")
@spend_try_option
@calling_options
@file_options
def grade(
    outputs: Path,
    set_name: str,
    judge_name: str | None,
    out: Path | None,
    as_json: bool,
    table: dict[str, Any],
    **options: Any,
) -> None:
    """Grade a file of outputs with a fit judge, and write a run.

    OUTPUTS is an items file with `task` and `trial`. It is frozen by its content hash, and the
    use is logged. A judge that is not fit grades nothing, and the exit status says why: 1 unfit,
    3 undecided, 4 stale. Grading the same outputs again resumes.

    \b
    judgeops grade outputs.jsonl --set support --judge sealed --out run.csv
    """
    from judgeops.files.items import read_items
    from judgeops.judges.grading.grade import GradeRequest
    from judgeops.judges.grading.run_files import check_destination, write_run
    from judgeops.model.chunks import item_size
    from judgeops.render.judges import progress_bar, show_graded
    from judgeops.spool import Spool
    from judgeops.validation import validated

    if out:
        check_destination(out, outputs)
    request = validated(GradeRequest, options, "")
    notes: list[str] = []
    read = read_items(outputs, encoding=table["encoding"], sheet=table["sheet"], notes=notes)
    items = Spool(item_size, read)
    with progress_bar("Grading") as progress:
        graded = judges_of(set_name).grade(judge_name, items, request, progress)
    written = None
    if out and graded.run:
        write_run(out, graded.run)
        written = str(out)
    elif out and graded.criteria:
        notes.append(f"{out} was not written: a developer gets an evaluation judge's totals only.")
    graded = graded.model_copy(update={"run": None, "notes": [*notes, *graded.notes]})
    print_json(graded) if as_json else show_graded(graded, written)
    if graded.failure:
        raise SystemExit(EXIT_STATUS["error"])
    if graded.status == "fit" and graded.stopped == "cap":
        raise SystemExit(EXIT_STATUS["undecided"])
    raise SystemExit(EXIT_STATUS[graded.status])
