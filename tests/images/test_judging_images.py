"""A judge gets each image in its place, or refuses the item."""

import json

import pytest
from sqlalchemy import select, update

from judgeops import Client
from judgeops.access import OPERATOR
from judgeops.errors import UnavailableError
from judgeops.judges.calls import Call
from judgeops.judges.prompts import Prompter
from judgeops.judges.providers.cut_prompts import fewest_tokens, likely_tokens
from judgeops.judges.run import run_judge
from judgeops.model.records import Contents, Item, Label
from judgeops.probes.probe import probe_set
from judgeops.probes.results import ProbeRequest
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.store.judge_endpoints import VERSIONS, record_endpoints
from tests.support.images import (
    BLUE,
    GREEN,
    RED,
    asking,
    colour_of,
    colours,
    data_url,
    is_test,
    seeing,
    sent,
)
from tests.support.judge_server import JudgeServer, Raw, Say, configure_endpoint
from tests.support.judged_sets import PAIRWISE, stored_verdicts
from tests.support.sets import definition

CRITERION = definition().criteria["correct"]


def store(workspace, items, labels=(), judge=None, **changes):
    judges = {"cheap": {"endpoint": "local", "model": "small-vision"} | (judge or {})}
    made = definition(strata=[], holdout=0, judges=judges, **changes)
    import_contents(workspace, OPERATOR, Contents(made, items, labels))


def mixed():
    """Named for how many images each has."""
    return [
        Item("none", "Is it green?", "Yes."),
        Item("one", asking("Is it green?", data_url(GREEN)), "Yes."),
        Item("two", asking("Is one green?", data_url(RED), data_url(GREEN)), "Yes."),
    ]


def run(workspace, answer, **endpoint):
    with JudgeServer(answer) as server:
        (workspace.settings.home / "config.toml").unlink(missing_ok=True)
        server.configure(workspace.settings.home, **endpoint)
        run_judge(workspace, OPERATOR, "tickets", "cheap", split="all")
    return [request for request in server.requests if not is_test(request)]


def outcomes(workspace):
    verdicts = stored_verdicts(workspace).items()
    return {key: it.value or it.details["attempts"][-1]["detail"] for key, (it,) in verdicts}


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_a_pair_has_each_image_in_its_place_in_both_orders(workspace, api):
    item = Item("p", asking("Redraw it", data_url(BLUE)), data_url(RED), data_url(GREEN))
    store(workspace, [item], criteria=PAIRWISE)
    requests = run(workspace, seeing(lambda seen: "a" if seen[1:2] == [GREEN] else "b"), api=api)
    assert sorted(map(colours, requests)) == [[BLUE, GREEN, RED], [BLUE, RED, GREEN]]
    for request in requests:
        before = sent(request)[:-1:2]
        assert [text.rpartition("<")[2].split("-")[0] for text in before] == [
            "input",
            "output_a",
            "output_b",
        ]
    assert [verdict.value for verdict in stored_verdicts(workspace)["p"]] == ["b", "b"]


def rejecting(status, message):
    error = Raw(status, {"error": {"message": message}})
    return lambda request: error if colours(request) else seeing()(request)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (seeing(keeps=0), "seems to drop them"),
        (seeing(keeps=0, note=25), "seems to drop them"),
        (lambda request: Say("fail", fields={"usage": None}), "counts no tokens"),
        (rejecting(400, "this model does not support image input"), "does not support image"),
        (rejecting(404, "No endpoints found that support image input"), "No endpoints"),
        (rejecting(500, "image input is not supported: provide the mmproj"), "mmproj"),
        (rejecting(422, "content must be a string"), "must be a string"),
    ],
)
def test_a_server_that_misses_images_grades_only_the_text_items(workspace, answer, cause):
    more = [Item(f"more{n}", data_url((n, 0, 0)), "Yes.") for n in range(60)]
    store(workspace, [*more, *mixed()])
    requests = run(workspace, answer)
    found = outcomes(workspace)
    assert len(requests) == 1 and found.pop("none") == "fail"
    assert len(found) == 62 and all(cause in detail for detail in found.values())


