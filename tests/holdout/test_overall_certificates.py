"""Certificates of the scope "overall", and what rests on them."""

import pytest

import judgeops
from judgeops.access import OPERATOR
from judgeops.holdout.certificates import current_certificate
from judgeops.holdout.check import check_set, standings
from judgeops.holdout.ledger import read_ledger
from judgeops.model.records import Label, Verdict
from judgeops.testing import assert_fit
from tests.support.calibration import DEVELOPER, GOOD, add, answer, rows, store
from tests.support.runs import release, run_of
from tests.support.web import client, serving, token

TABLE = rows(**GOOD) + rows(4, 4, topic="rare")
RARE = [{"topic": "rare"}]
UNPROVEN = "sealed is fit overall, with 1 stratum unproven: topic = rare."


def check(workspace, actor=OPERATOR, **options):
    return check_set(workspace, actor, "tickets", "sealed", **options)


def stored(workspace):
    return current_certificate(workspace, "tickets", "sealed")


def scored():
    return judgeops.score(
        run_of(90, 10, judge="sealed"), release(min_correctness=0.5), set="tickets"
    )


@pytest.fixture
def tickets(workspace):
    store(workspace, TABLE, judges=("sealed",))


@pytest.fixture
def certificate(workspace, tickets):
    return check(workspace, scope="overall").certificate


def test_the_certificate_names_its_scope_and_travels_with_it(workspace, certificate, cli, tmp_path):
    assert (certificate.scope, certificate.unproven) == ("overall", RARE)
    text = cli("check", "tickets", "--judge", "sealed", "--scope", "overall").stdout
    assert UNPROVEN in text and "Certified overall, with 1 stratum unproven" in text
    assert cli("export", "tickets", tmp_path / "out").exit_code == 0
    assert cli("import", tmp_path / "out", "--set", "copy").exit_code == 0
    assert current_certificate(workspace, "copy", "sealed").scope == "overall"
    assert answer(cli("check", "copy", "--judge", "sealed", "--json"), 3)["scope"] == "strata"


@pytest.mark.parametrize("options", [{}, {"scope": "strata"}, {"renew": True}])
def test_a_check_per_stratum_neither_passes_on_it_nor_ends_it(workspace, certificate, options):
    found = check(workspace, **options)
    assert (found.status, found.certificate) == ("undecided", None)
    assert stored(workspace) == certificate
    with pytest.raises(AssertionError, match="it is certified with `--scope overall`"):
        assert_fit("tickets", "sealed")
    assert assert_fit("tickets", "sealed", scope="overall").certificate == certificate


def test_asking_with_both_scopes_is_one_look_of_one_try(workspace, tickets):
    answers = [check(workspace, scope=scope) for scope in ("strata", "overall", "strata")]
    assert [entry.looks for entry in read_ledger(workspace, OPERATOR, "tickets").entries] == [1]
    assert answers[0].limits == answers[1].limits == answers[2].limits


def test_scores_comparisons_and_status_lines_rest_on_it_and_say_so(workspace, tickets):
    assert scored().decision == "undecided"
    check(workspace, scope="overall")
    score = scored()
    assert (score.decision, score.judges[0].scope, score.judges[0].unproven) == (
        "ship",
        "overall",
        RARE,
    )
    compared = judgeops.compare(
        *(run_of(n, 100 - n, judge="sealed") for n in (60, 90)), set="tickets"
    )
    status = standings(workspace, DEVELOPER, "tickets")[1]
    assert (status.status, status.scope, status.unproven) == ("fit", "overall", RARE)
    assert all(UNPROVEN in result.finding for result in (score, compared, status))


def test_a_developer_cannot_lower_what_the_team_demands(workspace, tickets):
    assert "a lead's `--scope overall`" in check(workspace, DEVELOPER).finding
    found = check(workspace, DEVELOPER, scope="overall")
    assert (found.status, found.certificate, stored(workspace)) == ("fit", None, None)
    assert any("only a lead" in reason for reason in found.reasons)
    assert scored().decision == "undecided"
    store(workspace, [], limits={"scope": "overall"})
    assert check(workspace, DEVELOPER).certificate.scope == "overall"


def test_set_toml_can_demand_every_stratum_again(workspace, certificate):
    store(workspace, [], limits={"scope": "strata"})
    assert (scored().decision, scored().judges[0].scope) == ("undecided", "strata")


