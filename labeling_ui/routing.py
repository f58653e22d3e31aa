"""Helpers for a feature's routes: blueprints, required roles, and the current user."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar, cast
from urllib.parse import unquote

from flask import Blueprint, current_app, g, request
from werkzeug.routing import BaseConverter

from judgeops.access import Actor, Role
from judgeops.accounts.address import segment
from judgeops.workspace import Workspace

Audience = Role | Literal["anyone"]
Stage = Literal["Data", "Labels", "Decide", "Improve", "Watch"]
View = TypeVar("View", bound=Callable[..., Any])

SPEND_TRY = "spend_try"


@dataclass(frozen=True)
class Link:
    """An entry of the main bar or, with a `stage`, a page of every set, whose endpoint then takes
    `name`. It `covers` the endpoints that belong to it though their addresses lie elsewhere."""

    label: str
    endpoint: str
    role: Role = "developer"
    stage: Stage | None = None
    order: int = 50
    covers: tuple[str, ...] = ()


class TextConverter(BaseConverter):
    """A path variable that carries any name or id, slashes included."""

    def to_python(self, value: str) -> str:
        return unquote(value)

    def to_url(self, value: object) -> str:
        return segment(str(value))


def feature(name: str, module: str) -> Blueprint:
    blueprint = Blueprint(
        name, module, template_folder="templates", static_url_path=f"/static/{name}"
    )
    if Path(blueprint.root_path, "static").is_dir():
        blueprint.static_folder = "static"
    return blueprint


def allow(audience: Audience) -> Callable[[View], View]:
    """Open a route to a role and those above it. The app does not start while one lacks this."""

    def mark(view: View) -> View:
        vars(view)["audience"] = audience
        return view

    return mark


def workspace() -> Workspace:
    return cast("Workspace", current_app.extensions["workspace"])


def actor() -> Actor:
    """The current user. They must confirm before a holdout try is spent, unless the request has
    `spend_try=true` or is a lead's API call. A GET of a page never counts as confirmation."""
    user = cast("Actor", g.actor)
    if "by_token" in g or request.path.startswith("/api/"):
        agreed = user.has("lead") or request.args.get(SPEND_TRY, "").lower() == "true"
    else:
        agreed = request.method == "POST" and request.values.get(SPEND_TRY, "").lower() == "true"
    return replace(user, asks_first=not agreed)


def secret() -> bytes:
    """The signing key, which is the same in every server process."""
    return str(current_app.secret_key).encode()
