"""What all commands share: the groups, where the data is, exit statuses, output and errors."""

import importlib
import json
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from judgeops import progress
from judgeops.cli import EXIT_STATUS, crash
from judgeops.errors import InputError, JudgeopsError, ServerCrashError
from judgeops.escaping import plain

if TYPE_CHECKING:
    from judgeops.client import Client
    from judgeops.results import Result
    from judgeops.workspace import Workspace


class _Root(click.Group):
    """Finds the commands when one is first asked for, and gives every failure its exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        _import_commands()
        return super().list_commands(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        _import_commands()
        return super().get_command(ctx, cmd_name)

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        with _exit_statuses():
            return super().make_context(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["typed"] = ["judgeops", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_statuses(ctx.meta["typed"]), progress.shown():
            return super().invoke(ctx)


@cache
def _import_commands() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"judgeops.cli.{module.name}")


@contextmanager
def _exit_statuses(typed: Sequence[str] = ()) -> Iterator[None]:
    """Left alone, click, rich and Python end most failures with 1, which here means unfit.
    An error's remedies are shown in the command that was `typed`, to be pasted."""
    try:
        yield
    except (click.UsageError, click.exceptions.Exit):
        raise
    except ServerCrashError as error:
        _fail("crashed", str(error))
    except InputError as error:
        _fail("error", error.worded(lambda remedy: f"\n  {remedy.command(typed)}"))
    except (JudgeopsError, click.ClickException) as error:
        _fail("error", str(error))
    except (KeyboardInterrupt, click.Abort):
        _fail("interrupted", "Interrupted.")
    except BrokenPipeError:
        _leave_broken_pipe()
    except SystemExit as error:
        if isinstance(error.__context__, BrokenPipeError):  # how rich reports one
            _leave_broken_pipe()
        raise
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail("error", f"{where}{error.strerror or error}.")
    except Exception:
        crash()


def exit_as(outcome: str) -> NoReturn:
    sys.exit(EXIT_STATUS[outcome])


def _fail(outcome: str, message: str) -> NoReturn:
    with suppress(OSError):
        say(f"Error: {message}", err=True)
    exit_as(outcome)


def _leave_broken_pipe() -> NoReturn:
    """Python flushes standard output as it exits, which would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    exit_as("broken_pipe")


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="judgeops")
def cli() -> None:
    """Find out when a model judge deserves trust, for the fewest human labels.

    \b
    Exit status: 0 done, fit or ship; 1 unfit or hold; 2 bad input;
    3 undecided; 4 stale or drifted. Without an answer: 70 a crash,
    here or on the server; 130 interrupted; 141 the output was closed.
    """


@cli.group("judge")
def judge_group() -> None:
    """Run, probe and compare judges."""


def open_client() -> "Client":
    """The team's data, local or at JUDGEOPS_URL. It is closed when the command ends."""
    from judgeops.client import Client

    return click.get_current_context().with_resource(Client())


def open_workspace(*, despite_url: bool = False) -> "Workspace":
    """The local database, for commands that a token may not use. It is closed when they end.

    With JUDGEOPS_URL set, the user means the server's data, so the command is refused.
    `despite_url` is for commands that can only mean this machine, such as `serve`.
    """
    from judgeops.workspace import Workspace

    context, workspace = click.get_current_context(), Workspace()
    if workspace.settings.server_url and not despite_url:
        raise InputError(
            f"JUDGEOPS_URL names a server, and `{context.command_path}` works only on a local "
            "database. Use the server's pages, or run it on the server's machine with "
            "JUDGEOPS_URL unset."
        )
    return context.with_resource(workspace)


def say(text: str, *, err: bool = False) -> None:
    click.echo(plain(text), err=err)


def print_result(result: "Result", as_json: bool, *lines: str, **options: Any) -> None:
    """Print the JSON, or else the `lines` if there are any, or else the result's outline, whose
    builder gets the `options`."""
    if as_json:
        click.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    elif lines:
        for line in lines:
            say(line)
    else:
        from judgeops.render import show

        show(result, **options)


def without_none(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in options.items() if value is not None}
