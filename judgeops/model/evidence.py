"""Which of an item's fields are evidence, which raters and judges both get."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from judgeops.model.definition import ALWAYS_SHOWN, UNBLINDING, Criterion, SetDefinition
from judgeops.model.identity import fold
from judgeops.model.records import field_value
from judgeops.model.transcript.hidden_keys import is_empty
from judgeops.model.transcript.text import as_data


class FieldsRead(NamedTuple):
    """`unnamed` is true when a template also reaches fields without spelling their names."""

    names: tuple[str, ...]
    unnamed: bool


@lru_cache(maxsize=256)
def fields_read(template: str) -> FieldsRead:
    """The fields that a prompt template reads. One that cannot be parsed reads none."""
    from jinja2 import Environment, TemplateError, nodes

    def is_fields(node: nodes.Node) -> bool:
        return isinstance(node, nodes.Name) and node.name == "fields"

    try:
        every_node = list(Environment().parse(template).find_all(nodes.Node))
    except (TemplateError, RecursionError, ValueError):
        return FieldsRead((), False)
    names = []
    for node in every_node:
        match node:
            case (
                nodes.Getattr(node=holder, attr=name)
                | nodes.Getitem(node=holder, arg=nodes.Const(value=name))
                | nodes.Compare(
                    expr=nodes.Const(value=name),
                    ops=[nodes.Operand(op="in" | "notin", expr=holder)],
                )
            ) if is_fields(holder):
                names.append(str(name))
    return FieldsRead(tuple(names), len(names) < sum(map(is_fields, every_node)))


def fields_in_prompts(definition: SetDefinition) -> list[str]:
    """Raters are shown whatever a judge's own prompt reads, unless it would unblind them."""
    prompts = (judge.prompt for judge in definition.judges.values() if judge.prompt)
    names = {fold(name) for prompt in prompts for name in fields_read(prompt).names}
    return sorted(names - UNBLINDING - set(ALWAYS_SHOWN))


def fields_for_raters(definition: SetDefinition, criteria: Iterable[Criterion]) -> list[str]:
    named = (name for criterion in criteria for name in criterion.show)
    return list(dict.fromkeys([*ALWAYS_SHOWN, *named, *fields_in_prompts(definition)]))


def fields_for_judge(
    fields: Mapping[str, object], criterion: Criterion, template: str | None
) -> dict[str, object]:
    """The `fields` that a judge's template, function or program gets: only what raters get."""
    read = map(fold, fields_read(template).names) if template else ()
    names = {*ALWAYS_SHOWN, *criterion.show, *read}
    return {name: as_data(value) for name, value in fields.items() if fold(name) in names}


def field_values(fields: Mapping[str, object], names: Iterable[str]) -> dict[str, object]:
    """Those of the named fields that an item fills. Zero and false are values."""
    values = {name: field_value(fields, name) for name in names}
    return {name: value for name, value in values.items() if not is_empty(value)}
