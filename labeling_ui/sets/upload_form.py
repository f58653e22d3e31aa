"""The upload page's controls, as `ReadOptions`."""

import json
import re
from collections.abc import Iterator
from typing import Any, get_args

from werkzeug.datastructures import MultiDict

from judgeops.calibration.wording import FIGURE_NAMES, joined
from judgeops.errors import InputError, quoted
from judgeops.files.mapping.answers import with_decimal_point
from judgeops.files.mapping.preview import Column, FilePreview
from judgeops.files.mapping.remembered import ANSWER_ROLES, LIST_ROLES, ROLES, SINGLE_ROLES
from judgeops.files.options import ReadOptions, read_options
from judgeops.files.table.cells import is_among, on_one_line
from judgeops.model.definition import LimitName
from judgeops.remedies import Remedy
from judgeops.render import previews
from judgeops.sets.previews import ImportPreview

LABELS = {role: label for role, label in previews.ROLES.items() if role != "field"} | {
    "keep": previews.ROLES["field"],
    "family": "Related items",
    "criterion": "Criterion",
    "question": "Question",
    "scale": "Scale",
    "values": "Grades or categories",
    "passing": "Those that pass",
    "range": "Range",
    "pass_mark": "Pass mark",
    "limits": "Limits",
    "epsilon": "Lead allowed to a rater",
    "holdout": "Holdout share",
    "map": "What answers mean",
    "threshold": "Score that passes",
    "lower_is_better": "High is bad",
    "higher_is_better": "High is good",
    "encoding": "Encoding",
    "sheet": "Sheet",
    "regraded": "These verdicts hold for today's rubric and judge",
}
"""The control of each field of `ReadOptions`."""
LIMITS = {name: FIGURE_NAMES[name].capitalize() for name in get_args(LimitName)} | {
    "rater_alpha": "Raters' alpha"
}
LACKS = {
    "input": "No column holds the input",
    "output": "No column holds the output",
    "id": "No column holds the ids",
    "rater": "Each row is an item, even if its text repeats",
    "checks": "A list of checks is only a field",
    "output_b": "No column holds a second output",
    "reference": "No column holds a reference answer",
    "points": "No column holds points",
}
DIRECTIONS = ("lower_is_better", "higher_is_better")
_TEXTS = ("encoding", "sheet", "criterion", "question", "scale", "family")
_NUMBERS = ("pass_mark", "epsilon", "holdout")


def options_of(form: "MultiDict[str, str]") -> ReadOptions:
    """A control about one thing is called OPTION:THING, and each `role` is ROLE:COLUMN. A `fresh`
    form is for a file that has not been shown yet. `remedy` has the options of a chosen one."""
    if "fresh" in form:
        stated = {name: form.get(name) or None for name in ("encoding", "sheet", "regraded")}
        return read_options(**stated)
    options: dict[str, Any] = {name: form.get(name, "").strip() or None for name in _TEXTS}
    options["criterion"] = form.get("new_criterion", "").strip() or options["criterion"]
    options |= {name: _number(form.get(name, ""), LABELS[name]) for name in _NUMBERS}
    options |= {name: _split(form.get(name, ""), ",") for name in ("values", "passing")}
    options |= _roles(form) | _readings(form) | {"regraded": "regraded" in form}
    options["limits"] = {
        name: _number(text, LIMITS.get(name, name)) for name, text in _about(form, "limits")
    }
    ends = [_number(form.get(end, ""), LABELS["range"]) for end in ("low", "high")]
    if ends.count(None) == 1:
        raise InputError("Give both the lowest and the highest number, or neither.")
    options["range"] = None if None in ends else ends
    if chosen := form.get("remedy"):
        options = following(options, _remedy(chosen))
    return read_options(**options)


