"""Call operations on a team's server, with the results and errors of local calls."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING, Any, cast
from zipfile import BadZipFile, ZipFile

import httpx
from pydantic import BaseModel, ValidationError

from judgeops import size_limits
from judgeops.accounts.address import segment
from judgeops.errors import (
    ForbiddenError,
    InputError,
    LimitError,
    NotFoundError,
    TryNeededError,
    UnavailableError,
    quoted,
)
from judgeops.files.items import item_json
from judgeops.operations import API_PREFIX, PATH_VARIABLE, Operation, Returned
from judgeops.remote.consent import agrees
from judgeops.remote.statuses import Problem, error_of
from judgeops.results import Result
from judgeops.settings import Settings

if TYPE_CHECKING:
    from judgeops.campaigns.costs.at_import import ImportedSet
    from judgeops.files.options import ReadOptions
    from judgeops.holdout.exporting import Exported
    from judgeops.improving.results import Improvement, ImproveRequest
    from judgeops.jobs.judge_runs import JudgeRunJob
    from judgeops.judges.calls import Progress
    from judgeops.judges.grading.grade import GradeRequest, Grading
    from judgeops.judges.run_request import JudgeRun, RunRequest
    from judgeops.model.records import Item
    from judgeops.probes.results import ProbeReport, ProbeRequest
    from judgeops.sets.previews import ImportPreview

_TIMEOUT = httpx.Timeout(30 * 60, connect=10)
_POLL_SECONDS = 0.5
_QUEUED_SECONDS = 300
_SET_FILE_SUFFIXES = (".toml", ".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".parquet", ".eval")


class HttpTransport:
    """The methods of `LocalTransport`. Redirects are not followed, so the token cannot leak."""

    def __init__(self, settings: Settings) -> None:
        self.url = _checked_url(settings.server_url or "")
        token = (settings.token or "").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise ForbiddenError(
                f"{self.url} needs a token: set JUDGEOPS_TOKEN, or give `Client` a `token` with "
                "its `url`. Get one on your account page, or with `judgeops token create` on the "
                "server's machine."
            )
        self._http = httpx.Client(
            base_url=self.url + API_PREFIX,
            headers={"Authorization": f"Bearer {token}"},
            timeout=_TIMEOUT,
        )

    def call(self, operation: Operation[Returned], /, *args: Any, **kwargs: Any) -> Returned:
        """If the server answers that this costs a try, ask for consent and send it again."""
        arguments = operation.bind(*args, **kwargs)
        try:
            return self._result(operation, arguments)
        except TryNeededError as cost:
            if not agrees(str(cost), by_default=operation.spends_try):
                raise TryNeededError(
                    f"{cost} Nothing was spent. To agree, give --spend-try, or in Python call it "
                    "inside `with judgeops.spend_tries():`."
                ) from None
        return self._result(operation, arguments, spend_try=True)

    def stored_name(self, source: str) -> str | None:
        from judgeops.sets.sources import is_local

        if is_local(source):
            from judgeops.operations.sets import get_definition

            try:
                self.call(get_definition, source)
            except NotFoundError:
                return None
        return source

    def import_files(
        self, paths: list[Path], name: str | None, options: ReadOptions, labels_stand: bool | None
    ) -> ImportedSet:
        from judgeops.operations.transfer import import_files

        return self._upload(import_files, paths, name, options, labels_stand)

    def preview_import(
        self, paths: list[Path], name: str | None, options: ReadOptions, labels_stand: bool | None
    ) -> ImportPreview:
        from judgeops.operations.transfer import preview_import

        return self._upload(preview_import, paths, name, options, labels_stand)

    def _upload(
        self,
        operation: Operation[Returned],
        paths: list[Path],
        name: str | None,
        options: ReadOptions,
        labels_stand: bool | None,
    ) -> Returned:
        from judgeops.files.folder.image_archives import pack_images

        uploads = [("file", *file) for path in dict.fromkeys(paths) for file in _files_of(path)]
        # A file taken from a set folder belongs to that set, so send the folder's set.toml too.
        definitions = [path.with_name("set.toml") for path in paths if path.is_file()]
        if not set(definitions) & set(paths):
            uploads += [("beside", path.name, path) for path in definitions if path.is_file()][:1]
        options_json = options.model_dump_json(exclude_defaults=True)
        arguments = operation.bind(set=name, labels_stand=labels_stand, options=options_json)
        with ExitStack() as stack:
            images = Path(stack.enter_context(TemporaryDirectory())) / "images.zip"
            if pack_images((upload[1:] for upload in uploads), options, images):
                uploads.append(("images", images.name, images))
            if sum(path.stat().st_size for *_, path in uploads) > size_limits.UPLOAD_BYTES:
                raise LimitError(
                    f"An upload may have {size_limits.UPLOAD_BYTES // size_limits.MIB} MiB. Import "
                    "these files in parts, or on the server's machine."
                )
            arguments["files"] = [
                (field, (filename, stack.enter_context(path.open("rb"))))
                for field, filename, path in uploads
            ]
            return self._result(operation, arguments)

    def export(self, name: str, folder: Path, force: bool) -> Exported:
        from judgeops.files.folder.reading import FILES
        from judgeops.files.folder.writing import staged_folder
        from judgeops.holdout.exporting import Exported
        from judgeops.operations.sets import get_definition
        from judgeops.operations.transfer import ROW_COUNTS_HEADER, export

        name = self.call(get_definition, name).name
        with (
            staged_folder(folder, name, replace=force) as stage,
            self._response(export, export.bind(name)) as response,
            TemporaryFile() as download,
        ):
            download.writelines(response.iter_bytes())
            with ZipFile(download) as archive:
                archive.extractall(stage, set(archive.namelist()) & set(FILES))
            rows = json.loads(response.headers.get(ROW_COUNTS_HEADER, "null"))
            return Exported(folder=str(folder), rows=rows)

    def run_judge(
        self, name: str, judge: str | None, request: RunRequest, progress: Progress | None
    ) -> JudgeRun:
        """The server runs it as a job, which continues if this process ends."""
        from judgeops.judges.run_request import JudgeRun
        from judgeops.operations.judge_calls import start_judge_run

        job = self.call(start_judge_run, name, judge=judge, **dict(request))
        return JudgeRun.model_validate(self._result_of(name, job, progress))

    def improve_with_calls(
        self, name: str, request: ImproveRequest, progress: Progress | None
    ) -> Improvement:
        from judgeops.improving.results import Improvement
        from judgeops.operations.improving import start_improvement

        job = self.call(start_improvement, name, **dict(request))
        return Improvement.model_validate(self._result_of(name, job, progress))

    def _result_of(self, name: str, job: JudgeRunJob, progress: Progress | None) -> dict[str, Any]:
        from judgeops.operations.judge_calls import get_judge_run

        deadline = time.monotonic() + _QUEUED_SECONDS
        while job.state in ("queued", "running"):
            if job.state == "queued" and time.monotonic() > deadline:
                raise UnavailableError(
                    "The server has not started the run yet. It stays queued there: give the same "
                    "command later to wait for it."
                )
            time.sleep(_POLL_SECONDS)
            job = self.call(get_judge_run, name, job.id)
            if progress and job.total:
                progress(job.done, job.total)
        if job.result is None:
            raise UnavailableError(job.error or "The run failed on the server.")
        return job.result

    def probe(
        self,
        name: str,
        judge: str | None,
        request: ProbeRequest,
        cases: Sequence[Item] | None,
        progress: Progress | None,
    ) -> ProbeReport:
        from judgeops.operations.judge_calls import probe

        rows = None if cases is None else [item_json(case) for case in cases]
        return self.call(probe, name, judge=judge, cases=rows, **dict(request))

    def grade(
        self,
        name: str,
        judge: str | None,
        outputs: Sequence[Item],
        request: GradeRequest,
        progress: Progress | None,
    ) -> Grading:
        """The server grades for a short while per request, so ask until it has finished."""
        from judgeops.operations.judge_calls import grade

        fields: dict[str, Any] = dict(request) | {"judge": judge}
        parts = [self.call(grade, name, outputs=[item_json(item) for item in outputs], **fields)]
        total = parts[0].reused + parts[0].calls + parts[0].remaining
        while parts[-1].paused and request.seconds is None:
            if progress:
                progress(total - parts[-1].remaining, total)
            if request.max_calls is not None:
                fields["max_calls"] -= parts[-1].calls
            parts.append(self.call(grade, name, candidate=parts[-1].candidate, **fields))
        totals = {
            field: sum(getattr(part, field) for part in parts)
            for field in ("calls", "input_tokens", "output_tokens")
        }
        return parts[-1].model_copy(update=totals | {"reused": parts[0].reused})

    def close(self) -> None:
        self._http.close()

    def _result(
        self, operation: Operation[Returned], arguments: dict[str, Any], **query: Any
    ) -> Returned:
        with self._response(operation, arguments, **query) as response:
            # An operation without a result answers {}, which is the JSON of a plain `Result`.
            result = (operation.result_type or Result).model_validate_json(response.read())
        return cast("Returned", result if operation.result_type else None)

    @contextmanager
    def _response(
        self, operation: Operation[Any], arguments: dict[str, Any], **query: Any
    ) -> Iterator[httpx.Response]:
        """A successful response, not yet read. A failure to read or parse it is translated too."""
        path = PATH_VARIABLE.sub(lambda match: segment(arguments[match[1]]), operation.path)
        if "query" in arguments:
            query |= _as_json(arguments["query"], exclude_none=True)
        body = _as_json(arguments["body"]) if "body" in arguments else None
        try:
            with self._http.stream(
                operation.method, path, params=query, json=body, files=arguments.get("files")
            ) as response:
                if not response.is_success:
                    problem = Problem.model_validate_json(response.read())
                    raise problem.raised(response.status_code)
                yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnavailableError(
                f"No answer from {self.url}: {str(error).rstrip('.')}. Check JUDGEOPS_URL."
            ) from None
        except (ValidationError, BadZipFile):
            raise error_of(
                500 if response.status_code == 500 else 503,
                f"{self.url} answered HTTP {response.status_code}, and not as this release of "
                "judgeops does. Check JUDGEOPS_URL, and that the server runs the same release.",
            ) from None


def _as_json(request: BaseModel, *, exclude_none: bool = False) -> dict[str, Any]:
    """Only the fields that were given, since some operations leave the others as they are."""
    return request.model_dump(
        mode="json", exclude_unset=True, exclude_none=exclude_none, round_trip=True
    )


def _checked_url(text: str) -> str:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise InputError("JUDGEOPS_URL must look like https://HOST or http://HOST:PORT.")
    return str(url).rstrip("/")


def _files_of(path: Path) -> Iterator[tuple[str, Path]]:
    """The files to upload for a path, each with the name that it gets on the server."""
    if not path.exists():
        raise InputError(f"There is no file or folder {quoted(path)}.")
    if not path.is_dir():
        yield path.name, path
        return
    for file in sorted(path.iterdir()):
        if file.is_file() and file.suffix.lower() in _SET_FILE_SUFFIXES:
            yield f"{path.resolve().name}/{file.name}", file
