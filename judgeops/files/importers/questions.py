"""The question and the settings of another tool's grader, which decide the criterion and the judge
version under which a set stores its verdicts."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from judgeops.errors import InputError, listed, quoted
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.identity import digest
from judgeops.model.versions import grading_tag, plain_tags

_NO_EFFECT = re.compile(
    r"api_?key|secret|password|credential|headers|token$|timeout|retries|connections|cache|batch",
    re.IGNORECASE,
)
"""Settings that affect how a call is made, but not its answer. API keys are among them."""


@dataclass(frozen=True, slots=True)
class GraderQuestion:
    """What a grader was asked. `wordings` are other questions that mean the same on these items.
    With `in_reference`, each item's reference holds the rubric that the question points to.
    `show` names the fields that the grader read."""

    text: str
    guidance: str = ""
    wordings: tuple[str, ...] = ()
    in_reference: bool = False
    show: tuple[str, ...] = ()

    def is_asked_by(self, criterion: Criterion) -> bool:
        same_text = criterion.question in (self.text, *self.wordings)
        return same_text and self.guidance in criterion.guidance


def settings_hash(settings: Any) -> str:
    """A hash of the settings that affect a grader's verdicts. Empty if there are none."""
    deciding = _deciding(settings)
    return "" if _is_unset(deciding) else digest(deciding)


def _deciding(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    parts = {name: _deciding(part) for name, part in value.items() if not _NO_EFFECT.search(name)}
    return {name: part for name, part in parts.items() if not _is_unset(part)}


def _is_unset(value: Any) -> bool:
    return value in (None, "", {}, [])


def version_tag(question: GraderQuestion | None, settings: str, criterion: Criterion) -> str:
    """The tag of the judge version under which a set keeps a grader's verdicts."""
    text = ""
    if question:
        text = criterion.question if question.is_asked_by(criterion) else question.text
    tag = grading_tag(text, settings)
    return "" if tag in plain_tags(criterion) else tag


def criterion_names(
    file: str,
    questions: Mapping[str, GraderQuestion | None],
    settings: Collection[tuple[str, str]],
    options: ReadOptions,
    known: SetDefinition | None,
    tags: Mapping[str, Collection[str]],
    notes: list[str],
) -> dict[str, str]:
    """The set's name for each of the file's criteria.

    `settings` holds pairs of a file's criterion and a grader's settings. `tags` holds the tags of
    the set's judge versions, by criterion.
    """
    criteria = known.criteria if known else {}
    by_key = {column_key(name): name for name in criteria}

    def fits(file_criterion: str, question: GraderQuestion, name: str) -> bool:
        """Whether the criterion asks this question, or already has this grader's verdicts."""
        graders = (setting for criterion, setting in settings if criterion == file_criterion)
        return question.is_asked_by(criteria[name]) or any(
            version_tag(question, setting, criteria[name]) in tags.get(name, ())
            for setting in graders
        )

    def name_of(file_criterion: str) -> str:
        name = (
            file_criterion
            if file_criterion in criteria
            else by_key.get(column_key(file_criterion), file_criterion)
        )
        question = questions[file_criterion]
        if question is None or not tags.get(name) or fits(file_criterion, question, name):
            return name
        file_keys = set(map(column_key, questions))
        others = [other for other in criteria if column_key(other) not in file_keys]
        fitting = [other for other in others if fits(file_criterion, question, other)]
        if len(fitting) == 1:
            return fitting[0]
        raise _other_question(file, name, question, criteria[name], several=len(questions) > 1)

    if options.criterion and questions:
        file_criterion, name = _chosen(file, list(questions), options.criterion)
        names = {file_criterion: by_key.get(column_key(name), name)}
        if left_out := [other for other in questions if other != file_criterion]:
            notes.append(f"Left out {listed(left_out)}.")
    else:
        names = {file_criterion: name_of(file_criterion) for file_criterion in questions}
    if criteria and (new := [name for name in names.values() if name not in criteria]):
        notes.append(
            f"Added the criterion {listed(new)}. To count the answers toward one that the set had "
            "already, import the file with --criterion NAME."
        )
    return names


def _chosen(file: str, file_criteria: list[str], choice: str) -> tuple[str, str]:
    """--criterion NAME picks one criterion or renames the only one, and OLD=NEW does both."""
    by_key = {column_key(name): name for name in file_criteria}
    if column_key(choice) in by_key:
        return by_key[column_key(choice)], choice
    old, _, new = choice.partition("=")
    if new.strip() and column_key(old) in by_key:
        return by_key[column_key(old)], new.strip()
    if len(file_criteria) > 1 or new:
        raise InputError(
            f"{file}: --criterion must be one of {listed(file_criteria)}. "
            "To rename it, add =NEW_NAME."
        )
    return file_criteria[0], choice


def _other_question(
    file: str, name: str, question: GraderQuestion, criterion: Criterion, *, several: bool
) -> InputError:
    asks = f"asks {quoted(question.text, 200)}, and the set's {quoted(criterion.question, 200)}"
    if question.text == criterion.question:
        asks = "has other instructions than the set's"
    rename = f"{name}=NEW_NAME" if several else "NEW_NAME"
    return InputError(
        f"{file}: its {quoted(name)} {asks}. If this is another question, import the file with "
        f"--criterion {rename}. If it is the same in other words, give --criterion {name}, and "
        "its verdicts become a new version of the judge."
    )
