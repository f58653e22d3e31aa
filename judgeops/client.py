"""`judgeops.Client`, and its transport to a local database."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from judgeops.access import OPERATOR
from judgeops.operations import Operation, Returned, all_operations
from judgeops.progress import shown, task
from judgeops.settings import Settings
from judgeops.validation import validated

if TYPE_CHECKING:
    from judgeops.campaigns.costs.at_import import ImportedSet
    from judgeops.files.options import ReadOptions
    from judgeops.holdout.exporting import Exported
    from judgeops.improving.results import Improvement, ImproveRequest
    from judgeops.judges.calls import Progress
    from judgeops.judges.grading.grade import GradeRequest, Grading
    from judgeops.judges.run_request import JudgeRun, RunRequest
    from judgeops.model.records import Item
    from judgeops.probes.results import ProbeReport, ProbeRequest
    from judgeops.remote.transport import HttpTransport
    from judgeops.sets.previews import ImportPreview
    from judgeops.workspace import Workspace


class _WithOperations(type):
    """Adds the operations as methods when one is first asked for or listed, as by `help` and by tab
    completion. Loading them all is too slow for a command that needs one."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_") or name not in all_operations():
            raise AttributeError(f"judgeops.Client has no operation {name!r}")
        if name not in super().__dir__():  # `inspect` also asks here for those written below
            setattr(cls, name, _method(name, all_operations()[name]))
        return getattr(cls, name)

    def __dir__(cls) -> list[str]:
        for name in all_operations():
            getattr(cls, name)
        return list(super().__dir__())


def _method(name: str, operation: Operation[Any]) -> Callable[..., Any]:
    def method(self: Client, /, *args: Any, **kwargs: Any) -> Any:
        return self.call(operation, *args, **kwargs)

    method.__name__, method.__qualname__, method.__doc__ = name, f"Client.{name}", operation.manual
    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    parameters = [own, *operation.signature.parameters.values()]
    vars(method)["__signature__"] = operation.signature.replace(parameters=parameters)
    return method


class Client(metaclass=_WithOperations):
    """A team's stored sets: on the server at JUDGEOPS_URL, or else in the local database.

    Every operation of the HTTP API is a method, which `help(client)` lists. It takes the variables
    of the route's path in order, and the request's fields by name. Results and errors are the
    same on both transports. `url` and `token` replace JUDGEOPS_URL and JUDGEOPS_TOKEN.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.settings = Settings.from_environment()
        if url is not None:  # JUDGEOPS_TOKEN belongs to JUDGEOPS_URL: never send it elsewhere
            self.settings = replace(self.settings, server_url=url, token=token)
        elif token is not None:
            self.settings = replace(self.settings, token=token)

    @cached_property
    def _transport(self) -> LocalTransport | HttpTransport:
        if self.settings.server_url is None:
            return LocalTransport(self.settings)
        from judgeops.remote.transport import HttpTransport

        return HttpTransport(self.settings)

    @property
    def url(self) -> str:
        """Where people reach the team's pages."""
        return self._transport.url

    def call(self, operation: Operation[Returned], /, *args: Any, **kwargs: Any) -> Returned:
        """Call an entry of `judgeops.operations`, without importing the others."""
        if frames := [name for name, value in kwargs.items() if hasattr(value, "itertuples")]:
            from judgeops.files.table.in_memory import as_rows

            kwargs |= {name: as_rows(kwargs[name]) for name in frames}
        with shown():
            return self._transport.call(operation, *args, **kwargs)

    def stored_name(self, source: object) -> str | None:
        """The stored set that `source` names, or None for a file, a folder or rows.

        A name that is both a stored set and a folder means the set, and `./name` the folder.
        """
        from judgeops.sets.sources import is_bare_folder, is_local

        if not isinstance(source, str) or (is_local(source) and not is_bare_folder(source)):
            return None
        return self._transport.stored_name(source)

    def import_files(
        self,
        *sources: Any,
        set: str | None = None,
        labels_stand: bool | None = None,
        **table: Any,
    ) -> ImportedSet:
        """Import files, set folders, DataFrames or lists of dicts. `table` takes the options of
        `judgeops.calibrate`, such as `human`, `judge` and `by`."""
        from judgeops.files.options import read_options
        from judgeops.files.table.in_memory import as_files

        with _step("Importing"), as_files(sources, set) as files:
            return self._transport.import_files(files, set, read_options(**table), labels_stand)

    def preview_import(
        self,
        *sources: Any,
        set: str | None = None,
        labels_stand: bool | None = None,
        **table: Any,
    ) -> ImportPreview:
        """Show how `import_files` would read these files, and what it would add or refuse."""
        from judgeops.files.options import read_options
        from judgeops.files.table.in_memory import as_files

        with _step("Reading"), as_files(sources, set) as files:
            return self._transport.preview_import(files, set, read_options(**table), labels_stand)

    def export(self, name: str, folder: str | PathLike[str], *, force: bool = False) -> Exported:
        """Write a set as a folder. `force` replaces set files that no export of it wrote."""
        with _step("Exporting"):
            return self._transport.export(name, Path(folder), force)

    def run_judge(
        self, name: str, *, judge: str | None = None, progress: Progress | None = None, **rest: Any
    ) -> JudgeRun:
        """Grade a set's items, and wait for the result. `rest` is as for `start_judge_run`."""
        from judgeops.judges.run_request import RunRequest

        with _step("Grading", progress) as update:
            return self._transport.run_judge(name, judge, validated(RunRequest, rest, ""), update)

    def improve_judge(
        self, name: str, *, progress: Progress | None = None, **rest: Any
    ) -> Improvement:
        """Rank candidates for a better judge, and save the best. With `max_calls`, first try new
        prompts and wait for them. `rest` is as for `start_improvement`."""
        from judgeops.improving.results import ImproveRequest
        from judgeops.operations.improving import improve_judge

        request = validated(ImproveRequest, rest, "")
        if request.max_calls:
            with _step("Trying prompts", progress) as update:
                return self._transport.improve_with_calls(name, request, update)
        with _step("Ranking"):
            return self.call(improve_judge, name, **rest)

    def probe(
        self,
        name: str,
        *,
        judge: str | None = None,
        cases: Any = None,
        encoding: str | None = None,
        progress: Progress | None = None,
        **rest: Any,
    ) -> ProbeReport:
        """Test a judge for bias. `cases` is a path, a DataFrame or dicts."""
        from judgeops.probes.calling import read_cases
        from judgeops.probes.results import ProbeRequest

        request = validated(ProbeRequest, rest, "")
        items = None if cases is None else read_cases(cases, encoding)
        with _step("Probing", progress) as update:
            return self._transport.probe(name, judge, request, items, update)

    def grade(
        self,
        name: str,
        outputs: Any,
        *,
        judge: str | None = None,
        progress: Progress | None = None,
        **rest: Any,
    ) -> Grading:
        """Grade `outputs`, which is a path, a DataFrame or dicts, with a judge that is fit.
        Keywords such as `output`, `input` and `task` name its columns."""
        from judgeops.files.options import OUTPUT_OPTIONS, run_options
        from judgeops.files.run_columns import read_outputs
        from judgeops.judges.grading.grade import GradeRequest
        from judgeops.model.records import item_size
        from judgeops.spool import Spool

        options = run_options(
            {name: rest.pop(name, None) for name in OUTPUT_OPTIONS}, OUTPUT_OPTIONS
        )
        request = validated(GradeRequest, rest, "")
        notes: list[str] = []
        items = Spool(item_size, read_outputs(outputs, options, notes))
        with _step("Grading", progress) as update:
            grading = self._transport.grade(name, judge, items, request, update)
        return grading.model_copy(update={"notes": [*notes, *grading.notes]})

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] = getattr(type(self), name).__get__(self)
        return method

    def __dir__(self) -> set[str]:
        return {*dir(type(self)), *vars(self)}

    def __repr__(self) -> str:
        return f"<judgeops.Client of {self.settings.server_url or 'the local database'}>"

    def close(self) -> None:
        if "_transport" in vars(self):
            self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def _step(label: str, own: Progress | None = None) -> Iterator[Progress]:
    """Show long work, unless the caller follows it with a function of their `own`."""
    if own:
        yield own
    else:
        with shown(), task(label) as step:
            yield step.update