def following(options: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """The options with those of a remedy. A column that gets a role or a direction loses its other
    one, and the other columns keep theirs."""
    merged = dict(options)
    for exclusive in ([role for role in ROLES if role not in ("by", "family")], DIRECTIONS):
        named = [name for option in exclusive for name in _names(changes.get(option))]
        for option in exclusive:
            kept = [name for name in _names(merged.get(option)) if not is_among(name, named)]
            merged[option] = next(iter(kept), None) if option in SINGLE_ROLES else kept
    added = {
        role: list(dict.fromkeys([*_names(merged.get(role)), *_names(changes[role])]))
        for role in LIST_ROLES
        if role in changes and not (role == "human" and changes.get("rater"))
    }
    if isinstance(changes.get("threshold"), dict) and isinstance(merged.get("threshold"), dict):
        added["threshold"] = merged["threshold"] | changes["threshold"]
    return Remedy("", changes | added).added_to(merged)


def role_value(options: ReadOptions, column: Column, role: str) -> str:
    """The value of a role in a column's list. A field that nobody chose to be one states nothing,
    so that a doubt about it stands until the user answers."""
    if role == "field":
        is_stated = column.role != "field" or is_among(column.name, options.keep)
        return f"keep:{column.name}" if is_stated else ""
    if role == column.role and role in SINGLE_ROLES and not options.column(role):
        return ""  # it follows from the column's name
    return f"{role}:{column.called if role == column.role else column.name}"


def direction_of(options: ReadOptions, name: str) -> str:
    return next((it for it in DIRECTIONS if is_among(name, getattr(options, it))), "")


def further_strata(options: ReadOptions, file: FilePreview) -> list[str]:
    """Those that no column's role shows."""
    shown = [column.name for column in file.columns if column.role == "by"]
    return [name for name in options.by if not is_among(name, shown)]


def further_judges(options: ReadOptions, file: FilePreview) -> list[str]:
    """Those that no column's role shows."""
    shown = [column.name for column in file.columns if column.role == "judge"]
    return [name for name in options.judge if not is_among(name, shown)]


def names_folded(preview: ImportPreview, mapped: bool) -> bool:
    """Whether the problem asks for a control that may lie under "More options"."""
    asked = {name for it in preview.remedies if not it.is_complete for name in it.options}
    asked |= {flag.replace("-", "_") for flag in re.findall(r"--([a-z-]+)", preview.problem or "")}
    in_view = (
        {*previews.ROLES, "map", "threshold", "scale", "question", "holdout"} if mapped else {"map"}
    )
    return bool(asked - in_view) or " none" in (preview.problem or "")


def _roles(form: "MultiDict[str, str]") -> dict[str, Any]:
    chosen: dict[str, list[str]] = {role: [] for role in ROLES if role != "family"}
    for role, _, column in (choice.partition(":") for choice in form.getlist("role")):
        chosen.get(role, []).append(on_one_line(column))
    for role, names in chosen.items():
        names += _split(form.get(role, ""), "\n")
        if role in form.getlist("lacks") and not names:
            names.append("none")
        if role in SINGLE_ROLES and len(names) > 1:
            raise InputError(
                f"Only one column can be “{LABELS[role]}”, not {joined(map(quoted, names))}."
            )
    return {
        role: next(iter(names), None) if role in SINGLE_ROLES else names
        for role, names in chosen.items()
    }


def _readings(form: "MultiDict[str, str]") -> dict[str, Any]:
    """A column's threshold and direction go when it no longer holds answers."""
    roles = _roles(form)
    answered = [name for role in ANSWER_ROLES for name in roles[role]]
    readings: dict[str, Any] = {name: _split(form.get(name, ""), "\n") for name in DIRECTIONS}
    for column, direction in _about(form, "direction"):
        if direction in DIRECTIONS and is_among(column, answered):
            readings[direction].append(column)
    typed = _pairs(form.get("threshold", ""), "threshold", bare=True)
    typed |= {name: text for name, text in _about(form, "threshold") if is_among(name, answered)}
    thresholds = {name: _number(text, LABELS["threshold"]) for name, text in typed.items()}
    if "" in thresholds and len(thresholds) > 1:
        raise InputError(f"In “{LABELS['threshold']}”, give one number or one for each name.")
    readings["threshold"] = thresholds.get("", thresholds or None)
    readings["map"] = _pairs(form.get("map", ""), "map") | dict(_about(form, "map"))
    return readings


def _about(form: "MultiDict[str, str]", option: str) -> Iterator[tuple[str, str]]:
    """The things that a control OPTION:THING is filled in for, each with its text. A browser
    escapes the line breaks in a control's name."""
    for key, text in form.items():
        if key.startswith(f"{option}:") and text.strip():
            yield key.removeprefix(f"{option}:").replace("%0D%0A", "\n"), text.strip()


def _pairs(text: str, option: str, *, bare: bool = False) -> dict[str, str]:
    """Lines such as good=pass. A `bare` value has the empty name."""
    lines = [line.rpartition("=") for line in _split(text, "\n")]
    if not bare and (odd := next((value for _, equals, value in lines if not equals), None)):
        raise InputError(f"In “{LABELS[option]}”, write a line like good=pass, not {quoted(odd)}.")
    return {name.strip(): value.strip() for name, _, value in lines}


def _split(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]


def _names(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _number(text: str, label: str) -> float | None:
    try:
        return float(with_decimal_point(text)) if text.strip() else None
    except ValueError:
        raise InputError(f"In “{label}”, {quoted(text)} is not a number.") from None


def _remedy(text: str) -> dict[str, Any]:
    try:
        return read_options(**json.loads(text)).model_dump(mode="json", exclude_unset=True)
    except (ValueError, TypeError):
        raise InputError("This page is out of date. Reload it and try again.") from None
