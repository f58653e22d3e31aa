"""A file on disk: which format it has, and its lines, JSON values or ZIP members, within the
limits on size and depth."""

import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from functools import cached_property, partial
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any, Literal, TextIO

from pydantic_core import from_json

from judgeops import size_limits
from judgeops.decoding import codec_for
from judgeops.errors import InputError, LimitError, quoted
from judgeops.model.records import Origin
from judgeops.size_limits import MIB

BYTE_ORDER_MARK = "\ufeff"
"""Where saved files were joined end to end, one is left at the start of a line."""

_HEAD_CHARACTERS = 256 * 1024
_LONGEST_LINE = size_limits.ITEM_BYTES + 4096  # the largest item, with its id and punctuation
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF": "a PDF file",
    b"SQLite format": "a database",
}
_ZSTANDARD = 93
_ALWAYS_ALLOWED = 64 * MIB
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    struct.error,
    NotImplementedError,
    UnicodeError,
)


class DataFile:
    """`notes` collects what the user should know about how the file was read."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self.name = path, str(path)
        self.notes: list[str] = []
        self._stated_encoding = encoding
        try:
            if path.exists() and not path.is_file():
                kind = "a folder" if path.is_dir() else "a pipe or a device"
                raise InputError(f"{path}: this is {kind}. Give the path of a saved file.")
            with path.open("rb") as file:
                self._start = file.read(16)
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {getattr(error, 'strerror', error)}.") from None
        self._is_parquet = self._start.startswith(b"PAR1")
        for magic, kind in _OTHER_FORMATS.items():
            if self._start.startswith(magic):
                raise InputError(f"{path}: this is {kind}. Save it as CSV, JSONL, Parquet or XLSX.")

    @cached_property
    def format(self) -> Literal["archive", "parquet", "delimited", "json-lines", "json"]:
        if self._start.startswith(b"PK\x03\x04"):
            return "archive"
        if self._is_parquet:
            return "parquet"
        suffix = self.path.suffix.lower()
        first = self.head.lstrip()[:1]
        if first == "[" and suffix not in (".csv", ".tsv"):
            return "json"
        if suffix in (".jsonl", ".ndjson"):
            return "json-lines"
        if first != "{":
            return "json" if first and suffix == ".json" else "delimited"
        with self._open() as file:
            lines = list(islice(filterfalse(str.isspace, _bounded_lines(file)), 2))
        continues = len(lines) == 2 and lines[1].removeprefix(BYTE_ORDER_MARK).startswith("{")
        return "json-lines" if continues and lines[0].rstrip().endswith("}") else "json"

    @cached_property
    def head(self) -> str:
        """The start of the text, from which its format and its header are detected."""
        if self._is_parquet or self._start.startswith(b"PK\x03\x04"):
            return ""
        with self._open() as file:
            return file.read(_HEAD_CHARACTERS)

    def lines(self) -> Iterator[str]:
        with self._open() as file:
            for number, line in enumerate(_bounded_lines(file), start=1):
                if len(line) > _LONGEST_LINE:
                    raise too_large(Origin(self.name, number))
                yield line

    @cached_property
    def document(self) -> Any:
        """The whole file as one JSON value."""
        if self.path.stat().st_size > size_limits.DOCUMENT_BYTES:
            raise LimitError(
                f"{self.name}: the limit for one JSON document is "
                f"{size_limits.DOCUMENT_BYTES // MIB} MiB. Split it, or save it as JSONL."
            )
        with self._open() as file:
            return parse_json(file.read(), self.name)

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """The objects of a JSONL file, with their line numbers."""
        for number, line in enumerate(self.lines(), start=1):
            if text := line.removeprefix(BYTE_ORDER_MARK).rstrip():
                origin = Origin(self.name, number)
                yield number, checked_object(parse_json(text, origin), origin)

    @cached_property
    def _codec(self) -> str:
        with self.path.open("rb") as file:
            codec = codec_for(file, self.name, self._stated_encoding)
        if not self._stated_encoding and not codec.startswith("utf-8"):
            self.notes.append(
                f"Read {self.path.name} as {codec}. "
                "If its text looks wrong, name the encoding with `--encoding`."
            )
        return codec

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            with self.path.open(encoding=self._codec, newline="") as file:
                yield file
        except UnicodeError:
            raise InputError(
                f"{self.name}: part of the file is not {self._codec.removesuffix('-sig')} text. "
                "Save it as UTF-8, or name its encoding with --encoding."
            ) from None


def parse_json(text: str | bytes, where: str | Origin) -> Any:
    """JSON as Python and Inspect write it, which allows NaN."""
    try:
        return from_json(text)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep(where) from None
        raise InputError(
            f"{where}: this is not valid JSON: {error}. Correct it there, or export it again."
        ) from None


def embedded_json(cell: Any) -> Any:
    """The array or object that a cell holds as JSON text. Any other cell is returned as it is."""
    if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError):
            return from_json(cell)
    return cell


def check_depth(value: Any, origin: Origin) -> None:
    level = [value]
    for _ in range(size_limits.NESTING_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list | tuple)
        ]
        if not level:
            return
    raise _too_deep(origin)


def _too_deep(where: str | Origin) -> LimitError:
    return LimitError(
        f"{where}: this is nested deeper than the limit of {size_limits.NESTING_DEPTH} levels. "
        "Flatten it, or write the deep part as text."
    )


def too_large(origin: Origin) -> LimitError:
    return LimitError(
        f"{origin}: this is larger than the limit of {size_limits.ITEM_BYTES // MIB} "
        "MiB for one item or row. Shorten its text."
    )


def checked_object(value: Any, origin: Origin) -> Any:
    if not isinstance(value, (dict, Mapping)):
        raise origin.error(
            f'{quoted(value)} is not an object. Write each row like {{"id": "1", "output": "..."}}.'
        )
    return value


def _bounded_lines(file: TextIO) -> Iterator[str]:
    """Lines, cut just beyond the size limit so that a huge one cannot fill the memory."""
    return iter(partial(file.readline, _LONGEST_LINE + 1), "")


@contextmanager
def open_archive(path: Path, *, in_memory: bool = False) -> Iterator[zipfile.ZipFile]:
    """Refuse a ZIP bomb by its declared size. `blocks` enforces the declared sizes.

    If it will be read `in_memory`, its compression ratio is limited too.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            expanded = sum(member.file_size for member in archive.infolist())
            allowed = size_limits.ARCHIVE_BYTES
            if in_memory:
                by_ratio = size_limits.ARCHIVE_RATIO * path.stat().st_size
                allowed = min(allowed, max(_ALWAYS_ALLOWED, by_ratio))
            if expanded > allowed:
                raise LimitError(
                    f"{path}: this expands to {expanded // MIB:,} MiB, and the limit for it is "
                    f"{allowed // MIB:,} MiB. Split it, or save it as CSV or JSON."
                )
            yield archive
    except _DAMAGE as error:
        raise InputError(
            f"{path}: the file is damaged or cut short ({error}). Save or copy it again."
        ) from None


def blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """A member's bytes, a block at a time."""
    import zstandard

    if member.flag_bits & 1 or member.compress_type not in (0, zipfile.ZIP_DEFLATED, _ZSTANDARD):
        raise zipfile.BadZipFile("it is encrypted, or compressed in an unusual way")
    # `zipfile` lacks Zstandard, and hides data beyond the declared size that other readers see.
    # So it opens an entry without a size or a checksum, and both are checked here.
    entry, is_zstandard = copy(member), member.compress_type == _ZSTANDARD
    entry.compress_type = zipfile.ZIP_STORED if is_zstandard else member.compress_type
    entry.file_size, entry.header_offset = sys.maxsize, max(member.header_offset, 0)
    del entry.CRC
    size = checksum = 0
    try:
        with archive.open(entry) as file:
            stream: Any = file
            if is_zstandard:
                stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            while size <= member.file_size and (block := stream.read(MIB)):
                size, checksum = size + len(block), zlib.crc32(block, checksum)
                yield block
    except zstandard.ZstdError as error:
        raise zipfile.BadZipFile(str(error)) from None
    if (size, checksum) != (member.file_size, member.CRC):
        raise zipfile.BadZipFile(f"{quoted(member.filename)} is not as its entry describes it")


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > size_limits.MEMBER_BYTES:
        raise LimitError(
            f"{archive.filename}: {quoted(member.filename)} expands beyond the limit of "
            f"{size_limits.MEMBER_BYTES // MIB} MiB for one part of an archive. Split the file."
        )
    return b"".join(blocks(archive, member))
