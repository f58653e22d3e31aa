"""Show what a change affects, and make it when the lead agrees."""

from collections.abc import Callable
from typing import TypeVar

from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from judgeops.curation.results import Change, ChangeRequest
from judgeops.errors import ConflictError
from labeling_ui import forms

Request = TypeVar("Request", bound=ChangeRequest)


def confirm_change(
    shape: type[Request],
    change: Callable[[Request], Change],
    button: str,
    after: Callable[[Request], str] | None = None,
) -> ResponseReturnValue:
    """The body of a view that takes GET and POST, with the request in its query string.

    GET only previews, so a reload and Back are safe. POST makes the change that was shown, and goes
    to the address from `after`, or else to the set's Manage page.
    """
    asked = forms.query(shape)
    problem = None
    if request.method == "POST":
        agreed = {"preview": False, "stamp": request.form.get("stamp", "")}
        try:
            made = change(asked.model_copy(update=agreed))
        except ConflictError as error:
            problem = str(error)
        else:
            flash(f"Done: {made.summary}", "good")
            for note in made.notes:
                flash(note, "warn")
            return redirect(after(asked) if after else url_for("data.show", name=made.set), 303)
    proposed = change(asked.model_copy(update={"preview": True}))
    page = render_template("curation/confirm.html", change=proposed, button=button, problem=problem)
    return page, 409 if problem else 200
