"""Inspect AI's logs, as `.eval` archives and as `.json`."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from string import ascii_uppercase
from typing import Any

from pydantic import AliasPath, Field

from judgeops import size_limits
from judgeops.errors import InputError, quoted
from judgeops.files.importers.attempts import TaskAttempt, field_name
from judgeops.files.importers.tool_file import (
    GradedOutput,
    GraderQuestion,
    Importer,
    ToolAnswer,
    ToolFile,
    ToolJson,
    settings_hash,
)
from judgeops.files.options import InputFile
from judgeops.files.table.cells import json_value, number_of, text_of, time_of
from judgeops.files.table.datafile import open_archive, parse_json, read_member
from judgeops.model.definition import UNBLINDING
from judgeops.model.identity import fold
from judgeops.model.records import Content, Origin
from judgeops.validation import validated

_Message = dict[str, Any]

_ATTACHMENT = "attachment://"
_HEADERS = ("header.json", "_journal/start.json")
_GRADES = {"C": ("pass", 1.0), "P": ("partial", 0.5), "I": ("fail", 0.0), "N": ("fail", 0.0)}
_NO_GRADE = "Grade not found in model output"
"""Older versions record a grader's unreadable reply as incorrect, with this explanation."""
_FAILURES = ("grader_failed", "scoring_failed")
_STATUS_OF_EDIT = {"excluded": "invalid", "zeroed": "agent_failure"}
"""Reasons for an edit that is not a label, with the status that a run counts instead."""
_QUESTION = "Is the output correct, going by its reference?"
_DEFAULTS = {"include_history": False, "partial_credit": False, "reducer": "majority"}
_PARTS = {"question": "[input]", "answer": "[output]", "criterion": "[reference]"}
_VARIABLE = re.compile(r"(?<!\{)\{(\w+)[^{}]*\}")
_FILE = re.compile(r"\S+\.\w{1,8}|\w+://\S+")
_NONCE = re.compile(r"\b[0-9a-f]{8}\b")
_REPLY_FORMAT = re.compile(
    r"After assessing the submitted answer, reply with .*is one of CP?I\.\n", re.DOTALL
)
"""Inspect's default instructions, which only say how to write the grade."""
_LONGEST_QUESTION = 300
_PROMPTS_COMPARED = 50


class _Provenance(ToolJson):
    author: str = ""
    reason: str | None = None
    timestamp: str | None = None


class _Score(ToolJson):
    """An edited score's `history` starts with the scorer's own, unless a person made the score."""

    value: Any = None
    explanation: str | None = None
    reason: str | None = None
    metadata: dict[str, Any] | str | None = None
    provenance: _Provenance | None = None
    history: list["_Score"] = []

    @property
    def original(self) -> "_Score | None":
        """What the scorer gave."""
        if not self.history:
            return self
        first = self.history[0]
        is_edit = first.provenance or first.metadata == "UNCHANGED" or len(self.history) == 1
        return None if is_edit else first

    @property
    def edits(self) -> list["_Score"]:
        return self.history[1:] if self.original else self.history

    @property
    def grading(self) -> list[_Message]:
        """The prompt that a model grader got, and its reply."""
        return _objects(self.metadata.get("grading")) if isinstance(self.metadata, dict) else []


class _Sample(ToolJson):
    id: str
    epoch: int = 1
    input: str | list[_Message] = ""
    choices: list[str] | None = None
    target: str | list[str] = ""
    messages: list[_Message] = []
    completion: str = Field(default="", validation_alias=AliasPath("output", "completion"))
    reply: Any = Field(default=None, validation_alias=AliasPath("output", "choices", 0, "message"))
    scores: dict[str, _Score] | None = None
    metadata: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    invalidation: _Provenance | None = None
    attachments: dict[str, str] = {}
    model_usage: dict[str, dict[str, Any]] = {}
    role_usage: dict[str, dict[str, Any]] = {}
    total_time: float | None = None

    @property
    def answer(self) -> str:
        if self.completion or not isinstance(self.reply, dict):
            return self.completion
        return self.text(self.reply)

    def text(self, *messages: _Message) -> str:
        """The messages as plain text, in which an image is `[image]`."""
        return "\n".join(self._content_text(message.get("content")) for message in messages)

    def turn(self, message: _Message) -> _Message:
        """The usual chat form, without the ids and model names that would unblind a rater."""
        content = message.get("content")
        if all(map(_is_plain_text, _as_list(content))):
            content = self.text(message)
        turn = {"role": message.get("role"), "content": self._attached(content)}
        for call in _objects(message.get("tool_calls")):
            arguments = json.dumps(call.get("arguments"), ensure_ascii=False)
            function = {"name": call.get("function"), "arguments": arguments}
            calls = turn.setdefault("tool_calls", [])
            calls.append({"id": call.get("id"), "type": "function", "function": function})
        if "tool_call_id" in message:
            turn["tool_call_id"] = message["tool_call_id"]
        if isinstance(failure := message.get("error"), dict):
            turn["error"] = text_of(failure.get("message"))
        return turn

    def _content_text(self, content: Any) -> str:
        parts = (
            part.get("text", f"[{part.get('type')}]") if isinstance(part, dict) else part
            for part in _as_list(content)
        )
        return "\n".join(self._attached(str(part)) for part in parts)

    def _attached(self, value: Any) -> Any:
        """Replace each link to an attachment by its content."""
        if isinstance(value, dict):
            return {key: self._attached(part) for key, part in value.items()}
        if isinstance(value, list):
            return list(map(self._attached, value))
        if isinstance(value, str) and value.startswith(_ATTACHMENT):
            return self.attachments.get(value.removeprefix(_ATTACHMENT), value)
        return value


