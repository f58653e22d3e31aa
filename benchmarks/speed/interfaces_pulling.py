"""A lead's pulls of a few simulated traces, through every entrance."""

import os
from unittest.mock import patch

from benchmarks.speed.interfaces_timings import Timings
from judgeops.workspace import Workspace
from tests.support.langfuse_server import KEYS, LangfuseServer
from tests.support.web import client

_TRACES = 200


def time_pulls(timings: Timings, workspace: Workspace) -> None:
    lead, chosen = client(workspace, "lead"), {"source": "prod"}
    with LangfuseServer() as server, patch.dict(os.environ, KEYS):
        server.configure(workspace.settings.home)
        for number in range(_TRACES):
            server.trace(str(number))
            server.score(str(number), "correct", number % 4 > 0)
        timings.request(lead, "GET", "/pull?set=pulled&source=prod")
        timings.command("pull pulled --from prod")
        timings.command("sources pulled")
        timings.request(lead, "POST", "/api/v1/sets/pulled/pull", json=chosen)
        timings.request(lead, "POST", "/sets/pulled/data/pull", data=chosen)
        timings.request(lead, "POST", "/pull", data=chosen | {"set": "pulled", "action": "pull"})
