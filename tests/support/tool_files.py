"""Small files in the shapes that Inspect AI, promptfoo and Label Studio write."""

import json

from tests.support.files import saved

GRADES = "CCCCCCCCII"
TRUTH = "CCCCCIIIII"
"""The grader passes three of the five bad outputs and fails no good one. It agrees on 0.7 of them,
and by chance would on 0.5, so kappa is 0.4."""


def inspect_sample(number, grade="C", **parts):
    question, reply = f"Where is locker {number}?", f"In aisle {number}."
    return {
        "id": number,
        "epoch": 1,
        "input": question,
        "target": "An aisle",
        "messages": [turn("user", question), turn("assistant", reply)],
        "output": {"completion": reply},
        "scores": {"model_graded_qa": inspect_score(grade)},
    } | parts


def turn(role, content, **parts):
    return {"id": "m1", "role": role, "content": content} | parts


def inspect_score(grade, prompt="Grade this."):
    grading = [turn("user", prompt), turn("assistant", f"GRADE: {grade}", model="marker-1")]
    return {"value": grade, "explanation": f"GRADE: {grade}", "metadata": {"grading": grading}}


def edited_score(score, value, **parts):
    """As `edit_score` leaves it. A `score` of None is one that the person adds."""
    provenance = {"author": "checker", "reason": "Misread", "timestamp": "2026-05-02T10:00:00Z"}
    unchanged = dict.fromkeys(("answer", "explanation", "metadata", "reason"), "UNCHANGED")
    edit = unchanged | {"value": value, "provenance": provenance} | parts
    history = [edit] if score is None else [score, edit]
    changed = {name: part for name, part in edit.items() if part != "UNCHANGED"}
    return (score or {}) | changed | {"history": history, "provenance": None}


def inspect_log(path, samples, *scorers, **options):
    scorers = scorers or [("model_graded_qa", {"model": "lab/marker"} | options)]
    spec = {
        "task": "lockers",
        "model": "lab/porter",
        "scorers": [{"name": name, "options": stated} for name, stated in scorers],
    }
    return saved(path, json.dumps({"status": "success", "eval": spec, "samples": samples}))


def graded(kind, value=None, passed=True, *, result=None, **assertion):
    """One assertion with its result."""
    stated = {"type": kind} | ({} if value is None else {"value": value}) | assertion
    outcome = {"pass": passed, "score": int(passed), "reason": "Checked."}
    return outcome | {"assertion": stated} | (result or {})


def promptfoo_result(number, *components, **variables):
    assertions = [c["assertion"] for c in components if c["assertion"]["type"] != "human"]
    variables = {"id": str(number)} | variables
    return {
        "id": f"row-{number}",
        "testIdx": number,
        "promptIdx": 0,
        "vars": variables,
        "prompt": {"raw": f"Where is locker {number}?"},
        "provider": {"id": "porter"},
        "response": {"output": f"In aisle {number}."},
        "testCase": {"vars": variables, "assert": assertions, "options": {"provider": "marker"}},
        "gradingResult": {"pass": True, "score": 1, "componentResults": list(components)},
    }


def promptfoo_file(path, results):
    if path.suffix == ".jsonl":
        return saved(path, "".join(f"{json.dumps(result)}\n" for result in results))
    return saved(path, json.dumps({"results": {"version": 3, "results": results}}))


def studio_export(path, tasks, value, **annotation):
    """Each of `tasks` is a task's data, and gets one annotation with this value."""
    result = {"from_name": "best", "value": value}
    annotations = [{"completed_by": 1, "result": [result]} | annotation]
    return saved(path, json.dumps([{"data": data, "annotations": annotations} for data in tasks]))