class _ScorerSpec(ToolJson):
    name: str
    options: dict[str, Any] | None = None


class _EvalSpec(ToolJson):
    task: str
    model: str
    model_generate_config: dict[str, Any] | None = None
    model_roles: dict[str, Any] | None = None
    scorers: list[_ScorerSpec] | None = None
    sample_ids: list[str] | None = Field(None, validation_alias=AliasPath("dataset", "sample_ids"))
    epochs: int | None = Field(None, validation_alias=AliasPath("config", "epochs"))


class _Header(ToolJson):
    status: str = "started"
    eval: _EvalSpec


class _Scorer:
    """`kind` is the scorer's function, and `name` that of its scores."""

    def __init__(self, spec: _EvalSpec, name: str, kind: str, options: dict[str, Any]) -> None:
        self.name, self.kind, self._options = name, kind, options
        role = (spec.model_roles or {}).get(text_of(options.get("model_role", "grader")))
        candidate = {"model": spec.model, "config": spec.model_generate_config}
        models = _as_list(options.get("model") or role or candidate)
        self._models = [m if isinstance(m, dict) else {"model": m} for m in models]
        self._by_model = "model_graded" in name or options.get("model") or options.get("model_role")
        template = options.get("template")
        in_log = isinstance(template, str) and not _FILE.fullmatch(template)
        self._template: str = str(template) if in_log else ""
        self._template_unknown = not in_log and bool(template or "model_graded" not in name)
        self._prompts: list[list[str]] = []

    def observe(self, score: _Score, sample: _Sample) -> None:
        """Learn from a score what the log's header leaves out."""
        if grading := score.grading:
            self._by_model = True
            if self._template_unknown and len(self._prompts) < _PROMPTS_COMPARED:
                self._prompts.append(_as_template(sample.text(grading[0]), sample).splitlines())

    @property
    def judge(self) -> str | None:
        """The grading model's name, or None for a rule."""
        names = (text_of(model.get("model")) for model in self._models)
        return "+".join(names) if self._by_model else None

    @property
    def template(self) -> str:
        """The grading template, or "" for Inspect's own. One in a file or in a custom scorer is not
        logged, and is reconstructed from the lines that most samples' grading prompts share."""
        if not self._prompts:
            return self._template
        counts = Counter(line for prompt in self._prompts for line in set(prompt))
        candidates = [
            [line for line in prompt if 2 * counts[line] > len(self._prompts)]
            for prompt in self._prompts
        ]
        return max((len(lines), "\n".join(lines)) for lines in candidates)[1]

    @property
    def question(self) -> GraderQuestion | None:
        instructions = text_of(self._options.get("instructions"))
        if template := self.template:
            names = _PARTS | {"instructions": instructions, "grader_nonce": "code"}
            asked = _VARIABLE.sub(lambda match: names.get(match[1], f"[{match[1]}]"), template)
        elif self.name.startswith("model_graded"):
            asked = f"{_QUESTION}\n\n{instructions}"
        else:
            return None
        asked = asked.strip()
        variables = set(_VARIABLE.findall(template)) - {*_PARTS, "instructions", "grader_nonce"}
        show = tuple(sorted(field_name(name) for name in variables if fold(name) not in UNBLINDING))
        if len(asked) <= _LONGEST_QUESTION and "\n" not in asked:
            return GraderQuestion(asked, show=show) if asked else None
        lines = [line.strip() for line in asked.splitlines() if line.strip().endswith("?")]
        if len(lines) == 1 and len(lines[0]) <= _LONGEST_QUESTION and not instructions:
            return GraderQuestion(lines[0], asked, show=show)
        return GraderQuestion("Does the output pass, going by the guidance?", asked, show=show)

    @property
    def settings(self) -> str:
        options = {
            name: value
            for name, value in self._options.items()
            if name not in ("model", "model_role") and value != _DEFAULTS.get(name)
        }
        models = {
            str(at): {"config": model.get("config"), "base_url": model.get("base_url")}
            for at, model in enumerate(self._models)
        }
        template = self.template or ("fact" if self.kind.endswith("model_graded_fact") else "")
        return settings_hash(options | {"template": template, "models": models})


