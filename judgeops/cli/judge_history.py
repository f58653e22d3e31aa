"""`judgeops judge diff`, `revert` and `stop`."""

from typing import Any

import click

from judgeops.cli import params
from judgeops.cli.root import judge_group, open_client, print_result

_judge_option = click.option("--judge", metavar="NAME", required=True, help="The judge's name.")


@judge_group.command()
@params.set_argument
@_judge_option
@click.option("--baseline", metavar="VERSION", help="[default: the latest that differs]")
@click.option("--candidate", metavar="VERSION", help="[default: the judge as it is saved]")
@params.json_option
def diff(set_name: str, judge: str, as_json: bool, **versions: Any) -> None:
    """Show how a judge's prompt and settings changed between two versions.

    A VERSION is a tag, or the start of an id from `judge list`.

    \b
    judgeops judge diff support --judge mini
    """
    from judgeops.operations.judges import diff_judge

    print_result(open_client().call(diff_judge, set_name, judge, **versions), as_json)


@judge_group.command()
@params.set_argument
@_judge_option
@click.option("--to", "version", metavar="VERSION", required=True, help="A tag, or an id's start.")
@params.json_option
def revert(set_name: str, judge: str, version: str, as_json: bool) -> None:
    """Give a judge the prompt and settings of an earlier version.

    That version's verdicts count again, without a call.

    \b
    judgeops judge revert support --judge mini --to 3f9a
    """
    from judgeops.operations.judges import revert_judge

    saved = open_client().call(revert_judge, set_name, judge, version=version)
    print_result(saved, as_json, f"{saved.judge} has the settings of version {version}.")


@judge_group.command()
@params.set_argument
@_judge_option
@params.json_option
def stop(set_name: str, judge: str, as_json: bool) -> None:
    """Stop a judge's runs on the server. The verdicts so far are kept.

    \b
    judgeops judge stop support --judge mini
    """
    from judgeops.calibration.wording import counted
    from judgeops.operations import judge_calls

    client = open_client()
    runs = client.call(judge_calls.list_judge_runs, set_name, judge=judge).runs
    unfinished = (run for run in runs if run.state in ("queued", "running"))
    stopped = [client.call(judge_calls.stop_judge_run, set_name, run.id) for run in unfinished]
    result = judge_calls.JudgeRunJobs(runs=stopped)
    print_result(result, as_json, f"Stopped {counted(len(stopped), 'run')}.")
