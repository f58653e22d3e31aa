"""The API of sets: list, create, report, check, import and export."""

from typing import Annotated, Any

from flask import Response
from pydantic import BaseModel, Field, Json

from judgeops.calibration.requests import ReportRequest
from judgeops.calibration.results import JudgeComparison, Report
from judgeops.calibration.subjects import plain_name
from judgeops.drift.outputs import check_outputs
from judgeops.files.folder.labels_and_verdicts import read_labels, read_verdicts
from judgeops.files.items import TEXTS, read_items, with_strata
from judgeops.files.options import ReadOptions
from judgeops.files.table.reading import read_table
from judgeops.gate.decision import with_drift
from judgeops.gate.results import Check
from judgeops.holdout.check import check_set
from judgeops.holdout.compare import compare_set
from judgeops.holdout.report import report_set
from judgeops.holdout.visibility import visible_definition
from judgeops.model.definition import SetDefinition, Spec
from judgeops.model.records import Contents, Split
from judgeops.sets.browsing import SetSummaries, summarise_sets
from judgeops.sets.importing import Imported, import_contents
from judgeops.sets.opening import open_pool, stored_set
from judgeops.validation import validated
from labeling_ui.api import api
from labeling_ui.routing import actor, feature, workspace
from labeling_ui.sets.transfer import archive, import_uploads

blueprint = feature("sets", __name__)

Rows = list[dict[str, Any]]


class ReportQuery(BaseModel):
    judge: list[str] = []
    criterion: list[str] = []
    by: list[str] = []
    split: Split | None = None
    mix: Annotated[list[str], Field(description="STRATUM=SHARE")] = []
    disagreements: Annotated[int | None, Field(ge=0, le=10**9)] = None

    def request(self) -> ReportRequest:
        asked = self.model_dump(include={"by", "split", "disagreements"}) | {
            "judges": self.judge,
            "criteria": self.criterion,
            "mix": dict(each.rpartition("=")[::2] for each in self.mix),
        }
        return validated(ReportRequest, asked, "")


class ComparisonQuery(ReportQuery):
    baseline: str | None = None
    candidate: str


class CheckBody(Spec):
    """`outputs` are a run's outputs, as items, to compare with the labelled ones."""

    judge: str | None = None
    criteria: tuple[str, ...] = ()
    renew: bool = False
    outputs: Rows | None = None


class ImportQuery(BaseModel):
    set: str | None = None
    labels_stand: bool | None = None
    options: Json[ReadOptions] | None = None


class Records(Spec):
    """Rows with the fields of items.jsonl, labels.csv and verdicts.csv."""

    items: Rows = []
    labels: Rows = []
    verdicts: Rows = []


@blueprint.get("/api/v1/sets")
@api("developer")
def summaries() -> SetSummaries:
    """List the stored sets."""
    return summarise_sets(workspace(), actor())


@blueprint.post("/api/v1/sets")
@api("developer")
def define(body: SetDefinition) -> Imported:
    """Create a set from the keys of set.toml, or change the set of that name."""
    return import_contents(workspace(), actor(), Contents(body))


@blueprint.get("/api/v1/sets/<name>")
@api("developer")
def definition(name: str) -> SetDefinition:
    """A set's rubric, strata, judges and limits."""
    return visible_definition(actor(), stored_set(workspace(), name).definition)


@blueprint.get("/api/v1/sets/<name>/report")
@api("developer")
def report(name: str, query: ReportQuery) -> Report:
    """The report, as `judgeops report --json` prints it.

    Each different view of the holdout costs a try, and a developer gets 409 until they agree with
    `spend_try=true`. `split=tune` never costs one.
    """
    return report_set(workspace(), actor(), name, query.request())


@blueprint.get("/api/v1/sets/<name>/comparison")
@api("developer")
def comparison(name: str, query: ComparisonQuery) -> JudgeComparison:
    """Two judges on the same items. Without a baseline, the candidate's last two versions."""
    return compare_set(workspace(), actor(), name, query.baseline, query.candidate, query.request())


@blueprint.post("/api/v1/sets/<name>/check")
@api("developer")
def check(name: str, body: CheckBody) -> Check:
    """Ask the gate whether a judge is fit, as `judgeops check --json` does."""
    outputs = None if body.outputs is None else list(read_items(body.outputs))
    result = check_set(
        workspace(), actor(), name, body.judge, criteria=body.criteria, renew=body.renew
    )
    if outputs is None:
        return result
    pool = open_pool(workspace(), name)
    found = check_outputs(pool, actor(), plain_name(pool, body.judge), outputs, workspace())
    return with_drift(result, found.reasons, found.notes)


@blueprint.post("/api/v1/imports")
@api("developer", upload=True)
def import_files(query: ImportQuery) -> Imported:
    """Import files, as `judgeops import` does. Call a folder's files FOLDER/NAME."""
    return import_uploads(query.set, query.options or ReadOptions(), query.labels_stand)


@blueprint.post("/api/v1/sets/<name>/records")
@api("developer")
def import_records(name: str, body: Records) -> Imported:
    """Add items, labels and verdicts to a set: all or nothing, and harmless to repeat."""
    stored = stored_set(workspace(), name).definition
    contents = Contents(
        stored,
        items=with_strata(read_items(body.items, needed=TEXTS), stored.strata)
        if body.items
        else (),
        labels=read_labels(read_table(body.labels), stored) if body.labels else (),
        verdicts=read_verdicts(read_table(body.verdicts), stored) if body.verdicts else (),
        declared=False,
    )
    return import_contents(workspace(), actor(), contents)


@blueprint.get("/api/v1/sets/<name>/export")
@api("developer")
def export(name: str) -> Response:
    """The set's folder as a ZIP file. A developer gets only what they may study."""
    return archive(name)
