"""A set reads tomorrow's table as it read today's, and asks where the table has changed."""

import json

import pytest

from judgeops import Client
from judgeops.errors import InputError
from judgeops.sets.opening import open_pool
from tests.support.files import csv_text, saved
from tests.support.web import serving, token

HEADER = ["Case", "Desk", "Asked", "Said", "QA", "risk", "risk_reason", "Channel"]
OPTIONS = {
    "id": "Case",
    "by": "Desk",
    "input": "Asked",
    "output": "Said",
    "human": "QA",
    "judge": "risk",
    "map": {"ship": "pass", "redo": "fail"},
    "threshold": 30,
    "lower_is_better": "risk",
}
PASS, FAIL = 0, 1


@pytest.fixture
def team(workspace):
    with Client() as opened:
        yield opened


@pytest.fixture
def day(tmp_path):
    """A day's four cases. QA ships the first two, and their risks are 10, 45, 20 and 90."""

    def write(number, *, rename=None, risks=(10, 45, 20, 90), without=()):
        header = [(rename or {}).get(name, name) for name in HEADER]
        rows = [
            [
                f"{number}-{n}",
                ("cards", "loans")[n % 2],
                f"Where is my statement number {number}{n}?",
                f"Statement {number}{n} is in the post to you today.",
                "ship" if n < 2 else "redo",
                risk,
                f"because {n}",
                "chat",
            ]
            for n, risk in enumerate(risks)
        ]
        kept = [at for at, name in enumerate(HEADER) if name not in without]
        text = csv_text([[row[at] for at in kept] for row in (header, *rows)])
        return saved(tmp_path / f"day{number}.csv", text)

    return write


def verdicts(workspace, judge="risk", name="desk"):
    pool = open_pool(workspace, name)
    return pool.verdicts(pool.version(judge, "correct")).values.tolist()


def last_item(workspace):
    pool = open_pool(workspace, "desk")
    return pool.items([pool.size - 1])[0]


def refusal(team, path, **options):
    with pytest.raises(InputError) as raised:
        team.import_files(path, set="desk", **options)
    return raised.value


def test_tomorrows_file_needs_no_options(any_workspace, day):
    with Client() as team:
        team.import_files(day(1), set="desk", **OPTIONS)
        imported = team.import_files(day(2), set="desk")
    assert imported.added == {"items": 4, "labels": 4, "verdicts": 4}
    item = last_item(any_workspace)
    assert (item.id, item.input) == ("2-3", "Where is my statement number 23?")
    assert item.fields == {"Desk": "loans", "Channel": "chat"}
    assert verdicts(any_workspace) == [PASS, FAIL, PASS, FAIL] * 2
    labels = open_pool(any_workspace, "desk").labels["correct"]
    assert labels.reference.tolist() == [PASS, PASS, FAIL, FAIL] * 2


def test_outputs_alone_get_their_texts(workspace, team, day, tmp_path):
    team.import_files(day(1), set="desk", **OPTIONS)
    row = {"Case": "9", "Desk": "cards", "Asked": "Is it late?", "Said": "Yes."}
    team.import_files(saved(tmp_path / "tomorrow.jsonl", json.dumps(row)), set="desk")
    item = last_item(workspace)
    assert (item.id, item.input, item.output) == ("9", "Is it late?", "Yes.")