def test_a_server_that_keeps_one_image_grades_the_items_that_have_one(workspace):
    store(workspace, mixed())
    run(workspace, seeing(keeps=1))
    found = outcomes(workspace)
    assert (found["none"], found["one"]) == ("fail", "pass") and "drop them" in found["two"]


def test_an_endpoint_may_say_whether_it_takes_images(workspace):
    store(workspace, mixed())
    with JudgeServer(lambda request: "pass") as server:  # its count of tokens never changes
        for takes, requests in ((False, 1), (True, 3)):
            (workspace.settings.home / "config.toml").unlink(missing_ok=True)
            server.configure(workspace.settings.home, images=takes)
            run_judge(workspace, OPERATOR, "tickets", "cheap", split="all")
            assert len(server.requests) == requests
    assert set(outcomes(workspace).values()) == {"pass"}


def test_a_wrong_model_name_is_not_blamed_on_the_images(workspace):
    store(workspace, mixed()[1:])
    with pytest.raises(UnavailableError, match="no such model"):
        run(workspace, rejecting(404, "The model small-vision does not exist"))


def test_an_address_is_neither_fetched_nor_passed_on(workspace):
    store(workspace, [*mixed(), Item("linked", asking("?", "https://example.org/a.png"), "Yes.")])
    requests = run(workspace, seeing())
    assert len(requests) == 3 and not any(b"example.org" in it.content for it in requests)
    assert "fetches no address" in outcomes(workspace)["linked"]


def looks(payload):
    found = [colour_of(image["data"]) for image in payload.get("images", {}).values()]
    assert all(marker in payload["input"] for marker in payload.get("images", ()))
    return GREEN in found


@pytest.mark.parametrize("takes", [{}, {"images": True}])
def test_a_function_gets_images_only_if_its_endpoint_says_that_it_reads_them(workspace, takes):
    function = "tests.images.test_judging_images:looks"
    configure_endpoint(workspace.settings.home, "local", api="python", function=function, **takes)
    store(workspace, mixed())
    run_judge(workspace, OPERATOR, "tickets", "cheap", split="all")
    found = outcomes(workspace)
    assert found["none"] == "fail"
    assert found["two"] == "pass" if takes else "`images = true`" in found["two"]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (None, [RED, BLUE, GREEN]),
        ("Be strict.", [RED, BLUE, GREEN]),
        ("{{ output }} {{ input }}", [GREEN, RED]),
        ("{{ raw.input | truncate(5) }} {{ output }}", [GREEN, RED]),
        ("{{ output }} {{ fields.chart[0].content }}", [GREEN, (9, 9, 9)]),
    ],
)
def test_a_template_gets_the_images_of_what_it_reads(template, expected):
    item = Item("i", asking("?", data_url(RED)), data_url(GREEN), reference=data_url(BLUE))
    item.fields["chart"] = data_url((9, 9, 9))
    prompt = Prompter(template).prompt(Call(item, "correct"), CRITERION)
    assert [colour_of(image.encoded) for image in prompt.shown_images] == expected


def test_tokens_follow_an_images_pixels_and_not_its_bytes():
    def prompt(**options):
        item = Item("i", asking("?", data_url(**options)), "Yes.")
        return Prompter(None).prompt(Call(item, "correct"), CRITERION)

    tiny, large = prompt(size=(1, 1)), prompt(size=(1000, 1000), compress_level=0)
    assert likely_tokens(large) - likely_tokens(tiny) == pytest.approx(1334, abs=10)  # Anthropic's
    assert fewest_tokens(large) == pytest.approx(fewest_tokens(tiny), abs=20)


