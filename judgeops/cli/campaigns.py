"""`judgeops sample` and `judgeops campaign`."""

import json
from typing import Any

import click

from judgeops.access import OPERATOR
from judgeops.cli.root import cli, json_option, open_remote, open_workspace, print_json, say

set_argument = click.argument("set_name", metavar="SET")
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
    help="What to narrow: the widest stratum's rates, an overall figure, or the gate's doubt.",
)
@click.option(
    "--split",
    type=click.Choice(["all", "holdout", "tune"]),
    help="Where to draw. [default: all; holdout for the aim decision or an evaluation judge]",
)
@click.option("--criterion", "criteria", multiple=True, help="Ask only these; the first guides.")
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
    from judgeops.accounts.address import segment
    from judgeops.campaigns.drawing import DrawnRound, draw_round, forecast_round
    from judgeops.campaigns.orders import RoundOrder
    from judgeops.validation import validated

    given = {name: value for name, value in options.items() if value is not None}
    order = validated(RoundOrder, given, "")
    if remote := open_remote():
        path = f"/sets/{segment(set_name)}/rounds{'/forecast' if dry_run else ''}"
        drawn = remote.post(path, DrawnRound, json=order.model_dump(mode="json"))
    else:
        operation = forecast_round if dry_run else draw_round
        drawn = operation(open_workspace(), OPERATOR, set_name, order)
    if as_json:
        print_json(drawn)
        return
    from judgeops.render.campaigns import show_round
    from judgeops.render.terminal import console

    out = console()
    out.stderr = not dry_run
    show_round(out, drawn)
    if not dry_run:
        click.echo(json.dumps({"items": drawn.items}))


@cli.group()
def campaign() -> None:
    """Follow, close and reopen campaigns, and see how raters agree."""


@campaign.command()
@set_argument
@json_option
def status(set_name: str, as_json: bool) -> None:
    """Show each campaign's progress by round and stratum, and what it saved.

    \b
    Example:
      judgeops campaign status support
    """
    from judgeops.campaigns.progress import campaign_progress
    from judgeops.render.campaigns import show_progress
    from judgeops.render.terminal import console

    progress = campaign_progress(open_workspace(), OPERATOR, set_name)
    print_json(progress) if as_json else show_progress(console(), progress)


@campaign.command()
@set_argument
@json_option
def raters(set_name: str, as_json: bool) -> None:
    """Show agreement by criterion, stratum and rater.

    \b
    Example:
      judgeops campaign raters support
    """
    from judgeops.labelling.quality import label_quality
    from judgeops.render.campaigns import show_quality
    from judgeops.render.terminal import console

    quality = label_quality(open_workspace(), OPERATOR, set_name)
    print_json(quality) if as_json else show_quality(console(), quality)


@campaign.command()
@set_argument
@campaign_argument
def close(set_name: str, name: str) -> None:
    """Stop serving a campaign's items. Its labels stay in the figures.

    \b
    Example:
      judgeops campaign close support calibration
    """
    from judgeops.campaigns.closing import set_closed

    set_closed(open_workspace(), OPERATOR, set_name, name)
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
    from judgeops.campaigns.closing import set_closed

    set_closed(open_workspace(), OPERATOR, set_name, name, closed=False)
    say(f"The campaign {name} is open.")


@campaign.command()
@set_argument
@click.option("--items", type=int, default=10, show_default=True, help="How many; 0 for none.")
@json_option
def known(set_name: str, items: int, as_json: bool) -> None:
    """Seed raters' work with tune items whose answer is settled.

    \b
    Example:
      judgeops campaign known support --items 10
    """
    from judgeops.labelling.seeding import seed_known

    seeded = seed_known(open_workspace(), OPERATOR, set_name, items)
    print_json(seeded) if as_json else say(f"Known-answer items: {seeded.known}.")


@campaign.command()
@click.argument("rater")
@click.confirmation_option(prompt="This cannot be undone. Withdraw the rater?")
def withdraw(rater: str) -> None:
    """Take a rater's labels out of every figure and export, for good. Rulings stay.

    \b
    Example:
      judgeops campaign withdraw rater-2 --yes
    """
    from judgeops.labelling import consent

    consent.withdraw(open_workspace(), OPERATOR, rater)
    say(f"{rater} has withdrawn.")
