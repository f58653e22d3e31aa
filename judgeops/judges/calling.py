"""The caller for a judge of a pool, whatever kind of judge it is."""

from collections.abc import Iterable

from judgeops.errors import InputError, quoted
from judgeops.judges.caller import Caller, CallOptions
from judgeops.judges.combined_caller import CombinedCaller
from judgeops.judges.endpoint_caller import EndpointCaller
from judgeops.judges.imported_caller import ImportedCaller, can_stand_in
from judgeops.judges.prompts import Prompter
from judgeops.model.pool import Pool
from judgeops.model.records import Item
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
    outputs: Iterable[Item] | None = None,
) -> Caller:
    """See `EndpointCaller` for the options. The `outputs` of a grading may carry the verdicts of a
    combined judge's members that have no endpoint. They are read once for each such member."""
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
    combination = pool.definition.judges[judge].combination
    if not combination:
        return caller_of(judge)

    def member(name: str) -> EndpointCaller | ImportedCaller:
        if pool.definition.can_call(name):
            return caller_of(name)
        if outputs is not None and can_stand_in(pool, name, combination):
            return ImportedCaller(pool, name, combination.criterion, outputs)
        raise InputError(
            f"The judge {quoted(judge)} needs {quoted(name)}, whose verdicts were imported, so "
            "judgeops cannot call it. Give that an endpoint with `judgeops judge add`, then run "
            f"and check {quoted(judge)} again."
        )

    return CombinedCaller(pool, judge, options.max_calls, member)
