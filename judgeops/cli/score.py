"""`judgeops score`, `judgeops compare` and `judgeops register`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgeops.access import OPERATOR
from judgeops.cli.holdout import spend_try_option
from judgeops.cli.root import (
    EXIT_STATUS,
    cli,
    json_option,
    open_remote,
    open_workspace,
    print_json,
    say,
)
from judgeops.cli.table_options import Command, file_options

if TYPE_CHECKING:
    from judgeops.render.outline import Outline
    from judgeops.results import Result

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _run_options(command: Command) -> Command:
    for option in (
        json_option,
        spend_try_option,
        click.option("--markdown", is_flag=True, help="Print Markdown, as for a pull request."),
        file_options,
        click.option(
            "--system",
            metavar="NAME",
            multiple=True,
            help="Which of a file's systems to read. Repeat it for each run, the baseline first.",
        ),
        click.option("--judge", metavar="NAME", help="The judge of verdicts that name none."),
        click.option("--set", metavar="NAME", help="The set that calibrates the run's judge."),
        click.option("--suite", type=_FILE, help="The criteria, gates and terms of the release."),
    ):
        command = option(command)
    return command


@cli.command()
@click.argument("run", type=_FILE)
@click.option("--k", type=int, help="The k of pass@k and pass^k. [default: every trial]")
@click.option("--baseline", type=_FILE, help="A run that this one must be no worse than.")
@_run_options
def score(run: Path, table: dict[str, Any], as_json: bool, markdown: bool, **terms: Any) -> None:
    """Score a run, and make the release call.

    RUN is a table with a row per judgment, an Inspect log or promptfoo's results. Exits 0 for
    ship, 1 for hold, 3 for undecided and 4 if the judge is stale.

    \b
    Example: judgeops score run.csv --suite suite.toml --set support
    """
    from judgeops import _scoring
    from judgeops.render.runs import score_outline

    result = _scoring.score(run, **terms, **table)
    _finish(result, score_outline(result), as_json, markdown)


@cli.command()
@click.argument("baseline", type=_FILE)
@click.argument("candidates", metavar="CANDIDATE...", nargs=-1, required=True, type=_FILE)
@click.option("--margin", type=float, help="Without a suite: the difference that counts as none.")
@_run_options
def compare(
    baseline: Path,
    candidates: tuple[Path, ...],
    table: dict[str, Any],
    as_json: bool,
    markdown: bool,
    **terms: Any,
) -> None:
    """Compare runs with a baseline, paired on their tasks.

    With a suite it also makes the release call, and exits as `score` does.

    \b
    Example: judgeops compare before.csv after.csv --set support --margin 0.02
    """
    from judgeops import _scoring
    from judgeops.render.runs import comparison_outline

    result = _scoring.compare(baseline, *candidates, **terms, **table)
    _finish(result, comparison_outline(result), as_json, markdown)


@cli.command()
@click.argument("file", metavar="SUITE", type=_FILE)
@json_option
def register(file: Path, as_json: bool) -> None:
    """Record a suite's hash before a run, so that its terms cannot move afterwards.

    \b
    Example: judgeops register suite.toml
    """
    from judgeops.files.runs import read_suite
    from judgeops.runs.stored import Registration, register_suite

    suite = read_suite(file)
    if remote := open_remote():
        done = remote.post("/suites", Registration, json=suite.model_dump(mode="json"))
    else:
        done = register_suite(open_workspace(), OPERATOR, suite)
    if as_json:
        print_json(done)
    else:
        say(f"The suite {done.hash} is registered since {done.time:%Y-%m-%d %H:%M} UTC.")


def _finish(result: "Result", outline: "Outline", as_json: bool, as_markdown: bool) -> None:
    from judgeops.render.outline import markdown, show

    if as_json:
        print_json(result)
    elif as_markdown:
        click.echo(markdown(outline))
    else:
        show(outline)
    click.get_current_context().exit(EXIT_STATUS[outline.status] if outline.status else 0)
