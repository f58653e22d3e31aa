"""Inspect AI's logs, as `.eval` archives and as `.json`."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from judgeops import limits
from judgeops.errors import InputError, quoted
from judgeops.files.archives import open_archive, read_member
from judgeops.files.cells import json_value, number_of, text_of
from judgeops.files.datafile import parse_json
from judgeops.files.importers.attempts import attempt_item
from judgeops.files.importers.graded import Answer, Foreign, Graded, ToolFile
from judgeops.model.records import Origin
from judgeops.validation import validated

_HEADERS = ("header.json", "_journal/start.json")
_QUESTION = "Is the output correct, going by its reference?"
_GRADES = {"C": ("pass", 1.0), "P": ("partial", 0.5), "I": ("fail", 0.0), "N": ("fail", 0.0)}
_NO_GRADE = "Grade not found in model output"
"""Older versions record a grader's unreadable reply as incorrect, with this explanation."""


class _Scorer(Foreign):
    name: str
    options: dict[str, Any] | None = None


class _Dataset(Foreign):
    sample_ids: list[str] | None = None


class _Config(Foreign):
    epochs: int | None = None


class _Eval(Foreign):
    task: str
    model: str
    model_roles: dict[str, Any] | None = None
    scorers: list[_Scorer] | None = None
    dataset: _Dataset = _Dataset()
    config: _Config = _Config()


class _Header(Foreign):
    status: str = "started"
    eval: _Eval


class _Score(Foreign):
    value: Any = None
    explanation: str | None = None
    reason: str | None = None
    metadata: dict[str, Any] | None = None


class _Output(Foreign):
    completion: str = ""
    choices: list[dict[str, Any]] = []


class _Sample(Foreign):
    id: str
    epoch: int = 1
    input: str | list[dict[str, Any]] = ""
    target: str | list[str] = ""
    messages: list[dict[str, Any]] = []
    output: _Output = _Output()
    scores: dict[str, _Score] | None = None
    metadata: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    attachments: dict[str, str] = {}
    model_usage: dict[str, dict[str, Any]] = {}
    role_usage: dict[str, dict[str, Any]] = {}
    total_time: float | None = None


def is_log(document: Any) -> bool:
    spec = document.get("eval") if isinstance(document, dict) else None
    return isinstance(spec, dict) and "task" in spec and "model" in spec


def is_archived_log(path: Path) -> bool:
    with open_archive(path) as archive:
        return not set(_HEADERS).isdisjoint(archive.namelist())


def read_log(name: str, document: dict[str, Any]) -> ToolFile:
    samples = document.get("samples")
    return _read(name, document, samples if isinstance(samples, list) else [])


def read_archived_log(path: Path) -> ToolFile:
    with open_archive(path) as archive:
        members = {member.filename: member for member in archive.infolist()}  # the last one wins

        def load(name: str) -> Any:
            return parse_json(read_member(archive, members[name]), f"{path}, {quoted(name)}")

        samples = (
            name for name in members if name.startswith("samples/") and name.endswith(".json")
        )
        header = load(next(name for name in _HEADERS if name in members))
        return _read(str(path), header, map(load, samples))


def _read(name: str, values: Any, samples: Iterable[Any]) -> ToolFile:
    header = validated(_Header, values, name)
    outputs = []
    for number, sample in enumerate(samples, start=1):
        origin = Origin(name, number)
        outputs.append(_graded(header.eval, validated(_Sample, sample, str(origin)), origin))
    if not outputs:
        raise InputError(f"{name}: this Inspect log has no samples. Run it with samples logged.")
    outputs.sort(key=lambda each: (each.item.fields["trial"], each.item.fields["task"]))
    file = ToolFile(name, outputs, [], never_run=list(_never_run(header, outputs, name)))
    _fill_in(header.eval, file)
    if errors := sum(each.error is not None for each in outputs):
        file.notes.append(f"Samples that ended in an error, and stay unresolved: {errors:,}.")
    if header.status != "success":
        file.notes.append(
            f"The run did not finish: its status is {quoted(header.status)}, and "
            f"{len(file.never_run):,} planned samples are not in the log."
        )
    return file


def _graded(spec: _Eval, sample: _Sample, origin: Origin) -> Graded:
    given = sample.input if isinstance(sample.input, str) else _messages(sample.input, sample)
    item = attempt_item(
        origin,
        task=sample.id,
        trial=sample.epoch,
        system=spec.model,
        family=f"{spec.task}/{sample.id}",
        texts=(given, _output(sample), " | ".join(_many(sample.target))),
        metadata=sample.metadata or {},
    )
    verdicts = [
        _verdict(name if key is None else f"{name}/{key}", _grader(spec, name, score), score, value)
        for name, score in (sample.scores or {}).items()
        for key, value in (
            score.value if isinstance(score.value, dict) else {None: score.value}
        ).items()
    ]
    error = text_of(sample.error.get("message")) or "The sample failed." if sample.error else None
    return Graded(item, verdicts, error=error, usage=_usage(spec, sample))


def _verdict(criterion: str, judge: str | None, score: _Score, value: Any) -> Answer:
    explanation = score.explanation or ""
    value = json_value(value)
    if score.reason == "grader_failed" or explanation.startswith(_NO_GRADE):
        value = None
    if isinstance(value, bool):
        value = "C" if value else "I"
    value, number = _GRADES.get(text_of(value), (value, number_of(value)))
    reply = _many((score.metadata or {}).get("grading"))[-1:]
    served = text_of(reply[0].get("model")) if reply and isinstance(reply[0], dict) else ""
    return Answer(criterion, judge, value, number, explanation, served or None)


