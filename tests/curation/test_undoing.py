"""After an undo, a set is what it would be had the import never happened."""

import json
import random
import signal
import subprocess
import sys
from dataclasses import asdict, replace

import pytest

import judgeops
from judgeops.access import OPERATOR, Actor
from judgeops.curation.results import ChangeRequest
from judgeops.curation.undoing import undo_import
from judgeops.errors import (
    ForbiddenError,
    InputError,
    NotFoundError,
    UnavailableError,
)
from judgeops.holdout.exporting import exported
from judgeops.model.definition import Judge
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import edit_definition, import_contents
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.imports import import_state
from tests.support import checklists
from tests.support.files import saved
from tests.support.sets import contents, definition


def undo(workspace, number=None, name="tickets", **request):
    return undo_import(workspace, OPERATOR, name, number, ChangeRequest(**request))


def told(change):
    return " ".join(change.effects)


def everything(workspace, name):
    """A set's records and arrays, without its name and the times."""
    pool = open_pool(workspace, name)
    with exported(workspace, OPERATOR, name) as stored:
        records = {
            "definition": stored.definition.model_dump(exclude={"name"}),
            "items": list(stored.items),
            "labels": [asdict(replace(it, time=None)) for it in stored.labels],
            "verdicts": [asdict(replace(it, time=None)) for it in stored.verdicts],
            "arrivals": stored.arrivals,
        }
    judged = [(judge, name) for judge in pool.definition.judges for name in pool.labels]
    return records | {
        "fields": {name: list(map(pool.field(name).names.__getitem__, pool.field(name).codes))
                   for name in pool.field_names},
        "holdout": pool.holdout.tolist(),
        "families": pool.family.tolist(),
        "references": {name: labels.reference.tolist() for name, labels in pool.labels.items()},
        "versions": {
            key: [(it.id, pool.verdicts(it).values.tolist()) for it in pool.versions_of(*key)]
            for key in judged
        },
    }  # fmt: skip


def figures(name):
    results = judgeops.Client().report(name, split="all").to_dict()["results"]
    return {(row["judge"], row["criterion"], str(row["stratum"])): row for row in results}


def random_import(seed, step):
    """A function that gives one import's contents, to a set that began with `contents(40)`."""

    def make():
        draw = random.Random(f"{seed} {step}")
        new = [
            # Some share their input with an earlier import's items, and so take their split.
            Item(f"s{step}-{n}", f"question {draw.randrange(90)}", f"reply {step} {n}",
                 fields={"topic": draw.choice("abc"), **draw.choice([{}, {f"extra{step % 2}": n}])})
            for n in range(draw.choice([0, 12, 25]))
        ]  # fmt: skip
        old = draw.sample(range(40), draw.choice([0, 8]))
        ids = [item.id for item in new] + [f"i{n}" for n in old]
        gaining = [Item(f"i{n}", fields={f"late{step}": "x"}) for n in old[: draw.choice([0, 3])]]
        criterion = draw.choice(["correct", "correct", "polite"])
        judge, tag = draw.choice([("cheap", None), ("cheap", f"v{step}"), ("other", None)])

        def answer():
            return draw.choice(["pass", "fail"])

        rater, note = draw.choice(["rater-1", "rater-2"]), f"step {step}"
        labels = [Label(key, criterion, rater, answer(), note=note) for key in ids]
        verdicts = [
            Verdict(key, criterion, judge, answer(), rationale=note, version=tag) for key in ids
        ]
        changes = {"criteria": {criterion: {"question": "Is it right?"}}, "judges": {}}
        return Contents(
            definition(**changes),
            items=[*new, *gaining, Item(f"last{step}", "bye", f"{step}", fields={"topic": "a"})],
            labels=labels if draw.random() < 0.7 else [],
            verdicts=[*verdicts, Verdict(f"last{step}", criterion, judge, "pass", version=tag)],
            declared=False,
        )

    return make


@pytest.mark.parametrize("seed", range(6))
def test_any_undo_leaves_what_the_other_imports_give(any_workspace, monkeypatch, seed):
    workspace, draw = any_workspace, random.Random(seed)
    for module in ("pools", "staging.duplicates"):
        monkeypatch.setattr(f"judgeops.store.{module}.LAG", 10)
    imports = {step: random_import(seed, step) for step in range(2, 6)}

    def build(name, makers):
        for make in (lambda: contents(40), *makers):
            import_contents(workspace, OPERATOR, make(), name=name)

    build("tickets", imports.values())
    standing, undone = dict(imports), []
    for step in draw.sample(sorted(imports), 2):
        everything(workspace, "tickets")  # fills the caches, as a running server's are
        undo(workspace, step)
        undone.append(standing.pop(step))
        build(f"twin{step}", standing.values())
        assert everything(workspace, "tickets") == everything(workspace, f"twin{step}")
    assert figures("tickets") == figures(f"twin{step}")

    for name in ("tickets", f"twin{step}"):
        for make in undone:
            import_contents(workspace, OPERATOR, make(), name=name)
    assert everything(workspace, "tickets") == everything(workspace, f"twin{step}")


