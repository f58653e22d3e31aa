"""Until the first try, a lead can give a random part of the holdout to tune."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
from sqlmodel import select

import judgeops
from judgeops.access import OPERATOR
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import RoundOrder
from judgeops.errors import ForbiddenError, InputError
from judgeops.labelling.queue import refresh_queues
from judgeops.model.records import Contents, Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.tables.labelling import QueueRow
from tests.support.files import saved
from tests.support.sets import contents
from tests.support.web import client, csrf_token, serving, token


def answers(size):
    """Three answers to each question. The judge passes a fifth of the bad ones."""
    draw = random.Random(3)
    for n in range(size):
        good = draw.random() < 0.6
        yield n, good, (draw.random() > 0.1 if good else draw.random() < 0.2)


def table(tmp_path, size=300, labelled=True):
    rows = (
        f"i{n},Question {n // 3}?,Answer {n},{int(passed)}" + f",{int(good)}" * labelled
        for n, good, passed in answers(size)
    )
    header = "id,input,output,judge" + ",human" * labelled
    return saved(tmp_path / "qa.csv", "\n".join([header, *rows]))


def test_the_set_becomes_what_an_import_with_that_share_gives(any_workspace, cli, tmp_path):
    cli("import", table(tmp_path))
    cli("import", table(tmp_path), "--set", "twin", "--holdout", 0.6)
    assert "--yes" in cli("holdout", "reduce", "qa", "--share", 0.6).stderr
    assert open_pool(any_workspace, "qa").holdout.all()
    shown = cli("holdout", "reduce", "qa", "--share", 0.6, "--yes").stdout
    pool, twin = open_pool(any_workspace, "qa"), open_pool(any_workspace, "twin")
    assert pool.holdout.tolist() == twin.holdout.tolist()
    assert np.ptp(pool.holdout.reshape(-1, 3) * 1, axis=1).max() == 0
    assert f"Tune gains {(~twin.holdout).sum()} items" in shown
    for split in ("tune", "holdout"):
        ours, theirs = (
            json.loads(cli("report", name, "--split", split, "--json").stdout)["results"]
            for name in ("qa", "twin")
        )
        assert ours == theirs
    assert "Reduce the holdout" in cli("changes", "qa").stdout


def test_an_export_keeps_the_new_share(workspace, cli, tmp_path):
    cli("import", table(tmp_path))
    cli("holdout", "reduce", "qa", "--yes")
    cli("export", "qa", tmp_path / "out")
    cli("import", tmp_path / "out", "--set", "copy")
    held = open_pool(workspace, "copy").holdout
    assert held.tolist() == open_pool(workspace, "qa").holdout.tolist()
    assert 0 < held.sum() < 300


def test_a_folder_that_states_the_earlier_share_still_imports(workspace, cli, tmp_path):
    cli("import", table(tmp_path))
    cli("export", "qa", tmp_path / "out")
    cli("holdout", "reduce", "qa", "--yes")
    held = open_pool(workspace, "qa").holdout.tolist()
    notes = judgeops.Client().import_files(tmp_path / "out").notes
    assert "The holdout was reduced from a share of 1, and stays at 0.7." in notes
    assert open_pool(workspace, "qa").holdout.tolist() == held
    settings = tmp_path / "out" / "set.toml"
    settings.write_text(settings.read_text().replace("holdout = 1.0", "holdout = 0.9"))
    with pytest.raises(InputError, match=r"cannot become 0\.9"):
        judgeops.Client().import_files(tmp_path / "out")


@pytest.mark.parametrize("share", [0.7, 0.9, 0, 1e-9])
def test_tune_never_goes_back_and_a_holdout_remains(workspace, tmp_path, share):
    judgeops.Client().import_files(table(tmp_path), holdout=0.7)
    with pytest.raises(InputError, match="share"):
        judgeops.Client().reduce_holdout("qa", share=share)
    assert stored_set(workspace, "qa").definition.holdout == 0.7


@pytest.mark.parametrize("look", ["report", "check"])
def test_it_is_refused_after_a_try_even_with_an_earlier_preview(cli, tmp_path, look):
    team = judgeops.Client()
    team.import_files(table(tmp_path))
    stamp = team.reduce_holdout("qa", preview=True).stamp
    cli(look, "qa")
    with pytest.raises(InputError, match="has been tried, with 'judge'"):
        team.reduce_holdout("qa", stamp=stamp)
    assert "--holdout 0.7" in " ".join(cli("judge", "improve", "qa").stdout.split())


def test_it_is_refused_after_a_round_that_an_evaluation_judge_guided(workspace):
    import_contents(workspace, OPERATOR, replace(contents(90), labels=()))
    order = RoundOrder(labels=20, judge="sealed", split="holdout")
    draw_round(workspace, OPERATOR, "tickets", order)
    with pytest.raises(InputError, match="evaluation judge"):
        judgeops.Client().reduce_holdout("tickets", share=0.5)


def test_a_developer_may_not(workspace, tmp_path):
    judgeops.Client().import_files(table(tmp_path))
    with serving(workspace) as url, pytest.raises(ForbiddenError):
        judgeops.Client(url, token(workspace, "developer")).reduce_holdout("qa")


def test_a_round_drawn_before_keeps_its_weights_on_both_sides(workspace, tmp_path):
    team = judgeops.Client()
    team.import_files(table(tmp_path, 1500, labelled=False))
    draw_round(workspace, OPERATOR, "qa", RoundOrder(labels=400, split="holdout"))
    refresh_queues(workspace)
    assert "Open rounds have drawn" in " ".join(team.reduce_holdout("qa", share=0.5).effects)
    pool = open_pool(workspace, "qa")
    refresh_queues(workspace)
    with workspace.db.read() as session:
        queued = {row.position: row.holdout for row in session.exec(select(QueueRow))}
    [round_] = pool.rounds
    assert queued == {at: pool.holdout[at] for at in round_.drawn}

    _, good, passed = map(np.array, zip(*answers(1500), strict=True))
    labels = [Label(f"i{n}", "correct", "r", "pass" if good[n] else "fail") for n in round_.drawn]
    import_contents(workspace, OPERATOR, Contents(pool.definition, labels=labels, declared=False))
    for split in ("tune", "holdout"):
        inside = pool.within(split)
        drawn = round_.drawn[inside[round_.drawn]]
        cells = round_.cells[drawn]
        weight = np.bincount(round_.cells[inside])[cells] / np.bincount(cells)[cells]
        expected = np.average(passed[drawn], weights=weight * ~good[drawn])
        [row] = judgeops.calibrate("qa", split=split).results
        assert row.false_pass.value == pytest.approx(expected, abs=1e-6)


def test_a_set_without_tune_leads_there(workspace, cli, tmp_path):
    assert "judgeops holdout reduce qa" in cli("import", table(tmp_path)).stdout
    for command in ("improve", "errors"):
        said = " ".join(cli("judge", command, "qa").stdout.split())
        assert "holdout reduce qa --share 0.7" in said
    lead = client(workspace, "lead")
    for path in ("/sets/qa", "/sets/qa/data"):
        assert "/sets/qa/data/holdout" in lead.get(path).text
    page = lead.get("/sets/qa/data/holdout?share=0,5").text
    stamp = page.partition('name="stamp" value="')[2].partition('"')[0]
    form = {"stamp": stamp, "csrf_token": csrf_token(page)}
    for _click in range(2):
        assert lead.post("/sets/qa/data/holdout?share=0,5", data=form).status_code == 303
    assert stored_set(workspace, "qa").definition.holdout == 0.5
    shown = lead.post("/sets/qa/reveal", data={"split": "all", "spend_try": "true"})
    assert "split=all" in shown.location
