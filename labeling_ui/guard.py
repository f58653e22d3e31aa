"""Keep sessions, check each request's rate, credentials, role and CSRF token, and set headers."""

from collections import Counter
from datetime import timedelta
from hashlib import sha256

from flask import Flask, Response, g, request, session
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address
from flask_wtf.csrf import CSRFError, CSRFProtect
from limits import RateLimitItem, RateLimitItemPerMinute
from werkzeug.exceptions import TooManyRequests, Unauthorized

from judgeops import size_limits
from judgeops.access import Actor
from judgeops.accounts.address import server_settings
from judgeops.accounts.credentials import SESSION_DAYS, holder, server_secret, sign_in, sign_out
from judgeops.operations import API_PREFIX
from judgeops.workspace import Workspace
from labeling_ui.routing import Audience

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Guard:
    """Install it once every route is registered. Rates are counted in each server process."""

    def __init__(self, app: Flask, workspace: Workspace) -> None:
        self.audiences = {name: _audience(app, name) for name in app.view_functions}
        self._workspace = workspace
        self._requests = RateLimitItemPerMinute(size_limits.REQUESTS_PER_MINUTE)
        self._counted_ahead: Counter[str] = Counter()
        self._failures = RateLimitItemPerMinute(size_limits.SIGN_IN_FAILURES_PER_MINUTE)
        secure = server_settings(workspace.settings).secure
        self._headers = [*_HEADERS.items()]
        if secure:
            self._headers.append(("Strict-Transport-Security", "max-age=31536000"))
        secret = server_secret(workspace)
        # Cookies ignore the port, so two teams' servers on one host need different names.
        cookie = f"judgeops-{sha256(secret.encode()).hexdigest()[:8]}"
        app.config.update(
            SECRET_KEY=secret,
            SESSION_COOKIE_NAME=f"__Host-{cookie}" if secure else cookie,
            SESSION_COOKIE_SECURE=secure,
            SESSION_COOKIE_SAMESITE="Lax",
            SESSION_REFRESH_EACH_REQUEST=False,
            PERMANENT_SESSION_LIFETIME=timedelta(days=SESSION_DAYS),
            MAX_CONTENT_LENGTH=size_limits.UPLOAD_BYTES,
            MAX_FORM_MEMORY_SIZE=size_limits.FORM_BYTES,
            WTF_CSRF_CHECK_DEFAULT=False,
            WTF_CSRF_SSL_STRICT=False,
            WTF_CSRF_TIME_LIMIT=None,
        )
        self._limiter = Limiter(get_remote_address, app=app, storage_uri="memory://")
        self._limiter.request_filter(lambda: True)  # `_admit` counts, once it knows who is asking
        self._csrf = CSRFProtect(app)
        app.extensions["guard"] = self
        app.before_request(self._admit)
        app.after_request(self._add_headers)

    def count_failed_sign_in(self) -> None:
        """Only failures count, so valid sign-ins from a guesser's address still work."""
        self._count(self._failures, "failures", get_remote_address())

    def _count(self, limit: RateLimitItem, *key: str, cost: int = 1) -> None:
        if not self._limiter.limiter.hit(limit, *key, cost=cost):
            raise TooManyRequests(
                f"That is more than {limit.amount:,} tries in a minute. Wait a minute.",
                retry_after=60,
            )

    def _count_request(self, name: str) -> None:
        """Count a person's requests in advance, a thousandth of the limit at a time. The limiter
        starts a timer thread on most hits, which would add a tenth to the time of a label."""
        if self._counted_ahead[name] <= 0:
            block = max(1, self._requests.amount // 1000)
            self._count(self._requests, "person", name, cost=block)
            self._counted_ahead[name] += block
        self._counted_ahead[name] -= 1

    def _admit(self) -> None:
        audience = self.audiences.get(request.endpoint or "")
        if audience is None:
            return
        if audience == "anyone":
            request.max_content_length = 64 * 1024
            self._count(self._requests, "address", get_remote_address())
        else:
            g.actor = actor = self._identify()
            self._count_request(actor.name)
            actor.require(audience, "do this")
            if not actor.has("developer"):
                request.max_content_length = size_limits.FORM_BYTES
        if "by_token" not in g:
            self._check_csrf(signed_in=audience != "anyone")

    def _check_csrf(self, *, signed_in: bool) -> None:
        try:
            self._csrf.protect()
        except CSRFError:
            if not signed_in:
                self.count_failed_sign_in()
            raise
        if signed_in and _is_cross_site_api_request():
            raise CSRFError

    def _identify(self) -> Actor:
        authorization = request.authorization
        if authorization and authorization.type == "bearer":
            g.by_token = True
            if actor := holder(self._workspace, "token", authorization.token or ""):
                return actor
            self.count_failed_sign_in()
            raise Unauthorized("This token is unknown or revoked. Ask a lead for a new one.")
        if "invitation" in session and _opens_a_page():
            start_session(self._workspace, session.pop("invitation"))
        if actor := session_holder(self._workspace):
            return actor
        raise Unauthorized("Sign in, or send an API token as `Authorization: Bearer TOKEN`.")

    def _add_headers(self, response: Response) -> Response:
        response.headers.extend(self._headers)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _opens_a_page() -> bool:
    """A tab that was signed out keeps calling the API. If that used an invitation up, the page that
    the link leads to would find it spent, and overwrite the new session's cookie."""
    return not request.path.startswith("/api/") or "text/html" in request.headers.get("Accept", "")


def _is_cross_site_api_request() -> bool:
    """A GET of a report can use up a holdout try, so other sites must not link to the API."""
    is_cross_site = request.headers.get("Sec-Fetch-Site") == "cross-site"
    return is_cross_site and request.path.startswith(API_PREFIX)


def _audience(app: Flask, endpoint: str) -> Audience:
    if endpoint.rpartition(".")[2] == "static":
        return "anyone"
    audience: Audience | None = getattr(app.view_functions[endpoint], "audience", None)
    if audience is None:
        raise TypeError(f"The route {endpoint} must say who may use it, with @allow or @api.")
    return audience


def session_holder(workspace: Workspace) -> Actor | None:
    if "secret" not in session:
        return None
    return holder(workspace, "session", session["secret"])


def start_session(workspace: Workspace, invitation: str) -> bool:
    """Use up an invitation. False if it is unknown, used or expired."""
    secret = sign_in(workspace, invitation)
    if secret:
        end_session(workspace)
        session.permanent = True
        session["secret"] = secret
    return secret is not None


def end_session(workspace: Workspace) -> None:
    if "secret" in session:
        sign_out(workspace, session["secret"])
    session.clear()
