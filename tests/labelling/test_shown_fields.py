"""The fields of an item that raters and judges get."""

import json
import sys

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.files.folder.reading import read_definition
from judgeops.files.folder.writing import definition_toml
from judgeops.judges.calls import Call
from judgeops.judges.endpoint_caller import EndpointCaller
from judgeops.judges.prompts import Prompter
from judgeops.model.definition import Criterion
from judgeops.model.records import Contents, Item
from judgeops.sets.importing import import_contents
from judgeops.settings import Settings
from tests.support.judge_server import configure_endpoint
from tests.support.rating import Rater, draw
from tests.support.sets import definition

FIELDS = {"Topic": "vegan", "guests": 0, "system": "chef-2", "gold": "fail"}
ITEM = Item("i1", "Dinner?", "Omelette", fields=FIELDS)


def card(workspace, made):
    import_contents(workspace, OPERATOR, Contents(made, [ITEM]))
    draw(workspace, 1)
    return {part.title: part.content for part in Rater(workspace).take().parts}


def showing(*names):
    return definition(criteria={"correct": {"question": "Does it suit?", "show": names}})


def test_a_rater_is_shown_the_fields_that_the_criterion_names(workspace):
    assert card(workspace, showing("topic", "Guests")) == {
        "Input": "Dinner?",
        "Guests": "0",
        "Topic": "vegan",
        "Output": "Omelette",
    }


@pytest.mark.parametrize("template", [None, "Be strict.", "{{ data }}", "Grade {{ output }}"])
def test_every_judge_gets_the_fields_that_the_criterion_names(template):
    criterion = showing("topic", "Guests").criteria["correct"]
    prompt = Prompter(template).prompt(Call(ITEM, "correct", None), criterion).user
    assert prompt.count("guests: 0\n\ntopic: vegan") == 1
    assert "chef-2" not in prompt and "gold" not in prompt


@pytest.mark.parametrize(
    "template",
    ["{{ fields.Topic }}", "{{ fields [ 'Topic' ] }}", "{% if 'Topic' in fields %}!{% endif %}"],
)
def test_a_rater_is_shown_a_stratum_that_a_judges_prompt_reads(workspace, template):
    made = definition(judges={"own": {"prompt": f"Mind the fields.Gold is rare. {template}"}})
    assert card(workspace, made) == {"Input": "Dinner?", "Topic": "vegan", "Output": "Omelette"}


@pytest.mark.parametrize(
    "template",
    [
        "{{ fields.system }}",
        "{{ fields['Model'] }}",
        "{{ fields | tojson }}",
        "{% set all = fields %}{{ all.gold }}",
        "{% for name in ['gold'] %}{{ fields[name] }}{% endfor %}",
    ],
)
def test_a_prompt_cannot_read_what_raters_are_not_shown(template):
    with pytest.raises(InputError, match="raters"):
        Prompter(template)


def echo_fields(call):
    return {"verdict": "pass", "reason": json.dumps(call["fields"])}


def read_gold(call):
    return call["fields"]["gold"]


ECHO = "import json, sys; fields = json.dumps(json.load(sys.stdin)['fields']); "
ECHO += "print(json.dumps({'verdict': 'pass', 'reason': fields}))"


def local_answer(home, **entry):
    configure_endpoint(home, "own", retries=0, **entry)
    made = definition(
        criteria={"correct": {"question": "Does it suit?", "show": "topic"}},
        judges={"own": {"endpoint": "own", "model": "rule"}},
    )
    with EndpointCaller(Settings(home), made, "own") as caller:
        return caller.ask([Call(ITEM, "correct")])[0]


@pytest.mark.parametrize(
    "entry",
    [
        {"api": "python", "function": f"{__name__}:echo_fields"},
        {"api": "program", "command": [sys.executable, "-c", ECHO]},
    ],
    ids=["function", "program"],
)
def test_a_local_judge_gets_only_the_fields_that_raters_get(home, entry):
    assert json.loads(local_answer(home, **entry).reason) == {"Topic": "vegan"}


def test_a_function_that_needs_a_hidden_field_is_told_how_to_get_it(home):
    answer = local_answer(home, api="python", function=f"{__name__}:read_gold")
    assert answer.value is None and "under `show`" in answer.detail


@pytest.mark.parametrize(
    "template",
    [
        "{{ fields.history }}",
        "{{ fields.history | tojson }}",
        "{% for turn in fields.history %}{{ turn.role }}: {{ turn.content }}{% endfor %}",
    ],
)
def test_a_transcript_in_a_field_reaches_a_prompt_without_its_models_name(template):
    thought = {"type": "thinking", "thinking": "No eggs", "signature": "c2lnbmVk"}
    history = [{"role": "assistant", "model": "chef-2", "content": [thought, "Tofu"]}]
    call = Call(Item("i1", "Dinner?", "Omelette", fields={"history": history}), "correct")
    prompt = Prompter(template).prompt(call, showing().criteria["correct"]).user
    assert all(said in prompt for said in ("assistant", "No eggs", "Tofu"))
    assert "chef-2" not in prompt and "c2lnbmVk" not in prompt


def test_the_system_cannot_be_shown(tmp_path):
    path = tmp_path / "set.toml"
    path.write_text('[criteria.correct]\nquestion = "Right?"\nshow = "System"\n')
    with pytest.raises(InputError, match="which system wrote"):
        read_definition(path)


def test_a_misspelt_field_is_refused(workspace):
    with pytest.raises(InputError, match="'topik', which no item has"):
        import_contents(workspace, OPERATOR, Contents(showing("topik"), [ITEM]))


def test_only_a_change_of_the_shown_fields_changes_the_rubric_version(tmp_path):
    def rubric(*names):
        return Criterion(question="Right?", show=names).rubric

    assert rubric() == "b70823c51bce828e"  # as stored format 0001 has it
    assert rubric() != rubric("diet") != rubric("diet", "guests") == rubric("Guests", "diet")
    path = tmp_path / "set.toml"
    path.write_text(definition_toml(showing("topic")))
    assert read_definition(path).criteria["correct"].show == ("topic",)
