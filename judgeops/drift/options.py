"""What a lead can choose about a monitor, and when that makes it due."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from croniter import croniter
from pydantic import Field, field_validator

from judgeops.errors import quoted
from judgeops.model.identity import now
from judgeops.model.spec import Name, Spec

_LEAST_GRACE, _MOST_GRACE = timedelta(seconds=30), timedelta(hours=1)


class MonitorOptions(Spec):
    """`alerts` names entries of `config.toml`, and None means all that it has when an alert is
    raised. `canary` is the calls of one check, and `max_calls` caps regrading between checks.
    Every `top_up_days`, raters are asked for `top_up` fresh labels. Each check begins with a
    pull from the sources in `pull`."""

    schedule: Annotated[str, Field(max_length=200)] = "0 6 * * *"
    timezone: Annotated[str, Field(max_length=100)] = "UTC"
    alerts: tuple[Name, ...] | None = None
    pull: tuple[Name, ...] = ()
    canary: Annotated[int, Field(ge=20, le=5000)] = 200
    max_calls: Annotated[int, Field(ge=1, le=10_000_000)] = 5000
    top_up: Annotated[int, Field(ge=0, le=1000)] = 20
    top_up_days: Annotated[int, Field(ge=1, le=365)] = 30

    @field_validator("schedule")
    @classmethod
    def _check_schedule(cls, schedule: str) -> str:
        try:
            if len(schedule.split()) <= 6 and schedule.isascii() and schedule.isprintable():
                _ticks(schedule, now(), 2)
                return " ".join(schedule.split())
        except (ValueError, KeyError, StopIteration):
            pass
        raise ValueError(
            f"{quoted(schedule)} is not a cron schedule that ever fires; write minute, hour, "
            'day, month and weekday, as in "0 6 * * *" for daily at 06:00'
        )

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(
                f"{quoted(name)} is not a time zone; write one such as Europe/Paris or UTC"
            ) from None

    def due_after(self, moment: datetime) -> datetime:
        return self._following(moment, 1)[0]

    def overdue_after(self, checked: datetime) -> datetime:
        """A team's own cron may run checks as often but at another time of day. So both the
        scheduled time and a whole period must have passed, and then a grace period."""
        ticks = self._following(checked, 8)
        period = min(later - earlier for earlier, later in pairwise(ticks))
        return max(ticks[0], checked + period) + max(_LEAST_GRACE, min(period, _MOST_GRACE))

    def _following(self, moment: datetime, count: int) -> list[datetime]:
        return _ticks(self.schedule, moment.astimezone(ZoneInfo(self.timezone)), count)


def _ticks(schedule: str, after: datetime, count: int) -> list[datetime]:
    """When the clocks go back, a time of day counts only the first time that it comes, as in
    Vixie cron. A schedule for every hour also runs in the repeated hour."""
    times = croniter(schedule, after, second_at_beginning=True)
    every_hour = times.expanded[1] == ["*"]
    ticks = (tick for tick in times.all_next(datetime) if every_hour or not tick.fold)
    return [next(ticks).astimezone(UTC) for _ in range(count)]
