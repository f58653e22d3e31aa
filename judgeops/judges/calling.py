"""The caller for a judge of a pool, whatever kind of judge it is."""

from collections.abc import Iterable

from judgeops.judges.caller import Caller, CallOptions
from judgeops.judges.combined_caller import CombinedCaller
from judgeops.judges.endpoint_caller import EndpointCaller
from judgeops.judges.prompts import Prompter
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
    options, earlier = options or CallOptions(), list(earlier_replies)

    def caller_of(name: str) -> EndpointCaller:
        return EndpointCaller(
            settings,
            pool.definition,
            name,
            options,
            prompter=Prompter.of(pool, name),
            fresh=fresh,
            salted=salted,
            earlier_replies=earlier,
        )

    judge = pool.definition.judge_name(judge)
    if pool.definition.judges[judge].combination:
        return CombinedCaller(pool, judge, options.max_calls, caller_of)
    return caller_of(judge)
