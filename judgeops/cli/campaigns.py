"""The commands about raters' work: `judgeops sample`, `campaign` and `assisted`."""

import json
from typing import Any

import click

from judgeops.cli import params
from judgeops.cli.root import cli, open_client, print_result, say, without_none

_campaign_argument = click.argument("name", default="calibration")


@cli.command()
@params.set_argument
@click.option("--judge", help="The judge whose verdicts guide the draw. Optional.")
@click.option("--labels", type=click.IntRange(min=1), required=True, help="How many items to draw.")
@click.option(
    "--aim",
    type=click.Choice(
        ["strata", "strata-false-pass", "false-pass", "pass-rate", "mean-rating", "decision"]
    ),
    default="strata",
    show_default=True,
    help="What to narrow: the widest stratum's rates, an overall figure, or the gate's decision.",
)
@click.option(
    "--scope",
    type=click.Choice(["strata", "overall"]),
    help="With --aim decision, the scope of the check to settle. [default: as for check]",
)
@click.option(
    "--split",
    type=click.Choice(["all", "holdout", "tune"]),
    help="Where to draw. [default: all; holdout for the aim decision or an evaluation judge]",
)
@params.repeatable("--criterion", "TEXT", "Only these. The first guides the draw.", name="criteria")
@click.option("--overlap", type=float, help="The share that gets a second rater. [default: 0.2]")
@click.option("--raters", type=int, help="Give every item this many raters instead.")
@click.option("--campaign", help="The campaign that the round joins. [default: calibration]")
@click.option("--seed", type=int, help="Makes the draw repeatable.")
@click.option("--dry-run", is_flag=True, help="Forecast the intervals and the time; draw nothing.")
@params.json_option
def sample(set_name: str, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Draw the next round of items for raters, and print {"items": [ids]}.

    A label for a drawn item counts toward the round, from the browser or from `import`. On a
    checklist, whole items are drawn until they have about --labels checks.

    \b
    Examples:
      judgeops sample support --judge grader --labels 100 --dry-run
      judgeops sample support --judge grader --labels 100
    """
    from judgeops.operations.campaigns import draw_round, forecast_round

    operation = forecast_round if dry_run else draw_round
    drawn = open_client().call(operation, set_name, **without_none(options))
    if as_json or dry_run:
        print_result(drawn, as_json)
    else:
        from judgeops.render import show

        show(drawn, stderr=True)
        click.echo(json.dumps({"items": drawn.items}))


@cli.group()
def campaign() -> None:
    """Follow, close and reopen campaigns, and see how raters agree."""


@campaign.command()
@params.set_argument
@params.json_option
def status(set_name: str, as_json: bool) -> None:
    """Show each campaign's progress by round and stratum, and the labels it saved.

    \b
    Example:
      judgeops campaign status support
    """
    from judgeops.operations.campaigns import campaign_progress

    print_result(open_client().call(campaign_progress, set_name), as_json)


@campaign.command()
@params.set_argument
@params.json_option
def raters(set_name: str, as_json: bool) -> None:
    """Show agreement by criterion, stratum and rater.

    \b
    Example:
      judgeops campaign raters support
    """
    from judgeops.operations.raters import rater_agreement

    print_result(open_client().call(rater_agreement, set_name), as_json)


@campaign.command()
@params.set_argument
@_campaign_argument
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
@params.set_argument
@_campaign_argument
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
@params.set_argument
@click.option("--items", type=int, default=10, show_default=True, help="How many; 0 for none.")
@params.json_option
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


@cli.group()
def assisted() -> None:
    """Measure what seeing a judge's verdict does to raters."""


@assisted.command("open")
@params.set_argument
@click.option("--judge", help="A development judge. Optional if the set has one judge.")
@click.option("--criterion", help="Optional if the set has one criterion.")
@click.option("--items", type=int, default=40, show_default=True, help="Items for each rater.")
@click.option("--rater", "raters", multiple=True, help="Only these raters take part.")
@click.option("--reasons/--no-reasons", default=True, help="Show the judge's reasons too.")
@click.option("--workload", is_flag=True, help="Ask for a NASA-TLX form after each half.")
@click.option("--seed", type=int, help="Makes the choice of items repeatable.")
@params.json_option
def open_(set_name: str, as_json: bool, **options: Any) -> None:
    """Open a review: raters label half of its items with the verdict in view, and half without.

    It uses tune items that are already labelled. Its labels never enter calibration.

    \b
    Example:
      judgeops assisted open support --judge grader --items 40 --workload
    """
    from judgeops.operations.assisted import open_review

    client = open_client()
    review = client.call(open_review, set_name, **options)
    sentence = (
        f"Review {review.number} has {review.items} items, and the judge is wrong on "
        f"{review.judge_wrong}. Raters take part at {client.url}{review.path}"
    )
    print_result(review, as_json, sentence)


@assisted.command()
@params.set_argument
@params.json_option
def report(set_name: str, as_json: bool) -> None:
    """Show how often raters accept right and wrong verdicts, and whether seeing them helps.

    \b
    Example:
      judgeops assisted report support
    """
    from judgeops.operations.assisted import review_findings

    print_result(open_client().call(review_findings, set_name), as_json)


@assisted.command("close")
@params.set_argument
@click.argument("number", type=int)
def end_review(set_name: str, number: int) -> None:
    """Stop serving a review's items. Its answers stay in its report.

    \b
    Example:
      judgeops assisted close support 1
    """
    from judgeops.operations.assisted import close_review

    open_client().call(close_review, set_name, number=number)
    say(f"Review {number} is closed.")
