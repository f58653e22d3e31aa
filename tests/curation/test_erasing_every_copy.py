"""After every feature that copies text has been used, an erased text or name is nowhere."""

import re

import pytest
from sqlalchemy import Boolean, DateTime, Float, Integer

from judgeops import Client
from judgeops.access import OPERATOR
from judgeops.assisted.blocks import begin_block
from judgeops.backup import back_up
from judgeops.errors import InputError
from judgeops.sets.opening import open_pool
from judgeops.store import pools
from judgeops.store.erasure.columns import COLUMNS
from judgeops.store.tables import all_tables
from tests.support.erasure import files_with, postgres_files_with, tables_with
from tests.support.every_scale import write_lines, write_table
from tests.support.judge_server import JudgeServer, Raw, Say
from tests.support.rating import FAIL, PASS, Rater, number_in
from tests.support.web import spawn_server, token

SIZE, PERSON = 120, "Wilhelmina Oyelaran"


def secret(n):
    """A word that only the item `n` has."""
    return f"zq{n:03}xv"


def item(n):
    word = secret(n)
    return {
        "id": f"i{n}",
        "input": f"question {n} from {word}, who lives at {n} {word} Road",
        "output": f"{'right' if n % 3 else 'wrong'} answer for {word}, of {n} {word} Road",
        "reference": f"Tell {word}.",
        "family": word,
        "context": f"The file of {word}",
        "customer": word,
        "topic": "ab"[n % 2],
    }


def reply(request):
    """Judges quote what they read. `hasty` errs, and some of its replies cannot be read."""
    if "messages" not in request.body:
        return Raw(200)
    output = re.findall(r"<output-\w+>\n(.*?)\n</output", request.prompt, re.S)[-1]
    n = int(re.search(r"zq(\d+)", output)[1])
    if request.body["model"] == "mumbling":
        return Say(text=f"Who can say about {output}")
    is_wrong = request.body["model"] == "hasty" and n % 4 == 0
    verdict = "pass" if ("right" in output) != is_wrong else "fail"
    return Say(verdict, reason=f"It concerns {secret(n)}. I was shown: {request.part('output')}")


def remark(rater, most=1000):
    for _ in range(most):
        if not (card := rater.take()):
            return
        n = number_in(card.parts[0].content)
        rater.answer(card, PASS if n % 3 else FAIL, note=f"About {secret(n)}", flagged=True)


def write_set(folder):
    folder.mkdir()
    judges = "".join(
        f'[judges.{name}]\nendpoint = "local"\nmodel = "{name}"\n'
        for name in ("hasty", "steady", "mumbling")
    )
    (folder / "set.toml").write_text(
        'name = "tickets"\nstrata = ["topic"]\nholdout = 0.5\n'
        f'[criteria.correct]\nquestion = "Is it right?"\n{judges}'
    )
    write_lines(folder / "items.jsonl", map(item, range(SIZE)))
    labels = [
        {"item_id": f"i{n}", "criterion": "correct", "rater": "bo"}
        | {"label": "pass" if n % 3 else "fail", "note": f"{secret(n)} again"}
        for n in range(SIZE - 12)
    ]
    write_table(folder / "labels.csv", labels)
    return folder


def use_everything(workspace, client, tmp_path):
    """The numbers of the items to erase: one that has every use, and some that raters got."""
    client.import_files(write_set(tmp_path / "set"))
    pool = open_pool(workspace, "tickets")
    n = next(n for n in range(4, SIZE, 4) if not pool.holdout[n] and n % 3 == 0)
    for judge in ("hasty", "steady"):
        client.run_judge("tickets", judge=judge, split="all")
    client.run_judge("tickets", judge="mumbling", split="tune")
    client.draw_round("tickets", labels=12, judge="steady", split="all", overlap=0)
    remark(Rater(workspace, PERSON), most=8)
    ruling = {"value": "fail", "note": f"A precedent on {secret(n)}", "uses": ["precedent"]}
    client.add_ruling("tickets", position=n, **ruling)
    client.pick_item("tickets", item=f"i{n}", use="judge")
    client.save_judge("tickets", "shown", endpoint="local", model="steady", examples=2)
    client.run_judge("tickets", judge="shown", split="tune")
    quoting = f"Fail a reply such as: {item(n)['output']}. Be strict."
    client.save_judge("tickets", "quoting", endpoint="local", model="q", instructions=quoting)
    client.run_judge("tickets", judge="quoting", split="tune")
    client.improve_judge("tickets", judge="hasty", only="examples", max_calls=200)
    cases = [item(it) | {"expected": "fail"} for it in (n, 1)]
    client.probe("tickets", judge="hasty", cases=cases, probes=["cases"])
    stage = {"members": ["hasty", "steady"], "unsure_below": 0.75}
    client.save_judge("tickets", "panel", combination={"stages": [stage]})
    outputs = [item(it) | {"id": f"o{it}"} for it in range(n - 3, n + 9)]
    client.grade("tickets", outputs, judge="panel", anyway=True)
    remark(Rater(workspace, "cy"), most=3)
    client.open_review("tickets", judge="hasty", items=1000)
    begin_block(workspace, Rater(workspace, "di").actor)
    client.take_baseline("tickets", judge="shown")
    client.list_items("tickets", search=secret(n))
    drawn = open_pool(workspace, "tickets").rounds[0].drawn.tolist()
    return [n, drawn[0], drawn[-1]]


