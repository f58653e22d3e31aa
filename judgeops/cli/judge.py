"""`judgeops judge add`, `run`, `probe` and `list`, and `judgeops grade`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from judgeops.cli import params
from judgeops.cli.root import (
    cli,
    exit_as,
    judge_group,
    open_client,
    print_result,
    say,
    without_none,
)

_judge_option = click.option("--judge", metavar="NAME", help="The judge to use.")
_split_option = click.option(
    "--split", type=click.Choice(["tune", "holdout", "all"]), help="Which items."
)
_calling_options = params.combined(
    params.repeatable("--criterion", "NAME", "Only this one.", name="criteria"),
    click.option("--max-calls", type=click.IntRange(0), help="Stop after this many requests."),
    click.option("--concurrency", type=click.IntRange(1), help="Calls at once."),
    click.option("--dry-run", is_flag=True, help="Count the calls, and make none."),
    params.json_option,
)


def _parameters(texts: Sequence[str]) -> dict[str, Any]:
    parameters = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise click.BadParameter(f"write it like temperature=0.2, not {text!r}.")
        try:
            parameters[name.strip()] = json.loads(value or "null")
        except ValueError:
            parameters[name.strip()] = value
    return parameters


@judge_group.command()
@params.set_argument
@click.option("--judge", metavar="NAME", required=True, help="The judge's name.")
@click.option("--endpoint", metavar="NAME", help="An [endpoints.NAME] table of config.toml.")
@click.option("--model", metavar="NAME", help="The model to ask for.")
@click.option(
    "--role", type=click.Choice(["development", "evaluation"]), help="Default: development."
)
@click.option("--prompt", metavar="TEXT", help='A Jinja template, or "" for the default prompt.')
@click.option("--prompt-file", type=params.EXISTING_FILE, help="A file with the template.")
@params.repeatable(
    "--parameter",
    "NAME=VALUE",
    "Such as temperature=0.2. An empty value removes it.",
    _parameters,
    "parameters",
)
@click.option("--model-family", metavar="NAME", help="Where the model's name does not show it.")
@params.repeatable("--member", "NAME", "Make it a vote of these judges.", name="members")
@click.option("--threshold", type=float, help="Pass from this score of its one member up.")
@click.option("--instructions", metavar="TEXT", help='Plain text to add to the prompt, or "".')
@click.option(
    "--examples", type=int, help="Show this many labelled tune items with each item, or 0."
)
@click.option("--criterion", metavar="NAME", help="For its members, instructions or examples.")
@params.json_option
def add(
    set_name: str,
    judge: str,
    prompt_file: Path | None,
    members: Sequence[str],
    threshold: float | None,
    criterion: str | None,
    as_json: bool,
    **changes: Any,
) -> None:
    """Add a judge to a stored set, or change one.

    What you leave out stays as it is. A new endpoint, model, prompt or parameter makes a new
    judge version.

    \b
    judgeops judge add support --judge mini --endpoint openai --model gpt-4o-mini
    judgeops judge add support --judge mini --prompt-file strict.txt
    judgeops judge add support --judge panel --member mini --member haiku --member flash
    """
    from judgeops.files.table.datafile import DataFile
    from judgeops.operations.judges import save_judge

    if prompt_file:
        if changes["prompt"] is not None:
            raise click.UsageError("Give --prompt or --prompt-file, not both.")
        changes["prompt"] = "".join(DataFile(prompt_file).lines()).replace("\r\n", "\n")
    if members:
        rule = "vote" if threshold is None else "threshold"
        stage = {"rule": rule, "members": list(members), "threshold": threshold}
        changes["combination"] = {"criterion": criterion, "stages": [stage]}
    elif threshold is not None:
        raise click.UsageError("--threshold goes with --member.")
    elif criterion and changes["instructions"] is None and changes["examples"] is None:
        raise click.UsageError("--criterion goes with --member, --instructions or --examples.")
    saved = open_client().call(save_judge, set_name, judge, criterion=criterion, **changes)
    verb = "Added" if saved.created else "Saved"
    version = ", which makes a new version" if saved.new_version else ""
    sentence = f"{verb} the {saved.configuration.role} judge {saved.judge}{version}."
    print_result(saved, as_json, sentence)


@judge_group.command()
@params.set_argument
@_judge_option
@_split_option
@click.option("--labelled", is_flag=True, help="Only the items that have a label.")
@click.option(
    "--repeats",
    type=click.IntRange(1),
    default=1,
    help="Ask this many times, to measure the flip rate.",
)
@click.option("--one-order", is_flag=True, help="Show each pair in one order only.")
@click.option(
    "--tag", metavar="TEXT", help="Grade again as a new version, as after a vendor's upgrade."
)
@click.option(
    "--retry-unresolved", is_flag=True, help="Also ask again where the reply had no verdict."
)
@_calling_options
def run(set_name: str, one_order: bool, as_json: bool, **options: Any) -> None:
    """Grade a stored set's items with a judge.

    A new development version runs on the tune split, and an evaluation judge on the holdout.
    Running it again resumes, and makes only the calls that are missing.

    \b
    judgeops judge run support --judge mini --dry-run
    judgeops judge run support --judge mini --split holdout --max-calls 500
    """
    options["both_orders"] = not one_order
    result = open_client().run_judge(set_name, **options)
    print_result(result, as_json)
    if result.failure:
        exit_as("error")


@judge_group.command()
@click.argument("source")
@_judge_option
@params.repeatable(
    "--probe",
    "NAME",
    "Only this probe: position, length, self_preference, flip_rate, padding, "
    "injection, confidence, formatting or cases.",
    name="probes",
)
@_split_option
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
@params.spend_try_option
@_calling_options
@params.table_options
def probe(source: str, judge: str | None, cases: str | None, as_json: bool, **table: Any) -> None:
    """Test a judge for bias: position, length, planted instructions and more.

    SOURCE is a stored set, a set folder or a table. Probes that need no calls work on imported
    verdicts. No probe enters the error rates.

    \b
    judgeops judge probe support --judge mini
    judgeops judge probe support --judge mini --probe cases --cases starter
    """
    from calibration_sets import STARTER_CASES
    from judgeops.files.options import read_options
    from judgeops.probes.calling import read_cases
    from judgeops.probes.probe import probe_pool
    from judgeops.probes.results import ProbeRequest
    from judgeops.progress import task
    from judgeops.sets.sources import open_files
    from judgeops.validation import validated

    client, encoding = open_client(), table["encoding"]
    table["calls"] = not table.pop("no_calls")
    options = {name: table.pop(name) for name in ProbeRequest.model_fields}
    cases_file = STARTER_CASES if cases == "starter" else cases
    if name := client.stored_name(source):
        options |= {"judge": judge, "cases": cases_file, "encoding": encoding}
        report = client.probe(name, **options)
    else:
        request = validated(ProbeRequest, options, "")
        reviewed = None if cases_file is None else read_cases(cases_file, encoding)
        pool = open_files(source, read_options(**table, judge=judge))
        with task("Probing") as step:
            report = probe_pool(client.settings, pool, judge, request, reviewed, step.update)
    print_result(report, as_json)
    if report.failure:
        exit_as("error")


@judge_group.command()
@params.set_argument
@click.option("--judge", metavar="NAME", help="The development judge to improve on.")
@click.option("--as", "save_as", metavar="NAME", help="Save the best candidate under this name.")
@click.option("--people", type=float, metavar="SHARE", help="Refer this share, such as 0.2.")
@click.option("--criterion", metavar="NAME", help="Where the set has several.")
@params.repeatable(
    "--member", "NAME", "Combine it only with this judge. [default: all]", name="members"
)
@click.option("--first", metavar="NAME", help="A cascade's first judge. [default: the cheapest]")
@click.option("--strata-only", is_flag=True, help="Let no model read an undeclared field.")
@params.repeatable(
    "--only", "KIND", "Try only this: threshold, vote, model, cascade, examples or instructions."
)
@click.option("--max-calls", type=int, help="Try new prompts, with at most this many calls.")
@click.option("--examples", type=int, help="Tune items to show in each prompt. [default: 4]")
@click.option("--writer", metavar="ENDPOINT", help="Have a model there propose instructions.")
@click.option("--writer-model", metavar="NAME", help="[default: the judge's, on its endpoint]")
@click.option("--proposals", type=int, help="Instructions to ask the writer for. [default: 2]")
@click.option("--replace", is_flag=True, help="Let --as name an earlier judge made from judges.")
@params.json_option
def improve(set_name: str, as_json: bool, **options: Any) -> None:
    """Build a better judge from stored verdicts, and save it.

    It ranks thresholds, votes, panels and cascades by cross-validation on the tune split. It reads
    neither the holdout nor an evaluation judge, and costs no try. If nothing is clearly better, it
    saves nothing. The exit status is 3 if the tune split has too few labels.

    For a judge with an endpoint, it also prices prompts with examples or new instructions, and
    tries them if you give --max-calls. If the cap comes first, the exit status is 3, and running
    it again resumes.

    \b
    judgeops judge improve support --judge mini --as mini-v2
    judgeops judge improve support --judge mini --as mini-v3 --people 0.2
    judgeops judge improve support --judge mini --as mini-v4 --writer openai --max-calls 900
    """
    result = open_client().improve_judge(set_name, **without_none(options))
    print_result(result, as_json)
    if result.failure:
        exit_as("error")
    if result.outcome in ("too few labels", "unfinished"):
        exit_as("undecided")


@judge_group.command("list")
@params.set_argument
@click.option("--judge", metavar="NAME", help="Only this judge.")
@params.json_option
def list_(set_name: str, judge: str | None, as_json: bool) -> None:
    """Show a set's judges, with their versions, probe results and log of uses.

    \b
    judgeops judge list support
    """
    from judgeops.operations.judge_calls import list_judges

    print_result(open_client().call(list_judges, set_name, judge=judge), as_json)


@judge_group.command()
@params.set_argument
@click.option("--close", metavar="ID", help="Stop serving this grading's outputs to raters.")
@params.json_option
def referrals(set_name: str, close: str | None, as_json: bool) -> None:
    """List the gradings that referred outputs to people, and what still waits.

    A lead who grades the same outputs again reopens one that was closed.

    \b
    judgeops judge referrals support
    """
    from judgeops.operations.referrals import close_referral, list_referrals

    client = open_client()
    if close:
        print_result(client.call(close_referral, set_name, close), as_json)
    else:
        print_result(client.call(list_referrals, set_name), as_json)


@cli.command()
@click.argument("outputs", type=params.EXISTING_FILE)
@click.option(
    "--set", "set_name", metavar="NAME", required=True, help="The set that calibrates the judge."
)
@_judge_option
@click.option(
    "--out", metavar="RUN", type=params.FILE, help="The run file to write: .csv or .jsonl."
)
@click.option("--anyway", is_flag=True, help="Grade with a development judge that is not fit.")
@click.option(
    "--raters",
    type=click.IntRange(1, 50),
    metavar="N",
    help="Raters for each output that is referred to people. Default: as for the set's labels.",
)
@params.spend_try_option
@_calling_options
@params.output_options
def grade(outputs: Path, set_name: str, out: Path | None, as_json: bool, **options: Any) -> None:
    """Grade a file of outputs with a fit judge, and write a run.

    OUTPUTS is a table with a row for each output. The use is logged with its content
    hash. A judge that is not fit grades nothing, and the exit status says why: 1 unfit,
    3 undecided, 4 stale. Grading the same outputs again resumes. While outputs that
    the judge referred to people wait for labels, it writes no run and exits with 3.

    \b
    judgeops grade outputs.jsonl --set support --judge sealed --out run.csv
    """
    from judgeops.judges.grading.run_files import check_destination, write_run

    if out:
        check_destination(out, outputs)
    graded = open_client().grade(set_name, outputs, **options)
    notes = list(graded.notes)
    if out and graded.run:
        write_run(out, graded.run)
    elif out and graded.waiting:
        notes.append(f"{out} was not written.")
    elif out and graded.criteria:
        notes.append(f"{out} was not written: a developer gets an evaluation judge's totals only.")
    print_result(graded.model_copy(update={"run": None, "notes": notes}), as_json)
    if out and graded.run and not as_json:
        say(f"Wrote {out}. `judgeops score` with --set corrects it for judge errors.")
    if graded.failure:
        exit_as("error")
    exit_as("undecided" if graded.status == "fit" and graded.stopped == "cap" else graded.status)
