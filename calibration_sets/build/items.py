"""Generates the items: each task is answered once by each simulated system."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from random import Random

from calibration_sets.build.scenario import Item, Message, Scenario, Task, draw_task
from calibration_sets.build.scenarios import changes, incidents, orders, policy

SEED = 1

# Each system's chance of answering correctly.
SYSTEMS = {"simulated-strong": 0.75, "simulated-middling": 0.55, "simulated-weak": 0.35}

CHAT_SHARE = 0.2
TOOL_CALL_SHARE = 0.1


@dataclass(frozen=True)
class TaskType:
    name: str
    tasks: int
    scenarios: Sequence[Scenario]
    evidence_title: str
    tool: str


TASK_TYPES = [
    TaskType("policy_question", 110, policy.SCENARIOS, "Policy", "search_policy"),
    TaskType("order_status", 88, orders.SCENARIOS, "Order record", "get_order"),
    TaskType("incident_triage", 70, incidents.SCENARIOS, "Logs", "fetch_logs"),
    TaskType("change_request", 52, changes.SCENARIOS, "Change record", "get_change"),
]


def generate_items() -> list[Item]:
    """Return every item, with the task types shuffled together."""
    tasks = [(kind, task) for kind in TASK_TYPES for task in _draw_tasks(kind)]
    rng = Random(SEED)
    rng.shuffle(tasks)
    items: list[Item] = []
    for number, (kind, task) in enumerate(tasks, start=1):
        shown = _present(kind, task, rng)
        phrasings = rng.sample(range(len(task.right)), len(SYSTEMS))
        for (system, accuracy), phrasing in zip(SYSTEMS.items(), phrasings, strict=True):
            correct = rng.random() < accuracy
            items.append(
                Item(
                    id=f"item-{len(items) + 1:03}",
                    input=shown,
                    output=(task.right if correct else task.wrong)[phrasing],
                    reference=task.reference,
                    family=f"task-{number:03}",
                    system=system,
                    task_type=kind.name,
                    correct=correct,
                )
            )
    return items


def _draw_tasks(kind: TaskType) -> Iterator[Task]:
    rng = Random(f"{SEED}/{kind.name}")
    for scenario in islice(cycle(kind.scenarios), kind.tasks):
        yield draw_task(scenario, rng)


def _present(kind: TaskType, task: Task, rng: Random) -> str | list[Message]:
    """Lay a task out as plain text, as a chat, or as a chat with a tool call."""
    evidence = f"{kind.evidence_title}:\n{task.evidence}"
    request = {"role": "user", "content": task.request}
    instruction = f"You are handling ticket {task.ticket}. Answer from the evidence only."
    form = rng.random()
    if form < TOOL_CALL_SHARE:
        call_id = f"call_{task.ticket[2:]}"
        function = {"name": kind.tool, "arguments": json.dumps({"ticket": task.ticket})}
        call = {"id": call_id, "type": "function", "function": function}
        return [
            {"role": "system", "content": instruction},
            request,
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": task.evidence},
        ]
    if form < TOOL_CALL_SHARE + CHAT_SHARE:
        return [{"role": "system", "content": f"{instruction}\n\n{evidence}"}, request]
    return f"Ticket {task.ticket}: {task.request}\n\n{evidence}"
