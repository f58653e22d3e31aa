"""Tables and stored sets with chosen confusion tables."""

import json

from judgeops.access import OPERATOR, Actor
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from tests.support.sets import definition

DEVELOPER = Actor("developer", "developer")
GOOD = {"passes": 150, "fails": 150, "false_failures": 3, "false_passes": 3}


def rows(passes, fails, false_failures=0, false_passes=0, **fields):
    """People pass `passes` items and fail `fails`, and the judge errs on some of each."""
    pairs = [("pass", "fail" if n < false_failures else "pass") for n in range(passes)]
    pairs += [("fail", "pass" if n < false_passes else "fail") for n in range(fails)]
    return [{"human": human, "judge": judge, **fields} for human, judge in pairs]


def store(workspace, table, judges=("cheap",), start=0, configured=None, **changes):
    """Store rows as the set `tickets`, all of it holdout unless told, with each judge's verdicts
    from the column `judge`."""
    numbered = [(f"i{n}", row) for n, row in enumerate(table, start)]
    answers = ("human", "judge")
    items = [
        Item(key, f"question {key}", f"answer {key}", fields={"topic": "a"} | fields)
        for key, row in numbered
        for fields in [{name: value for name, value in row.items() if name not in answers}]
    ]
    labels = [
        Label(key, "correct", "rater-1", row["human"]) for key, row in numbered if row["human"]
    ]
    verdicts = [
        Verdict(key, "correct", judge, row["judge"], rationale=f"{judge} on {key}")
        for judge in judges
        for key, row in numbered
    ]
    changes |= {"judges": configured} if configured else {}
    declared = definition(**{"holdout": 1.0} | changes)
    import_contents(workspace, OPERATOR, Contents(declared, items, labels, verdicts))


def add(workspace, *, labels=(), verdicts=()):
    contents = Contents(definition(), labels=labels, verdicts=verdicts, declared=False)
    import_contents(workspace, OPERATOR, contents)


def verdicts_of(table, judge="cheap", **details):
    return [
        Verdict(f"i{n}", "correct", judge, row["judge"], **details) for n, row in enumerate(table)
    ]


def answer(result, *statuses):
    """The JSON of a command that ended with one of `statuses`, by default 0."""
    assert result.exit_code in (statuses or (0,)), result.output
    return json.loads(result.stdout, parse_constant=_not_json)


def _not_json(name):
    raise AssertionError(f"{name} is not JSON")
