"""Reviewed cases: answers whose right grade the team has settled, kept as a regression check."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from judgeops.errors import InputError, quoted
from judgeops.files.items import ContentIds, ItemColumns, find_parts
from judgeops.files.mapping.answers import AnswerParser
from judgeops.files.table.reading import TableSource, read_table
from judgeops.judges.caller import Caller
from judgeops.model.categories import as_text
from judgeops.model.definition import Criterion
from judgeops.model.identity import family_hash, fold
from judgeops.model.probes import Probe
from judgeops.model.records import Item, Origin, field_value
from judgeops.model.scales import Scale
from judgeops.probes.calling import judge_items
from judgeops.probes.results import MAX_EXAMPLES, example
from judgeops.stats.proportions import clustered_share

Case = dict[str, Any]
"""An item's fields, with `expected`, and optionally `kind`, `why` and `labelled_by`."""

_CONTENT = ("id", "input", "output", "output_b", "reference", "family")
_REVIEW = ("expected", "kind", "why", "labelled_by")


def read_cases(source: TableSource, encoding: str | None = None) -> list[Item]:
    """Cases are items, but their `expected` column is a verdict and not a reference answer."""
    table = read_table(source, expect=("input", "output", "expected"), encoding=encoding)
    table.require("expected")
    parts = find_parts(table) | {"reference": table.column("reference")}
    layout, ids = ItemColumns(table.columns, parts, typed=table.typed), ContentIds()
    items = [layout.item(cells, Origin(table.name, number)) for number, cells in table.records()]
    return [replace(item, id=item.id or ids.of(item)) for item in items]


def cases_of(items: Iterable[Item], criterion: Criterion) -> list[Case]:
    cases: dict[str, Case] = {}
    parser = AnswerParser(criterion)
    for item in items:
        review = {name: as_text(field_value(item.fields, name)) for name in _REVIEW}
        expected = parser.label(review["expected"], item.origin)
        if expected is None:
            raise item.origin.error("the case has no `expected` verdict. Give it one.")
        if item.id in cases:
            raise item.origin.error(f"the id {quoted(item.id)} was already used. Change it.")
        fields = {name: value for name, value in item.fields.items() if fold(name) not in _REVIEW}
        content = {name: getattr(item, name) for name in _CONTENT}
        review |= {"expected": expected, "kind": fold(review["kind"])}
        cases[item.id] = content | review | {"fields": fields}
    if not cases:
        raise InputError("The file holds no cases.")
    return list(cases.values())


def cases_probe(
    caller: Caller, criterion: str, scale: Scale, cases: Sequence[Case], earlier: Probe | None
) -> Probe:
    """The share of cases that the judge gets wrong, counting unresolved verdicts as wrong. A case
    has regressed if it is wrong now and was right in the `earlier` result."""
    items = [Item(**{key: case[key] for key in (*_CONTENT, "fields")}) for case in cases]
    judgments = judge_items(caller, criterion, scale, items)
    if not all(judgment.answered for judgment in judgments):
        return Probe.unmeasured("cases", criterion, "the judge did not get to every case")
    expected = [case["expected"] for case in cases]
    wrong = np.array([judgments[n].value != verdict for n, verdict in enumerate(expected)])
    families = np.array([family_hash(item.id, item.family) for item in items], dtype=np.uint64)
    kinds = np.array([case["kind"] for case in cases])
    failed = [item.id for item in compress(items, wrong)]
    right_before = set(earlier.passed or ()) if earlier else set()
    regressed = [case_id for case_id in failed if case_id in right_before]
    finding = f"It gets {len(failed)} of {len(cases)} cases wrong"
    finding += f", {len(regressed)} of which it got right before." if regressed else "."
    if model_labelled := sum(case["labelled_by"] == "model-labelled" for case in cases):
        finding += f" {model_labelled} of the cases are model-labelled."
    regressed_first = sorted(np.flatnonzero(wrong), key=lambda n: items[n].id not in right_before)
    return Probe(
        name="cases",
        criterion=criterion,
        finding=finding,
        figure=clustered_share(wrong, families),
        figures={
            kind: clustered_share(wrong[kinds == kind], families[kinds == kind])
            for kind in sorted({case["kind"] for case in cases} - {""})
        },
        unresolved=sum(judgment.value is None for judgment in judgments),
        passed=[item.id for item in compress(items, ~wrong)],
        failed=failed,
        regressed=regressed,
        examples=[
            example(items[n], expected[n], {"verdict": judgments[n].value}, judgments[n].reason)
            for n in regressed_first[:MAX_EXAMPLES]
        ],
    )
