"""Read a project's spans and annotations from Phoenix's REST API."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from judgeops.pulling.traces import Reader, Score, ScoreKind, Trace, decoded, model_in, moment
from judgeops.store.items import chunks

_IDS_IN_ADDRESS = 80


class Phoenix(Reader):
    def pages(self, since: datetime | None) -> Iterator[list[Trace]]:
        query = {"name": self.span_name} if self.span_name else {"parent_id": "null"}
        start = since.isoformat() if since else None
        for spans in self._pages(
            "spans", start_time=start, limit=self.api.source.page_size, **query
        ):
            yield list(map(self._trace, spans))

    def add_scores(self, traces: Sequence[Trace]) -> None:
        for chunk in chunks(traces, _IDS_IN_ADDRESS):
            self._annotate("span", {trace.span: trace for trace in chunk})
            if not self.span_name:
                self._annotate("trace", {trace.id: trace for trace in chunk})

    def add_texts(self, traces: Sequence[Trace]) -> None:
        """The page gives them."""

    def _annotate(self, subject: str, traces: dict[Any, Trace]) -> None:
        ids = {f"{subject}_ids": list(traces)}
        for page in self._pages(f"{subject}_annotations", limit=1000, **ids):
            for annotation in page:
                if score := _score(annotation):
                    traces[annotation[f"{subject}_id"]].scores.append(score)

    def _pages(self, what: str, **query: Any) -> Iterator[list[Any]]:
        path = f"/v1/projects/{self.api.source.project}/{what}"
        return self.api.pages(path, query, lambda page: page.get("next_cursor"))

    def _trace(self, span: Any) -> Trace:
        attributes, context = span.get("attributes", {}), span["context"]
        metadata = decoded(attributes.get("metadata")) or _nested(attributes, "metadata")
        return Trace(
            id=self.item_id(context["trace_id"], context["span_id"]),
            trace_id=context["trace_id"],
            start=moment(span["start_time"]),
            finished=True,
            session=attributes.get("session.id"),
            fields={"name": span["name"]} | (metadata if isinstance(metadata, dict) else {}),
            span=context["span_id"],
            input=_side(attributes, "input"),
            output=_side(attributes, "output"),
        )


def _score(annotation: Any) -> Score | None:
    """A person's annotation is one made in the app. Through the API, any program can say HUMAN."""
    result, declared = annotation.get("result") or {}, annotation["annotator_kind"]
    label, number = result.get("label") or None, result.get("score")
    kind: ScoreKind = "judge" if declared == "LLM" else "code"
    if declared == "HUMAN":
        kind = "person" if annotation["source"] == "APP" else "api"
        if label is None and number is None:  # a note
            return None
    return Score(
        name=annotation["name"],
        kind=kind,
        value=number if label is None else label,
        number=number,
        time=moment(annotation["updated_at"]),
        text=result.get("explanation") or "",
        author=annotation.get("user_id"),
        model=model_in(annotation.get("metadata")),
    )


def _side(attributes: dict[str, Any], side: str) -> Any:
    """A span's input or output: its value, or else its chat messages."""
    value = attributes.get(f"{side}.value")
    if value is not None:
        is_json = attributes.get(f"{side}.mime_type") == "application/json"
        return decoded(value) if is_json else value
    return [_message(it["message"]) for it in _entries(_nested(attributes, f"llm.{side}_messages"))]


def _message(message: dict[str, Any]) -> dict[str, Any]:
    """OpenInference wraps each part of a message in one more object than OpenAI does."""
    if parts := _entries(message.pop("contents", {})):
        message["content"] = [part["message_content"] for part in parts]
    if calls := _entries(message.pop("tool_calls", {})):
        message["tool_calls"] = [call["tool_call"] for call in calls]
    return message


def _nested(attributes: dict[str, Any], prefix: str) -> dict[str, Any]:
    """The attributes named `prefix.a.b`, as objects inside each other."""
    tree: dict[str, Any] = {}
    for name, value in attributes.items():
        if name.startswith(f"{prefix}."):
            *parents, last = name.removeprefix(f"{prefix}.").split(".")
            branch = tree
            for parent in parents:
                if not isinstance(branch.get(parent), dict):
                    branch[parent] = {}
                branch = branch[parent]
            branch[last] = value
    return tree


def _entries(numbered: dict[str, Any]) -> list[Any]:
    return [numbered[key] for key in sorted(filter(str.isdecimal, numbered), key=int)]
