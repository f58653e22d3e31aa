"""Pull traces from the sources of `config.toml`."""

from judgeops.access import Actor
from judgeops.model.spec import Name
from judgeops.operations import operation
from judgeops.pulling import pull as pulling
from judgeops.pulling import status
from judgeops.pulling.options import PullOptions
from judgeops.pulling.results import Pull, Sources
from judgeops.workspace import Workspace


class PullRequest(PullOptions):
    """`source` names an entry of `config.toml`. The options join those that the set remembers,
    unless `reset` forgets those. `all` reads every trace again, and not only the recent ones."""

    source: Name
    preview: bool = False
    all: bool = False
    reset: bool = False


@operation("POST", "/sets/<name>/pull", "lead")
def pull(workspace: Workspace, actor: Actor, name: str, body: PullRequest) -> Pull:
    """Pull traces, judges' scores and people's annotations into a set, which may be new."""
    return pulling.pull(
        workspace,
        actor,
        name,
        body.source,
        body,
        preview=body.preview,
        sweep=body.all,
        reset=body.reset,
    )


@operation("GET", "/sets/<name>/sources", "lead")
def list_sources(workspace: Workspace, actor: Actor, name: str) -> Sources:
    """List the sources, each with the set's last pull from it, its settings and any error."""
    return status.list_sources(workspace, actor, name)