def _grader(spec: _Eval, name: str, score: _Score | None = None) -> str | None:
    """The model behind a scorer, or None for a rule. Inspect numbers a scorer used twice."""
    scorers, seen = {}, Counter[str]()
    for scorer in spec.scorers or ():
        scorers[f"{scorer.name}{seen[scorer.name] or ''}"] = scorer.options or {}
        seen[scorer.name] += 1
    options = scorers.get(name, {})
    graded = score is not None and "grading" in (score.metadata or {})
    if not (graded or "model_graded" in name or options.get("model") or options.get("model_role")):
        return None
    role = (spec.model_roles or {}).get(text_of(options.get("model_role", "grader")))
    models = _many(options.get("model") or role or spec.model)
    return "+".join(text_of(m.get("model") if isinstance(m, dict) else m) for m in models)


def _fill_in(spec: _Eval, file: ToolFile) -> None:
    """Each sample gets a verdict from each scorer, so that errors stay in the denominator."""
    graders: dict[str, str | None] = {}
    served: dict[str, str] = {}
    for verdict in (verdict for each in file.outputs for verdict in each.verdicts):
        graders[verdict.criterion] = graders.get(verdict.criterion) or verdict.who
        if verdict.served_model:
            served[verdict.criterion] = verdict.served_model
    # A scorer that returns several values returns none at all when it fails.
    split = {name.rpartition("/")[0] for name in graders}
    graders = {name: judge for name, judge in graders.items() if name not in split}
    graders = graders or {each.name: _grader(spec, each.name) for each in spec.scorers or ()}
    file.questions = {name: _QUESTION for name in graders if name.startswith("model_graded")}
    for each in (*file.outputs, *file.never_run):
        given = {verdict.criterion: verdict for verdict in each.verdicts}
        each.verdicts = [
            given.get(name) or Answer(name, None, None, text=each.error or "") for name in graders
        ]
        for verdict in each.verdicts:
            verdict.who = graders[verdict.criterion]
            # A failed call names no model. As a version of its own it would leave the coverage.
            verdict.served_model = verdict.served_model or served.get(verdict.criterion)


def _never_run(header: _Header, outputs: list[Graded], name: str) -> Iterator[Graded]:
    spec = header.eval
    logged = {(each.item.fields["task"], each.item.fields["trial"]) for each in outputs}
    for task in spec.dataset.sample_ids or () if header.status != "success" else ():
        for epoch in range(1, min(spec.config.epochs or 1, limits.REPEATS) + 1):
            if (task, epoch) not in logged:
                graded = _graded(spec, _Sample(id=task, epoch=epoch), Origin(name, 0))
                graded.error = "The run ended before this sample."
                yield graded


def _output(sample: _Sample) -> Any:
    """The answer, or the whole transcript where the system used tools."""
    roles = [message.get("role") for message in sample.messages]
    if "tool" in roles and "assistant" in roles:
        return _messages(sample.messages[roles.index("assistant") :], sample)
    if sample.output.completion or not sample.output.choices:
        return sample.output.completion
    message = sample.output.choices[0].get("message")
    return _text(message.get("content"), sample) if isinstance(message, dict) else ""


def _messages(messages: list[dict[str, Any]], sample: _Sample) -> list[dict[str, Any]]:
    """In the usual chat form, without the ids and model names that would unblind a rater."""
    shaped = []
    for message in messages:
        failure = message.get("error")
        content = _text(message.get("content"), sample)
        if not content and isinstance(failure, dict):
            content = text_of(failure.get("message"))
        own: dict[str, Any] = {"role": message.get("role"), "content": content}
        if calls := [call for call in _many(message.get("tool_calls")) if isinstance(call, dict)]:
            own["tool_calls"] = [_call(call) for call in calls]
        if "tool_call_id" in message:
            own["tool_call_id"] = message["tool_call_id"]
        shaped.append(own)
    return shaped


def _call(call: dict[str, Any]) -> dict[str, Any]:
    arguments = json.dumps(call.get("arguments"), ensure_ascii=False)
    function = {"name": call.get("function"), "arguments": arguments}
    return {"id": call.get("id"), "type": "function", "function": function}


def _text(content: Any, sample: _Sample) -> str:
    parts = [
        str(part.get("text", f"[{part.get('type')}]")) if isinstance(part, dict) else str(part)
        for part in _many(content)
    ]
    return "\n".join(
        sample.attachments.get(part.removeprefix("attachment://"), part) for part in parts
    )


def _usage(spec: _Eval, sample: _Sample) -> dict[str, float | None]:
    """The graded system's own use, without its grader's."""
    own = sample.model_usage.get(spec.model, {})
    shared = sample.role_usage.get("grader", {}) if len(sample.model_usage) == 1 else {}
    usage = {"seconds": number_of(sample.total_time)}
    for name, key in (("tokens", "total_tokens"), ("cost", "total_cost")):
        total = number_of(own.get(key))
        usage[name] = None if total is None else total - (number_of(shared.get(key)) or 0)
    return usage


def _many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
