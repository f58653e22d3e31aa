"""Build the web app from its features."""

import importlib
import pkgutil
from collections.abc import Iterator
from types import ModuleType

from flask import Blueprint, Flask

import labeling_ui
from judgeops.workspace import Workspace
from labeling_ui import problems, templating
from labeling_ui.guard import Guard
from labeling_ui.routing import TextConverter


def create_app(workspace: Workspace) -> Flask:
    """Each module of a feature may define blueprints, a list of `LINKS` and `metrics()`."""
    app = Flask("labeling_ui")
    app.config["PROVIDE_AUTOMATIC_OPTIONS"] = False
    app.url_map.converters["default"] = TextConverter
    modules = list(_feature_modules())
    values = (value for module in modules for value in vars(module).values())
    for blueprint in dict.fromkeys(value for value in values if isinstance(value, Blueprint)):
        app.register_blueprint(blueprint)
    app.extensions["workspace"] = workspace
    app.extensions["metrics"] = [module.metrics for module in modules if hasattr(module, "metrics")]
    Guard(app, workspace)
    templating.install(app, [link for module in modules for link in getattr(module, "LINKS", ())])
    app.register_error_handler(Exception, problems.answer)
    return app


def _feature_modules() -> Iterator[ModuleType]:
    for package in pkgutil.iter_modules(labeling_ui.__path__, "labeling_ui."):
        if package.ispkg:
            folder = importlib.import_module(package.name).__path__
            for module in pkgutil.iter_modules(folder, f"{package.name}."):
                yield importlib.import_module(module.name)
