"""What a lead chooses about a pull, which the set remembers for each source."""

from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from judgeops.files.table.cells import is_among
from judgeops.model.definition import ScaleName
from judgeops.model.spec import Name, Names, Share, Spec

_OPPOSITE = {"lower_is_better": "higher_is_better", "higher_is_better": "lower_is_better"}


class PullOptions(Spec):
    """The first group chooses traces, and never by their scores. `where` gives the values that a
    field may have, and `sample` is a share. The second says what makes an item: `input` and
    `output` are paths such as `messages.-1.content`. The third is as for `judgeops import`, with
    scores' names in place of columns. `criterion` is one name, or one for each score."""

    since: datetime | None = None
    where: dict[str, Names] = {}
    sample: Annotated[float, Field(gt=0, le=1)] | None = None

    span: Name | None = None
    input: str | None = None
    output: str | None = None
    by: Names = ()
    keep: Names = ()
    holdout: Share | None = None

    judge: Names = ()
    human: Names = ()
    criterion: Name | dict[str, Name] | None = None
    question: str | None = None
    scale: ScaleName | None = None
    values: Names = ()
    passing: Names = ()
    range: tuple[float, float] | None = None
    pass_mark: float | None = None
    map: dict[str, str] = {}
    threshold: float | dict[str, float] | None = None
    lower_is_better: Names = ()
    higher_is_better: Names = ()

    @field_validator("since", mode="wrap")
    @classmethod
    def _in_utc(cls, given: Any, parse: ValidatorFunctionWrapHandler) -> datetime | None:
        try:
            since: datetime | None = parse(given)
        except ValidationError:
            raise ValueError("write a date such as 2026-03-01, or 2026-03-01T14:00") from None
        return since and (since if since.tzinfo else since.replace(tzinfo=UTC))

    def stated(self) -> dict[str, Any]:
        return self.model_dump(include=set(PullOptions.model_fields), exclude_defaults=True)

    def beyond(self, earlier: "PullOptions") -> "PullOptions":
        """The options that differ from the `earlier` ones."""
        old = earlier.stated()
        return PullOptions(
            **{name: it for name, it in self.stated().items() if it != old.get(name)}
        )

    def updated(self, given: "PullOptions") -> Self:
        """What is `given` about some scores, values or fields joins the rest. Anything else
        replaces what was there."""
        options = self.stated()
        for name, value in given.stated().items():
            old = options.get(name)
            if isinstance(old, dict) and isinstance(value, dict):
                value = {key: it for key, it in old.items() if not is_among(key, value)} | value
            elif name in ("by", "keep", "judge", "human", *_OPPOSITE):
                value = (*(it for it in old or () if not is_among(it, value)), *value)
            options[name] = value
            if opposite := _OPPOSITE.get(name):
                options[opposite] = [
                    it for it in options.get(opposite, ()) if not is_among(it, value)
                ]
        return self.model_validate(options)
