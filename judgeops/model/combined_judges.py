"""The versions and verdicts of combined judges in a pool.

They are derived from the members' whenever a pool is made, and never stored. So they cannot lag
behind a member, and a set that is imported elsewhere has them too.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from judgeops.errors import shortened
from judgeops.model.combination import Combination
from judgeops.model.combining import Combined, Opinions, RuleInputs, combine, lots_of
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Verdict
from judgeops.model.versions import JudgeVersion, by_age, is_reversed, last_used

if TYPE_CHECKING:
    from judgeops.model.pool import ByPosition, Pool

_HISTORY = 4
"""A combined judge keeps this many earlier rules, and as many earlier states of its members."""
_REASON_LENGTH = 600
_BATCH = 500


def combined_versions(
    definition: SetDefinition,
    stored: Sequence[JudgeVersion],
    earlier_rules: Mapping[str, Sequence[Combination]],
) -> Iterator[JudgeVersion]:
    """Each combined judge's versions, oldest first: one for each of its earlier rules, and then
    those of today's rule."""
    for judge, spec in definition.judges.items():
        if spec.combination:
            for rule in earlier_rules.get(judge, ())[-_HISTORY:]:
                yield from _versions_of(definition, judge, rule, stored)[-1:]
            yield from _versions_of(definition, judge, spec.combination, stored)


def _versions_of(
    definition: SetDefinition, judge: str, rule: Combination, stored: Sequence[JudgeVersion]
) -> list[JudgeVersion]:
    """The last has the members' current versions. Each before it undoes a member's change."""
    on_criterion = [version for version in stored if version.criterion == rule.criterion]
    histories = [
        by_age((version for version in on_criterion if version.judge == name), definition)
        for name in rule.members
    ]
    versions: list[JudgeVersion] = []
    while all(histories) and len(versions) <= _HISTORY:
        members = [history[-1] for history in histories]
        versions.append(JudgeVersion.combined(definition, judge, rule, members))
        max(histories, key=lambda it: last_used(it[-2]) if len(it) > 1 else -1).pop()
    return versions[::-1]


def rule_inputs(pool: "Pool", members: Sequence[JudgeVersion]) -> RuleInputs:
    """What rules over these versions of one criterion read of every item in the pool."""
    scale = pool.definition.criteria[members[0].criterion].answer_scale
    opinions = {
        it.judge: Opinions.of(
            pool.verdicts(it), scale, called=it.is_called, reverse=is_reversed(it.reading)
        )
        for it in members
    }
    return RuleInputs(scale, opinions, pool.columns.field, lots_of(pool.split_key))


def combined_answers(pool: "Pool", version: JudgeVersion) -> Combined:
    assert version.combination is not None
    return combine(version.combination, rule_inputs(pool, version.members))


def combined_records(pool: "Pool", version: JudgeVersion, positions: Sequence[int]) -> "ByPosition":
    """Each verdict's reason quotes the members that the item reached."""
    assert version.combination is not None
    answers, stages = combined_answers(pool, version), version.combination.stages
    criterion = pool.definition.criteria[version.criterion]
    for start in range(0, len(positions), _BATCH):
        batch = positions[start : start + _BATCH]
        said = {it.judge: dict(pool.verdict_records(it, batch)) for it in version.members}
        scales = [criterion.answer_scale] * len(batch)
        if criterion.answer_scale.per_item:
            scales = [criterion.asked_of(row).answer_scale for row in pool.items(batch)]
        for position, scale in zip(batch, scales, strict=True):
            reached, code = stages[: answers.stage[position] + 1], answers.values[position]
            given = {name: said[name].get(position, []) for it in reached for name in it.members}
            if not all(given.values()):
                continue
            verdict = Verdict(
                next(iter(given.values()))[0].item_id,
                version.criterion,
                version.judge,
                criterion.values[code] if code >= 0 else None,
                rationale=combined_reason(
                    {
                        name: (scale.said(it[0].value), it[0].score, it[0].rationale)
                        for name, it in given.items()
                    }
                ),
                version=version.id,
                details={"stage": len(reached), "referred": bool(answers.referred[position])},
                time=version.used,
            )
            yield position, [verdict]


def combined_reason(answers: Mapping[str, tuple[str | None, float | None, str]]) -> str:
    """A line for each member, from its verdict, score and reason."""
    lines = []
    for member, (value, score, reason) in answers.items():
        scored = "" if score is None else f", with a score of {score:.3g}"
        line = f"{member}: {value or 'unresolved'}{scored}. {shortened(reason, _REASON_LENGTH)}"
        lines.append(line.strip())
    return "\n".join(lines)
