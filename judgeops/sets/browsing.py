"""The stored sets at a glance."""

from judgeops.access import Actor
from judgeops.model.definition import JudgeRole
from judgeops.results import Result
from judgeops.sets.opening import list_sets
from judgeops.workspace import Workspace


class SetSummary(Result):
    name: str
    description: str
    items: int
    strata: list[str]
    criteria: list[str]
    judges: dict[str, JudgeRole]


class SetSummaries(Result):
    sets: list[SetSummary]


def summarise_sets(workspace: Workspace, actor: Actor) -> SetSummaries:
    return SetSummaries(
        sets=[
            SetSummary(
                name=each.name,
                description=each.definition.description,
                items=each.item_count,
                strata=list(each.definition.strata),
                criteria=list(each.definition.criteria),
                judges={name: judge.role for name, judge in each.definition.judges.items()},
            )
            for each in list_sets(workspace, actor)
        ]
    )
