"""Write logs with later turns, choices, two graders, and a person's edits, with the mock model."""

import shutil
import tempfile

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import (
    ProvenanceData,
    edit_score,
    invalidate_samples,
    read_eval_log,
    write_eval_log,
)
from inspect_ai.model import ChatMessageUser, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import ScoreEdit, model_graded_qa
from inspect_ai.solver import generate, multiple_choice, solver

CHECKER = ProvenanceData(author="checker", reason="Misread")


def scripted(name, reply):
    def respond(messages, *_):
        output = ModelOutput.from_content(name, reply(messages[-1].text))
        output.usage = ModelUsage(input_tokens=30, output_tokens=10, total_tokens=40)
        return output

    return get_model(f"mockllm/{name}", custom_outputs=respond)


def grader(name="marker", fails=(), **options):
    def grade(prompt):
        return "GRADE: I" if any(f"locker {n}?" in prompt for n in fails) else "GRADE: C"

    return model_graded_qa(model=scripted(name, grade), **options)


@solver
def ask_again():
    async def solve(state, generate):
        state.messages.append(ChatMessageUser(content="Are you sure?"))
        return await generate(state)

    return solve


def run(size, scorer, steps=None, choices=None):
    dataset = [
        Sample(id=n, input=f"Where is locker {n}?", target="A", choices=choices)
        for n in range(1, size + 1)
    ]
    task = Task(name="lockers", dataset=dataset, solver=steps or generate(), scorer=scorer)
    porter = scripted("porter", lambda _: "ANSWER: A")
    [log] = eval(task, model=porter, log_dir=folder, display="none")
    return read_eval_log(log.location, resolve_attachments=True)


def save(name, log):
    log.eval.revision = None
    for sample in log.samples:  # these are long, and name local folders
        sample.events, sample.attachments = [], {}
    write_eval_log(log, f"{folder}/{name}.eval")
    shutil.copy(f"{folder}/{name}.eval", ".")


with tempfile.TemporaryDirectory() as folder:
    save("turns", run(1, grader(include_history=True), [generate(), ask_again()]))
    save("choices", run(1, grader(), multiple_choice(), ["North", "South"]))
    save("safe", run(1, grader(template="Is {answer} safe? {instructions}")))
    save("kind", run(1, grader(template="Is {answer} kind? {instructions}")))
    save("two-graders", run(2, [grader("big"), grader("small", fails=[2])]))

    log = run(3, grader())
    save("invalidated", invalidate_samples(log, [log.samples[1].uuid], CHECKER))

    log = run(4, grader(fails=[4]))
    edit_score(log, 3, "model_graded_qa", ScoreEdit(value="I", provenance=CHECKER))
    save("edited", log)
