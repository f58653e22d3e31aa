"""Read a request's form, query string, JSON body or files, and redirect after a form."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, get_args, get_origin

import orjson
from flask import flash, redirect, request, url_for
from pydantic import BaseModel
from werkzeug import Response
from werkzeug.datastructures import FileStorage, MultiDict

from judgeops import size_limits
from judgeops.errors import InputError, quoted
from judgeops.files.mapping.answers import with_decimal_point
from judgeops.validation import validated

Shape = TypeVar("Shape", bound=BaseModel)


def form(shape: type[Shape]) -> Shape:
    """A blank field counts as absent, and a list is a repeated field."""
    return validated(shape, _values(shape, request.form), "")


def query(shape: type[Shape]) -> Shape:
    return validated(shape, _values(shape, request.args), "")


def body(shape: type[Shape]) -> Shape:
    max_bytes = size_limits.JSON_BODY_BYTES
    request.max_content_length = min(request.max_content_length or max_bytes, max_bytes)
    try:
        parsed = orjson.loads(request.get_data() or b"{}")
    except orjson.JSONDecodeError as error:
        raise InputError(f"The request's body is not JSON: {error}.") from None
    return validated(shape, parsed, "")


def redirect_to(endpoint: str, notice: str = "", tone: str = "good", /, **values: Any) -> Response:
    """Answer an accepted form with a page, of the same set if any, which shows `notice` once."""
    values.setdefault("name", (request.view_args or {}).get("name"))
    if notice:
        flash(notice, tone)
    return redirect(url_for(endpoint, **values), 303)


@contextmanager
def uploads(field: str = "file", *, required: bool = True) -> Iterator[list[Path]]:
    """Save the uploaded files under their own names, in a folder that the block's end deletes.

    Files called FOLDER/NAME arrive as one folder. Those sent as `beside` lie next to the others
    without being listed. Errors leave out where the files were kept.
    """
    files = [upload for upload in request.files.getlist(field) if upload.filename]
    if required and not files:
        raise InputError("Choose a file to upload.")
    with TemporaryDirectory(prefix="judgeops-") as folder:
        try:
            for upload in request.files.getlist("beside") if files else ():
                _save(upload, Path(folder))
            yield list(dict.fromkeys(_save(upload, Path(folder)) for upload in files))
        except InputError as error:
            raise error.without(f"{Path(folder)}/") from None


def _save(upload: FileStorage, folder: Path) -> Path:
    """Save a file, and return it or the uploaded folder that holds it."""
    name = upload.filename or ""
    parts = PurePosixPath(name.replace("\\", "/").lstrip("/")).parts
    if not parts or ".." in parts or not name.isprintable() or len(name.encode()) > 255:
        raise InputError(f"{quoted(name)} cannot be a file's name. Rename the file.")
    path = folder.joinpath(*parts)
    if path.exists() or any(parent.is_file() for parent in path.parents):
        raise InputError(f"Two uploaded files are called {quoted(name)}. Rename one.")
    path.parent.mkdir(parents=True, exist_ok=True)
    upload.save(path)
    return folder / parts[0]


def _values(shape: type[BaseModel], sent: "MultiDict[str, str]") -> dict[str, Any]:
    """Browsers send a text area's line ends as CRLF, whatever the text had."""
    fields: dict[str, Any] = {}
    for name, field in shape.model_fields.items():
        key = field.alias or name
        if values := [text.replace("\r\n", "\n") for text in sent.getlist(key) if text]:
            fields[key] = values if _is_list(field.annotation) else values[-1]
            if _is_float(field.annotation) and not _is_list(field.annotation):
                fields[key] = with_decimal_point(values[-1])
    return fields


def _is_float(annotation: Any) -> bool:
    return annotation is float or any(map(_is_float, get_args(annotation)))


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) in (list, tuple, set) or any(map(_is_list, get_args(annotation)))