def on_disk(workspace, home, word):
    on_server = set() if workspace.db.is_sqlite else postgres_files_with(workspace, word)
    return files_with(home, word) | on_server


@pytest.fixture
def used(any_workspace, home, tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "LAG", 10)
    with JudgeServer(reply) as server, Client() as client:
        server.configure(home, retries=0)
        yield client, server, use_everything(any_workspace, client, tmp_path)


def test_no_copy_is_left_or_comes_back(used, any_workspace, home, tmp_path, spawn):
    (client, server, erased), workspace = used, any_workspace
    first, ids = secret(erased[0]), [f"i{n}" for n in erased]
    assert tables_with(workspace, first) >= {
        *("items.body", "items.fields", "labels.note", "verdicts.extra", "example_changes.note"),
        *("sets.definition", "definition_changes.before", "judge_versions.version"),
        *("prompt_trials.content", "probe_cases.cases", "candidates.items", "grades.answer"),
        *("referred_outputs.body", "drift_baselines.baseline"),
    }
    assert on_disk(workspace, home, first) and on_disk(workspace, home, "Oyelaran")
    client.export("tickets", tmp_path / "older")
    before = client.report("tickets", judge=["steady", "shown"]).to_dict()["results"]
    _, url = spawn_server(spawn)
    with Client(url, token(workspace, "lead")) as remote:
        remote.list_items("tickets")
        effects = " ".join(remote.erase_items("tickets", items=ids).effects)
        assert remote.erase_person(person=PERSON.lower()).done
        assert "shown has such an item among its examples" in effects
        assert "The prompt of quoting quotes it" in effects

        def assert_gone():
            for word in (*map(secret, erased), "Oyelaran"):
                assert not tables_with(workspace, word)
                assert not on_disk(workspace, home, word)

        assert_gone()
        assert tables_with(workspace, secret(1)) >= {"items.body", "probe_cases.cases"}
        after = remote.report("tickets", judge=["steady", "shown"]).to_dict()["results"]
        for old, new in zip(before, after, strict=True):
            assert all(old[key] == new[key] for key in ("version", "false_pass", "kappa"))

        for source in ("set", "older"):
            added = remote.import_files(tmp_path / source, set="tickets").added
            assert not added.keys() & {"items", "labels", "verdicts"}
        remote.import_files(tmp_path / "older", set="copy")
        assert_gone()
        copied = remote.report("copy", judge=["steady", "shown"]).to_dict()["results"]
        assert [it["false_pass"] for it in copied] == [it["false_pass"] for it in after]

    later = tmp_path / "later"
    client.export("tickets", later / "export")
    back_up(workspace, OPERATOR, later / "backup.db")
    assert not any(files_with(later, word) for word in (first, "Oyelaran"))

    server.requests = []
    with pytest.raises(InputError, match="was erased"):
        client.run_judge("tickets", judge="shown", split="all")
    client.save_judge("tickets", "shown", examples=2)
    assert client.run_judge("tickets", judge="shown", split="all").complete
    client.check_drift("tickets", judge="shown")
    client.probe("tickets", judge="hasty", items=3)
    outputs = [item(it) | {"id": f"p{it}"} for it in (erased[0], 1)]
    client.grade("tickets", outputs, judge="steady", anyway=True)
    assert not any(word in it.prompt for it in server.requests for word in (first, "[erased]"))
    for rater in (Rater(workspace, "ed"), Rater(workspace, "di", mode="assisted")):
        begin_block(workspace, rater.actor)
        remark(rater)  # it fails on a card without a question's number
    assert_gone()

    client.delete_set("copy")
    client.delete_set("tickets")
    assert not tables_with(workspace, "zq0") and not on_disk(workspace, home, "zq0")


def test_an_undo_and_a_deleted_judge_leave_nothing_in_the_files(any_workspace, home, tmp_path):
    with Client() as client:
        for start in (0, 10, 20):
            rows = [
                item(n) | {"model": "pass", "model_reason": "Fine, says Grimalkin"}
                for n in range(start, start + 10)
            ]
            write_table(tmp_path / "rows.csv", rows)
            client.import_files(tmp_path / "rows.csv", set="tickets", judge="model")
        client.list_items("tickets", search=secret(15))
        client.undo_import("tickets", number=2)
        assert not on_disk(any_workspace, home, secret(15))
        assert on_disk(any_workspace, home, "Grimalkin")
        client.delete_judge("tickets", judge="model")
        assert not on_disk(any_workspace, home, "Grimalkin")
        assert on_disk(any_workspace, home, secret(25))


def test_every_column_that_can_hold_text_says_how_it_is_erased():
    numbers = Boolean, DateTime, Float, Integer
    holding = {
        f"{table.name}.{column.name}"
        for table in all_tables().sorted_tables
        for column in table.columns
        if not isinstance(getattr(column.type, "impl", column.type), numbers)
    }
    treated = [
        f"{table}.{column}"
        for table, treatments in COLUMNS.items()
        for columns in treatments.values()
        for column in columns.split()
    ]
    assert sorted(treated) == sorted(holding), "Update judgeops/store/erasure/columns.py"
