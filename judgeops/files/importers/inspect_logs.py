"""Inspect AI's logs, as `.eval` archives and as `.json`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, quoted
from judgeops.files.importers.attempts import attempt_item
from judgeops.files.importers.graded import Foreign, GradedOutput, ToolAnswer, ToolFile
from judgeops.files.importers.inspect_samples import (
    InspectSample,
    InspectScore,
    as_list,
    former_texts,
    texts,
)
from judgeops.files.importers.inspect_scorers import EvalSpec, Scorer, scorers_of
from judgeops.files.table.archives import open_archive, read_member
from judgeops.files.table.cells import json_value, number_of, text_of, time_of
from judgeops.files.table.datafile import parse_json
from judgeops.model.records import Origin
from judgeops.validation import validated

_HEADERS = ("header.json", "_journal/start.json")
_GRADES = {"C": ("pass", 1.0), "P": ("partial", 0.5), "I": ("fail", 0.0), "N": ("fail", 0.0)}
_NO_GRADE = "Grade not found in model output"
"""Older versions record a grader's unreadable reply as incorrect, with this explanation."""
_FAILURES = ("grader_failed", "scoring_failed")
_RULINGS = {"excluded": "invalid", "zeroed": "agent_failure"}
"""An operator's reasons for an edit that answers no question, and what a run counts instead."""


class _Header(Foreign):
    status: str = "started"
    eval: EvalSpec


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
    scorers = scorers_of(header.eval)
    outputs, invalidated = [], 0
    for number, written in enumerate(samples, start=1):
        origin = Origin(name, number)
        sample = validated(InspectSample, written, str(origin))
        outputs.append(_graded(header.eval, scorers, sample, origin))
        invalidated += sample.invalidation is not None
    if not outputs:
        raise InputError(f"{name}: this Inspect log has no samples. Run it with samples logged.")
    outputs.sort(key=lambda graded: (graded.item.fields["trial"], graded.item.fields["task"]))
    file = ToolFile(name, outputs, [], never_run=list(_never_run(header, outputs, name)))
    _fill_in(file, scorers)
    if errors := sum(graded.error is not None for graded in outputs) - invalidated:
        file.notes.append(f"Samples that ended in an error, and stay unresolved: {errors:,}.")
    if invalidated:
        file.notes.append(f"Samples that were invalidated, and stay unresolved: {invalidated:,}.")
    if header.status != "success":
        file.notes.append(
            f"The run did not finish: its status is {quoted(header.status)}, and "
            f"{len(file.never_run):,} planned samples are not in the log."
        )
    return file


def _graded(
    spec: EvalSpec, scorers: dict[str, Scorer], sample: InspectSample, origin: Origin
) -> GradedOutput:
    metadata, reference = sample.metadata or {}, " | ".join(as_list(sample.target))
    item_of = partial(
        attempt_item,
        origin,
        task=sample.id,
        trial=sample.epoch,
        system=spec.model,
        family=f"{spec.task}/{sample.id}",
        metadata=metadata,
    )
    whole, former = texts(sample), former_texts(sample)
    graded = GradedOutput(item_of(texts=(*whole, reference)), usage=_usage(spec, sample))
    graded.family_stated = bool(metadata.get("family"))
    if former != whole:
        graded.former_ids = (item_of(texts=(*former, reference)).id,)
    for name, score in (sample.scores or {}).items():
        if original := score.original:
            if name not in scorers:
                scorers[name] = Scorer(spec, name, name, {})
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


def _verdicts(name: str, score: InspectScore, original: InspectScore) -> list[ToolAnswer]:
    explanation = original.explanation or ""
    failed = original.reason in _FAILURES or explanation.startswith(_NO_GRADE)
    served = text_of(original.grading[-1].get("model")) if original.grading else ""
    # Release 0.1.0 stored edits as verdicts. With a time, the grader's own verdict replaces that
    # one, and is not taken for an old file that would undo a correction.
    edited = score.edits[-1].provenance if score.edits else None
    verdicts = _answers(name, original.value)
    for verdict in verdicts:
        verdict.text, verdict.served_model = explanation, served or None
        verdict.status = _RULINGS.get(score.reason or "")
        verdict.time = time_of(edited.timestamp) if edited else None
        if failed:
            verdict.value = verdict.score = None
    return verdicts


