"""Every page and GET route of the app, found in its URL map."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode

from flask import Flask

from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace

_QUERIES = {
    "guide": {"guide": "1"},
    "errors": {"judge": "cheap"},
    "disagreements": {"judge": "cheap"},
    "compare": {"baseline": "cheap", "candidate": "careful"},
    "comparison": {"baseline": "cheap", "candidate": "careful"},
}
"""What a route needs before it does its work, by the last part of its path."""


def get_routes(
    app: Flask, workspace: Workspace, name: str, **values: str
) -> Iterator[tuple[str, str]]:
    """Each rule with a path for the simulated set, unless one of its variables has no value."""
    pool = open_pool(workspace, name)
    (item,) = pool.items([int(pool.within("tune").argmax())])
    values = {"name": name, "judge": "cheap", "item_id": item.id} | values
    urls = app.url_map.bind("localhost")
    for rule in sorted(app.url_map.iter_rules(), key=str):
        if "GET" in (rule.methods or ()) and rule.arguments <= values.keys():
            path = urls.build(rule.endpoint, {key: values[key] for key in rule.arguments}, "GET")
            query = _QUERIES.get(path.rpartition("/")[2])
            yield rule.rule, f"{path}?{urlencode(query)}" if query else path


def static_files(app: Flask) -> Iterator[str]:
    """The path of one file in each static folder."""
    for owner in (app, *app.blueprints.values()):
        if owner.static_folder:
            yield f"{owner.static_url_path}/{min(Path(owner.static_folder).iterdir()).name}"
