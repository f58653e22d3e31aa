"""Judge versions: exactly what produced a verdict."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import Self

from pydantic import Field, JsonValue

from judgeops.model.definition import Criterion, SetDefinition, Spec
from judgeops.model.identity import digest

TAKEOVER = 20
"""A model that answers this many calls in a row has replaced the judge's model. Fewer are taken
for a gateway's temporary fallback."""
_FALLBACK_SHARE = 0.1
"""A model that gave a larger share of the verdicts shapes the figures too much to be a fallback."""


class EndpointUsed(Spec):
    """The entry of `config.toml` behind a version. `name` is None for a judge without one.
    `target` is a fingerprint of what the entry points at, and None where the entry is missing.
    For a function or a program, a fingerprint of its code follows where the machine has it."""

    name: str | None = None
    target: str | None = None

    @classmethod
    def configured(cls, definition: SetDefinition, judge: str) -> Self:
        name = definition.judges[judge].endpoint
        return cls(name=name, target=definition.targets.get(name or ""))

    def differs_from(self, other: Self) -> bool:
        known_to_both = zip((self.target or "").split(), (other.target or "").split(), strict=False)
        return self.name != other.name or any(ours != theirs for ours, theirs in known_to_both)

    def has_entry_of(self, other: Self) -> bool:
        """Whether the entry is the same, whatever has become of its code."""
        ours, theirs = (self.target or "").split(), (other.target or "").split()
        return self.name == other.name and ours[:1] == theirs[:1]

    def adds_to(self, other: Self) -> bool:
        """Whether this is the same endpoint as `other`, with more of it known."""
        return not self.differs_from(other) and len(self.target or "") > len(other.target or "")


class JudgeVersion(Spec):
    """One judge answering one criterion, as it was configured and served.

    `tag` tells apart versions that look alike, as when a vendor changes a model behind its name.
    `reading` says how an import turned its scores into verdicts.
    `used` is when it last gave a verdict, and `verdicts` how many it has given. They are no part of
    its identity. Make a changed version with `configured`, not `model_copy`, which keeps the id.

    The first stored format recorded no `endpoint`, and a machine may lack the endpoint's entry.
    What is learnt later goes into `endpoint_learnt`, so that the id stays. `old_transcripts` marks
    a version of that format whose judge would now get other transcripts or fewer fields.
    """

    judge: str
    criterion: str
    rubric: str
    model: str | None = None
    served_model: str | None = None
    prompt: str | None = None
    parameters: dict[str, JsonValue] = {}
    tag: str = ""
    reading: str = ""
    endpoint: EndpointUsed | None = None
    endpoint_learnt: EndpointUsed | None = None
    old_transcripts: bool = False
    used: datetime | None = None
    verdicts: int = Field(default=0, exclude=True)

    @classmethod
    def configured(
        cls,
        definition: SetDefinition,
        judge: str,
        criterion: str,
        *,
        served_model: str | None = None,
        tag: str = "",
        reading: str = "",
    ) -> Self:
        """The version that the set's definition describes today."""
        spec = definition.judges[judge]
        return cls(
            judge=judge,
            criterion=criterion,
            rubric=definition.criteria[criterion].rubric,
            model=spec.model,
            served_model=served_model,
            prompt=spec.prompt,
            parameters=spec.parameters,
            tag=tag,
            reading=reading,
            endpoint=EndpointUsed.configured(definition, judge),
        )

    @cached_property
    def id(self) -> str:
        later_parts: list[object] = [self.reading] if self.reading else []
        if self.endpoint and self.endpoint.name:
            later_parts.append(self.endpoint.model_dump())
        question = self.judge, self.criterion, self.rubric
        configuration = self.model, self.served_model, self.prompt, self.parameters
        return digest(*question, *configuration, self.tag, *later_parts)

    def differences(self, definition: SetDefinition) -> list[str]:
        """The parts of the judge's configuration, or of the rubric, that have changed since."""
        today = self.configured(definition, self.judge, self.criterion)
        changed = [
            name
            for name in ("model", "prompt", "parameters", "rubric")
            if digest(getattr(self, name)) != digest(getattr(today, name))
        ]
        endpoint = self.endpoint_learnt or self.endpoint
        if endpoint and today.endpoint and endpoint.differs_from(today.endpoint):
            changed.append("code" if endpoint.has_entry_of(today.endpoint) else "endpoint")
        if self.old_transcripts:
            changed.append("way of showing items")
        return changed

    def matches(self, definition: SetDefinition) -> bool:
        return not self.differences(definition)

    def with_endpoint_learnt(self, definition: SetDefinition) -> Self | None:
        """The version with today's endpoint for an unknown one. None if it adds nothing."""
        known = self.endpoint_learnt or self.endpoint
        today = EndpointUsed.configured(definition, self.judge)
        if known is None or today.adds_to(known):
            return self.model_copy(update={"endpoint_learnt": today})
        return None

    def among(self, known: Iterable[Self], definition: SetDefinition) -> Self:
        """The `known` version that this configured one continues, or else itself. Their ids differ
        where one of them was made without knowing the endpoint."""
        alike = [
            version
            for version in known
            if version._origin == self._origin
            and version.served_model == self.served_model
            and version.matches(definition)
        ]
        return max(alike, key=lambda version: str(version.used or ""), default=self)

    @property
    def _origin(self) -> tuple[str, ...]:
        return self.judge, self.criterion, self.tag, self.reading


def by_age(versions: Iterable[JudgeVersion], definition: SetDefinition) -> list[JudgeVersion]:
    """Oldest first. The last is the current one: the latest that the definition describes, unless
    that is a fallback model."""
    versions = list(versions)
    described = [version for version in versions if version.matches(definition)]
    described_ids = {version.id for version in described}

    def age(version: JudgeVersion) -> tuple[object, ...]:
        name = version.tag or version.served_model or ""
        return (
            version.id in described_ids,
            not _is_fallback(version, described),
            _last_used(version),
            re.sub(r"\d+", lambda digits: digits[0].zfill(20), name),
            version.id,
        )

    return sorted(versions, key=age)


def _is_fallback(version: JudgeVersion, others: Sequence[JudgeVersion]) -> bool:
    """Whether a served model gave a small share of the verdicts, and never took over from the one
    that gave the rest."""
    return version.served_model is not None and any(
        main._origin == version._origin
        and main.served_model not in (None, version.served_model)
        and version.verdicts < _FALLBACK_SHARE * (version.verdicts + main.verdicts)
        and (version.verdicts < TAKEOVER or _last_used(version) <= _last_used(main))
        for main in others
    )


def _last_used(version: JudgeVersion) -> float:
    return version.used.timestamp() if version.used else 0


def grading_tag(question: str, settings: str = "") -> str:
    """The version tag of a grader that another tool ran, which is the same in a set and in a run.

    `question` is empty where the tool does not record one, and `settings` is a hash of those that
    are not default.
    """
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
