"""`judgeops judge add`, `run`, `probe` and `list`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgeops.cli.holdout import spend_try_option
from judgeops.cli.root import (
    EXIT_STATUS,
    json_option,
    judge,
    open_remote,
    open_workspace,
    print_json,
    say,
)
from judgeops.cli.table_options import Command, table_options

if TYPE_CHECKING:
    from judgeops.judges.service import LocalJudges
    from judgeops.remote.judges import RemoteJudges

judge_option = click.option("--judge", "judge_name", metavar="NAME", help="The judge to use.")
split_option = click.option(
    "--split", type=click.Choice(["tune", "holdout", "all"]), help="Which items."
)


def calling_options(command: Command) -> Command:
    """The options of every command that calls a judge."""
    options = (
        click.option(
            "--criterion", "criteria", multiple=True, metavar="NAME", help="Only this one."
        ),
        click.option("--max-calls", type=click.IntRange(0), help="Stop after this many requests."),
        click.option("--concurrency", type=click.IntRange(1), help="Calls at once."),
        click.option("--dry-run", is_flag=True, help="Count the calls, and make none."),
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def judges_of(set_name: str) -> "LocalJudges | RemoteJudges":
    """A stored set's judges: on the server that JUDGEOPS_URL names, else in the local database."""
    if remote := open_remote():
        from judgeops.remote.judges import RemoteJudges

        return RemoteJudges(remote, set_name)
    from judgeops.access import OPERATOR
    from judgeops.judges.service import LocalJudges

    return LocalJudges(open_workspace(), OPERATOR, set_name)


