"""Read an experiment's traces and feedback from MLflow 3's REST API."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from judgeops.errors import InputError, quoted
from judgeops.pulling.api import SourceApi, SourceError
from judgeops.pulling.traces import Reader, Score, ScoreKind, Trace, decoded, model_in, moment
from judgeops.store.items import chunks

_KINDS: dict[str, ScoreKind] = {"HUMAN": "person", "LLM_JUDGE": "judge", "AI_JUDGE": "judge"}
_SESSION = "mlflow.trace.session"
_IN_DATABASE = ("TRACKING_STORE", "ARCHIVE_REPO")
_IDS_IN_ADDRESS = 80
"""Some servers refuse a request line of more than 4,094 bytes."""


class Mlflow(Reader):
    def __init__(self, api: SourceApi, span_name: str | None) -> None:
        if span_name:
            raise InputError("MLflow's traces are pulled whole. Leave out --span.")
        super().__init__(api, span_name)
        self._in_artifacts: set[str] = set()

    def pages(self, since: datetime | None) -> Iterator[list[Trace]]:
        """A page token is an offset, which slips when traces come or go. So each page starts at
        the last one's oldest time, and a token is used only within one millisecond."""
        location = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": self._experiment()}
        search = {
            "locations": [location],
            "order_by": ["timestamp_ms DESC"],
            "max_results": self.api.source.page_size,
        }
        earliest = f"timestamp_ms >= {_milliseconds(since) if since else 0}"
        latest, token = None, ""
        used: set[object] = set()
        while True:
            bounds = earliest if latest is None else f"{earliest} AND timestamp_ms <= {latest}"
            asked = search | {"filter": bounds, "page_token": token}
            page = self.api.post("/api/3.0/mlflow/traces/search", asked)
            self._in_artifacts.clear()
            traces = [self._trace(info) for info in page.get("traces", ())]
            yield traces
            if not (token := page.get("next_page_token")):
                return
            if traces and (oldest := _milliseconds(traces[-1].start)) != latest:
                latest, token = oldest, ""
            self.api.require_progress((latest, token), used)

    def add_scores(self, traces: Sequence[Trace]) -> None:
        """The search gives them, overridden ones included."""

    def add_texts(self, traces: Sequence[Trace]) -> None:
        in_database = [trace for trace in traces if trace.id not in self._in_artifacts]
        for chunk in chunks(in_database, _IDS_IN_ADDRESS):
            ids = [trace.id for trace in chunk]
            reply = self.api.get("/api/3.0/mlflow/traces/batchGet", {"trace_ids": ids})
            spans = {
                it["trace_info"]["trace_id"]: it.get("spans") for it in reply.get("traces", ())
            }
            for trace in chunk:
                _take_root(trace, spans.get(trace.id))
        for trace in traces:
            if trace.id in self._in_artifacts:
                _take_root(trace, self._artifact_spans(trace))

    def _artifact_spans(self, trace: Trace) -> Any:
        path = "/ajax-api/2.0/mlflow/get-trace-artifact"
        try:
            return self.api.get(path, {"request_id": trace.id}).get("spans")
        except SourceError as error:
            if error.status != 404:  # a client uploads the spans after the trace's summary
                raise
            return None

    def _experiment(self) -> dict[str, str]:
        name = self.api.source.project
        try:
            reply = self.api.get(
                "/api/2.0/mlflow/experiments/get-by-name", {"experiment_name": name}
            )
        except SourceError as error:
            if error.status != 404:
                raise
            problem = f"it has no experiment {quoted(name)}. Check the source's project and url."
            raise SourceError(self.api.name, problem) from None
        if reply["experiment"].get("lifecycle_stage") == "deleted":
            raise SourceError(self.api.name, f"its experiment {quoted(name)} has been deleted.")
        return {"experiment_id": reply["experiment"]["experiment_id"]}

    def _trace(self, info: Any) -> Trace:
        metadata, tags = info.get("trace_metadata", {}), info.get("tags", {})
        if tags.get("mlflow.trace.spansLocation") not in _IN_DATABASE:
            self._in_artifacts.add(info["trace_id"])
        own = {key: it for key, it in (metadata | tags).items() if not key.startswith("mlflow.")}
        return Trace(
            id=info["trace_id"],
            trace_id=info["trace_id"],
            start=moment(info["request_time"]),
            finished=info.get("state") != "IN_PROGRESS",
            session=metadata.get(_SESSION),
            fields={"name": tags.get("mlflow.traceName")} | own,
            scores=[_score(it) for it in info.get("assessments", ()) if "feedback" in it],
        )


def _milliseconds(time: datetime) -> int:
    return round(time.timestamp() * 1000)


def _score(assessment: Any) -> Score:
    """An override that names no source is recorded as code's. It is still a correction."""
    source, feedback = assessment.get("source", {}), assessment["feedback"]
    metadata, kind = assessment.get("metadata", {}), _KINDS.get(source.get("source_type"), "code")
    if kind == "code" and assessment.get("overrides"):
        kind = "person"
    who = source.get("source_id") if source.get("source_id") != "default" else None
    return Score(
        name=assessment["assessment_name"],
        kind=kind,
        value=None if feedback.get("error") else feedback.get("value"),
        time=moment(assessment.get("last_update_time") or assessment["create_time"]),
        text=assessment.get("rationale", ""),
        author=who,
        model=(who if kind == "judge" else None) or model_in(metadata),
        version=metadata.get("mlflow.assessment.scorerDigest"),
        # A session's score is stored on one of its traces, and is not about that one alone.
        span="session" if _SESSION in metadata else assessment.get("span_id") or None,
        is_override=bool(assessment.get("overrides")),
    )


def _take_root(trace: Trace, spans: Any) -> None:
    """The database gives spans as OTLP. An artifact has each attribute as JSON text."""
    root = next((span for span in spans or () if not span.get("parent_span_id")), None)
    if root is None:
        trace.finished = False
        return
    attributes = root.get("attributes", [])
    if isinstance(attributes, dict):
        values = {key: decoded(text) for key, text in attributes.items() if text != "null"}
    else:
        values = _otlp_object(attributes)
    trace.span = b64decode(root["span_id"]).hex()
    trace.input, trace.output = values.get("mlflow.spanInputs"), values.get("mlflow.spanOutputs")


def _otlp_object(pairs: Any) -> dict[str, Any]:
    return {pair["key"]: _otlp_value(pair.get("value")) for pair in pairs}


def _otlp_value(typed: Any) -> Any:
    kind, value = next(iter((typed or {}).items()), (None, None))
    if kind == "kvlist_value":
        return _otlp_object((value or {}).get("values", ()))
    if kind == "array_value":
        return [_otlp_value(entry) for entry in (value or {}).get("values", ())]
    return value
