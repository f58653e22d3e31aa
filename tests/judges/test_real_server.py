"""Optional: a real model behind a real OpenAI-compatible server.

llama-server --model MODEL.gguf --port 8080
JUDGEOPS_TEST_MODEL_URL=http://127.0.0.1:8080/v1 JUDGEOPS_TEST_MODEL=NAME pytest THIS_FILE
"""

import json
import os

import pytest

from calibration_sets import STARTER_CASES
from judgeops.access import OPERATOR
from judgeops.model.records import Contents
from judgeops.probes.calling import read_cases
from judgeops.sets.importing import import_contents
from tests.support.judge_server import configure_endpoint
from tests.support.judged_sets import stored_verdicts
from tests.support.sets import definition

URL = os.environ.get("JUDGEOPS_TEST_MODEL_URL")


@pytest.mark.skipif(not URL, reason="JUDGEOPS_TEST_MODEL_URL names no model server")
def test_a_real_model_grades_a_dozen_items(workspace, home, cli):
    configure_endpoint(home, "real", url=URL, concurrency=1, timeout=600)
    model = os.environ.get("JUDGEOPS_TEST_MODEL", "default")
    judges = {"cheap": {"endpoint": "real", "model": model, "parameters": {"max_tokens": 120}}}
    described = definition(judges=judges, strata=["kind"], holdout=0)
    import_contents(workspace, OPERATOR, Contents(described, read_cases(STARTER_CASES)[:24:2]))

    result = json.loads(cli("judge", "run", "tickets", "--json").stdout)
    print(result)
    assert (result["graded"] + result["unresolved"], result["outages"]) == (12, 0)
    assert result["complete"] and len(result["served_models"]) == 1 and result["output_tokens"]
    for (verdict,) in stored_verdicts(workspace).values():
        print(verdict.value, verdict.score, verdict.rationale, verdict.details)
        if verdict.value is None:
            assert verdict.details["attempts"][-1]["reply"]
        else:
            assert verdict.score is None or 0 < verdict.score <= 1
    assert json.loads(cli("judge", "run", "tickets", "--json").stdout)["calls"] == 0
