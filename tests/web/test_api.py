import io
import json

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from judgeops import size_limits
from judgeops.access import OPERATOR
from judgeops.operations import all_operations
from judgeops.sets.importing import import_contents
from tests.support.routes import plant
from tests.support.sets import contents
from tests.support.web import app_of, client, token


def test_the_api_answers_what_the_command_prints(workspace, cli):
    import_contents(workspace, OPERATOR, contents(90))
    lead = client(workspace, "lead")
    printed = json.loads(cli("report", "tickets", "--judge", "cheap", "--json").stdout)
    assert lead.get("/api/v1/sets/tickets/report?judge=cheap").json == printed
    printed = json.loads(cli("check", "tickets", "--judge", "cheap", "--json").stdout)
    assert lead.post("/api/v1/sets/tickets/check", json={"judge": "cheap"}).json == printed


def test_a_set_is_built_from_json_all_or_nothing(any_workspace):
    lead, path = client(any_workspace, "lead"), "/api/v1/sets/new/records"
    definition = {"name": "new", "criteria": {"ok": {"question": "Fine?"}}}
    assert lead.post("/api/v1/sets", json=definition).json["created"]
    key = {"item_id": "007", "criterion": "ok"}
    records = {
        "items": [{"id": "007", "input": "q", "output": "中🙂"}],
        "labels": [key | {"rater": "rater-1", "label": "Yes"}],
        "verdicts": [key | {"judge": "cheap", "verdict": "perhaps"}],
    }
    refused = lead.post(path, json=records)
    assert (refused.status_code, "'perhaps'" in refused.json["error"]) == (400, True)
    assert lead.get("/api/v1/sets").json["sets"][0]["items"] == 0
    records["verdicts"][0]["verdict"] = "fail"
    added = lead.post(path, json=records).json["added"]
    assert [added[kind] for kind in records] == [1, 1, 1]
    assert lead.post(path, json=records).json["added"] == {}
    item = lead.get("/api/v1/sets/new/items/007").json
    assert (item["output"], item["reference_labels"]) == ("中🙂", {"ok": "pass"})


@pytest.mark.parametrize("name", ["../outside.csv", "a/../../b.csv", "x" * 300, "."])
def test_an_upload_cannot_choose_where_it_lands(workspace, name):
    response = client(workspace, "lead").post(
        "/api/v1/imports", data={"file": (io.BytesIO(), name)}
    )
    assert response.status_code == 400
    assert "Rename" in response.json["error"]


def test_an_upload_beyond_the_limit_is_refused(workspace, monkeypatch):
    monkeypatch.setattr(size_limits, "UPLOAD_BYTES", size_limits.MIB)
    upload = {"file": (io.BytesIO(b"x" * (size_limits.MIB + 1)), "items.csv")}
    response = client(workspace, "lead").post("/api/v1/imports", data=upload)
    assert response.status_code == 413
    assert "1 MiB" in response.json["error"]


@pytest.mark.parametrize("body", [b"{", b"[]", b"[" * 5000, b'{"judge": NaN}', b"\xff"])
def test_a_malformed_body_is_refused_in_words(workspace, body):
    response = client(workspace, "lead").post("/api/v1/sets/any/check", data=body)
    assert (response.status_code, list(response.json)) == (400, ["error"])


def test_a_fault_of_the_servers_own_shows_no_detail(workspace, monkeypatch, caplog):
    lead = client(workspace, "lead")
    monkeypatch.setitem(app_of(workspace).view_functions, "home.index", lambda: {}["private"])
    response = lead.get("/")
    assert response.status_code == 500
    assert "private" not in response.text
    assert "private" in caplog.text


def test_metrics_count_requests_by_endpoint(workspace):
    developer = client(workspace, "developer")
    developer.get("/health"), developer.get("/health")
    families = text_string_to_metric_families(developer.get("/metrics").text)
    counts = {
        sample.labels["endpoint"]: sample.value
        for family in families
        for sample in family.samples
        if sample.name == "judgeops_request_seconds_count"
    }
    assert counts["service.health"] == 2


def test_the_document_describes_every_api_route(workspace):
    document = client(workspace, None).get("/api/v1/openapi.json").json
    schemathesis.openapi.from_dict(document).validate()
    described = {
        each["operationId"] for path in document["paths"].values() for each in path.values()
    }
    routes = {r.endpoint for r in app_of(workspace).url_map.iter_rules() if "/api/" in r.rule}
    assert routes - described == {"service.openapi", "service.reference"}


def test_no_two_models_share_a_name_in_the_document(workspace):
    schemas = client(workspace, None).get("/api/v1/openapi.json").json["components"]["schemas"]
    for operation in all_operations().values():
        for model in operation.function.__annotations__.values():
            if hasattr(model, "model_json_schema"):
                schema = model.model_json_schema()
                own = {} if "$ref" in schema else {model.__name__: schema}  # else it is in $defs
                for name, part in (schema.get("$defs", {}) | own).items():
                    assert set(part.get("properties", ())) == set(
                        schemas[name].get("properties", ())
                    )


def test_generated_requests_meet_no_server_error_and_answers_fit_the_document(workspace):
    planted = plant(workspace)
    headers = {"Authorization": f"Bearer {token(workspace, 'lead')}"}
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", app_of(workspace))
    names = ("not_a_server_error", "status_code_conformance", "response_schema_conformance")
    checks = [getattr(schemathesis.checks, name) for name in names]

    for operation in (each.ok() for each in schema.get_all_operations()):
        cases = st.one_of(*(operation.as_strategy(mode) for mode in schemathesis.GenerationMode))

        @settings(max_examples=15, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(cases)
        def attempt(case):
            for name in (case.path_parameters or {}).keys() & planted.values.keys():
                case.path_parameters[name] = planted.values[name]
            case.call_and_validate(headers=headers, checks=checks)

        attempt()
