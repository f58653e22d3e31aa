"""What load balancers, Prometheus and API clients ask of the service itself."""

import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

from flask import Response, current_app, g, jsonify, render_template, request
from flask.blueprints import BlueprintSetupState
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.registry import Collector
from sqlalchemy import literal, select

from judgeops.results import Result
from labeling_ui.api import api
from labeling_ui.routing import allow, feature, workspace

blueprint = feature("service", __name__)

_BUCKETS = (0.005, 0.025, 0.1, 0.3, 1, 3, 10)


class Health(Result):
    status: Literal["ok"] = "ok"


class _FeatureMetrics(Collector):
    def collect(self) -> Iterator[Metric]:
        for collect in current_app.extensions["metrics"]:
            yield from collect()


@blueprint.record_once
def _measure_requests(state: BlueprintSetupState) -> None:
    registry = state.app.extensions["registry"] = CollectorRegistry()
    registry.register(_FeatureMetrics())
    ProcessCollector(registry=registry)
    seconds = Histogram(
        "judgeops_request_seconds",
        "Time taken to answer a request.",
        ["endpoint", "status"],
        buckets=_BUCKETS,
        registry=registry,
    )

    @state.app.before_request
    def start() -> None:
        g.started = time.perf_counter()

    @state.app.after_request
    def finish(response: Response) -> Response:
        taken = time.perf_counter() - g.started
        seconds.labels(request.endpoint or "none", response.status_code).observe(taken)
        return response


@blueprint.get("/health")
@api("anyone")
def health() -> Health:
    """Whether the server can reach its database."""
    with workspace().db.read() as session:
        session.connection().execute(select(literal(1)))
    return Health()


@blueprint.get("/metrics")
@allow("developer")
def scrape() -> Response:
    text = generate_latest(current_app.extensions["registry"])
    return Response(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)


@blueprint.get("/api/v1/openapi.json")
@allow("anyone")
def openapi() -> Response:
    return jsonify(_document())


@blueprint.get("/api/v1/docs")
@allow("rater")
def reference() -> str:
    return render_template("service/reference.html", document=_document())


@lru_cache(maxsize=1)
def _document() -> dict[str, Any]:
    """Built on first use, since spectree is slow to load. Every app has the same routes."""
    from labeling_ui.openapi import openapi_document

    return openapi_document(current_app)
