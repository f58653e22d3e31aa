"""What scoring needs from a workspace: registered suites and stored calibration sets."""

from dataclasses import replace

from judgeops.access import Actor
from judgeops.errors import InputError
from judgeops.model.runs import Suite
from judgeops.runs.graders import Calibration
from judgeops.runs.results import Registration
from judgeops.runs.scoring import Terms
from judgeops.sets.opening import open_pool
from judgeops.store.tables.judges import SuiteRow
from judgeops.workspace import Workspace


def register_suite(workspace: Workspace, actor: Actor, suite: Suite) -> Registration:
    """Record a suite's hash. Registering it again keeps the first time."""
    actor.require("developer", "register a suite")
    with (
        workspace.db.exclusive("suites", doing="registering a suite"),
        workspace.db.write() as session,
    ):
        row = session.get(SuiteRow, suite.hash) or SuiteRow(
            hash=suite.hash, suite=suite.model_dump(mode="json"), by=actor.name
        )
        session.add(row)
    return Registration(hash=row.hash, by=row.by, time=row.time)


def stored_terms(
    workspace: Workspace, actor: Actor, terms: Terms, name: str | None, judge: str | None
) -> Terms:
    """`terms` with the suite's registration, and with the stored set `name` if one is given."""
    actor.require("developer", "score runs")
    if name is not None:
        calibration = Calibration(open_pool(workspace, name), workspace, actor, judge)
        terms = replace(terms, calibration=calibration)
    if judge is not None and terms.calibration is None:
        raise InputError("A judge is named, but not the set that calibrates it. Give --set too.")
    if terms.suite and workspace.exists:
        with workspace.db.read() as session:
            row = session.get(SuiteRow, terms.suite.hash)
        terms = replace(terms, registered=row.time if row else None)
    return terms