def test_anthropic_gets_smaller_images_when_there_are_many(workspace):
    store(workspace, [Item("i", asking("?", *[data_url(size=(2400, 12))] * 21), "Yes.")])
    (request,) = run(workspace, seeing(), api="anthropic", images=True)
    assert [it.size for it in sent(request) if not isinstance(it, str)] == [(2000, 10)] * 21


def labelled(size=12):
    shades = [(n, 200, 0) if n % 2 else (200, n, 0) for n in range(size)]
    items = [
        Item(f"i{n}", asking("Is it green?", data_url(it)), "Yes, it is.")
        for n, it in enumerate(shades)
    ]
    return items, [
        Label(f"i{n}", "correct", "kim", "pass" if n % 2 else "fail") for n in range(size)
    ]


def last_is_green(seen):
    return "pass" if seen and seen[-1][1] == 200 else "fail"


def test_examples_probes_and_gradings_carry_their_images(workspace):
    examples = [{"item": f"i{n}", "label": "pass" if n % 2 else "fail"} for n in range(4)]
    additions = {"correct": {"examples": examples, "shown": 2}}
    store(workspace, *labelled(), judge={"additions": additions})
    with JudgeServer(seeing(last_is_green)) as server, Client() as client:
        server.configure(workspace.settings.home)
        run_judge(workspace, OPERATOR, "tickets", "cheap", split="all")
        probe_set(workspace, OPERATOR, "tickets", "cheap", ProbeRequest(items=2))
        before = len(server.requests)
        rows = [
            {"input": "Is it green?", "image": data_url(it), "output": "Yes."}
            for it in (RED, GREEN)
        ]
        client.grade("tickets", rows, judge="cheap", anyway=True)
    seen = [colours(request) for request in server.requests if not is_test(request)]
    assert len(seen) > 16 and all(len(set(each)) == 3 for each in seen)
    assert {colours(it)[-1] for it in server.requests[before:] if not is_test(it)} == {RED, GREEN}
    assert outcomes(workspace) == {f"i{n}": "pass" if n % 2 else "fail" for n in range(12)}


@pytest.mark.parametrize("has_images", [True, False])
def test_verdicts_of_an_earlier_release_stay_current_only_in_a_set_of_text(workspace, has_images):
    store(workspace, mixed()[: 3 if has_images else 1])
    with JudgeServer(seeing()) as server:
        server.configure(workspace.settings.home, images=True)
        run_judge(workspace, OPERATOR, "tickets", "cheap", split="all")
        with workspace.db.write() as session:
            described = session.connection().scalar(select(VERSIONS.c.version))
            del described["images"]
            session.connection().execute(update(VERSIONS).values(version=described))
        record_endpoints(workspace.db, workspace.settings)
        pool = open_pool(workspace, "tickets")
        old = pool.version("cheap", "correct")
        assert old.differences(pool.definition) == ["way of showing items"] * has_images
        for _ in range(2):
            run_judge(workspace, OPERATOR, "tickets", "cheap", split="all")
    pool = open_pool(workspace, "tickets")
    new = pool.version("cheap", "correct")
    assert new.matches(pool.definition) and (new.id != old.id) == has_images
    assert len(server.requests) == (6 if has_images else 1)


def test_an_export_of_an_earlier_release_does_not_pass_for_one_with_images(
    workspace, tmp_path, cli
):
    store(workspace, *labelled())
    run(workspace, seeing(last_is_green), images=True)
    folder = tmp_path / "old"
    assert cli("export", "tickets", folder).exit_code == 0
    assert "without seeing" not in cli("report", folder).output
    version = json.loads((folder / "versions.jsonl").read_text())
    del version["images"]
    (folder / "versions.jsonl").write_text(json.dumps(version))
    assert "without seeing" in " ".join(cli("report", folder).output.split())
    assert "earlier release" in " ".join(cli("import", folder).output.split())
    assert cli("import", folder, "--set", "copy").exit_code == 0
    assert open_pool(workspace, "copy").version("cheap", "correct").missed_images
