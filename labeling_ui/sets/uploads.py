"""Create a set from a file, or add to one, with a preview on which its columns are mapped.

The file stays in the browser between the preview and the import, so the server keeps no drafts.
"""

import re
from typing import Any, Literal

from flask import Response, flash, jsonify, render_template, url_for
from pydantic import BaseModel

from judgeops.calibration.wording import joined
from judgeops.errors import InputError, quoted
from judgeops.files.options import ReadOptions, read_options
from judgeops.files.recognising import KnownNames, preview
from judgeops.model.definition import ScaleName, SetDefinition
from judgeops.model.pool import Pool
from judgeops.model.scales import SCALES
from judgeops.sets.importing import Imported
from judgeops.sets.opening import open_pool, stored_set
from judgeops.sets.uploads import stored_definition
from labeling_ui import forms
from labeling_ui.routing import Link, allow, feature, workspace
from labeling_ui.sets.transfer import import_uploads

blueprint = feature("uploads", __name__)
LINKS = [Link("Import and export", "uploads.files", place="set", order=90)]

ROLES = {
    "field": "Keep as a field",
    "id": "Item id",
    "input": "Input",
    "output": "Output to grade",
    "output_b": "Second output of a pair",
    "reference": "Reference answer",
    "checks": "The item's checks",
    "points": "A check's points",
    "human": "People's labels",
    "rater": "Raters' names",
    "judge": "A judge's verdicts",
    "by": "Stratum",
    "family": "Family",
}
REMARKS = {
    "reason": "A judge's reasons",
    "score": "A judge's scores",
    "note": "A rater's notes",
    "left_out": "Left out",
    "of_check": "A check's tags or id",
    "criterion": "A stratum for each criterion",
}
"""Roles that follow from a column's name. Such a column cannot be kept as a field."""
_REPEATING = ("human", "judge", "by", "keep")
_NOTES_SHOWN = 3
_SCALE_OPTION = re.compile(r"--(range|pass-mark|passing|checks none)\b")


class UploadForm(BaseModel):
    """Each of `role` is ROLE:COLUMN, and each line of `map` is TEXT=VALUE. `lacks` lists the
    roles that no column has. `output` and `output_b` name keys of a Label Studio task. `adding`
    says that `set` is a stored set to add to, and not the name of a new one."""

    set: str | None = None
    adding: bool = False
    labels_stand: bool | None = None
    role: list[str] = []
    lacks: list[Literal["input", "output", "family", "rater"]] = []
    output: str | None = None
    output_b: str | None = None
    lower_is_better: str = ""
    higher_is_better: str = ""
    criterion: str | None = None
    question: str | None = None
    scale: ScaleName | None = None
    values: str = ""
    passing: str = ""
    low: float | None = None
    high: float | None = None
    pass_mark: float | None = None
    low_is_good: bool = False
    map: str = ""
    threshold: float | None = None
    holdout: float | None = None
    encoding: str | None = None
    sheet: str | None = None
    regraded: bool = False

    def options(self) -> ReadOptions:
        meanings = (line.rpartition("=") for line in self.map.splitlines() if line.strip())
        options = self.model_dump(
            exclude={"set", "adding", "labels_stand", "role", "lacks", "low", "high", "low_is_good"}
        )
        for name in ("values", "passing", "lower_is_better", "higher_is_better"):
            options[name] = [part.strip() for part in options[name].split(",") if part.strip()]
        options["map"] = {text.strip(): value.strip() for text, _, value in meanings}
        columns = self._columns()
        if (self.low is None) != (self.high is None):
            raise InputError("Give both the lowest and the highest number, or neither.")
        options["range"] = None if self.low is None else (self.low, self.high)
        if self.low_is_good:
            options["lower_is_better"] += [*columns.get("human", ()), *columns.get("judge", ())]
        return read_options(**options | columns)

    def _columns(self) -> dict[str, Any]:
        chosen: dict[str, list[str]] = {}
        for role, _, column in (choice.partition(":") for choice in self.role):
            if role in ROLES:
                chosen.setdefault("keep" if role == "field" else role, []).append(column)
        for role in self.lacks:
            if role in chosen:
                raise InputError(
                    f"{quoted(chosen[role][0])} is marked as {quoted(ROLES[role])}, and a ticked "
                    f"box says --{role} none. Change one of them."
                )
            chosen[role] = ["none"]
        for role, columns in chosen.items():
            if role not in _REPEATING and len(columns) > 1:
                raise InputError(
                    f"Only one column can be {quoted(ROLES[role])}, "
                    f"not {joined(map(quoted, columns))}."
                )
        return {role: names if role in _REPEATING else names[0] for role, names in chosen.items()}


@blueprint.get("/new-set")
@allow("developer")
def new() -> str:
    return render_template("sets/new.html")


@blueprint.get("/sets/<name>/files")
@allow("developer")
def files(name: str) -> str:
    stored_set(workspace(), name)
    return render_template("sets/files.html", name=name)


@blueprint.post("/uploads/preview")
@allow("developer")
def show_preview() -> str:
    form = forms.form(UploadForm)
    options = read_options(encoding=form.encoding, sheet=form.sheet)
    pool = open_pool(workspace(), form.set) if form.set and form.adding else None
    known = _known_names(pool) if pool else None
    with forms.uploads() as paths:
        shown = preview(paths[0], options, known) if paths[0].is_file() else None
    return render_template(
        "sets/preview.html",
        preview=shown,
        roles=ROLES,
        remarks=REMARKS,
        scales={"": "As the answers suggest"} | {name: SCALES[name].title for name in SCALES},
        known=pool.definition if pool else None,
        holdout=SetDefinition.model_fields["holdout"].default,
    )


def _known_names(pool: Pool) -> KnownNames:
    raters = {rater for labels in pool.labels.values() for rater in labels.raters}
    return KnownNames(raters, pool.definition.judges, pool.definition.strata, pool.field_names)


@blueprint.post("/new-set")
@allow("developer")
def create() -> Response:
    form = forms.form(UploadForm)
    if stored_definition(workspace(), form.set or ""):
        raise InputError(
            f"There is already a set {quoted(form.set)}. Choose another name, or add the file "
            "on that set's page."
        )
    return _imported(import_uploads(form.set, form.options(), None))


@blueprint.post("/sets/<name>/files")
@allow("developer")
def add(name: str) -> Response:
    form = forms.form(UploadForm)
    stored_set(workspace(), name)
    return _imported(import_uploads(name, form.options(), form.labels_stand))


def _once_stored(note: str) -> str:
    """A note without its advice on options that only a new set takes."""
    sentences = re.split(r"(?<=\.) (?=[A-Z])", note)
    kept = [sentence for sentence in sentences if not _SCALE_OPTION.search(sentence)]
    if re.search(r"--(passing|range)\b", note):
        kept.append("On the Rubric tab, a lead can say which answers are good.")
    return " ".join(kept)


def _imported(result: Imported) -> Response:
    added = joined(f"{kind} ({count:,})" for kind, count in result.added.items())
    flash(f"Added {added}." if added else "The set already had all of this.")
    for note in result.notes[:_NOTES_SHOWN]:
        flash(_once_stored(note)[:300], "info")
    return jsonify(url=url_for("report.show", name=result.set))
