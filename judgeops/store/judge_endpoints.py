"""Fingerprint each judge version's endpoint or code, without storing its address or a secret."""

import hashlib
import importlib.util
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from os.path import isfile  # `Path.is_file` raises if a command's word is too long for a name
from pathlib import Path

from pydantic import BaseModel, ConfigDict
from sqlalchemy import update

from judgeops.errors import InputError
from judgeops.model.definition import ALWAYS_SHOWN, SetDefinition
from judgeops.model.evidence import fields_for_judge, fields_read
from judgeops.model.identity import digest
from judgeops.model.item_images import shown_images
from judgeops.model.records import field_value
from judgeops.model.transcript.text import reads_as_in_first_format
from judgeops.model.versions import JudgeVersion
from judgeops.settings import Settings
from judgeops.store.database import Database
from judgeops.store.items import stream_items
from judgeops.store.sets import StoredSet, all_sets, get_set, touch
from judgeops.store.verdicts import VERSIONS, stored_versions

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".php", ".r", ".jl", ".jar")
_IRRELEVANT = re.compile(
    r"(^|[-_])((api)?key|token|secret|auth(orization)?|sig(nature)?|code|password|cookie|"
    r"rate-?limit|cache|trace|agent|referer|title)($|[-_])",
    re.I,
)
"""Names of headers and query parameters that cannot affect a verdict."""


class _Target(BaseModel):
    """The settings of an `[endpoints.NAME]` table that can decide a verdict."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    api: str = "openai"
    url: str = ""
    query: dict[str, str] = {}
    headers: dict[str, str] = {}
    function: str = ""
    command: tuple[str, ...] = ()
    path: str = "."

    @property
    def is_local(self) -> bool:
        return self.api in ("python", "program")

    def fingerprint(self, home: Path) -> str:
        if self.is_local:
            folder = home / os.path.expanduser(self.path)  # noqa: PTH111 (never raises)
            if self.api == "python":
                code = code_hash(function_file(self.function, folder))
            else:
                code = code_hash(_program_file(self.command, folder))
            entry = _slow_hash(digest(self.api, self.function, self.command, self.path))
            return f"{entry} {code}".strip()
        url, _, query = self.url.partition("?")
        parameters = dict(part.partition("=")[::2] for part in query.split("&") if part)
        relevant = map(_relevant, (parameters | self.query, self.headers))
        return _slow_hash(digest(self.api, url.rstrip("/"), *relevant))


def with_fingerprints(definition: SetDefinition, settings: Settings) -> SetDefinition:
    """The definition with the fingerprints of its endpoints."""
    names = {judge.endpoint for judge in definition.judges.values() if judge.endpoint}
    endpoints = _endpoints(settings) if names else {}
    targets = {
        name: endpoints[name].fingerprint(settings.home) for name in names & endpoints.keys()
    }
    return definition if targets == definition.targets else definition.with_targets(targets)


def _endpoints(settings: Settings) -> dict[str, _Target]:
    """An error in `config.toml` is reported when a judge is called, and must not stop raters."""
    try:
        return settings.entries("endpoints", _Target)
    except InputError:
        return {}


def record_endpoints(database: Database, settings: Settings, name: str | None = None) -> None:
    """Record the current endpoint in each version that lacks one, to detect later changes.
    `name` limits this to one set."""
    with database.read() as session:
        sets = [get_set(session, name)] if name else all_sets(session)
    for stored in sets:
        if versions := _updated_versions(database, stored, settings):
            with database.write() as session:
                for key, version in versions.items():
                    described = version.model_dump(mode="json", exclude={"used"})
                    statement = update(VERSIONS).where(VERSIONS.c.id == key)
                    session.connection().execute(statement.values(version=described))
                touch(session, stored.id)


def _updated_versions(
    database: Database, stored: StoredSet, settings: Settings
) -> dict[int, JudgeVersion]:
    """The versions to update, by row id. Format 0001 showed judges some items differently, and
    none before 0005 showed them images."""
    definition, updated = with_fingerprints(stored.definition, settings), {}
    input_unchanged = cache(partial(_input_unchanged, database, stored, settings))
    has_images = cache(partial(_has_images, database, stored))
    with database.read() as session:
        rows = stored_versions(session, stored.id).values()
    for row in rows:
        version = row.version.with_endpoint_learnt(definition) or row.version
        is_first_format = not (row.version.endpoint or row.version.endpoint_learnt)
        if is_first_format and definition.judges[version.judge].endpoint:
            is_outdated = not input_unchanged(version.judge, version.criterion)
            version = version.model_copy(update={"old_transcripts": is_outdated})
        version = version.with_images_learnt(has_images)
        if version is not row.version:
            updated[row.key] = version
    return updated


def _has_images(database: Database, stored: StoredSet) -> bool:
    items = stream_items(database.read, stored.id, range(stored.item_count))
    return any(shown_images(item, stored.definition) for item in items)


def _input_unchanged(
    database: Database, stored: StoredSet, settings: Settings, judge: str, criterion: str
) -> bool:
    """Whether the judge is shown every item as it was in format 0001, which also passed all
    fields to a function or a program."""
    spec, asked = stored.definition.judges[judge], stored.definition.criteria[criterion]
    is_local = _endpoints(settings).get(spec.endpoint or "", _Target()).is_local
    names = (*ALWAYS_SHOWN, *fields_read(spec.prompt or "").names)
    for item in stream_items(database.read, stored.id, range(stored.item_count)):
        contents: list[object] = [item.input, item.output, item.output_b, item.reference]
        contents += [field_value(item.fields, name) for name in names]
        if not all(map(reads_as_in_first_format, contents)):
            return False
        if is_local and fields_for_judge(item.fields, asked, spec.prompt) != item.fields:
            return False
    return True


def _relevant(values: Mapping[str, str]) -> dict[str, str]:
    return {k.lower(): v for k, v in values.items() if not _IRRELEVANT.search(k)}


@lru_cache(maxsize=256)
def _slow_hash(text: str) -> str:
    """Exports include this hash, and a fast one would let an address be guessed from it."""
    return hashlib.scrypt(text.encode(), salt=b"judgeops endpoint", n=4096, r=8, p=1, dklen=8).hex()


def module_of(function: str) -> str:
    return function.partition(":")[0] if ":" in function else function.rpartition(".")[0]


def function_file(function: str, folder: Path) -> Path | None:
    """The source of a function's module, in `folder` or else installed. It is not run."""
    return _module_file(module_of(function), folder)


