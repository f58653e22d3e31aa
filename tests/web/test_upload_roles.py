"""The upload page reads a table's columns as the command line does."""

import io
import json
import re

import pytest

from judgeops import Client
from judgeops.sets.opening import open_pool
from tests.support.files import read, saved
from tests.support.web import assert_accessible, client, serving, signed_in_page

TABLE = (
    "query,reply,expert,expert_note,grader,grader_reason,grader_score,topic\n"
    "Is it open?,Yes.,pass,checked,pass,sounds right,1,hours\n"
    "Is it free?,No.,fail,it is free,fail,sounds wrong,0,prices\n"
)


def evidence(workspace, name):
    pool = open_pool(workspace, name)
    [item] = pool.items([1])
    [(_, [verdict])] = pool.verdict_records(pool.version("grader", "correct"), [1])
    return item, verdict.rationale, verdict.score, list(pool.definition.judges)


def test_the_page_and_the_command_store_the_same(browser, cli, workspace, tmp_path):
    path = saved(tmp_path / "page.csv", TABLE)
    options = "--input query --output reply --human expert --judge grader --by topic"
    cli("import", path, "--set", "command", *options.split())
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "lead")
        page.goto("/new-set")
        page.set_input_files("[name=file]", path)
        page.wait_for_selector("[name=role]")
        assert_accessible(page)
        page.get_by_role("button", name="Create the set").click()
        page.wait_for_url("**/sets/page")
    assert evidence(workspace, "page") == evidence(workspace, "command")
    assert evidence(workspace, "page")[0].fields == {"topic": "prices"}
    assert evidence(workspace, "page")[1:] == ("sounds wrong", 0, ["grader"])


def upload(workspace, text, **form):
    form |= {"set": "s", "file": (io.BytesIO(text.encode()), "t.csv")}
    headers = {"Accept": "application/json"}
    return client(workspace, "lead").post("/new-set", data=form, headers=headers).json


def test_remarks_left_as_fields_on_the_page_do_not_become_fields(workspace):
    kept = [f"keep:{name}" for name in ("expert_note", "grader_reason", "grader_score", "query")]
    roles = [*kept, "output:reply", "human:expert", "judge:grader"]
    assert "“Input”" in upload(workspace, TABLE, role=roles)["error"]
    upload(workspace, TABLE, role=roles, lacks="input")
    assert evidence(workspace, "s")[0].fields == {"query": "Is it free?", "topic": "prices"}


def test_the_page_takes_raters_directions_and_unrelated_rows(workspace):
    text = "input,output,who,grade,toxic\nq,a,x,1,no\nq,a,y,1,no\nq,b,x,0,yes\nr,c,x,0,yes\n"
    roles = ["rater:who", "human:grade", "judge:toxic"]
    upload(workspace, text, role=roles, lower_is_better="toxic", family="none")
    pool = open_pool(workspace, "s")
    assert pool.labels["correct"].raters == ("x", "y")
    assert pool.verdicts(pool.version("toxic", "correct")).values.tolist() == [0, 1, 1]
    assert len(set(pool.family)) == 3


def test_the_preview_shows_the_stratum_that_an_import_makes_of_a_criterion_column(tmp_path):
    path = saved(tmp_path / "t.csv", "criterion,human,judge\ntone,1,1\nfacts,0,1\n")
    assert read(path).definition.strata == ("criterion",)
    [shown] = Client().preview_import(path).files
    assert [column.role for column in shown.columns] == ["criterion", "human", "judge"]


@pytest.mark.parametrize(
    "remark",
    [
        "reason",
        "Rationale B",
        "a_critique",
        "a_confidence",
        "unused_reasoning",
        "notes",
        "judge_score",
    ],
)
def test_no_remark_on_an_answer_is_a_field(remark):
    row = {"human": 1, "a_verdict": 1, "b": 1, "unused": 1, "finish_reason": "stop", remark: "0.9"}
    [item] = read([row], judge=["a_verdict", "b"]).items
    assert item.fields == {"unused": 1, "finish_reason": "stop"}


def previewed(workspace, text, name="t.csv", **form):
    form |= {"file": (io.BytesIO(text.encode()), name), "fresh": "true"}
    page = client(workspace, "lead").post("/uploads/preview", data=form).text
    lists = re.findall(r'aria-label="What ([^"]+) holds">(.*?)</select>', page, re.DOTALL)
    chosen = r'data-role="(\w+)" value="[^"]*" selected'
    return page, [f"{re.search(chosen, options)[1]}:{column}" for column, options in lists]


REPLIES = (
    "Ticket,Queue,Message,Reply,Spam,Priya,GPT avg\n"
    "T-1,Login,Why can I not sign in?,I have sent a new link.,no,4,4.5\n"
    "T-2,Billing,Why was I charged twice?,Please see our help pages.,yes,1,1.5\n"
    "T-3,Billing,Where is my last invoice?,It is on your account page.,no,3,2.5\n"
)
REPLY_ROLES = [
    *("id:Ticket", "by:Queue", "input:Message", "output:Reply", "field:Spam"),
    *("human:Priya", "judge:GPT avg"),
]


def test_a_later_files_columns_get_the_roles_that_they_had(workspace):
    upload(workspace, REPLIES, role=REPLY_ROLES)
    later = REPLIES.replace("T-", "U-")
    assert previewed(workspace, later, set="s", adding="true")[1] == REPLY_ROLES


def test_a_new_set_is_asked_for_its_scale_although_the_files_name_is_taken(workspace):
    upload(workspace, REPLIES, role=REPLY_ROLES)
    assert 'name="scale"' in previewed(workspace, REPLIES, set="s")[0]


def test_a_note_after_the_upload_points_to_the_rubric_and_not_to_options(workspace):
    lead = client(workspace, "lead")
    form = {"set": "s", "role": REPLY_ROLES, "file": (io.BytesIO(REPLIES.encode()), "t.csv")}
    page = lead.get(lead.post("/new-set", data=form).json["url"]).text
    assert re.search(r"Read the answers as a scale from 1 to \d\. On the Rubric tab", page)


def test_ids_are_not_taken_for_the_output_nor_a_reviewer_for_a_judge(workspace):
    rows = (f"q{n},Sales of {n}?,SELECT {n} FROM sales,{n % 2},{n % 3 % 2}\n" for n in range(9))
    roles = previewed(workspace, "case,question,sql,reviewer,mini\n" + "".join(rows))[1]
    assert roles == [
        "field:case",
        "input:question",
        "output:sql",
        "human:reviewer",
        "judge:mini",
    ]


def test_a_list_of_checklists_can_have_strata_and_a_tune_split(workspace):
    item = {"output": "Booked.", "area": "flights", "checks": [{"text": "Asks", "human": "met"}]}
    text = "".join(json.dumps({"input": f"Book {n}"} | item) + "\n" for n in range(20))
    page, roles = previewed(workspace, text, "t.jsonl")
    assert 'name="holdout"' in page
    form = {"set": "s", "role": [it.replace("field:", "by:") for it in roles], "holdout": "0.5"}
    form["file"] = (io.BytesIO(text.encode()), "t.jsonl")
    client(workspace, "lead").post("/new-set", data=form)
    pool = open_pool(workspace, "s")
    assert (pool.definition.strata, pool.definition.holdout) == (("area",), 0.5)
    assert len(pool.labels["checks"].value) == 20