def _recognises(source: InputFile) -> bool:
    file = source.file
    if file.format == "archive":
        with open_archive(file.path) as archive:
            return not set(_HEADERS).isdisjoint(archive.namelist())
    is_object = file.format == "json" and isinstance(file.document, dict)
    spec = file.document.get("eval") if is_object else None
    return isinstance(spec, dict) and "task" in spec and "model" in spec


def _read(source: InputFile) -> ToolFile:
    file = source.file
    if file.format != "archive":
        samples = file.document.get("samples")
        return _read_log(file.name, file.document, samples if isinstance(samples, list) else [])
    with open_archive(file.path) as archive:

        def load(name: str) -> Any:
            member = archive.getinfo(name)  # of two with one name, this is the later
            return parse_json(read_member(archive, member), f"{file.name}, {quoted(name)}")

        names = dict.fromkeys(archive.namelist())
        samples = (name for name in names if name.startswith("samples/") and name.endswith(".json"))
        header = load(next(name for name in _HEADERS if name in names))
        return _read_log(file.name, header, map(load, samples))


IMPORTER = Importer("an Inspect log", _recognises, _read, is_run=True)


def _read_log(name: str, values: Any, samples: Iterable[Any]) -> ToolFile:
    header = validated(_Header, values, name)
    scorers, uses = {}, Counter[str]()
    for scorer in header.eval.scorers or ():
        key = f"{scorer.name}{uses[scorer.name] or ''}"  # Inspect numbers one that is used twice
        scorers[key] = _Scorer(header.eval, key, scorer.name, scorer.options or {})
        uses[scorer.name] += 1
    outputs, invalidated = [], 0
    for number, sample_json in enumerate(samples, start=1):
        origin = Origin(name, number)
        sample = validated(_Sample, sample_json, str(origin))
        outputs.append(_graded(header.eval, scorers, sample, origin))
        invalidated += sample.invalidation is not None
    if not outputs:
        raise InputError(f"{name}: this Inspect log has no samples. Run it with samples logged.")
    outputs.sort(key=lambda graded: (graded.item.fields["trial"], graded.item.fields["task"]))
    file = ToolFile(name, outputs)
    if errors := sum(graded.error is not None for graded in outputs) - invalidated:
        file.notes.append(f"Samples that ended in an error, and stay unresolved: {errors:,}.")
    if invalidated:
        file.notes.append(f"Samples that were invalidated, and stay unresolved: {invalidated:,}.")
    if header.status != "success":
        file.never_run = list(_never_run(header.eval, file))
        file.notes.append(
            f"The run did not finish: its status is {quoted(header.status)}, and "
            f"{len(file.never_run):,} planned samples are not in the log."
        )
    _assign_graders(file, scorers)
    _share_questions(file, scorers)
    return file


def _graded(
    spec: _EvalSpec, scorers: dict[str, _Scorer], sample: _Sample, origin: Origin
) -> GradedOutput:
    metadata, reference = sample.metadata or {}, " | ".join(_as_list(sample.target))
    attempt = TaskAttempt(origin, sample.id, sample.epoch, spec.model, f"{spec.task}/{sample.id}")
    current, former = _texts(sample), _former_texts(sample)
    graded = GradedOutput(attempt.item((*current, reference), metadata), usage=_usage(spec, sample))
    graded.family_stated = bool(metadata.get("family"))
    if former != current:
        graded.former_ids = (attempt.item((*former, reference), metadata).id,)
    for name, score in (sample.scores or {}).items():
        if original := score.original:
            if name not in scorers:
                scorers[name] = _Scorer(spec, name, name, {})
            scorers[name].observe(original, sample)
            graded.verdicts += _verdicts(name, score, original)
        graded.labels += [label for edit in score.edits for label in _labels(name, edit)]
    if sample.invalidation:
        graded.error = f"The sample was invalidated. {sample.invalidation.reason or ''}".strip()
        graded.labels = []
        for verdict in graded.verdicts:
            verdict.value, verdict.score, verdict.text = None, None, graded.error
    elif sample.error:
        graded.error = text_of(sample.error.get("message")) or "The sample failed."
    return graded


