"""A set's definition as `set.toml`, and back."""

import json
from pathlib import Path
from typing import Any

from judgeops.files.table.datafile import parse_json
from judgeops.model.definition import SetDefinition
from judgeops.validation import read_toml, validated

EXPORT_MARK = "# Exported by judgeops. Exporting this set here again replaces its files.\n"


def read_definition(path: Path) -> SetDefinition:
    """A definition without a name takes its folder's."""
    values = {"name": path.absolute().parent.name} | read_toml(path)
    judges = values.get("judges")
    for judge in judges.values() if isinstance(judges, dict) else ():
        if isinstance(judge, dict) and isinstance(judge.get("parameters"), str):
            judge["parameters"] = parse_json(judge["parameters"], f"{path}: parameters")
    return validated(SetDefinition, values, str(path))


def is_exported(path: Path) -> bool:
    return path.read_bytes().startswith(EXPORT_MARK.strip().encode())


def definition_toml(definition: SetDefinition) -> str:
    """Defaults are left out, except those that a reader of the file would look for."""
    import tomli_w

    tables = definition.model_dump(mode="json", exclude_defaults=True)
    for name, criterion in definition.criteria.items():
        first = {"question": criterion.question, "scale": criterion.scale}
        table = tables["criteria"][name] = first | tables["criteria"][name]
        scale = criterion.answer_scale
        if scale.fixed_values:
            del table["values"]
        if scale.passing == scale.default_passing:
            table.pop("passing", None)
    for name, judge in definition.judges.items():
        table = tables["judges"][name] = {"role": judge.role} | tables["judges"][name]
        if _has_null(judge.parameters):  # TOML has no null
            table["parameters"] = json.dumps(judge.parameters)
    top = {"name": definition.name, "strata": definition.strata, "holdout": definition.holdout}
    return EXPORT_MARK + tomli_w.dumps(top | tables)


def _has_null(value: Any) -> bool:
    children = value.values() if isinstance(value, dict) else value
    return value is None or (isinstance(value, dict | list) and any(map(_has_null, children)))