def test_undoing_the_only_import_frees_the_name_for_a_corrected_file(any_workspace, cli, tmp_path):
    def table(header):
        rows = (f"r{n},Why {n}?,Because {n},{n % 2},{n % 3 > 0:d}" for n in range(60))
        return saved(tmp_path / "chats.csv", "\n".join([header, *rows]))

    cli("import", table("id,output,input,judge,human"))
    assert "chats.csv" in cli("imports", "chats").stdout
    assert "--yes" in cli("undo", "chats").stderr
    assert "It made the set, with 60 items, 60 labels and 60 verdicts" in " ".join(
        cli("undo", "chats", "--yes").stdout.split()
    )
    with pytest.raises(NotFoundError):
        open_pool(any_workspace, "chats")
    cli("import", table("id,input,output,human,judge"), "--holdout", 0.5)
    cli("import", table("id,input,output,human,judge"), "--holdout", 0.5, "--set", "twin")
    assert everything(any_workspace, "chats") == everything(any_workspace, "twin")
    assert [
        it["number"] for it in json.loads(cli("imports", "chats", "--json").stdout)["imports"]
    ] == [2]
    assert "Undo import 1" in cli("changes", "chats").stdout


def test_the_first_import_can_go_before_later_ones(workspace):
    import_contents(workspace, OPERATOR, contents(20))
    import_contents(workspace, OPERATOR, contents(30, start=100))
    import_contents(workspace, OPERATOR, contents(30, start=100), name="twin")
    undo(workspace, 1)
    assert everything(workspace, "tickets") == everything(workspace, "twin")
    undo(workspace)
    with pytest.raises(NotFoundError):
        stored_set(workspace, "tickets")


def test_an_import_that_later_ones_build_on_names_them(workspace):
    import_contents(workspace, OPERATOR, contents(10))
    import_contents(workspace, OPERATOR, contents(10, start=10))
    import_contents(workspace, OPERATOR, contents(10, start=15))  # repeats five of its items
    with pytest.raises(InputError, match="First undo 3"):
        undo(workspace, 2)
    assert open_pool(workspace, "tickets").size == 25
    with pytest.raises(NotFoundError, match="no import 9"):
        undo(workspace, 9)
    with pytest.raises(ForbiddenError):
        undo_import(workspace, Actor("dev", "developer"), "tickets", None, ChangeRequest())


def test_settings_go_back_unless_they_were_edited_since(workspace):
    import_contents(workspace, OPERATOR, contents(10))
    before = stored_set(workspace, "tickets").definition
    judges = {"cheap": {"model": "b"}, "new": {}, "kept": {}}
    criteria = {"correct": {"question": "Is it wrong?"}}
    stated = definition(
        description="wrong", judges=judges, criteria=criteria, limits={"kappa": 0.1}
    )
    import_contents(workspace, OPERATOR, Contents(stated))
    assert (open_pool(workspace, "tickets").labels["correct"].reference < 0).all()

    def edited(known):
        judges = known.judges | {"kept": Judge(model="c")}
        return known.model_copy(update={"description": "mine", "judges": judges})

    edit_definition(workspace, OPERATOR, "tickets", edited)
    assert "`description` has been edited since" in told(undo(workspace))
    assert stored_set(workspace, "tickets").definition == edited(before)
    assert (open_pool(workspace, "tickets").labels["correct"].reference >= 0).all()


def test_a_readers_state_goes_back_with_its_import(workspace):
    def pull(cursor, size):
        import_contents(workspace, OPERATOR, contents(size), state={"pull": cursor})

    def cursor():
        with workspace.db.read() as session:
            return import_state(session, stored_set(workspace, "tickets").id, "pull")

    for position, size in enumerate([5, 5, 9, 9, 9]):
        pull(position, size)
    assert cursor() == 4
    assert len(judgeops.Client().list_imports("tickets").imports) == 2
    undo(workspace)
    assert (cursor(), open_pool(workspace, "tickets").size) == (1, 5)


def test_checklists_get_their_earlier_checks_back(workspace, tmp_path):
    def store(*items):
        checklists.store(workspace, tmp_path, list(items))

    item = checklists.item
    store(item(0, ["Greets", "Is short"]), item(1, ["Cites", "Is kind"]))
    (name,) = (it.name for it in judgeops.Client().list_sets().sets)
    first = everything(workspace, name)
    store(item(0, ["Greets", "Signs off"]), item(2, ["Rhymes", "Scans"]))
    store(item(3, ["Adds up", "Has units", "Is neat"]))
    last = everything(workspace, name)["items"][-3:]
    undo(workspace, 2, name)
    assert everything(workspace, name)["items"] == [*first["items"], *last]
    undo(workspace, None, name)
    assert everything(workspace, name) == first


def test_a_pool_from_before_an_undo_never_reads_other_items(workspace):
    for start in (0, 10, 20):
        import_contents(workspace, OPERATOR, contents(10, start=start))
    pool = open_pool(workspace, "tickets")
    undo(workspace, 2)
    with pytest.raises(UnavailableError, match="undone"):
        list(pool.items([12]))


KILLED = """
import os, signal, judgeops
from judgeops.store.undoing import rows
rows._update_set = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
judgeops.Client().undo_import("tickets", number=2)
"""


def test_a_killed_undo_changes_nothing(any_workspace):
    for start in (0, 10, 20):
        import_contents(any_workspace, OPERATOR, contents(10, start=start))
    before = everything(any_workspace, "tickets")
    assert subprocess.run([sys.executable, "-c", KILLED], check=False).returncode == -signal.SIGKILL
    assert everything(any_workspace, "tickets") == before
    assert not judgeops.Client().list_changes().changes
    undo(any_workspace, 2)
    assert open_pool(any_workspace, "tickets").size == 20
