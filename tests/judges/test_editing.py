"""Adding or editing a judge never silently replaces what someone else saved."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from judgeops.access import OPERATOR
from judgeops.judges.editing import save_judge
from judgeops.sets.opening import stored_set
from tests.support.judged_sets import store_set
from tests.support.web import client

PAGE = "/sets/tickets/judges"


def judges(workspace):
    return stored_set(workspace, "tickets").definition.judges


@pytest.mark.parametrize("name", ["CHEAP", "Sealed", " sealed"])
def test_a_name_in_another_case_is_refused_at_every_entrance(
    workspace, server, cli, tmp_path, name
):
    store_set(workspace)
    before, lead = judges(workspace), client(workspace, "lead")
    other = {"endpoint": "local", "model": "other", "role": "development"}
    (tmp_path / "set.toml").write_text(
        f'name = "tickets"\n[criteria.correct]\nquestion = "Is it right?"\n'
        f'[judges."{name}"]\nmodel = "other"\n'
    )
    refusals = [
        lead.post(PAGE, data=other | {"judge": name}).text,
        lead.post(f"/api/v1{PAGE}/{name}", json=other).text,
        cli("judge", "add", "tickets", "--judge", name, "--model", "other").stderr,
        cli("import", tmp_path / "set.toml").stderr,
    ]
    assert all("names ignore letter case" in refusal for refusal in refusals), refusals
    assert judges(workspace) == before


def test_the_second_of_two_editors_gets_a_conflict_and_keeps_their_text(workspace, server):
    store_set(workspace)
    first, second = client(workspace, "developer"), client(workspace, "lead")

    def form_on(page):
        stamp = re.search(r'name="based_on" value="(\w+)"', page)[1]
        shown = {"judge": "cheap", "endpoint": "local", "model": "small"}
        return shown | {"editing": "true", "based_on": stamp}

    opened = form_on(second.get(f"{PAGE}/cheap").text)
    prompt = "Be strict about {{ output }}"
    assert first.post(PAGE, data=opened | {"prompt": prompt}).status_code == 303
    conflict = second.post(PAGE, data=opened | {"parameters": '{"seed": 4711}'})
    assert conflict.status_code == 409
    assert "4711" in conflict.text and prompt in conflict.text
    assert (judges(workspace)["cheap"].prompt, judges(workspace)["cheap"].parameters) == (
        prompt,
        {},
    )

    merged = {"prompt": prompt, "parameters": '{"seed": 4711}'}
    assert second.post(PAGE, data=form_on(conflict.text) | merged).status_code == 303
    assert judges(workspace)["cheap"].parameters == {"seed": 4711}


def test_changes_to_different_parameters_at_once_are_all_kept(workspace, server):
    store_set(workspace)
    parameters = {"seed": 7, "temperature": 0.5, "top_p": 0.9, "max_tokens": 300}

    def save(key):
        save_judge(workspace, OPERATOR, "tickets", "cheap", {"parameters": {key: parameters[key]}})

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(save, parameters))
    assert judges(workspace)["cheap"].parameters == parameters
