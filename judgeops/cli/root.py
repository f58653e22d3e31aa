"""What all commands share: the groups, exit statuses, JSON output and error handling."""

import errno
import json
from typing import TYPE_CHECKING, Any

import click

from judgeops.errors import JudgeopsError
from judgeops.escaping import plain

if TYPE_CHECKING:
    from judgeops.results import Result
    from judgeops.workspace import Workspace

EXIT_STATUS = {
    "fit": 0,
    "ship": 0,
    "unfit": 1,
    "hold": 1,
    "error": 2,
    "undecided": 3,
    "stale": 4,
    "drifted": 4,
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")


class _Failure(click.ClickException):
    exit_code = EXIT_STATUS["error"]


class _Root(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except JudgeopsError as error:
            raise _Failure(plain(str(error))) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            where = f"{error.filename}: " if error.filename else ""
            raise _Failure(plain(f"{where}{error.strerror or error}.")) from None
        except KeyboardInterrupt:
            ctx.exit(130)  # click's own status for this is 1, which here means "unfit"


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="judgeops")
def cli() -> None:
    """Find out when a model judge deserves trust, for the fewest human labels.

    \b
    Exit status: 0 done, fit or ship; 1 unfit or hold; 2 bad input;
    3 undecided; 4 stale or drifted.
    """


@cli.group()
def judge() -> None:
    """Run, probe and compare judges."""


def open_workspace() -> "Workspace":
    """The local workspace, closed when the command ends."""
    from judgeops.workspace import Workspace

    return click.get_current_context().with_resource(Workspace())


def say(text: str, *, err: bool = False) -> None:
    click.echo(plain(text), err=err)


def print_json(result: "Result") -> None:
    click.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False))
