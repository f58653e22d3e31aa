"""The two teams of `test_what_developers_learn`, on the other scales and with judges made from
judges. The evaluation judge's held-out verdicts differ between them too."""

from dataclasses import dataclass
from functools import partial
from itertools import product

import pytest

from judgeops.access import OPERATOR
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import RoundOrder
from judgeops.holdout import allowances
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.holdout.test_what_developers_learn import (
    FREE_QUESTIONS,
    QUESTIONS,
    SET,
    figures,
    learnt,
    two_teams,
)
from tests.support.calibration import add
from tests.support.sets import definition
from tests.support.web import app_of

SIZE = 120
CHECK = "Is polite"
COUNTS = ("/items", "/next_round", "/labels")
"""These count the items that a developer adds."""


@dataclass(frozen=True)
class Kind:
    """`answers` run from worst to best."""

    criterion: dict
    answers: tuple[str, ...]

    @property
    def scale(self):
        return self.criterion["scale"]

    def answer(self, step):
        return self.answers[step % len(self.answers)]

    def item(self, number):
        fields = {"topic": "ab"[number % 2], "system": f"s{number % 7}", "queue": number % 11}
        paired = self.scale == "pairwise"
        if paired:
            fields["system_b"] = f"s{(number + 1 + number % 4) % 7}"
        if self.scale == "checklist":
            fields["checks"] = [{"text": CHECK, "tags": [f"tag {number % 7}"]}]
        return Item(
            f"i{number}", f"question {number}", "this", paired * "that" or None, fields=fields
        )

    def row(self, number, judge, step, **more):
        """A verdict, as the API takes it."""
        row = {"item_id": f"i{number}", "criterion": "correct", "judge": judge}
        row |= {"check": CHECK} if self.scale == "checklist" else {}
        return row | {"verdict": self.answer(step), **more}

    def run(self, judge="cheap", step=lambda number: number, ids="elsewhere ", **more):
        rows = [self.row(n, judge, step(n), task=f"t{n}", **more) for n in range(SIZE)]
        for number, row in enumerate(rows):
            row |= {"topic": "ab"[number % 2], "item_id": f"{ids}{number}"}
            if self.scale == "checklist":
                row["points"] = 1
            if self.scale in ("ordinal", "numeric"):
                row["rating"] = row.pop("verdict")
            if self.scale == "pairwise":
                row["verdict"] = "pass" if row["verdict"] == "a" else "fail"
        return {"rows": rows}


KINDS = {
    "binary": Kind({"scale": "binary"}, ("fail", "pass", "pass")),
    "ordinal": Kind({"scale": "ordinal", "values": list("12345")}, tuple("12345")),
    "numeric": Kind({"scale": "numeric", "range": [1, 5], "pass_mark": 3}, tuple("12345")),
    "pairwise": Kind({"scale": "pairwise"}, ("b", "tie", "a")),
    "checklist": Kind({"scale": "checklist"}, ("not met", "met", "met")),
}
each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def judges_of(kind):
    def made(**stage):
        stages = [{"members": ["cheap", "mine"], **stage}]
        return {"combination": {"criterion": "correct", "stages": stages}}

    judges = {"cheap": {}, "mine": {}, "sealed": {"role": "evaluation"}}
    if kind.scale == "numeric":  # no rule gives a number
        return judges | {"panel": {}, "careful": {}}
    return judges | {"panel": made(), "careful": made(unsure_below=0.9)}


