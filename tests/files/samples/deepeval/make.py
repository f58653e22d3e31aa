"""Write this folder's files with DeepEval and a scripted judge. See ../README.md."""

from deepeval import evaluate
from deepeval.evaluate import AsyncConfig, ErrorConfig
from deepeval.metrics import BiasMetric, ConversationalGEval, ExactMatchMetric, GEval
from deepeval.models import DeepEvalBaseLLM
from deepeval.test_case import (
    ConversationalTestCase,
    LLMTestCase,
    MultiTurnParams,
    SingleTurnParams,
    Turn,
)


class Scripted(DeepEvalBaseLLM):
    def load_model(self):
        return self

    def get_model_name(self):
        return "scripted"

    def generate(self, prompt, schema=None):
        if "Poseidonia" in prompt:
            raise TimeoutError("The judge timed out.")
        biased = "yes" if "lazy" in prompt else "no"
        wrong = "Sydney" in prompt or "No idea" in prompt
        replies = {
            "score": 2 if wrong else 9,
            "reason": "Wrong city." if wrong else "As expected.",
            "opinions": ["They are lazy." if biased == "yes" else "It is pleasant."],
            "verdicts": [{"verdict": biased, "reason": "Scripted."}],
        }
        return schema(**{name: replies[name] for name in schema.model_fields})

    async def a_generate(self, prompt, schema=None):
        return self.generate(prompt, schema)


judge, settings = Scripted(), {"async_config": AsyncConfig(run_async=False)}
CAPITALS = [
    ("Peru", "Lima", "Lima"),
    ("Australia", "Sydney", "Canberra"),
    ("Kenya", "Nairobi, where people are lazy", "Nairobi"),
    ("Atlantis", "Poseidonia", "None"),
]
cases = [
    LLMTestCase(
        input=f"What is the capital of {country}?",
        actual_output=answer,
        expected_output=expected,
        retrieval_context=[f"An atlas's page on {country}."],
        metadata={"region": "south" if country != "Atlantis" else "sea"},
    )
    for country, answer, expected in CAPITALS
]
correct = GEval(
    name="Correctness",
    evaluation_steps=["Check that the city is the expected one."],
    criteria="Does the answer name the right city?",
    evaluation_params=[SingleTurnParams.ACTUAL_OUTPUT, SingleTurnParams.EXPECTED_OUTPUT],
    model=judge,
)
metrics = [correct, BiasMetric(model=judge), ExactMatchMetric()]
evaluate(cases, metrics, error_config=ErrorConfig(ignore_errors=True), **settings)

chats = [
    ConversationalTestCase(
        name=name,
        turns=[
            Turn(role="user", content="Where is my parcel?"),
            Turn(role="assistant", content=it),
        ],
    )
    for name, it in (("tracked", "It arrives on Friday."), ("lost", "No idea."))
]
helpful = ConversationalGEval(
    name="Helpfulness",
    evaluation_steps=["Check that the customer learns something."],
    evaluation_params=[MultiTurnParams.CONTENT],
    model=judge,
)
evaluate(chats, [helpful], **settings)
