"""`judgeops grade`."""

from pathlib import Path
from typing import Any

import click

from judgeops.cli.holdout import spend_try_option
from judgeops.cli.judge import calling_options, judge_option
from judgeops.cli.root import EXISTING_FILE, EXIT_STATUS, FILE, cli, open_client, print_result, say
from judgeops.cli.table_options import file_options


@cli.command()
@click.argument("outputs", type=EXISTING_FILE)
@click.option(
    "--set", "set_name", metavar="NAME", required=True, help="The set that calibrates the judge."
)
@judge_option
@click.option("--out", metavar="RUN", type=FILE, help="The run file to write: .csv or .jsonl.")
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

    OUTPUTS is an items file with `task` and `trial`. The use is logged with its content
    hash. A judge that is not fit grades nothing, and the exit status says why: 1 unfit,
    3 undecided, 4 stale. Grading the same outputs again resumes.

    \b
    judgeops grade outputs.jsonl --set support --judge sealed --out run.csv
    """
    from judgeops.judges.grading.run_files import check_destination, write_run
    from judgeops.render.progress import progress_bar

    if out:
        check_destination(out, outputs)
    options |= {"judge": judge_name, "encoding": table["encoding"], "sheet": table["sheet"]}
    with progress_bar("Grading") as progress:
        graded = open_client().grade(set_name, outputs, progress=progress, **options)
    notes = list(graded.notes)
    if out and graded.run:
        write_run(out, graded.run)
    elif out and graded.criteria:
        notes.append(f"{out} was not written: a developer gets an evaluation judge's totals only.")
    print_result(graded.model_copy(update={"run": None, "notes": notes}), as_json)
    if out and graded.run and not as_json:
        say(f"Wrote {out}. `judgeops score` with --set corrects it for judge errors.")
    if graded.failure:
        raise SystemExit(EXIT_STATUS["error"])
    if graded.status == "fit" and graded.stopped == "cap":
        raise SystemExit(EXIT_STATUS["undecided"])
    raise SystemExit(EXIT_STATUS[graded.status])
