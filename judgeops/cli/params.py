"""Options and arguments that several commands share."""

import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from judgeops.errors import InputError
from judgeops.escaping import plain

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def combined(*options: Decorator) -> Decorator:
    """Several options as one decorator. The help lists them in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def repeatable(
    flag: str,
    metavar: str,
    help: str,
    parse: Callable[[Sequence[str]], object] = tuple,
    name: str = "",
) -> Decorator:
    """An option that may be given many times. The command gets its texts through `parse`."""
    names = [flag, name] if name else [flag]
    return click.option(
        *names, multiple=True, callback=lambda _, __, raw: parse(raw), metavar=metavar, help=help
    )


def pairs(texts: Sequence[str], example: str = "good=pass") -> dict[str, str]:
    r"""`A=B` once for each option, or several joined by commas. `\,` is a comma in a text."""
    values: dict[str, str] = {}
    for text in texts:
        joined = "\\," not in text and all("=" in part for part in text.split(","))
        for part in text.split(",") if joined else [text.replace("\\,", ",")]:
            name, equals, value = part.rpartition("=")
            if not equals:
                raise click.BadParameter(f"write it like {example}, not {part!r}.")
            values[name.strip()] = value.strip()
    return values


def _limits(texts: Sequence[str]) -> dict[str, str]:
    limits = pairs(texts, "false_pass=0.1")
    return {name.replace("-", "_"): number for name, number in limits.items()}


def _number(text: str) -> float:
    from judgeops.files.mapping.answers import with_decimal_point

    try:
        return float(with_decimal_point(text))
    except InputError as error:
        raise click.BadParameter(str(error)) from None


def _threshold(texts: Sequence[str]) -> object:
    try:
        if len(texts) == 1 and "=" not in texts[0]:
            return _number(texts[0])
        by_column = pairs(texts, "0.5 or judge=0.5")
        return {name: _number(number) for name, number in by_column.items()} or None
    except ValueError:
        raise click.BadParameter("write it like 0.5, or judge=0.5 for one column.") from None


def _list(texts: Sequence[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",")]


class _ScaleChoice(click.Choice[str]):
    """It reads the scales only when they are needed, since they load NumPy."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @cached_property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        from judgeops.model.scales import SCALES

        return tuple(SCALES)


def _range(texts: Sequence[str]) -> list[str] | None:
    if len(ends := _list(texts)) not in (0, 2):
        raise click.BadParameter("write it like 0,10.")
    return ends or None


def _column(name: str, help: str) -> Decorator:
    return click.option(name, metavar="COLUMN", help=help)


def _ask_before_a_try(context: click.Context, _: click.Parameter, agreed: bool) -> None:
    from judgeops.remote import consent

    def confirm(cost: str) -> bool:
        return click.confirm(f"{plain(cost)} Go ahead?", err=True)

    if agreed:
        context.with_resource(consent.spend_tries())
    elif sys.stdin and sys.stdin.isatty():
        context.with_resource(consent.asking(confirm))


json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
set_argument = click.argument("set_name", metavar="SET")
spend_try_option = click.option(
    "--spend-try",
    is_flag=True,
    expose_value=False,
    callback=_ask_before_a_try,
    help="On a team's server, spend a developer's try of the holdout without asking.",
)

answer_options = combined(
    repeatable("--map", "TEXT=VALUE", "What an unusual answer means, such as good=pass.", pairs),
    repeatable("--threshold", "[COLUMN=]N", "The lowest score that is a pass.", _threshold),
)

file_options = combined(
    answer_options,
    click.option("--encoding", metavar="NAME", help="The file's encoding, such as shift_jis."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook to read."),
)
"""For a command that reads a file. They are keywords of `files.options.read_options`."""

_directions = combined(
    repeatable(
        "--lower-is-better", "COLUMN", "A column in which a high score, a 1 or a yes is a fail."
    ),
    repeatable(
        "--higher-is-better",
        "COLUMN",
        "A column in which it is a pass, whatever its name suggests.",
    ),
)

scale_options = combined(
    click.option(
        "--scale",
        type=_ScaleChoice(),
        help="The scale, if the answers fit more than one.",
    ),
    repeatable("--values", "A,B,...", "The scale's values, lowest first.", _list),
    repeatable("--passing", "A,...", "The values that count as a pass.", _list),
    repeatable("--range", "LOW,HIGH", "The lowest and highest number of a numeric scale.", _range),
    click.option("--pass-mark", type=float, metavar="N", help="The worst such number that passes."),
    click.option(
        "--question", metavar="TEXT", help="The question that raters and judges were asked."
    ),
)

table_options = combined(
    repeatable("--human", "COLUMN", "A table's column of labels. Repeat for each rater."),
    _column("--rater", "The column of raters' names, in a table with a row for each rating."),
    _column(
        "--family",
        "The column that groups related items. Otherwise rows with the same input are a family, "
        "unless this is `none`.",
    ),
    _column("--id", "The column of item ids."),
    _column("--input", "The column with what the system was asked, or `none`."),
    _column("--output", "The column with what was graded, or `none`."),
    _column("--output-b", "The column with the second output of a pair."),
    _column("--reference", "The column with the expected answer, or `none`."),
    repeatable("--keep", "COLUMN", "A column to keep as a field, whatever its name suggests."),
    repeatable("--skip", "COLUMN", "A column to leave out, such as one of personal data."),
    _column("--checks", "The column with each item's checks, or with one check a row, or `none`."),
    _column("--points", "The column of points, in a table with a row for each check."),
    scale_options,
    repeatable("--limit", "NAME=N", "A table's limit, such as false_pass=0.1.", _limits, "limits"),
    click.option(
        "--epsilon",
        type=float,
        metavar="E",
        help="The lead that the alternative annotator test allows a rater, by default 0.1.",
    ),
    _directions,
    file_options,
)
"""The same, for a command that reads a flat table of labels and verdicts."""

_attempt_options = combined(
    _column("--task", "The column that names the task."),
    _column("--trial", "The column that numbers the trials of a task."),
    _column("--family", "The column that groups related tasks."),
    _column("--input", "The column with what the system was asked."),
    _column("--output", "The column with what the system answered."),
)

run_options = combined(
    _attempt_options,
    repeatable("--verdict", "COLUMN", "The column of verdicts. Repeat it for each criterion."),
    _column("--rating", "The column of ratings on the set's scale."),
    click.option("--criterion", metavar="NAME", help="The criterion of rows that name none."),
    _column("--id", "The column of the outputs' ids in the set."),
    _column("--checks", "The column with one check a row."),
    _column("--points", "The column of the checks' points."),
    _directions,
    file_options,
)
"""For a command that reads runs. They are `files.options.RUN_OPTIONS`."""

output_options = combined(
    _attempt_options,
    _column("--output-b", "The column with the second output of a pair."),
    _column("--reference", "The column with the expected answer."),
    _column("--id", "The column of the outputs' ids."),
    _column("--checks", "The column with each output's checks."),
    repeatable(
        "--verdict", "COLUMN", "A column of a combined judge's member, to map or threshold."
    ),
    _directions,
    file_options,
)
"""For a command that reads outputs to grade. They are `files.options.OUTPUT_OPTIONS`."""
