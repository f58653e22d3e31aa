"""The operations of a team's server, with the results and errors of the local ones."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from judgeops import size_limits
from judgeops.accounts.address import segment
from judgeops.calibration.requests import ReportRequest
from judgeops.calibration.results import JudgeComparison, Report
from judgeops.errors import (
    ForbiddenError,
    InputError,
    LimitError,
    NotFoundError,
    TryNeededError,
    UnavailableError,
    quoted,
)
from judgeops.gate.results import Check
from judgeops.holdout.ledger_types import Ledger
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Item
from judgeops.remote.consent import agrees
from judgeops.remote.statuses import error_of
from judgeops.settings import Settings

if TYPE_CHECKING:
    from judgeops.files.options import ReadOptions
    from judgeops.sets.browsing import SetSummaries
    from judgeops.sets.importing import Imported

Shape = TypeVar("Shape", bound=BaseModel)

_TIMEOUT = httpx.Timeout(30 * 60, connect=10)
_SET_FILES = (".toml", ".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".eval")


class Remote:
    """The server at JUDGEOPS_URL. Redirects are not followed, so the token goes nowhere else."""

    def __init__(self, settings: Settings) -> None:
        self._url = _checked_url(settings.server_url or "")
        token = (settings.token or "").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise ForbiddenError(
                "JUDGEOPS_URL is set, so JUDGEOPS_TOKEN must hold a token of that server. Get one "
                "on your account page, or with `judgeops token create` on the server's machine."
            )
        self._http = httpx.Client(
            base_url=f"{self._url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=_TIMEOUT,
        )

    def sets(self) -> "SetSummaries":
        from judgeops.sets.browsing import SetSummaries

        return self.get("/sets", SetSummaries)

    def has_set(self, name: str) -> bool:
        try:
            self.get(f"/sets/{segment(name)}", SetDefinition)
        except NotFoundError:
            return False
        return True

    def report(self, name: str, request: ReportRequest) -> Report:
        return self.get(f"/sets/{segment(name)}/report", Report, **_report_query(request))

    def compare_judges(
        self, name: str, baseline: str | None, candidate: str, request: ReportRequest
    ) -> JudgeComparison:
        query = _report_query(request) | {"baseline": baseline, "candidate": candidate}
        return self.get(f"/sets/{segment(name)}/comparison", JudgeComparison, **query)

    def check(
        self,
        name: str,
        judge: str | None = None,
        *,
        criteria: Sequence[str] = (),
        renew: bool = False,
        outputs: Iterable[Item] | None = None,
    ) -> Check:
        """With `outputs`, the server also compares a run's outputs with the labelled items.
        Trying a judge is what a check is for, so with nobody to ask it states the cost and goes on.
        """
        from judgeops.files.items import item_json

        body = {
            "judge": judge,
            "criteria": list(criteria),
            "renew": renew,
            "outputs": None if outputs is None else list(map(item_json, outputs)),
        }
        return self._ask("POST", f"/sets/{segment(name)}/check", Check, spends=True, json=body)

    def ledger(self, name: str) -> Ledger:
        return self.get(f"/sets/{segment(name)}/ledger", Ledger)

    def allow_more(self, name: str, *, tries: int, gradings: int) -> Ledger:
        body = {"tries": tries, "gradings": gradings}
        return self.post(f"/sets/{segment(name)}/allowance", Ledger, json=body)

    def import_paths(
        self,
        paths: Sequence[Path],
        *,
        name: str | None = None,
        options: "ReadOptions | None" = None,
        labels_stand: bool | None = None,
    ) -> "Imported":
        from judgeops.sets.importing import Imported

        files = [("file", *each) for path in dict.fromkeys(paths) for each in _files(path)]
        # A file taken from a set folder belongs to that set, which the server must be shown.
        beside = [path.with_name("set.toml") for path in paths if path.is_file()]
        if not set(beside) & set(paths):
            files += [("beside", path.name, path) for path in beside if path.is_file()][:1]
        if sum(path.stat().st_size for *_, path in files) > size_limits.UPLOAD_BYTES:
            raise LimitError(
                f"An upload may have {size_limits.UPLOAD_BYTES // size_limits.MIB} MiB. Import "
                "these files in parts, or on the server's machine."
            )
        query = {
            "set": name,
            "labels_stand": labels_stand,
            "options": options.model_dump_json(exclude_defaults=True) if options else None,
        }
        with ExitStack() as stack:
            parts = [(key, (sent, stack.enter_context(at.open("rb")))) for key, sent, at in files]
            return self.post("/imports", Imported, params=_given(query), files=parts)

    def get(self, path: str, shape: type[Shape], **query: Any) -> Shape:
        return self._ask("GET", path, shape, params=_given(query))

    def post(self, path: str, shape: type[Shape], **request: Any) -> Shape:
        return self._ask("POST", path, shape, **request)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def _ask(
        self, method: str, path: str, shape: type[Shape], *, spends: bool = False, **request: Any
    ) -> Shape:
        try:
            return self._send(method, path, shape, **request)
        except TryNeededError as cost:
            if not agrees(str(cost), by_default=spends):
                raise TryNeededError(
                    f"{cost} Nothing was spent. To agree, give --spend-try, or in Python call it "
                    "inside `with judgeops.spend_tries():`."
                ) from None
        agreed = request.get("params", {}) | {"spend_try": True}
        return self._send(method, path, shape, **request | {"params": agreed})

    def _send(self, method: str, path: str, shape: type[Shape], **request: Any) -> Shape:
        try:
            response = self._http.request(method, path, **request)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnavailableError(
                f"No answer from {self._url}: {str(error).rstrip('.')}. Check JUDGEOPS_URL."
            ) from None
        try:
            if response.is_success:
                return shape.model_validate_json(response.content)
            problem = _Problem.model_validate_json(response.content)
        except ValidationError:
            raise error_of(
                500 if response.status_code == 500 else 503,
                f"{self._url} answered HTTP {response.status_code}, and not as this release of "
                "judgeops does. Check JUDGEOPS_URL, and that the server runs the same release.",
            ) from None
        raise error_of(response.status_code, problem.error)


class _Problem(BaseModel):
    error: str


def _checked_url(given: str) -> str:
    try:
        url = httpx.URL(given.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise InputError("JUDGEOPS_URL must look like https://HOST or http://HOST:PORT.")
    return str(url).rstrip("/")


def _report_query(request: ReportRequest) -> dict[str, Any]:
    return {
        "judge": request.judges,
        "criterion": request.criteria,
        "by": request.by,
        "split": request.split,
        "mix": [f"{key}={share!r}" for key, share in request.mix.items()],
        "disagreements": request.disagreements,
    }


def _given(query: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in query.items() if value is not None}


def _files(path: Path) -> Iterator[tuple[str, Path]]:
    """What to send for a path, by the name that it gets on the server."""
    if not path.exists():
        raise InputError(f"There is no file or folder {quoted(path)}.")
    if not path.is_dir():
        yield path.name, path
        return
    for each in sorted(path.iterdir()):
        if each.is_file() and each.suffix.lower() in _SET_FILES:
            yield f"{path.resolve().name}/{each.name}", each
