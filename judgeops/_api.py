"""`calibrate`, `check`, `compare_judges` and `find_errors`: a file is read here, and a stored set
goes through the client. Each imports only what its source needs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from judgeops.access import OPERATOR
from judgeops.calibration.results import JudgeComparison, Report, ReportRequest
from judgeops.client import Client
from judgeops.errors import InputError
from judgeops.files.options import ReadOptions, read_options
from judgeops.gate.results import Check
from judgeops.model.definition import Limits, Scope
from judgeops.model.identity import fold
from judgeops.model.records import Split
from judgeops.sets.sources import open_files, refuse_file_options
from judgeops.validation import validated

if TYPE_CHECKING:
    from judgeops.improving.slices import ErrorSlices

Names = str | Sequence[str] | None


def calibrate(
    source: Any,
    human: Names = None,
    judge: Names = None,
    by: Names = None,
    family: str | None = None,
    *,
    criterion: Names = None,
    split: Split | None = None,
    mix: Mapping[str, float] | None = None,
    disagreements: int | None = None,
    epsilon: float | None = None,
    **table: Any,
) -> Report:
    """How well each judge agrees with people, overall and in each stratum.

    `source` is a path, a DataFrame, a list of dicts or a stored set's name. For a table, `human`,
    `judge`, `by` and `family` name its columns, and `table` takes the other options of
    `judgeops report`, such as `rater`, `scale`, `threshold`, `lower_is_better` and `limits`. Rows
    with the same input are a family, unless `family` names a column or is "none". `mix` reweights
    the figures to other shares of the strata. `epsilon` is that of the alternative annotator test.

    >>> rows = [{"human": "fail", "judge": "pass"}, {"human": "fail", "judge": "fail"}]
    >>> calibrate(rows, human="human", judge="judge").result().false_pass.value
    0.5
    """
    options = _options(table, human, judge, by, family, criterion)
    request = _request(
        options, criterion, split=split, mix=mix, disagreements=disagreements, epsilon=epsilon
    )
    with Client() as client:
        if name := _stored_name(client, source, options):
            from judgeops.operations import calibration

            return client.call(calibration.report, name, **_query(request))
    from judgeops.calibration.report import report_pool

    return report_pool(open_files(source, options), request)


def check(
    source: Any,
    human: Names = None,
    judge: Names = None,
    by: Names = None,
    family: str | None = None,
    *,
    criterion: Names = None,
    scope: Scope | None = None,
    run: Any = None,
    renew: bool = False,
    **table: Any,
) -> Check:
    """Whether a judge is fit, unfit, undecided or stale. The arguments are those of `calibrate`.

    `scope` is "strata", for limits that hold in every stratum, or "overall", for limits that hold
    over all items and are not shown to be broken in a stratum. By default it is that of set.toml,
    and else "strata".

    `run` holds outputs that are about to be graded: if they are unlike the labelled items, the
    answer is stale. `renew` discards a stored set's certificate and asks the gate again.
    """
    from judgeops.files.items import read_items
    from judgeops.gate.decision import check_pool, with_drift
    from judgeops.model.records import item_size
    from judgeops.spool import Spool

    options = _options(table, human, judge, by, family, criterion)
    if len(options.judge) > 1:
        raise InputError("Check one judge at a time.")
    judge, criteria = next(iter(options.judge), None), _request(options, criterion).criteria
    scope = validated(Limits, {"scope": scope}, "").scope
    outputs = None if run is None else Spool(item_size, read_items(run))
    with Client() as client:
        if name := _stored_name(client, source, options):
            from judgeops.operations import calibration

            if options.by:
                _require_declared(client, name, options.by)
            return client.call(
                calibration.check,
                name,
                judge=judge,
                criteria=criteria,
                scope=scope,
                renew=renew,
                outputs=outputs,
            )
    pool = open_files(source, options)
    if renew:
        raise InputError("Only a stored set has certificates to renew. Leave out --renew.")
    result = check_pool(pool, judge, by=options.by, criteria=criteria, scope=scope)
    if outputs is None:
        return result
    from judgeops.calibration.subjects import plain_name
    from judgeops.drift.triggers.traffic import check_outputs

    drift = check_outputs(pool, OPERATOR, plain_name(pool, judge), outputs)
    return with_drift(result, drift.reasons, drift.notes)


def compare_judges(
    source: Any,
    human: Names = None,
    judge: Names = None,
    by: Names = None,
    family: str | None = None,
    *,
    criterion: Names = None,
    split: Split | None = None,
    **table: Any,
) -> JudgeComparison:
    """Two judges on the same items, paired. `judge` is the baseline and the candidate, or one
    judge, to compare with its previous version. The rest is as for `calibrate`."""
    options = _options(table, human, judge, by, family, criterion)
    if len(options.judge) not in (1, 2):
        raise InputError("Give --judge twice, baseline first, or once for its last two versions.")
    baseline = options.judge[0] if len(options.judge) == 2 else None
    candidate = options.judge[-1]
    request = _request(options, criterion, split=split)
    with Client() as client:
        if name := _stored_name(client, source, options):
            from judgeops.operations import calibration

            query = _query(request) | {"baseline": baseline, "candidate": candidate}
            return client.call(calibration.compare_judges, name, **query)
    from judgeops.calibration.compare_judges import compare_pool

    return compare_pool(open_files(source, options), baseline, candidate, request)


def find_errors(
    source: Any,
    human: Names = None,
    judge: str | None = None,
    family: str | None = None,
    *,
    criterion: str | None = None,
    **table: Any,
) -> "ErrorSlices":
    """The slices of the tune split, by field, length or word, in which a judge makes clearly more
    errors. A table is searched whole. The arguments are those of `calibrate`."""
    options = _options(table, human, judge, None, family, criterion)
    with Client() as client:
        if name := _stored_name(client, source, options):
            from judgeops.operations import errors

            return client.call(errors.find_errors, name, judge=judge, criterion=criterion)
    from judgeops.improving.slices import search_pool

    return search_pool(open_files(source, options), judge, criterion)


def _stored_name(client: Client, source: Any, options: ReadOptions) -> str | None:
    name = client.stored_name(source)
    if name:
        refuse_file_options(options)
    return name


def _options(
    table: dict[str, Any],
    human: Names,
    judge: Names,
    by: Names,
    family: str | None,
    criteria: Names,
) -> ReadOptions:
    """A table has one criterion. If exactly one is asked for, that becomes its name."""
    names = [criteria] if isinstance(criteria, str) else list(criteria or ())
    criterion = names[0] if len(names) == 1 else None
    return read_options(
        **table, human=human, judge=judge, by=by, family=family, criterion=criterion
    )


def _request(options: ReadOptions, criterion: Names, **rest: Any) -> ReportRequest:
    fields = {"judges": options.judge, "by": options.by, "criteria": criterion, **rest}
    return validated(ReportRequest, {k: v for k, v in fields.items() if v is not None}, "")


def _query(request: ReportRequest) -> dict[str, Any]:
    """A request under the names that the API gives its fields."""
    fields = request.model_dump(exclude={"judges", "criteria"})
    return fields | {"judge": request.judges, "criterion": request.criteria}


def _require_declared(client: Client, name: str, fields: Sequence[str]) -> None:
    from judgeops.operations.sets import get_definition

    strata = client.call(get_definition, name).strata
    if not set(map(fold, fields)) <= set(map(fold, strata)):
        raise InputError(
            "A stored set is checked in the strata that it declares. Leave out --by, or add the "
            "field with `judgeops stratify`."
        )
