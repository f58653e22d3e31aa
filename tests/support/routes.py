"""A stored set with every kind of record, and a request for every route of the app."""

import io
import zipfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np

from judgeops.access import OPERATOR
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import RoundOrder
from judgeops.drift.check import check_drift
from judgeops.drift.monitors import take_baseline
from judgeops.errors import UnavailableError
from judgeops.holdout.check import check_set
from judgeops.judges.run import run_judge
from judgeops.model.identity import family_hash
from judgeops.model.pool import in_holdout
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.probes.probe import probe_set
from judgeops.probes.results import ProbeRequest
from judgeops.sets.importing import edit_definition, import_contents
from tests.support.judge_server import JudgeServer, Raw, Say
from tests.support.sets import definition
from tests.support.web import app_of

HELD = "heldmarker"
"""It is in everything that a developer must never see."""
PROMPT = HELD + " {{ input }} {{ output }}"


@dataclass(frozen=True)
class Planted:
    """`values` fills the routes' variables. The ids of holdout items start with `held-`."""

    workspace: object
    values: dict
    holdout_id: str

    def requests(self, **changes):
        """The endpoint, method and path of every route."""
        app = app_of(self.workspace)
        urls = app.url_map.bind("localhost")
        for rule in sorted(app.url_map.iter_rules(), key=str):
            given = {name: (self.values | changes).get(name, 1) for name in rule.arguments}
            for method in sorted(rule.methods - {"HEAD", "OPTIONS"}):
                yield rule.endpoint, method, urls.build(rule.endpoint, given, method=method)


def plant(workspace, text=""):
    """A set with a development and an evaluation judge. `text` joins every name and text."""
    cheap, criterion, size = f"cheap{text}", f"correct{text}", 90
    hashes = np.array([family_hash("", f"{HELD}{n}") for n in range(20 * size)], dtype=np.uint64)
    families = [f"{HELD}{n}" for n in np.flatnonzero(in_holdout(hashes, 0.7))]
    names = [f"open{n}{text}" for n in range(20 * size)]
    hashes = np.array([family_hash(name, None) for name in names], dtype=np.uint64)
    tune_ids = [names[n] for n in np.flatnonzero(~in_holdout(hashes, 0.7))]
    items, labels, verdicts = [], [], []
    for n in range(size):
        mark = (HELD if n % 3 else "open") + text
        fields = {"topic": "ab"[n % 2] + text, "customer": f"{mark}{n % 4}", "system": f"s{n % 2}"}
        item = Item(tune_ids[n], f"ask {n} {mark}", f"# say {n} {mark}", None, mark, None, fields)
        items.append(replace(item, id=f"held-{n}{text}", family=families[n]) if n % 3 else item)
        key, truth = (items[-1].id, criterion), "pass" if n % 5 < 3 else "fail"
        if n < 60:
            second = "fail" if n % 11 == 0 else truth
            labels.append(Label(*key, f"rater-1{text}", truth, note=mark, flagged=n % 7 == 0))
            labels.append(Label(*key, "sim-2", second, note=mark))
        verdicts.append(Verdict(*key, cheap, "pass" if n % 4 else "fail", rationale=mark))
        sealed = truth if n % 8 else "pass"
        verdicts.append(Verdict(*key, "sealed", sealed, rationale=HELD, details={"reply": HELD}))
    defined = definition(
        name=f"tickets{text}",
        description=text,
        guidelines=text,
        criteria={criterion: {"question": f"Is it right?{text}", "guidance": text}},
        judges={cheap: {}, "sealed": {"role": "evaluation", "model": "large", "prompt": PROMPT}},
    )
    import_contents(workspace, OPERATOR, Contents(defined, items, labels, verdicts))
    drawn = draw_round(workspace, OPERATOR, defined.name, RoundOrder(labels=12, judge=cheap))
    check_set(workspace, OPERATOR, defined.name, cheap)
    values = {
        "name": defined.name,
        "judge": cheap,
        "criterion": criterion,
        "item_id": items[0].id,
        "campaign": drawn.campaign,
        "round_id": drawn.round,
        "filename": "app.css",
    }
    return Planted(workspace, values, items[1].id)


@contextmanager
def in_use(planted):
    """Run, probe and monitor both judges, through a server that quotes whatever it is sent.

    It then changes its mind, which opens incidents, and at last fails, still quoting.
    """
    where = (planted.workspace, OPERATOR, planted.values["name"])
    judges = (planted.values["judge"], "sealed")

    def called(defined):
        changes = {"endpoint": "local", "model": "large"}
        specs = {name: spec.model_copy(update=changes) for name, spec in defined.judges.items()}
        return defined.model_copy(update={"judges": specs})

    with JudgeServer(lambda request: Say("pass", request.prompt)) as server:
        server.configure(planted.workspace.settings.home, retries=0)
        edit_definition(*where, called)
        for judge in judges:
            run_judge(*where, judge, split="all")
            probe_set(*where, judge, ProbeRequest(items=3))
            take_baseline(*where, judge, {})
        server.answer = lambda request: Say("fail", request.prompt)
        for judge in judges:
            check_drift(*where, judge)
        server.answer = lambda request: Raw(400, {"error": {"message": request.prompt}})
        for judge in judges:
            with suppress(UnavailableError):
                check_drift(*where, judge)
        yield server


def readable(response):
    """All that a response tells, with a ZIP file unpacked."""
    data = response.get_data()
    response.close()
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            data = b"".join(map(archive.read, archive.namelist()))
    return str(response.headers) + data.decode(errors="replace")
