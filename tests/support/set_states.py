"""Simulated sets, each named after the state that it is in, and a walk over their pages."""

import re
from html import unescape
from urllib.parse import parse_qs, urlsplit

from judgeops.access import OPERATOR
from judgeops.drift.monitors import take_baseline
from judgeops.holdout.check import check_set
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import edit_definition, import_contents
from tests.support.sets import definition

STATES = ("empty", "untried", "undecided", "unfit", "fit", "stale")
_LIMITS = {"false_pass": 0.3, "false_failure": 0.3, "kappa": 0.4}


def store_state(workspace, state, judge="cheap", topics="ab"):
    """The judge is right, except that an unfit one passes every other item."""
    numbers = range(60 if state in ("empty", "untried") else 400)
    truth = ["pass" if n % 5 > 1 else "fail" for n in numbers]
    said = ["pass" if n // 2 % 2 else "fail" for n in numbers] if state == "unfit" else truth
    labelled = {"empty": 0, "undecided": 24}.get(state, len(numbers))
    judges = {} if state == "empty" else {judge: {}}
    contents = Contents(
        definition(name=state, judges=judges, limits=_LIMITS),
        [Item(f"i{n}", f"ask {n}", f"say {n}", fields={"topic": topics[n % 2]}) for n in numbers],
        [Label(f"i{n}", "correct", "sim-1", truth[n]) for n in range(labelled)],
        [Verdict(f"i{n}", "correct", name, said[n]) for name in judges for n in numbers],
    )
    import_contents(workspace, OPERATOR, contents)
    if state not in ("empty", "untried"):
        status = check_set(workspace, OPERATOR, state, judge).status
        assert status == ("fit" if state == "stale" else state)
    if state == "fit":
        take_baseline(workspace, OPERATOR, state, judge, {})
    if state == "stale":
        edit_definition(workspace, OPERATOR, state, _reworded, labels_stand=True)
        assert check_set(workspace, OPERATOR, state, judge).status == "stale"


def _reworded(defined):
    criterion = defined.criteria["correct"].model_copy(update={"question": "Is it true?"})
    return defined.model_copy(update={"criteria": {"correct": criterion}})


def walk(person, name):
    """Each kind of page that links lead to from a set's report: its address and HTML."""
    seen, waiting = set(), [f"/sets/{name}"]
    while waiting:
        url = waiting.pop(0)
        parts = urlsplit(url)
        kind = (re.sub(r"/items/.*", "/items/", parts.path), *sorted(parse_qs(parts.query)))
        if kind in seen or parts.path.endswith(".html"):
            continue
        seen.add(kind)
        response = person.get(url, follow_redirects=True)
        assert response.status_code == 200, url
        yield url, response.text
        waiting += map(unescape, re.findall(rf'href="(/sets/{name}\b[^"#]*)', response.text))