def store_kind(kind, workspace, labelling, flipped, *, swaps=False):
    """With `swaps`, a team's labels differ only by changing places between held-out items that
    are alike in their stratum, their verdicts and their raters."""
    criteria = {"correct": {"question": "Is it good?", **kind.criterion}}
    declared = definition(criteria=criteria, judges=judges_of(kind))
    import_contents(workspace, OPERATOR, Contents(declared, map(kind.item, range(SIZE))))
    held_out, check = open_pool(workspace, "tickets").holdout, CHECK * (kind.scale == "checklist")
    differs = [bool(held_out[n] and flipped(n) and not swaps) for n in range(SIZE)]
    verdicts = []
    for n in range(SIZE):
        steps = {"cheap": n % 30 == 7, "mine": n % 30 % 7 == 1, "sealed": differs[n]}
        for judge, step in steps.items():
            verdicts.append(Verdict(f"i{n}", "correct", judge, kind.answer(n + step), check=check))
    add(workspace, verdicts=verdicts)
    labelled = [n for n in range(SIZE) if labelling == "every item" or n % 30 < 22]
    if labelling == "round":
        order = RoundOrder(labels=60, judge="careful", split="holdout", seed=1)
        draw_round(workspace, OPERATOR, "tickets", order)
        labelled = open_pool(workspace, "tickets").rounds[0].drawn.tolist()
    source, labels = {n: n for n in labelled}, []
    for remainder in range(30) if swaps and flipped(0) else ():
        alike = [n for n in labelled if n % 30 == remainder and held_out[n]]
        source |= zip(alike, alike[1:] + alike[:1], strict=True)
    for (number, own), rater in product(source.items(), range(3)):
        value = kind.answer(own + (own % 7 == 3) + (own % 11 == rater) + differs[number])
        if check and (own % 13 == 0 or (differs[number] and own % 5 == 0)):
            value = "not applicable"
        labels.append(Label(f"i{number}", "correct", f"rater-{rater}", value, check=check))
    add(workspace, labels=labels)


PAGE = "/sets/tickets"
PAGES_OF_FIGURES = [
    *(PAGE, f"{PAGE}/report.html", f"{PAGE}/check?judge=cheap"),
    f"{PAGE}/compare?baseline=cheap&candidate=careful",
]
PAGES = [
    *PAGES_OF_FIGURES,
    *("/", "/runs", "/new-set", f"{PAGE}?judge=careful", f"{PAGE}?split=tune"),
    *(f"{PAGE}/{page}" for page in ("drift", "drift/cheap", "improve", "judges", "rubric")),
    *(f"{PAGE}/{page}" for page in ("items", "items/i0", "items/i1", "holdout", "files")),
    *(f"{PAGE}/judges/{judge}" for judge in ("cheap", "careful", "sealed", "careful/versions")),
    f"{PAGE}/errors?judge=careful",
    f"{PAGE}/images/item/i0/{'0' * 32}",
    f"{PAGE}/items?search=question",
]


def questions_of(kind):
    """Those whose answers may cost a try."""
    scored = {"set": "tickets", "run": kind.run()}
    return [
        (f"{SET}/report", None),
        (f"{SET}/report?judge=cheap&mix=a=1&mix=b=3&epsilon=0.2", None),
        (f"{SET}/report?judge=careful&split=all", None),
        (f"{SET}/report?judge=cheap&by=tag", None),
        (f"{SET}/comparison?baseline=cheap&candidate=mine", None),
        (f"{SET}/comparison?baseline=panel&candidate=careful", None),
        (f"{SET}/check", {"judge": "cheap"}),
        (f"{SET}/check", {"judge": "careful"}),
        ("/api/v1/score", scored | {"by": "topic"}),
        ("/api/v1/score", {"set": "tickets", "run": kind.run("careful", verdict_by="rule")}),
    ]


def runs_of(kind):
    """On the set's own items: with its verdicts, with a single other one, and at each level."""
    steps = [
        lambda n: n,
        lambda n: n + (n == 2),
        lambda n: n % 2,
        lambda n: 2 + n % 3,
        lambda n: n // 9,
    ]
    return [kind.run(step=step, ids="i") for step in steps]