class LocalTransport:
    """Calls operations in this process, as a lead. `HttpTransport` has the same methods."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _workspace(self) -> Workspace:
        from judgeops.workspace import Workspace

        return Workspace(self._settings)

    @property
    def url(self) -> str:
        from judgeops.accounts.address import public_url

        return public_url(self._settings)

    def call(self, operation: Operation[Returned], /, *args: Any, **kwargs: Any) -> Returned:
        return operation.function(self._workspace, OPERATOR, **operation.bind(*args, **kwargs))

    def stored_name(self, source: str) -> str | None:
        from judgeops.sets.sources import stored_name

        return stored_name(source)

    def import_files(
        self, paths: list[Path], name: str | None, options: ReadOptions, labels_stand: bool | None
    ) -> ImportedSet:
        from judgeops.operations.transfer import ImportQuery, import_from

        query = ImportQuery.model_construct(set=name, options=options, labels_stand=labels_stand)
        return import_from(self._workspace, OPERATOR, query, paths)

    def preview_import(
        self, paths: list[Path], name: str | None, options: ReadOptions, labels_stand: bool | None
    ) -> ImportPreview:
        from judgeops.operations.transfer import ImportQuery, preview_from

        query = ImportQuery.model_construct(set=name, options=options, labels_stand=labels_stand)
        return preview_from(self._workspace, OPERATOR, query, paths)

    def export(self, name: str, folder: Path, force: bool) -> Exported:
        from judgeops.holdout.exporting import export_folder

        return export_folder(self._workspace, OPERATOR, name, folder, replace=force)

    def run_judge(
        self, name: str, judge: str | None, request: RunRequest, progress: Progress | None
    ) -> JudgeRun:
        from judgeops.judges.run import run_judge

        return run_judge(self._workspace, OPERATOR, name, judge, progress=progress, **dict(request))

    def improve_with_calls(
        self, name: str, request: ImproveRequest, progress: Progress | None
    ) -> Improvement:
        from judgeops.improving.improve import improve_judge

        return improve_judge(self._workspace, OPERATOR, name, request, progress)

    def probe(
        self,
        name: str,
        judge: str | None,
        request: ProbeRequest,
        cases: Sequence[Item] | None,
        progress: Progress | None,
    ) -> ProbeReport:
        from judgeops.probes.probe import probe_set

        return probe_set(self._workspace, OPERATOR, name, judge, request, cases, progress)

    def grade(
        self,
        name: str,
        judge: str | None,
        outputs: Sequence[Item],
        request: GradeRequest,
        progress: Progress | None,
    ) -> Grading:
        from judgeops.judges.grading.grade import grade

        return grade(self._workspace, OPERATOR, name, judge, outputs, request, progress)

    def close(self) -> None:
        if "_workspace" in vars(self):
            self._workspace.close()
