"""Judge versions: exactly what produced a verdict."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, JsonValue

from judgeops.model.additions import Additions
from judgeops.model.combination import Combination
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.erased import ERASED
from judgeops.model.identity import digest
from judgeops.model.spec import Spec
from judgeops.results import optional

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

    Before format 0005, judges were not sent images. Such a version's `images` becomes "missed" if
    its set has any, and the version that replaces it has "resent", which gives it another id.

    A version with a `combination` holds its `members`' versions, so it changes whenever they do.

    Erasing words from a version must not change its id. `redacted` then has the hash of what is
    left, and the id that it stands for.
    A renamed judge's versions keep their ids, through its `first_name`.
    """

    judge: str
    first_name: str | None = None
    criterion: str
    rubric: str
    model: str | None = None
    served_model: str | None = None
    prompt: str | None = None
    additions: Additions | None = None
    parameters: dict[str, JsonValue] = {}
    tag: str = ""
    reading: str = ""
    endpoint: EndpointUsed | None = None
    endpoint_learnt: EndpointUsed | None = None
    old_transcripts: bool = False
    images: Literal["sent", "missed", "resent"] | None = None
    combination: Combination | None = None
    members: tuple["JudgeVersion", ...] = ()
    redacted: tuple[str, str] | None = optional()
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
        if spec.combination:
            names = spec.combination.members
            members = [cls.configured(definition, name, criterion) for name in names]
            return cls.combined(definition, judge, spec.combination, members)
        return cls(
            judge=judge,
            first_name=_first_name(definition, judge),
            criterion=criterion,
            rubric=definition.criteria[criterion].rubric,
            model=spec.model,
            served_model=served_model,
            prompt=spec.prompt,
            additions=spec.additions.get(criterion) or None,
            parameters=spec.parameters,
            tag=tag,
            reading=reading,
            endpoint=EndpointUsed.configured(definition, judge),
            images="sent" if spec.endpoint else None,
        )

    @classmethod
    def combined(
        cls, definition: SetDefinition, judge: str, rule: Combination, members: Sequence[Self]
    ) -> Self:
        """A combined judge's version over these versions of its members."""
        asked = definition.criteria[rule.criterion]
        oldest = min(members, key=lambda it: (asked.stands(it.rubric), it.rubric == asked.rubric))
        return cls(
            judge=judge,
            first_name=_first_name(definition, judge),
            criterion=rule.criterion,
            rubric=oldest.rubric,
            served_model=served_together(definition, {it.judge: it.served_model for it in members}),
            endpoint=EndpointUsed(),
            combination=rule,
            members=tuple(members),
            used=max(members, key=last_used).used,
            verdicts=members[0].verdicts,
        )

    @property
    def refers(self) -> bool:
        """Whether it sends its least certain items to people."""
        return self.combination is not None and self.combination.refers

    @property
    def missed_images(self) -> bool:
        return self.images == "missed" or any(member.missed_images for member in self.members)

    @property
    def is_called(self) -> bool:
        """Whether its verdicts come from an endpoint, and not from an import's scores."""
        endpoint = self.endpoint_learnt or self.endpoint
        return bool(endpoint and endpoint.name) and not self.reading

    @cached_property
    def id(self) -> str:
        later_parts: list[object] = [self.reading] if self.reading else []
        if self.endpoint and self.endpoint.name:
            later_parts.append(self.endpoint.model_dump())
        if self.additions:
            later_parts.append(self.additions.model_dump(exclude_defaults=True))
        if self.images == "resent":
            later_parts.append(self.images)
        if self.combination:
            first = {member.judge: member.first_name or member.judge for member in self.members}
            rule = self.combination.renamed(lambda name: first.get(name, name))
            rules = rule.model_dump(exclude_defaults=True)
            later_parts += [rules, [member.id for member in self.members]]
        question = self.first_name or self.judge, self.criterion, self.rubric
        configuration = self.model, self.served_model, self.prompt, self.parameters
        own = digest(*question, *configuration, self.tag, *later_parts)
        return self.redacted[1] if self.redacted and self.redacted[0] == own else own

    def differences(self, definition: SetDefinition) -> list[str]:
        """The parts of the judge's configuration, or of the rubric, that have changed since."""
        today = self.configured(definition, self.judge, self.criterion)
        changed = [
            name
            for name in ("model", "prompt", "parameters", "rubric")
            if digest(getattr(self, name)) != digest(getattr(today, name))
        ]
        wording = f"{self.prompt}{self.additions and self.additions.instructions}"
        lost_words = self.redacted and ERASED in wording
        if (self.additions != today.additions or lost_words) and "prompt" not in changed:
            changed.append("prompt")
        endpoint = self.endpoint_learnt or self.endpoint
        if endpoint and today.endpoint and endpoint.differs_from(today.endpoint):
            changed.append("code" if endpoint.has_entry_of(today.endpoint) else "endpoint")
        if self.combination != today.combination:
            changed.append("rule")
        elif any(set(member.differences(definition)) - {"rubric"} for member in self.members):
            changed.append("members")
        if self.old_transcripts or self.images == "missed":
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

    def with_images_learnt(self, set_has_images: Callable[[], bool]) -> Self:
        """For a version that was called before format 0005. Any other stays as it is."""
        if self.images or not self.is_called:
            return self
        return self.model_copy(update={"images": "missed" if set_has_images() else "sent"})

    def among(self, known: Iterable[Self], definition: SetDefinition) -> Self:
        """The `known` version that this configured one continues, or else itself. Their ids differ
        where one of them was made without knowing the endpoint."""
        known, new = list(known), self
        if any(version.images == "missed" and version.id == self.id for version in known):
            new = self.model_validate(self.model_dump() | {"images": "resent"})
        alike = [
            version
            for version in known
            if version._origin == self._origin
            and version.served_model == self.served_model
            and version.matches(definition)
        ]
        return max(alike, key=lambda version: str(version.used or ""), default=new)

    @property
    def _origin(self) -> tuple[str, ...]:
        return self.judge, self.criterion, self.tag, self.reading


def _first_name(definition: SetDefinition, judge: str) -> str | None:
    return None if (first := definition.first_name(judge)) == judge else first


def served_together(definition: SetDefinition, models: Mapping[str, str | None]) -> str | None:
    """The served model of a combined judge, from those that its members name. Renaming a member
    must not look like a new model."""
    named = (f"{definition.first_name(it)}: {model}" for it, model in models.items() if model)
    return ", ".join(named) or None


SCORES_ONLY = "scores without a threshold"
"""Begins the `reading` of a version that gives scores and no verdicts."""


def is_reversed(reading: str) -> bool:
    """Whether a version's `reading` makes a high score or a 1 a fail."""
    rules = reading.split(", ")
    return rules[0].startswith("pass if <=") or "1 and yes fail" in rules or "1=fail" in rules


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
            last_used(version),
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
        and (version.verdicts < TAKEOVER or last_used(version) <= last_used(main))
        for main in others
    )


def last_used(version: JudgeVersion) -> float:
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
