"""The caller for a judge of a pool, whatever kind of judge it is."""

from collections.abc import Iterable

from judgeops.judges.caller import Caller, CallOptions
from judgeops.judges.endpoint_caller import EndpointCaller
from judgeops.model.pool import Pool
from judgeops.settings import Settings


def caller_for(
    settings: Settings,
    pool: Pool,
    judge: str,
    options: CallOptions | None = None,
    *,
    fresh: bool = False,
    salted: bool = False,
    earlier_replies: Iterable[str] = (),
) -> Caller:
    """See `EndpointCaller` for the options."""
    return EndpointCaller(
        settings,
        pool.definition,
        judge,
        options,
        fresh=fresh,
        salted=salted,
        earlier_replies=earlier_replies,
    )
