"""The Python entrance. It finds where a source lives, and calls the operation there."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from judgeops.access import OPERATOR
from judgeops.calibration.requests import ReportRequest
from judgeops.calibration.results import JudgeComparison, Report
from judgeops.errors import InputError
from judgeops.files.options import ReadOptions, read_options
from judgeops.gate.results import Check
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.remote.sources import on_server
from judgeops.sets.sources import open_source, stored_name
from judgeops.settings import Settings
from judgeops.validation import validated

if TYPE_CHECKING:
    from judgeops.remote.client import Remote
    from judgeops.workspace import Workspace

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
    **table: Any,
) -> Report:
    """How well each judge agrees with people, overall and in each stratum.

    `source` is a path, a DataFrame, a list of dicts or a stored set's name. For a table, `human`,
    `judge`, `by` and `family` name its columns, and `table` takes the other options of
    `judgeops report`, such as `rater`, `scale`, `threshold`, `lower_is_better` and `limits`. Rows
    with the same input are a family, unless `family` names a column or is "none". `mix` reweights
    the figures to other shares of the strata.

    >>> rows = [{"human": "fail", "judge": "pass"}, {"human": "fail", "judge": "fail"}]
    >>> calibrate(rows, human="human", judge="judge").result().false_pass.value
    0.5
    """
    options = _options(table, human, judge, by, family, criterion)
    request = _request(options, criterion, split=split, mix=mix, disagreements=disagreements)
    with _located(source, options) as (pool, workspace, remote):
        if remote:
            return remote.report(source, request)
        if workspace:
            from judgeops.holdout.report import report_set

            return report_set(workspace, OPERATOR, source, request)
        from judgeops.calibration.report import report_pool

        assert pool
        return report_pool(pool, request)


def check(
    source: Any,
    human: Names = None,
    judge: Names = None,
    by: Names = None,
    family: str | None = None,
    *,
    criterion: Names = None,
    run: Any = None,
    renew: bool = False,
    **table: Any,
) -> Check:
    """Whether a judge is fit, unfit, undecided or stale. The arguments are those of `calibrate`.

    `run` holds outputs that are about to be graded: if they are unlike the labelled items, the
    answer is stale. With `renew`, a stored set's certificate is set aside and decided afresh.
    """
    from judgeops.files.items import read_items
    from judgeops.gate.decision import check_pool, with_drift
    from judgeops.model.chunks import item_size
    from judgeops.spool import Spool

    options = _options(table, human, judge, by, family, criterion)
    if len(options.judge) > 1:
        raise InputError("Check one judge at a time.")
    name, criteria = next(iter(options.judge), None), _request(options, criterion).criteria
    outputs = None if run is None else Spool(item_size, read_items(run))
    with _located(source, options) as (pool, workspace, remote):
        if options.by and (remote or workspace):
            _require_declared(pool, options.by)
        if remote:
            return remote.check(source, name, criteria=criteria, renew=renew, outputs=outputs)
        assert pool
        if workspace:
            from judgeops.holdout.check import check_set

            answer = check_set(workspace, OPERATOR, source, name, criteria=criteria, renew=renew)
        elif renew:
            raise InputError("Only a stored set has certificates to renew. Leave out --renew.")
        else:
            answer = check_pool(pool, name, by=options.by, criteria=criteria)
        if outputs is None:
            return answer
        from judgeops.calibration.subjects import plain_name
        from judgeops.drift.outputs import check_outputs

        found = check_outputs(pool, OPERATOR, plain_name(pool, name), outputs, workspace)
        return with_drift(answer, found.reasons, found.notes)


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
    baseline, candidate = options.judge[0] if options.judge[1:] else None, options.judge[-1]
    request = _request(options, criterion, split=split)
    with _located(source, options) as (pool, workspace, remote):
        if remote:
            return remote.compare_judges(source, baseline, candidate, request)
        if workspace:
            from judgeops.holdout.compare import compare_set

            return compare_set(workspace, OPERATOR, source, baseline, candidate, request)
        from judgeops.calibration.compare_judges import compare_pool

        assert pool
        return compare_pool(pool, baseline, candidate, request)


class _Location(NamedTuple):
    """A file has a pool, a stored set has a workspace too, and a server's set only a `remote`."""

    pool: Pool | None = None
    workspace: "Workspace | None" = None
    remote: "Remote | None" = None


@contextmanager
def _located(source: Any, options: ReadOptions) -> Iterator[_Location]:
    settings = Settings.from_environment()
    if on_server(source, settings):
        from judgeops.remote.client import Remote

        with Remote(settings) as remote:
            yield _Location(remote=remote)
    elif stored_name(source):
        from judgeops.workspace import Workspace

        with Workspace(settings) as workspace:
            yield _Location(open_source(source, options, workspace), workspace)
    else:
        yield _Location(open_source(source, options))


def _options(
    table: dict[str, Any], human: Names, judge: Names, by: Names, family: str | None, named: Names
) -> ReadOptions:
    """A table has one criterion, which takes the name that is given."""
    criteria = [named] if isinstance(named, str) else list(named or ())
    criterion = criteria[0] if len(criteria) == 1 else None
    return read_options(
        **table, human=human, judge=judge, by=by, family=family, criterion=criterion
    )


def _request(options: ReadOptions, criterion: Names, **rest: Any) -> ReportRequest:
    given = {"judges": options.judge, "by": options.by, "criteria": criterion, **rest}
    return validated(ReportRequest, {k: v for k, v in given.items() if v is not None}, "")


def _require_declared(pool: Pool | None, fields: Sequence[str]) -> None:
    from judgeops.holdout.visibility import is_declared

    if pool is None or not all(is_declared(pool, field) for field in fields):
        raise InputError(
            "A stored set is checked in the strata that it declares. Leave out --by, or add the "
            "field to `strata` in its set.toml and import that."
        )
