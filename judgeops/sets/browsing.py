"""Summarise the stored sets."""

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
                name=stored.name,
                description=stored.definition.description,
                items=stored.item_count,
                strata=list(stored.definition.strata),
                criteria=list(stored.definition.criteria),
                judges={name: judge.role for name, judge in stored.definition.judges.items()},
            )
            for stored in list_sets(workspace, actor)
        ]
    )
