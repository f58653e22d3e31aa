"""`judgeops assisted`."""

from typing import Any

import click

from judgeops.access import OPERATOR
from judgeops.cli.campaigns import set_argument
from judgeops.cli.root import cli, json_option, open_workspace, print_json, say


@cli.group()
def assisted() -> None:
    """Measure what seeing a judge's verdict does to raters."""


@assisted.command("open")
@set_argument
@click.option("--judge", help="A development judge. Optional if the set has one judge.")
@click.option("--criterion", help="Optional if the set has one criterion.")
@click.option("--items", type=int, default=40, show_default=True, help="Items for each rater.")
@click.option("--rater", "raters", multiple=True, help="Only these raters take part.")
@click.option("--reasons/--no-reasons", default=True, help="Show the judge's reasons too.")
@click.option("--workload", is_flag=True, help="Ask for a NASA-TLX form after each half.")
@click.option("--seed", type=int, help="Makes the choice of items repeatable.")
@json_option
def open_(set_name: str, as_json: bool, **options: Any) -> None:
    """Open a review: raters label half of its items with the verdict in view, and half without.

    It uses tune items that are already labelled. Its labels never enter calibration.

    \b
    Example:
      judgeops assisted open support --judge grader --items 40 --workload
    """
    from judgeops.accounts.address import public_url
    from judgeops.assisted.reviews import ReviewOrder, open_review
    from judgeops.validation import validated

    workspace = open_workspace()
    opened = open_review(workspace, OPERATOR, set_name, validated(ReviewOrder, options, ""))
    if as_json:
        print_json(opened)
        return
    say(
        f"Review {opened.number} has {opened.items} items, and the judge is wrong on "
        f"{opened.judge_wrong}. Raters take part at {public_url(workspace.settings)}{opened.path}"
    )


@assisted.command()
@set_argument
@json_option
def report(set_name: str, as_json: bool) -> None:
    """Show how often raters accept right and wrong verdicts, and whether the pair does best.

    \b
    Example:
      judgeops assisted report support
    """
    from judgeops.assisted.findings import review_findings
    from judgeops.render.assisted import show_findings
    from judgeops.render.terminal import console

    findings = review_findings(open_workspace(), OPERATOR, set_name)
    print_json(findings) if as_json else show_findings(console(), findings)


@assisted.command()
@set_argument
@click.argument("number", type=int)
def close(set_name: str, number: int) -> None:
    """Stop serving a review's items. Its answers stay in its report.

    \b
    Example:
      judgeops assisted close support 1
    """
    from judgeops.assisted.reviews import close_review

    close_review(open_workspace(), OPERATOR, set_name, number)
    say(f"Review {number} is closed.")
