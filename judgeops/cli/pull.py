"""`judgeops pull` and `sources`."""

from collections.abc import Sequence
from typing import Any

import click

from judgeops.cli import params
from judgeops.cli.root import cli, open_client, print_result, without_none


def _where(texts: Sequence[str]) -> dict[str, list[str]]:
    wanted: dict[str, list[str]] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise click.BadParameter(f"write it like environment=production, not {text!r}.")
        wanted.setdefault(name.strip(), []).append(value.strip())
    return wanted


def _criteria(texts: Sequence[str]) -> object:
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    return params.pairs(texts, "NAME or SCORE=NAME") or None


@cli.command()
@params.set_argument
@click.option("--from", "source", required=True, metavar="NAME", help="A source in config.toml.")
@click.option("--preview", is_flag=True, help="Only show the scores, and how each would be read.")
@click.option("--since", metavar="DATE", help="Take only traces from this date or time on, in UTC.")
@params.repeatable("--where", "FIELD=VALUE", "Take only traces with this tag or metadata.", _where)
@click.option("--sample", type=float, metavar="SHARE", help="Take this share of the traces.")
@params.repeatable("--by", "FIELD", "A tag or metadata whose values are strata.")
@params.repeatable("--keep", "FIELD", "A tag or metadata to keep as a field.")
@click.option("--span", metavar="NAME", help="Take the spans of this name, and not whole traces.")
@click.option("--input", metavar="PATH", help="The part of a trace's input to take, such as query.")
@click.option("--output", metavar="PATH", help="The part of its output to take.")
@click.option("--holdout", type=float, metavar="SHARE", help="A new set's holdout share.")
@params.repeatable("--judge", "SCORE", "A score to take as verdicts. [default: every model's]")
@params.repeatable("--human", "SCORE", "People's score to take as labels, if it has another name.")
@params.repeatable("--criterion", "[SCORE=]NAME", "The criterion that scores answer.", _criteria)
@params.scale_options
@params.repeatable("--lower-is-better", "SCORE", "A high value, a 1 or a yes in it is a fail.")
@params.repeatable("--higher-is-better", "SCORE", "It is a pass, whatever the name suggests.")
@params.answer_options
@click.option("--all", is_flag=True, help="Read every trace again, and not only the recent ones.")
@click.option("--reset", is_flag=True, help="Forget the options that the set remembers.")
@params.json_option
def pull(set_name: str, as_json: bool, **options: Any) -> None:
    """Pull traces, judges' scores and people's annotations from MLflow, Phoenix or Langfuse.

    It creates the set if need be. It is all or nothing, and safe to repeat. The set remembers the
    options, so the next pull needs only --from.

    \b
    Example: judgeops pull support --from prod --preview
             judgeops pull support --from prod --threshold helpful=0.5 --by topic
    """
    from judgeops.operations.pulling import pull

    print_result(open_client().call(pull, set_name, **without_none(options)), as_json)


@cli.command()
@params.set_argument
@params.json_option
def sources(set_name: str, as_json: bool) -> None:
    """List the sources, with the set's last pull from each and any error.

    \b
    Example: judgeops sources support
    """
    from judgeops.operations.pulling import list_sources

    print_result(open_client().call(list_sources, set_name), as_json)
