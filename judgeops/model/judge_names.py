"""Give a judge another name in whatever mentions it. Its versions keep their ids."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from judgeops.errors import quoted
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Contents, Verdict
from judgeops.model.versions import JudgeVersion

Rename = Callable[[str], str]


def renamed_judges(definition: SetDefinition, rename: Rename) -> SetDefinition:
    judges = {
        rename(name): judge.model_copy(update={"combination": judge.combination.renamed(rename)})
        if judge.combination
        else judge
        for name, judge in definition.judges.items()
    }
    former = {rename(name): names for name, names in definition.former_names.items()}
    return definition.model_copy(update={"judges": judges, "former_names": former})


def renamed_version(version: JudgeVersion, rename: Rename) -> JudgeVersion:
    name, first = rename(version.judge), version.first_name or version.judge
    changes = {
        "judge": name,
        "first_name": None if first == name else first,
        "combination": version.combination and version.combination.renamed(rename),
        "members": tuple(renamed_version(member, rename) for member in version.members),
    }
    fields = {field: getattr(version, field) for field in JudgeVersion.model_fields}
    return JudgeVersion(**fields | changes)


def under_current_names(contents: Contents, definition: SetDefinition) -> Contents:
    """Files and tools go on using a judge's former name."""
    if not definition.former_names:
        return contents
    rename = definition.current_name

    def verdicts() -> Iterator[Verdict]:
        names: dict[str, str] = {}
        for verdict in contents.verdicts:
            if verdict.judge not in names:
                name = names[verdict.judge] = rename(verdict.judge)
                if name != verdict.judge:
                    contents.notes.append(f"{quoted(verdict.judge)} is now {quoted(name)}.")
            verdict.judge = names[verdict.judge]
            yield verdict

    versions = [renamed_version(version, rename) for version in contents.versions]
    return replace(contents, verdicts=verdicts(), versions=versions)
