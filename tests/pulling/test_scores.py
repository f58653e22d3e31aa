"""Which scores become verdicts and labels, how they are read, and which labels can certify."""

import pytest

import judgeops
from judgeops.errors import InputError
from judgeops.model.verdicts import MISSING
from tests.support.pulled_sets import Pulled


def scored(langfuse, name, values, source="EVAL", **other):
    for number, value in enumerate(values):
        if f"root-t{number}" not in langfuse.observations:
            langfuse.trace(f"t{number}")
        langfuse.score(f"t{number}", name, value, source, **other)


def test_the_preview_shows_each_score_and_stores_nothing(home, langfuse, pull, cli):
    scored(langfuse, "helpful", [0.9, 0.2, 0.9], model="judge-1")
    scored(langfuse, "helpful", [True], "ANNOTATION", authorUserId="user-1")
    scored(langfuse, "thumbs", [True, False], "API")
    problem = pull(preview=True).scores[0].problem
    assert problem.startswith("prod: '0.9' in 'helpful' is a score") and "--threshold" in problem
    assert "Also not understood: '0.2' ('helpful')." in problem
    preview = pull(preview=True, threshold={"helpful": 0.5})
    assert [(it.name, it.kind, it.count, it.read_as, it.criterion) for it in preview.scores] == [
        ("helpful", "judge", 3, "verdicts", "helpful"),
        ("helpful", "person", 1, "labels", "helpful"),
        ("thumbs", "api", 2, None, None),
    ]
    judge = preview.scores[0]
    assert (judge.reading, judge.values) == ("pass if >= 0.5", {"0.9": 2, "0.2": 1})
    assert (preview.new, judge.models, judge.problem) == (3, ["judge-1"], None)
    assert "left out" in cli("pull", "support", "--from", "prod", "--preview").stdout
    assert [path.name for path in home.iterdir()] == ["config.toml"]


def test_each_criterion_has_its_own_reading_which_the_set_remembers(workspace, langfuse, pull):
    scored(langfuse, "toxicity", [0.1, 0.8])
    scored(langfuse, "stars", [5, 2])
    scored(langfuse, "grounding", ["grounded", "invented"])
    options = {"threshold": {"toxicity": 0.3, "stars": 4}, "map": {"grounded": "pass"}}
    with pytest.raises(InputError, match="'invented'"):
        pull(**options, lower_is_better="toxicity")
    options["map"]["invented"] = "fail"
    with pytest.raises(InputError, match="may mean that the output is bad"):
        pull(**options)
    pull(**options, lower_is_better="toxicity")

    langfuse.observations.clear()
    langfuse.trace("next")
    for name, value in {"toxicity": 1, "stars": 1, "grounding": "partly", "new": True}.items():
        langfuse.score("next", name, value)
    pull(map={"partly": "fail"})
    stored = Pulled(workspace)
    for judge in ("toxicity", "stars"):
        assert stored.verdicts(judge) == {"t0": "pass", "t1": "fail", "next": "fail"}
    assert stored.verdicts("grounding")["next"] == "fail"
    assert "new" not in stored.pool.definition.criteria


def test_a_new_value_makes_no_new_version_until_its_meaning_changes(workspace, langfuse, pull):
    def version():
        return Pulled(workspace).pool.version("grounding", "grounding").id

    scored(langfuse, "grounding", ["grounded", "invented"])
    scored(langfuse, "helpful", [True, False])
    pull(map={"grounded": "pass", "invented": "fail"})
    first = version()
    langfuse.trace("t2")
    langfuse.score("t2", "grounding", "Partly")
    assert pull(map={"partly": "fail"}).added.verdicts == 1
    assert (pull().added.verdicts, version()) == (0, first)
    pull(map={"partly": "pass"})
    assert version() != first
    others = [it for it in Pulled(workspace).pool.versions if it.judge == "helpful"]
    assert [(it.reading, it.verdicts) for it in others] == [("", 2)]
    assert Pulled(workspace).verdicts("grounding") == {"t0": "pass", "t1": "fail", "t2": "pass"}


def test_a_corrected_threshold_reads_everything_again(workspace, langfuse, pull):
    scored(langfuse, "helpful", [0.9, 0.6, 0.2])
    scored(langfuse, "helpful", [0.6], "ANNOTATION", authorUserId="user-1")
    for threshold, middle in ((0.5, "pass"), (0.7, "fail"), (0.5, "pass"), (0.7, "fail")):
        pull(threshold=threshold)
        stored = Pulled(workspace)
        assert stored.verdicts("helpful") == {"t0": "pass", "t1": middle, "t2": "fail"}
        assert stored.labels() == {("t0", "user-1", "assisted"): middle}


