"""An imitation of the two parts of Langfuse's API that a pull reads, with faults on demand.

tests/pulling/test_langfuse_sdk.py checks it, and the requests that it gets, with Langfuse's SDK.
"""

import json
import threading
from base64 import b64encode
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

PUBLIC_KEY, SECRET_KEY = "pk-lf-of-the-tests", "sk-lf-never-to-be-seen"
KEYS = {"LANGFUSE_PUBLIC": PUBLIC_KEY, "LANGFUSE_SECRET": SECRET_KEY}
BASIC = b64encode(f"{PUBLIC_KEY}:{SECRET_KEY}".encode()).decode()

_GROUPS = {
    "core": "id traceId startTime endTime projectId parentObservationId type",
    "basic": "name environment sessionId isRootObservation",
    "io": "input output",
    "metadata": "metadata",
    "trace_context": "tags traceName",
    "score": "id projectId name value dataType source timestamp environment createdAt updatedAt",
    "details": "comment metadata",
    "subject": "subject",
    "annotation": "authorUserId queueId",
}
_TYPES = {bool: "BOOLEAN", int: "NUMERIC", float: "NUMERIC", str: "CATEGORICAL"}


def stamp(time):
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def configure_source(home, name="prod", **settings):
    """Write `[sources.NAME]`, in place of an earlier one."""
    home.mkdir(exist_ok=True)
    path, header = home / "config.toml", f"[sources.{name}]"
    tables = path.read_text().split("\n\n") if path.exists() else []
    lines = [header, *(f"{key} = {json.dumps(value)}" for key, value in settings.items())]
    kept = [table for table in tables if header not in table]
    path.write_text("\n\n".join([*kept, "\n".join(lines), ""]))


class LangfuseServer:
    """`fault(number, path)` may answer the numbered request with (status, headers, body)."""

    def __init__(self):
        self.observations, self.scores = {}, defaultdict(list)
        self.requests, self.fault = [], lambda number, path: None
        self._clock, self._listing = datetime.now(UTC) - timedelta(hours=1), []
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_GET(self):
                status, headers, body = outer._answer(self.path, self.headers["authorization"])
                content = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(status)
                for name, value in {"content-length": len(content), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # a client that is killed
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def configure(self, home, name="prod", **settings):
        keys = {"user_env": "LANGFUSE_PUBLIC", "key_env": "LANGFUSE_SECRET"}
        defaults = {"api": "langfuse", "url": self.url, "backoff": 0, "retries": 2, **keys}
        configure_source(home, name, **defaults | settings)

    def tick(self):
        self._clock += timedelta(milliseconds=5)
        return self._clock

    def trace(self, trace_id, input=None, output=None, *, days_ago=0, **other):
        start = stamp(self.tick() - timedelta(days=days_ago))
        texts = {"input": input or f"Question {trace_id}", "output": output or f"Reply {trace_id}"}
        observation = {
            "id": f"root-{trace_id}",
            "traceId": trace_id,
            "startTime": start,
            "endTime": start,
            "projectId": "project",
            "parentObservationId": None,
            "type": "SPAN",
            "name": "answer",
            "traceName": "answer",
            "environment": "production",
            "isRootObservation": True,
            **{key: it if isinstance(it, str) else json.dumps(it) for key, it in texts.items()},
            **other,
        }
        self.observations[observation["id"]] = observation
        return observation

    def score(self, trace_id, name, value, source="EVAL", *, on=None, model=None, **other):
        time, subject = stamp(self.tick()), {"kind": "trace", "id": trace_id}
        score = {
            "id": f"score-{time}",
            "projectId": "project",
            "name": name,
            "value": value,
            "dataType": _TYPES[type(value)],
            "source": source,
            "environment": "production",
            **dict.fromkeys(("timestamp", "createdAt", "updatedAt"), time),
            "subject": {"kind": "observation", "id": on, "traceId": trace_id} if on else subject,
            "metadata": {"model": model} if model else {},
            **other,
        }
        self.scores[trace_id].append(score)
        return score

    def annotate(self, trace_id, name, value, by="user-1", **other):
        return self.score(trace_id, name, value, "ANNOTATION", authorUserId=by, **other)

    def change(self, score, value):
        score.update(value=value, updatedAt=stamp(self.tick()))

    def _answer(self, address, authorization):
        path, query = urlsplit(address).path, dict(parse_qsl(urlsplit(address).query))
        self.requests.append((path, query))
        if fault := self.fault(len(self.requests), path):
            return fault
        if authorization != f"Basic {BASIC}":
            return 401, {}, {"message": f"Invalid credentials: {authorization}"}
        limit, start = int(query.get("limit", 50)), int(query.get("cursor", 0))
        if path == "/api/public/v2/observations" and limit <= 1000:
            rows, groups, meta = self._observations(query), "core", {}
        elif path == "/api/public/v3/scores" and limit <= 100:
            traces = query["traceId"].split(",") if "traceId" in query else list(self.scores)
            rows = [it for trace in traces for it in self.scores.get(trace, ())]
            groups, meta = "score", {"limit": limit}
        else:
            return 400, {}, {"message": "Invalid request"}
        groups = [groups, *query.get("fields", "core").split(",")]
        keys = {key for group in groups for key in _GROUPS[group].split()}
        data = [{key: row[key] for key in keys & row.keys()} for row in rows[start : start + limit]]
        if start + limit < len(rows):
            meta["cursor"] = str(start + limit)
        return 200, {}, {"data": data, "meta": meta}

    def _observations(self, query):
        if "filter" in query:
            (among,) = json.loads(query["filter"])
            assert (among["column"], among["operator"]) == ("id", "any of")
            rows = [self.observations[it] for it in among["value"] if it in self.observations]
        elif "cursor" in query:
            return self._listing
        else:
            rows = self.observations.values()
        since = stamp(datetime.fromisoformat(query.get("fromStartTime", "2020-01-01T00:00:00Z")))
        rows = [
            row
            for row in rows
            if row["startTime"] >= since
            and row["name"] == query.get("name", row["name"])
            and (row["isRootObservation"] or "isRootObservation" not in query)
        ]
        rows.sort(key=lambda row: row["startTime"], reverse=True)
        if "filter" not in query:
            self._listing = rows
        return rows
