"""The caller for a judge of a pool, whatever kind of judge it is."""

from collections.abc import Iterable

from judgeops.errors import InputError, listed, quoted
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
    if combination := pool.definition.judges[judge].combination:
        if imported := [it for it in combination.members if not pool.definition.can_call(it)]:
            raise InputError(
                f"The judge {quoted(judge)} needs {listed(imported)}, whose verdicts were "
                "imported, so judgeops cannot call it. Give each an endpoint with `judgeops judge "
                f"add`, then run and check {quoted(judge)} again."
            )
        return CombinedCaller(pool, judge, options.max_calls, caller_of)
    return caller_of(judge)