def free_questions():
    return [
        *FREE_QUESTIONS,
        *((path, None) for path in PAGES),
        (f"{SET}/report?split=tune", None),
        (f"{SET}/cost?judge=careful", None),
        (f"{SET}/error-slices?judge=careful", None),
        (f"{SET}/disagreements?judge=careful", None),
        (f"{SET}/judges/careful/diff", None),
        (f"{SET}/picks", {"item": "i1", "use": "judge"}),
        (f"{SET}/judges/shown", {"examples": 2}),
    ]


def test_every_page_of_a_developer_is_opened(workspace):
    app = app_of(workspace)
    pages = {
        rule.rule
        for rule in app.url_map.iter_rules()
        if "GET" in rule.methods and not rule.rule.startswith("/api/")
        if vars(app.view_functions[rule.endpoint]).get("audience") == "developer"
    }
    urls = app.url_map.bind("localhost")
    opened = {urls.match(path.split("?")[0], return_rule=True)[0].rule for path in PAGES}
    assert pages - opened == {"/metrics"}  # its timings differ


@each_kind
def test_without_tries_no_reply_or_page_differs(tmp_path, kind, monkeypatch):
    monkeypatch.setattr(allowances, "FIRST_TRIES", 0)
    with two_teams(tmp_path, "imported sample", partial(store_kind, kind)) as (_, send):
        for path, body in QUESTIONS + questions_of(kind) + free_questions():
            assert not learnt(send(path, body, agrees=True)), path


@each_kind
def test_no_try_tells_which_of_two_like_items_has_a_label(tmp_path, kind, monkeypatch):
    """The items differ in id, system, tags and another field, none of which is a stratum."""
    monkeypatch.setattr(allowances, "FIRST_TRIES", 100)
    with two_teams(tmp_path, "every item", partial(store_kind, kind, swaps=True)) as (_, send):
        for path, body in questions_of(kind) + [(page, None) for page in PAGES_OF_FIGURES]:
            assert not learnt(send(path, body, agrees=True)), path
        for run in runs_of(kind):
            replies = send("/api/v1/score", {"set": "tickets", "run": run})
            assert replies[0].status_code == 200, replies[0].text
            assert not learnt(replies)


def changes_of(kind, pool):
    """What a developer may send. Some of it changes the held-out figures, and some must not."""
    tune, held = (int((pool.holdout == side).argmax()) for side in (False, True))
    step, records = {"cheap": 7, "mine": 1}, f"{SET}/records"
    new = {"id": "i500", "input": "later", "output": "this", "topic": "a", "queue": 1}
    new |= {"output_b": "that"} if kind.scale == "pairwise" else {}
    new |= {"checks": [CHECK]} if kind.scale == "checklist" else {}
    yield records, {"verdicts": [kind.row(tune, "mine", tune + 1)]}
    yield records, {"items": [new], "verdicts": [kind.row(500, judge, 1) for judge in step]}
    if kind.scale in ("ordinal", "numeric"):
        held = next(n for n in range(SIZE) if pool.holdout[n] and n % 30 == 2)
        number = {"score" if kind.scale == "ordinal" else "verdict": 3.01}
        yield records, {"verdicts": [kind.row(held, "cheap", held) | number]}
    else:
        yield records, {"verdicts": [kind.row(held, "mine", held + 2)]}


@each_kind
def test_after_a_change_no_reply_has_new_figures_for_free(tmp_path, kind, monkeypatch):
    monkeypatch.setattr(allowances, "FIRST_TRIES", 100)
    questions = questions_of(kind)
    labelling = "round" if kind.scale in ("ordinal", "checklist") else "imported sample"
    with two_teams(tmp_path, labelling, partial(store_kind, kind)) as (workspaces, send):
        paid = [figures(learnt(send(path, body, agrees=True))) for path, body in questions]
        assert paid[0]
        for change in changes_of(kind, open_pool(workspaces[0], "tickets")):
            assert send(*change)[0].status_code == 200
            for (path, body), known in zip(questions, paid, strict=True):
                news = figures(learnt(send(path, body))) - known
                assert not [it for _, it in news if not it[0].endswith(COUNTS)], (change, path)