def test_a_stated_option_holds_from_then_on_although_an_old_file_is_repeated(workspace, team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    team.import_files(day(2), set="desk", skip="Channel")
    assert team.import_files(day(1), set="desk", keep="Channel", **OPTIONS).added == {}
    team.import_files(day(3), set="desk", threshold=50)
    team.import_files(day(4), set="desk")
    assert last_item(workspace).fields == {"Desk": "loans"}
    assert verdicts(workspace)[-4:] == [PASS, PASS, PASS, FAIL]


@pytest.mark.parametrize(
    ("renamed", "remedy"),
    [
        ({"Said": "Reply text"}, {"output": "Reply text"}),
        ({"Case": "Ref"}, {"id": "Ref"}),
        ({"QA": "Checked"}, {"human": ["Checked"]}),
    ],
)
def test_a_renamed_column_is_asked_about_once(workspace, team, day, renamed, remedy):
    team.import_files(day(1), set="desk", **OPTIONS)
    assert refusal(team, day(2, rename=renamed)).remedies[0].options == remedy
    assert open_pool(workspace, "desk").size == 4
    team.import_files(day(2, rename=renamed), set="desk", **remedy)
    imported = team.import_files(day(3, rename=renamed), set="desk")
    assert imported.added == {"items": 4, "labels": 4, "verdicts": 4}
    item = last_item(workspace)
    assert (item.id, item.output) == ("3-3", "Statement 33 is in the post to you today.")


def test_a_threshold_is_not_applied_to_scores_on_another_scale(workspace, team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    shares = day(2, risks=(0.1, 0.45, 0.2, 0.9))
    assert "runs from 0.1 to 0.9" in refusal(team, shares).problem
    team.import_files(shares, set="desk", threshold={"risk": 0.3})
    assert verdicts(workspace)[-4:] == [PASS, FAIL, PASS, FAIL]


def test_a_raters_new_word_makes_no_new_version_of_the_judge(workspace, team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    path = day(2)
    saved(path, path.read_text().replace("redo", "scrap"))
    team.import_files(path, set="desk", map={"scrap": "fail"})
    team.import_files(day(3), set="desk")
    assert verdicts(workspace) == [PASS, FAIL, PASS, FAIL] * 3


def test_a_judges_new_word_makes_a_new_version(workspace, team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    team.import_files(day(2, risks=(10, 45, 20, "**dire**")), set="desk", map={"dire": "fail"})
    assert len(open_pool(workspace, "desk").stored_versions) == 2


def test_answers_alone_join_stored_items_and_add_none(team, day):
    answers = ("QA", "risk", "risk_reason")
    parts = {role: OPTIONS[role] for role in ("id", "by", "input", "output")}
    team.import_files(day(1), set="desk", **OPTIONS)
    team.import_files(day(2, without=answers), set="desk", **parts)
    texts = ("Desk", "Asked", "Said", "Channel")
    assert team.import_files(day(2, without=texts), set="desk").added == {
        "labels": 4,
        "verdicts": 4,
    }
    assert "no item '3-0'" in refusal(team, day(3, without=texts)).problem


def test_a_renamed_judge_goes_on_getting_its_column(workspace, team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    team.rename("desk", judge="risk", to="harm")
    team.import_files(day(2), set="desk")
    team.rename("desk", judge="harm", to="safety")
    team.rename("desk", to="bank")
    team.import_files(day(3), set="bank")
    assert list(open_pool(workspace, "bank").definition.judges) == ["safety"]
    assert verdicts(workspace, "safety", "bank") == [PASS, FAIL, PASS, FAIL] * 3


@pytest.mark.parametrize("column", ["risk", "judge"])
@pytest.mark.parametrize("name", [None, "harm"])
def test_a_deleted_judge_does_not_come_back_nor_become_a_field(workspace, team, day, column, name):
    rename = {"risk": column, "risk_reason": f"{column}_reason"}
    options = OPTIONS | {"judge": column, "lower_is_better": column}
    team.import_files(day(1, rename=rename), set="desk", **options)
    if name:
        team.rename("desk", judge=column, to=name)
    team.delete_judge("desk", judge=name or column)
    for number in (2, 3):
        imported = team.import_files(day(number, rename=rename), set="desk")
        assert imported.added == {"items": 4, "labels": 4}
        assert last_item(workspace).fields == {"Desk": "loans", "Channel": "chat"}
    assert open_pool(workspace, "desk").definition.judges == {}


def test_a_judge_that_takes_a_deleted_ones_name_does_not_get_its_column(team, day, tmp_path):
    team.import_files(day(1), set="desk", **OPTIONS)
    other = saved(tmp_path / "other.csv", "item_id,judge,verdict\n1-0,second,pass\n")
    team.import_files(other, set="desk")
    team.delete_judge("desk", judge="risk")
    team.rename("desk", judge="second", to="risk")
    assert team.import_files(day(2), set="desk").added == {"items": 4, "labels": 4}


def test_naming_a_deleted_judges_column_adds_a_judge_anew(workspace, team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    team.delete_judge("desk", judge="risk")
    team.import_files(day(1), set="desk", judge="risk", threshold=50, lower_is_better="risk")
    team.import_files(day(2), set="desk")
    assert verdicts(workspace) == [PASS, PASS, PASS, FAIL] * 2


def test_a_developers_mapping_does_not_change_how_a_leads_file_is_read(workspace, team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    with serving(workspace) as url, Client(url, token(workspace, "developer")) as developer:
        developer.import_files(day(2), set="desk", keep="QA")
    assert team.import_files(day(3), set="desk").added["labels"] == 4
    assert "QA" not in last_item(workspace).fields


def test_a_copy_made_from_an_export_remembers_too(workspace, team, day, tmp_path):
    team.import_files(day(1), set="desk", **OPTIONS)
    team.export("desk", tmp_path / "export")
    team.import_files(tmp_path / "export", set="copy")
    team.import_files(day(2), set="copy")
    assert verdicts(workspace, name="copy") == [PASS, FAIL, PASS, FAIL] * 2


def test_a_later_import_can_add_strata(workspace, team, day):
    team.import_files(day(1), set="desk", **OPTIONS | {"by": ()})
    assert team.preview_import(day(2), set="desk", by="Desk").strata == ["Desk"]
    assert open_pool(workspace, "desk").definition.strata == ()
    team.import_files(day(2), set="desk", by="Desk")
    assert open_pool(workspace, "desk").definition.strata == ("Desk",)


def undo(team, source):
    [number] = [it.number for it in team.list_imports("desk").imports if it.source == source]
    assert team.undo_import("desk", number=number).done


def test_an_undone_imports_mapping_goes_with_it(any_workspace, day):
    with Client() as team:
        team.import_files(day(1), set="desk", **OPTIONS)
        team.import_files(day(2), set="desk", input="Said", output="Asked", threshold=95)
        undo(team, "day2.csv")
        team.import_files(day(3), set="desk")
    assert last_item(any_workspace).input == "Where is my statement number 33?"
    assert verdicts(any_workspace) == [PASS, FAIL, PASS, FAIL] * 2


def test_a_mapping_stays_while_an_import_that_used_it_does(workspace, team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    team.import_files(day(2), set="desk")
    undo(team, "day1.csv")
    team.import_files(day(3), set="desk")
    assert last_item(workspace).id == "3-3"
    assert verdicts(workspace) == [PASS, FAIL, PASS, FAIL] * 2


def test_a_set_that_was_undone_leaves_no_mapping(team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    undo(team, "day1.csv")
    assert team.preview_import(day(2), set="desk").files[0].options == {}


def test_an_import_that_added_a_stratum_can_be_undone(workspace, team, day):
    team.import_files(day(1, without=["Desk"]), set="desk", **OPTIONS | {"by": ()})
    team.import_files(day(2), set="desk", by="Desk")
    undo(team, "day2.csv")
    assert open_pool(workspace, "desk").definition.strata == ()
    assert team.import_files(day(3, without=["Desk"]), set="desk").added["items"] == 4


def test_an_empty_cell_does_not_replace_a_stored_verdict(workspace, team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    assert team.import_files(day(1, risks=("", "", "", "")), set="desk").added == {}
    assert verdicts(workspace) == [PASS, FAIL, PASS, FAIL]


def test_a_day_of_low_scores_keeps_the_threshold_and_the_version(workspace, team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    for number in (2, 3):
        team.import_files(day(number, risks=(1, 1)), set="desk")
    assert verdicts(workspace) == [PASS, FAIL, PASS, FAIL] + [PASS] * 4


def test_a_new_raters_column_does_not_become_a_field(team, day, tmp_path):
    team.import_files(day(1), set="desk", **OPTIONS)
    header, *rows = day(2).read_text().splitlines()
    text = "\n".join([f"{header},Second", *(f"{row},redo" for row in rows)])
    path = saved(tmp_path / "more.csv", text)
    assert refusal(team, path).remedies[0].options == {"human": ["Second"]}
    assert team.import_files(path, set="desk", human="Second").added["labels"] == 8


def test_labels_cannot_be_imported_again_as_a_judges_verdicts(team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    assert "its own answers" in str(refusal(team, day(1), judge="QA"))


def test_a_new_name_among_people_and_judges_is_asked_about(workspace, team, tmp_path):
    def ratings(*rows):
        lines = [f"{n},Reply {n},{who},{said}" for n, who, said in rows]
        return saved(tmp_path / "rows.csv", "\n".join(["id,output,who,said", *lines]))

    first = ratings((1, "a", "pass"), (1, "bot", "fail"))
    team.import_files(first, set="desk", rater="who", human="said", judge="bot")
    later = ratings((1, "b", "pass"), (2, "a", "pass"), (2, "bot", "pass"), (2, "bot2", "fail"))
    assert refusal(team, later).remedies[1].options == {"judge": ["bot2"]}
    team.import_files(
        later, set="desk", **refusal(team, later, judge="bot2").remedies[-1].options, judge="bot2"
    )
    assert open_pool(workspace, "desk").labels["correct"].raters == ("a", "b")
    assert verdicts(workspace, "bot") == [FAIL, PASS]


def test_a_change_of_scale_at_the_end_of_a_long_file_is_noticed(team, day):
    team.import_files(day(1), set="desk", **OPTIONS)
    risks = [10 + n / 100 for n in range(2100)]
    assert "from 10 to 900" in str(refusal(team, day(2, risks=[*risks, 900])))


def test_a_skipped_column_is_not_stored_under_a_new_name(team, day):
    team.import_files(day(1), set="desk", skip="Channel", **OPTIONS)
    renamed = day(2, rename={"Channel": "Contact"})
    assert refusal(team, renamed).remedies[0].options == {"skip": ["Contact"]}
