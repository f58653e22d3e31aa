"""Read a project's observations and scores from Langfuse's public API."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from judgeops.pulling.traces import Reader, Score, ScoreKind, Trace, decoded, model_in, moment
from judgeops.store.items import chunks

_OBSERVATIONS, _SCORES = "/api/public/v2/observations", "/api/public/v3/scores"
_IDS_IN_ADDRESS = 100
_CLOCK_SLACK = timedelta(days=1)


class Langfuse(Reader):
    def pages(self, since: datetime | None) -> Iterator[list[Trace]]:
        query = {"name": self.span_name} if self.span_name else {"isRootObservation": "true"}
        for observations in self._pages(
            _OBSERVATIONS,
            fields="core,basic,metadata,trace_context",
            fromStartTime=since.isoformat() if since else None,
            limit=self.api.source.page_size,
            **query,
        ):
            yield [self._trace(it) for it in observations if it.get("traceId")]

    def add_scores(self, traces: Sequence[Trace]) -> None:
        """They are asked for by trace, since a score that is changed keeps its timestamp. A list
        of ids cannot hold one with a comma, so its scores are sought among all since its start."""
        by_trace: dict[str, list[Trace]] = defaultdict(list)
        for trace in traces:
            by_trace[trace.trace_id].append(trace)
        listable = (it for it in by_trace if "," not in it)
        queries = [(ids, {"traceId": ",".join(ids)}) for ids in chunks(listable, _IDS_IN_ADDRESS)]
        if others := [it for it in by_trace if "," in it]:
            start = min(trace.start for it in others for trace in by_trace[it]) - _CLOCK_SLACK
            queries.append((others, {"fromTimestamp": start.isoformat()}))
        for ids, query in queries:
            asked, fields = {it: by_trace[it] for it in ids}, "details,subject,annotation"
            for page in self._pages(_SCORES, fields=fields, limit=100, **query):
                for score in page:
                    subject = score["subject"]
                    if score["dataType"] in ("TEXT", "CORRECTION"):
                        continue
                    for trace in asked.get(subject.get("traceId") or subject["id"], ()):
                        if not self.span_name or subject["id"] == trace.span:
                            trace.scores.append(_score(score))

    def add_texts(self, traces: Sequence[Trace]) -> None:
        for chunk in chunks(traces, _IDS_IN_ADDRESS):
            awaited = {(trace.trace_id, trace.span): trace for trace in chunk}
            spans = [trace.span for trace in chunk]
            among = {"type": "stringOptions", "column": "id", "operator": "any of", "value": spans}
            for page in self._pages(
                _OBSERVATIONS,
                fields="core,io",
                filter=json.dumps([among], separators=(",", ":")),
                fromStartTime=min(trace.start for trace in chunk).isoformat(),
                limit=len(chunk),
            ):
                for it in page:
                    if trace := awaited.pop((it.get("traceId"), it["id"]), None):
                        trace.input, trace.output = map(
                            decoded, (it.get("input"), it.get("output"))
                        )
            for trace in awaited.values():
                trace.finished = False

    def _pages(self, path: str, **query: Any) -> Iterator[list[Any]]:
        return self.api.pages(path, query, lambda page: page["meta"].get("cursor"))

    def _trace(self, observation: Any) -> Trace:
        own = {key: observation.get(key) for key in ("environment", "version", "release", "tags")}
        name = observation.get("traceName") or observation.get("name")
        return Trace(
            id=self.item_id(observation["traceId"], observation["id"]),
            trace_id=observation["traceId"],
            start=moment(observation["startTime"]),
            finished=bool(observation.get("endTime")) or observation["type"] == "EVENT",
            session=observation.get("sessionId"),
            fields=(observation.get("metadata") or {}) | {"name": name} | own,
            span=observation["id"],
        )


def _score(score: Any) -> Score:
    """A program can fill in an ANNOTATION for people to review. It then has no author."""
    kind: ScoreKind = "judge" if score["source"] == "EVAL" else "api"
    if score["source"] == "ANNOTATION" and score.get("authorUserId"):
        kind = "person"
    subject = score["subject"]
    return Score(
        name=score["name"],
        kind=kind,
        value=score["value"],
        time=moment(score["updatedAt"]),
        text=score.get("comment") or "",
        author=score.get("authorUserId"),
        model=model_in(score.get("metadata")),
        span=subject["id"] if subject["kind"] == "observation" else None,
        queue=score.get("queueId"),
    )
