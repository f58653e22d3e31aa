"""Everything that there is to time, read from the product itself."""

import inspect
from collections.abc import Collection, Iterator

import click

import judgeops
from benchmarks.harness import scratch
from judgeops import testing
from judgeops.cli.root import cli
from judgeops.jobs.due import JOBS
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from labeling_ui.server import create_app


def interfaces() -> dict[str, list[str]]:
    return {
        "commands": list(_commands(cli, "judgeops")),
        "Python functions": list(_functions()),
        "background jobs": [f"job {kind}" for kind in JOBS],
        "methods of URL rules": _routes(),
    }


def unreached(names: list[str], timed: Collection[str]) -> list[str]:
    """The name of a timing may go on with arguments."""
    return [
        name
        for name in names
        if not any(f"{each} ".startswith((f"{name} ", f"{name}(")) for each in timed)
    ]


def _commands(command: click.Command, name: str) -> Iterator[str]:
    if isinstance(command, click.Group):
        for word in command.list_commands(click.Context(command)):
            each = command.commands[word]
            yield from _commands(each, f"{name} {word}")
    else:
        yield name


def _functions() -> Iterator[str]:
    for name, _ in inspect.getmembers(judgeops, inspect.isfunction):
        yield f"judgeops.{name}"
    for name, function in inspect.getmembers(testing, inspect.isfunction):
        if function.__module__ == testing.__name__ and not name.startswith("_"):
            yield f"judgeops.testing.{name}"


def _routes() -> list[str]:
    with scratch() as home, Workspace(Settings(home)) as workspace:
        rules = create_app(workspace).url_map.iter_rules()
    return sorted(f"{method} {rule}" for rule in rules for method in rule.methods or ())
