"""Write desk.eval and desk.json with Inspect's mock model."""

import shutil
import tempfile

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import match, model_graded_fact
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool

CASES = {
    1: ("When does the desk open?", "08:30", "At 08:30", "GRADE: C"),
    "010": ("Which form renews a badge?", "B-2", "Form B-7", "GRADE: I"),
    "größe": ("Name both lift sizes.", "S and L", "Size S", "GRADE: P"),
    "stock": ("How many chairs are in stock?", "14", "There are 14", "GRADE: C"),
    "mute": ("Who signs for parcels?", "the porter", "The porter", "Hard to say."),
    "down": ("Where is the printer?", "floor 2", None, None),
}


@tool
def count():
    async def execute(thing: str):
        """Count things in stock.

        Args:
            thing: What to count.
        """
        return 14

    return execute


def used(output):
    output.usage = ModelUsage(input_tokens=30, output_tokens=10, total_tokens=40)
    return output


def case_of(messages):
    return next(case for case in CASES.values() if any(case[0] in m.text for m in messages))


def answer(messages, *_):
    question, _, reply, _ = case_of(messages)
    if reply is None:
        raise RuntimeError("scripted outage")
    if "chairs" in question and messages[-1].role != "tool":
        return used(ModelOutput.for_tool_call("clerk-1", "count", {"thing": "chairs"}))
    return used(ModelOutput.from_content("clerk-1", reply))


def grade(messages, *_):
    return used(ModelOutput.from_content("marker-0601", case_of(messages)[3]))


task = Task(
    name="desk",
    dataset=[
        Sample(id=key, input=question, target=target, metadata={"topic": "ab"[index % 2]})
        for index, (key, (question, target, _, _)) in enumerate(CASES.items())
    ],
    solver=[use_tools(count()), generate()],
    scorer=[model_graded_fact(partial_credit=True), match()],
    epochs=2,
    fail_on_error=False,
)
with tempfile.TemporaryDirectory() as folder:
    [made] = eval(
        task,
        model=get_model("mockllm/clerk", custom_outputs=answer),
        model_roles={"grader": get_model("mockllm/marker", custom_outputs=grade)},
        log_dir=folder,
        display="none",
    )
    log = read_eval_log(made.location)
    log.eval.revision = None
    for sample in log.samples:  # these are long, and name local folders
        sample.events, sample.attachments = [], {}
        if sample.error:
            sample.error.traceback = sample.error.traceback_ansi = ""
    for name in ("desk.eval", "desk.json"):
        write_eval_log(log, f"{folder}/{name}")
        shutil.copy(f"{folder}/{name}", name)
