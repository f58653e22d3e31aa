"""A set of simulated agents' transcripts, each of 200 steps and 1 MB."""

from collections.abc import Iterator
from pathlib import Path

import orjson

STEPS = 200
_POLICY = "\n\n".join(f"## Rule {n}\n**Check** the booking before step {n}." for n in range(100))


def write_transcripts(folder: Path, size: int) -> Path:
    folder.mkdir(parents=True)
    with (folder / "items.jsonl").open("wb") as file:
        for number in range(size):
            asked = [
                {"role": "system", "content": _POLICY},
                {"role": "user", "content": f"Task {number}: move my flight."},
            ]
            item = {"id": f"run-{number}", "input": asked, "output": list(_run(number))}
            file.write(orjson.dumps(item) + b"\n")
    (folder / "set.toml").write_text('[criteria.correct]\nquestion = "Was the task done?"\n')
    return folder


def _run(number: int) -> Iterator[dict[str, object]]:
    """Every fourth step is a message. The others are calls, whose results are JSON on one line."""
    for step in range(1, STEPS + 1):
        if step % 4 == 0:
            yield {"role": "assistant", "content": f"I **found** `{number}-{step}`. " * 8}
            continue
        rows = [
            {"flight": f"F{number}-{step}-{row}", "seats": row, "open": True} for row in range(150)
        ]
        function = {"name": "search", "arguments": f'{{"page":{step}}}'}
        yield {"role": "assistant", "tool_calls": [{"id": str(step), "function": function}]}
        yield {"role": "tool", "tool_call_id": str(step), "content": orjson.dumps(rows).decode()}