def test_people_and_a_judge_on_other_ranges_need_a_threshold_each(workspace, langfuse, pull):
    scored(langfuse, "quality", [0.9, 0.2])
    scored(langfuse, "quality", [5, 2], "ANNOTATION", authorUserId="user-1")
    with pytest.raises(InputError, match="cannot share a threshold"):
        pull(threshold={"quality": 0.5})
    pull(threshold={"quality": 0.5, "human:quality": 4})
    assert list(Pulled(workspace).labels().values()) == ["pass", "fail"]


@pytest.mark.parametrize(
    ("options", "values", "expected"),
    [
        ({"values": ["1", "2", "3"], "passing": "3"}, [3, 1], ["3", "1"]),
        ({"range": (0, 10)}, [7.5, 2], ["7.5", "2"]),
        ({"values": ["formal", "casual"]}, ["casual", "formal"], ["casual", "formal"]),
    ],
)
def test_other_scales(workspace, langfuse, pull, options, values, expected):
    scored(langfuse, "tone", values)
    scored(langfuse, "tone", values, "ANNOTATION", authorUserId="user-1")
    pull(**options)
    stored = Pulled(workspace)
    assert list(stored.verdicts("tone").values()) == list(stored.labels().values()) == expected
    assert pull().added.model_dump() == {"items": 0, "verdicts": 0, "labels": 0}


def test_scores_join_the_criterion_that_they_are_said_to_answer(workspace, langfuse, pull):
    scored(langfuse, "judge-a", [True])
    scored(langfuse, "judge-b", [False])
    scored(langfuse, "review", [False], "ANNOTATION", authorUserId="user-1")
    with pytest.raises(InputError, match="Say which of"):
        pull(criterion="correct")
    pull(judge=["judge-a", "judge-b"], human="review", criterion="correct")
    scored(langfuse, "review", [True], "ANNOTATION", authorUserId="user-2")
    assert pull().added.labels == 1
    stored = Pulled(workspace)
    assert list(stored.pool.definition.criteria) == ["correct"]
    assert stored.verdicts("judge-b", "correct") == {"t0": "fail"}


def test_a_programs_score_is_never_a_label(workspace, langfuse, pull, home):
    langfuse.configure(home, blind_random=["helpful", "ours"])
    scored(langfuse, "helpful", [True, True])
    scored(langfuse, "helpful", [False, False], "API", authorUserId="user-1")
    scored(langfuse, "helpful", [False], "ANNOTATION")
    scored(langfuse, "ours", [False, True], "API")
    with pytest.raises(InputError, match="never a label"):
        pull(human="ours")
    pull(judge=["helpful", "ours"])
    stored = Pulled(workspace)
    assert stored.labels() == {}
    assert stored.verdicts("helpful") == {"t0": "pass", "t1": "pass"}
    assert stored.verdicts("ours") == {"t0": "fail", "t1": "pass"}


def test_annotations_of_chosen_traces_give_no_figure(workspace, langfuse, graded, pull):
    """People open half of the traces, and always agree with the judge."""
    graded(range(300))
    for number in range(0, 300, 2):
        langfuse.annotate(f"t{number}", "helpful", number % 3 != 0)
    assert "150 annotations cannot certify" in pull().notes[0]
    assert (Pulled(workspace).pool.labels["helpful"].reference == MISSING).all()
    assert judgeops.check("support", judge="helpful").status == "undecided"


def test_only_the_operators_statement_makes_labels_count(workspace, langfuse, graded, pull, home):
    def counted():
        pull()
        stored = Pulled(workspace)
        reference = stored.pool.labels["helpful"].reference
        return [stored.ids[at] for at in (reference != MISSING).nonzero()[0]]

    graded(range(3))
    langfuse.annotate("t0", "helpful", True, queueId="audit")
    langfuse.annotate("t1", "helpful", True, queueId="escalations")
    langfuse.annotate("t2", "helpful", True)
    assert counted() == []
    for _ in range(2):
        langfuse.configure(home, blind_random=["audit"])
        assert counted() == ["t0"]
        langfuse.configure(home)
        assert counted() == []
    assert pull().added.labels == 0


def test_a_trace_whose_id_has_a_comma_gets_its_own_scores(langfuse, workspace, pull):
    for trace_id, value in (("a", True), ("a,b", False)):
        langfuse.trace(trace_id)
        langfuse.score(trace_id, "helpful", value)
    pull()
    assert Pulled(workspace).verdicts("helpful") == {"a": "pass", "a,b": "fail"}
