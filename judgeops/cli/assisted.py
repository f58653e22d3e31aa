"""`judgeops assisted`."""

from typing import Any

import click

from judgeops.cli.root import cli, json_option, open_client, print_result, say, set_argument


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
    from judgeops.operations.assisted import open_review

    client = open_client()
    review = client.call(open_review, set_name, **options)
    sentence = (
        f"Review {review.number} has {review.items} items, and the judge is wrong on "
        f"{review.judge_wrong}. Raters take part at {client.url}{review.path}"
    )
    print_result(review, as_json, sentence)


@assisted.command()
@set_argument
@json_option
def report(set_name: str, as_json: bool) -> None:
    """Show how often raters accept right and wrong verdicts, and whether seeing them helps.

    \b
    Example:
      judgeops assisted report support
    """
    from judgeops.operations.assisted import review_findings

    print_result(open_client().call(review_findings, set_name), as_json)


@assisted.command()
@set_argument
@click.argument("number", type=int)
def close(set_name: str, number: int) -> None:
    """Stop serving a review's items. Its answers stay in its report.

    \b
    Example:
      judgeops assisted close support 1
    """
    from judgeops.operations.assisted import close_review

    open_client().call(close_review, set_name, number=number)
    say(f"Review {number} is closed.")
