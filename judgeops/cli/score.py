"""`judgeops score`, `judgeops compare` and `judgeops register`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgeops.cli import params
from judgeops.cli.root import cli, exit_as, open_client, print_result

if TYPE_CHECKING:
    from judgeops.results import Result

_run_options = params.combined(
    click.option(
        "--suite", type=params.EXISTING_FILE, help="The criteria, gates and terms of the release."
    ),
    click.option("--set", metavar="NAME", help="The set that calibrates the run's judge."),
    click.option("--judge", metavar="NAME", help="The judge of verdicts that name none."),
    params.repeatable(
        "--system",
        "NAME",
        "Which of a file's systems to read. Repeat it for each run, the baseline first.",
    ),
    params.run_options,
    click.option("--markdown", is_flag=True, help="Print Markdown, as for a pull request."),
    params.spend_try_option,
    params.json_option,
)


@cli.command()
@click.argument("run", type=params.EXISTING_FILE)
@click.option("--k", type=int, help="The k of pass@k and pass^k. [default: every trial]")
@click.option(
    "--baseline", type=params.EXISTING_FILE, help="A run that this one must be no worse than."
)
@click.option(
    "--by", metavar="FIELD", help="Give the gaps between groups of tasks, by this column."
)
@_run_options
def score(run: Path, as_json: bool, markdown: bool, **terms: Any) -> None:
    """Score a run, and make the release call.

    RUN is a table with a row per judgment, or a file of Inspect, promptfoo or DeepEval. Exits 0
    for ship, 1 for hold, 3 for undecided and 4 if the judge is stale.

    \b
    Example: judgeops score run.csv --suite suite.toml --set support
    """
    from judgeops import _scoring

    _finish(_scoring.score(run, **terms), as_json, markdown)


@cli.command()
@click.argument("baseline", type=params.EXISTING_FILE)
@click.argument(
    "candidates", metavar="CANDIDATE...", nargs=-1, required=True, type=params.EXISTING_FILE
)
@click.option("--margin", type=float, help="Without a suite: the difference that counts as none.")
@_run_options
def compare(
    baseline: Path, candidates: tuple[Path, ...], as_json: bool, markdown: bool, **terms: Any
) -> None:
    """Compare runs with a baseline, paired on their tasks.

    With a suite it also makes the release call, and exits as `score` does.

    \b
    Example: judgeops compare before.csv after.csv --set support --margin 0.02
    """
    from judgeops import _scoring

    _finish(_scoring.compare(baseline, *candidates, **terms), as_json, markdown)


@cli.command()
@click.argument("file", metavar="SUITE", type=params.EXISTING_FILE)
@params.json_option
def register(file: Path, as_json: bool) -> None:
    """Record a suite's hash before a run, so that its terms cannot change unnoticed.

    \b
    Example: judgeops register suite.toml
    """
    from judgeops.files.runs import read_suite
    from judgeops.operations.runs import register_suite

    entry = open_client().call(register_suite, **dict(read_suite(file)))
    sentence = f"The suite {entry.hash} is registered since {entry.time:%Y-%m-%d %H:%M} UTC."
    print_result(entry, as_json, sentence)


def _finish(result: "Result", as_json: bool, markdown: bool) -> None:
    from judgeops.render import as_markdown, outline_of

    if markdown and not as_json:
        click.echo(as_markdown(result))
    else:
        print_result(result, as_json)
    if status := outline_of(result).status:
        exit_as(status)
