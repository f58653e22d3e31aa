"""How a judge's earlier versions were configured, and going back to one."""

import json
from typing import Any

import tomli_w

from judgeops.access import Actor
from judgeops.calibration.subjects import chosen_versions
from judgeops.errors import InputError, NotFoundError, quoted
from judgeops.holdout.visibility import require_judge
from judgeops.judges.editing import JudgeSaved, configuration_stamp, save_judge
from judgeops.judges.prompt_diff import DEFAULT_PROMPT, prompt_diff, prompt_text
from judgeops.model.definition import SetDefinition
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.results import Result
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace


class VersionText(Result):
    """A version's settings and prompt. `id` is null for the judge as it is saved now."""

    id: str | None
    text: str


class VersionDiff(Result):
    set: str
    judge: str
    criterion: str
    baseline: VersionText
    candidate: VersionText
    diff: list[str]


def diff_versions(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str,
    baseline: str | None = None,
    candidate: str | None = None,
) -> VersionDiff:
    """Versions are given by tag, served model or the start of their id. The default `candidate` is
    the judge as it is saved, and the default `baseline` the latest version that differs from it."""
    pool, judge = _open(workspace, actor, name, judge)
    new = _version(pool, judge, candidate) if candidate else None
    criteria = [new.criterion] if new else list(pool.definition.criteria)
    if baseline:
        old = _version(pool, judge, baseline, criteria)
    elif known := [version for key in criteria for version in pool.versions_of(judge, key)]:
        others = (v for v in known if (v.id != new.id if new else not v.matches(pool.definition)))
        old = [known[-1], *others][-1]
    else:
        raise NotFoundError(f"{quoted(judge)} has no version yet. Run it, or import its verdicts.")
    before = _text(old, served=new is not None)
    saved = JudgeVersion.configured(pool.definition, judge, old.criterion)
    after = _text(new or saved, served=new is not None)
    return VersionDiff(
        set=name,
        judge=judge,
        criterion=old.criterion,
        baseline=VersionText(id=old.id, text=before),
        candidate=VersionText(id=new.id if new else None, text=after),
        diff=prompt_diff(before, after),
    )


def can_revert(definition: SetDefinition, version: JudgeVersion) -> bool:
    """Whether saving the version's configuration would change the judge."""
    saved = definition.judges[version.judge]
    return any(
        value != getattr(saved, field) for field, value in _settings(definition, version).items()
    )


def revert_judge(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str,
    version: str,
    based_on: str | None = None,
) -> JudgeSaved:
    """Save an earlier version's configuration, so that its verdicts count again at no cost.
    `based_on` is as for `save_judge`."""
    pool, judge = _open(workspace, actor, name, judge)
    wanted, saved = _version(pool, judge, version), pool.definition.judges[judge]
    if wanted.combination and wanted.combination == saved.combination:
        raise InputError(f"{quoted(judge)} has that rule now. To go further, revert a member.")
    if not can_revert(pool.definition, wanted) and pool.version(judge, wanted.criterion) != wanted:
        raise InputError(
            f"That version has the settings that {quoted(judge)} has now, so there is nothing to "
            "restore. It differs in its served model, its tag, its scores' reading or the rubric."
        )
    changes = _settings(pool.definition, wanted)
    changes["parameters"] = dict.fromkeys(saved.parameters) | wanted.parameters
    return save_judge(
        workspace, actor, name, judge, changes, based_on=based_on or configuration_stamp(saved)
    )


def _open(workspace: Workspace, actor: Actor, name: str, judge: str) -> tuple[Pool, str]:
    actor.require("developer", "see a judge's versions")
    pool = open_pool(workspace, name)
    judge = pool.definition.judge_name(judge)
    require_judge(actor, pool.definition, judge, "see or change an evaluation judge's versions")
    return pool, judge


def _version(pool: Pool, judge: str, name: str, criteria: list[str] | None = None) -> JudgeVersion:
    return chosen_versions(pool, f"{judge}@{name}", criteria or list(pool.definition.criteria))[0]


def _settings(definition: SetDefinition, version: JudgeVersion) -> dict[str, Any]:
    """A version knows only its own criterion's additions, so the others stay."""
    saved, endpoint = definition.judges[version.judge], version.endpoint_learnt or version.endpoint
    additions = saved.additions | {version.criterion: version.additions}
    return {
        "endpoint": endpoint.name if endpoint else saved.endpoint,
        "model": version.model,
        "prompt": version.prompt,
        "parameters": version.parameters,
        "combination": version.combination,
        "additions": {criterion: added for criterion, added in additions.items() if added},
    }


def _text(version: JudgeVersion, *, served: bool) -> str:
    """Unless `served`, it leaves out what only a run or an import decides."""
    if version.combination:
        members = (f"{it.judge}:\n{_text(it, served=served)}" for it in version.members)
        rule = version.combination.model_dump(mode="json", exclude_defaults=True)
        return "\n\n".join(
            [f"Rule: {version.combination.description}", tomli_w.dumps(rule), *members]
        )
    endpoint = version.endpoint_learnt or version.endpoint
    facts = {
        "Endpoint": endpoint and endpoint.name,
        "Model": version.model,
        "Served model": served and version.served_model,
        "Tag": served and version.tag,
        "Scores pass at": served and version.reading,
        "Parameters": version.parameters and json.dumps(version.parameters, ensure_ascii=False),
        "Rubric": version.rubric,
    }
    lines = [f"{title}: {value}" for title, value in facts.items() if value]
    prompt = prompt_text(version.prompt, version.additions) or DEFAULT_PROMPT
    return "\n".join([*lines, "", prompt])