def _labels(name: str, edit: InspectScore) -> list[ToolAnswer]:
    """Whoever edits a score has chosen the sample, and sees the verdict."""
    if edit.value == "UNCHANGED" or edit.reason in _RULINGS:
        return []
    labels = _answers(name, edit.value)
    for label in labels:
        label.who, label.kind = "inspect-editor", "assisted"
        if edit.provenance:
            label.who = edit.provenance.author.strip() or label.who
            label.text = edit.provenance.reason or ""
            label.time = time_of(edit.provenance.timestamp)
    return labels


def _answers(name: str, value: Any) -> list[ToolAnswer]:
    """A score with several values answers a criterion for each."""
    parts = {f"{name}/{k}": v for k, v in value.items()} if isinstance(value, dict) else None
    answers = []
    for criterion, part in ({name: value} if parts is None else parts).items():
        grade = json_value(part)
        if isinstance(grade, bool):  # whether true is a pass depends on the scorer
            grade = int(grade)
        grade, number = _GRADES.get(text_of(grade), (grade, number_of(grade)))
        answers.append(ToolAnswer(criterion, None, grade, number))
    return answers


def _fill_in(file: ToolFile, scorers: dict[str, Scorer]) -> None:
    """Each sample gets a verdict from each scorer, so that errors stay in the denominator."""
    verdicts = [verdict for graded in file.outputs for verdict in graded.verdicts]
    served = {v.criterion: v.served_model for v in verdicts if v.served_model}
    names = list(dict.fromkeys(verdict.criterion for verdict in verdicts)) or list(scorers)
    # A scorer that returns several values returns none at all when it fails.
    split = {name.rpartition("/")[0] for name in names}
    scorer_of = {
        name: scorers.get(name) or scorers[_scorer_name(name, scorers)]
        for name in names
        if name not in split
    }
    blanks = {
        name: ToolAnswer(name, scorer.judge, None, served_model=served.get(name))
        for name, scorer in scorer_of.items()
    }
    for name, scorer in scorer_of.items():
        if scorer.judge:
            blanks[name].settings = scorer.settings
            if name == scorer.name and (question := scorer.question):
                file.questions[name] = question
    file.shared = _shared_questions(file, scorer_of)
    for graded in (*file.outputs, *file.never_run):
        given = {verdict.criterion: verdict for verdict in graded.verdicts}
        graded.verdicts = [
            given.get(name) or replace(blank, text=graded.error or "")
            for name, blank in blanks.items()
        ]
        for verdict in graded.verdicts:
            blank = blanks[verdict.criterion]
            verdict.who, verdict.settings = blank.who, blank.settings
            # A failed call names no model. As a version of its own it would leave the coverage.
            verdict.served_model = verdict.served_model or blank.served_model


def _scorer_name(criterion: str, scorers: dict[str, Scorer]) -> str:
    return max((name for name in scorers if criterion.startswith(f"{name}/")), key=len)


def _shared_questions(file: ToolFile, scorers: dict[str, Scorer]) -> dict[str, str]:
    """Different models that one scorer asks the same question answer one criterion."""
    first: dict[object, str] = {}
    judges: set[tuple[str, str | None]] = set()
    shared = {}
    for name, question in file.questions.items():
        scorer = scorers[name]
        criterion = first.setdefault((scorer.kind, question), name)
        if criterion != name and (criterion, scorer.judge) not in judges:
            shared[name] = criterion
        judges.add((criterion, scorer.judge))
    return shared


def _never_run(header: _Header, outputs: list[GradedOutput], name: str) -> Iterator[GradedOutput]:
    spec = header.eval
    logged = {(graded.item.fields["task"], graded.item.fields["trial"]) for graded in outputs}
    for task in spec.dataset.sample_ids or () if header.status != "success" else ():
        for epoch in range(1, min(spec.config.epochs or 1, size_limits.REPEATS) + 1):
            if (task, epoch) not in logged:
                graded = _graded(spec, {}, InspectSample(id=task, epoch=epoch), Origin(name, 0))
                graded.error = "The run ended before this sample."
                yield graded


def _usage(spec: EvalSpec, sample: InspectSample) -> dict[str, float | None]:
    """The graded system's own use, without its grader's."""
    own = sample.model_usage.get(spec.model, {})
    shared = sample.role_usage.get("grader", {}) if len(sample.model_usage) == 1 else {}
    usage = {"seconds": number_of(sample.total_time)}
    for name, key in (("tokens", "total_tokens"), ("cost", "total_cost")):
        total = number_of(own.get(key))
        usage[name] = None if total is None else total - (number_of(shared.get(key)) or 0)
    return usage
