"""The log of every use of a judge, and the totals that each use reports."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import func
from sqlmodel import col, select

from judgeops.access import Actor
from judgeops.errors import InputError, UnavailableError, quoted
from judgeops.judges.caller import Caller, Stop
from judgeops.judges.calls import JudgeStopped
from judgeops.results import Result
from judgeops.store.drift_state import note_signatures
from judgeops.store.tables.judges import JudgeUseRow
from judgeops.workspace import Workspace

Purpose = Literal["calibration", "drift", "probe", "grade", "improve"]


class Totals(Result):
    """`calls` counts requests, retries included, and `problems` the calls without a verdict.
    `failure` is the cause, if the use stopped on failures or got no verdict."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    problems: dict[str, int] = {}
    stopped: Stop | None = None
    failure: str | None = None


class Use(Totals):
    """`finished` is false for a use that is under way, or that was killed."""

    time: datetime
    judge: str
    by: str
    purpose: str
    candidate: str | None
    finished: bool


def totals_of(caller: Caller) -> dict[str, Any]:
    return {name: getattr(caller, name) for name in Totals.model_fields}


def summed_totals(uses: Sequence[Totals]) -> dict[str, Any]:
    """The totals of several uses in turn, with the first stop and the first failure."""
    return {
        "calls": sum(use.calls for use in uses),
        "input_tokens": sum(use.input_tokens for use in uses),
        "output_tokens": sum(use.output_tokens for use in uses),
        "problems": dict(sum((Counter(use.problems) for use in uses), Counter[str]())),
        "stopped": next((use.stopped for use in uses if use.stopped), None),
        "failure": next((use.failure for use in uses if use.failure), None),
    }


def outcome_notes(caller: Caller, *, may_quote: bool) -> list[str]:
    """Why calls gave no verdict. A server's messages may quote an item, so need `may_quote`."""
    notes = caller.notes if may_quote else []
    for problem, count in caller.problems.most_common():
        example = f" For example: {caller.examples[problem]}" if may_quote else ""
        notes.append(f"Unresolved, {problem.replace('_', ' ')}: {count:,}.{example}")
    return notes


@contextmanager
def logged(
    workspace: Workspace,
    actor: Actor,
    set_id: int,
    caller: Caller,
    purpose: Purpose,
    candidate: str | None = None,
    *,
    may_quote: bool = True,
) -> Iterator[None]:
    """Log a use when it starts, and its totals when it ends. Errors are `redacted`."""
    row = JudgeUseRow(
        set_id=set_id, judge=caller.judge, by=actor.name, purpose=purpose, candidate=candidate
    )
    with workspace.db.write() as session:
        session.add(row)
    refusal = {}
    try:
        with redacted(caller.judge, may_quote=may_quote):
            yield
    except JudgeStopped:
        refusal = {"failure": "the server refused the key, the account or the settings"}
        raise
    finally:
        row.totals = Totals(**totals_of(caller) | refusal).to_dict()
        with suppress(UnavailableError), workspace.db.write() as session:
            session.add(row)
            if purpose not in ("drift", "improve"):
                signatures = [*caller.served_models, *caller.fingerprints]
                note_signatures(session, set_id, caller.judge, signatures)


@contextmanager
def redacted(judge: str, *, may_quote: bool) -> Iterator[None]:
    """Unless `may_quote`, replace an error's message, which may quote a prompt or an item."""
    try:
        yield
    except (InputError, JudgeStopped) as error:
        if may_quote:
            raise
        error_type = InputError if isinstance(error, InputError) else JudgeStopped
        raise error_type(
            f"The judge {quoted(judge)} could not be called. The cause may quote what is held "
            "out, so only a lead sees it: ask a lead to try the same."
        ) from None


def recent_uses(workspace: Workspace, set_id: int, judge: str, limit: int) -> list[Use]:
    query = select(JudgeUseRow).where(JudgeUseRow.set_id == set_id, JudgeUseRow.judge == judge)
    with workspace.db.read() as session:
        rows = session.exec(query.order_by(col(JudgeUseRow.time).desc()).limit(limit)).all()
    return [
        Use(
            **row.model_dump(exclude={"set_id", "id", "totals"}),
            **(row.totals or {}),
            finished=row.totals is not None,
        )
        for row in rows
    ]


def candidates_graded(workspace: Workspace, set_id: int, judge: str) -> list[str]:
    """The hashes of the candidates that any version of the judge has seen, earliest first."""
    candidate = col(JudgeUseRow.candidate)
    query = select(candidate).where(JudgeUseRow.set_id == set_id, JudgeUseRow.judge == judge)
    query = query.group_by(candidate).order_by(func.min(JudgeUseRow.time), candidate)
    with workspace.db.read() as session:
        return list(filter(None, session.exec(query)))
