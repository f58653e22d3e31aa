"""How a set's last pull from each source went."""

from sqlmodel import select

from judgeops.access import Actor
from judgeops.errors import InputError, JudgeopsError
from judgeops.pulling.api import SourceError
from judgeops.pulling.results import Sources, SourceStatus
from judgeops.pulling.sources import all_sources
from judgeops.pulling.state import PullState
from judgeops.sets.opening import stored_set
from judgeops.store.tables.pulls import PullFailure
from judgeops.workspace import Workspace


def list_sources(workspace: Workspace, actor: Actor, name: str) -> Sources:
    """Those of `config.toml`, and any that a pull has since failed to find there."""
    actor.require("lead", "see a set's sources")
    stored, sources = stored_set(workspace, name), all_sources(workspace.settings)
    listed = []
    with workspace.db.read() as session:
        query = select(PullFailure).filter_by(set_id=stored.id)
        failures = {failure.source: failure for failure in session.exec(query)}
        for source in dict.fromkeys([*sources, *failures]):
            state, failure = PullState.stored(session, stored, source), failures.get(source)
            if state and failure and failure.time < state.time:
                failure = None
            listed.append(
                SourceStatus(
                    name=source,
                    api=sources[source].api if source in sources else None,
                    pulled=state and state.time,
                    options=state and state.options,
                    failed=failure and failure.time,
                    error=failure and failure.message,
                )
            )
    return Sources(set=stored.name, sources=listed)


def record_failure(workspace: Workspace, set_id: int, source: str, error: Exception) -> None:
    """Only a source's own errors are stored as they are. Others may quote a trace or a score."""
    message = "The pull crashed. The server's log has the cause."
    if isinstance(error, SourceError):
        message = str(error)
    elif isinstance(error, InputError):
        message = "A setting or a score could not be read. Pull again to see which."
    elif isinstance(error, JudgeopsError):
        message = "The set was busy, or the database failed. Pull again."
    with workspace.db.write() as session:
        session.merge(PullFailure(set_id=set_id, source=source, message=message))
