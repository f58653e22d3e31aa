"""The controls that say how to read a run, and an error's remedies in their terms."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from judgeops.errors import InputError, quoted
from judgeops.files.mapping.answers import with_decimal_point
from judgeops.remedies import Remedy
from labeling_ui.controls import name_options


class Control(NamedTuple):
    """With `lines`, it takes several entries, one to a line."""

    label: str
    hint: str
    lines: bool = False


CONTROLS = {
    "task": Control("Task column", "Write a nested column like case.id."),
    "verdict": Control("Verdict columns", "One to a line. Each of several is a criterion.", True),
    "threshold": Control(
        "Threshold", "The score that just passes, or lines like faithfulness=0.8.", True
    ),
    "map": Control("Meanings", "Lines like good=pass or skipped=unresolved.", True),
    "lower_is_better": Control("Lower is better", "Criteria or columns, one to a line.", True),
    "higher_is_better": Control(
        "Higher is better", "The same, whatever their names suggest.", True
    ),
    "rating": Control("Rating column", "Ratings on the set's scale, in place of verdicts."),
    "criterion": Control("Criterion", "For rows that name none."),
    "trial": Control("Trial column", "It numbers the trials of a task."),
    "family": Control("Family column", "It groups related tasks."),
    "id": Control("Item id column", "The outputs' ids in the set."),
    "input": Control("Input column", "What the system was asked."),
    "output": Control("Output column", "What the system answered."),
    "checks": Control("Check column", "For a row for each of a task's checks."),
    "points": Control("Points column", "The checks' points."),
    "sheet": Control("Sheet", "For a workbook that has several."),
    "encoding": Control("Encoding", "Such as shift_jis, if the text looks wrong."),
}
LABELS = {name: control.label for name, control in CONTROLS.items()}
LABELS |= {"system": "System", "judge": "Judge", "set": "Calibration set"}


def options_in(form: Mapping[str, str]) -> dict[str, Any]:
    """What the controls hold, with the reading that the user chose after an error."""
    options: dict[str, Any] = {}
    for name, control in CONTROLS.items():
        if lines := [line.strip() for line in form.get(name, "").splitlines() if line.strip()]:
            options[name] = lines if control.lines else lines[0]
    if "map" in options:
        options["map"] = _pairs(options["map"], "map")
    if lines := options.get("threshold", []):
        if len(lines) == 1 and "=" not in lines[0]:
            options["threshold"] = with_decimal_point(lines[0])
        else:
            numbers = _pairs(lines, "threshold")
            options["threshold"] = {name: with_decimal_point(it) for name, it in numbers.items()}
    try:
        chosen = dict(json.loads(form.get("reading") or "{}"))
        return Remedy("", chosen).added_to(options)
    except (ValueError, TypeError, RecursionError):
        raise InputError("That reading was not offered. Reload the page.") from None


def as_typed(options: Mapping[str, Any]) -> dict[str, str]:
    """The text of each control."""
    return {name: "\n".join(_lines(value)) for name, value in options.items()}


def in_words(error: InputError) -> tuple[str, list[tuple[str, str]], list[str]]:
    """The problem, the readings that can be chosen with their options as JSON, and advice for
    those that leave something to fill in."""
    offered = [it for it in error.remedies if it.options.keys() <= CONTROLS.keys()]
    readings = [(it.when, json.dumps(it.options)) for it in offered if it.is_complete]
    advice = []
    for remedy in offered:
        if not remedy.is_complete:
            controls = " and ".join(f"“{LABELS[name]}”" for name in remedy.options)
            choices = f", with {', '.join(remedy.choices)}" if remedy.choices else ""
            advice.append(f"{remedy.when}: fill in {controls} below{choices}.")
    return name_options(error.problem, LABELS), readings, advice


def _pairs(lines: list[str], name: str) -> dict[str, str]:
    if odd := [line for line in lines if "=" not in line]:
        control = CONTROLS[name]
        raise InputError(f"“{control.label}” cannot take {quoted(odd[0])}. {control.hint}")
    return {key.strip(): value.strip() for key, _, value in (it.rpartition("=") for it in lines)}


def _lines(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{' '.join(str(key).split())}={part}" for key, part in value.items()]
    return list(map(str, value)) if isinstance(value, list) else [str(value)]