def test_it_widens_once_every_stratum_is_shown_and_never_narrows_by_itself(workspace, certificate):
    store(workspace, rows(100, 100, topic="rare"), judges=("sealed",), start=400)
    wider = check(workspace).certificate
    assert (wider.scope, wider.unproven, wider.expires) == ("strata", [], certificate.expires)
    assert check(workspace, scope="overall").certificate == wider
    assert check(workspace, scope="overall", renew=True).certificate.scope == "strata"

    store(
        workspace, rows(20, 20, topic="new"), judges=("sealed",), start=600, limits={"kappa": 0.85}
    )
    found = check(workspace, scope="overall")
    assert (found.status, found.certificate, stored(workspace).scope) == ("fit", None, "strata")
    assert scored().decision == "undecided"
    assert check(workspace, scope="overall", renew=True).certificate.scope == "overall"


def test_each_criterion_keeps_its_own_scope(workspace):
    criteria = {"correct": {"question": "Is it right?"}, "safe": {"question": "Is it safe?"}}
    table = rows(**GOOD) + rows(100, 100, topic="rare")
    store(workspace, table, judges=("sealed",), criteria=criteria)
    some = [*enumerate(table)][:305] + [*enumerate(table)][-5:]
    add(
        workspace,
        labels=[Label(f"i{n}", "safe", "rater-1", row["human"]) for n, row in some],
        verdicts=[Verdict(f"i{n}", "safe", "sealed", row["judge"]) for n, row in enumerate(table)],
    )
    assert check(workspace, criteria=["correct"]).certificate.scope == "strata"
    assert check(workspace, scope="overall").certificate.unproven == RARE
    assert check(workspace, DEVELOPER, scope="accepted").status == "fit"
    store(
        workspace,
        [],
        criteria=criteria
        | {"correct": {"question": "Is it right?", "limits": {"false_pass": 0.05}}},
    )
    assert check(workspace, criteria=["correct"]).fit_overall
    for scope in ("accepted", "overall"):
        assert check(workspace, DEVELOPER, scope=scope).status == "undecided"


def test_a_stratum_that_turns_out_beyond_a_limit_ends_it(workspace, certificate):
    store(workspace, rows(0, 40, 0, 35, topic="rare"), judges=("sealed",), start=400)
    assert (check(workspace).status, stored(workspace)) == ("unfit", None)


def test_a_stale_one_is_renewed_in_its_own_scope(workspace, certificate):
    add(workspace, labels=[Label("i9", "correct", "rater-1", "fail")])
    assert "--scope overall --renew" in check(workspace).next_step
    page = client(workspace, "lead").post(
        "/sets/tickets/check", data={"judge": "sealed", "scope": "overall", "renew": "true"}
    )
    assert UNPROVEN in page.text
    assert stored(workspace).id != certificate.id


def test_the_pages_choose_a_scope_and_name_it(workspace, tickets):
    lead = client(workspace, "lead")
    page = lead.post("/sets/tickets/check?spend_try=true", data={"judge": "sealed"}).text
    assert "Within every limit over all items and in 1 of 2 strata" in page
    assert 'name="scope" value="overall"' in page
    lead.post("/sets/tickets/check", data={"judge": "sealed", "scope": "overall"})
    for path in (
        "/",
        "/sets/tickets?judge=sealed",
        "/sets/tickets/holdout",
        "/sets/tickets/report.html",
    ):
        assert "1 stratum unproven: topic = rare" in lead.get(path).text, path
    assert lead.post("/sets/tickets/rubric/limits", data={"scope": "strata"}).status_code == 303
    assert scored().judges[0].scope == "strata"


def test_a_server_takes_the_scope(workspace, tickets, monkeypatch):
    with serving(workspace) as url:
        monkeypatch.setenv("JUDGEOPS_TOKEN", token(workspace, "lead"))
        monkeypatch.setenv("JUDGEOPS_URL", url)
        with judgeops.Client() as remote:
            assert remote.check("tickets", judge="sealed", scope="overall").unproven == RARE
        assert judgeops.check("tickets", judge="sealed").status == "undecided"


def test_a_certificate_withholds_what_was_too_small_when_it_was_issued(workspace):
    table = rows(**GOOD) + rows(200, 200, topic="large") + rows(10, 10, topic="rare")
    store(workspace, [*table[:700], *(row | {"human": None} for row in table[700:])], ("sealed",))

    def label(*numbers):
        labels = [Label(f"i{n}", "correct", "rater-1", table[n]["human"]) for n in numbers]
        add(workspace, labels=labels)

    label(700, 719)
    issued = check(workspace, scope="overall").certificate
    label(701, 702, 717, 718)
    today = check(workspace, DEVELOPER, scope="overall")
    standing = standings(workspace, DEVELOPER, "tickets", with_certificates=True)[-1]
    assert len(today.results) == len(issued.results) == 4
    for certificate in (today.certificate, standing.certificate):
        shown = [{}, {"topic": "large"}]
        assert certificate.id == issued.id
        assert [row.stratum for row in certificate.results] == shown
        assert all(
            (limit.value is None) != (limit.stratum in shown) for limit in certificate.limits
        )