def _parameters(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    parameters = {}
    for text in given:
        name, equals, value = text.partition("=")
        if not equals:
            raise click.BadParameter(f"write it like temperature=0.2, not {text!r}.")
        try:
            parameters[name.strip()] = json.loads(value or "null")
        except ValueError:
            parameters[name.strip()] = value
    return parameters


@judge.command()
@click.argument("set_name", metavar="SET")
@click.option("--judge", "judge_name", metavar="NAME", required=True, help="The judge's name.")
@click.option("--endpoint", metavar="NAME", help="An [endpoints.NAME] table of config.toml.")
@click.option("--model", metavar="NAME", help="The model to ask for.")
@click.option(
    "--role", type=click.Choice(["development", "evaluation"]), help="Default: development."
)
@click.option("--prompt", metavar="TEXT", help='A Jinja template, or "" for the default prompt.')
@click.option(
    "--prompt-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file with the template.",
)
@click.option(
    "--parameter",
    "parameters",
    multiple=True,
    callback=_parameters,
    metavar="NAME=VALUE",
    help="Such as temperature=0.2. An empty value removes it.",
)
@click.option("--model-family", metavar="NAME", help="Where the model's name does not show it.")
@json_option
def add(
    set_name: str, judge_name: str, prompt_file: Path | None, as_json: bool, **given: Any
) -> None:
    """Add a judge to a stored set, or change one.

    What you leave out stays as it is. A new endpoint, model, prompt or parameter makes a new
    judge version.

    \b
    judgeops judge add support --judge mini --endpoint openai --model gpt-4o-mini
    judgeops judge add support --judge mini --prompt-file strict.txt
    """
    from judgeops.files.table.datafile import DataFile

    if prompt_file:
        if given["prompt"] is not None:
            raise click.UsageError("Give --prompt or --prompt-file, not both.")
        given["prompt"] = "".join(DataFile(prompt_file).lines()).replace("\r\n", "\n")
    changes = {name: value for name, value in given.items() if value is not None}
    saved = judges_of(set_name).save(judge_name, changes)
    if as_json:
        return print_json(saved)
    version = ", which makes a new version" if saved.new_version else ""
    done = "Added" if saved.created else "Saved"
    return say(f"{done} the {saved.configuration.role} judge {saved.judge}{version}.")


@judge.command()
@click.argument("set_name", metavar="SET")
@judge_option
@split_option
@click.option("--labelled", is_flag=True, help="Only the items that have a label.")
@click.option(
    "--repeats",
    type=click.IntRange(1),
    default=1,
    help="Ask this many times, to measure the flip rate.",
)
@click.option("--one-order", is_flag=True, help="Show each pair in one order only.")
@click.option(
    "--tag", metavar="TEXT", help="Grade afresh as a new version, as after a vendor's upgrade."
)
@click.option(
    "--retry-unresolved", is_flag=True, help="Also ask again where the reply had no verdict."
)
@calling_options
def run(
    set_name: str, judge_name: str | None, one_order: bool, as_json: bool, **options: Any
) -> None:
    """Grade a stored set's items with a judge.

    A new development version runs on the tune split, and an evaluation judge on the holdout.
    Running it again resumes, and pays only for what is missing.

    \b
    judgeops judge run support --judge mini --dry-run
    judgeops judge run support --judge mini --split holdout --max-calls 500
    """
    from judgeops.judges.run import RunRequest
    from judgeops.render.judges import progress_bar, show_run
    from judgeops.validation import validated

    request = validated(RunRequest, options | {"both_orders": not one_order}, "")
    with progress_bar("Grading") as progress:
        result = judges_of(set_name).run(judge_name, request, progress)
    print_json(result) if as_json else show_run(result)
    if result.failure:
        raise SystemExit(EXIT_STATUS["error"])


@judge.command()
@click.argument("source")
@judge_option
@click.option(
    "--probe",
    "probes",
    multiple=True,
    metavar="NAME",
    help="Only this probe: position, length, self_preference, flip_rate, padding, "
    "injection, confidence, formatting or cases.",
)
@split_option
@click.option(
    "--items",
    type=click.IntRange(1),
    default=50,
    show_default=True,
    help="Items for each probe that calls the judge.",
)
@click.option(
    "--cases", metavar="FILE", help='Reviewed cases to add, or "starter" for the bundled ones.'
)
@click.option("--no-calls", is_flag=True, help="Use stored verdicts only.")
@spend_try_option
@calling_options
@table_options
def probe(
    source: str,
    judge_name: str | None,
    cases: str | None,
    no_calls: bool,
    as_json: bool,
    table: dict[str, Any],
    **options: Any,
) -> None:
    """Test a judge for bias: position, length, planted instructions and more.

    SOURCE is a stored set, a set folder or a table. Probes that need no calls work on imported
    verdicts. No probe enters the error rates.

    \b
    judgeops judge probe support --judge mini
    judgeops judge probe support --judge mini --probe cases --cases starter
    """
    from calibration_sets import STARTER_CASES
    from judgeops.files.options import read_options
    from judgeops.probes.cases import read_cases
    from judgeops.probes.probe import probe_pool
    from judgeops.probes.results import ProbeRequest
    from judgeops.remote.sources import on_server
    from judgeops.render.judges import progress_bar, show_probes
    from judgeops.sets.sources import open_source, stored_name
    from judgeops.validation import validated

    request = validated(ProbeRequest, options | {"calls": not no_calls}, "")
    reviewed = None
    if cases is not None:
        reviewed = read_cases(
            STARTER_CASES if cases == "starter" else Path(cases), table["encoding"]
        )
    workspace = open_workspace(despite_url=True)
    name = source if on_server(source, workspace.settings) else stored_name(source, workspace)
    with progress_bar("Probing") as progress:
        if name:
            report = judges_of(name).probe(judge_name, request, reviewed, progress)
        else:
            pool = open_source(source, read_options(**table, judge=judge_name), workspace)
            report = probe_pool(workspace.settings, pool, judge_name, request, reviewed, progress)
    print_json(report) if as_json else show_probes(report)
    if report.failure:
        raise SystemExit(EXIT_STATUS["error"])


@judge.command("list")
@click.argument("set_name", metavar="SET")
@click.option("--judge", "judge_name", metavar="NAME", help="Only this judge.")
@json_option
def list_(set_name: str, judge_name: str | None, as_json: bool) -> None:
    """Show a set's judges, with their versions, probe results and log of uses.

    \b
    judgeops judge list support
    """
    from judgeops.render.judges import show_judges

    found = judges_of(set_name).summaries(judge_name)
    print_json(found) if as_json else show_judges(found)
