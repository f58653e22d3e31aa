"""A route for each entry of the table of operations."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any

from flask import Blueprint, Response, send_file
from werkzeug.utils import secure_filename

from judgeops.operations import API_PREFIX, Operation, all_operations
from judgeops.operations.transfer import ROW_COUNTS_HEADER, SetArchive
from labeling_ui.api import api
from labeling_ui.routing import actor, workspace
from labeling_ui.sets.transfer import uploaded_files

blueprint = Blueprint("api", __name__, url_prefix=API_PREFIX)


def _view(operation: Operation[Any]) -> Callable[..., Response]:
    """A parameter `files` takes multipart uploads, and a `SetArchive` is sent as a download."""
    function = operation.function

    @api(operation.role)
    @wraps(function)
    def view(**arguments: Any) -> Any:
        if "files" in function.__annotations__:
            with uploaded_files() as files:
                return function(workspace(), actor(), files=files, **arguments)
        result = function(workspace(), actor(), **arguments)
        return _download(result) if isinstance(result, SetArchive) else result

    return view


def _download(archive: SetArchive) -> Response:
    filename = f"{secure_filename(archive.name) or 'set'}.zip"
    response = send_file(archive.file, as_attachment=True, download_name=filename)
    response.headers["Cache-Control"] = "no-store"
    response.headers[ROW_COUNTS_HEADER] = json.dumps(archive.rows)
    return response


for _name, _operation in all_operations().items():
    blueprint.add_url_rule(_operation.path, _name, _view(_operation), methods=[_operation.method])
