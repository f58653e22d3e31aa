from datetime import timedelta

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import ForbiddenError
from judgeops.holdout import check as checking
from judgeops.holdout.certificates import current_certificate
from judgeops.holdout.check import certify, check_set, standings
from judgeops.model.identity import now
from judgeops.model.records import Label
from judgeops.sets.importing import edit_definition
from judgeops.sets.opening import open_pool
from tests.support.calibration import DEVELOPER, GOOD, add, answer, rows, store, verdicts_of
from tests.support.web import serving, token


def check(workspace, judge="cheap", **options):
    return check_set(workspace, OPERATOR, "tickets", judge, **options)


@pytest.fixture
def certificate(workspace):
    store(workspace, rows(**GOOD))
    return check(workspace).certificate


def test_fit_is_stored_with_what_it_rests_on(any_workspace):
    store(any_workspace, rows(**GOOD))
    issued, pool = check(any_workspace).certificate, open_pool(any_workspace, "tickets")
    assert issued.expires - issued.issued == timedelta(days=90)
    assert issued.versions == {"correct": pool.version("cheap", "correct").id}
    assert issued.rubrics == {"correct": pool.definition.criteria["correct"].rubric}
    assert (issued.labels, issued.limits[0].threshold) == ({"correct": 300}, 0.2)
    assert check(any_workspace).certificate == issued
    assert current_certificate(any_workspace, "tickets", "cheap") == issued


def reword(workspace):
    def edit(definition):
        criterion = definition.criteria["correct"].model_copy(update={"guidance": "Be strict."})
        return definition.model_copy(update={"criteria": {"correct": criterion}})

    edit_definition(workspace, OPERATOR, "tickets", edit, labels_stand=True)


CHANGES = {
    "a corrected label": lambda ws: add(ws, labels=[Label("i9", "correct", "rater-1", "fail")]),
    "an overruled label": lambda ws: add(
        ws, labels=[Label("i9", "correct", "lead", "fail", "adjudication")]
    ),
    "a retracted label": lambda ws: add(
        ws, labels=[Label("i9", "correct", "rater-1", None, retracted=True)]
    ),
    "changed verdicts": lambda ws: add(ws, verdicts=verdicts_of(rows(150, 150))),
    "a new prompt": lambda ws: store(ws, [], judges=(), **prompt()),
    "a new prompt over the old verdicts": lambda ws: store(ws, rows(**GOOD), **prompt()),
    "a new version on a few items": lambda ws: add(
        ws, verdicts=verdicts_of(rows(9, 0), version="2")
    ),
    "a new rubric": reword,
}


def prompt():
    return {"configured": {"cheap": {"prompt": "Be kind."}}}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_makes_it_stale(workspace, certificate, cli, change):
    change(workspace)
    found = answer(cli("check", "tickets", "--judge", "cheap", "--json"), 4)
    assert (found["status"], "changed" in found["reasons"][0]) == ("stale", True)
    assert standings(workspace, DEVELOPER, "tickets")[0].status == "stale"


def test_added_items_labels_and_verdicts_leave_it_standing(workspace, certificate):
    store(workspace, rows(10, 10), start=300)
    add(workspace, labels=[Label(f"i{n}", "correct", "rater-2", "pass") for n in range(20)])
    found = check(workspace)
    assert (found.status, found.certificate) == ("fit", certificate)


def test_a_stricter_later_look_does_not_undo_it_but_worse_labels_do(workspace):
    store(workspace, rows(100, 100, 0, 11), limits={"kappa": 0.3})
    assert check(workspace).status == "fit"
    store(workspace, rows(0, 10, 0, 4), start=200, limits={"kappa": 0.3})
    assert check(workspace).status == "fit"
    store(workspace, rows(0, 20, 0, 14), start=300, limits={"kappa": 0.3})
    assert check(workspace).status == "undecided"
    store(workspace, rows(0, 60, 0, 50), start=400, limits={"kappa": 0.3})
    assert check(workspace).status == "unfit"
    assert current_certificate(workspace, "tickets", "cheap") is None


def test_it_does_not_vouch_for_a_tighter_limit(workspace, certificate):
    store(workspace, rows(**GOOD), limits={"false_pass": 0.03})
    assert check(workspace).status == "undecided"
    store(workspace, rows(**GOOD), limits={"false_pass": 0.15})
    rewritten = check(workspace).certificate
    assert (rewritten.limits[0].threshold, rewritten.expires) == (0.15, certificate.expires)


def test_a_new_version_with_its_own_verdicts_is_decided_afresh(workspace, certificate):
    add(workspace, verdicts=verdicts_of(rows(150, 150, 0, 80), version="worse"))
    assert check(workspace).status == "unfit"
    assert check(workspace, f"cheap@{certificate.versions['correct']}").certificate == certificate
    add(workspace, verdicts=verdicts_of(rows(150, 150), version="better"))
    assert check(workspace).certificate.versions != certificate.versions


def test_a_lead_certifies_again_and_the_gate_still_decides(workspace, certificate, cli):
    CHANGES["a corrected label"](workspace)
    assert "--renew" in check(workspace).next_step
    with pytest.raises(ForbiddenError):
        check_set(workspace, DEVELOPER, "tickets", "cheap", renew=True)
    assert cli("check", "tickets", "--judge", "cheap", "--renew").exit_code == 0
    assert check(workspace).certificate.id != certificate.id

    add(workspace, verdicts=verdicts_of(rows(150, 150, 0, 80)))
    assert certify(workspace, OPERATOR, "tickets", "cheap").status == "unfit"
    assert check(workspace).status == "unfit"


def test_an_expired_certificate_is_renewed_only_on_fresh_evidence(
    workspace, certificate, monkeypatch
):
    with monkeypatch.context() as later:
        later.setattr(checking, "now", lambda: now() + timedelta(days=89))
        assert check(workspace).status == "fit"
        later.setattr(checking, "now", lambda: now() + timedelta(days=91))
        assert "expired" in check(workspace).reasons[0]
        assert check(workspace, renew=True).status == "stale"
        store(workspace, rows(10, 10), start=300)
        assert check(workspace).status == "stale"
        assert check(workspace, renew=True).certificate.expires > certificate.expires


def test_a_folder_named_like_a_servers_set_does_not_answer_for_it(
    workspace, certificate, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert cli("export", "tickets", "tickets").exit_code == 0
    CHANGES["a corrected label"](workspace)
    with serving(workspace) as url:
        monkeypatch.setenv("JUDGEOPS_TOKEN", token(workspace, "developer"))
        monkeypatch.setenv("JUDGEOPS_URL", url)
        monkeypatch.setenv("JUDGEOPS_HOME", str(tmp_path / "elsewhere"))
        checks = [cli("check", name, "--judge", "cheap") for name in ("tickets", "./tickets")]
    assert [each.exit_code for each in checks] == [4, 0]
