"""Judge versions: exactly what produced a verdict."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import Self

from pydantic import JsonValue

from judgeops.model.definition import SetDefinition, Spec
from judgeops.model.identity import digest


class JudgeVersion(Spec):
    """One judge answering one criterion, as it was configured and served.

    `tag` tells apart versions that look alike, as when a vendor changes a model behind its name.
    `reading` says how an import turned its scores into verdicts.
    `used` is when it last gave a verdict, and is no part of its identity. Make a changed version
    with `configured`, not `model_copy`, which would keep the id.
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
    used: datetime | None = None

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
        )

    @cached_property
    def id(self) -> str:
        return digest(
            self.judge,
            self.criterion,
            self.rubric,
            self.model,
            self.served_model,
            self.prompt,
            self.parameters,
            self.tag,
            *([self.reading] if self.reading else []),
        )

    def matches(self, definition: SetDefinition) -> bool:
        """False once the judge's configuration or the rubric has changed."""
        today = self.configured(
            definition,
            self.judge,
            self.criterion,
            served_model=self.served_model,
            tag=self.tag,
            reading=self.reading,
        )
        return today.id == self.id


def by_age(versions: Iterable[JudgeVersion], definition: SetDefinition) -> list[JudgeVersion]:
    """Oldest first. The last is the current one: the latest that the definition describes."""

    def age(version: JudgeVersion) -> tuple[object, ...]:
        name = version.tag or version.served_model or ""
        return (
            version.matches(definition),
            version.used.timestamp() if version.used else 0,
            re.sub(r"\d+", lambda digits: digits[0].zfill(20), name),
            version.id,
        )

    return sorted(versions, key=age)