def _verdicts(name: str, score: _Score, original: _Score) -> list[ToolAnswer]:
    explanation = original.explanation or ""
    failed = original.reason in _FAILURES or explanation.startswith(_NO_GRADE)
    served = text_of(original.grading[-1].get("model")) if original.grading else ""
    # Release 0.1.0 stored edits as verdicts. With a time, the grader's own verdict replaces that
    # one, and is not taken for an old file that would undo a correction.
    edited = score.edits[-1].provenance if score.edits else None
    verdicts = _answers(name, original.value)
    for verdict in verdicts:
        verdict.text, verdict.served_model = explanation, served or None
        verdict.status = _STATUS_OF_EDIT.get(score.reason or "")
        verdict.time = time_of(edited.timestamp) if edited else None
        if failed:
            verdict.value = verdict.score = None
    return verdicts


def _labels(name: str, edit: _Score) -> list[ToolAnswer]:
    """An edit is an assisted label, since the editor chose the sample and saw the verdict."""
    if edit.value == "UNCHANGED" or edit.reason in _STATUS_OF_EDIT:
        return []
    labels, editor = _answers(name, edit.value), edit.provenance or _Provenance()
    for label in labels:
        label.author, label.kind = editor.author.strip() or "inspect-editor", "assisted"
        label.text, label.time = editor.reason or "", time_of(editor.timestamp)
    return labels


def _answers(name: str, value: Any) -> list[ToolAnswer]:
    """A score with several values answers a criterion for each."""
    parts = {name: value}
    if isinstance(value, dict):
        parts = {f"{name}/{key}": part for key, part in value.items()}
    answers = []
    for criterion, part in parts.items():
        grade = json_value(part)
        if isinstance(grade, bool):  # whether true is a pass depends on the scorer
            grade = int(grade)
        grade, number = _GRADES.get(text_of(grade), (grade, number_of(grade)))
        answers.append(ToolAnswer(criterion, None, grade, number))
    return answers


def _assign_graders(file: ToolFile, scorers: dict[str, _Scorer]) -> None:
    """Name each verdict's grader. Give each sample a verdict from each scorer, unresolved if need
    be, so that errors stay in the denominator."""
    verdicts = [verdict for graded in file.outputs for verdict in graded.verdicts]
    served = {v.criterion: v.served_model for v in verdicts if v.served_model}
    names = list(dict.fromkeys(verdict.criterion for verdict in verdicts)) or list(scorers)
    # A scorer that returns several values returns none at all when it fails.
    multi_valued = {name.rpartition("/")[0] for name in names}
    graders = {}
    for name in (name for name in names if name not in multi_valued):
        scorer = scorers[max((key for key in scorers if f"{name}/".startswith(f"{key}/")), key=len)]
        graders[name] = (scorer.judge, scorer.settings if scorer.judge else "")
        if scorer.judge and name == scorer.name and (question := scorer.question):
            file.questions[name] = question
    for graded in (*file.outputs, *file.never_run):
        recorded = {verdict.criterion: verdict for verdict in graded.verdicts}
        graded.verdicts = [
            recorded.get(name) or ToolAnswer(name, None, None, text=graded.error or "")
            for name in graders
        ]
        for verdict in graded.verdicts:
            verdict.author, verdict.settings = graders[verdict.criterion]
            # A failed call names no model, and must still count against this version's coverage.
            verdict.served_model = verdict.served_model or served.get(verdict.criterion)


def _share_questions(file: ToolFile, scorers: dict[str, _Scorer]) -> None:
    """Scorers that differ only in their model share the first one's criterion."""
    first: dict[object, str] = {}
    judges: set[tuple[str, str | None]] = set()
    for name, question in file.questions.items():
        criterion = first.setdefault((scorers[name].kind, question), name)
        if criterion != name and (criterion, scorers[name].judge) not in judges:
            file.same_question[name] = criterion
        judges.add((criterion, scorers[name].judge))


def _never_run(spec: _EvalSpec, file: ToolFile) -> Iterator[GradedOutput]:
    logged = {(graded.item.fields["task"], graded.item.fields["trial"]) for graded in file.outputs}
    epochs = range(1, min(spec.epochs or 1, size_limits.REPEATS) + 1)
    for task, epoch in product(spec.sample_ids or (), epochs):
        if (task, epoch) not in logged:
            graded = _graded(spec, {}, _Sample(id=task, epoch=epoch), Origin(file.name, 0))
            yield replace(graded, error="The run ended before this sample.")


