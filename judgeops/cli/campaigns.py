"""`judgeops sample` and `judgeops campaign`."""

import json
from typing import Any

import click

from judgeops.cli.root import (
    cli,
    json_option,
    open_client,
    print_json,
    print_result,
    say,
    set_argument,
    without_none,
)

campaign_argument = click.argument("name", default="calibration")


@cli.command()
@set_argument
@click.option("--judge", help="The judge whose verdicts guide the draw. Optional.")
@click.option("--labels", type=click.IntRange(min=1), required=True, help="How many items to draw.")
@click.option(
    "--aim",
    type=click.Choice(["strata", "strata-false-pass", "false-pass", "pass-rate", "decision"]),
    default="strata",
    show_default=True,
    help="What to narrow: the widest stratum's rates, an overall figure, or the gate's decision.",
)
@click.option(
    "--split",
    type=click.Choice(["all", "holdout", "tune"]),
    help="Where to draw. [default: all; holdout for the aim decision or an evaluation judge]",
)
@click.option(
    "--criterion", "criteria", multiple=True, help="Only these. The first guides the draw."
)
@click.option("--overlap", type=float, help="The share that gets a second rater. [default: 0.2]")
@click.option("--raters", type=int, help="Give every item this many raters instead.")
@click.option("--campaign", help="The campaign that the round joins. [default: calibration]")
@click.option("--seed", type=int, help="Makes the draw repeatable.")
@click.option("--dry-run", is_flag=True, help="Forecast the intervals and the time; draw nothing.")
@json_option
def sample(set_name: str, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Draw the next round of items for raters, and print {"items": [ids]}.

    A label for a drawn item counts toward the round, from the browser or from `import`.

    \b
    Examples:
      judgeops sample support --judge grader --labels 100 --dry-run
      judgeops sample support --judge grader --labels 100
    """
    from judgeops.operations.campaigns import draw_round, forecast_round

    operation = forecast_round if dry_run else draw_round
    drawn = open_client().call(operation, set_name, **without_none(options))
    if as_json:
        print_json(drawn)
        return
    from judgeops.render import show

    show(drawn, stderr=not dry_run)
    if not dry_run:
        click.echo(json.dumps({"items": drawn.items}))


@cli.group()
def campaign() -> None:
    """Follow, close and reopen campaigns, and see how raters agree."""


@campaign.command()
@set_argument
@json_option
def status(set_name: str, as_json: bool) -> None:
    """Show each campaign's progress by round and stratum, and the labels it saved.

    \b
    Example:
      judgeops campaign status support
    """
    from judgeops.operations.campaigns import campaign_progress

    print_result(open_client().call(campaign_progress, set_name), as_json)


@campaign.command()
@set_argument
@json_option
def raters(set_name: str, as_json: bool) -> None:
    """Show agreement by criterion, stratum and rater.

    \b
    Example:
      judgeops campaign raters support
    """
    from judgeops.operations.raters import rater_agreement

    print_result(open_client().call(rater_agreement, set_name), as_json)


@campaign.command()
@set_argument
@campaign_argument
def close(set_name: str, name: str) -> None:
    """Stop serving a campaign's items. Its labels stay in the figures.

    \b
    Example:
      judgeops campaign close support calibration
    """
    from judgeops.operations.raters import close_campaign

    open_client().call(close_campaign, set_name, campaign=name, closed=True)
    say(f"The campaign {name} is closed.")


@campaign.command()
@set_argument
@campaign_argument
def reopen(set_name: str, name: str) -> None:
    """Serve a closed campaign's unfinished items again.

    \b
    Example:
      judgeops campaign reopen support calibration
    """
    from judgeops.operations.raters import close_campaign

    open_client().call(close_campaign, set_name, campaign=name, closed=False)
    say(f"The campaign {name} is open.")


@campaign.command()
@set_argument
@click.option("--items", type=int, default=10, show_default=True, help="How many; 0 for none.")
@json_option
def known(set_name: str, items: int, as_json: bool) -> None:
    """Mix tune items with a known answer into raters' work, to check its quality.

    \b
    Example:
      judgeops campaign known support --items 10
    """
    from judgeops.operations.campaigns import seed_known_answers

    seeded = open_client().call(seed_known_answers, set_name, items=items)
    print_result(seeded, as_json, f"Known-answer items: {seeded.known}.")


@campaign.command()
@click.argument("rater")
@click.confirmation_option(prompt="This cannot be undone. Withdraw the rater?")
def withdraw(rater: str) -> None:
    """Take a rater's labels out of every figure and export, permanently. Rulings stay.

    \b
    Example:
      judgeops campaign withdraw rater-2 --yes
    """
    from judgeops.operations.raters import withdraw_rater

    open_client().call(withdraw_rater, rater=rater)
    say(f"{rater} has withdrawn.")
