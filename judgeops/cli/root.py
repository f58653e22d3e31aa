"""What all commands share: the groups, where the data is, exit statuses, output and errors."""

import errno
import json
from typing import TYPE_CHECKING, Any

import click

from judgeops.errors import InputError, JudgeopsError
from judgeops.escaping import plain

if TYPE_CHECKING:
    from judgeops.remote.client import Remote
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


def open_remote() -> "Remote | None":
    """The server that JUDGEOPS_URL names, if it names one. Closed when the command ends."""
    from judgeops.settings import Settings

    settings = Settings.from_environment()
    if not settings.server_url:
        return None
    from judgeops.remote.client import Remote

    return click.get_current_context().with_resource(Remote(settings))


def open_workspace(*, despite_url: bool = False) -> "Workspace":
    """The local workspace, closed when the command ends.

    Whoever sets JUDGEOPS_URL means that server's data, so a command that cannot reach it is
    refused. `despite_url` is for those that can only mean this machine, such as `serve`.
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


def print_json(result: "Result") -> None:
    click.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False))
