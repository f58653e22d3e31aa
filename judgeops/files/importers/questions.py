"""Which of a set's criteria each question in another tool's file belongs to."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from judgeops.errors import InputError, listed, quoted
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.versions import grading_tag, plain_tags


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

    `settings` pairs those with their graders' settings. `tags` has the tags of the set's judge
    versions by criterion.
    """
    criteria = known.criteria if known else {}
    spelled = {column_key(name): name for name in criteria}

    def fits(written: str, question: GraderQuestion, name: str) -> bool:
        """Whether the criterion asks this question, or took this grader's verdicts before."""
        graders = (setting for criterion, setting in settings if criterion == written)
        return question.is_asked_by(criteria[name]) or any(
            version_tag(question, setting, criteria[name]) in tags.get(name, ())
            for setting in graders
        )

    def name_of(written: str) -> str:
        name = written if written in criteria else spelled.get(column_key(written), written)
        question = questions[written]
        if question is None or not tags.get(name) or fits(written, question, name):
            return name
        in_file = set(map(column_key, questions))
        others = [other for other in criteria if column_key(other) not in in_file]
        fitting = [other for other in others if fits(written, question, other)]
        if len(fitting) == 1:
            return fitting[0]
        raise _other_question(file, name, question, criteria[name], several=len(questions) > 1)

    if options.criterion and questions:
        written, name = _chosen(file, list(questions), options.criterion)
        names = {written: spelled.get(column_key(name), name)}
        if left := [other for other in questions if other != written]:
            notes.append(f"Left out {listed(left)}.")
    else:
        names = {written: name_of(written) for written in questions}
    if criteria and (new := [name for name in names.values() if name not in criteria]):
        notes.append(
            f"Added the criterion {listed(new)}. To count the answers toward one that the set had "
            "already, import the file with --criterion NAME."
        )
    return names


def _chosen(file: str, written: list[str], choice: str) -> tuple[str, str]:
    """--criterion NAME picks one criterion or renames the only one, and OLD=NEW does both."""
    spelled = {column_key(name): name for name in written}
    if column_key(choice) in spelled:
        return spelled[column_key(choice)], choice
    old, _, new = choice.partition("=")
    if new.strip() and column_key(old) in spelled:
        return spelled[column_key(old)], new.strip()
    if len(written) > 1 or new:
        raise InputError(
            f"{file}: --criterion must be one of {listed(written)}. To rename it, add =NEW_NAME."
        )
    return written[0], choice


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
