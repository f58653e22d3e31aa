"""When a new version takes over an earlier try's risk, and so does not wear the holdout out.

A vendor's change behind an unchanged configuration is no choice of the team's. If the gate had
settled the version that it replaces, that try's risk is still unspent: a certified version was
either fit, or the one mistake that the risk allows has already been made; and a version that is
shown to be beyond a limit had next to no chance of passing.
"""

from collections.abc import Sequence

from sqlmodel import Session

from judgeops.calibration.subjects import Subject
from judgeops.gate.decision import check_limits
from judgeops.gate.error_budget import Levels
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.store.holdout import was_certified
from judgeops.store.tables.holdout import HoldoutLook


def replaced_try(
    session: Session, pool: Pool, version: JudgeVersion, looks: Sequence[HoldoutLook]
) -> HoldoutLook | None:
    """The settled try that `version` succeeds. `looks` are oldest first."""
    own = [
        each for each in looks if (each.judge, each.criterion) == (version.judge, version.criterion)
    ]
    if not own or any(each.version == version.id for each in own):
        return None
    last = own[-1]
    earlier = next((each for each in pool.versions if each.id == last.version), None)
    if not (earlier and earlier.matches(pool.definition) and version.matches(pool.definition)):
        return None
    if was_certified(session, last):
        return last
    checks = check_limits(Subject(pool, earlier, "holdout"), pool.definition.strata, Levels())
    return last if any(each.outcome == "broken" for each in checks) else None
