import pytest

from judgeops.model.vendors import model_family


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("gpt-4o-mini", "gpt"),
        ("openai/gpt-3.5-turbo", "gpt"),
        ("gpt-judge", "gpt"),
        ("meta-llama/Llama-3-8B", "llama"),
        ("cerebras-gpt-6.7B", None),
        ("EleutherAI/gpt-j-6b", None),
        ("gpt-neox-20b", None),
        ("gpt4all", None),
    ],
)
def test_only_its_makers_models_are_in_a_family(name, family):
    assert model_family(name) == family
