"""A set's definition without an import's changes to it. Whatever was edited or used since stays."""

from collections.abc import Collection
from typing import Any, NamedTuple

from judgeops.errors import InputError, quoted
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.model.pool_building import check_strata
from judgeops.store.undoing.dependants import Undo
from judgeops.store.undoing.rows import remaining_fields
from judgeops.validation import validated

_NOUNS = {"criteria": "criterion", "judges": "judge"}
_LASTING = {"name", "holdout", "former_names", *_NOUNS}
"""Settings that no import changes, or that are taken back part by part."""


class Uses(NamedTuple):
    """By kind, "criteria" or "judges", the names that something `staying` refers to, and those
    that have been given a label or a verdict `since` the import."""

    staying: dict[str, set[str]]
    since: dict[str, set[str]]
    emptied: Collection[str]
    """The judges that lose a version."""


def earlier_definition(undo: Undo, uses: Uses) -> tuple[SetDefinition, list[str]]:
    """The definition after the undo, and sentences that say how it differs."""
    today = undo.stored.definition.model_dump(mode="json")
    before, after = undo.changes.before, undo.changes.after
    effects = []
    if before and after:
        for key in sorted((before.keys() & after.keys()) - _LASTING):
            if before[key] != after[key]:
                effects.append(_revert(today, key, before[key], after[key], f"The setting `{key}`"))
        for kind, noun in _NOUNS.items():
            for name in sorted(before[kind].keys() & today[kind].keys()):
                old, new, what = before[kind][name], after[kind][name], f"The {noun} {quoted(name)}"
                # Development has seen a judge that the import made a development judge.
                if old != new and (name in uses.since[kind] or old.get("role") != new.get("role")):
                    effects.append(f"{what} keeps the import's settings, which have been used.")
                elif old != new:
                    effects.append(_revert(today[kind], name, old, new, what))
    effects += _remove_new(undo, today, uses)
    effects += _remove_strata(undo, today)
    try:
        definition = validated(SetDefinition, today, "")
        check_strata(definition, remaining_fields(undo), undo.pool.size - undo.cut.size)
    except InputError as error:
        raise InputError(
            f"The set's settings depend on this import. Change them first. Without it: {error}"
        ) from None
    return definition, effects


def _revert(settings: dict[str, Any], key: str, old: object, new: object, what: str) -> str:
    if settings[key] != new:
        return f"{what} has been edited since, and stays as it is."
    settings[key] = old
    return f"{what} goes back to what it was before."


def _remove_strata(undo: Undo, today: dict[str, Any]) -> list[str]:
    """A stratum cannot stay without its field."""
    fields = set(map(fold, undo.stored.field_names)) - set(map(fold, remaining_fields(undo)))
    gone = [name for name in today["strata"] if fold(name) in fields]
    if undo.pool.size == undo.cut.size:
        return []
    today["strata"] = [name for name in today["strata"] if name not in gone]
    return [
        f"The strata by {quoted(name)} go, since no other item has that field." for name in gone
    ]


def _remove_new(undo: Undo, today: dict[str, Any], uses: Uses) -> list[str]:
    """Later imports rely on the definition of a new set, so that loses only emptied judges."""
    effects, made_set = [], "sets" in undo.row.added
    for kind in ("judges", "criteria"):
        for name in (name for name in undo.changes.new.get(kind, ()) if name in today[kind]):
            if made_set and (kind == "criteria" or name not in uses.emptied):
                continue
            imported = (undo.changes.after or {}).get(kind, {}).get(name, today[kind][name])
            without = today | {kind: {k: v for k, v in today[kind].items() if k != name}}
            is_used = name in uses.staying[kind]
            if kind == "judges" and name in today.get("former_names", ()):
                effects.append(f"The judge {quoted(name)} has been renamed since, and stays.")
            elif is_used or imported != today[kind][name] or not _is_valid(without):
                effects.append(f"The {_NOUNS[kind]} {quoted(name)} has been used since, and stays.")
            else:
                today[kind] = without[kind]
                effects.append(f"The {_NOUNS[kind]} {quoted(name)} is removed.")
    return effects


def _is_valid(settings: dict[str, Any]) -> bool:
    """A combined judge, for one, needs its members."""
    try:
        validated(SetDefinition, settings, "")
    except InputError:
        return False
    return True
