"""The options that say how to read a table. A command gets them as one dict, `table`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from judgeops.model.scales import SCALES

Command = Callable[..., Any]


def pairs(texts: tuple[str, ...], example: str) -> dict[str, str]:
    """`A=B` once for each option, or several joined by commas."""
    values: dict[str, str] = {}
    for text in texts:
        joined = all("=" in part for part in text.split(","))
        for part in text.split(",") if joined else [text]:
            name, equals, value = part.rpartition("=")
            if not equals:
                raise click.BadParameter(f"write it like {example}, not {part!r}.")
            values[name.strip()] = value.strip()
    return values


def _map(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    return pairs(texts, "good=pass")


def _limits(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    return {
        name.replace("-", "_"): number for name, number in pairs(texts, "false_pass=0.1").items()
    }


def _threshold(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> object:
    try:
        if len(texts) == 1 and "=" not in texts[0]:
            return float(texts[0].replace(",", "."))
        return {
            name: float(number) for name, number in pairs(texts, "0.5 or judge=0.5").items()
        } or None
    except ValueError:
        raise click.BadParameter("write it like 0.5, or judge=0.5 for one column.") from None


def _list(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",")]


def _column(help_text: str) -> dict[str, Any]:
    return {"metavar": "COLUMN", "help": help_text}


def _columns(help_text: str) -> dict[str, Any]:
    return _column(help_text) | {"multiple": True}


def _repeated(callback: Command, metavar: str, help_text: str) -> dict[str, Any]:
    return {"multiple": True, "callback": callback, "metavar": metavar, "help": help_text}


_FILE_OPTIONS: dict[str, dict[str, Any]] = {
    "map": _repeated(_map, "TEXT=VALUE", "What an unusual answer means, such as good=pass."),
    "threshold": _repeated(_threshold, "[COLUMN=]N", "The lowest score that is a pass."),
    "encoding": {"metavar": "NAME", "help": "The file's encoding, such as shift_jis."},
    "sheet": {"metavar": "NAME", "help": "The sheet of a workbook to read."},
}
_TABLE_OPTIONS: dict[str, dict[str, Any]] = {
    "human": _columns("A table's column of labels. Repeat for each rater."),
    "rater": _column("The column of raters' names, in a table with a row for each rating."),
    "family": _column(
        "The column that groups related items. Otherwise rows with the same input are a family, "
        "unless this is `none`."
    ),
    "id": _column("The column of item ids."),
    "input": _column("The column with what the system was asked, or `none`."),
    "output": _column("The column with what was graded, or `none`."),
    "output_b": _column("The column with the second output of a pair."),
    "scale": {
        "type": click.Choice(list(SCALES)),
        "help": "A table's scale, if its answers fit more than one.",
    },
    "values": _repeated(_list, "A,B,...", "The scale's values, lowest first."),
    "passing": _repeated(_list, "A,...", "The values that count as a pass."),
    "question": {"metavar": "TEXT", "help": "The question that raters and judges were asked."},
    "limits": _repeated(_limits, "NAME=N", "A table's limit, such as false_pass=0.1."),
    "lower_is_better": _columns("A column in which a high score, a 1 or a yes is a fail."),
    "higher_is_better": _columns("A column in which it is a pass, whatever its name suggests."),
    **_FILE_OPTIONS,
}


def _gathered(options: dict[str, dict[str, Any]], command: Command) -> Command:
    @wraps(command)
    def gather(*args: Any, **rest: Any) -> Any:
        table = {name: rest.pop(name) for name in options}
        return command(*args, table=table, **rest)

    for name, settings in reversed(options.items()):
        flag = "--limit" if name == "limits" else f"--{name.replace('_', '-')}"
        click.option(flag, name, **settings)(gather)
    return gather


def table_options(command: Command) -> Command:
    """For a command that reads a flat table of labels and verdicts."""
    return _gathered(_TABLE_OPTIONS, command)


def file_options(command: Command) -> Command:
    """For a command that reads any other file."""
    return _gathered(_FILE_OPTIONS, command)
