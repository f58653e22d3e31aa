"""Turn any exception into an error page or a JSON error, never a traceback."""

import logging
from http import HTTPStatus

from flask import Response, jsonify, make_response, redirect, render_template, request, url_for
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge
from werkzeug.wrappers import Response as BaseResponse

from judgeops import size_limits
from judgeops.errors import InputError, JudgeopsError, TryNeededError
from judgeops.remote.statuses import Problem, status_of
from labeling_ui.returning import back_to_form
from labeling_ui.routing import SPEND_TRY

log = logging.getLogger("judgeops.web")

_TITLES = {
    400: "That did not work",
    403: "You cannot do that",
    404: "There is nothing here",
    413: "That is too large",
    429: "Too many tries",
    500: "Something went wrong",
    503: "Try again in a moment",
}


def answer(error: Exception) -> BaseResponse:
    status, message = _status_and_message(error)
    if status == 401 and not _wants_json():
        wanted = request.full_path.removesuffix("?") if request.method == "GET" else None
        return redirect(url_for("accounts.sign_in", next=None if wanted == "/" else wanted))
    if isinstance(error, TryNeededError):
        return _confirm_try(message)
    if _wants_json():
        problem = Problem.of(error) if isinstance(error, InputError) else Problem(error=message)
        response = make_response(jsonify(problem.model_dump(exclude_defaults=True)), status)
    elif _is_refusal(error) and (back := back_to_form(message)):
        return back
    else:
        title = _TITLES.get(status, HTTPStatus(status).phrase)
        page = render_template("problem.html", title=title, message=message)
        response = make_response(page, status)
    if isinstance(error, HTTPException):
        response.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if status == 503:
        response.headers["Retry-After"] = "2"
    return response


def _is_refusal(error: Exception) -> bool:
    """A GET is refused only for what its form holds."""
    refusals = JudgeopsError | RequestEntityTooLarge if request.method == "POST" else InputError
    return isinstance(error, refusals)


def _status_and_message(error: Exception) -> tuple[int, str]:
    if isinstance(error, CSRFError):
        return 403, "This page is out of date, or came from another site. Reload it and try again."
    if isinstance(error, RequestEntityTooLarge):
        most = (request.max_content_length or 0) / size_limits.MIB
        return 413, f"The request is too large: the limit is {most:.3g} MiB. Send it in parts."
    if isinstance(error, HTTPException):
        return error.code or 500, error.description or ""
    if isinstance(error, JudgeopsError) and (error.__cause__ is None or status_of(error) != 503):
        return status_of(error), str(error)
    if isinstance(error, JudgeopsError | OSError):
        log.error("%s is unavailable: %r", request.endpoint, str(error))
        return 503, "The server cannot use its database or its disk now. Trying again is safe."
    log.error("%s failed", request.endpoint, exc_info=error)
    return 500, "The server had an internal error. Its log has the details."


def _confirm_try(message: str) -> Response:
    """Ask the user to agree to spending a holdout try. A page offers to resubmit its form."""
    if _wants_json():
        return make_response(jsonify(error=message, repeat_with=f"?{SPEND_TRY}=true"), 409)
    fields = [field for field in request.form.items(multi=True) if field[0] != "csrf_token"]
    again = fields if request.method == "POST" and not request.files else None
    page = render_template("problem.html", title="This costs a try", message=message, again=again)
    return make_response(page, 409)


def _wants_json() -> bool:
    return (
        request.path.startswith("/api/")
        or request.is_json
        or "Authorization" in request.headers
        or request.endpoint in ("service.health", "service.scrape")
        or request.accept_mimetypes.best == "application/json"
    )