def _program_file(command: Sequence[str], folder: Path) -> Path | None:
    """The command's script, the module after `-m`, or the program if it is given by its path.
    Other files in the command are ignored, since it may write to them."""
    for before, word in zip(("", *command), command, strict=False):
        if before == "-m" and (module := _module_file(word, folder)):
            return module
        if word.lower().endswith(_SCRIPTS) and isfile(folder / word):  # noqa: PTH113
            return folder / word
    if command and "/" in command[0] and isfile(folder / command[0]):  # noqa: PTH113
        return folder / command[0]
    return None


def code_hash(file: Path | None) -> str:
    """Empty if there is no file to read."""
    if file is not None:
        with suppress(OSError):
            status = file.stat()
            return _file_hash(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return ""


@lru_cache(maxsize=256)
def _file_hash(file: Path, *_: int) -> str:
    """Line endings are ignored, since a checkout may change them."""
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _module_file(module: str, folder: Path) -> Path | None:
    top, *inner = module.split(".")
    if not all(map(str.isidentifier, (top, *inner))) or top == "__main__":
        return None
    stems = [folder.joinpath(top, *inner)]
    with suppress(ImportError, ValueError):
        if installed := importlib.util.find_spec(top):  # a dotted name would import its package
            packages = installed.submodule_search_locations or []
            stems += [Path(package, *inner) for package in packages]
            if installed.origin and not packages:
                stems.append(Path(installed.origin).with_suffix(""))
    files = (file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")))
    return next(filter(isfile, files), None)
