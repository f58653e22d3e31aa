"""The fields of an item that raters and judges get."""

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.files.definitions import definition_toml, read_definition
from judgeops.judges.answers import Call
from judgeops.judges.prompts import Prompter
from judgeops.model.definition import Criterion
from judgeops.model.records import Contents, Item
from judgeops.sets.importing import import_contents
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
