"""Create a set from a file, or add to one, with a preview on which its columns are mapped.

The file stays in the browser between the preview and the import, so the server keeps no drafts.
"""

from typing import Any

from flask import Response, flash, jsonify, render_template, request, url_for
from pydantic import BaseModel

from judgeops.errors import InputError, quoted
from judgeops.files.mapping.answers import spelling
from judgeops.files.options import ReadOptions, read_options
from judgeops.model.identity import new_id
from judgeops.model.scales import SCALES, Binary
from judgeops.render import previews
from judgeops.sets.opening import stored_set
from judgeops.sets.previews import ImportPreview, preview_paths, suggested_options
from judgeops.sets.uploads import find_stored
from labeling_ui import forms
from labeling_ui.controls import name_options
from labeling_ui.routing import Link, actor, allow, feature, workspace
from labeling_ui.sets import upload_form
from labeling_ui.sets.transfer import import_uploads, uploaded_files
from labeling_ui.sets.upload_form import options_of
from labeling_ui.sets.upload_wording import asked, once_stored

blueprint = feature("uploads", __name__)
LINKS = [Link("Import and export", "uploads.files", stage="Data", order=20)]

_NOTES_SHOWN = 3


class Target(BaseModel):
    """`adding` says that `set` is a stored set to add to, and not the name of a new one."""

    set: str | None = None
    adding: bool = False
    labels_stand: bool | None = None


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
    """A file that is shown for the first time gets the roles that its columns' names suggest."""
    target, options = forms.form(Target), options_of(request.form)
    known = stored_set(workspace(), target.set or "").definition if target.adding else None
    taken = None if known else _name_taken(target.set)
    name = new_id() if taken or not target.set else target.set
    with uploaded_files() as paths:
        if "fresh" in request.form:
            guesses = suggested_options(workspace(), actor(), paths, name, options)
            options = read_options(**options.model_dump() | guesses)
        shown = preview_paths(
            workspace(),
            actor(),
            paths,
            name=name,
            options=options,
            labels_stand=target.labels_stand,
            shown_from=paths[0].parent,
        )
    shown = shown.model_copy(update={"set": target.set, "problem": shown.problem or taken})
    file = shown.files[0] if len(paths) == len(shown.files) == 1 else None
    options = read_options(**file.options) if file else options
    criterion = next(iter(shown.criteria.values()), None)
    if known and not criterion:
        criterion = known.criteria.get(options.criterion or next(iter(known.criteria)))
    meanings = _meanings(shown, options)
    return render_template(
        "sets/preview.html",
        preview=shown,
        file=file,
        options=options,
        target=target,
        known=known,
        criterion=criterion,
        meanings=meanings,
        choices=_choices(shown, options, criterion.values if criterion else ()),
        scales={name: scale.title for name, scale in SCALES.items()},
        scale=SCALES.get(options.scale or (criterion.scale if criterion else "")),
        words=previews,
        form=upload_form,
        asked=asked,
    )


@blueprint.post("/new-set")
@allow("developer")
def create() -> Response:
    name = forms.form(Target).set
    if taken := _name_taken(name):
        raise InputError(taken)
    return _import(name, None)


@blueprint.post("/sets/<name>/files")
@allow("developer")
def add(name: str) -> Response:
    stored_set(workspace(), name)
    return _import(name, forms.form(Target).labels_stand)


def _name_taken(name: str | None) -> str | None:
    if not find_stored(workspace(), name or ""):
        return None
    return (
        f"There is already a set {quoted(name)}. Choose another name, or add the file on that "
        "set's page."
    )


def _meanings(preview: ImportPreview, options: ReadOptions) -> dict[str, Any]:
    """The answers that get a control: those that are not understood, and those that the map
    explains. An entry that no answer of the table needs stays in the box of other meanings."""
    columns = [column for file in preview.files for column in file.columns if column.answers]
    written = {
        spelling(it.text) for column in columns if column.answers for it in column.answers.values
    }
    mapped = {text: meant for text, meant in options.map.items() if spelling(text) in written}
    asked = [text for remedy in preview.remedies for text in remedy.options.get("map", ())]
    return mapped | dict.fromkeys(asked)


def _choices(preview: ImportPreview, options: ReadOptions, values: tuple[str, ...]) -> list[str]:
    """What an answer can be said to mean."""
    offered = next(
        (it.choices for it in preview.remedies if "map" in it.options and it.choices), ()
    )
    choices = offered or values or options.values or Binary.fixed_values
    return list(dict.fromkeys([*choices, "unresolved"]))


def _import(name: str | None, labels_stand: bool | None) -> Response:
    try:
        result = import_uploads(name, options_of(request.form), labels_stand)
    except InputError as error:
        sentences = [name_options(error.problem), *map(asked, error.remedies)]
        raise type(error)(" ".join(sentences)) from None
    added = previews.records(result.added)
    flash(f"Added {added}." if added else "The set already had all of this.")
    # The report says in its own words what a command in a note would.
    notes = [note for note in result.notes if "`judgeops " not in note]
    for note in notes[:_NOTES_SHOWN]:
        flash(once_stored(note)[:300], "info")
    return jsonify(url=url_for("report.show", name=result.set))
