"""A lead's and a rater's use of every page, form and API route, in an order in which each works."""

import io
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flask.testing import FlaskClient

from benchmarks.speed.interfaces_inputs import SET, SUITE, Inputs
from benchmarks.speed.interfaces_pages import get_routes, static_files
from benchmarks.speed.interfaces_timings import Timings
from judgeops.access import OPERATOR
from judgeops.accounts.people import invite, list_tokens
from judgeops.assisted.blocks import Workload
from judgeops.labelling.adjudication import Ruling, rule
from judgeops.labelling.messages import RESERVE
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace
from tests.support.web import app_of, client

_API, _SET = "/api/v1", f"/sets/{SET}"
_MONITOR = f"{_SET}/drift/live"
_TERMS = {"set": SET, "judge": "cheap"}
_AGREED = {"spend_try": True}
_REVIEW = {"judge": "cheap", "items": 20, "workload": True}
_WORKLOAD = dict.fromkeys(Workload.model_fields, 50)


class WebTour:
    """It follows the commands, which leave a labelled round, a monitor and an open incident."""

    def __init__(self, timings: Timings, workspace: Workspace, inputs: Inputs) -> None:
        self._timings, self._workspace, self._inputs = timings, workspace, inputs
        self._lead, self._rater = client(workspace, "lead"), client(workspace, "rater")
        self._ruled = int(open_pool(workspace, SET).rounds[0].drawn[0])

    def run(self) -> None:
        for path, body in self._api_bodies():
            self._timings.request(self._lead, "POST", _API + path, json=body)
        self._form(self._lead, f"{_API}/imports?set={SET}", file=_upload(f"{SET}/labels.csv"))
        for path, fields in (*self._set_forms(), *self._judge_forms(), *self._upload_forms()):
            self._form(self._lead, path, **fields)
        self._rate()
        self._pages()
        self._accounts()
        self._finish()

    def _form(self, user: FlaskClient, path: str, **fields: object) -> None:
        self._timings.request(user, "POST", path, data=fields)

    def _rating(self, step: str, **body: object) -> Any:
        path = f"{_API}/rating/{step}"
        return self._timings.request(self._rater, "POST", path, json=body).get_json(silent=True)

    def _api_bodies(self) -> Iterator[tuple[str, object]]:
        before, after = ({"rows": self._inputs.rows(f"{name}.csv")} for name in ("before", "after"))
        outputs, order = self._inputs.outputs(), {"labels": self._inputs.drawn, "judge": "cheap"}
        yield f"{_SET}/records", {"items": outputs}
        yield f"{_SET}/check", {"judge": "cheap"}
        yield f"{_SET}/rounds/forecast", order
        yield f"{_SET}/rounds", order
        yield f"{_SET}/campaigns/closing", {"campaign": "calibration", "closed": False}
        yield f"{_SET}/known-answers", {"items": 1}
        yield f"{_SET}/rulings", {"position": self._ruled, "value": "pass"}
        yield f"{_SET}/assisted-reviews", _REVIEW
        yield f"{_SET}/assisted-reviews/closing", {"number": 2}
        yield f"{_SET}/judges/live", {"model": "small"}
        yield f"{_SET}/judge-runs", {"judge": "live", "max_calls": 40}
        yield f"{_SET}/probes", {"judge": "cheap", "calls": False}
        yield f"{_SET}/gradings", {"judge": "live", "anyway": True, "outputs": outputs[1:]}
        for step in ("baseline", "check", "options", "acknowledge", "pause"):
            yield f"{_MONITOR}/{step}", {}
        yield "/sets", {"name": "empty", "criteria": {"correct": {"question": "Is it right?"}}}
        yield "/suites", SUITE
        yield "/score", _TERMS | {"run": after}
        yield "/compare", _TERMS | {"baseline": before, "candidates": [after]}
        yield f"{_SET}/allowance", {"tries": 1}
        yield "/alerts/test", {}

    def _set_forms(self) -> Iterator[tuple[str, dict[str, Any]]]:
        yield f"{_SET}/reveal", {"judges": ["cheap", "careful", "sealed", "live"], **_AGREED}
        yield f"{_SET}/check", {"judge": "careful", **_AGREED}
        yield f"{_SET}/holdout/allowance", {"tries": 1}
        yield f"{_SET}/compare?baseline=cheap&candidate=careful&split=holdout", _AGREED
        yield f"{_SET}/campaigns/draw", {"labels": 40, "judge": "cheap"}
        yield f"{_SET}/campaigns/closing", {"campaign": "calibration", "closed": False}
        yield f"{_SET}/agreement/known", {"items": 2}
        yield f"{_SET}/adjudication", {"position": self._ruled, "value": "fail"}
        yield f"{_SET}/campaigns/assisted", _REVIEW
        yield f"{_SET}/rubric/guidelines", {"guidelines": "Check the arithmetic."}
        yield f"{_SET}/rubric/limits", {"false_pass": 0.2}

    def _judge_forms(self) -> Iterator[tuple[str, dict[str, Any]]]:
        yield f"{_SET}/judges", {"judge": "second", "endpoint": "local", "model": "large"}
        yield f"{_SET}/judges/second/run", {"max_calls": 40}
        yield f"{_SET}/judges/cheap/probe", {"calls": False, **_AGREED}
        yield f"{_SET}/drift/second", {"canary": 20, "max_calls": 60}
        yield f"{_MONITOR}/pause", {"paused": False}
        for step in ("check", "acknowledge", "test"):
            yield f"{_MONITOR}/{step}", {}

    def _upload_forms(self) -> Iterator[tuple[str, dict[str, Any]]]:
        roles = ["human:human", "judge:a", "by:kind"]
        yield "/uploads/preview", {"file": _upload("table.csv")}
        yield "/new-set", {"set": "uploaded", "role": roles, "file": _upload("table.csv")}
        yield f"{_SET}/files", {"file": _upload(f"{SET}/labels.csv")}
        yield (
            "/runs",
            _TERMS | {"baseline": _upload("before.csv"), "run": _upload("after.csv")} | _AGREED,
        )

    def _rate(self) -> None:
        self._form(self._rater, "/rate/consent")
        self._rating("consent")
        self._rating("practice")
        self._form(self._rater, "/assisted/block")
        self._label("assisted", RESERVE)
        self._form(self._rater, "/assisted/workload", **_WORKLOAD)
        self._rating("assisted/block")
        self._label("assisted", RESERVE)
        self._rating("assisted/workload", scales=_WORKLOAD)
        self._label("rating", 1)

    def _label(self, mode: str, most: int) -> None:
        hand = self._rating("exchange", mode=mode, want=RESERVE)["hand"]
        labels = [
            {"uid": uuid.uuid4().hex, "handle": handle, "answers": {"correct": {"choice": 0}}}
            for handle in hand[:most]
        ]
        if not self._rating("exchange", mode=mode, submissions=labels, have=hand[most:])["saved"]:
            raise RuntimeError(f"No label was saved in the mode {mode}.")

    def _pages(self) -> None:
        """GET is timed straight after a new label, and then HEAD, which finds figures current."""
        app = app_of(self._workspace)
        job = self._lead.get(f"{_API}{_SET}/judge-runs").get_json()["runs"][0]["id"]
        secret = self._invitation().rpartition("/")[2]
        routes = get_routes(app, self._workspace, SET, job=job, secret=secret)
        for path in (*(path for _, path in routes), *static_files(app)):
            rating = path.startswith(("/rate", "/assisted", f"{_API}/rating"))
            monitored = path.replace(f"{_SET}/drift/cheap", _MONITOR)
            ruling = Ruling(position=self._ruled, value="pass", note=path)
            rule(self._workspace, OPERATOR, SET, ruling)
            methods = app.url_map.bind("localhost").allowed_methods(path.partition("?")[0])
            for method in sorted({*methods} - {"POST"}):
                self._timings.request(self._rater if rating else self._lead, method, monitored)

    def _invitation(self) -> str:
        return invite(self._workspace, OPERATOR, "guest", "rater").path

    def _accounts(self) -> None:
        self._form(self._lead, "/people", person="rater-3", role="rater")
        self._form(self._lead, "/people/change", person="rater-3", role="developer")
        self._form(self._lead, "/account/link")
        self._form(self._lead, "/account/tokens", person="lead")
        token = list_tokens(self._workspace, OPERATOR).tokens[-1]
        self._form(self._lead, f"/account/tokens/{token.id}/revoke")
        self._form(client(self._workspace, "rater", "guest"), self._invitation())
        self._form(client(self._workspace, "rater", "guest"), "/sign-out")

    def _finish(self) -> None:
        """What cannot be undone."""
        self._form(self._lead, f"{_SET}/campaigns/assisted/closing", number=3)
        self._rating("leave")
        self._rating("withdrawal")
        self._form(client(self._workspace, "rater", "guest"), "/rate/withdraw")
        leaver = {"rater": "simulated-2"}
        self._timings.request(self._lead, "POST", f"{_API}/withdrawals", json=leaver)
        drawn = open_pool(self._workspace, SET).rounds[1].info.id
        self._form(self._lead, f"{_SET}/holdout/rounds/{drawn}/retire")
        self._form(self._lead, f"{_API}{_SET}/rounds/{drawn}/retire")
        wording = {"question": "Is the answer right?", "labels_stand": True}
        self._form(self._lead, f"{_SET}/rubric/criteria/correct", **wording)


def _upload(name: str) -> tuple[io.BytesIO, str]:
    path = Path(name)
    return io.BytesIO(path.read_bytes()), path.name
