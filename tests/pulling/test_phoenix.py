"""Pulls from a real Phoenix server that asks for a key."""

import json
import uuid

import httpx
import pytest

from judgeops.errors import UnavailableError
from judgeops.model.transcript.formats import parse_messages
from tests.support.drift import wait_until
from tests.support.langfuse_server import configure_source
from tests.support.pulled_sets import Pulled
from tests.support.trace_tools import PHOENIX_KEY, PHOENIX_PASSWORD, phoenix_server

ANNOTATE = """mutation($input: [CreateSpanAnnotationInput!]!) {
  createSpanAnnotations(input: $input) { spanAnnotations { id } }
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with phoenix_server(tmp_path_factory.mktemp("phoenix")) as started:
        yield started


class Project:
    def __init__(self, url):
        self.name, self.spans = f"chat {uuid.uuid4().hex}", {}
        headers = {"authorization": f"Bearer {PHOENIX_KEY}"}
        self.api = httpx.Client(base_url=url, headers=headers, timeout=120)
        self.app = httpx.Client(base_url=url, timeout=120)

    def span(self, key, attributes, parent=None, name="answer"):
        outer = self.spans[parent]["context"] if parent else {"trace_id": uuid.uuid4().hex}
        time = f"2026-03-01T10:00:{len(self.spans):02}Z"
        span = {
            "name": name,
            "context": {"trace_id": outer["trace_id"], "span_id": uuid.uuid4().hex[:16]},
            "parent_id": outer.get("span_id"),
            "span_kind": "LLM",
            "status_code": "OK",
            "start_time": time,
            "end_time": time,
            "attributes": attributes,
        }
        path = f"/v1/projects/{self.name}/spans"
        self.api.post(path, json={"data": [span]}).raise_for_status()

        def stored():
            reply = self.api.get(path, params={"span_id": span["context"]["span_id"]})
            return reply.is_success and reply.json()["data"]

        self.spans[key] = wait_until(stored)[0]
        return outer["trace_id"]

    def score(self, key, result, kind="LLM", subject="span", **more):
        subject_id = {f"{subject}_id": self.spans[key]["context"][f"{subject}_id"]}
        annotation = {"name": "grounded", "annotator_kind": kind, "result": result, **subject_id}
        sent = {"data": [annotation | more]}
        self.api.post(f"/v1/{subject}_annotations?sync=true", json=sent).raise_for_status()

    def annotate_in_the_app(self, key, label):
        login = {"email": "admin@localhost", "password": PHOENIX_PASSWORD}
        self.app.post("/auth/login", json=login).raise_for_status()
        annotation = {"spanId": self.spans[key]["id"], "name": "grounded", "label": label}
        annotation |= {"annotatorKind": "HUMAN", "source": "APP", "metadata": {}}
        asked = {"query": ANNOTATE, "variables": {"input": [annotation]}}
        reply = self.app.post("/graphql", json=asked)
        assert "errors" not in reply.json(), reply.text


@pytest.fixture
def project(server, home, monkeypatch):
    made = Project(server.url)
    monkeypatch.setenv("PHOENIX_KEY", PHOENIX_KEY)
    settings = {"url": server.url, "project": made.name, "key_env": "PHOENIX_KEY", "page_size": 2}
    configure_source(home, api="phoenix", **settings)
    with made.api, made.app:
        yield made


def test_spans_annotations_and_later_changes(workspace, project, pull):
    model = {"metadata": {"model": "judge-1"}}
    chat = project.span(
        "chat",
        {
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.contents.0.message_content.type": "text",
            "llm.input_messages.0.message.contents.0.message_content.text": "Refund?",
            "llm.output_messages.0.message.role": "assistant",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "refund",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": "{}",
            "session.id": "s1",
            "metadata": json.dumps({"topic": "billing"}),
        },
    )
    project.score("chat", {"label": "factual", "score": 1, "explanation": "Sourced."}, **model)
    project.score("chat", {"label": "hallucinated"}, "HUMAN", identifier="end user")
    project.score("chat", {"label": "hallucinated"}, "CODE", identifier="rule")
    asked = {"input.value": '{"question": "Why?"}', "input.mime_type": "application/json"}
    plain = project.span("plain", asked | {"output.value": '{"a": 1}', "metadata.topic": "bugs"})
    project.score("plain", {"label": "factual", "score": 1}, subject="trace", **model)
    project.annotate_in_the_app("plain", "hallucinated")
    project.span("inner", {"input.value": "Find it", "output.value": "Found"}, "plain", "search")
    project.score("inner", {"label": "hallucinated", "score": 0}, **model)
    failed = project.span("failed", {"input.value": "How?", "output.value": "So."})
    project.score("failed", {"explanation": "The judge timed out."})

    meanings = {"factual": "pass", "hallucinated": "fail"}
    pull(map=meanings, by="topic")
    stored = Pulled(workspace)
    assert stored.ids == [chat, plain, failed]
    (question,) = parse_messages(stored.items[chat].input)
    assert (question.role, question.blocks[0].text()) == ("user", "Refund?")
    assert parse_messages(stored.items[chat].output)[0].blocks[0].kind == "call"
    assert (stored.items[plain].input, stored.items[plain].output) == ("Why?", '{"a": 1}')
    assert [it.fields.get("topic") for it in stored.items.values()] == ["billing", "bugs", None]
    assert stored.items[chat].family == "s1"
    assert stored.verdicts("grounded") == {chat: "pass", plain: "pass", failed: None}
    assert [it.served_model for it in stored.pool.versions] == ["judge-1"]
    labels = [(item, kind, it) for (item, _, kind), it in stored.labels().items()]
    assert labels == [(plain, "assisted", "fail")]
    assert pull().added.model_dump() == {"items": 0, "verdicts": 0, "labels": 0}

    project.score("chat", {"label": "hallucinated", "score": 0}, **model)
    project.annotate_in_the_app("plain", "factual")
    assert pull().added.model_dump() == {"items": 0, "verdicts": 1, "labels": 1}
    stored = Pulled(workspace)
    assert stored.verdicts("grounded")[chat] == "fail"
    assert list(stored.labels().values()) == ["pass"]

    pull("searches", span="search", threshold=0.5)
    assert list(Pulled(workspace, "searches").verdicts("grounded").values()) == ["fail"]
    assert pull("recent", since="2026-03-01T10:00:01", map=meanings).added.items == 2


def test_a_wrong_key_or_project(project, pull, monkeypatch):
    with pytest.raises(UnavailableError, match=r"HTTP 404.*project"):
        pull()
    monkeypatch.setenv("PHOENIX_KEY", "expired")
    with pytest.raises(UnavailableError, match=r"refused the key.*PHOENIX_KEY"):
        pull()
