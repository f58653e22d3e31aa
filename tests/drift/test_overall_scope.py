"""A monitor of a judge that is certified over all items."""

import json

import pytest

from judgeops.access import OPERATOR
from judgeops.files.items import read_items
from judgeops.holdout.certificates import current_certificate
from judgeops.judges.grading.grade import GradeRequest, grade
from tests.support.drift import add, erring, store_tickets, tickets, true_labels
from tests.support.judged_sets import outputs

UNPROVEN = "cheap is fit overall, with 1 stratum unproven: topic = rare."


@pytest.fixture
def graded(workspace, server, receiver, run):
    store_tickets(workspace)
    rare = tickets(range(200, 206), topic=lambda n: "rare")
    add(workspace, items=rare, labels=true_labels(item.id for item in rare))
    assert run("judge run", "--split", "all")[0] == 0


def test_it_grades_only_once_it_is_certified_and_says_how(workspace, graded, run):
    def grading():
        return grade(workspace, OPERATOR, "tickets", "cheap", read_items(outputs()), GradeRequest())

    assert (grading().status, grading().run) == ("undecided", None)
    assert run("check", "--scope", "overall")[0] == 0
    done = grading()
    assert (done.scope, done.unproven, len(done.run)) == ("overall", [{"topic": "rare"}], 20)
    assert UNPROVEN in done.finding


def test_recalibration_keeps_to_the_certificates_scope(workspace, graded, server, receiver, run):
    old = run("check", "--scope", "overall")[1]["certificate"]
    assert run("drift baseline", "--canary", 60)[0] == 0
    server.answer = erring(23, 1)
    incident = run("drift check")[1]["incident"]
    assert (incident["stage"], incident["outcome"]["scope"]) == ("fit", "overall")
    assert incident["outcome"]["unproven"] == [{"topic": "rare"}]
    assert UNPROVEN in json.dumps(receiver.accepted[-1])
    new = current_certificate(workspace, "tickets", "cheap")
    assert (new.scope, new.versions != old["versions"]) == ("overall", True)
    assert run("check")[1]["status"] == "undecided"
