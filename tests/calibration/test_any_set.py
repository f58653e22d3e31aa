"""Whatever a small set holds, every answer is computed, valid JSON and can be shown."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from judgeops.calibration.compare_judges import compare_pool
from judgeops.calibration.report import report_pool
from judgeops.calibration.results import ReportRequest
from judgeops.gate.decision import check_pool
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.render import as_markdown, html, outline_of, show
from judgeops.render.html import report_page
from tests.support.sets import definition

SCALES = [
    {"scale": "binary"},
    {"scale": "pairwise"},
    {"scale": "ordinal", "values": ["1", "2", "3"]},
    {"scale": "ordinal", "values": ["1", "2", "3"], "passing": ["3"]},
    {"scale": "nominal", "values": ["x", "y", "z"]},
]
ABSENT = "absent"


@st.composite
def pools(draw):
    criteria = {"correct": {"question": "Is it right?", **draw(st.sampled_from(SCALES))}}
    declared = definition(criteria=criteria, holdout=draw(st.sampled_from([0, 0.7, 1])))
    answers = [*declared.criteria["correct"].values, None, ABSENT]
    names = st.sampled_from(["a", "b", ""])
    fields = st.fixed_dictionaries({"topic": names, "system": names, "system_b": names})
    items = [
        Item(f"i{n}", fields=own)
        for n, own in enumerate(draw(st.lists(fields, min_size=1, max_size=14)))
    ]

    def records(kind, people):
        return [
            kind(item.id, "correct", person, value)
            for person in people
            for habit in [st.sampled_from(draw(st.lists(st.sampled_from(answers), min_size=1)))]
            for item in items
            if (value := draw(habit)) != ABSENT
        ]

    labels, verdicts = records(Label, ["rater-1", "rater-2"]), records(Verdict, declared.judges)
    return pool_of(Contents(declared, items, labels, verdicts))


@settings(max_examples=60)
@given(pools(), st.sampled_from(["all", "tune", "holdout"]))
def test_small_sets_are_reported_and_never_fit(pool, split):
    request = ReportRequest(split=split)
    report, check = report_pool(pool, request), check_pool(pool, "cheap")
    assert check.status != "fit"
    assert check.reasons
    show(report)
    show(check)
    shown = [
        json.dumps(report.to_dict(), allow_nan=False),
        report_page(report),
        html.write(outline_of(check, detailed=True)),
        as_markdown(report),
    ]
    if len(pool.versions) == 2:
        comparison = compare_pool(pool, "cheap", "sealed", request)
        show(comparison)
        shown.append(html.write(outline_of(comparison, detailed=True)))
    assert not any(word in page for page in shown for word in ("None", "nan%", ">nan"))
