"""A set's judges at a glance: role, versions, probe results and the log of uses."""

from datetime import datetime

from judgeops import size_limits
from judgeops.access import Actor
from judgeops.calibration.report import answers_rubric
from judgeops.calibration.systems import kinship_notes
from judgeops.errors import shortened
from judgeops.holdout.ledger import stored_id
from judgeops.holdout.probes import visible_probe
from judgeops.holdout.visibility import sees_judge
from judgeops.judges.examples import outdated_examples
from judgeops.judges.history import can_revert
from judgeops.judges.uses import Use, candidates_graded, recent_uses
from judgeops.model.definition import Judge, JudgeRole
from judgeops.model.pool import Pool
from judgeops.model.probes import PROBES, Probe
from judgeops.model.verdicts import MISSING, UNRESOLVED
from judgeops.model.versions import JudgeVersion
from judgeops.results import Result, optional
from judgeops.sets.opening import open_pool
from judgeops.store.probes import judge_probes
from judgeops.workspace import Workspace

_MAX_VERSIONS = 20
_MAX_USES = 50


class VersionSummary(Result):
    """`tune` and `holdout` count the items that it has answered. A `current` version is the latest
    that the set describes. `reading` says how imported scores became its verdicts. It is
    `revertible` if its settings differ from the saved ones, and can be restored."""

    id: str
    criterion: str
    current: bool
    served_model: str | None
    tag: str
    reading: str
    used: datetime | None
    tune: int
    holdout: int
    unresolved: int
    revertible: bool


class JudgeSummary(Result):
    """For a developer, an evaluation judge has no `configuration` and no served models."""

    name: str
    role: JudgeRole
    callable: bool
    configuration: Judge | None = optional()
    candidates_seen: int
    versions: list[VersionSummary]
    probes: list[Probe]
    uses: list[Use]
    notes: list[str]
    of_checks: bool | None = optional()
    """On a checklist, whose versions count checks."""


class Judges(Result):
    set: str
    judges: list[JudgeSummary]


def list_judges(workspace: Workspace, actor: Actor, name: str, judge: str | None = None) -> Judges:
    """Every judge of a set, or only `judge`. It costs no try of the holdout."""
    actor.require("developer", "see the judges")
    pool = open_pool(workspace, name)
    names = pool.definition.judges if judge is None else [pool.definition.judge_name(judge)]
    return Judges(set=name, judges=[_summary(workspace, actor, pool, key) for key in names])


def _summary(workspace: Workspace, actor: Actor, pool: Pool, judge: str) -> JudgeSummary:
    spec, set_id = pool.definition.judges[judge], stored_id(pool)
    sees_details = sees_judge(actor, pool.definition, judge)
    with workspace.db.read() as session:
        stored = judge_probes(session, set_id, judge)
    latest = {(probe.criterion, probe.name): probe for probe in stored}
    order = sorted(latest, key=lambda key: (key[0], [*PROBES, key[1]].index(key[1])))
    probes = [_visible_probe(pool, actor, judge, latest[key]) for key in order]
    versions = [
        _version(pool, version, sees_details)
        for criterion in pool.definition.criteria
        for version in pool.versions_of(judge, criterion)[::-1][:_MAX_VERSIONS]
    ]
    systems = pool.field("system").names if pool.has_field("system") else []
    outdated = outdated_examples(pool, judge) if sees_details else ()
    return JudgeSummary(
        name=judge,
        role=spec.role,
        callable=pool.definition.can_call(judge),
        configuration=spec if sees_details else None,
        candidates_seen=len(candidates_graded(workspace, set_id, judge)),
        versions=versions,
        probes=[probe for probe in probes if probe],
        uses=recent_uses(workspace, set_id, judge, _MAX_USES),
        notes=[*kinship_notes(judge, spec, systems), *outdated],
        of_checks=pool.definition.has_checklists or None,
    )


def _version(pool: Pool, version: JudgeVersion, sees_details: bool) -> VersionSummary:
    values, latest = pool.verdicts(version).values, pool.version(version.judge, version.criterion)

    def shown(text: str) -> str:
        """Shortened, since the first stored format did not limit these texts."""
        return shortened(text, size_limits.NAME_LENGTH) if sees_details else ""

    return VersionSummary(
        id=version.id,
        criterion=version.criterion,
        current=latest is not None and latest.id == version.id and version.matches(pool.definition),
        served_model=shown(version.served_model or "") or None,
        tag=shown(version.tag),
        reading=shown(version.reading),
        used=version.used,
        tune=int(((values != MISSING) & ~pool.holdout).sum()),
        holdout=int(((values != MISSING) & pool.holdout).sum()),
        unresolved=int((values == UNRESOLVED).sum()),
        revertible=sees_details and can_revert(pool.definition, version),
    )


def _visible_probe(pool: Pool, actor: Actor, judge: str, stored: Probe) -> Probe | None:
    """A stored probe as the actor may see it. None if the criterion has been reworded since."""
    version = next((known for known in pool.versions if known.id == stored.version), None)
    if version and not answers_rubric(pool, version):
        return None
    probe = visible_probe(actor, pool, judge, stored)
    limit = pool.definition.probe_limits(stored.criterion).get(stored.name)
    return probe.model_copy(update={"limit": limit}) if probe else None
