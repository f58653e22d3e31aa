"""Walk the whole URL map, so that a new route is tested without being listed."""

import re

import pytest
from flask import Flask

from judgeops.access import ROLES
from labeling_ui.guard import Guard
from tests.support.routes import plant, readable
from tests.support.web import app_of, client

PUBLIC = ("/static/", "/sign-in", "/join/", "/health", "/api/v1/openapi.json")
FOR_RATERS = ("/rate", "/api/v1/rating/", "/account", "/sign-out", "/api/v1/docs", "/assisted")
FOR_LEADS = ("/people", "/adjudication", "/retire", "/rubric/")


def refused(response):
    return response.status_code == 401 or (response.location or "").startswith("/sign-in")


def test_nobody_reaches_only_the_public_routes(workspace):
    nobody = client(workspace, None)
    for _, method, path in plant(workspace).requests():
        response = nobody.open(path, method=method)
        assert refused(response) != path.startswith(PUBLIC), (method, path)
        assert "Is it right" not in readable(response)


def is_above(role, audience, path):
    """By the route's own word, or by what this test expects of such a path."""
    if path == "/" or path.startswith(PUBLIC):
        return False
    if role == "rater" and not path.startswith(FOR_RATERS):
        return True
    if role != "lead" and any(part in path for part in FOR_LEADS):
        return True
    return audience in ROLES[ROLES.index(role) + 1 :]


@pytest.mark.parametrize("role", ROLES)
def test_each_role_reaches_its_own_routes_and_none_fails(any_workspace, role):
    planted, audiences = plant(any_workspace), app_of(any_workspace).extensions["guard"].audiences
    person, wrong = client(any_workspace, role), []
    for endpoint, method, path in planted.requests():
        if not path.startswith(("/sign-out", "/join/")):
            with person.open(path, method=method) as response:
                status, barred = response.status_code, b"Only a " in response.data
            above = is_above(role, audiences[endpoint], path)
            if status >= 500 or refused(response) or above != (status == 403 and barred):
                wrong.append((method, path, status))
    assert wrong == []


def test_no_change_is_made_without_the_csrf_token(workspace):
    planted, lead = plant(workspace), client(workspace, "lead")
    del lead.environ_base["HTTP_X_CSRF_TOKEN"]
    for _, method, path in planted.requests():
        if method != "GET":
            response = lead.open(path, method=method)
            assert response.status_code == 403, path
            assert "another site" in response.text


def test_every_answer_has_the_policy_and_every_page_keeps_it(workspace):
    planted, lead = plant(workspace), client(workspace, "lead")
    for _, method, path in planted.requests():
        if method == "GET":
            response = lead.get(path)
            policy, text = response.headers["Content-Security-Policy"], readable(response)
            assert "default-src 'none'" in policy
            assert "unsafe" not in policy
            if response.mimetype == "text/html" and "Content-Disposition" not in text:
                assert response.headers["Cache-Control"] == "no-store", path
                assert not re.search(r"<style|<script>|<[^>]* (style|on[a-z]+)=", text), path


@pytest.mark.parametrize("odd", ["\0", "../x", "9" * 30])
def test_odd_names_in_any_path_are_refused_in_words(any_workspace, odd):
    planted, lead = plant(any_workspace), client(any_workspace, "lead")
    usual = {path for _, _, path in planted.requests()}
    others = planted.values.keys() - {"name"}
    assert not [
        (method, path)
        for changes in ({"name": odd}, dict.fromkeys(others, odd))
        for _, method, path in planted.requests(**changes)
        if path not in usual and lead.open(path, method=method).status_code >= 500
    ]


def test_a_route_that_names_no_role_stops_the_app(workspace):
    app = Flask(__name__)
    app.add_url_rule("/forgotten", "forgotten", lambda: "")
    with pytest.raises(TypeError, match="forgotten"):
        Guard(app, workspace)
