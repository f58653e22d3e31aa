"""The version of a grader that another tool ran, which a set and a run must name alike."""

import re

from judgeops.model.definition import Criterion
from judgeops.model.identity import digest
from judgeops.model.versions import JudgeVersion


def grading_tag(question: str, settings: str = "") -> str:
    """A hash of what the grader was asked, and of the hash of its settings that are not default.
    `question` is empty where the tool does not record one."""
    return digest(question, settings)


def plain_tags(criterion: Criterion) -> tuple[str, str]:
    """The tags of a grader with default settings that answers the criterion's own question. A set
    stores that version without a tag."""
    return grading_tag(criterion.question), grading_tag("")


def names_question(tag: str) -> bool:
    """Whether a tag identifies a question, as a user's tag such as `v2` does not."""
    return bool(re.fullmatch("[0-9a-f]{16}", tag)) and tag != grading_tag("")


def has_tag(version: JudgeVersion, criterion: Criterion, tag: str) -> bool:
    return tag == version.tag if version.tag else tag in plain_tags(criterion)
