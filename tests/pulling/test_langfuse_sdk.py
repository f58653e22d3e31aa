"""The imitation of Langfuse, and the requests that a pull sends it, against Langfuse's own SDK."""

import json

from tests.support.langfuse_server import PUBLIC_KEY, SECRET_KEY
from tests.support.trace_tools import Tool, bare_env

REPLAY = """
import datetime, json, re, sys
from langfuse.api.client import LangfuseAPI
from langfuse.api.observations import ObservationsV2Response
from langfuse.api.scores import GetScoresV3Response

url, keys, requests = json.load(sys.stdin)
api = LangfuseAPI(base_url=url, username=keys[0], password=keys[1])
kinds = set()
for path, query in requests:
    arguments = {re.sub("[A-Z]", lambda m: "_" + m[0].lower(), k): v for k, v in query.items()}
    if "from_start_time" in arguments:
        arguments["from_start_time"] = datetime.datetime.fromisoformat(arguments["from_start_time"])
    is_scores = path.endswith("scores")
    parsed = (api.scores if is_scores else api.observations).get_many(**arguments)
    shape = GetScoresV3Response if is_scores else ObservationsV2Response
    assert isinstance(parsed, shape)
    for record in [parsed.meta, *parsed.data]:
        assert not record.model_extra, record.model_extra
        kinds.add(type(record).__name__)
print(json.dumps(sorted(kinds)))
"""


def test_the_sdk_sends_the_same_requests_and_reads_the_replies(
    langfuse, graded, pull, home, tmp_path
):
    langfuse.configure(home, page_size=2)
    graded(range(3), sessionId="s", tags=["beta"])
    langfuse.score("t0", "length", 0.4, "API", on="root-t0", comment="Short")
    langfuse.annotate("t1", "mood", "calm", queueId="audit")
    pull(since="2021-01-01")
    ours = [(path, set(query)) for path, query in langfuse.requests]
    asked = json.dumps([langfuse.url, [PUBLIC_KEY, SECRET_KEY], langfuse.requests])
    langfuse.requests.clear()

    kinds = set(json.loads(Tool("langfuse", bare_env(tmp_path)).run(REPLAY, asked)))
    assert {"ObservationV2", "ScoreV3_Boolean", "ScoreV3_Numeric", "ScoreV3_Categorical"} < kinds
    assert [(path, set(query)) for path, query in langfuse.requests] == ours
