"""Report on a stored set's judges, compare two of them, and ask the gate."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    PlainSerializer,
    WrapValidator,
)

from judgeops.access import Actor
from judgeops.calibration.results import JudgeComparison, Report, ReportRequest
from judgeops.files.items import item_json, read_items
from judgeops.gate.results import Check
from judgeops.model.definition import Scope
from judgeops.model.records import Item, Split
from judgeops.model.spec import Names, Spec
from judgeops.operations import Rows, operation
from judgeops.spool import Spool
from judgeops.validation import validated

if TYPE_CHECKING:
    from judgeops.workspace import Workspace


def _mix_as_texts(mix: object) -> object:
    if isinstance(mix, Mapping):
        return [f"{stratum}={share}" for stratum, share in mix.items()]
    return mix


def _read_outputs(outputs: object, as_rows: Callable[[object], Rows]) -> Sequence[Item]:
    return outputs if isinstance(outputs, Spool) else list(read_items(as_rows(outputs)))


Outputs = Annotated[
    Sequence[Item],
    GetPydanticSchema(lambda _, schema_of: schema_of(Rows)),
    WrapValidator(_read_outputs),
    PlainSerializer(lambda items: [item_json(item) for item in items]),
]
"""Items, which are rows in JSON. A local call passes a `Spool` on without loading it."""


class ReportQuery(BaseModel):
    judge: Names = ()
    criterion: Names = ()
    by: Names = ()
    split: Split | None = None
    mix: Annotated[
        list[str], Field(description="STRATUM=SHARE"), BeforeValidator(_mix_as_texts)
    ] = []
    disagreements: Annotated[int | None, Field(ge=0, le=10**9)] = None
    epsilon: float | None = None

    def request(self) -> ReportRequest:
        fields: dict[str, Any] = self.model_dump(
            include={"by", "split", "disagreements", "epsilon"}
        ) | {
            "judges": self.judge,
            "criteria": self.criterion,
            "mix": dict(text.rpartition("=")[::2] for text in self.mix),
        }
        return validated(ReportRequest, fields, "")


class ComparisonQuery(ReportQuery):
    baseline: str | None = None
    candidate: str


class CheckBody(Spec):
    """`outputs` are a run's outputs, as items, to compare with the labelled ones. `scope` is by
    default that of set.toml, and else "strata"."""

    judge: str | None = None
    criteria: tuple[str, ...] = ()
    scope: Scope | None = None
    renew: bool = False
    outputs: Outputs | None = None


@operation("GET", "/sets/<name>/report", "developer")
def report(workspace: "Workspace", actor: Actor, name: str, query: ReportQuery) -> Report:
    """Get the report, as `judgeops report --json` prints it.

    Each different view of the holdout costs a try, and a developer gets 409 until they agree with
    `spend_try=true`. `split=tune` never costs one.
    """
    from judgeops.holdout.report import report_set

    return report_set(workspace, actor, name, query.request())


@operation("GET", "/sets/<name>/comparison", "developer")
def compare_judges(
    workspace: "Workspace", actor: Actor, name: str, query: ComparisonQuery
) -> JudgeComparison:
    """Compare two judges, or without a baseline the candidate's last two versions."""
    from judgeops.holdout.compare import compare_set

    return compare_set(workspace, actor, name, query.baseline, query.candidate, query.request())


@operation("POST", "/sets/<name>/check", "developer", spends_try=True)
def check(workspace: "Workspace", actor: Actor, name: str, body: CheckBody) -> Check:
    """Ask the gate whether a judge is fit, as `judgeops check --json` does."""
    from judgeops.holdout.check import check_set

    result = check_set(
        workspace,
        actor,
        name,
        body.judge,
        criteria=body.criteria,
        scope=body.scope,
        renew=body.renew,
    )
    if body.outputs is None:
        return result
    from judgeops.calibration.subjects import plain_name
    from judgeops.drift.triggers.traffic import check_outputs
    from judgeops.gate.decision import with_drift
    from judgeops.sets.opening import open_pool

    pool = open_pool(workspace, name)
    drift = check_outputs(pool, actor, plain_name(pool, body.judge), body.outputs, workspace)
    return with_drift(result, drift.reasons, drift.notes)
