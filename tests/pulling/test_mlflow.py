"""Pulls from a real MLflow server, which its own SDK fills."""

import json
import threading
import uuid

import pytest

import judgeops
from judgeops.errors import UnavailableError
from judgeops.jobs.worker import Worker
from tests.support.drift import SECRET, Receiver, configure_alert, wait_until
from tests.support.langfuse_server import configure_source
from tests.support.pulled_sets import Pulled
from tests.support.trace_tools import mlflow_server

PRELUDE = """
import json, sys, mlflow
from mlflow.entities import AssessmentSource as By
experiment, ids = json.load(sys.stdin)
mlflow.set_experiment(experiment)

def trace(name, inputs, outputs, **info):
    with mlflow.start_span("answer") as root:
        root.set_inputs(inputs)
        with mlflow.start_span("search") as inner:
            inner.set_outputs("a document")
        root.set_outputs(outputs)
        mlflow.update_current_trace(**info)
    ids[name] = root.trace_id
    return root, inner

def feedback(name, value, kind="LLM_JUDGE", who="openai:/judge-1", score="correct", **more):
    source = By(kind, who)
    return mlflow.log_feedback(trace_id=ids[name], name=score, value=value, source=source, **more)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("mlflow")) as started:
        yield started


@pytest.fixture
def log(server, home):
    """Run a script in the test's own experiment. It returns the ids of the named traces."""
    experiment, ids = f"chat {uuid.uuid4().hex}", {}
    settings = {"project": experiment, "page_size": 2, "blind_random": "correct"}
    configure_source(home, api="mlflow", url=server.url, **settings)

    def run(script):
        whole = f"{PRELUDE}{script}\nprint(json.dumps(ids))"
        ids.update(json.loads(server.run(whole, json.dumps([experiment, ids])).splitlines()[-1]))
        return ids

    return run


def test_traces_feedback_overrides_and_later_changes(workspace, log, pull):
    ids = log("""
from mlflow.entities import TraceInfo, TraceState
session = {"metadata": {"mlflow.trace.session": "s1"}, "tags": {"topic": "billing"}}
chat = {"messages": [{"role": "user", "content": "Refund?"}]}
reply = {"choices": [{"message": {"role": "assistant", "content": "Done."}}], "usage": {}}
root, inner = trace("chat", chat, reply, **session)
feedback("chat", "yes", span_id=root.span_id, rationale="It refunds.")
feedback("chat", "no", span_id=inner.span_id)
feedback("chat", "no", metadata={"mlflow.trace.session": "s1"})

trace("long", {"question": "Why?"}, "x" * 5000, **session)
wrong = feedback("long", "yes")
mlflow.override_feedback(
    trace_id=ids["long"], assessment_id=wrong.assessment_id, value="no", source=By("HUMAN", "ann")
)
mlflow.log_expectation(trace_id=ids["long"], name="expected_response", value="y")

trace("failed", {"question": "How?"}, "So.")
feedback("failed", None, "CODE", "correct", error=TimeoutError("no reply"))
feedback("failed", "yes", "HUMAN", "bob")
feedback("failed", True, "CODE", "regex", score="has_link")
trace("ungraded", {"question": "When?"}, "Now.")

# As an older client logs them: the summary first, and the spans as an artifact.
client = mlflow.tracing.client.TracingClient()
copy = mlflow.get_trace(ids["ungraded"])
for name, state in (("artifact", "OK"), ("no spans", "OK"), ("running", "IN_PROGRESS")):
    ids[name] = f"tr-{name[:2]}{ids['ungraded'][5:]}"
    info = TraceInfo(ids[name], copy.info.trace_location, copy.info.request_time, TraceState(state))
    stored = client.start_trace(info)
    if name == "artifact":
        client._upload_trace_data(stored, copy.data)
""")
    assert "2 traces still running" in " ".join(pull(by="topic").notes)
    stored = Pulled(workspace)
    assert set(stored.ids) == {ids[it] for it in ("chat", "long", "failed", "ungraded", "artifact")}
    chat, long = stored.items[ids["chat"]], stored.items[ids["long"]]
    assert chat.input == [{"role": "user", "content": "Refund?"}]
    assert chat.output[0]["choices"][0]["message"]["content"] == "Done."
    assert (long.input, long.output, long.fields["topic"]) == ("Why?", "x" * 5000, "billing")
    assert chat.family == long.family == "s1"
    assert stored.items[ids["artifact"]].output == "Now."
    assert stored.verdicts("correct") == {chat.id: "pass", long.id: "pass", ids["failed"]: None}
    assert [it.served_model for it in stored.pool.versions] == ["openai:/judge-1"]
    assert stored.labels() == {
        (long.id, "ann", "assisted"): "fail",
        (ids["failed"], "bob", "rating"): "pass",
    }
    assert pull().added.model_dump() == {"items": 0, "verdicts": 0, "labels": 0}

    log("""
from mlflow.entities import Feedback
feedback("failed", "no")
feedback("ungraded", "no", span_id=mlflow.get_trace(ids["ungraded"]).data.spans[0].span_id)
given = mlflow.get_trace(ids["failed"]).info.assessments
(bobs,) = [it for it in given if it.source.source_id == "bob"]
mlflow.update_assessment(ids["failed"], bobs.assessment_id, Feedback(name="correct", value="no"))
(said,) = [it for it in mlflow.get_trace(ids["chat"]).info.assessments if it.rationale]
mlflow.override_feedback(trace_id=ids["chat"], assessment_id=said.assessment_id, value="no")
""")
    assert pull().added.model_dump() == {"items": 0, "verdicts": 2, "labels": 2}
    stored = Pulled(workspace)
    assert stored.verdicts("correct")[chat.id] == "pass"
    assert stored.labels()[chat.id, "someone in prod", "assisted"] == "fail"
    assert stored.verdicts("correct")[ids["failed"]] == "fail"
    assert stored.labels()[ids["failed"], "bob", "rating"] == "fail"


def test_an_unknown_experiment(log, pull):
    with pytest.raises(UnavailableError, match="has no experiment 'chat "):
        pull()


def test_a_scheduled_pull_raises_a_drift_alert(workspace, home, log, pull, cli, monkeypatch):
    day = """
for number in range(START, START + 22):
    trace(str(number), {"question": f"Ticket {number}"}, f"Reply {number}")
    feedback(str(number), number % 3 > 0, who=MODEL)
"""
    log(f"START, MODEL = 0, 'openai:/judge-1'{day}")
    assert pull().added.verdicts == 22
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with Receiver() as receiver, judgeops.Client() as client:
        configure_alert(home, "team", webhook=receiver.url, secret_env="HOOK_SECRET")
        options = ("--judge", "correct", "--pull", "prod", "--schedule", "*/5 * * * * *")
        assert cli("drift", "baseline", "support", *options).exit_code == 0
        assert receiver.types == []
        log(f"START, MODEL = 22, 'openai:/judge-2'{day}")
        worker = Worker(workspace)
        threading.Thread(target=worker.run, daemon=True).start()
        try:
            wait_until(lambda: "incident.opened" in receiver.types)
        finally:
            worker.stop()
        incident = client.get_timeline("support", "correct").incidents[-1]
    assert "now answers as 'openai:/judge-2'" in incident.summary
    assert "openai:/judge-2" in str(receiver.accepted)
    assert len(Pulled(workspace).ids) == 44