def _usage(spec: _EvalSpec, sample: _Sample) -> dict[str, float | None]:
    """The graded system's tokens, cost and time, without the grader's tokens and cost."""
    total_use = sample.model_usage.get(spec.model, {})
    grader_use = sample.role_usage.get("grader", {}) if len(sample.model_usage) == 1 else {}
    usage = {"seconds": number_of(sample.total_time)}
    for name, key in (("tokens", "total_tokens"), ("cost", "total_cost")):
        total = number_of(total_use.get(key))
        usage[name] = None if total is None else total - (number_of(grader_use.get(key)) or 0)
    return usage


def _as_template(prompt: str, sample: _Sample) -> str:
    """A grading prompt with the sample's own texts turned back into the template's variables."""
    values = {text_of(value): name for name, value in (sample.metadata or {}).items()}
    values["\n".join(_as_list(sample.target))] = "criterion"
    values[sample.input if isinstance(sample.input, str) else ""] = "question"
    values[sample.answer] = "answer"
    prompt = _NONCE.sub("{grader_nonce}", _REPLY_FORMAT.sub("", prompt))
    present = sorted((value for value in values if value.strip() and value in prompt), key=len)
    if not present:
        return prompt
    pattern = "|".join(rf"(?<![\w{{]){re.escape(value)}(?!\w)" for value in reversed(present))
    return re.sub(pattern, lambda match: f"{{{values[match[0]]}}}", prompt)


def _texts(sample: _Sample) -> tuple[Content, Content]:
    """The input, as the solver put it to the model, and the output: the answer, or every turn
    where there were several. A solver's own system prompt is left out, as it is for the grader."""
    task_input = sample.input
    if isinstance(task_input, str):
        task_input = [{"role": "user", "content": task_input}]
    task_input, turns = list(map(sample.turn, task_input)), list(map(sample.turn, sample.messages))
    replies = [at for at, message in enumerate(turns) if message["role"] == "assistant"]
    examples = sum(message["role"] == "assistant" for message in task_input)
    start = replies[examples] if len(replies) > examples else len(turns)
    opening = [m for m in turns[:start] if m["role"] != "system" or m in task_input]
    sent = sample.text(*opening)
    if not all(sample.text(message) in sent for message in task_input):
        opening = task_input + [message for message in opening if message not in task_input]
    choices = zip(ascii_uppercase, sample.choices or (), strict=False)
    options = [f"{letter}) {choice}" for letter, choice in choices]
    if not all(option in sent for option in options):
        opening.append({"role": "user", "content": "\n".join(options)})
    opening = opening or task_input
    is_text = isinstance(sample.input, str) and len(opening) == 1
    output = _output(turns[start:], sample)
    if is_text and isinstance(opening[0]["content"], str):
        return opening[0]["content"], output
    return opening, output


def _former_texts(sample: _Sample) -> tuple[Content, Content]:
    """What release 0.1.0 kept of a sample, from which it made the item's id."""

    def flat(message: _Message) -> _Message:
        turn = sample.turn(message)
        error = turn.pop("error", "")
        return turn | {"content": sample.text(turn) or error}

    task_input = sample.input if isinstance(sample.input, str) else list(map(flat, sample.input))
    roles = [message.get("role") for message in sample.messages]
    if "tool" in roles and "assistant" in roles:
        return task_input, list(map(flat, sample.messages[roles.index("assistant") :]))
    return task_input, sample.answer


def _output(turns: list[_Message], sample: _Sample) -> Content:
    """The final answer if it is the only turn, as the grader saw it. Otherwise every turn."""
    replies = [message for message in turns if message["role"] == "assistant"]
    kinds = {part.get("type") for message in replies for part in _objects(message["content"])}
    has_calls = any("tool_calls" in message for message in replies)
    if len(turns) <= 1 and not has_calls and kinds <= {"text", "reasoning"}:
        return sample.answer
    if sample.completion not in sample.text(*replies[-1:]):
        return [*turns, {"role": "assistant", "content": sample.completion}]
    return turns


def _is_plain_text(part: Any) -> bool:
    if isinstance(part, dict):
        return "text" in part and not part.get("citations")
    return isinstance(part, str)


def _objects(value: Any) -> list[dict[str, Any]]:
    return [part for part in _as_list(value) if isinstance(part, dict)]


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
