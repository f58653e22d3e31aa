"""How close a judge run comes to the rate that the server allows, with every verdict stored."""

import asyncio
import json
import multiprocessing
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.harness import Row, judgeops
from judgeops.access import OPERATOR
from judgeops.judges.run import run_judge
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Contents, Item
from judgeops.sets.importing import import_contents
from judgeops.settings import Settings
from judgeops.workspace import Workspace

CONCURRENCY = 64
CALL_SECONDS = 0.2
POSSIBLE = CONCURRENCY / CALL_SECONDS
TARGET = 0.85

_VERDICT = json.dumps({"reason": "It agrees with the reference. " * 4, "verdict": "pass"})
_BODY = json.dumps(
    {
        "model": "simulated",
        "choices": [{"message": {"content": _VERDICT}, "finish_reason": "stop"}],
        # Fewer prompt tokens than the items need would be read as a cut prompt.
        "usage": {"prompt_tokens": 850, "completion_tokens": 40},
    }
).encode()
_REPLY = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(_BODY), _BODY)


def run(quick: bool) -> list[Row]:
    calls = CONCURRENCY * (25 if quick else 100)
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        server = multiprocessing.Process(target=_serve, args=(listener,), daemon=True)
        server.start()
        try:
            with tempfile.TemporaryDirectory() as home:
                return _measure(Path(home), listener.getsockname()[1], calls)
        finally:
            server.kill()


def _measure(home: Path, port: int, calls: int) -> list[Row]:
    (home / "config.toml").write_text(
        f'[endpoints.slow]\nurl = "http://127.0.0.1:{port}/v1"\nconcurrency = {CONCURRENCY}\n'
    )
    definition = SetDefinition.model_validate(
        {
            "name": "rate",
            "holdout": 0,
            "criteria": {"correct": {"question": "Is the answer correct?"}},
            "judges": {"judge": {"endpoint": "slow", "model": "simulated"}},
        }
    )
    items = (Item(str(n), f"Question {n}. " * 50, f"Answer {n}. " * 70) for n in range(calls))
    with Workspace(Settings(home)) as workspace:
        import_contents(workspace, OPERATOR, Contents(definition, items))
        start, cpu = time.perf_counter(), time.process_time()
        result = run_judge(workspace, OPERATOR, "rate", "judge")
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    assert result.graded == calls, result
    environment = {"JUDGEOPS_HOME": str(home), "JUDGEOPS_DATABASE_URL": "", "JUDGEOPS_URL": ""}
    whole = judgeops("judge", "run", "rate", "--tag", "again", env=environment).seconds
    work = f"{calls:,} calls of 200 ms, {CONCURRENCY} at once"
    return [
        _row(f"{work}, in process", calls / seconds),
        _row(f"{work}, as a whole command", calls / whole),
        Row("Processor time for a call, storing included", f"{cpu / calls * 1e3:.1f} ms"),
    ]


def _row(work: str, rate: float) -> Row:
    measured = f"{rate:.0f} calls/s, {rate / POSSIBLE:.0%}"
    return Row(
        work, measured, f"{POSSIBLE:.0f} possible", f"{TARGET:.0%}", rate / POSSIBLE >= TARGET
    )


def _serve(listener: socket.socket) -> None:
    """In a process of its own, so that it takes no turns with the client's threads."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
                await asyncio.sleep(CALL_SECONDS)
                writer.write(_REPLY)
        writer.close()

    async def listen() -> None:
        server = await asyncio.start_server(answer, sock=listener, backlog=256)
        await server.serve_forever()

    asyncio.run(listen())
